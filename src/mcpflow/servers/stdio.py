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

from mcpflow.servers.targets import Command
from mcpflow.textfiles import NestingError, loads

MAX_LINE_BYTES = 64 * 2**20
MAX_LOG_BYTES = 2**16
MAX_STRAY_CHARS = 2**16
SECONDS_TO_EXIT = 2.0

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
        self.exited = asyncio.Event()
        self.ending = ""
        """How it ended, such as "the server exited with status 3"."""
        self.stray = ""
        self.garbled = False
        """Whether stray text has run into a message, which ordinary clients would then lose."""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = transport

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if self._given_up:  # the rest of a line that was too long is no stray print
            return
        self._pending += data
        if b"\n" in data:
            *lines, self._pending = self._pending.split(b"\n")
            for line in lines:
                self._receive(line.decode(errors="replace").strip())
        elif len(self._pending) > MAX_LINE_BYTES:
            self._pending.clear()
            self._give_up(f"the server wrote a line of more than {MAX_LINE_BYTES // 2**20} MiB")

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == 1:
            self._receive(self._pending.decode(errors="replace").strip())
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

    def _receive(self, line: str) -> None:
        for start in dict.fromkeys((0, line.find('{"jsonrpc"'), line.find("{"))):
            try:
                # Not pydantic's own parser, which refuses the half surrogate pairs that JavaScript can write.
                message = jsonrpc_message_adapter.validate_python(loads(line[max(start, 0) :]), by_name=False)
            except NestingError as problem:
                self._give_up(f"the server wrote JSON that is {problem}")
                return
            except ValueError:
                continue
            if start > 0:
                self.garbled = True
                self._note_stray(line[:start])
            with contextlib.suppress(anyio.ClosedResourceError, anyio.BrokenResourceError):
                self._sender.send_nowait(SessionMessage(message))
            return
        self._note_stray(line)

    def _give_up(self, reason: str) -> None:
        self.ending, self._given_up = reason, True
        self.signal(hard=True)

    def _note_stray(self, text: str) -> None:
        if text and len(self.stray) < MAX_STRAY_CHARS:
            self.stray += text + "\n"


class ProcessTransport(ClientTransport):
    """Serves one connection. Call `release` when its log is no longer needed."""

    def __init__(self, command: Command) -> None:
        self._command = command
        # A file, not a pipe: what the server logged before it replied can be read as soon as the reply is here.
        self._log: IO[bytes] = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115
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
        return "\n".join(line.rstrip() for line in data.decode(errors="replace").split("\n"))

    def release(self) -> None:
        self._log.close()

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
        try:
            async with ClientSession(self.process.messages, outgoing, **options) as session:
                yield session
        finally:
            writer.cancel()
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
