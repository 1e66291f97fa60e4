"""The results of an evaluation, as the library hands them over."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from attrs import frozen

from mcpflow.results.metrics import Metrics
from mcpflow.results.notebook import report_html
from mcpflow.results.phrases import counted, percent
from mcpflow.results.records import DatasetResult, Run, ToolResult, WorkflowResult
from mcpflow.results.rows import tool_rows
from mcpflow.results.storage import read_runs, write_runs


@frozen(repr=False)
class Report:
    """One run for each task, model and prompt."""

    runs: tuple[Run, ...] = ()

    @property
    def datasets(self) -> tuple[DatasetResult, ...]:
        return tuple(dataset for run in self.runs for dataset in run.datasets)

    @property
    def workflows(self) -> tuple[WorkflowResult, ...]:
        return tuple(workflow for dataset in self.datasets for workflow in dataset.workflows)

    @property
    def tools(self) -> tuple[ToolResult, ...]:
        return tuple(tool for workflow in self.workflows for tool in workflow.tools)

    @property
    def has_errors(self) -> bool:
        """Whether a dataset, a request or a stage met trouble that was not the model's."""
        return any(Metrics(run).has_errors for run in self.runs)

    @property
    def stopped(self) -> bool:
        return any(run.stopped for run in self.runs)

    @property
    def pass_at_1(self) -> float | None:
        """The lowest pass@1 of the runs; None if one of them measured none."""
        estimates = [Metrics(run).passed.pass_at_1 for run in self.runs]
        values = [estimate.value for estimate in estimates if estimate]
        return min(values) if values and len(values) == len(estimates) else None

    def save(self, folder: str | os.PathLike[str]) -> Path:
        """Write all that `mcpflow run` does, for `mcpflow.load` to read back. An earlier run moves to `archive/`."""
        from mcpflow.reports.html import render_html

        return save(self, folder, extra_files={"report.html": render_html(self)})

    def to_records(self) -> list[dict[str, Any]]:
        """One flat row for each sample of each tool, as `pandas.DataFrame` takes them."""
        return tool_rows(self.runs)

    def __repr__(self) -> str:
        lowest = "lowest " if len(self.runs) > 1 else ""
        parts = [counted(len(self.runs), "run"), counted(len(self.tools), "tool result")]
        parts.append(f"{lowest}pass@1 {percent(self.pass_at_1)}")
        parts += ["with errors"] * self.has_errors + ["stopped early"] * self.stopped
        return f"<Report: {', '.join(parts)}>"

    def _repr_html_(self) -> str:
        return report_html(self.runs)


def save(report: Report, folder: str | os.PathLike[str], *, extra_files: Mapping[str, str] | None = None) -> Path:
    return write_runs(report.runs, folder, extra_files or {})


def load(folder: str | os.PathLike[str]) -> Report:
    """Read a results folder, or one run's tree inside it."""
    return Report(read_runs(folder))
