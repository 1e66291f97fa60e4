"""Set a task on a project: its problems, and the stages that apply there."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

from attrs import frozen

from mcpflow.errors import DatasetError, MCPFlowError
from mcpflow.execution.runtime import Runtime
from mcpflow.memo import Memo
from mcpflow.oracle.reference import Reference
from mcpflow.pipeline.plan import PlannedStage, TaskPlan
from mcpflow.pipeline.staging import gets_ready, internal_error_message
from mcpflow.toolkit.task import Problem


@frozen
class Prepared:
    plan: TaskPlan
    runtime: Runtime
    reference: Reference
    problems: dict[str, Problem]
    stages: tuple[PlannedStage, ...]
    """Those that apply to it."""
    solutions: Memo

    @property
    def checked(self) -> set[str]:
        """The stages that the original must pass."""
        return {stage.name for stage in self.stages if getattr(stage.stage, "original_must_pass", False)}

    def of_scope(self, scope: str) -> list[PlannedStage]:
        return [stage for stage in self.stages if stage.scope == scope]

    def submission(self, answers: Sequence[tuple[Problem, str]]) -> dict[str, Any]:
        """The arguments of a Submission."""
        project, apply = self.runtime.project, getattr(self.plan.task, "apply", None)
        return {
            "dataset": project.dataset,
            "workflow": project.workflow_id,
            "reference": self.reference,
            "hung": set(),
            "apply": cache(lambda: apply(project, answers) if apply else {}),
        }

    def solution(self, name: str) -> str:
        text = self.solutions.get(name, lambda: self.plan.task.solution(self.runtime.project, self.problems[name]))
        return self.runtime.placeholders.hide(text)


def prepare(plan: TaskPlan, runtime: Runtime, reference: Reference) -> Prepared:
    with _setting(plan, runtime):
        if hasattr(plan.task, "view"):
            reference = reference.seen_as(plan.task.view(reference))
        problems = {problem.id: problem for problem in plan.task.problems(reference)}
    stages = tuple(stage for stage in plan.stages if gets_ready(stage, reference, runtime))
    return Prepared(plan, runtime, reference, problems, stages, Memo())


@contextmanager
def _setting(plan: TaskPlan, runtime: Runtime) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as problem:
        if isinstance(problem, MCPFlowError):
            raise
        cause = runtime.redactor.text(internal_error_message(problem, plan.plugin))
        raise DatasetError(f"{runtime.project.root}: the task {plan.name!r} could not be set: {cause}") from None
