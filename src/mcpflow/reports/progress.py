"""A progress bar, fed by the plugin events of a run."""

import sys
import threading
from collections import Counter
from typing import TYPE_CHECKING, Self

from mcpflow.hookspecs import hookimpl
from mcpflow.reports.terminal import one_line
from mcpflow.results.records import Status, ToolResult

if TYPE_CHECKING:
    from rich.progress import Progress


class ProgressBar:
    """A context manager and a plugin. It draws on stderr if that is a terminal, and leaves nothing behind."""

    def __init__(self) -> None:
        self._progress: Progress | None = None
        self._lock = threading.Lock()
        self._planned = 0
        self._verdicts: Counter[Status] = Counter()

    def __enter__(self) -> Self:
        if sys.stderr is None or not sys.stderr.isatty():
            return self
        from rich.console import Console
        from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

        self._progress = Progress(
            SpinnerColumn(),
            BarColumn(),
            TimeElapsedColumn(),
            TextColumn("{task.description}", markup=False),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
            refresh_per_second=4,
        )
        self._progress.add_task("Preparing environments and running the original workflows", total=None)
        self._progress.start()
        return self

    def __exit__(self, *exception: object) -> None:
        if self._progress is not None:
            self._progress.stop()

    @hookimpl
    def mcpflow_tools_planned(self, count: int) -> None:
        with self._lock:
            self._planned += count
            self._update()

    @hookimpl
    def mcpflow_inputs_tried(self, tool: str, calls: int, kept: int) -> None:
        with self._lock:
            self._update(f"choosing inputs for {one_line(tool)}: {calls} calls made, {kept} kept")

    @hookimpl
    def mcpflow_tool_finished(self, result: ToolResult) -> None:
        with self._lock:
            self._verdicts[result.status] += 1
            self._update()

    def _update(self, *remarks: str) -> None:
        if self._progress is None:
            return
        done = self._verdicts.total()
        counts = [f"{self._verdicts[status]} {status}" for status in Status if self._verdicts[status]]
        self._progress.update(
            self._progress.task_ids[0],
            # The last step stands for the workflows that are still to run; at 100% rich would stop its clock.
            total=self._planned + 1,
            completed=done,
            description=", ".join([f"{done} of {self._planned} tools", *counts, *remarks]),
        )
