"""An evaluation as Markdown, for a paper, a pull request or a CI job's summary."""

from collections.abc import Iterator, Mapping, Sequence

from attrs import evolve

from mcpflow.reports.comparison import MANY_COMPARISONS
from mcpflow.reports.markdown_text import cell, code, table
from mcpflow.results import phrases
from mcpflow.results.comparison import against_the_first
from mcpflow.results.kinds import FailureKind
from mcpflow.results.markup import MARKS
from mcpflow.results.metrics import Measure, Metrics, problems
from mcpflow.results.records import Run
from mcpflow.results.report import Report
from mcpflow.results.rows import remarks

# Services cap the size of a comment or a summary.
MAX_PROBLEMS = 100
_MAX_REASON_CHARS = 400
_MOST_COLUMNS = 6

_LEVELS = ("easy", "medium", "hard", "frontier")
_INTERVALS = (phrases.THESE_TOOLS.capitalize(), phrases.OTHER_WORKFLOWS.capitalize())


def render_markdown(report: Report) -> str:
    runs = dict(zip(phrases.run_labels(report.runs), report.runs, strict=True))
    figures = {label: Metrics(run) for label, run in runs.items()}
    header = ["Model", "Tools", "pass@1", *_INTERVALS, "Errors", "Tokens in / out", "Latency", "Cost"]
    lines = ["# mcpflow results", "", *table(header, (_model_row(*pair) for pair in figures.items()))]
    lines += [phrases.LEGEND, "", *_by_level(runs), *_differences(report.runs), *_kinds(figures)]
    for label, run in runs.items():
        lines += [f"## {code(label)}", "", *_run(run)]
    return "\n".join(lines)


def _model_row(label: str, metrics: Metrics) -> list[str]:
    usage = metrics.usage
    return [
        cell(label),
        str(len(metrics.tools)),
        *phrases.rate(metrics.passed.pass_at_1),
        str(metrics.verdicts.errors),
        f"{usage.input_tokens:,} / {usage.output_tokens:,}",
        phrases.seconds(metrics.average_latency),
        phrases.cost(usage),
    ]


def _by_level(runs: Mapping[str, Run]) -> list[str]:
    """A level is a dataset: `_LEVELS` are those of the bundled suite."""
    names = {dataset.name for run in runs.values() for dataset in run.datasets}
    if len(names) < 2:
        return []
    levels = [*(name for name in _LEVELS if name in names), *sorted(names.difference(_LEVELS))]
    rows = [["Model", *map(cell, levels), "all"]]
    for label, run in runs.items():
        rates = {one.name: Metrics(run, one).passed.pass_at_1 for one in run.datasets}
        estimates = [*map(rates.get, levels), Metrics(run).passed.pass_at_1]
        rows.append([cell(label), *(phrases.rate(estimate)[0] for estimate in estimates)])
    if len(levels) > _MOST_COLUMNS:
        rows[0][0] = "Dataset"
        rows = list(map(list, zip(*rows, strict=True)))
    return [f"## pass@1 by {'level' if names <= set(_LEVELS) else 'dataset'}", "", *table(rows[0], rows[1:])]


def _differences(runs: Sequence[Run]) -> list[str]:
    comparisons = list(against_the_first(runs).values())
    if not comparisons:
        return []
    header = ["Model", "Against", "Difference in pass@1", *_INTERVALS, "Pairs", "Workflows"]
    rows = (
        [cell(one.other), cell(one.baseline), *phrases.change(it.change), str(it.tools), str(it.workflows)]
        for one in comparisons
        if (it := one.overall)
    )
    lines = ["## Paired differences", "", *table(header, rows)]
    for one in comparisons:
        lines.append(f"- {evolve(one, baseline=code(one.baseline), other=code(one.other)).conclusion}")
        lines += [f"  - Warning: {code(warning)}" for warning in one.warnings]
    return [*lines, "", *([MANY_COMPARISONS, ""] if len(comparisons) > 1 else [])]


def _kinds(figures: Mapping[str, Metrics]) -> list[str]:
    counts = {label: metrics.failure_kinds for label, metrics in figures.items()}
    kinds = [kind.value for kind in FailureKind if any(kind in found for found in counts.values())]
    if not kinds:
        return []
    rows = [[kind, *(str(found.get(kind, 0)) for found in counts.values())] for kind in kinds]
    rows.append(["**all**", *(str(metrics.verdicts.failed) for metrics in figures.values())])
    rows.append(["of these, underspecified", *(str(metrics.underspecified_failures) for metrics in figures.values())])
    return ["## Kinds of failure", "", *table(["Kind", *map(cell, figures)], rows)]


def _run(run: Run) -> Iterator[str]:
    metrics = Metrics(run)
    notes = [f"- {code(text)}" for text in (phrases.basis(run), *phrases.caveats(run))]
    notes += [f"- Dataset error, not scored: {code(error)}" for error in metrics.dataset_errors]
    notes += [f"- {label}: {count}" for label, count in phrases.special_counts(metrics).items()]
    if metrics.retried_tools:
        notes.append(f"- pass@1 at the first attempt: {phrases.rate(metrics.first_attempt.passed.pass_at_1)[0]}")
    if metrics.usage.requests:
        notes.append(f"- Replies from the cache: {metrics.usage.cached_replies} of {metrics.usage.requests}")
    if notes:
        yield from [*notes, ""]

    measures = [(cell(name), measure) for name, measure in metrics.stages.items()]
    if metrics.passed.tally.total:
        measures.insert(
            len(metrics.stages if metrics.whole_answers else metrics.tool_stages), ("**all of these**", metrics.passed)
        )
    further = sorted({k for _, measure in measures for k in measure.pass_at_k} - {1})
    header = ["Stage", "Passed", "Failed", "Errors", "pass@1", *_INTERVALS, *(f"pass@{k}" for k in further)]
    yield from table(header, ([name, *_measured(measure, further)] for name, measure in measures))
    if len(run.datasets) > 1:
        rows = ([cell(one.name), *_measured(Metrics(run, one).passed, further)] for one in run.datasets)
        yield from table(["Dataset", *header[1:]], rows)

    found = list(_problems(run))
    yield from table(["Workflow", "Tool", "Sample", "Verdict", "Reason"], found[:MAX_PROBLEMS])
    if len(found) > MAX_PROBLEMS:
        yield from [f"{len(found) - MAX_PROBLEMS:,} more are in the HTML report.", ""]


def _measured(measure: Measure, further: Sequence[int]) -> list[str]:
    counts = [str(count) for count in (measure.tally.passed, measure.tally.failed, measure.tally.errors)]
    return [*counts, *phrases.rate(measure.pass_at_1), *(phrases.rate(measure.pass_at_k.get(k))[0] for k in further)]


def _problems(run: Run) -> Iterator[list[str]]:
    for dataset in run.datasets:
        for workflow in dataset.workflows:
            place = cell(f"{dataset.name}/{workflow.workflow_id}")
            entries = [(cell(tool.name), tool.status, tool.stages, remarks(tool)) for tool in workflow.tools]
            for name, status, stages, notes in [*entries, ("whole workflow", workflow.status, workflow.stages, [])]:
                if reasons := [f"{stage}: {result.message}" for stage, result in problems(stages).items()] + notes:
                    text = " ".join(cell(_shortened(reason)) for reason in reasons)
                    yield [place, name, str(workflow.sample), f"{MARKS[status]} {status}", text]


def _shortened(text: str) -> str:
    return text if len(text) <= _MAX_REASON_CHARS else text[:_MAX_REASON_CHARS] + "…"
