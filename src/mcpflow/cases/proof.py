"""A tolerated refusal passes only where the tool is seen to work. A dead server refuses everything, too."""

from collections.abc import Sequence

from attrs import evolve

from mcpflow.cases.records import Case, CaseResult
from mcpflow.output import one_line
from mcpflow.results.records import Status

ToolKey = tuple[str, str]
"""A server's name and a tool's."""


def demand_proof(cases: Sequence[Case], results: Sequence[CaseResult]) -> list[CaseResult]:
    """The results of resolved cases, with `error` for those that rest on a tool which never succeeded.

    A tool that has failed a case keeps its other verdicts: it is red already, and for a better reason.
    """
    pairs = list(zip(cases, results, strict=True))
    settled = {
        (step.server, step.tool)
        for case, result in pairs
        for step, seen in zip(case.steps, result.steps, strict=False)
        if seen.answer == "success" or (result.status is Status.FAILED and seen is result.steps[-1])
    }
    return [
        _unproven(result, min(unproven)[1]) if (unproven := excused_tools(case, result) - settled) else result
        for case, result in pairs
    ]


def excused_tools(case: Case, result: CaseResult) -> set[ToolKey]:
    """The tools whose error a passed case has tolerated."""
    steps = zip(case.steps, result.steps if result.passed else (), strict=False)
    return {(step.server, step.tool) for step, seen in steps if step.status == "success" and seen.answer == "error"}


def _unproven(result: CaseResult, tool: str) -> CaseResult:
    said = next(step.response for step in result.steps if step.tool == tool)
    message = (
        f"{tool} refused every input, so nothing shows that it works ({one_line(said)}). If the server is sound, "
        "generate again with real values (--value NAME=VALUE), or edit the inputs"
    )
    return evolve(result, status=Status.ERROR, message=message)
