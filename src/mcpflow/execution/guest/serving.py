"""Serve a project's server over stdio where its workflow does not: it connects in memory, or over HTTP."""

from __future__ import annotations

import sys
from typing import Any

_SERVER_CLASSES = (("fastmcp", "FastMCP"), ("mcp.server.fastmcp", "FastMCP"), ("mcp.server.mcpserver", "MCPServer"))
_USUAL_NAMES = ("mcp", "server", "app")
_FACTORIES = ("create_server", "build_server", "make_server", "get_server", "create_app", "create_mcp")


def force_stdio() -> None:
    for kind in _server_classes():
        kind.run = lambda server, *_, _run=kind.run, **__: _run(server, transport="stdio")


def serve(namespace: dict[str, Any]) -> None:
    """Serve over stdio the server that `server.py` defined and did not run."""
    kinds = _server_classes()
    servers = [one for one in (*map(namespace.get, _USUAL_NAMES), *namespace.values()) if isinstance(one, kinds)]
    if not servers:
        servers = [namespace[name]() for name in _FACTORIES if callable(namespace.get(name))][:1]
    if not servers:
        sys.exit("server.py neither runs a server nor defines one. Keep the FastMCP object in a variable named `mcp`.")
    servers[0].run(transport="stdio")


def _server_classes() -> tuple[Any, ...]:
    return tuple(getattr(sys.modules[module], name) for module, name in _SERVER_CLASSES if module in sys.modules)
