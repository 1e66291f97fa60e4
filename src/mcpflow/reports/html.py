"""An evaluation as one self-contained HTML page."""

from collections.abc import Iterable, Mapping, Sequence

import attrs
from attrs import Factory, define, frozen

from mcpflow.reports import graph
from mcpflow.reports.details import Details
from mcpflow.reports.page import render_page
from mcpflow.results import phrases
from mcpflow.results.comparison import compare_runs
from mcpflow.results.metrics import Metrics, Tally, problems
from mcpflow.results.records import Run, StageResult, Status, WorkflowResult, WorkflowStep
from mcpflow.results.report import Report
from mcpflow.results.rows import reason

_WORST_FIRST = [Status.FAILED, Status.ERROR, Status.SKIPPED, Status.PASSED]


@frozen
class _Column:
    label: str
    run: Run
    metrics: Metrics


@frozen
class _Mark:
    """One result, as a button that opens its details."""

    number: int
    status: Status
    sample: int
    reason: str


@define
class _Row:
    """A tool's results: for each run, a mark for each sample."""

    dataset: str
    workflow: str
    tool: str
    cells: list[list[_Mark]]

    @property
    def worst(self) -> _Mark:
        return _worst(mark for cell in self.cells for mark in cell)


@define
class _Flow:
    """All samples of one workflow in one run."""

    label: str
    dataset: str
    first: WorkflowResult
    marks: list[_Mark] = Factory(list)
    tools: dict[str, list[_Mark]] = Factory(dict)
    blamed: dict[str, list[_Mark]] = Factory(dict)
    """The failed runs of the workflow, under each tool that they name. It may have passed on its own."""

    @property
    def worst(self) -> _Mark:
        return _worst(self.marks)

    @property
    def rank(self) -> int:
        statuses = [mark.status for marks in (self.marks, *self.tools.values()) for mark in marks]
        return min(map(_WORST_FIRST.index, statuses))

    def step_result(self, step: WorkflowStep) -> tuple[_Mark | None, Tally]:
        marks = [mark for name in step.tools for mark in self.tools.get(name, ())]
        blame = [mark for name in step.tools for mark in self.blamed.get(name, ())]
        return _worst(marks + blame) if marks or blame else None, Tally.of(mark.status for mark in marks)


def render_html(report: Report) -> str:
    labels = phrases.run_labels(report.runs)
    columns = [_Column(label, run, Metrics(run)) for label, run in zip(labels, report.runs, strict=True)]
    details = Details()
    rows, flows = _collect(columns, details)
    return render_page(
        "evaluation.html.j2",
        title="Evaluation report",
        assets=["evaluation.css", "evaluation.js"],
        columns=columns,
        notices=_notices(columns),
        verdicts=Tally.of(tool.status for tool in report.tools),
        workflows=Tally.of(workflow.status for workflow in report.workflows),
        datasets=list(dict.fromkeys(dataset.name for dataset in report.datasets)),
        stages=list(dict.fromkeys(stage for column in columns for stage in column.metrics.tool_stages)),
        further_k=sorted({k for column in columns for k in column.metrics.passed.pass_at_k} - {1}),
        comparisons=[compare_runs(report.runs[0], one.run, (labels[0], one.label)) for one in columns[1:]],
        rows=sorted(rows, key=lambda row: _WORST_FIRST.index(row.worst.status)),
        flows=sorted(flows, key=lambda flow: flow.rank),
        details=details.document(),
        provenance=[(column.label, _provenance(column)) for column in columns],
        graph=graph,
        phrases=phrases,
    )


def _collect(columns: Sequence[_Column], details: Details) -> tuple[list[_Row], list[_Flow]]:
    rows: dict[tuple[str, str, str], _Row] = {}
    flows: dict[tuple[int, str, str], _Flow] = {}
    for place, column in enumerate(columns):
        for dataset, workflow in ((one.name, flow) for one in column.run.datasets for flow in one.workflows):
            where = f"{column.label} · {dataset} · {workflow.workflow_name} · sample {workflow.sample}"
            flow = flows.setdefault((place, dataset, workflow.workflow_id), _Flow(column.label, dataset, workflow))
            numbers = [details.add_tool(tool, where) for tool in workflow.tools]
            for tool, number in zip(workflow.tools, numbers, strict=True):
                mark = _Mark(number, tool.status, tool.sample, reason(tool))
                blank = _Row(dataset, workflow.workflow_name, tool.name, [[] for _ in columns])
                rows.setdefault((dataset, workflow.workflow_id, tool.name), blank).cells[place].append(mark)
                flow.tools.setdefault(tool.name, []).append(mark)
            number = details.add_workflow(workflow, where, numbers)
            flow.marks.append(_Mark(number, workflow.status, workflow.sample, _first_message(workflow.stages)))
            for name in _blamed_tools(workflow):
                flow.blamed.setdefault(name, []).append(flow.marks[-1])
    return list(rows.values()), list(flows.values())


def _worst(marks: Iterable[_Mark]) -> _Mark:
    return min(marks, key=lambda mark: _WORST_FIRST.index(mark.status))


def _blamed_tools(workflow: WorkflowResult) -> list[str]:
    named = (result.details.get("tools") for result in workflow.stages.values() if result.status is Status.FAILED)
    return [str(name) for names in named if isinstance(names, list) for name in names]


def _first_message(stages: Mapping[str, StageResult]) -> str:
    return next((result.message for result in problems(stages).values()), "")


def _notices(columns: Sequence[_Column]) -> list[tuple[str, bool]]:
    """Each text, and whether it is a warning. One that holds for every run is given once."""
    found: dict[tuple[str, bool], list[str]] = {}
    for column in columns:
        texts = [(f"Dataset error, not scored: {error}", True) for error in column.metrics.dataset_errors]
        texts += [(text, text not in column.run.notes) for text in phrases.caveats(column.run)]
        texts.append((phrases.basis(column.run), False))
        for key in dict.fromkeys(texts):
            found.setdefault(key, []).append(column.label)
    return [
        (text if len(labels) == len(columns) else f"{', '.join(labels)}: {text}", warns)
        for (text, warns), labels in found.items()
    ]


def _provenance(column: _Column) -> dict[str, object]:
    run = column.run
    workflows = {
        f"{dataset.name}/{workflow.workflow_id}": {
            "dataset_hash": workflow.dataset_hash,
            "versions": {name: workflow.versions[name] for name in ("python", "fastmcp") if name in workflow.versions},
            "protections": workflow.protections,
        }
        for dataset in run.datasets
        for workflow in dataset.workflows
    }
    heading = {"model": run.model, "prompt": run.prompt, "samples": run.samples, "stages": run.stages}
    return {**heading, **attrs.asdict(run.provenance), "workflows": workflows}
