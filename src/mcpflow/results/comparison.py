"""Compare two runs, tool by tool."""

from collections.abc import Iterator
from fractions import Fraction

from attrs import frozen

from mcpflow.results.metrics import Measure, Metrics, WorkflowKey
from mcpflow.results.phrases import listed
from mcpflow.results.records import Run
from mcpflow.results.statistics import Estimate, estimate_difference


@frozen(kw_only=True)
class Difference:
    """pass@1 of two runs, over the tools that both judged."""

    before: float
    after: float
    change: Estimate
    tools: int
    workflows: int

    @property
    def is_clear(self) -> bool:
        """Whether the interval excludes zero."""
        return self.change.low > 0 or self.change.high < 0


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
    def change(self) -> Fraction:
        return Fraction(self.passed_after, self.judged_after) - Fraction(self.passed_before, self.judged_before)


@frozen(kw_only=True)
class Comparison:
    baseline: str
    other: str
    overall: Difference | None
    """Over `passed`. None if no tool has a verdict in both runs."""
    stages: dict[str, Difference]
    changed: tuple[PairedTool, ...]
    """The tools whose share of passing samples differs, the largest loss first."""
    warnings: tuple[str, ...]

    @property
    def conclusion(self) -> str:
        if self.overall is None:
            return "No tool has a verdict in both runs, so pass@1 cannot be compared."
        if self.overall.is_clear:
            direction = "better" if self.overall.change.value > 0 else "worse"
            return f"{self.other} does {direction} than {self.baseline}: the interval excludes zero."
        advice = "That does not show that they are equal. More workflows would narrow the interval."
        if self.overall.workflows == 1:
            advice = "One workflow cannot show how they would do on others: compare them on several."
        return f"The data cannot tell these runs apart: the interval includes zero. {advice}"


def compare_runs(baseline: Run, other: Run, labels: tuple[str, str]) -> Comparison:
    before, after = Metrics(baseline), Metrics(other)
    stages = {name: _difference(measure, after.stage(name)) for name, measure in before.stages.items()}
    pairs = [pair for group in _pairs(before.passed, after.passed) for pair in group]
    return Comparison(
        baseline=labels[0],
        other=labels[1],
        overall=_difference(before.passed, after.passed),
        stages={name: difference for name, difference in stages.items() if difference},
        changed=tuple(sorted((pair for pair in pairs if pair.change), key=lambda pair: pair.change)),
        warnings=tuple(_warnings(baseline, other, labels, paired=len(pairs))),
    )


def _pairs(before: Measure, after: Measure) -> Iterator[list[PairedTool]]:
    """For each workflow, the tools that both runs judged."""
    for (dataset, workflow), tools in before.workflows.items():
        later = after.workflows.get((dataset, workflow), {})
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
            for name, tally in tools.items()
            if tally.judged and name in later and later[name].judged
        ]


def _difference(before: Measure, after: Measure) -> Difference | None:
    groups = [group for group in _pairs(before, after) if group]
    change = estimate_difference([pair.change for pair in group] for group in groups)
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


def _warnings(baseline: Run, other: Run, labels: tuple[str, str], paired: int) -> Iterator[str]:
    for label, run, opposite in ((labels[0], baseline, other), (labels[1], other, baseline)):
        if alone := _hashes(run).keys() - _hashes(opposite).keys():
            yield f"The datasets differ. Only {label} has: {_names(alone)}."
        if stages := [name for name in run.stages if name not in opposite.stages]:
            yield f"The stages differ, so go by each stage's own row. Only {label} ran: {', '.join(stages)}."
        if run.stopped:
            yield f"{label} stopped early: {run.stopped}"
        tools = {(key, name) for key, tallies in Metrics(run).passed.workflows.items() for name in tallies}
        if len(tools) > paired:
            yield f"Tools of {label} that are left out, for want of a verdict in both runs: {len(tools) - paired}."
    if (old := baseline.provenance.rules_version) != (new := other.provenance.rules_version):
        yield f"The rules of the verdicts differ: versions {old} and {new}. Judge the older replies again."
    hashes = _hashes(other)
    if edited := {key for key, digest in _hashes(baseline).items() if hashes.get(key, digest) != digest}:
        yield f"The datasets differ. These workflows' files changed between the runs: {_names(edited)}."


def _hashes(run: Run) -> dict[WorkflowKey, str]:
    return {(one.name, flow.workflow_id): flow.dataset_hash for one in run.datasets for flow in one.workflows}


def _names(keys: set[WorkflowKey]) -> str:
    return listed(sorted(map("/".join, keys)))
