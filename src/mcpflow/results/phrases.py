"""How figures and names read, so that every report words them alike."""

from collections.abc import Sequence

from mcpflow.results.metrics import Metrics, unjudged
from mcpflow.results.records import Run
from mcpflow.results.statistics import Estimate

UNMEASURED = "n/a"
_MOST_NAMES = 8


def percent(rate: float | None, digits: int = 1) -> str:
    """A rate that is not exactly 0 or 1 is never rounded to look so."""
    if rate is None:
        return UNMEASURED
    least = 10.0 ** -(digits + 2)
    return f"{min(max(rate, least), 1 - least) if 0 < rate < 1 else rate:.{digits}%}"


def interval(estimate: Estimate | None) -> str:
    return UNMEASURED if estimate is None else f"{estimate.low:.1%} to {estimate.high:.1%}"


def seconds(time: float | None) -> str:
    return UNMEASURED if time is None else f"{time:.2f}s"


def cost(metrics: Metrics) -> str:
    dollars = metrics.usage.cost
    if not metrics.usage.requests:
        return UNMEASURED
    if dollars is None:
        return "unknown"
    return "under $0.0001" if 0 < dollars < 0.0001 else f"${dollars:,.{2 if dollars >= 1 or not dollars else 4}f}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def run_labels(runs: Sequence[Run]) -> list[str]:
    """A different name for each run: its model, and its prompt where the prompts differ."""
    with_prompt = len({run.prompt for run in runs}) > 1
    labels = [f"{run.model} ({run.prompt})" if with_prompt else run.model for run in runs]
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
    stages = list(Metrics(run).tool_stages)
    return f"A tool's pass rests on these stages: {', '.join(stages)}." if stages else "No tool was judged."


def listed(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMES
    return ", ".join(names[:_MOST_NAMES]) + (f" and {more} more" if more > 0 else "")
