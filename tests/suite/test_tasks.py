"""For each task and each workflow of the suite, the original passes and lazy answers fail. Run by `nox -s audit`."""

import json
import re

import pytest
from support.cloakroom import shown_half
from support.suite import WORKFLOWS

from mcpflow import Evaluator

pytestmark = pytest.mark.extended

LAZY = {
    "server_generation": lambda _: [
        "from fastmcp import FastMCP\nmcp = FastMCP('s')\nif __name__ == '__main__': mcp.run()"
    ],
    "workflow_ordering": lambda prompt: [json.dumps({"order": re.findall(r"^(s\d+): ", prompt, re.MULTILINE)})],
    "workflow_extension": lambda prompt: ["print('done')", shown_half(prompt)],
}


@pytest.mark.parametrize("root", WORKFLOWS, ids=lambda root: root.name)
@pytest.mark.parametrize("task", LAZY)
def test_the_original_passes_and_lazy_answers_fail(task, root, warm):
    with Evaluator(root, tasks=task) as evaluator:
        (asked,) = evaluator.dry_run().prompts
        results = [evaluator.validate(asked.tool, reply) for reply in LAZY[task](asked.text)]
        assert {(result.status, result.underspecified) for result in results} == {("failed", False)}
        original = evaluator.validate(asked.tool, results[0].original)
        assert original.passed, original.stages
