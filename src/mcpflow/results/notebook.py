"""Results as the small HTML tables that a notebook displays. They take the notebook's own style."""

import html
from collections.abc import Iterable, Sequence

from mcpflow.results import phrases
from mcpflow.results.metrics import Metrics
from mcpflow.results.records import Run, Status, ToolResult
from mcpflow.results.rows import reason

MAX_ROWS = 50

_WORST_FIRST = [Status.FAILED, Status.ERROR, Status.SKIPPED, Status.PASSED]


def report_html(runs: Sequence[Run]) -> str:
    """A table of the runs, then one of the tools, failures first."""
    labelled = list(zip(phrases.run_labels(runs), map(Metrics, runs), strict=True))
    stages = list(dict.fromkeys(stage for _, metrics in labelled for stage in metrics.stages))
    parts = [
        _table(
            ["model", "tools", "pass@1", "95% interval", *stages, "errors", "cost"],
            (_run_row(label, metrics, stages) for label, metrics in labelled),
        )
    ]
    remarks = [text for run in runs for text in (phrases.basis(run), *phrases.caveats(run))]
    remarks += [f"Dataset error: {error}" for _, metrics in labelled for error in metrics.dataset_errors]
    parts += [f"<p>{_text(remark)}</p>" for remark in dict.fromkeys(remarks)]

    tools = [
        (label, f"{dataset.name}/{workflow.workflow_id}", tool)
        for (label, _), run in zip(labelled, runs, strict=True)
        for dataset in run.datasets
        for workflow in dataset.workflows
        for tool in workflow.tools
    ]
    tools.sort(key=lambda row: _WORST_FIRST.index(row[2].status))
    rows = [[*place, t.name, t.sample, _verdict(t.status), reason(t)] for *place, t in tools[:MAX_ROWS]]
    parts.append(_table(["model", "workflow", "tool", "sample", "verdict", "reason"], rows))
    if len(tools) > MAX_ROWS:
        parts.append(f"<p>{len(tools) - MAX_ROWS:,} more rows are in <code>to_records()</code>.</p>")
    return _frame(parts)


def tool_html(tool: ToolResult) -> str:
    """One tool's verdict, its stages and its code."""
    parts = [f"<p><b>{_text(tool.name)}</b>: {_verdict(tool.status)} {_text(tool.error)}</p>"]
    if tool.stages:
        rows = ([name, _verdict(result.status), result.message] for name, result in tool.stages.items())
        parts.append(_table(["stage", "verdict", "message"], rows))
    if tool.code:
        parts.append(f"<details><summary>code</summary><pre>{_text(tool.code)}</pre></details>")
    return _frame(parts)


def _run_row(label: str, metrics: Metrics, stages: Sequence[str]) -> list[object]:
    estimate = metrics.passed.pass_at_1
    return [
        label,
        len(metrics.tools),
        phrases.percent(estimate.value if estimate else None),
        phrases.interval(estimate),
        *(phrases.percent(metrics.stage(stage).rate) for stage in stages),
        metrics.verdicts.errors,
        phrases.cost(metrics),
    ]


def _verdict(status: Status) -> str:
    return f"{phrases.MARKS[status]}\u00a0{status}"


def _table(header: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    def line(tag: str, cells: Iterable[object]) -> str:
        return "<tr>" + "".join(f'<{tag} style="text-align:left">{_text(cell)}</{tag}>' for cell in cells) + "</tr>"

    return (
        f"<table><thead>{line('th', header)}</thead><tbody>{''.join(line('td', row) for row in rows)}</tbody></table>"
    )


def _frame(parts: Iterable[str]) -> str:
    # Without these classes, a notebook typesets whatever stands between two dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _text(value: object) -> str:
    return html.escape(str(value).encode("utf-8", "backslashreplace").decode())
