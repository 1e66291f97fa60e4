"""Run the untouched project and record what it does."""

import threading
from collections.abc import Callable, Hashable, Iterable
from typing import Any, TypeVar, cast

from attrs import Factory, field, frozen

from mcpflow.datasets.records import RUNNER, SERVER, Project, Tool
from mcpflow.errors import DatasetError
from mcpflow.execution.records import Outcome
from mcpflow.execution.runtime import Runtime
from mcpflow.oracle.diagnosis import explain, why_unusable
from mcpflow.oracle.locating import locate_tools
from mcpflow.plugins import Plugins
from mcpflow.wire.server import ServerStartError

T = TypeVar("T")


class Memo:
    """Values that are each worked out once, however many threads ask. A dataset's error is kept too."""

    def __init__(self) -> None:
        self._locks: dict[Hashable, threading.Lock] = {}
        self._values: dict[Hashable, object] = {}
        self._errors: dict[Hashable, DatasetError] = {}

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        with self._locks.setdefault(key, threading.Lock()):
            if key in self._errors:
                raise self._errors[key].with_traceback(None)
            if key not in self._values:
                try:
                    self._values[key] = make()
                except DatasetError as problem:
                    self._errors[key] = problem
                    raise
            return cast(T, self._values[key])


@frozen(kw_only=True, eq=False)
class Baseline:
    project: Project
    runtime: Runtime
    plugins: Plugins = Factory(Plugins)
    """They supply the rules of the dataset's cases."""
    listing: list[dict[str, Any]]
    """The original server's `tools/list`."""
    tools: dict[str, Tool]
    unsupported: dict[str, str]
    """The listed tools that cannot be regenerated, each with the reason."""
    outcome: Outcome
    """The run of the untouched workflow."""
    root: str
    """The folder that it ran in."""
    changed_files: dict[str, bytes | None]
    _memo: Memo = field(default=Factory(Memo), init=False)

    def may_repeat(self, tools: Iterable[str]) -> bool:
        """Whether calls of these tools may be made again and again. With the network open, they may be real writes."""
        sandbox = self.runtime.config.sandbox
        hints = {entry["name"]: entry.get("annotations") or {} for entry in self.listing}
        read_only = all(hints.get(name, {}).get("readOnlyHint") is True for name in tools)
        return read_only or not sandbox.network or sandbox.explore_with_network

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        """Work something out from this baseline the first time that it is asked for."""
        return self._memo.get(key, make)


def record_baseline(runtime: Runtime, plugins: Plugins | None = None) -> Baseline:
    """Raises DatasetError if the project does not work as it is."""
    project = runtime.project
    # The workflow first: it shows how the server is to be started.
    with runtime.workspace() as workspace:
        outcome = workspace.run_workflow()
        changed_files = workspace.changed_files()
    try:
        with runtime.workspace() as fresh, fresh.session() as session:
            listing = session.list_tools()
    except ServerStartError as problem:
        raise DatasetError(explain(runtime, SERVER, f"does not start: {problem.reason}", problem.stderr)) from None
    if reason := why_unusable(outcome, runtime):
        raise DatasetError(explain(runtime, RUNNER, reason, outcome.stderr or outcome.stdout))
    located = locate_tools(runtime, listing)
    if not located.tools:
        reasons = "; ".join(f"{name}: {reason}" for name, reason in located.unsupported.items())
        raise DatasetError(
            f"{project.root / SERVER}: no tool can be regenerated ({reasons or 'the server lists none'}). "
            "Register at least one function that is written in the project."
        )
    return Baseline(
        project=project,
        runtime=runtime,
        plugins=plugins or Plugins(),
        listing=listing,
        tools=located.tools,
        unsupported=located.unsupported,
        outcome=outcome,
        root=str(workspace.root),
        changed_files=changed_files,
    )
