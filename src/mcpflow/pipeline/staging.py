"""Run a candidate through its stages. Whatever a stage does, it ends in a result that can be stored."""

import asyncio
import inspect
import logging
import time
from collections.abc import Awaitable, Iterable, Sequence
from contextlib import closing
from typing import Any

from attrs import asdict, evolve

from mcpflow.errors import DatasetError, MCPFlowError
from mcpflow.execution.jobs import WorkerLostError
from mcpflow.execution.runtime import Runtime
from mcpflow.oracle.reference import Reference
from mcpflow.pipeline.plan import PlannedStage
from mcpflow.redaction import Redactor
from mcpflow.results import strict_json
from mcpflow.results.records import StageResult, Status, ToolResult
from mcpflow.toolkit.candidate import Submission

logger = logging.getLogger("mcpflow")


def run_stages(
    planned: Iterable[PlannedStage],
    candidate: Submission,
    runtime: Runtime,
    tools: Sequence[ToolResult] = (),
    *,
    traced: bool = False,
) -> dict[str, StageResult]:
    """`tools` are the results that a workflow's stages come after."""
    stages: dict[str, StageResult] = {}
    with closing(candidate):
        for stage in planned:
            earlier = [stages, *(tool.stages or _unjudged(stage) for tool in tools)]
            if result := _run(stage, candidate, earlier, runtime, traced):
                logger.debug("%s: %s %s %s", candidate.workflow, stage.name, result.status, result.message)
                stages[stage.name] = result
    return stages


def gets_ready(planned: PlannedStage, reference: Reference, runtime: Runtime) -> bool:
    """Let a stage prepare for a project, unless it does not apply there."""
    try:
        if hasattr(planned.stage, "applies") and not _settled(planned.stage.applies(reference)):
            return False
        if hasattr(planned.stage, "prepare"):
            _settled(planned.stage.prepare(reference))
    except (Exception, SystemExit) as problem:
        if isinstance(problem, MCPFlowError):
            raise
        cause = runtime.redactor.text(internal_error_message(problem, planned.plugin))
        raise DatasetError(f"{runtime.project.root}: the stage {planned.name!r} could not prepare: {cause}") from None
    return True


def _unjudged(planned: PlannedStage) -> dict[str, StageResult]:
    """A tool that had no reply has passed nothing."""
    return dict.fromkeys(planned.after, StageResult(Status.ERROR))


def _run(
    planned: PlannedStage,
    candidate: Submission,
    earlier: Sequence[dict[str, StageResult]],
    runtime: Runtime,
    traced: bool,
) -> StageResult | None:
    """One stage's result, whatever the stage does."""
    for name in planned.after:
        if any(name in results and results[name].status is not Status.PASSED for results in earlier):
            return StageResult(Status.SKIPPED, f"{name} did not pass")
    started = time.perf_counter()
    redactor, calls_before = runtime.redactor, len(candidate.calls)
    try:
        try:
            result = _settled(planned.stage.check(candidate))
        except WorkerLostError:  # the next job gets a new worker
            candidate.close()
            result = _settled(planned.stage.check(candidate))
        if result is None:
            return None
        if not isinstance(result, StageResult):
            raise TypeError(f"check() must return a StageResult, not {type(result).__name__}")
        if traced and (calls := candidate.calls[calls_before:]):
            result = evolve(result, details={**result.details, "trace": [asdict(call) for call in calls]})
        result = _storable(result, redactor)
        if result.status is Status.FAILED and (cause := runtime.broken_by_sandbox(_words(result))):
            result = evolve(result, status=Status.ERROR, message=f"{cause} ({result.message})")
    except (Exception, SystemExit, asyncio.CancelledError) as problem:
        result = StageResult(Status.ERROR, redactor.text(internal_error_message(problem, planned.plugin)))
    return evolve(result, seconds=time.perf_counter() - started)


def _words(result: StageResult) -> str:
    return f"{result.message}\n{result.stderr}"


def _settled(result: Any) -> Any:
    return asyncio.run(_awaited(result)) if inspect.isawaitable(result) else result


async def _awaited(result: Awaitable[Any]) -> Any:
    return await result


def internal_error_message(problem: BaseException, plugin: str | None = None) -> str:
    """The message of an `error` result."""
    logger.debug("Judging failed", exc_info=problem)
    if plugin is not None:
        return f"the plugin {plugin!r} raised {type(problem).__name__}: {problem}"
    if isinstance(problem, MCPFlowError):
        return str(problem)
    return f"a fault in mcpflow: {type(problem).__name__}: {problem} (debug_mode shows the traceback)"


def _storable(result: StageResult, redactor: Redactor) -> StageResult:
    """The result with its secrets masked, and with nothing in it that strict JSON cannot hold."""
    details = strict_json.plain(dict(result.details))
    texts = {
        name: redactor.text(str(getattr(result, name) or "")) for name in ("message", "feedback", "stdout", "stderr")
    }
    return evolve(result, details=redactor.value(details), **texts)  # type: ignore[arg-type]
