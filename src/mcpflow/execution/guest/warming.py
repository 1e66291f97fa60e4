"""Do once, in the worker, the work that every workflow and server would otherwise repeat."""

from __future__ import annotations

import contextlib
import gc
import importlib
import io
import logging
import sys
import threading
from collections.abc import Iterable
from typing import Any

# What a run imports late. Each version has only some of them.
_LATE_IMPORTS = (
    *("fastmcp.client", "mcp.client.stdio", "mcp.server.stdio", "anyio._backends._asyncio"),
    *("concurrent.futures.thread", "pkgutil", "runpy"),
    "unittest",  # most of the time that time-machine takes. Its own import depends on the run: see `conditions`.
)

_tried: set[str] = set()


def import_libraries(names: Iterable[str]) -> None:
    for name in names:
        if name not in _tried:
            _tried.add(name)
            # A library that fails here fails again in the run, where the error belongs.
            with contextlib.suppress(Exception):
                importlib.import_module(name)


def import_server_libraries(*, fastmcp: bool = True) -> None:
    import_libraries(("fastmcp.server", "fastmcp.server.server") if fastmcp else ())
    import_libraries(("mcp.server.fastmcp", "mcp.server.mcpserver"))


def warm_up() -> None:
    gc.disable()
    import_server_libraries()
    import_libraries(_LATE_IMPORTS)
    if "fastmcp" in sys.modules:
        import asyncio

        logging.disable()
        with contextlib.suppress(Exception), contextlib.redirect_stderr(io.StringIO()):
            asyncio.run(_exercise_fastmcp())
        logging.disable(logging.NOTSET)
        if sys.version_info < (3, 14):  # or `get_event_loop` would remember that a loop has run
            asyncio.set_event_loop_policy(None)
    for thread in threading.enumerate():
        if thread is not threading.current_thread():
            thread.join(1)
    gc.freeze()
    gc.enable()


async def _exercise_fastmcp() -> None:
    """Fill the caches of FastMCP and pydantic, which build much on first use."""
    fastmcp = importlib.import_module("fastmcp")
    server = fastmcp.FastMCP("warm-up")

    def measure(text: str, scale: float = 1.0, tags: list[str] | None = None) -> dict[str, Any]:
        """Measure a text.

        Args:
            text: What to measure.
        """
        return {"length": len(text) * scale, "tags": tags}

    async def invert(number: int) -> float:
        return 1 / number

    server.tool()(measure)
    server.tool()(invert)
    calls = [("measure", {"text": "a"}), ("invert", {"number": 2}), ("invert", {"number": 0}), ("invert", {})]
    # Only FastMCP 4 knows the second form: it speaks two protocols, and mcpflow's sessions use the older.
    for options in ({}, {"mode": "legacy"}):
        async with fastmcp.Client(server, **options) as client:
            await client.list_tools()
            for tool, arguments in calls:
                with contextlib.suppress(Exception):
                    await client.call_tool(tool, arguments)
