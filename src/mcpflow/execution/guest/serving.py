"""Serve a project's server over stdio where its workflow does not: it connects in memory, or over HTTP."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any

from .importing import after_import

SERVER_CLASSES = (("fastmcp", "FastMCP"), ("mcp.server.fastmcp", "FastMCP"), ("mcp.server.mcpserver", "MCPServer"))
_USUAL_NAMES = ("mcp", "server", "app")
_FACTORIES = ("create_server", "build_server", "make_server", "get_server", "create_app", "create_mcp")


def serve(load: Callable[[], dict[str, Any]]) -> None:
    """`load` runs `server.py` and gives its names. If that does not run a server, the one that it defined is run."""
    served = []

    def keep_to_stdio(name: str, module: Any) -> None:
        run = getattr(module, name).run

        def run_over_stdio(server: Any, *_: Any, **__: Any) -> None:
            served.append(server)
            run(server, transport="stdio")

        getattr(module, name).run = run_over_stdio

    for module, name in SERVER_CLASSES:
        after_import(module, functools.partial(keep_to_stdio, name))
    namespace = load()
    if not served:
        _find_server(namespace).run()


def _find_server(namespace: dict[str, Any]) -> Any:
    kinds = _server_classes()
    for value in (*map(namespace.get, _USUAL_NAMES), *namespace.values()):
        if isinstance(value, kinds):
            return value
    for name in _FACTORIES:
        if callable(namespace.get(name)):
            return namespace[name]()
    sys.exit("server.py neither runs a server nor defines one. Keep the FastMCP object in a variable named `mcp`.")


def _server_classes() -> tuple[Any, ...]:
    return tuple(getattr(sys.modules[module], name) for module, name in SERVER_CLASSES if module in sys.modules)
