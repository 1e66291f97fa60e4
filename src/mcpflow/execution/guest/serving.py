"""What a server's process needs before, and sometimes after, `server.py`."""

from __future__ import annotations

import asyncio
import importlib
import os
import re
import sys
import threading
from collections.abc import Callable
from typing import Any

from . import warming

_SERVER_CLASSES = (("fastmcp", "FastMCP"), ("mcp.server.fastmcp", "FastMCP"), ("mcp.server.mcpserver", "MCPServer"))
_USUAL_NAMES = ("mcp", "server", "app")
_FACTORIES = ("create_server", "build_server", "make_server", "get_server", "create_app", "create_mcp")
_EXIT_SECONDS = 0.5
_TOOL_CALL = re.compile(r'"method": ?"tools/call"')


def exit_status(request: SystemExit) -> int:
    if request.code is None or isinstance(request.code, int):
        return (request.code or 0) & 0xFF
    print(request.code, file=sys.stderr)
    return 1


def prepare(*, force_stdio: bool) -> None:
    _exit_when_asked()
    warming.import_libraries(["fastmcp.server"])
    # FastMCP 2 has no setting that turns its banner off.
    if hasattr(module := sys.modules.get("fastmcp.server.server"), "log_server_banner"):
        vars(module)["log_server_banner"] = lambda *_, **__: None
    if force_stdio:
        for kind in _server_classes():
            kind.run = lambda server, *_, _run=kind.run, **__: _run(server, transport="stdio")


def _exit_when_asked() -> None:
    """After `sys.exit()` in a tool, a server hangs on to the thread that reads its stdin, and answers nothing."""
    run_forever = asyncio.BaseEventLoop.run_forever

    def run(loop: asyncio.BaseEventLoop) -> None:
        try:
            run_forever(loop)
        except (SystemExit, KeyboardInterrupt) as request:
            if threading.current_thread() is threading.main_thread():
                status = exit_status(request) if isinstance(request, SystemExit) else 1
                timer = threading.Timer(_EXIT_SECONDS, os._exit, [status])
                timer.daemon = True
                timer.start()
            raise

    asyncio.BaseEventLoop.run_forever = run  # type: ignore[method-assign,assignment]


def before_each_call(action: Callable[[], None]) -> None:
    """Act as a `tools/call` is read. Every version of the SDK reads its stdin through this method."""
    file_class = importlib.import_module("anyio").AsyncFile
    read = file_class.readline

    async def readline(file: Any, *arguments: Any) -> Any:
        line = await read(file, *arguments)
        if isinstance(line, str) and _TOOL_CALL.search(line):
            action()
        return line

    file_class.readline = readline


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
