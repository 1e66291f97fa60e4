"""An evaluation as one self-contained HTML page."""

from collections.abc import Sequence

import attrs
from attrs import Factory, define, frozen

from mcpflow.reports import graph
from mcpflow.reports.details import Details, Place
from mcpflow.reports.page import render_page
from mcpflow.results import phrases
from mcpflow.results.comparison import against_the_first, firsts
from mcpflow.results.metrics import Metrics, Tally
from mcpflow.results.records import WORST_FIRST, Run, Status, WorkflowResult, WorkflowStep
from mcpflow.results.report import Report

_STAGE_QUESTIONS = {
    "syntax": "Does the reply hold code that compiles?",
    "registration": "Does the server list the tool, with the parameters that it had?",
    "individual": "Does it run wherever the original ran, and pass the dataset's cases?",
    "behavior": "Do its results, errors, files and later state agree with the original's?",
    "unit": "Do the project's own tests still pass?",
    "workflow": "Does the workflow run with all regenerated tools at once? For tools_generation, no part of pass@1.",
    "format": "Does the reply hold an order of all the steps, with no cycle?",
    "order": "Do the steps, played in that order, give the results of the workflow?",
    "outcome": "Does the runner work on the real server, and reach the outcome of the workflow?",
}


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


@define
class _Row:
    """A tool's results: for each run, a mark for each sample."""

    dataset: str
    workflow: str
    tool: str
    cells: list[list[_Mark]]

    @property
    def rank(self) -> int:
        return min(_rank(mark) for cell in self.cells for mark in cell)


@define
class _Flow:
    """All samples of one workflow in one run."""

    run: int
    dataset: str
    first: WorkflowResult
    marks: list[_Mark] = Factory(list)
    tools: dict[str, list[_Mark]] = Factory(dict)
    blamed: dict[str, list[_Mark]] = Factory(dict)
    """The failed runs of the workflow, under each tool that they name. It may have passed on its own."""

    @property
    def rank(self) -> int:
        return min(_rank(mark) for marks in (self.marks, *self.tools.values()) for mark in marks)

    def step_result(self, step: WorkflowStep) -> tuple[list[_Mark], Tally]:
        """The results that bear on the step, the worst first, and a count of its tools' own."""
        marks = [mark for name in step.tools for mark in self.tools.get(name, ())]
        blame = [mark for name in step.tools for mark in self.blamed.get(name, ())]
        return sorted(marks + blame, key=_rank), Tally.of(mark.status for mark in marks)


def render_html(report: Report) -> str:
    labels = phrases.run_labels(report.runs)
    columns = [_Column(label, run, Metrics(run)) for label, run in zip(labels, report.runs, strict=True)]
    details = Details()
    rows, flows = _collect(columns, details)
    return render_page(
        "evaluation.html.j2",
        title="Evaluation report",
        assets=["evaluation.css", "details.js", "filters.js", "address.js"],
        columns=columns,
        notices=_notices(columns),
        totals={"all": _totals(columns), **{place: _totals([column]) for place, column in enumerate(columns)}},
        datasets=list(dict.fromkeys(dataset.name for dataset in report.datasets)),
        stages=list(dict.fromkeys(stage for column in columns for stage in column.metrics.stages)),
        questions=_STAGE_QUESTIONS,
        further_k=sorted({k for column in columns for k in column.metrics.passed.pass_at_k} - {1}),
        comparisons=against_the_first(report.runs),
        firsts=firsts(report.runs),
        rows=sorted(rows, key=lambda row: row.rank),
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
            where = Place(
                place,
                f"{column.label}/{dataset}/{workflow.workflow_id}/{workflow.sample}",
                f"{column.label} · {dataset} · {workflow.workflow_name} · sample {workflow.sample}",
            )
            flow = flows.setdefault((place, dataset, workflow.workflow_id), _Flow(place, dataset, workflow))
            numbers = [details.add_tool(tool, where) for tool in workflow.tools]
            for tool, number in zip(workflow.tools, numbers, strict=True):
                mark = _Mark(number, tool.status, tool.sample)
                blank = _Row(dataset, workflow.workflow_name, tool.name, [[] for _ in columns])
                rows.setdefault((dataset, workflow.workflow_id, tool.name), blank).cells[place].append(mark)
                flow.tools.setdefault(tool.name, []).append(mark)
            number = details.add_workflow(workflow, where, numbers)
            flow.marks.append(_Mark(number, workflow.status, workflow.sample))
            for name in _blamed_tools(workflow):
                flow.blamed.setdefault(name, []).append(flow.marks[-1])
    return list(rows.values()), list(flows.values())


def _rank(mark: _Mark) -> int:
    return WORST_FIRST.index(mark.status)


def _totals(columns: Sequence[_Column]) -> tuple[Tally, Tally]:
    """Of the tools, and of the workflows."""
    return (
        Tally.of(tool.status for column in columns for tool in column.metrics.tools),
        Tally.of(workflow.status for column in columns for workflow in column.metrics.workflows),
    )


def _blamed_tools(workflow: WorkflowResult) -> list[str]:
    named = (result.details.get("tools") for result in workflow.stages.values() if result.status is Status.FAILED)
    return [str(name) for names in named if isinstance(names, list) for name in names]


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
    heading = {key: getattr(run, key) for key in ("model", "prompt", "task", "samples", "stages")}
    return {**heading, **attrs.asdict(run.provenance), "workflows": workflows}
