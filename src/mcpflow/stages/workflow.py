"""The `workflow` stage: `run_workflow.py`, unmodified, works with all regenerated tools at once."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from mcpflow.execution.records import Outcome
from mcpflow.oracle.baseline import Baseline
from mcpflow.output import last_error_line
from mcpflow.results.records import StageResult, Status
from mcpflow.stages.relaying import run_relayed, shares_the_runner
from mcpflow.toolkit.candidate import WorkflowCandidate
from mcpflow.wire.call import Call, why_failed
from mcpflow.wire.server import ServerStartError

_ENTRY_STAGES = ("syntax", "registration")


class Workflow:
    name = "workflow"
    scope = "workflow"
    needs = _ENTRY_STAGES  # not `after`: a tool that fails them must fail the workflow, not skip it

    def check(self, candidate: WorkflowCandidate) -> StageResult:
        if verdict := _verdict_without_running(candidate):
            return verdict
        baseline = candidate._baseline
        try:
            with baseline.runtime.workspace(candidate._changes) as workspace, workspace.session() as session:
                listing = session.list_tools()
        except ServerStartError as problem:
            message = f"the server does not start with all tools swapped in: {problem.reason}"
            return StageResult(Status.FAILED, message, stderr=problem.stderr)
        with baseline.runtime.workspace(candidate._changes) as workspace:
            outcome = workspace.run_workflow()
        culprits, message = _fault(baseline, outcome, listing)
        if not message and shares_the_runner(baseline, candidate._changes):
            if _can_be_relayed(baseline):
                culprits, message = _fault(baseline, run_relayed(baseline, candidate._changes), listing)
                message = message and f"with the tools in a process of their own, {message}"
            elif verdict := _verdict_of_the_tools(candidate):
                return verdict
        kept = [entry["name"] for entry in baseline.listing if entry["name"] not in {t.name for t in candidate.tools}]
        return StageResult(
            Status.FAILED if message else Status.PASSED,
            message or (f"ran with the original {', '.join(kept)}" if kept else ""),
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


def _can_be_relayed(baseline: Baseline) -> bool:
    """Not where the original tools fail in that way, as when the runner sets up their memory, nor with real writes."""
    if baseline.runtime.config.sandbox.network:
        return False
    return baseline.once("relayed", lambda: not _fault(baseline, run_relayed(baseline, {}), baseline.listing)[1])


def _verdict_of_the_tools(candidate: WorkflowCandidate) -> StageResult | None:
    """Where the run's word cannot be checked, it counts only for tools that have matched the original."""
    why = "the runner holds the tools in its own process, where they could report a run that never was"
    if failed := [tool.name for tool in candidate.tools if tool.status is Status.FAILED]:
        return StageResult(Status.FAILED, f"{', '.join(failed)} failed, and {why}", details={"tools": failed})
    if not all(tool.passed and "behavior" in tool.stages for tool in candidate.tools):
        return StageResult(Status.ERROR, f"no verdict: {why}. Each tool must pass `behavior` too")
    return None


def _fault(baseline: Baseline, outcome: Outcome, listing: list[dict[str, Any]]) -> tuple[list[str], str]:
    """The tools to blame, as far as that is known, and what went wrong; "" if nothing did."""
    if error := _new_error(
        _with_failures(baseline.outcome.calls, baseline.listing), _with_failures(outcome.calls, listing)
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
    if missed := [tool for tool in dict.fromkeys(call.tool for call in baseline.outcome.calls) if tool not in reached]:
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
