"""An evaluation as Markdown, for a pull request or a CI job's summary."""

import re
from collections.abc import Iterable, Iterator, Sequence

from mcpflow.reports.terminal import one_line
from mcpflow.results import phrases
from mcpflow.results.markup import MARKS
from mcpflow.results.metrics import Measure, Metrics, problems
from mcpflow.results.records import Run
from mcpflow.results.report import Report
from mcpflow.results.rows import remarks

# Services cap the size of a comment or a summary.
MAX_PROBLEMS = 100
_MAX_REASON_CHARS = 400


def render_markdown(report: Report) -> str:
    lines = ["# mcpflow results", ""]
    runs = list(zip(phrases.run_labels(report.runs), report.runs, strict=True))
    header = ["Model", "Tools", "pass@1", "95% interval", "Errors", "Tokens in / out", "Latency", "Cost"]
    lines += _table(header, (_model_row(label, Metrics(run)) for label, run in runs))
    for label, run in runs:
        lines += [f"## {_code(label)}", "", *_run(run)]
    return "\n".join(lines)


def _model_row(label: str, metrics: Metrics) -> list[str]:
    usage = metrics.usage
    return [
        _cell(label),
        str(len(metrics.tools)),
        *_estimate(metrics.passed),
        str(metrics.verdicts.errors),
        f"{usage.input_tokens:,} / {usage.output_tokens:,}",
        phrases.seconds(metrics.average_latency),
        phrases.cost(metrics),
    ]


def _run(run: Run) -> Iterator[str]:
    metrics = Metrics(run)
    notes = [f"- {_code(text)}" for text in (phrases.basis(run), *phrases.caveats(run))]
    notes += [f"- Dataset error, not scored: {_code(error)}" for error in metrics.dataset_errors]
    notes += [f"- {label}: {count}" for label, count in phrases.special_counts(metrics).items()]
    if metrics.retried_tools:
        notes.append(f"- pass@1 at the first attempt: {_estimate(metrics.first_attempt.passed)[0]}")
    if metrics.usage.requests:
        notes.append(f"- Replies from the cache: {metrics.usage.cached_replies} of {metrics.usage.requests}")
    if notes:
        yield from [*notes, ""]

    measures = [(_cell(name), measure) for name, measure in metrics.stages.items()]
    if metrics.passed.tally.total:
        measures.insert(len(metrics.tool_stages), ("**all of these**", metrics.passed))
    further = sorted({k for _, measure in measures for k in measure.pass_at_k} - {1})
    header = ["Stage", "Passed", "Failed", "Errors", "pass@1", "95% interval", *(f"pass@{k}" for k in further)]
    yield from _table(header, ([name, *_measured(measure, further)] for name, measure in measures))
    if len(run.datasets) > 1:
        rows = ([_cell(one.name), *_measured(Metrics(run, one).passed, further)] for one in run.datasets)
        yield from _table(["Dataset", *header[1:]], rows)

    found = list(_problems(run))
    yield from _table(["Workflow", "Tool", "Sample", "Verdict", "Reason"], found[:MAX_PROBLEMS])
    if len(found) > MAX_PROBLEMS:
        yield from [f"{len(found) - MAX_PROBLEMS:,} more are in the HTML report.", ""]


def _measured(measure: Measure, further: Sequence[int]) -> list[str]:
    counts = [str(count) for count in (measure.tally.passed, measure.tally.failed, measure.tally.errors)]
    return [*counts, *_estimate(measure), *(_estimate(measure, k)[0] for k in further)]


def _estimate(measure: Measure, k: int = 1) -> list[str]:
    estimate = measure.pass_at_k.get(k)
    return [phrases.percent(estimate.value if estimate else None), phrases.interval(estimate)]


def _problems(run: Run) -> Iterator[list[str]]:
    for dataset in run.datasets:
        for workflow in dataset.workflows:
            place = _cell(f"{dataset.name}/{workflow.workflow_id}")
            entries = [(_cell(tool.name), tool.status, tool.stages, remarks(tool)) for tool in workflow.tools]
            for name, status, stages, notes in [*entries, ("whole workflow", workflow.status, workflow.stages, [])]:
                if reasons := [f"{stage}: {result.message}" for stage, result in problems(stages).items()] + notes:
                    text = " ".join(_cell(_shortened(reason)) for reason in reasons)
                    yield [place, name, str(workflow.sample), f"{MARKS[status]} {status}", text]


def _shortened(text: str) -> str:
    return text if len(text) <= _MAX_REASON_CHARS else text[:_MAX_REASON_CHARS] + "…"


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> list[str]:
    body = list(rows)
    return [*(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *body]), ""] if body else []


def _code(text: str) -> str:
    """The text as a code span: escapes alone would not keep a service from linking addresses and @names."""
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    padding = " " if "`" in text or not text else ""
    return f"{fence}{padding}{one_line(text)}{padding}{fence}"


def _cell(text: str) -> str:
    # A table is split into cells before code spans are read. Renderers disagree on a backslash before an escaped bar.
    return _code(text).replace("\\|", "\\ |").replace("|", "\\|")
