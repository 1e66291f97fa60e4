"""Take replies through the stages. A judge is synchronous, and safe to call from several threads."""

import asyncio
import inspect
import json
import logging
import time
from collections.abc import Awaitable, Sequence
from contextlib import closing, suppress
from typing import Any, Self

from attrs import asdict, evolve, frozen

from mcpflow.config import Config
from mcpflow.datasets.records import Project
from mcpflow.errors import ConfigError, DatasetError, MCPFlowError
from mcpflow.execution.executor import Executor
from mcpflow.execution.jobs import WorkerLostError
from mcpflow.execution.runtime import Runtime
from mcpflow.execution.workspace import compile_error
from mcpflow.memo import Memo
from mcpflow.oracle.baseline import Baseline, record_baseline
from mcpflow.oracle.reference import Reference
from mcpflow.pipeline.plan import Plan, PlannedStage, plan_stages
from mcpflow.pipeline.recorded import are_recorded
from mcpflow.pipeline.survey import Survey
from mcpflow.plugins import Plugins
from mcpflow.redaction import Redactor
from mcpflow.results import strict_json
from mcpflow.results.records import StageResult, Status, ToolResult
from mcpflow.source.extraction import MAX_REPLY_CHARS
from mcpflow.source.modules import python_text
from mcpflow.source.splicing import SpliceError
from mcpflow.tasks.protocol import Problem
from mcpflow.toolkit.candidate import Candidate, Submission, WorkflowCandidate

logger = logging.getLogger("mcpflow")


@frozen
class WorkflowVerdict:
    stages: dict[str, StageResult]
    modules: dict[str, str]


@frozen
class _Prepared:
    """A project whose untouched workflow has run."""

    baseline: Baseline
    reference: Reference
    problems: dict[str, Problem]
    stages: tuple[PlannedStage, ...]
    """Those that apply to it."""


class Judge:
    def __init__(self, config: Config, plan: Plan | None = None) -> None:
        self._config = config
        self._plan = plan or plan_stages(config, Plugins())
        self._executor = Executor(config)
        self._projects = Memo()
        self._originals = Memo()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._executor.close()

    def baseline(self, project: Project) -> Baseline:
        """Raises DatasetError if the untouched project does not work."""
        return self._prepared(project).baseline

    def reference(self, project: Project) -> Reference:
        return self._prepared(project).reference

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
            problems=self._prepared(project).problems,
            unsupported=baseline.unsupported,
            versions=runtime.versions,
            protections=runtime.protections,
            warnings=(*runtime.warnings, *project.notes),
            placeholders=runtime.placeholders,
            redactor=runtime.redactor,
        )

    def examples(self, project: Project, name: str) -> str:
        """For a problem's prompt."""
        return "\n".join(
            self.reference(project).examples(tool.name) for tool in self._prepared(project).problems[name].tools
        )

    def judge_tool(
        self, project: Project, name: str, reply: str, truncated: bool = False, prompt: str | None = None
    ) -> ToolResult:
        """`prompt` is what the solver was first asked. It decides only which failures are marked underspecified."""
        self.admit(project, [reply])
        result = self._judge(project, name, reply, truncated, prompt)
        checked = {stage.name for stage in self._plan.stages if getattr(stage.stage, "original_must_pass", False)}
        blamed = [stage for stage, one in result.stages.items() if one.status is Status.FAILED and stage in checked]
        if not blamed:
            return result
        own = self._originals.get(
            (project.root, project.digest, name), lambda: self.judge_without_blame(project, name, result.original)
        )
        for stage in blamed:
            if (verdict := own.stages.get(stage)) and verdict.status is not Status.PASSED:
                cause = next(one.message for one in own.stages.values() if one.status is not Status.PASSED)
                message = f"no verdict: the original does not pass this as its own candidate ({cause})"
                result = evolve(result, stages={**result.stages, stage: StageResult(Status.ERROR, message)})
        return result

    def judge_without_blame(self, project: Project, name: str, code: str) -> ToolResult:
        """For code that is not a solver's, such as the original's own or a mutant of it."""
        return self._judge(project, name, code, False, None)

    def _judge(self, project: Project, name: str, reply: str, truncated: bool, prompt: str | None) -> ToolResult:
        prepared, task = self._prepared(project), self._plan.task
        problem, runtime = prepared.problems[name], prepared.baseline.runtime
        mask, reply = runtime.placeholders.hide, runtime.placeholders.restore(reply)
        code = task.extract(problem, reply)
        candidate = Candidate(
            dataset=project.dataset,
            workflow=project.workflow_id,
            reference=prepared.reference,
            apply=lambda: task.apply(project, [(problem, code)]),
            problem=problem,
            reply=reply,
            code=code,
            truncated=truncated,
            prompt=prompt,
            compile_error=lambda: compile_error(runtime, task.standalone(problem, code)),
        )
        stages = self._run_stages(prepared, "tool", candidate, ())
        result = ToolResult(
            name=name,
            stages=stages,
            reply=mask(reply)[: MAX_REPLY_CHARS + 1],
            code=mask(code),
            original=mask(task.solution(project, problem)),
            truncated=truncated,
            protections=runtime.protections,
        )
        if self._config.save_intermediate_results:
            return _with_intermediate(result, _modules(candidate, [result], runtime))
        return result

    def judge_workflow(self, project: Project, tools: Sequence[ToolResult]) -> WorkflowVerdict:
        self.admit(project, [tool.reply for tool in tools])
        prepared = self._prepared(project)
        runtime = prepared.baseline.runtime
        restored = tuple(evolve(tool, code=runtime.placeholders.restore(tool.code)) for tool in tools)
        candidate = WorkflowCandidate(
            dataset=project.dataset,
            workflow=project.workflow_id,
            reference=prepared.reference,
            apply=lambda: self._plan.task.apply(project, [(prepared.problems[one.name], one.code) for one in restored]),
            tools=restored,
        )
        stages = self._run_stages(prepared, "workflow", candidate, tools)
        return WorkflowVerdict(stages, _modules(candidate, tools, runtime))

    def _run_stages(
        self, prepared: _Prepared, scope: str, candidate: Submission, tools: Sequence[ToolResult]
    ) -> dict[str, StageResult]:
        stages: dict[str, StageResult] = {}
        traced = self._config.save_intermediate_results and scope == "tool"
        with closing(candidate):
            for stage in (stage for stage in prepared.stages if stage.scope == scope):
                earlier = [stages, *(tool.stages or _unjudged(stage) for tool in tools)]
                if result := _run(stage, candidate, earlier, prepared.baseline.runtime, traced):
                    logger.debug("%s: %s %s %s", candidate.workflow, stage.name, result.status, result.message)
                    stages[stage.name] = result
        return stages

    def _prepared(self, project: Project) -> _Prepared:
        return self._projects.get((project.root, project.digest), lambda: self._prepare(project))

    def _prepare(self, project: Project) -> _Prepared:
        logger.info("%s: running the untouched workflow", project.root)
        baseline = record_baseline(self._executor.runtime(project), self._plan.plugins)
        reference = Reference(baseline)
        problems = {problem.id: problem for problem in self._plan.task.problems(list(baseline.tools.values()))}
        stages = tuple(stage for stage in self._plan.stages if _gets_ready(stage, reference, baseline.runtime))
        return _Prepared(baseline, reference, problems, stages)


def _gets_ready(planned: PlannedStage, reference: Reference, runtime: Runtime) -> bool:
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


def _modules(candidate: Submission, tools: Sequence[ToolResult], runtime: Runtime) -> dict[str, str]:
    """The changed files with all of these tools swapped in; none unless every one of them can be."""
    if all("syntax" in tool.stages and tool.stages["syntax"].status is Status.PASSED for tool in tools):
        with suppress(SpliceError):
            return {path: runtime.placeholders.hide(python_text(data)) for path, data in candidate.files.items()}
    return {}


def _with_intermediate(result: ToolResult, files: dict[str, str]) -> ToolResult:
    """Add the spliced files, and move the stages' traces of calls into files of their own."""
    stages = {}
    for name, stage in result.stages.items():
        details = dict(stage.details)
        if "trace" in details:
            files[f"trace_{name}.json"] = json.dumps(details.pop("trace"), indent=2)
        stages[name] = evolve(stage, details=details)
    return evolve(result, stages=stages, intermediate=files)
