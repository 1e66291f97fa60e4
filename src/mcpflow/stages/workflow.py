"""The `workflow` stage: `run_workflow.py`, unmodified, works with all regenerated tools at once."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from mcpflow.toolkit import (
    Call,
    Outcome,
    Reference,
    ServerStartError,
    StageResult,
    Status,
    WorkflowCandidate,
    last_error_line,
    why_failed,
)

_ENTRY_STAGES = ("syntax", "registration")


class Workflow:
    name = "workflow"
    scope = "workflow"
    needs = _ENTRY_STAGES  # not `after`: a tool that fails them must fail the workflow, not skip it

    def check(self, candidate: WorkflowCandidate) -> StageResult:
        if verdict := _verdict_without_running(candidate):
            return verdict
        if any(tool.name in candidate.hung and tool.status is Status.FAILED for tool in candidate.tools):
            return StageResult(Status.SKIPPED, "an earlier call got no answer in time")
        reference = candidate.reference
        try:
            with candidate.server.open() as connection:
                listing = connection.list_tools()
        except ServerStartError as problem:
            message = f"the server does not start with all tools swapped in: {problem.reason}"
            return StageResult(Status.FAILED, message, stderr=problem.stderr)
        outcome = candidate.server.run_workflow()
        culprits, message = _fault(reference, outcome, listing)
        # Code inside the runner's process could report calls that it never made, and exit with status 0. So the runner
        # is run once more on the untouched project, and each call is answered from another sandbox.
        if not message and (reference.run.own_word or not reference.run.imported.isdisjoint(candidate.files)):
            if _can_be_relayed(reference):
                culprits, message = _fault(
                    reference, reference.server.run_workflow(answered_by=candidate.server), listing
                )
                message = message and f"with the tools in a process of their own, {message}"
            elif verdict := _verdict_of_the_tools(candidate):
                return verdict
        kept = [entry["name"] for entry in reference.tools if entry["name"] not in {t.name for t in candidate.tools}]
        return StageResult(
            Status.FAILED if message else Status.PASSED,
            message or (f"ran with the original {', '.join(kept)}" if kept and reference.view is None else ""),
            details={"tools": culprits, "calls": len(outcome.calls), "exit_status": outcome.exit_status},
            stdout=outcome.stdout,
            stderr=outcome.stderr,
        )


def _verdict_without_running(candidate: WorkflowCandidate) -> StageResult | None:
    """The original never stands in for a tool whose code cannot be swapped in."""
    entries = [(tool.name, stage, tool.stages.get(stage)) for tool in candidate.tools for stage in _ENTRY_STAGES]
    if failed := {name: stage for name, stage, result in entries if result and result.status is Status.FAILED}:
        reasons = ", ".join(f"{name} failed {stage}" for name, stage in failed.items())
        return StageResult(Status.FAILED, f"cannot run: {reasons}", details={"tools": list(failed)})
    if unknown := [name for name, _, result in entries if not result or result.status is not Status.PASSED]:
        return StageResult(Status.ERROR, f"not run: there is no verdict on {', '.join(dict.fromkeys(unknown))}")
    return None


def _can_be_relayed(reference: Reference) -> bool:
    """Not where the original tools fail in that way, as when the runner sets up their memory, nor with real writes."""

    def works() -> bool:
        return not _fault(reference, reference.server.run_workflow(answered_by=reference.server), reference.tools)[1]

    return reference.offline and reference.once("relayed", works)


def _verdict_of_the_tools(candidate: WorkflowCandidate) -> StageResult | None:
    """Where the run's word cannot be checked, it counts only for tools that have matched the original."""
    why = "the runner holds the tools in its own process, where they could report a run that never was"
    if failed := [tool.name for tool in candidate.tools if tool.status is Status.FAILED]:
        return StageResult(Status.FAILED, f"{', '.join(failed)} failed, and {why}", details={"tools": failed})
    if not all(tool.passed and "behavior" in tool.stages for tool in candidate.tools):
        return StageResult(Status.ERROR, f"no verdict: {why}. Each tool must pass `behavior` too")
    return None


def _fault(reference: Reference, outcome: Outcome, listing: list[dict[str, Any]]) -> tuple[list[str], str]:
    """The tools to blame, as far as that is known, and what went wrong; "" if nothing did."""
    if error := _new_error(
        _with_failures(reference.run.calls, reference.tools), _with_failures(outcome.calls, listing)
    ):
        call, reason = error
        stray = f"; the server printed {outcome.stray_output[:80]!r}" if call.lost and outcome.stray_output else ""
        return [call.tool], f"{call.tool} failed where the original did not: {reason}{stray}"
    if outcome.exit_status is None:
        return [], f"run_workflow.py was stopped: {outcome.stopped}"
    if outcome.exit_status != 0:
        cause = f" ({words})" if (words := last_error_line(outcome.stderr)) else ""
        return [], f"run_workflow.py exited with status {outcome.exit_status}{cause}"
    reached = {call.tool for call in outcome.calls}
    if missed := [tool for tool in dict.fromkeys(call.tool for call in reference.run.calls) if tool not in reached]:
        return missed, f"run_workflow.py exited with status 0, but never reached {', '.join(missed)}"
    return [], ""


def _with_failures(calls: Sequence[Call], listing: list[dict[str, Any]]) -> list[tuple[Call, str]]:
    schemas = {entry.get("name"): entry.get("outputSchema") for entry in listing}
    return [(call, why_failed(call, schemas.get(call.tool))) for call in calls]


def _new_error(before: list[tuple[Call, str]], after: list[tuple[Call, str]]) -> tuple[Call, str] | None:
    """The first failed call that no failure of the baseline accounts for.

    Calls are not paired by position or by arguments alone: runners may be concurrent, and ids may be fresh.
    """
    allowance = Counter(call.tool for call, failure in before if failure)
    for call, failure in after:
        if not failure:
            continue
        same = [failed for old, failed in before if (old.tool, old.arguments) == (call.tool, call.arguments)]
        allowance[call.tool] -= 1
        if call.result is None or allowance[call.tool] < 0 or (same and not any(same)):
            return call, failure
    return None
