"""A stdio transport for the FastMCP client that keeps hold of the server's process.

FastMCP's own hides the exit status, waits for ever on a reply that a stray print has run into, and lets the server's
children outlive it.
"""

import asyncio
import contextlib
import math
import os
import shutil
import signal
import sys
import tempfile
from collections.abc import AsyncGenerator
from typing import IO, Any

import anyio
from anyio.streams.memory import MemoryObjectReceiveStream
from fastmcp.client.transports import ClientTransport
from mcp import ClientSession
from mcp.client.stdio import get_default_environment
from mcp.shared.message import SessionMessage
from mcp_types import jsonrpc_message_adapter

from mcpflow.servers.client_session import WatchedSession
from mcpflow.servers.targets import Command
from mcpflow.textfiles import NestingError, loads

MAX_LINE_BYTES = 64 * 2**20
MAX_LOG_BYTES = 2**16
MAX_STRAY_CHARS = 2**16
MAX_FLOOD_BYTES = 64 * 2**20
"""Of what a server writes to one stream, other than a reply, between two replies."""
MAX_FLOOD_LINES = 200_000
SECONDS_TO_EXIT = 2.0

_IGNORED = ("notifications/message", "notifications/progress")

_DEFAULTS = {
    "PYTHONUTF8": "1",
    "FASTMCP_CHECK_FOR_UPDATES": "off",
    "FASTMCP_SHOW_SERVER_BANNER": "false",
    # A plain log is not wrapped, so a secret in it stays in one piece and can be masked.
    "FASTMCP_ENABLE_RICH_LOGGING": "false",
    "FASTMCP_ENABLE_RICH_TRACEBACKS": "false",
    "COLUMNS": "400",  # for the versions that have no plain log
}


class ServerProcess(asyncio.SubprocessProtocol):
    """Turns the server's stdout into messages, and notes what else it wrote and how it ended."""

    def __init__(self) -> None:
        self._sender, self.messages = anyio.create_memory_object_stream[SessionMessage | Exception](math.inf)
        self._pending = bytearray()
        self._transport: Any = None
        self._given_up = False
        self._flood_bytes = self._flood_lines = 0
        self.exited = asyncio.Event()
        self.ending = ""
        """How it ended, such as "the server exited with status 3"."""
        self.stray = ""
        self.garbled = False
        """Whether stray text has run into a message, which ordinary clients would then lose."""
        self.undecodable = False
        """Whether a reply had bytes that are not UTF-8."""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = transport

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if self._given_up:  # the rest of a line that was too long is no stray print
            return
        self._pending += data
        if b"\n" in data:
            *lines, self._pending = self._pending.split(b"\n")
            for line in lines:
                if not self._given_up:
                    self._take(line)
        elif len(self._pending) > MAX_LINE_BYTES:
            self._pending.clear()
            self.give_up(f"the server wrote a line of more than {MAX_LINE_BYTES // 2**20} MiB")

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == 1:
            if not self._given_up:
                self._take(self._pending)
            self._sender.close()

    def process_exited(self) -> None:
        status = self._transport.get_returncode()
        how = f"was ended by signal {-status}" if status < 0 else f"exited with status {status}"
        self.ending = self.ending or f"the server {how}"
        self.signal(hard=True)  # its children, which may be holding the pipe open
        asyncio.get_running_loop().call_later(SECONDS_TO_EXIT, self._sender.close)
        self.exited.set()

    def signal(self, *, hard: bool) -> None:
        with contextlib.suppress(OSError):
            if os.name == "posix":
                os.killpg(self._transport.get_pid(), signal.SIGKILL if hard else signal.SIGTERM)
            else:
                self._transport.kill()

    async def wait(self, seconds: float) -> bool:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self.exited.wait(), seconds)
        return self.exited.is_set()

    def give_up(self, reason: str) -> None:
        self.ending, self._given_up = self.ending or reason, True
        self.signal(hard=True)

    def _take(self, data: bytearray) -> None:
        line = data.decode(errors="replace").strip()
        if self._receive(line):
            self._flood_bytes = self._flood_lines = 0
            self.undecodable |= "\ufffd" in line and data.decode(errors="replace").encode() != data
            return
        self._flood_bytes += len(data)
        self._flood_lines += 1
        if self._flood_bytes > MAX_FLOOD_BYTES or self._flood_lines > MAX_FLOOD_LINES:
            self.stray = ""
            self.give_up(f"the server flooded its stdout: {self._flood_lines:,} lines came, and no reply")

    def _receive(self, line: str) -> bool:
        """Whether the line is a reply."""
        for start in dict.fromkeys((line.find("{"), line.find('{"jsonrpc"'))) if '"jsonrpc"' in line else ():
            try:
                # Not pydantic's own parser, which refuses the half surrogate pairs that JavaScript can write.
                written = loads(line[max(start, 0) :])
                if start == 0 and written.get("method") in _IGNORED:
                    return False
                message = jsonrpc_message_adapter.validate_python(written, by_name=False)
            except NestingError as problem:
                self.give_up(f"the server wrote JSON that is {problem}")
                return False
            except ValueError:
                continue
            if start > 0:
                self.garbled = True
                self._note_stray(line[:start])
            with contextlib.suppress(anyio.ClosedResourceError, anyio.BrokenResourceError):
                self._sender.send_nowait(SessionMessage(message))
            return "method" not in written
        self._note_stray(line)
        return False

    def _note_stray(self, text: str) -> None:
        if text and len(self.stray) < MAX_STRAY_CHARS:
            self.stray += text + "\n"


class ProcessTransport(ClientTransport):
    """Serves one connection. Call `release` when its log is no longer needed."""

    def __init__(self, command: Command) -> None:
        self._command = command
        # A file, not a pipe: what the server logged before it replied can be read as soon as the reply is here.
        self._log: IO[bytes] = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115
        if sys.platform != "win32":  # the server shares the position, and would write wherever it was last read
            import fcntl

            fcntl.fcntl(self._log, fcntl.F_SETFL, os.O_APPEND)
        self._read_to = 0
        self.process = ServerProcess()
        self.patient = True
        """Whether the server gets time to end by itself."""

    def new_log(self) -> str:
        """What the server has written to stderr since the last look; only the end, if that is much."""
        size = os.fstat(self._log.fileno()).st_size
        if size == self._read_to:
            return ""
        start = max(self._read_to, size - MAX_LOG_BYTES)
        self._log.seek(start)
        data = self._log.read(size - start)
        if start > self._read_to:
            data = data.partition(b"\n")[2] or data[MAX_LOG_BYTES // 2 :]
        self._read_to = size
        if size > MAX_FLOOD_BYTES:  # or a long run would fill the disk
            self._log.truncate(0)
            self._read_to = self._log.seek(0)
        return "\n".join(line.rstrip() for line in data.decode(errors="replace").split("\n"))

    def release(self) -> None:
        self._log.close()

    async def _watch_log(self) -> None:
        while os.fstat(self._log.fileno()).st_size - self._read_to <= MAX_FLOOD_BYTES:
            await asyncio.sleep(0.1)
        self.process.give_up(
            f"the server flooded its stderr: more than {MAX_FLOOD_BYTES // 2**20} MiB came, and no reply"
        )

    @contextlib.asynccontextmanager
    async def connect_session(self, **options: Any) -> AsyncGenerator[ClientSession, None]:
        options.pop("transport_options", None)
        env = get_default_environment() | _DEFAULTS | self._command.env
        program, *arguments = self._command.arguments
        if os.name != "posix":
            program = shutil.which(program, path=env.get("PATH")) or program  # npx is npx.cmd there
        pipes, _ = await asyncio.get_running_loop().subprocess_exec(
            lambda: self.process,
            program,
            *arguments,
            stderr=self._log,
            env=env,
            cwd=self._command.cwd,
            start_new_session=True,
        )
        stdin: Any = pipes.get_pipe_transport(0)
        outgoing, queued = anyio.create_memory_object_stream[SessionMessage](math.inf)
        writer = asyncio.create_task(_write(queued, stdin))
        watcher = asyncio.create_task(self._watch_log())
        try:
            async with WatchedSession(self.process.messages, outgoing, **options) as session:
                yield session
        finally:
            writer.cancel()
            watcher.cancel()
            try:
                with anyio.CancelScope(shield=True):
                    stdin.close()
                    if self.patient and not await self.process.wait(SECONDS_TO_EXIT):
                        self.process.signal(hard=False)
                        await self.process.wait(SECONDS_TO_EXIT / 2)
                    if not self.process.exited.is_set():
                        self.process.signal(hard=True)
                        await self.process.wait(SECONDS_TO_EXIT)
            finally:
                if not self.process.exited.is_set():
                    self.process.signal(hard=True)
                pipes.close()


async def _write(queued: MemoryObjectReceiveStream[SessionMessage], stdin: asyncio.WriteTransport) -> None:
    with queued:
        async for item in queued:
            if not stdin.is_closing():
                stdin.write(item.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")
