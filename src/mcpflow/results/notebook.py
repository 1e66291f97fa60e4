"""A report as a notebook displays it."""

from collections.abc import Sequence

from mcpflow.results import phrases
from mcpflow.results.comparison import against_the_first
from mcpflow.results.markup import escaped, frame, table, verdict
from mcpflow.results.metrics import Metrics
from mcpflow.results.records import WORST_FIRST, Run
from mcpflow.results.rows import reason

MAX_ROWS = 50


def report_html(runs: Sequence[Run]) -> str:
    """A table of the runs, then one of the tools, failures first."""
    labelled = list(zip(phrases.run_labels(runs), map(Metrics, runs), strict=True))
    stages = list(dict.fromkeys(stage for _, metrics in labelled for stage in metrics.stages))
    parts = [
        table(
            ["model", "tools", "pass@1", phrases.THESE_TOOLS, phrases.OTHER_WORKFLOWS, *stages, "errors", "cost"],
            (_run_row(label, metrics, stages) for label, metrics in labelled),
        )
    ]
    remarks = [phrases.LEGEND]
    remarks += [text for one in against_the_first(runs).values() for text in (one.conclusion, *one.warnings)]
    remarks += [text for run in runs for text in (phrases.basis(run), *phrases.caveats(run))]
    remarks += [
        f"{label}: {name}: {count}"
        for label, metrics in labelled
        for name, count in phrases.special_counts(metrics).items()
    ]
    remarks += [f"Dataset error: {error}" for _, metrics in labelled for error in metrics.dataset_errors]
    parts += [f"<p>{escaped(remark)}</p>" for remark in dict.fromkeys(remarks)]

    tools = [
        (label, f"{dataset.name}/{workflow.workflow_id}", tool)
        for (label, _), run in zip(labelled, runs, strict=True)
        for dataset in run.datasets
        for workflow in dataset.workflows
        for tool in workflow.tools
    ]
    tools.sort(key=lambda row: WORST_FIRST.index(row[2].status))
    rows = [[*place, t.name, t.sample, verdict(t.status), reason(t)] for *place, t in tools[:MAX_ROWS]]
    parts.append(table(["model", "workflow", "tool", "sample", "verdict", "reason"], rows))
    if len(tools) > MAX_ROWS:
        parts.append(f"<p>{len(tools) - MAX_ROWS:,} more rows are in <code>to_records()</code>.</p>")
    return frame(parts)


def _run_row(label: str, metrics: Metrics, stages: Sequence[str]) -> list[object]:
    return [
        label,
        len(metrics.tools),
        *phrases.rate(metrics.passed.pass_at_1),
        *(phrases.percent(metrics.stage(stage).rate) for stage in stages),
        metrics.verdicts.errors,
        phrases.cost(metrics.usage),
    ]
