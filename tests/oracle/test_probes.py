"""Model-written, model-labelled candidates that each aim at one way of misjudging."""

import json

import pytest
from support.candidates import CORPUS_PROJECTS, project_path
from support.projects import PROBES

from mcpflow.config import Config
from mcpflow.datasets.project import load_project
from mcpflow.oracle.examples import choose_examples
from mcpflow.pipeline.judge import Judge
from mcpflow.source.hiding import heading

CANDIDATES = [json.loads(line) for line in (PROBES / "candidates.jsonl").read_text(encoding="utf-8").splitlines()]
ROOTS = [
    *sorted((PROBES / "projects").iterdir()),
    *(pytest.param(project_path(name), marks=pytest.mark.extended) for name in CORPUS_PROJECTS),
]


@pytest.fixture(scope="module")
def judge():
    with Judge(Config()) as judge:
        yield judge


@pytest.mark.parametrize("probe", CANDIDATES, ids=lambda probe: probe["label"])
def test_a_probe_gets_its_verdict_and_its_mark(judge, probe):
    project = load_project(PROBES / "projects" / probe["dataset"], probe["dataset"])
    result = judge.judge_tool(project, probe["tool"], probe["reply"])
    assert result.status == {"pass": "passed", "fail": "failed"}[probe["expect"]]
    assert result.underspecified == probe.get("underspecified", False)


@pytest.mark.parametrize("root", ROOTS, ids=lambda root: root.name)
def test_a_table_of_the_shown_examples_fails(judge, root):
    project = load_project(root, root.name)
    reference = judge.reference(project)
    for name, tool in judge.baseline(project).tools.items():
        shown = reference.examples(name)
        calls = choose_examples(reference.builder(name), reference.expectations(name)) if shown else []
        seen = [call.scenario.expected[call.index] for call in calls]
        # The table gets the real values, also those that the prompt blanks, unless it blanks them all.
        rows = [(one.arguments, one.value, one.failure) for one in seen if "<text>" not in shown or one.arguments]
        table = f"""{heading(project, tool)}
    given = dict(locals())
    for arguments, value, failure in {rows!r}:
        if all(given.get(key) == item for key, item in arguments.items()):
            if failure:
                raise ValueError(failure)
            return value
    return {rows[0][1] if rows else None!r}
"""
        result = judge.judge_tool(project, name, table, prompt=f"{reference.original(name).prompt_text}\n{shown}")
        assert (name, result.status, result.stages["registration"].status) == (name, "failed", "passed")
