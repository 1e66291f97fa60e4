"""Schedule a run: baselines first, then generation and validation side by side."""

import asyncio
import logging
from collections.abc import Coroutine, Iterable, Sequence
from typing import Any

from attrs import evolve, frozen

from mcpflow.config import Config
from mcpflow.datasets.records import Project
from mcpflow.errors import DatasetError, ExecutionError, MCPFlowError
from mcpflow.pipeline.catalog import Dataset
from mcpflow.pipeline.judge import Judge, WorkflowVerdict
from mcpflow.pipeline.lookup import check_tool_patterns
from mcpflow.pipeline.pending import PendingWorkflow
from mcpflow.pipeline.plan import Plan
from mcpflow.pipeline.pool import Pool
from mcpflow.pipeline.provenance import describe_run, of_one_run
from mcpflow.pipeline.solver import Solver
from mcpflow.pipeline.staging import internal_error_message
from mcpflow.pipeline.survey import Survey
from mcpflow.plugins import Plugins
from mcpflow.results.records import DatasetResult, Run, StageResult, Status, ToolResult
from mcpflow.results.report import Report

logger = logging.getLogger("mcpflow")

# Enough to keep the model and the cores busy, few enough that their environments' workers stay warm.
_DATASETS_AT_ONCE = 4


@frozen
class _PooledJudge:
    pool: Pool
    project: Project
    name: str
    task: str

    async def examples(self) -> str:
        return await asyncio.wrap_future(self.pool.submit(Judge.examples, self.project, self.name, self.task))

    async def verdict(self, reply: str, truncated: bool, prompt: str | None = None) -> ToolResult:
        try:
            verdict = self.pool.submit(Judge.judge_tool, self.project, self.name, reply, truncated, prompt, self.task)
            return await asyncio.wrap_future(verdict)
        except Exception as problem:
            return ToolResult(name=self.name, reply=reply, truncated=truncated, error=internal_error_message(problem))


class Experiment:
    def __init__(
        self,
        config: Config,
        plugins: Plugins,
        plan: Plan,
        pool: Pool,
        datasets: list[Dataset],
        solvers: list[Solver],
    ) -> None:
        self._config = config
        self._plugins = plugins
        self._plan = plan
        self._pool = pool
        self._datasets = datasets
        self._solvers = solvers
        self._provenance = describe_run(config, plugins, datasets)
        self._stop_at_failure = config.e2e_config.error_handling_strategy == "stop"
        # "The first failed tool" means something only when tools are taken in order.
        self._in_order = self._stop_at_failure or not config.e2e_config.allow_parallel_execution
        self._room = asyncio.Semaphore(max(_DATASETS_AT_ONCE, config.job_count()))

    @property
    def has_results(self) -> bool:
        return any(
            pending.results or pending.bought
            for one in self._solvers
            for pending_workflows in one.workflows.values()
            for pending in pending_workflows
        )

    async def run(self) -> None:
        """Raises an MCPFlowError only if nothing at all could be judged."""
        await self._check_first()
        try:
            await self._all(self._dataset(dataset) for dataset in self._datasets)
        except MCPFlowError as problem:
            if not self.has_results:
                raise
            self.stop(str(problem))
        if not self.has_results:
            first = self._solvers[0]
            reasons = [error for errors in first.errors.values() for error in errors]
            reasons = reasons or list(dict.fromkeys(note for solver in self._solvers for note in solver.notes))
            reasons = reasons or ["There is no reply for any of the chosen tools."]
            raise DatasetError("\n".join(reasons))

    def stop(self, reason: str) -> None:
        for solver in self._solvers:
            solver.stopped = solver.stopped or reason

    def report(self) -> Report:
        """What is finished so far."""
        return Report(runs=tuple(self._run_of(solver) for solver in self._solvers))

    async def _check_first(self) -> None:
        """Raise what must be known before any reply is paid for."""
        projects = [project for dataset in self._datasets for project in dataset.projects]
        for solver in self._solvers:
            await asyncio.wrap_future(self._pool.submit(Judge.admit, projects[0], solver.known_replies()))
        if self._config.tools:
            surveys, errors = await survey_all(self._pool, projects, self._solvers[0].task)
            check_tool_patterns(self._config.tools, surveys.values(), errors)

    async def _dataset(self, dataset: Dataset) -> None:
        async with self._room:
            solvers = [solver for solver in self._solvers if not solver.stopped]
            for task in dict.fromkeys(solver.task for solver in solvers):
                await self._lay_out(dataset, task, [solver for solver in solvers if solver.task == task])
            work = [(solver, pending) for solver in solvers for pending in solver.workflows[dataset.name]]
            self._plugins.notify("mcpflow_tools_planned", count=sum(len(pending.tools) for _, pending in work))
            await self._all(self._workflow(solver, pending) for solver, pending in work)

    async def _lay_out(self, dataset: Dataset, task: str, solvers: Sequence[Solver]) -> None:
        wanted = {project for solver in solvers for project in solver.projects_in(dataset)}
        surveys, errors = await survey_all(self._pool, [p for p in dataset.projects if p in wanted], task)
        for solver in solvers:
            solver.errors[dataset.name] = [*dataset.errors, *errors]
            solver.notes += [note for one in surveys.values() for note in (*one.warnings, one.unsuitable) if note]
            solver.workflows[dataset.name] = [one for one in solver.lay_out(dataset, surveys) if one.tools]

    def _workflow_stages(self, solver: Solver) -> list[str]:
        return [stage.name for stage in self._plan.of(solver.task).of_scope("workflow")]

    async def _workflow(self, solver: Solver, pending: PendingWorkflow) -> None:
        await self._all(self._tool(solver, pending, name) for name in pending.tools)
        if len(pending.results) < len(pending.tools):
            return
        try:
            verdict = self._pool.submit(Judge.judge_workflow, pending.project, pending.finished_tools(), solver.task)
            pending.verdict = solver.redactor.value(await asyncio.wrap_future(verdict))
        except Exception as problem:
            error = StageResult(Status.ERROR, internal_error_message(problem))
            pending.verdict = WorkflowVerdict(dict.fromkeys(self._workflow_stages(solver), error), {})
        result = pending.result(self._workflow_stages(solver))
        self._plugins.notify("mcpflow_workflow_finished", dataset=pending.project.dataset, result=result)

    async def _tool(self, solver: Solver, pending: PendingWorkflow, name: str) -> None:
        judge = _PooledJudge(self._pool, pending.project, name, solver.task)
        if solver.stopped:
            return
        result = solver.redactor.value(await solver.produce(pending, name, judge))
        result = pending.results[name] = evolve(result, sample=pending.sample)
        logger.info(
            "%s: %s, sample %d, %s: %s", pending.project.dataset, name, pending.sample, solver.model, result.status
        )
        self._plugins.notify("mcpflow_tool_finished", dataset=pending.project.dataset, result=result)
        if self._stop_at_failure and result.status is Status.FAILED:
            solver.stopped = f"{name} failed, and e2e_config.error_handling_strategy is 'stop'."

    async def _all(self, jobs: Iterable[Coroutine[Any, Any, None]]) -> None:
        """Run the jobs, side by side where that is allowed. The first to raise ends the rest."""
        if self._in_order:
            for job in jobs:
                await job
            return
        try:
            async with asyncio.TaskGroup() as group:
                for job in jobs:
                    group.create_task(job)
        except ExceptionGroup as problems:
            raise problems.exceptions[0] from None

    def _run_of(self, solver: Solver) -> Run:
        datasets = []
        for dataset in self._datasets:
            pending_workflows = [one for one in solver.workflows.get(dataset.name, ()) if one.results or one.bought]
            errors = tuple(solver.errors.get(dataset.name, ()))
            if pending_workflows or errors:
                workflows = tuple(pending.result(self._workflow_stages(solver)) for pending in pending_workflows)
                datasets.append(DatasetResult(name=dataset.name, workflows=workflows, errors=errors))
        tools = (tool for dataset in datasets for workflow in dataset.workflows for tool in workflow.tools)
        return Run(
            model=solver.model,
            prompt=solver.prompt_name,
            task=solver.task,
            samples=1
            + max(
                (pending.sample for pending_workflows in solver.workflows.values() for pending in pending_workflows),
                default=0,
            ),
            stages=tuple(stage.name for stage in self._plan.of(solver.task).stages),
            skipped_stages=self._plan.of(solver.task).skipped,
            datasets=tuple(datasets),
            stopped=solver.stopped,
            unanswered=tuple(solver.unanswered),
            notes=tuple(dict.fromkeys([*solver.notes, *self._plugins.problems])),
            provenance=of_one_run(self._provenance, solver.provenance(), tools),
        )


async def survey_all(pool: Pool, projects: Sequence[Project], task: str) -> tuple[dict[Project, Survey], list[str]]:
    """Run the projects' baselines. Gives the surveys of those that work, and the errors of the others."""
    surveys, errors = {}, []
    for project, survey in [(project, pool.submit(Judge.survey, project, task)) for project in projects]:
        try:
            surveys[project] = await asyncio.wrap_future(survey)
        except DatasetError as problem:
            errors.append(str(problem))
        except Exception as problem:
            if isinstance(problem, MCPFlowError) and not isinstance(problem, ExecutionError):
                raise  # a bad setting, which every other project would meet too
            errors.append(f"{project.root}: {internal_error_message(problem)}")
    return surveys, errors
