"""The end of a long run's console text: what matters most, on one screen of 80 by 24."""

import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence

from mcpflow.reports.terminal import aligned, fitted, one_line
from mcpflow.results import phrases
from mcpflow.results.comparison import against_the_first
from mcpflow.results.metrics import Metrics, unjudged
from mcpflow.results.records import Run, Status, Usage

WIDTH = 80
HEIGHT = 20
"""The command adds where the results are and why it failed, and the shell its prompt."""
_MOST_RUNS = 6
_LINES_OF_A_REMARK = 3


def summary(runs: Sequence[Run]) -> list[str]:
    figures = list(map(Metrics, runs))
    lines = ["=== Summary ===", *_table(phrases.run_labels(runs), figures)]
    for remark in (*_trouble(runs, figures), *_findings(runs, figures)):
        wrapped = textwrap.wrap(
            one_line(remark),
            WIDTH,
            subsequent_indent="  ",
            max_lines=_LINES_OF_A_REMARK,
            placeholder=" …",
            break_on_hyphens=False,
        )
        if len(lines) + len(wrapped) <= HEIGHT:
            lines += (fitted(line, WIDTH) for line in wrapped)
    return lines


def _table(labels: Sequence[str], figures: Sequence[Metrics]) -> list[str]:
    ranked = list(zip(labels, figures, strict=True))
    if hidden := max(len(ranked) - _MOST_RUNS, 0):
        ranked = sorted(ranked, key=lambda pair: -(one.value if (one := pair[1].passed.pass_at_1) else -1))[:_MOST_RUNS]
    rows = [["passed", "pass@1", phrases.THESE_TOOLS, "on other workflows"]]
    for _, metrics in ranked:
        tally = metrics.passed.tally
        rows.append([f"{tally.passed}/{tally.judged}", *phrases.rate(metrics.passed.pass_at_1, errors=False)])
    room = WIDTH - max(map(len, aligned(rows))) - 2
    names = ["model", *(fitted(one_line(label), room) for label, _ in ranked)]
    lines = aligned([[name, *row] for name, row in zip(names, rows, strict=True)])
    more = f" Not shown: the lowest {phrases.counted(hidden, 'run')}." if hidden else ""
    return [*lines, f"The ranges are 95% intervals.{more}"]


def _trouble(runs: Sequence[Run], figures: Sequence[Metrics]) -> Iterator[str]:
    """It comes first, so that it always has room."""
    if stopped := [run.stopped for run in runs if run.stopped]:
        yield f"Stopped early{f' ({len(stopped)} of {len(runs)} runs)' if len(runs) > 1 else ''}: {stopped[0]}"
    counts = {
        "tool error": sum(one.verdicts.errors for one in figures),
        "workflow error": sum(flow.status is Status.ERROR for one in figures for flow in one.workflows),
        "dataset error": len({error for one in figures for error in one.dataset_errors}),
        "unanswered tool or workflow": sum(len(unjudged(run)) for run in runs if not run.stopped),
    }
    if found := [phrases.counted(count, noun) for noun, count in counts.items() if count]:
        yield f"In no rate: {', '.join(found)}."
    elif any(one.has_errors for one in figures):
        yield "Some stages met errors, which are given above."
    if skipped := list(dict.fromkeys(stage for run in runs for stage in run.skipped_stages)):
        yield f"Stages skipped, and so not measured: {', '.join(skipped)}."


def _findings(runs: Sequence[Run], figures: Sequence[Metrics]) -> Iterator[str]:
    comparisons = list(against_the_first(runs).values()) if len(runs) <= 3 else []
    if warnings := sum(len(comparison.warnings) for comparison in comparisons):
        yield f"The runs differ in more than the model: `mcpflow compare` has {phrases.counted(warnings, 'warning')}."
    yield from (comparison.finding for comparison in comparisons)
    if len(runs) > 3:
        yield "`mcpflow compare` says which runs are ahead."
    if len(runs) == 1 and len(runs[0].datasets) > 1:
        rates = {one.name: Metrics(runs[0], one).passed.pass_at_1 for one in runs[0].datasets}
        yield "pass@1 by dataset: " + ", ".join(f"{name} {phrases.rate(one)[0]}" for name, one in rates.items())
    if kinds := sum((Counter(one.failure_kinds) for one in figures), Counter[str]()):
        open_ones = sum(one.underspecified_failures for one in figures)
        named = ", ".join(f"{kind} {count}" for kind, count in kinds.most_common())
        yield f"Failures{f' ({open_ones} underspecified)' if open_ones else ''}: {named}"
    if (usage := sum((one.usage for one in figures), Usage())).requests:
        yield f"Tokens: {usage.input_tokens:,} in, {usage.output_tokens:,} out. Cost: {phrases.cost(usage)}"
    if failing := Counter(tool.name for one in figures for tool in one.tools if tool.status is Status.FAILED):
        yield "Failed most often: " + ", ".join(f"{name} ({count})" for name, count in failing.most_common(5))
