"""A server for async code, with results in which the folder of the run is always written `<project>`."""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import Any

from attrs import evolve, frozen

from mcpflow.portable.links import Bindings
from mcpflow.wire.call import Call, why_failed
from mcpflow.wire.server import Connection, Effect, Server


@frozen(kw_only=True)
class CallResult:
    """A call, and the tool's answer."""

    tool: str
    arguments: dict[str, Any]
    is_error: bool
    """The tool raised, gave no answer, or broke its own return type."""
    text: str
    """The text of the answer, or why there was none."""
    data: Any = None
    """The returned value: see `Call.data`."""

    @classmethod
    def of(cls, call: Call, listing: Sequence[dict[str, Any]], root: str) -> "CallResult":
        portable = Bindings(root).portable
        schema = next((tool.get("outputSchema") for tool in listing if tool.get("name") == call.tool), None)
        failure = why_failed(call, schema)
        return cls(
            tool=call.tool,
            arguments=portable(call.arguments),
            is_error=bool(failure),
            text=portable(failure if failure and not (call.is_error and call.text) else call.text),
            data=None if failure else portable(call.data),
        )


class ToolSession:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._bindings = Bindings(connection.root)

    async def list_tools(self) -> list[dict[str, Any]]:
        """The tools as they are on the wire: `name`, `description`, `inputSchema` and so on."""
        return self._connection.list_tools()

    async def call_tool(self, name: str, arguments: Mapping[str, Any] | None = None) -> CallResult:
        """Call a tool. A failure is returned, not raised, and after a crash the next call gets a fresh server."""
        call = await asyncio.to_thread(self._connection.call, name, self._bindings.resolve(dict(arguments or {})))
        return CallResult.of(call, self._connection.list_tools(), self._connection.root)

    async def effects(self) -> list[Effect]:
        """The files that have changed since the last look."""
        return [evolve(effect, value=self._bindings.portable(effect.value)) for effect in self._connection.effects()]


@asynccontextmanager
async def open_session(server: Server) -> AsyncIterator[ToolSession]:
    # Each check has an event loop to itself, so waiting here for the server to start holds up no other.
    with server.open() as connection:
        yield ToolSession(connection)
