"""Compare two runs, tool by tool."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from fractions import Fraction

from attrs import frozen

from mcpflow.errors import ConfigError
from mcpflow.results.confounders import Labels, confounders
from mcpflow.results.metrics import Measure, Metrics, WorkflowKey
from mcpflow.results.phrases import OTHER_WORKFLOWS, THESE_TOOLS, counted, listed, run_labels
from mcpflow.results.records import Run, WorkflowResult
from mcpflow.results.statistics import FEWEST_WORKFLOWS, Estimate, Score, estimate_difference

Samples = Mapping[WorkflowKey, list[WorkflowResult]]
Matches = Mapping[WorkflowKey, WorkflowKey]
"""What the second run calls each workflow of the first."""


@frozen(kw_only=True)
class Difference:
    """pass@1 of two runs, over the tools that both judged."""

    before: float
    after: float
    change: Estimate
    tools: int
    workflows: int


@frozen(kw_only=True)
class PairedTool:
    """The samples of a tool that both runs judged."""

    dataset: str
    workflow: str
    tool: str
    passed_before: int
    judged_before: int
    passed_after: int
    judged_after: int

    @property
    def score(self) -> Score:
        return Score.of(self.judged_after, self.passed_after) - Score.of(self.judged_before, self.passed_before)

    @property
    def change(self) -> Fraction:
        return self.score.value


@frozen(kw_only=True)
class Comparison:
    """How the run `other` did against the run `baseline`."""

    baseline: str
    other: str
    overall: Difference | None
    """Over `passed`. None if the runs share only some stages' verdicts, as without `individual`."""
    stages: dict[str, Difference]
    changed: tuple[PairedTool, ...]
    """The tools whose share of passing samples differs, the largest loss first."""
    warnings: tuple[str, ...]

    @property
    def ahead(self) -> str | None:
        """The run that does better on these tools, by more than sampling explains."""
        if self.overall is None or not self.overall.change.these_tools.excludes_zero:
            return None
        return self.other if self.overall.change.value > 0 else self.baseline

    @property
    def finding(self) -> str:
        """The conclusion's first sentence."""
        if self.overall is None:
            return "No tool has a verdict in both runs, so pass@1 cannot be compared."
        change = self.overall.change
        leader, follower = (self.other, self.baseline) if change.value > 0 else (self.baseline, self.other)
        lead = f"{abs(change.value) * 100:.1f} points"
        if self.ahead is not None:
            further = f", and {OTHER_WORKFLOWS} too" if change.other_workflows.excludes_zero else ""
            return f"{leader} is ahead of {follower} {THESE_TOOLS}, by {lead}{further}."
        if not change.value:
            return f"The data cannot tell these runs apart: {leader} and {follower} have the same pass@1."
        return f"The data cannot tell these runs apart: {leader} leads {follower} by {lead}, which may be chance."

    @property
    def conclusion(self) -> str:
        if self.overall is None or self.overall.change.other_workflows.excludes_zero:
            return self.finding
        if self.ahead is None:
            return f"{self.finding} That does not show that they are equal. More samples would narrow the interval."
        count = self.overall.workflows
        advice = f"It takes at least {FEWEST_WORKFLOWS}." if count < FEWEST_WORKFLOWS else "More workflows might."
        return f"{self.finding} {counted(count, 'workflow')} cannot show whether that holds {OTHER_WORKFLOWS}. {advice}"


def compare_runs(baseline: Run, other: Run, labels: Labels) -> Comparison:
    """Raises ConfigError if no tool has a verdict of any stage in both."""
    if baseline.task != other.task:
        raise ConfigError(
            f"{labels[0]} is a run of {baseline.task}, and {labels[1]} one of {other.task}. Compare runs of one task."
        )
    old, new = _samples(baseline), _samples(other)
    matches = _matches(old, new)
    before, after = Metrics(baseline), Metrics(other)
    found = {name: _difference(measure, after.stage(name), matches) for name, measure in before.stages.items()}
    stages = {name: difference for name, difference in found.items() if difference}
    if not stages.keys() & before.tool_stages.keys():
        raise ConfigError(
            f"{labels[0]} and {labels[1]} have nothing in common: no tool was judged in both. The first has "
            f"{_judged(old)}, and the second {_judged(new)}. Run both on the same dataset."
        )
    pairs = [pair for group in _pairs(before.passed, after.passed, matches) for pair in group]
    twins = {"/".join(key): (old[key], new[twin]) for key, twin in matches.items()}
    return Comparison(
        baseline=labels[0],
        other=labels[1],
        overall=_difference(before.passed, after.passed, matches),
        stages=stages,
        changed=tuple(sorted((pair for pair in pairs if pair.change), key=lambda pair: pair.change)),
        warnings=(
            *confounders(baseline, other, labels, twins),
            *_gaps(baseline, labels[0], old.keys() - matches.keys(), len(pairs)),
            *_gaps(other, labels[1], new.keys() - matches.values(), len(pairs)),
        ),
    )


def firsts(runs: Sequence[Run]) -> dict[int, int]:
    """For each run that is not the first of its task, the place of the one that is."""
    tasks = [run.task for run in runs]
    return {place: tasks.index(task) for place, task in enumerate(tasks) if tasks.index(task) < place}


def against_the_first(runs: Sequence[Run]) -> dict[int, Comparison]:
    """For a report: by its place, each run whose pass@1 can be compared with that of its task's first."""
    labels, found = run_labels(runs), {}
    for place, first in firsts(runs).items():
        with suppress(ConfigError):
            found[place] = compare_runs(runs[first], runs[place], (labels[first], labels[place]))
    return {place: comparison for place, comparison in found.items() if comparison.overall}


def _samples(run: Run) -> Samples:
    found: dict[WorkflowKey, list[WorkflowResult]] = {}
    for dataset in run.datasets:
        for workflow in dataset.workflows:
            found.setdefault((dataset.name, workflow.workflow_id), []).append(workflow)
    return found


def _matches(old: Samples, new: Samples) -> Matches:
    """A dataset is named for the path that was typed, so a workflow with the same id and files is the same one."""
    by_content = {
        (key[1], one.dataset_hash): key for key, (one, *_) in new.items() if one.dataset_hash and key not in old
    }
    found = {
        key: key if key in new else by_content.pop((key[1], one.dataset_hash), None) for key, (one, *_) in old.items()
    }
    return {key: twin for key, twin in found.items() if twin}


def _pairs(before: Measure, after: Measure, matches: Matches) -> Iterator[list[PairedTool]]:
    """For each workflow, the tools that both runs judged."""
    for (dataset, workflow), twin in matches.items():
        later = after.workflows.get(twin, {})
        yield [
            PairedTool(
                dataset=dataset,
                workflow=workflow,
                tool=name,
                passed_before=tally.passed,
                judged_before=tally.judged,
                passed_after=later[name].passed,
                judged_after=later[name].judged,
            )
            for name, tally in before.workflows.get((dataset, workflow), {}).items()
            if tally.judged and name in later and later[name].judged
        ]


def _difference(before: Measure, after: Measure, matches: Matches) -> Difference | None:
    groups = [group for group in _pairs(before, after, matches) if group]
    change = estimate_difference([pair.score for pair in group] for group in groups)
    if change is None:
        return None
    pairs = [pair for group in groups for pair in group]
    return Difference(
        before=sum(pair.passed_before / pair.judged_before for pair in pairs) / len(pairs),
        after=sum(pair.passed_after / pair.judged_after for pair in pairs) / len(pairs),
        change=change,
        tools=len(pairs),
        workflows=len(groups),
    )


def _gaps(run: Run, label: str, alone: set[WorkflowKey], paired: int) -> Iterator[str]:
    if alone:
        yield f"The datasets differ. Only {label} has: {listed(sorted(map('/'.join, alone)))}."
    if run.stopped:
        yield f"{label} stopped early: {run.stopped}"
    if (tools := sum(map(len, Metrics(run).passed.workflows.values()))) > paired:
        yield f"Tools of {label} that are left out, for want of a verdict in both runs: {tools - paired}."


def _judged(samples: Samples) -> str:
    names = (
        f"{'/'.join(key)}/{tool.name}"
        for key, group in samples.items()
        for one in group
        for tool in one.tools
        if tool.stages
    )
    return listed(list(dict.fromkeys(names)), most=3) or "no verdict"
