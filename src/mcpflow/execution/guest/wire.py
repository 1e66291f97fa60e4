"""Let a server read and write its stdio on its event loop.

The SDK hands each read, write and flush to a thread, which is a third of the cost of a call. That thread also keeps a
server alive and silent after `sys.exit()` in a tool. The bytes on the wire are the same either way.
"""

from __future__ import annotations

import importlib
import os
import re
import stat
import sys
from collections.abc import AsyncIterator, Callable
from typing import Any, TextIO

_TOOL_CALL = re.compile(rb'"method": ?"tools/call"')


def serve_stdio_directly(before_call: Callable[[], None]) -> None:
    anyio = sys.modules.get("anyio")
    if anyio is None or not hasattr(anyio, "wait_readable"):
        return
    wrap_file = anyio.wrap_file

    def wrap(file: Any) -> Any:
        is_for_transport = sys._getframe(1).f_globals.get("__name__") == "mcp.server.stdio"
        return _DirectFile(file, before_call) if is_for_transport and _is_pipe(file) else wrap_file(file)

    vars(anyio)["wrap_file"] = wrap


def _is_pipe(file: TextIO) -> bool:
    try:
        return stat.S_ISFIFO(os.fstat(file.fileno()).st_mode)
    except (OSError, ValueError):
        return False


class _DirectFile:
    def __init__(self, file: TextIO, before_call: Callable[[], None]) -> None:
        self._file = file
        self._before_call = before_call

    async def write(self, text: str) -> int:
        # The keeper is always reading, so this does not block for long.
        return self._file.write(text)

    async def flush(self) -> None:
        self._file.flush()

    async def __aiter__(self) -> AsyncIterator[str]:
        wait_readable = importlib.import_module("anyio").wait_readable
        descriptor, pending = self._file.fileno(), bytearray()
        while True:
            await wait_readable(descriptor)
            data = os.read(descriptor, 1 << 16)
            if not data:
                return
            pending += data
            if b"\n" in data:
                *lines, pending = pending.split(b"\n")
                for line in lines:
                    if _TOOL_CALL.search(line):
                        self._before_call()
                    yield line.decode(errors="replace") + "\n"
