"""The `behavior` stage: the tool's results and effects agree with the original's."""

from typing import Any

from attrs import evolve

from mcpflow.stages.explaining import explained, no_evidence, not_started
from mcpflow.toolkit import (
    MAX_LISTED,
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


class Behavior:
    name = "behavior"
    after = ("registration",)
    needs = ("individual",)  # not `after`: a failure is underspecified only if every difference is
    original_must_pass = True

    def prepare(self, reference: Reference) -> None:
        reference.overrides()

    def check(self, candidate: Candidate) -> StageResult:
        tool = candidate.tool.name
        expectations = candidate.reference.expectations(tool)
        if all(expected.failure for _, expected in expectations.calls_of(tool)):
            return no_evidence(tool, expectations)
        try:
            check = _with_what_it_did_to_others(candidate)
        except ServerStartError as problem:
            return not_started(problem)
        details: dict[str, Any] = {
            "calls": check.calls,
            "credit": check.credit if check.failure else 1.0,
            "differences": _differences(check),
            "forgiven": _forgiven(check),
        }
        if check.failure:
            return evolve(explained(check.failure, tool, **details), stdout=check.stray_output)
        if expectations.weak_evidence:
            details["weak_evidence"] = list(expectations.weak_evidence)
        return StageResult(Status.PASSED, expectations.limit, details=details, stdout=check.stray_output)


def _with_what_it_did_to_others(candidate: Candidate) -> Check:
    """A tool that is right in its own scenarios, and wrong in this one's, has met a state that this one left."""
    check, siblings = candidate.check, candidate.siblings
    if check.failure and not check.failure.unsettled:
        return check
    tools = {one.call.step.tool for one in check.of_others}
    sound = {name for name in tools if name not in siblings or not siblings[name].check.failure}
    found = [one for one in check.of_others if one.call.step.tool in sound]
    if not found or (check.failure and all(one.unsettled for one in found)):
        return check
    first = candidate.examiner.shortened(candidate.server, min(found, key=lambda one: bool(one.unsettled)))
    return evolve(check, findings=[*check.findings, *found], failure=first)


def _differences(check: Check) -> list[dict[str, Any]]:
    """Those that the prompt settled come first, so that the cap hides none of them."""
    return [
        _entry(one.call, one.difference.where, one.difference.problem) | {"underspecified": bool(one.unsettled)}
        for one in sorted(check.findings, key=lambda one: bool(one.unsettled))[:MAX_LISTED]
    ]


def _forgiven(check: Check) -> list[dict[str, Any]]:
    return [
        _entry(call, one.where, one.reason)
        | {"basis": one.basis, "expected": show_value(one.expected), "actual": show_value(one.actual)}
        for call, one in check.forgiven
    ]


def _entry(call: CallComparison, where: str, reason: str) -> dict[str, Any]:
    return {"call": show_call(call.step.tool, call.actual.arguments), "where": where or "the result", "reason": reason}
