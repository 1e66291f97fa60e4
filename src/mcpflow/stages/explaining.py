"""Put a failure into words that are enough to reproduce it."""

from collections.abc import Sequence
from typing import Any

from mcpflow.toolkit import (
    Call,
    Expectations,
    FailureKind,
    Finding,
    ServerStartError,
    StageResult,
    Status,
    failure,
    last_error_line,
    show_call,
    show_value,
)

_MAX_DETAIL_CHARS = 4000
_MAX_SHOWN_CALLS = 4


def explained(finding: Finding, tool: str, prefix: str = "", **details: Any) -> StageResult:
    """The shortest run of calls, the place that differs with both values, and only those calls' stderr."""
    difference, actual = finding.difference, finding.call.actual
    calls = [finding.made[index] for index in (*finding.earlier, finding.call.index)]
    steps = [(call.tool, finding.portable(call.arguments)) for call in calls]
    run = show_run(steps, finding.scenario.note)
    # Only what the candidate itself did: even the name of a missing key is one of the original's outputs.
    did = f"failed: {actual.failure}" if actual.failure else f"gave {show_value(actual.value, 400)}"
    wrong = "the files that it leaves are" if difference.file else "that is"
    if difference.kind in ("request", "prompt") or difference.file.startswith("/"):
        wrong = "the requests that it sends are"
    elif difference.kind == "progress":
        wrong = f"its progress reports, {show_value(difference.actual)}, are"
    evidence = {
        "input": actual.arguments,
        "expected": storable(difference.expected),
        "actual": storable(difference.actual),
        "tool": finding.call.step.tool,
        "where": difference.where,
        "steps": [{"tool": name, "input": storable(arguments)} for name, arguments in steps],
    }
    return failure(
        " ".join(filter(None, [f"{prefix}{run}:", difference.where, difference.problem])),
        finding.kind(tool),
        feedback=f"{run} {did}, and {wrong} not what the tool's description asks for.",
        unsettled=finding.unsettled,
        stderr=stderr_of(calls),
        **evidence | details,
    )


def show_run(steps: Sequence[tuple[str, dict[str, Any]]], note: str = "") -> str:
    *earlier, last = (show_call(*step) for step in steps)
    if len(earlier) > _MAX_SHOWN_CALLS:
        earlier[: -_MAX_SHOWN_CALLS + 1] = [f"{len(earlier) - _MAX_SHOWN_CALLS + 1} calls"]
    return ", ".join(filter(None, [note, f"after {' and '.join(earlier)}" if earlier else "", last]))


def stderr_of(calls: Sequence[Call]) -> str:
    return "".join(call.stderr for call in calls)


def storable(value: Any) -> Any:
    shown = show_value(value, _MAX_DETAIL_CHARS)
    return shown if len(shown) == _MAX_DETAIL_CHARS else value


def not_started(problem: ServerStartError) -> StageResult:
    cause = f" ({words})" if (words := last_error_line(problem.stderr)) else ""
    return failure(
        f"the server does not start with this code: {problem.reason}{cause}", FailureKind.IMPORT, stderr=problem.stderr
    )


def no_evidence(tool: str, expectations: Expectations) -> StageResult:
    cause = f" A call of the original gave: {expectations.obstacle}" if expectations.obstacle else ""
    return StageResult(
        Status.ERROR,
        f"no verdict: the workflow makes no call of {tool} that works, and neither does a case or a generated input. "
        f"Add a case for it to testcases.json.{cause}",
    )
