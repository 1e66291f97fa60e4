"""Get from a server the Python object behind each of its tools.

This knows the insides of FastMCP 2, 3 and 4 and of the official SDK, and goes by what an object has, not by version.
"""

from __future__ import annotations

import contextlib
import importlib
import inspect
from typing import Any

_MAX_HOPS = 20


class Unsupported(Exception):
    """The tool has no function that could be regenerated. The message is the reason."""


async def registered_callables(server: Any, names: list[str]) -> dict[str, Any]:
    """For each tool, what the server calls, or an `Unsupported`."""
    found: dict[str, Any] = {}
    async with contextlib.AsyncExitStack() as stack:
        tools = await _tools_of(server)
        if not all(name in tools for name in names):  # some are added as the server starts
            with contextlib.suppress(Exception):
                await stack.enter_async_context(_started(server))
                tools = await _tools_of(server)
        for name in names:
            try:
                found[name] = await _callable_of(tools.get(name))
            except Unsupported as reason:
                found[name] = reason
            except Exception as problem:  # one odd tool must not cost the others their scores
                found[name] = Unsupported(f"the server does not say what it calls ({problem!r})")
    return found


def _started(server: Any) -> Any:
    if type(server).__module__.startswith("mcp."):
        return server.settings.lifespan(server)
    return importlib.import_module("fastmcp").Client(server)


async def _tools_of(server: Any) -> dict[str, Any]:
    if hasattr(server, "get_tools"):
        return dict(await server.get_tools())
    if hasattr(server, "_tool_manager"):
        return {tool.name: tool for tool in server._tool_manager.list_tools()}
    # Where a tool has several versions, the server says which one a call by name reaches.
    listed = await server.list_tools(run_middleware=False)
    return {tool.name: await server.get_tool(tool.name) or tool for tool in listed}


async def _callable_of(tool: Any) -> Any:
    for _ in range(_MAX_HOPS):
        if tool is None:
            raise Unsupported("the server lists it, but holds no tool of that name: middleware makes it up")
        if hasattr(tool, "parent_tool") and _only_forwards(tool):
            tool = tool.parent_tool
        elif hasattr(tool, "fn"):
            return tool.fn
        elif (mounted := _server_behind(tool)) is not None:
            name = getattr(tool, "_original_name", None) or getattr(tool, "_backend_name", None) or tool.name
            tool = (await _tools_of(mounted)).get(name)
        elif "Proxy" in type(tool).__name__:
            raise Unsupported("it is a proxy for a tool of another server")
        elif "OpenAPI" in type(tool).__name__:
            raise Unsupported("it is made from an OpenAPI description, and has no function")
        else:
            return tool.run
    raise Unsupported("its servers are mounted in a circle")


def _only_forwards(tool: Any) -> bool:
    """Whether a transformed tool has no function of its own."""
    return tool.fn is tool.forwarding_fn


def _server_behind(tool: Any) -> Any:
    """The server in this process that a mounted tool hands its calls to, if any."""
    if getattr(tool, "_server", None) is not None:
        return tool._server
    client = getattr(tool, "_client", None)
    if client is None and (factory := getattr(tool, "_client_factory", None)):
        client = None if inspect.iscoroutinefunction(factory) else factory()
    return getattr(getattr(client, "transport", None), "server", None)
