"""Take replies through the stages. A judge is synchronous, and safe to call from several threads."""

import asyncio
import inspect
import json
import logging
import time
from collections.abc import Awaitable, Sequence
from contextlib import suppress
from typing import Any, Self

from attrs import evolve, frozen

from mcpflow.config import Config
from mcpflow.datasets.records import Project, Tool
from mcpflow.errors import ConfigError, MCPFlowError
from mcpflow.execution.executor import Executor
from mcpflow.execution.jobs import WorkerLostError
from mcpflow.oracle.baseline import Baseline, Memo, record_baseline
from mcpflow.pipeline.plan import Plan, PlannedStage, plan_stages
from mcpflow.pipeline.recorded import are_recorded
from mcpflow.plugins import Plugins
from mcpflow.redaction import Placeholders, Redactor
from mcpflow.results import strict_json
from mcpflow.results.records import StageResult, Status, ToolResult
from mcpflow.source.extraction import MAX_REPLY_CHARS, extract_code
from mcpflow.source.modules import python_text
from mcpflow.source.splicing import SpliceError, original_source, splice
from mcpflow.toolkit.candidate import Candidate, WorkflowCandidate

logger = logging.getLogger("mcpflow")


@frozen(kw_only=True)
class Survey:
    """What the rest of a run needs to know of a baseline. Unlike a baseline, it can travel between machines."""

    tools: dict[str, Tool]
    unsupported: dict[str, str]
    versions: dict[str, str]
    protections: dict[str, bool]
    warnings: tuple[str, ...]
    placeholders: Placeholders
    redactor: Redactor

    def for_a_model(self, text: str) -> str:
        """Text of the project, without the values of its granted variables."""
        return self.redactor.for_code().text(self.placeholders.hide(text))


@frozen
class WorkflowVerdict:
    stages: dict[str, StageResult]
    modules: dict[str, str]


class Judge:
    def __init__(self, config: Config, plan: Plan | None = None) -> None:
        self._config = config
        self._plan = plan or plan_stages(config, Plugins())
        self._executor = Executor(config)
        self._baselines = Memo()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._executor.close()

    def baseline(self, project: Project) -> Baseline:
        """Raises DatasetError if the untouched project does not work."""
        return self._baselines.get((project.root, project.digest), lambda: self._record(project))

    def admit(self, project: Project, replies: Sequence[str] | None = None) -> None:
        """Raise ConfigError where these replies, or with None those that a model may write, must not be run."""
        try:
            self._executor.require_containment()
        except ConfigError:
            if replies is None or not are_recorded(project, replies):
                raise

    def survey(self, project: Project) -> Survey:
        baseline = self.baseline(project)
        runtime = baseline.runtime
        return Survey(
            tools=baseline.tools,
            unsupported=baseline.unsupported,
            versions=runtime.versions,
            protections=runtime.protections,
            warnings=(*runtime.warnings, *project.notes),
            placeholders=runtime.placeholders,
            redactor=runtime.redactor,
        )

    def judge_tool(self, project: Project, name: str, reply: str, truncated: bool = False) -> ToolResult:
        self.admit(project, [reply])
        baseline = self.baseline(project)
        tool, mask = baseline.tools[name], baseline.runtime.placeholders.hide
        reply = baseline.runtime.placeholders.restore(reply)
        code = extract_code(reply, tool, [other for other in baseline.tools.values() if other is not tool])
        candidate = Candidate(tool=tool, reply=reply, code=code, truncated=truncated, baseline=baseline)
        stages: dict[str, StageResult] = {}
        with candidate._standby:
            for stage in self._plan.of_scope("tool"):
                if _applies(stage, baseline) and (found := _run(stage, candidate, [stages])):
                    logger.debug("%s/%s: %s %s %s", project.workflow_id, name, stage.name, found.status, found.message)
                    stages[stage.name] = found
        result = ToolResult(
            name=name,
            stages=stages,
            reply=mask(reply)[: MAX_REPLY_CHARS + 1],
            code=mask(code),
            original=mask(original_source(project, tool)),
            truncated=truncated,
            protections=baseline.runtime.protections,
        )
        return _with_intermediate(result, baseline) if self._config.save_intermediate_results else result

    def judge_workflow(self, project: Project, tools: Sequence[ToolResult]) -> WorkflowVerdict:
        self.admit(project, [tool.reply for tool in tools])
        baseline = self.baseline(project)
        restored = (evolve(tool, code=baseline.runtime.placeholders.restore(tool.code)) for tool in tools)
        candidate = WorkflowCandidate(tools=tuple(restored), baseline=baseline)
        stages: dict[str, StageResult] = {}
        for stage in self._plan.of_scope("workflow"):
            if result := _run(stage, candidate, [stages, *(tool.stages or _unjudged(stage) for tool in tools)]):
                logger.debug("%s: %s %s %s", project.workflow_id, stage.name, result.status, result.message)
                stages[stage.name] = result
        return WorkflowVerdict(stages, _modules(baseline, tools))

    def _record(self, project: Project) -> Baseline:
        logger.info("%s: running the untouched workflow", project.root)
        baseline = record_baseline(self._executor.runtime(project), self._plan.plugins)
        for planned in self._plan.stages:
            if planned.plugin is None and (prepare := getattr(planned.stage, "prepare", None)):
                prepare(baseline)
        return baseline


def _applies(planned: PlannedStage, baseline: Baseline) -> bool:
    applies = getattr(planned.stage, "applies", None) if planned.plugin is None else None
    return applies is None or bool(applies(baseline))


def _unjudged(planned: PlannedStage) -> dict[str, StageResult]:
    """A tool that had no reply has passed nothing."""
    return dict.fromkeys(planned.after, StageResult(Status.ERROR))


def _run(
    planned: PlannedStage, candidate: Candidate | WorkflowCandidate, earlier: Sequence[dict[str, StageResult]]
) -> StageResult | None:
    """One stage's result, whatever the stage does."""
    for name in planned.after:
        if any(name in results and results[name].status is not Status.PASSED for results in earlier):
            return StageResult(Status.SKIPPED, f"{name} did not pass")
    started = time.perf_counter()
    redactor = candidate._baseline.runtime.redactor
    try:
        try:
            result = _check(planned, candidate)
        except WorkerLostError:  # the next job gets a new worker
            result = _check(planned, candidate)
        if result is None:
            return None
        if not isinstance(result, StageResult):
            raise TypeError(f"check() must return a StageResult, not {type(result).__name__}")
        result = _storable(result, redactor)
        if result.status is Status.FAILED and (cause := candidate._baseline.runtime.broken_by_sandbox(_words(result))):
            result = evolve(result, status=Status.ERROR, message=f"{cause} ({result.message})")
    except (Exception, SystemExit, asyncio.CancelledError) as problem:
        result = StageResult(Status.ERROR, redactor.text(internal_error_message(problem, planned.plugin)))
    return evolve(result, seconds=time.perf_counter() - started)


def _words(result: StageResult) -> str:
    return f"{result.message}\n{result.stderr}"


def _check(planned: PlannedStage, candidate: Candidate | WorkflowCandidate) -> Any:
    result = planned.stage.check(candidate)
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


def _modules(baseline: Baseline, tools: Sequence[ToolResult]) -> dict[str, str]:
    """The changed files with all of these tools swapped in; none unless every one of them can be."""
    if all("syntax" in tool.stages and tool.stages["syntax"].status is Status.PASSED for tool in tools):
        with suppress(SpliceError):
            placeholders = baseline.runtime.placeholders
            changes = splice(baseline.project, [(baseline.tools[t.name], placeholders.restore(t.code)) for t in tools])
            return {path: placeholders.hide(python_text(data)) for path, data in changes.items()}
    return {}


def _with_intermediate(result: ToolResult, baseline: Baseline) -> ToolResult:
    """Add the spliced files, and move the stages' traces of calls into files of their own."""
    files = _modules(baseline, [result])
    stages = {}
    for name, stage in result.stages.items():
        details = dict(stage.details)
        if "trace" in details:
            files[f"trace_{name}.json"] = json.dumps(details.pop("trace"), indent=2)
        stages[name] = evolve(stage, details=details)
    return evolve(result, stages=stages, intermediate=files)
