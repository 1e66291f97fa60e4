"""Talk to a server over stdio or HTTP through the FastMCP client, and report what crossed the wire."""

import asyncio
import contextlib
import re
import time
from collections.abc import AsyncIterator
from typing import Any, cast

import mcp_types
from attrs import evolve
from fastmcp import Client
from fastmcp.client.transports import ClientTransport
from mcp.shared.exceptions import ConnectionClosedError, MCPError
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import TypeAdapter, ValidationError

from mcpflow.errors import ExecutionError
from mcpflow.output import one_line
from mcpflow.redaction import Redactor
from mcpflow.servers.client_session import WatchedSession
from mcpflow.servers.http import HttpTransport
from mcpflow.servers.logs import inert, its_stderr
from mcpflow.servers.needs import cannot_give, unmet_need
from mcpflow.servers.stdio import ProcessTransport
from mcpflow.servers.targets import Command, Endpoint
from mcpflow.wire.call import Call
from mcpflow.wire.resources import READ, as_tool_result

START_SECONDS = 20.0
"""The least time that a server has to start. It has twice the time of a call, if that is more."""
DOWNLOAD_SECONDS = 120.0
"""The same, where its command may have to fetch or build it first."""

_DOWNLOADS = re.compile(
    r"\b(?:npx|npm|pnpm|pnpx|yarn|bunx|deno|uvx?|pipx|docker|podman|go|cargo|dotnet|jbang)(?:\.\w+)?(?: |$)"
)
_AS_SENT: TypeAdapter[Any] = TypeAdapter(dict[str, Any])
_TURNED_AWAY = (401, 403, 407, 429)


class _SessionLostError(ExecutionError):
    pass


class ClientConnection:
    """One server. After a crash or a hang, the next call gets a fresh one."""

    def __init__(self, server: Command | Endpoint, timeout: float, redactor: Redactor) -> None:
        self._server = server
        self._timeout = timeout
        downloads = isinstance(server, Command) and any(map(_DOWNLOADS.search, server.arguments))
        self._start_seconds = max(2 * timeout, DOWNLOAD_SECONDS if downloads else START_SECONDS)
        self._session: WatchedSession | None = None
        self._stack = contextlib.AsyncExitStack()
        self._stdio: ProcessTransport | None = None
        self._http: HttpTransport | None = None
        self._mode = server.protocol
        self._start_failure = ""
        self._deadline: asyncio.Timeout | None = None
        self._given_up = ""
        self._is_listed = False
        self._only_as_tasks: set[str] = set()
        self.redactor = redactor
        self.protocol = ""
        self.contained = False
        self.tools_changed = False
        """The server has said so since it last listed them."""
        self.notes: list[str] = []

    async def list_tools(self) -> list[dict[str, Any]]:
        session = await self._connected()
        self.tools_changed = False
        try:
            async with self._within(self._start_seconds):
                tools = await session.all_tools()
        except Exception as problem:
            failure = self._unusable("did not list its tools", await self._explain(problem), self._log())
            await self.close(patient=False)
            raise failure from None
        self._is_listed = True
        self.notes += [note for note in session.notes if note not in self.notes]
        self._only_as_tasks = {
            one["name"] for one in tools if one.get("execution", {}).get("taskSupport") == "required"
        }
        return tools

    async def call(self, tool: str, arguments: dict[str, Any]) -> Call:
        """Never raises for what the tool does. ExecutionError means that the call could not be made."""
        if tool in self._only_as_tasks:
            raise cannot_give("it runs only as a task")
        # `call_tool` would raise on a result that breaks the output schema, and take the result with it.
        request = mcp_types.CallToolRequest(params=mcp_types.CallToolRequestParams(name=tool, arguments=arguments))
        return await self._request(request, Call(tool=tool, arguments=arguments))

    async def read_resource(self, uri: str) -> Call:
        """As `call`, for `resources/read`."""
        request = mcp_types.ReadResourceRequest(params=mcp_types.ReadResourceRequestParams(uri=uri))
        return await self._request(request, Call(tool=READ, arguments={"uri": uri}))

    async def _request(self, request: Any, call: Call) -> Call:
        try:
            return await self._attempt(request, call)
        except _SessionLostError:
            self.notes.append("The server ended its session, so a new one was opened. What the old one held is gone.")
            return await self._attempt(request, call)

    async def _attempt(self, request: Any, call: Call) -> Call:
        session = await self._connected()
        if self._http and not self._is_listed and self.protocol in MODERN_PROTOCOL_VERSIONS:
            await self.list_tools()  # each session learns from the list which arguments go into headers too
        self._log()
        session.asked.clear()
        if self._http:
            self._http.status = 200
        result: dict[str, Any] | None = None
        lost, code, started = "", None, time.perf_counter()
        try:
            async with self._within(self._timeout):
                result = await _answer(session, request)
        except ExecutionError:
            raise
        except Exception as problem:
            if self._http and self._http.lost_its_session(problem):
                await self.close(patient=False)
                raise _SessionLostError("the server does not keep the session that it has just opened") from None
            if self._http and self._http.status in _TURNED_AWAY:
                raise ExecutionError(await self._explain(problem)) from None
            if isinstance(problem, MCPError) and self._is_the_servers(problem):
                result, code = _error_result(problem), problem.error.code
            else:
                lost = await self._explain(problem, self._timeout)
        seconds = time.perf_counter() - started
        if self._stdio and self._stdio.process.garbled and not lost:
            result, lost = None, f"text printed to stdout ran into the reply, so clients lose it: {self._stray()}"
        if self._stdio and self._stdio.process.undecodable and not lost:
            result, lost = None, "the reply has bytes that are not UTF-8, so clients cannot read it"
        call = evolve(call, result=result, lost=lost, seconds=seconds, stderr=self._log())
        if lost:
            await self.close(patient=False)
        elif need := unmet_need(call, session.asked, code):
            raise cannot_give(one_line(self.redactor.text(need)))
        return call

    @contextlib.asynccontextmanager
    async def _within(self, seconds: float) -> AsyncIterator[None]:
        self._given_up = ""
        try:
            async with asyncio.timeout(seconds) as self._deadline:
                yield
        finally:
            self._deadline = None

    def _give_up(self, reason: str) -> None:
        """Stop waiting, since no answer can come any more."""
        if self._deadline and not self._deadline.expired():
            self._given_up = reason
            self._deadline.reschedule(0)

    async def _on_message(self, message: object) -> None:
        self.tools_changed |= isinstance(message, mcp_types.ToolListChangedNotification)
        if isinstance(message, ValidationError):  # over SSE, nothing ties an unreadable reply to its request
            self._give_up(_not_mcp(message))

    async def close(self, *, patient: bool = True) -> None:
        """End the connection, and the server if mcpflow started it. A later call starts another."""
        self._session, self._is_listed = None, False
        if self._stdio:
            self._stdio.patient = patient
        with contextlib.suppress(Exception):  # the client raises again whatever broke the connection
            await self._stack.aclose()
        if self._stdio:
            self._note_stray_output()
            self._stdio.release()
            self._stdio = None

    async def _connected(self) -> WatchedSession:
        if self._stdio and self._stdio.process.ending:
            self.notes.append(f"Between two calls, {self._stdio.process.ending}. It was started again.")
            await self.close(patient=False)
        if self._session is None:
            if self._start_failure:  # waiting for it again in every case would take for ever
                raise ExecutionError(self._start_failure)
            try:
                self._session = await self._connect()
            except ExecutionError as problem:
                self._start_failure = str(problem)
                raise
        return self._session

    async def _connect(self) -> WatchedSession:
        self._given_up = ""
        client: Client[Any] = Client(
            self._transport(),
            mode=self._mode,
            init_timeout=self._start_seconds,
            log_handler=_ignore,
            message_handler=self._on_message,
        )
        try:
            await self._stack.enter_async_context(client)
        except Exception as problem:
            reason, stderr = await self._explain(problem), self._log()
            has_exited = bool(self._stdio and self._stdio.process.ending.startswith("the server exited"))
            if reason.startswith("no answer") and self._stdio:
                reason += ". It must speak MCP on stdin and stdout. If it is only slow, raise --timeout"
            if stray := self._stray():
                reason += f". It printed: {stray}"
            await self.close(patient=False)
            if has_exited and self._mode == "auto":
                # Some old servers die of the first request of the newer protocols.
                self._mode = "legacy"
                return await self._connect()
            verb = "did not start" if isinstance(self._server, Command) else "cannot be reached"
            raise self._unusable(verb, reason, stderr) from None
        self.protocol = client.session.protocol_version or ""
        if client.initialize_result is not None:
            self._mode = "legacy"
        self._note_stray_output()
        return cast(WatchedSession, client.session)

    def _transport(self) -> ClientTransport:
        if isinstance(self._server, Command):
            self._stdio = ProcessTransport(self._server)
            self._stdio.patient = False  # with one that does not start
            return self._stdio
        self._http = HttpTransport(self._server, self._give_up)
        return self._http

    def _is_the_servers(self, problem: MCPError) -> bool:
        if isinstance(problem, ConnectionClosedError) or self._given_up:
            return False
        return self._http is None or self._http.is_from_the_tool(problem)

    async def _explain(self, problem: BaseException, seconds: float | None = None) -> str:
        while inner := (problem.exceptions[0] if isinstance(problem, BaseExceptionGroup) else None) or (
            problem.__cause__ if type(problem) is RuntimeError else None
        ):
            problem = inner
        if self._http and (status := self._http.status) >= 300 and not isinstance(problem, TimeoutError):
            return f"the server answered HTTP {status}" + (". Check `headers`" if status in (401, 403) else "")
        if self._given_up:
            return self._given_up
        if isinstance(problem, TimeoutError):
            return f"no answer within {seconds or self._start_seconds:g} s"
        if isinstance(problem, ValidationError):
            return _not_mcp(problem)
        if self._stdio and isinstance(problem, OSError):
            return f"{problem.strerror}. Check `command`; its arguments go in `args`"
        if self._stdio and isinstance(problem, ConnectionClosedError):
            await self._stdio.process.wait(1)
            return self._stdio.process.ending or "the server closed its stdout"
        if isinstance(problem, ConnectionClosedError):
            return "the connection closed before the answer came"
        return one_line(self.redactor.text(str(problem) or type(problem).__name__), 500)

    def _unusable(self, what: str, reason: str, stderr: str) -> ExecutionError:
        place = "Program" if isinstance(self._server, Command) else "Host"
        message = f"The server {self._server.name!r} {what}: {inert(reason).rstrip('.')}.\n{place}: {self._server}"
        return ExecutionError(self.redactor.text(message) + its_stderr(self.redactor.text(stderr)))

    def _log(self) -> str:
        return self._stdio.new_log() if self._stdio else ""

    def _stray(self) -> str:
        """What has strayed onto stdout since the last look."""
        if self._stdio is None:
            return ""
        process = self._stdio.process
        text, process.stray, process.garbled = process.stray, "", False
        return one_line(self.redactor.text(text), 200)

    def _note_stray_output(self) -> None:
        if text := self._stray():
            self.notes.append(f"The server printed to stdout, which is for MCP alone. Log to stderr instead: {text}")


async def _answer(session: WatchedSession, request: Any) -> dict[str, Any]:
    """The result, in the form of `Call.result`."""
    while (sent := await session.send_request(request, _AS_SENT)).get("resultType", "complete") != "complete":
        if sent.get("inputRequests") or not sent.get("requestState"):
            raise cannot_give(one_line(str(sent["resultType"]), 40))
        request.params.request_state = sent["requestState"]  # it only wants to be asked again
        await asyncio.sleep(0.05)
    if request.method == READ:
        return as_tool_result(sent)
    return {key: sent[key] for key in ("content", "structuredContent", "isError") if key in sent}


def _not_mcp(problem: ValidationError) -> str:
    error = problem.errors()[0]
    return f"the reply is not valid MCP ({'.'.join(map(str, error['loc'])) or 'JSON'}: {error['msg']})"


def _error_result(problem: MCPError) -> dict[str, Any]:
    result: dict[str, Any] = {"content": [{"type": "text", "text": problem.error.message}], "isError": True}
    return result | ({"structuredContent": problem.error.data} if isinstance(problem.error.data, dict) else {})


async def _ignore(_: object) -> None:
    """FastMCP would print a server's log messages, unmasked, among the results."""
