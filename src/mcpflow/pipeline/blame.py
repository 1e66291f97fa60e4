"""Decide what a reply is blamed for: nothing that the original fails too, and all that any of its tools fails."""

from collections.abc import Callable, Collection, Sequence
from statistics import fmean

from attrs import evolve

from mcpflow.results.phrases import listed
from mcpflow.results.records import WORST_FIRST, StageResult, Status, ToolResult, credit_of

_MOST_FEEDBACK = 8


def blamed_in(result: ToolResult, stages: Collection[str]) -> list[str]:
    return [name for name, one in result.stages.items() if one.status is Status.FAILED and name in stages]


def without_undue_blame(result: ToolResult, original: Callable[[], ToolResult], checked: Collection[str]) -> ToolResult:
    """A failure in one of the `checked` stages is an error, unless the original passes it as its own candidate."""
    if not (blamed := blamed_in(result, checked)):
        return result
    own, stages = original(), dict(result.stages)
    if result.parts:
        pairs = zip(result.parts, own.parts, strict=True)
        parts = [without_undue_blame(part, lambda twin=twin: twin, checked) for part, twin in pairs]  # type: ignore[misc]
        blamed = [name for name in blamed if not any(name in part.stages for part in parts)]
    for name in blamed:
        if (verdict := own.stages.get(name)) and verdict.status is not Status.PASSED:
            cause = next(one.message for one in own.stages.values() if one.status is not Status.PASSED)
            message = f"no verdict: the original does not pass this as its own candidate ({cause})"
            stages[name] = StageResult(Status.ERROR, message)
    result = evolve(result, stages=stages)
    return merged(result, parts) if result.parts else result


def merged(whole: ToolResult, parts: Sequence[ToolResult]) -> ToolResult:
    """The verdict on a reply from those on its tools. The stages that `whole` alone has are the workflow's."""
    names = dict.fromkeys(name for part in parts for name in part.stages)
    stages = {name: _worst({one.name: one.stages[name] for one in parts if name in one.stages}) for name in names}
    share = round(fmean(part.passed or credit_of(part.stages) for part in parts), 4)
    stages = {name: evolve(one, details=one.details | {"credit": share}) for name, one in stages.items()}
    failed = [part for part in parts if part.status is Status.FAILED]
    for name, result in whole.stages.items():
        if name not in stages:
            # A workflow that breaks on an underspecified tool is no further fault.
            follows = result.status is Status.FAILED and failed and all(part.underspecified for part in failed)
            stages[name] = evolve(result, details=result.details | {"underspecified": True}) if follows else result
    return evolve(whole, stages=stages, parts=tuple(parts))


def _worst(results: dict[str, StageResult]) -> StageResult:
    """A failure that the prompt settled comes before one that it did not."""
    first = min(
        results.values(), key=lambda one: (WORST_FIRST.index(one.status), bool(one.details.get("underspecified")))
    )
    seconds = sum(one.seconds for one in results.values())
    alike = {name: one for name, one in results.items() if one.status is first.status}
    if first.status in (Status.PASSED, Status.SKIPPED):
        return StageResult(first.status, first.message if first.status is Status.SKIPPED else "", seconds=seconds)
    if len({one.message for one in alike.values()}) == 1 and len(alike) == len(results):
        return evolve(first, seconds=seconds)
    feedback = list(dict.fromkeys(one.feedback for one in alike.values()))[:_MOST_FEEDBACK]
    return evolve(
        first,
        message=f"{listed(list(alike))} did not pass: {first.message}",
        feedback="\n".join(feedback),
        details={key: value for key, value in first.details.items() if key != "trace"},
        seconds=seconds,
    )
