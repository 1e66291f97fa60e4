"""For every tool of the suite, an answer that ignores its input earns next to nothing. Run by `nox -s audit`."""

import pytest
from support.blind_answers import blind_answers
from support.suite import WORKFLOWS

from mcpflow.config import Config
from mcpflow.datasets.project import load_project
from mcpflow.pipeline.judge import Judge

pytestmark = pytest.mark.extended


@pytest.mark.parametrize("root", WORKFLOWS, ids=lambda root: root.name)
def test_no_blind_answer_scores_over_a_quarter(root, warm):
    project = load_project(root, "suite")
    with Judge(Config()) as judge:
        reference = judge.reference(project)
        rewards = {
            (tool, name): judge.judge_tool(project, tool, code, brief=True).reward
            for tool in reference.written
            for name, code in blind_answers(reference, tool).items()
        }
    print(root.name, len(rewards), max(rewards.items(), key=lambda item: item[1]))
    assert {answer: reward for answer, reward in rewards.items() if not 0.02 <= reward <= 0.25} == {}
