"""The audit's thresholds, and the fairness of the docstrings. Run by `nox -s audit`."""

import json

import pytest
from support.projects import EXAMPLE
from support.suite import SECOND_SOLUTIONS, WORKFLOWS, tool_names

from mcpflow import Evaluator
from mcpflow.oracle.audit import Audit
from mcpflow.pipeline.auditing import audit

pytestmark = pytest.mark.extended

LEAST_BRANCHES_AND_MUTANTS = dict.fromkeys(["easy", "medium", "hard"], (0.95, 0.90)) | {"frontier": (1.0, 0.95)}


@pytest.fixture(scope="module")
def audited():
    """Audits a project the first time that a test asks for it."""
    results = {}

    def of(root):
        if root not in results:
            results[root] = audit(root)
        assert results[root].errors == ()
        return results[root]

    return of


@pytest.mark.parametrize("root", [EXAMPLE, *WORKFLOWS], ids=lambda root: root.name)
def test_every_tool_passes_is_reached_and_is_specified(root, audited):
    tools = audited(root).tools
    assert sorted(tool.name for tool in tools) == sorted(tool_names(root))
    assert {tool.name: tool.problem for tool in tools if not tool.original_passes} == {}
    assert [tool.name for tool in tools if not tool.workflow_calls] == []
    assert {tool.name: tool.varies for tool in tools if tool.varies} == {}
    assert {tool.name: tool.unspecified for tool in tools if tool.unspecified} == {}
    assert {tool.name: tool.limit for tool in tools if tool.limit} == {}
    # A case that the original fails is left out of this count.
    assert sum(tool.cases for tool in tools) == len(json.loads((root / "testcases.json").read_bytes()))


@pytest.mark.parametrize("level", LEAST_BRANCHES_AND_MUTANTS)
def test_branches_are_covered_and_mutants_are_caught(level, audited):
    whole = Audit(workflows=tuple(audited(root).workflows[0] for root in WORKFLOWS if root.parent.name == level))
    branches, mutants = LEAST_BRANCHES_AND_MUTANTS[level]
    assert whole.branch_coverage >= branches
    assert whole.mutants_caught >= mutants


@pytest.mark.parametrize(
    "root", [root for root in WORKFLOWS if SECOND_SOLUTIONS.keys() & tool_names(root)], ids=lambda root: root.name
)
def test_solutions_in_another_style_pass(root):
    with Evaluator(root) as evaluator:
        results = [
            evaluator.validate(name, SECOND_SOLUTIONS[name].read_text("utf-8"))
            for name in tool_names(root)
            if name in SECOND_SOLUTIONS
        ]
    assert {result.name: result.stages for result in results if not result.passed} == {}
