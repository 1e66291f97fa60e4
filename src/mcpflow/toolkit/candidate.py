"""What a stage is given to check."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import cached_property
from typing import Any

from attrs import field, frozen

from mcpflow.config import Config
from mcpflow.datasets.records import Tool
from mcpflow.execution.session import Session
from mcpflow.oracle.baseline import Baseline
from mcpflow.results.records import ToolResult
from mcpflow.source.splicing import splice
from mcpflow.stages.standby import Standby
from mcpflow.wire.call import why_failed


@frozen(kw_only=True)
class CallResult:
    """A tool's answer."""

    is_error: bool
    """The tool raised, gave no answer, or broke its own return type."""
    text: str
    """The text of the answer, or why there was none."""
    data: Any = None
    """The returned value: the structured result, else the text read as JSON, else the text."""


class ToolSession:
    """The project's server with the generated code in it, running in the sandbox on a fresh copy."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._listing = session.list_tools()

    async def list_tools(self) -> list[dict[str, Any]]:
        """The tools as they are on the wire: `name`, `description`, `inputSchema` and so on."""
        return self._listing

    async def call_tool(self, name: str, arguments: Mapping[str, Any] | None = None) -> CallResult:
        """Call a tool. A failure is returned, not raised, and after a crash the next call gets a fresh server."""
        call = await asyncio.to_thread(self._session.call, name, dict(arguments or {}))
        schema = next((tool.get("outputSchema") for tool in self._listing if tool.get("name") == name), None) or {}
        if failure := why_failed(call, schema):
            return CallResult(is_error=True, text=call.text if call.is_error and call.text else failure)
        return CallResult(is_error=False, text=call.text, data=call.data)


@frozen(kw_only=True, eq=False)
class Candidate:
    """One reply for one tool."""

    tool: Tool
    """The original: its `name`, `description`, `input_schema` and `output_schema`."""
    reply: str
    code: str
    """The code taken from the reply."""
    truncated: bool = False
    _baseline: Baseline = field(repr=False)
    _standby: Standby = field(factory=Standby, init=False, repr=False)

    @property
    def _config(self) -> Config:
        return self._baseline.runtime.config

    @cached_property
    def _changes(self) -> dict[str, bytes]:
        return splice(self._baseline.project, [(self.tool, self.code)])

    def session(self) -> AbstractAsyncContextManager[ToolSession]:
        """A sandboxed server in which only this tool is replaced."""
        return _open_session(self._baseline, self._changes)


@frozen(kw_only=True, eq=False)
class WorkflowCandidate:
    """One sample of every regenerated tool of a workflow."""

    tools: tuple[ToolResult, ...]
    """Each tool's code, and its verdicts so far."""
    _baseline: Baseline = field(repr=False)

    @cached_property
    def _changes(self) -> dict[str, bytes]:
        return splice(self._baseline.project, [(self._baseline.tools[tool.name], tool.code) for tool in self.tools])

    def session(self) -> AbstractAsyncContextManager[ToolSession]:
        """A sandboxed server in which all of these tools are replaced."""
        return _open_session(self._baseline, self._changes)


@asynccontextmanager
async def _open_session(baseline: Baseline, changes: dict[str, bytes]) -> AsyncIterator[ToolSession]:
    # Each check has an event loop to itself, so waiting here for the server to start holds up no other.
    with baseline.runtime.workspace(changes) as workspace, workspace.session() as session:
        yield ToolSession(session)
