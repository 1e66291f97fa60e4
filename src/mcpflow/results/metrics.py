"""Counts and rates over results. Every report takes its figures from here."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

from attrs import evolve, frozen

from mcpflow.results.records import (
    NO_REPLY,
    TOOLS_GENERATION,
    DatasetResult,
    Run,
    StageResult,
    Status,
    ToolResult,
    Usage,
    WorkflowResult,
)
from mcpflow.results.statistics import Estimate, Score, estimate_rate

WorkflowKey = tuple[str, str]
"""A dataset's name and a workflow's id."""


@frozen
class Tally:
    """How many results had each status."""

    passed: int = 0
    failed: int = 0
    errors: int = 0
    skipped: int = 0

    @classmethod
    def of(cls, statuses: Iterable[Status | None]) -> "Tally":
        counts = Counter(statuses)
        return cls(counts[Status.PASSED], counts[Status.FAILED], counts[Status.ERROR], counts[Status.SKIPPED])

    @property
    def judged(self) -> int:
        return self.passed + self.failed

    @property
    def total(self) -> int:
        return self.judged + self.errors + self.skipped

    @property
    def rate(self) -> float | None:
        return self.passed / self.judged if self.judged else None


@frozen(slots=False)
class Measure:
    """The verdicts on one question, such as a stage: a tally of the samples of each tool of each workflow."""

    workflows: Mapping[WorkflowKey, Mapping[str, Tally]]

    @classmethod
    def of(cls, verdicts: Iterable[tuple[WorkflowKey, str, Status | None]]) -> "Measure":
        found: dict[WorkflowKey, dict[str, list[Status]]] = defaultdict(lambda: defaultdict(list))
        for workflow, name, status in verdicts:
            if status is not None:
                found[workflow][name].append(status)
        return cls({key: {name: Tally.of(seen) for name, seen in tools.items()} for key, tools in found.items()})

    @cached_property
    def tally(self) -> Tally:
        tallies = list(self._tallies())
        return Tally(
            passed=sum(tally.passed for tally in tallies),
            failed=sum(tally.failed for tally in tallies),
            errors=sum(tally.errors for tally in tallies),
            skipped=sum(tally.skipped for tally in tallies),
        )

    @property
    def rate(self) -> float | None:
        return self.tally.rate

    @cached_property
    def pass_at_k(self) -> dict[int, Estimate]:
        """For k of 1, 5, 10 and the number of samples, as far as there are judged samples."""
        most = max((tally.judged for tally in self._tallies()), default=0)
        estimates = {k: self._estimate(k) for k in sorted({1, 5, 10, most}) if 0 < k <= most}
        return {k: estimate for k, estimate in estimates.items() if estimate}

    @property
    def pass_at_1(self) -> Estimate | None:
        return self.pass_at_k.get(1)

    def coverage(self, k: int) -> int:
        """How many tools have the `k` judged samples that pass@k needs."""
        return sum(tally.judged >= k for tally in self._tallies())

    @property
    def judged_workflows(self) -> int:
        return sum(any(tally.judged for tally in tools.values()) for tools in self.workflows.values())

    def _estimate(self, k: int) -> Estimate | None:
        return estimate_rate(
            [Score.of(tally.judged, tally.passed, k) for tally in tools.values() if tally.judged >= k]
            for tools in self.workflows.values()
        )

    def _tallies(self) -> Iterator[Tally]:
        return (tally for tools in self.workflows.values() for tally in tools.values())


def counted_as(stages: Mapping[str, StageResult], stage: str) -> Status | None:
    """How a result counts in a stage's rate; None where the stage does not apply to it.

    A stage that was skipped takes the blame of what came before it, a failure first.
    """
    if stage not in stages:
        return None
    if stages[stage].status is not Status.SKIPPED:
        return stages[stage].status
    names = list(stages)
    earlier = {stages[name].status for name in names[: names.index(stage)]}
    return next((status for status in (Status.FAILED, Status.ERROR) if status in earlier), Status.SKIPPED)


def problems(stages: Mapping[str, StageResult]) -> dict[str, StageResult]:
    """The stages that failed, then those that met an error."""
    return {
        name: result
        for status in (Status.FAILED, Status.ERROR)
        for name, result in stages.items()
        if result.status is status
    }


def _first_attempts(workflow: WorkflowResult) -> WorkflowResult:
    def first(tool: ToolResult) -> ToolResult:
        return evolve(tool, stages=tool.earlier_attempts[0].stages, error="") if tool.earlier_attempts else tool

    return evolve(workflow, tools=tuple(map(first, workflow.tools)), answer=workflow.answer and first(workflow.answer))


class Metrics:
    """The figures of a run, or of one of its datasets."""

    def __init__(self, run: Run, dataset: DatasetResult | None = None) -> None:
        self._run = run
        self._datasets = run.datasets if dataset is None else (dataset,)
        self._workflows = [((one.name, flow.workflow_id), flow) for one in self._datasets for flow in one.workflows]
        self.workflows: list[WorkflowResult] = [workflow for _, workflow in self._workflows]
        self.tools: list[ToolResult] = [tool for workflow in self.workflows for tool in workflow.tools]
        self.answers: list[ToolResult] = [one for workflow in self.workflows for one in workflow.answers]

    @property
    def whole_answers(self) -> bool:
        """Whether one reply held all of a workflow's tools, so that the workflow's stages count towards `passed`."""
        return any(workflow.answer for workflow in self.workflows)

    @cached_property
    def tool_stages(self) -> dict[str, Measure]:
        """Each per-tool stage that ran, in running order."""
        return {
            stage: Measure.of(
                (key, tool.name, counted_as(tool.stages, stage) or (Status.ERROR if tool.error else None))
                for key, workflow in self._workflows
                for tool in workflow.tools
            )
            for stage in self._in_order(tool.stages for tool in self.tools)
        }

    @cached_property
    def workflow_stages(self) -> dict[str, Measure]:
        return {
            stage: Measure.of((key, "", self._workflow_verdict(workflow, stage)) for key, workflow in self._workflows)
            for stage in self._in_order(workflow.stages for workflow in self.workflows)
        }

    @cached_property
    def stages(self) -> dict[str, Measure]:
        return self.tool_stages | self.workflow_stages

    def stage(self, name: str) -> Measure:
        """A stage's measure, which is empty if it did not run."""
        return self.stages.get(name, Measure({}))

    @cached_property
    def passed(self) -> Measure:
        """Over `ToolResult.passed`. Empty without its `evidence`, where an answer could fail but never pass."""
        if not any(one.evidence in self.tool_stages for one in self.answers):
            return Measure({})
        return Measure.of((key, one.name, one.status) for key, flow in self._workflows for one in flow.answers)

    @cached_property
    def passed_workflows(self) -> Measure:
        if "workflow" not in self.workflow_stages and self._run.task == TOOLS_GENERATION:
            return Measure({})
        return Measure.of((key, "", workflow.status) for key, workflow in self._workflows)

    @cached_property
    def verdicts(self) -> Tally:
        return Tally.of(tool.status for tool in self.tools)

    @cached_property
    def first_attempt(self) -> "Metrics":
        """The per-tool figures, had no tool been given another attempt."""
        if not self.retried_tools:
            return self
        datasets = tuple(evolve(one, workflows=tuple(map(_first_attempts, one.workflows))) for one in self._datasets)
        return Metrics(evolve(self._run, datasets=datasets))

    @cached_property
    def usage(self) -> Usage:
        return sum((one.usage for one in self.answers), Usage())

    @property
    def average_latency(self) -> float | None:
        return self.usage.seconds / self.usage.requests if self.usage.requests else None

    @property
    def average_execution_time(self) -> float | None:
        return sum(one.execution_time for one in self.workflows) / len(self.workflows) if self.workflows else None

    @property
    def retried_tools(self) -> int:
        return sum(bool(one.earlier_attempts) for one in self.answers)

    @property
    def truncated_replies(self) -> int:
        return sum(one.truncated for one in self.answers)

    @property
    def underspecified_failures(self) -> int:
        return sum(tool.underspecified for tool in self.tools)

    @cached_property
    def passed_or_underspecified(self) -> Measure:
        """What `passed` would be, had the underspecified failures passed."""
        verdicts = (
            (key, tool.name, Status.PASSED if tool.underspecified else tool.status)
            for key, flow in self._workflows
            for tool in flow.answers
        )
        return Measure.of(verdicts if self.passed.workflows else ())

    @property
    def failure_kinds(self) -> dict[str, int]:
        """The most frequent first."""
        return dict(Counter(tool.kind.value for tool in self.tools if tool.kind).most_common())

    @property
    def measures(self) -> dict[str, float]:
        """The mean of each figure that stages give under `details["measures"]`, over the answers that have it."""
        found = defaultdict(list)
        for given in (stage.details.get("measures") for one in self.answers for stage in one.stages.values()):
            for name, value in given.items() if isinstance(given, dict) else ():
                if isinstance(value, int | float):
                    found[name].append(value)
        return {name: sum(values) / len(values) for name, values in found.items()}

    @property
    def left_out_tools(self) -> int:
        return len({(key, name) for key, workflow in self._workflows for name in workflow.left_out})

    @property
    def dataset_errors(self) -> list[str]:
        return [error for dataset in self._datasets for error in dataset.errors]

    @property
    def has_errors(self) -> bool:
        """Whether anything met an error, also beside a failure."""
        staged = [one.stages for one in self.tools] + [one.stages for one in self.workflows]
        in_a_stage = any(result.status is Status.ERROR for stages in staged for result in stages.values())
        return in_a_stage or bool(self.dataset_errors) or any(tool.error for tool in self.tools)

    def _workflow_verdict(self, workflow: WorkflowResult, stage: str) -> Status | None:
        """A workflow's stage can also be skipped for the failure of a tool."""
        status = counted_as(workflow.stages, stage)
        blocked = not self._run.stopped and any(tool.status is Status.FAILED for tool in workflow.tools)
        return Status.FAILED if status is Status.SKIPPED and blocked else status

    def _in_order(self, results: Iterable[Mapping[str, StageResult]]) -> list[str]:
        seen = dict.fromkeys(name for stages in results for name in stages)
        ordered = dict.fromkeys([*self._run.stages, *seen])
        return [name for name in ordered if name in seen and name not in self._run.skipped_stages]


def unjudged(run: Run) -> list[str]:
    """What was chosen for the run and lacks a reply, in one sample or in all. Rates over the rest would flatter."""
    wanted = run.provenance.config.get("samples") or run.samples
    lacking = list(run.unanswered)
    for dataset in run.datasets:
        judged = Counter((flow.workflow_id, tool.name) for flow in dataset.workflows for tool in flow.answers)
        for flow in dataset.workflows:
            judged.update({(flow.workflow_id, name): 0 for name, why in flow.left_out.items() if why == NO_REPLY})
        lacking += [
            f"{name}{f' ({wanted - count} of {wanted} samples)' if count else ''}"
            for (_, name), count in judged.items()
            if count < wanted
        ]
    return lacking
