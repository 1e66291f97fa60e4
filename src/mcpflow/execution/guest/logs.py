"""Make a server's log plain, short and cheap: a third of the calls that mcpflow makes are meant to raise."""

from __future__ import annotations

import logging
import os
import sys
import traceback
from collections.abc import Callable
from typing import Any


class _ProjectFrames(logging.Formatter):
    def formatException(self, ei: Any) -> str:
        kind, problem, trace = ei
        libraries = (sys.prefix + os.sep, sys.base_prefix + os.sep)
        frames = list(traceback.walk_tb(trace))
        own = [one for one in frames if not one[0].f_code.co_filename.startswith(libraries)]
        lines = traceback.StackSummary.extract(iter(own or frames[-1:])).format()
        if kind and kind.__module__ != "builtins":
            lines.insert(0, f"{kind.__name__} is a kind of {', '.join(base.__name__ for base in kind.__mro__[1:-1])}\n")
        return "".join(["Traceback (most recent call last):\n", *lines, f"{kind.__name__}: {problem}" if kind else ""])


def simplify() -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_ProjectFrames("%(levelname)s: %(message)s"))
    for logger in map(logging.getLogger, ("fastmcp", "FastMCP")):
        if logger.handlers:
            logger.handlers = [handler]
    # The official SDK always logs through rich, and FastMCP 2 has no setting that turns its banner off.
    for module in ("mcp.server.fastmcp.server", "mcp.server.mcpserver.server"):
        _replace(module, "configure_logging", lambda level="INFO": logging.basicConfig(level=level, handlers=[handler]))
    _replace("fastmcp.server.server", "log_server_banner", lambda *_, **__: None)


def _replace(module: str, name: str, function: Callable[..., None]) -> None:
    if hasattr(sys.modules.get(module), name):
        setattr(sys.modules[module], name, function)
