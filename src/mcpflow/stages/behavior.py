"""The `behavior` stage: the tool's results and effects agree with the original's."""

from typing import Any

from mcpflow.stages.individual import no_evidence, not_started
from mcpflow.toolkit import (
    CallComparison,
    Candidate,
    Check,
    Reference,
    ServerStartError,
    StageResult,
    Status,
    show_call,
    show_value,
)

_MAX_DETAIL_CHARS = 4000


class Behavior:
    name = "behavior"
    after = ("individual",)

    def prepare(self, reference: Reference) -> None:
        reference.overrides()

    def check(self, candidate: Candidate) -> StageResult:
        tool = candidate.tool.name
        expectations = candidate.reference.expectations(tool)
        calls = expectations.calls_of(tool)
        if all(expected.failure for _, expected in calls):
            return no_evidence(tool, expectations)
        try:
            check = candidate.reference.check(tool, candidate.server)
        except ServerStartError as problem:
            return not_started(problem)
        if check.failure is None:
            details = {"calls": len(calls)}
            return StageResult(Status.PASSED, expectations.limit, details=details, stdout=check.stray_output)
        return _failure(candidate, check, check.failure)


def _failure(candidate: Candidate, check: Check, failure: CallComparison) -> StageResult:
    difference = failure.differences[0]
    call = show_call(failure.step.tool, failure.actual.arguments)
    if check.after:
        call = f"after {show_call(check.after.tool, check.after.arguments)}, {call}"
    underspecified = candidate.reference.is_underspecified(candidate.tool.name, failure, candidate.code)
    message = " ".join(filter(None, [f"{call}:", difference.where, difference.problem]))
    details = {
        "input": failure.actual.arguments,
        "expected": _storable(difference.expected),
        "actual": _storable(difference.actual),
        "underspecified": underspecified,
        "tool": failure.step.tool,
        "where": difference.where,
    }
    return StageResult(
        Status.FAILED,
        f"{message} (underspecified: the prompt does not give this)" if underspecified else message,
        feedback=_feedback(call, failure),
        details=details,
        stdout=check.stray_output,
        stderr=check.stderr,
    )


def _feedback(call: str, failure: CallComparison) -> str:
    """Only what the candidate itself did: even the name of a missing key is one of the original's outputs."""
    actual = failure.actual
    did = f"failed: {actual.failure}" if actual.failure else f"gave {show_value(actual.value, 400)}"
    wrong = "the files that it leaves are" if failure.differences[0].file else "that is"
    return f"{call} {did}, and {wrong} not what the tool's description asks for."


def _storable(value: Any) -> Any:
    shown = show_value(value, _MAX_DETAIL_CHARS)
    return shown if len(shown) == _MAX_DETAIL_CHARS else value
