"""The hooks that plugins implement. Hooks hand over objects; mcpflow orders, awaits and isolates them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import pluggy

if TYPE_CHECKING:
    from mcpflow.cases.protocol import Rule
    from mcpflow.providers.protocol import Provider
    from mcpflow.results.records import ToolResult, WorkflowResult
    from mcpflow.results.report import Report
    from mcpflow.toolkit.stage import Stage
    from mcpflow.toolkit.task import Task

hookspec = pluggy.HookspecMarker("mcpflow")
hookimpl = pluggy.HookimplMarker("mcpflow")


@hookspec
def mcpflow_stages() -> Iterable[Stage]:
    """Return validation stages."""
    return ()


@hookspec
def mcpflow_tasks() -> Iterable[Task]:
    """Return tasks: things to ask of a model, each with the stages that judge its answer."""
    return ()


@hookspec
def mcpflow_providers() -> Iterable[Provider]:
    """Return model providers."""
    return ()


@hookspec
def mcpflow_rules() -> Iterable[Rule]:
    """Return rule types for test cases."""
    return ()


@hookspec
def mcpflow_tools_planned(count: int) -> None:
    """A workflow's baseline has run, and `count` more tool results are to come."""


@hookspec
def mcpflow_inputs_tried(tool: str, calls: int, kept: int) -> None:
    """The search for a tool's inputs has made so many calls, and kept so many. It fires in the judge's thread."""


@hookspec
def mcpflow_tool_finished(dataset: str, result: ToolResult) -> None:
    """One sample of one tool has its verdict."""


@hookspec
def mcpflow_workflow_finished(dataset: str, result: WorkflowResult) -> None:
    """One sample of one workflow has its verdict."""


@hookspec
def mcpflow_run_finished(report: Report) -> None:
    """The run is over, finished or stopped early."""
