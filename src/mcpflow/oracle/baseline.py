"""Run the untouched project and record what it does."""

import time
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from attrs import Factory, frozen

from mcpflow.config import Config
from mcpflow.datasets.records import RUNNER, SERVER, Project, Tool
from mcpflow.errors import DatasetError
from mcpflow.execution.records import Outcome
from mcpflow.execution.runtime import Runtime
from mcpflow.execution.workspace import Workspace
from mcpflow.oracle.diagnosis import explain, why_not_offline, why_unusable
from mcpflow.oracle.files import answer_files
from mcpflow.oracle.locating import locate_tools
from mcpflow.plugins import Plugins
from mcpflow.servers.pace import Pace
from mcpflow.servers.sandboxed import ProjectServer
from mcpflow.wire.server import ServerStartError

_FIXED_DAY = 1_797_422_400.0
"""Noon, UTC, of Wednesday 16 December 2026."""


@frozen(kw_only=True, eq=False, slots=False)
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
    pace: Pace

    @property
    def config(self) -> Config:
        return self.runtime.config

    @property
    def fixed_day(self) -> float:
        """When both sides run, so that no verdict depends on the day."""
        return self.runtime.recording.clock if self.runtime.recording else _FIXED_DAY

    @cached_property
    def server(self) -> ProjectServer:
        withheld, tests = answer_files(self.project, self.tools.values())
        return ProjectServer(self.runtime, self.listing, withheld=withheld, tests=tests, pace=self.pace)

    def may_repeat(self, tools: Iterable[str]) -> bool:
        """Whether calls of these tools may be made again and again. With the network open, they may be real writes."""
        sandbox = self.config.sandbox
        hints = {entry["name"]: entry.get("annotations") or {} for entry in self.listing}
        read_only = all(hints.get(name, {}).get("readOnlyHint") is True for name in tools)
        return read_only or not sandbox.network or sandbox.explore_with_network


def record_baseline(runtime: Runtime, plugins: Plugins | None = None) -> Baseline:
    """Raises DatasetError if the project does not work as it is."""
    project = runtime.project
    # The workflow first: it shows how the server is to be started.
    with Workspace(runtime) as workspace:
        outcome = workspace.run_workflow()
        changed_files = workspace.changed_files()
        if advice := why_not_offline(runtime, workspace.tried_hosts(), outcome):
            raise DatasetError(advice)
    started = time.monotonic()
    try:
        with Workspace(runtime) as fresh, fresh.session() as session:
            listing, start = session.list_tools(), time.monotonic() - started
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
        pace=Pace(runtime.config.e2e_config.execution_timeout, start, outcome.seconds),
    )
