"""How figures and names read, so that every report words them alike."""

from collections.abc import Sequence

from mcpflow.results.metrics import Metrics, unjudged
from mcpflow.results.records import TOOLS_GENERATION, Run, Usage
from mcpflow.results.statistics import Estimate, Interval

UNMEASURED = "n/a"
THESE_TOOLS = "on these tools"
OTHER_WORKFLOWS = "on other workflows like these"
LEGEND = (
    f'The ranges are 95% intervals, and SE is the standard error in points. "{THESE_TOOLS.capitalize()}" counts the '
    f'noise of sampling alone. "{OTHER_WORKFLOWS.capitalize()}" also counts the choice of workflows.'
)


def percent(share: float | None, digits: int = 1) -> str:
    """A rate that is not exactly 0 or 1 is never rounded to look so."""
    if share is None:
        return UNMEASURED
    least = 10.0 ** -(digits + 2)
    return f"{min(max(share, least), 1 - least) if 0 < share < 1 else share:.{digits}%}"


def rate(estimate: Estimate | None, *, errors: bool = True) -> list[str]:
    """Three cells: the value, and its two intervals, with or without their standard errors."""
    if estimate is None:
        return [UNMEASURED] * 3
    both = (estimate.these_tools, estimate.other_workflows)
    return [percent(estimate.value), *(interval(one) + _error(one) * errors for one in both)]


def change(estimate: Estimate) -> list[str]:
    """As `rate`, for a difference."""
    both = (estimate.these_tools, estimate.other_workflows)
    ranges = (f"{one.low * 100:+.1f} to {one.high * 100:+.1f}{_error(one)}" for one in both)
    return [f"{estimate.value * 100:+.1f} points", *ranges]


def interval(bounds: Interval) -> str:
    return f"{percent(bounds.low)} to {percent(bounds.high)}"


def _error(bounds: Interval) -> str:
    return "" if bounds.standard_error is None else f" (SE {bounds.standard_error * 100:.1f})"


def seconds(time: float | None) -> str:
    return UNMEASURED if time is None else f"{time:.2f}s"


def cost(usage: Usage) -> str:
    dollars = usage.cost
    if not usage.requests:
        return UNMEASURED
    if dollars is None:
        return "unknown"
    return "under $0.0001" if 0 < dollars < 0.0001 else f"${dollars:,.{2 if dollars >= 1 or not dollars else 4}f}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def distinctions(run: Run, runs: Sequence[Run]) -> list[str]:
    """Its task and its prompt, each where the runs differ in it."""
    return [getattr(run, key) for key in ("task", "prompt") if len({getattr(one, key) for one in runs}) > 1]


def run_labels(runs: Sequence[Run]) -> list[str]:
    """A different name for each run."""
    labels = [f"{run.model} ({', '.join(more)})" if (more := distinctions(run, runs)) else run.model for run in runs]
    return [f"{label} #{n}" if labels.count(label) > 1 else label for n, label in enumerate(labels, 1)]


def special_counts(metrics: Metrics) -> dict[str, int | str]:
    """The counts that deserve a mention because they are not zero."""
    lenient = metrics.passed_or_underspecified.pass_at_1 if metrics.underspecified_failures else None
    counts: dict[str, int | str] = {
        "Tools given another attempt": metrics.retried_tools,
        "Tools with errors (left out of the rates)": metrics.verdicts.errors,
        "Tools without a verdict (left out of the rates)": metrics.passed.tally.skipped,
        "Tools not regenerated": metrics.left_out_tools,
        "Replies cut off at the token limit": metrics.truncated_replies,
        "Underspecified failures": metrics.underspecified_failures,
        "pass@1 with them as passes": percent(lenient.value, 2) if lenient else "",
        "Failures by kind": ", ".join(f"{kind} {count}" for kind, count in metrics.failure_kinds.items()),
        **{f"Mean {name.replace('_', ' ')}": f"{mean:.3f}" for name, mean in metrics.measures.items()},
    }
    return {label: count for label, count in counts.items() if count}


def caveats(run: Run) -> list[str]:
    """What a reader must know before trusting the run's figures."""
    found = [f"Stopped early: {run.stopped}"] if run.stopped else []
    if run.skipped_stages:
        found.append(f"Stages skipped, and so not measured: {', '.join(run.skipped_stages)}.")
    if not run.stopped and (lacking := unjudged(run)):
        found.append(f"No reply, so in no rate: {listed(lacking)}.")
    return [*found, *run.notes]


def basis(run: Run) -> str:
    metrics = Metrics(run)
    if run.task != TOOLS_GENERATION and metrics.stages:
        return f"The task is {run.task}. pass@1 counts whole answers, by these stages: {', '.join(metrics.stages)}."
    stages = list(metrics.tool_stages)
    return f"A tool's pass rests on these stages: {', '.join(stages)}." if stages else "No tool was judged."


def listed(names: Sequence[str], most: int = 8) -> str:
    more = len(names) - most
    return ", ".join(names[:most]) + (f" and {more} more" if more > 0 else "")
