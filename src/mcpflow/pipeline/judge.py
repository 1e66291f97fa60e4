"""Take replies through the stages. A judge is synchronous, and safe to call from several threads."""

import json
import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from typing import Self, TypeVar

from attrs import evolve, frozen

from mcpflow.config import Config
from mcpflow.datasets.records import Project
from mcpflow.errors import ConfigError, NotApplicableError
from mcpflow.execution.executor import Executor
from mcpflow.execution.runtime import Runtime
from mcpflow.execution.workspace import compile_error
from mcpflow.memo import Memo
from mcpflow.oracle.baseline import Baseline, record_baseline
from mcpflow.oracle.reference import Reference
from mcpflow.pipeline.blame import blamed_in, merged, without_undue_blame
from mcpflow.pipeline.plan import Plan, make_plan
from mcpflow.pipeline.prepared import Prepared, prepare
from mcpflow.pipeline.recorded import are_recorded
from mcpflow.pipeline.staging import run_stages
from mcpflow.pipeline.survey import Survey
from mcpflow.plugins import Plugins
from mcpflow.results.records import TOOLS_GENERATION, StageResult, Status, ToolResult
from mcpflow.source.extraction import MAX_REPLY_CHARS
from mcpflow.source.modules import python_text
from mcpflow.source.splicing import SpliceError, original_source
from mcpflow.source.whole_files import code_for, last_block
from mcpflow.toolkit.candidate import Candidate, Submission, WorkflowCandidate
from mcpflow.toolkit.task import Problem

logger = logging.getLogger("mcpflow")

T = TypeVar("T")


@frozen
class WorkflowVerdict:
    stages: dict[str, StageResult]
    modules: dict[str, str]


@frozen
class _Reply:
    text: str
    truncated: bool = False
    prompt: str | None = None
    brief: bool = False


class Judge:
    def __init__(self, config: Config, plan: Plan | None = None) -> None:
        self._config = config
        self._plan = plan or make_plan(config, Plugins())
        self._executor = Executor(config)
        self._memo = Memo()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._executor.close()

    def baseline(self, project: Project) -> Baseline:
        """Raises DatasetError if the untouched project does not work."""

        def record() -> Baseline:
            logger.info("%s: running the untouched workflow", project.root)
            return record_baseline(self._executor.runtime(project), self._plan.plugins)

        return self._once(project, ["baseline"], record)

    def reference(self, project: Project, task: str = TOOLS_GENERATION) -> Reference:
        return self._prepared(project, task).reference

    def admit(self, project: Project, replies: Sequence[str] | None = None) -> None:
        """Raise ConfigError where these replies, or with None those that a model may write, must not be run."""
        try:
            self._executor.require_containment()
        except ConfigError:
            if replies is None or not are_recorded(project, replies):
                raise

    def survey(self, project: Project, task: str = TOOLS_GENERATION) -> Survey:
        baseline = self.baseline(project)
        runtime, problems, unsuitable = baseline.runtime, {}, ""
        try:
            problems = self._prepared(project, task).problems
        except NotApplicableError as reason:
            unsuitable = runtime.redactor.text(f"{task} is not set on {project.workflow_id}: {reason}")
        return Survey(
            task=task,
            problems=problems,
            unsuitable=unsuitable,
            tools=tuple(baseline.tools),
            unsupported=baseline.unsupported if any(one.tools for one in problems.values()) else {},
            versions=runtime.versions,
            protections=runtime.protections,
            warnings=(*runtime.warnings, *project.notes),
            placeholders=runtime.placeholders,
            redactor=runtime.redactor,
        )

    def examples(self, project: Project, name: str, task: str = TOOLS_GENERATION) -> str:
        """For a problem's prompt."""
        prepared = self._prepared(project, task)
        write = getattr(prepared.plan.task, "examples", lambda *_: "")
        return str(write(prepared.reference, prepared.problems[name]))

    def judge_tool(
        self,
        project: Project,
        name: str,
        reply: str,
        truncated: bool = False,
        prompt: str | None = None,
        task: str = TOOLS_GENERATION,
        brief: bool = False,
    ) -> ToolResult:
        """`prompt` is what the solver was first asked. It decides only which failures are marked underspecified.

        With `brief`, a failure has the same status and reward, and is less well explained.
        """
        self.admit(project, [reply])
        prepared = self._prepared(project, task)
        result, own = self._beside_the_original(prepared, name, _Reply(reply, truncated, prompt, brief))
        return without_undue_blame(result, own, prepared.checked)

    def judge_without_blame(self, project: Project, name: str, code: str) -> ToolResult:
        """For code that is not a solver's, such as a tool's own or a mutant of it."""
        return self._beside_the_original(self._prepared(project, TOOLS_GENERATION), name, _Reply(code))[0]

    def judge_workflow(
        self, project: Project, tools: Sequence[ToolResult], task: str = TOOLS_GENERATION
    ) -> WorkflowVerdict:
        self.admit(project, [tool.reply for tool in tools])
        prepared = self._prepared(project, task)
        runtime = prepared.runtime
        restored = tuple(evolve(tool, code=runtime.placeholders.restore(tool.code)) for tool in tools)
        answers = [(prepared.problems[one.name], one.code) for one in restored]
        candidate = WorkflowCandidate(**prepared.submission(answers), tools=restored)
        if any(problem.by_tool for problem, _ in answers):  # these stages have counted towards the reply's verdict
            (whole,) = tools
            names = (one.name for one in prepared.of_scope("workflow") if one.name in whole.stages or whole.error)
            stages = {name: whole.stages.get(name, StageResult(Status.ERROR, whole.error)) for name in names}
        else:
            stages = run_stages(prepared.of_scope("workflow"), candidate, runtime, tools)
        return WorkflowVerdict(stages, _modules(candidate, tools, runtime))

    def _beside_the_original(
        self, prepared: Prepared, name: str, reply: _Reply
    ) -> tuple[ToolResult, Callable[[], ToolResult]]:
        """A verdict, and the way to the original's as its own candidate.

        A shortcut, such as using a server again, rests on what the original was seen to do. It may hold state where
        nothing can see it, as in a service of its own. Then it fails with the shortcuts too, and both do without.
        """

        def own(shortcuts: bool) -> ToolResult:
            return self._once(
                prepared.runtime.project,
                ["original", prepared.plan.name, name, str(shortcuts)],
                lambda: self._judge(prepared, name, _Reply(prepared.solution(name)), shortcuts),
            )

        shortcuts = any(stage.name == "behavior" for stage in prepared.stages)
        result = self._judge(prepared, name, reply, shortcuts)
        if shortcuts and blamed_in(result, prepared.checked) and not own(shortcuts).passed:
            shortcuts = False
            result = self._judge(prepared, name, reply, shortcuts)
        return result, lambda: own(shortcuts)

    def _judge(self, prepared: Prepared, name: str, given: _Reply, shortcuts: bool) -> ToolResult:
        task, problem, runtime = prepared.plan.task, prepared.problems[name], prepared.runtime
        mask, reply = runtime.placeholders.hide, runtime.placeholders.restore(given.text)
        code = task.extract(problem, reply) if hasattr(task, "extract") else last_block(reply)
        standalone = getattr(task, "standalone", lambda _, code: code)
        submission, traced = prepared.submission([(problem, code)]), self._config.save_intermediate_results
        whole = Candidate(
            **submission,
            problem=problem,
            reply=reply,
            code=code,
            truncated=given.truncated,
            prompt=given.prompt,
            shortcuts=shortcuts,
            brief=given.brief,
            compile_error=cache(lambda: compile_error(runtime, standalone(problem, code))),
        )

        def result_of(candidate: Candidate, stages: dict[str, StageResult], original: str) -> ToolResult:
            return ToolResult(
                name=candidate.problem.id,
                stages=stages,
                reply=mask(reply)[: MAX_REPLY_CHARS + 1],
                code=mask(candidate.code),
                original=mask(original),
                truncated=given.truncated,
                protections=runtime.protections,
                evidence=prepared.plan.evidence,
            )

        def judged(candidate: Candidate, original: str) -> ToolResult:
            return result_of(
                candidate, run_stages(prepared.of_scope("tool"), candidate, runtime, traced=traced), original
            )

        if problem.by_tool:
            siblings: dict[str, Candidate] = {}
            for tool in problem.tools:
                own = Problem(tool.name, problem.data, tools=(tool,))
                part = code_for(tool, code)
                siblings[tool.name] = evolve(whole, **submission, problem=own, code=part, calls=[], siblings=siblings)
            try:
                parts = tuple(judged(one, original_source(runtime.project, one.tool)) for one in siblings.values())
            finally:
                for one in siblings.values():  # a later one may have started an earlier one's server again
                    one.close()
            together = WorkflowCandidate(**submission, tools=parts)
            stages = run_stages(prepared.of_scope("workflow"), together, runtime, parts)
            result = merged(result_of(whole, stages, prepared.solution(name)), parts)
        else:
            result = judged(whole, prepared.solution(name))
        return _with_intermediate(result, _modules(whole, [result], runtime)) if traced else result

    def _once(self, project: Project, key: Sequence[str], make: Callable[[], T]) -> T:
        return self._memo.get((project.root, project.digest, *key), make)

    def _prepared(self, project: Project, task: str) -> Prepared:
        def make() -> Prepared:
            plan, baseline = self._plan.of(task), self.baseline(project)
            return prepare(plan, baseline.runtime, self._once(project, ["reference"], lambda: Reference(baseline)))

        return self._once(project, ["prepared", task], make)


def _modules(candidate: Submission, tools: Sequence[ToolResult], runtime: Runtime) -> dict[str, str]:
    """The changed files with all of these tools swapped in; none unless every one of them can be."""
    if all("syntax" in tool.stages and tool.stages["syntax"].status is Status.PASSED for tool in tools):
        with suppress(SpliceError):
            files = candidate.files.items()
            return {path: runtime.placeholders.hide(python_text(data)) for path, data in files if data}
    return {}


def _with_intermediate(result: ToolResult, files: dict[str, str]) -> ToolResult:
    """Add the changed files, and move the stages' traces of calls into files of their own."""

    def without_traces(one: ToolResult, prefix: str) -> ToolResult:
        stages = {}
        for name, stage in one.stages.items():
            details = dict(stage.details)
            if "trace" in details:
                files[f"trace_{prefix}{name}.json"] = json.dumps(details.pop("trace"), indent=2)
            stages[name] = evolve(stage, details=details)
        return evolve(one, stages=stages)

    parts = tuple(without_traces(part, f"{part.name}_") for part in result.parts)
    return evolve(without_traces(result, ""), parts=parts, intermediate=files)
