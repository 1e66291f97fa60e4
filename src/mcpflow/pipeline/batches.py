"""Judge replies that the caller has, many at a time."""

from collections.abc import Hashable, Iterable, Sequence
from concurrent.futures import Future

from attrs import evolve, frozen

from mcpflow.datasets.records import Project
from mcpflow.errors import ConfigError, MCPFlowError
from mcpflow.loops import run_sync
from mcpflow.pipeline.catalog import Dataset
from mcpflow.pipeline.experiment import survey_all
from mcpflow.pipeline.judge import Judge
from mcpflow.pipeline.lookup import project_of, projects_named
from mcpflow.pipeline.plan import Plan
from mcpflow.pipeline.pool import Pool
from mcpflow.pipeline.staging import internal_error_message
from mcpflow.pipeline.survey import Survey
from mcpflow.results.records import ToolResult
from mcpflow.source.extraction import MAX_REPLY_CHARS


@frozen(eq=False)
class Target:
    """One problem of one project."""

    project: Project
    survey: Survey
    name: str


class Batches:
    """Lives as long as its pool. Safe from several threads."""

    def __init__(self, pool: Pool, plan: Plan, datasets: Sequence[Dataset]) -> None:
        self._pool = pool
        self._plan = plan
        self._datasets = datasets
        self._surveys: dict[tuple[Project, str], Survey] = {}

    def admit(self, replies: Sequence[str], workflow: str | None = None) -> None:
        """Raise ConfigError where the replies must not be run, before any environment is built."""
        self._pool.submit(Judge.admit, projects_named(self._datasets, workflow)[0], replies).result()

    def surveys(self, projects: Sequence[Project], task: str) -> tuple[dict[Project, Survey], list[str]]:
        """As `survey_all`. A project that did not work is tried again, which costs nothing if it is at fault."""
        new = [project for project in projects if (project, task) not in self._surveys]
        found, errors = run_sync(survey_all(self._pool, new, task)) if new else ({}, [])
        self._surveys |= {(project, task): survey for project, survey in found.items()}
        return {one: self._surveys[one, task] for one in projects if (one, task) in self._surveys}, errors

    def target(self, name: str, workflow: str | None, tasks: Sequence[str]) -> Target:
        """In the first of the tasks that has such a problem."""
        projects, refusals = projects_named(self._datasets, workflow), []
        for task in tasks:
            surveys, errors = self.surveys(projects, task)
            try:
                project = project_of(name, surveys, [*errors, *(e for one in self._datasets for e in one.errors)])
            except MCPFlowError as refusal:
                refusals.append(refusal)
            else:
                return Target(project, surveys[project], name)
        raise refusals[0]

    def start(self, items: Iterable[tuple[Target, str]], *, brief: bool = False) -> "Batch":
        started: dict[Hashable, Future[ToolResult]] = {}
        entries = []
        for target, reply in items:
            project, task = target.project, target.survey.task
            if (key := (project, task, target.name, self._essence(target, reply))) not in started:
                started[key] = self._pool.submit(Judge.judge_tool, project, target.name, reply, task=task, brief=brief)
            entries.append((target, reply, started[key]))
        return Batch(entries)

    def _essence(self, target: Target, reply: str) -> Hashable:
        """Two replies with the same code are the same to the built-in stages. A plugin may read all of a reply."""
        plan = self._plan.of(target.survey.task)
        if plan.plugin or any(stage.plugin for stage in plan.stages) or len(reply) > MAX_REPLY_CHARS:
            return reply
        try:
            return (plan.task.extract(target.survey.problems[target.name], reply),)  # type: ignore[attr-defined]
        except Exception:  # the judge will meet it too, and say so
            return reply


@frozen
class Batch:
    _entries: list[tuple[Target, str, Future[ToolResult]]]

    @property
    def futures(self) -> set[Future[ToolResult]]:
        return {future for _, _, future in self._entries}

    def results(self) -> list[ToolResult]:
        """In order. Where the wait is interrupted, what has not begun is dropped."""
        try:
            return [_result(*entry) for entry in self._entries]
        finally:
            self.cancel()

    def cancel(self) -> None:
        for future in self.futures:
            future.cancel()


def _result(target: Target, reply: str, future: Future[ToolResult]) -> ToolResult:
    reply = target.survey.placeholders.hide(reply)[: MAX_REPLY_CHARS + 1]
    try:
        result = future.result()
    except ConfigError:
        raise
    except Exception as problem:
        message = target.survey.redactor.text(internal_error_message(problem))
        return ToolResult(name=target.name, reply=reply, error=message)
    return evolve(result, reply=reply, parts=tuple(evolve(part, reply=reply) for part in result.parts))
