"""Talk to a server over stdio or HTTP through the FastMCP client, and report what crossed the wire."""

import asyncio
import contextlib
import time
from typing import Any, Literal

import httpx2
import mcp_types
from fastmcp import Client
from fastmcp.client.transports import ClientTransport, SSETransport, StreamableHttpTransport
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
from pydantic import TypeAdapter, ValidationError

from mcpflow.errors import ExecutionError
from mcpflow.output import one_line
from mcpflow.redaction import Redactor
from mcpflow.servers.stdio import ProcessTransport
from mcpflow.servers.targets import Command, Endpoint
from mcpflow.wire.call import Call

START_SECONDS = 120.0
"""The least time that a server has to start. `npx` and `uvx` may have to download it first."""

_AS_SENT: TypeAdapter[Any] = TypeAdapter(dict[str, Any])
# The client makes up a JSON-RPC error for a response that is not MCP. That must not pass as the tool's refusal.
_MADE_UP = (
    "Server returned an error response",
    "Not Found",
    "Session terminated",
    "Unexpected content type",
    "Failed to parse JSON response",
    "Failed to parse SSE message",
    "server answered a request with 202",
)
_TURNED_AWAY = (401, 403, 407, 429)


class ClientConnection:
    """One server. After a crash or a hang, the next call gets a fresh one."""

    def __init__(self, server: Command | Endpoint, timeout: float, redactor: Redactor) -> None:
        self._server = server
        self._timeout = timeout
        self._client: Client[Any] | None = None
        self._stack = contextlib.AsyncExitStack()
        self._stdio: ProcessTransport | None = None
        self._mode: Literal["auto", "legacy"] = "auto"
        self._http_status = 200
        self._start_failure = ""
        self.redactor = redactor
        self.protocol = ""
        self.contained = False
        self.notes: list[str] = []

    async def list_tools(self) -> list[dict[str, Any]]:
        client = await self._connected()
        try:
            async with asyncio.timeout(max(self._timeout, START_SECONDS)):
                tools = await client.list_tools(max_pages=10_000)
        except Exception as problem:
            raise self._unusable("did not list its tools", await self._explain(problem), self._log()) from None
        return [tool.model_dump(by_alias=True, mode="json", exclude_none=True) for tool in tools]

    async def call(self, tool: str, arguments: dict[str, Any]) -> Call:
        """Never raises for what the tool does. ExecutionError means that the call could not be made."""
        client = await self._connected()
        self._log()
        # `call_tool` would raise on a result that breaks the output schema, and take the result with it.
        request = mcp_types.CallToolRequest(params=mcp_types.CallToolRequestParams(name=tool, arguments=arguments))
        result: dict[str, Any] | None = None
        lost, started = "", time.perf_counter()
        try:
            async with asyncio.timeout(self._timeout):
                sent = await client.session.send_request(request, _AS_SENT)
            if sent.get("resultType", "complete") != "complete":
                raise ExecutionError(
                    f"the tool asks its client for more ({sent['resultType']}), which a case cannot give"
                )
            result = {key: sent[key] for key in ("content", "structuredContent", "isError") if key in sent}
        except ExecutionError:
            raise
        except TimeoutError:
            lost = f"no answer within {self._timeout:g} s"
        except Exception as problem:
            if self._http_status in _TURNED_AWAY:
                raise ExecutionError(await self._explain(problem)) from None
            if isinstance(problem, MCPError) and self._is_the_servers(problem):
                result = _error_result(problem)
            else:
                lost = await self._explain(problem)
        seconds = time.perf_counter() - started
        if self._stdio and self._stdio.process.garbled and not lost:
            result, lost = None, f"text printed to stdout ran into the reply, so clients lose it: {self._stray()}"
        stderr = self._log()
        if lost:
            await self.close(patient=False)
        return Call(tool=tool, arguments=arguments, result=result, lost=lost, seconds=seconds, stderr=stderr)

    async def close(self, *, patient: bool = True) -> None:
        """End the connection, and the server if mcpflow started it. A later call starts another."""
        self._client = None
        if self._stdio:
            self._stdio.patient = patient
        with contextlib.suppress(Exception):  # the client raises again whatever broke the connection
            await self._stack.aclose()
        if self._stdio:
            self._note_stray_output()
            self._stdio.release()
            self._stdio = None

    async def _connected(self) -> Client[Any]:
        if self._stdio and self._stdio.process.ending:
            self.notes.append(f"Between two calls, {self._stdio.process.ending}. It was started again.")
            await self.close(patient=False)
        if self._client is None:
            if self._start_failure:  # waiting for it again in every case would take for ever
                raise ExecutionError(self._start_failure)
            try:
                self._client = await self._connect()
            except ExecutionError as problem:
                self._start_failure = str(problem)
                raise
        return self._client

    async def _connect(self) -> Client[Any]:
        self._http_status = 200
        client: Client[Any] = Client(
            self._transport(), mode=self._mode, init_timeout=max(self._timeout, START_SECONDS), log_handler=_ignore
        )
        try:
            await self._stack.enter_async_context(client)
        except Exception as problem:
            reason, stderr = await self._explain(problem), self._log()
            has_exited = bool(self._stdio and self._stdio.process.ending.startswith("the server exited"))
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
        return client

    def _transport(self) -> ClientTransport:
        if isinstance(self._server, Command):
            self._stdio = ProcessTransport(self._server)
            return self._stdio
        if self._server.sse:
            return SSETransport(self._server.url, self._server.headers)
        return StreamableHttpTransport(
            self._server.url, self._server.headers, httpx_client_factory=self._http_client, max_sse_event_size=None
        )

    def _http_client(self, headers: Any = None, timeout: Any = None, auth: Any = None, **_: Any) -> httpx2.AsyncClient:
        async def note_status(response: httpx2.Response) -> None:
            if response.request.method == "POST":
                self._http_status = response.status_code

        hooks = {"response": [note_status]}
        return httpx2.AsyncClient(headers=headers, auth=auth, timeout=httpx2.Timeout(30, read=None), event_hooks=hooks)

    def _is_the_servers(self, problem: MCPError) -> bool:
        if isinstance(problem, ConnectionClosedError | SessionNotFoundError):
            return False
        return self._stdio is not None or not (
            300 <= self._http_status < 400 or problem.error.message.startswith(_MADE_UP)
        )

    async def _explain(self, problem: BaseException) -> str:
        while inner := (problem.exceptions[0] if isinstance(problem, BaseExceptionGroup) else None) or (
            problem.__cause__ if type(problem) is RuntimeError else None
        ):
            problem = inner
        if isinstance(problem, TimeoutError):
            return f"no answer within {max(self._timeout, START_SECONDS):g} s"
        if isinstance(problem, ValidationError):
            error = problem.errors()[0]
            return f"the reply is not valid MCP ({'.'.join(map(str, error['loc']))}: {error['msg']})"
        if self._stdio and isinstance(problem, OSError):
            return f"{problem.strerror}. Check `command`; its arguments go in `args`"
        if self._stdio and isinstance(problem, ConnectionClosedError):
            await self._stdio.process.wait(1)
            return self._stdio.process.ending or "the server closed its stdout"
        if self._http_status >= 300:
            hint = ". Check `headers`" if self._http_status in (401, 403) else ""
            return f"the server answered HTTP {self._http_status}{hint}"
        if isinstance(problem, ConnectionClosedError):
            return "the connection closed before the answer came"
        return self.redactor.text(str(problem) or type(problem).__name__)

    def _unusable(self, what: str, reason: str, stderr: str) -> ExecutionError:
        place = "Program" if isinstance(self._server, Command) else "Host"
        message = f"The server {self._server.name!r} {what}: {reason.rstrip('.')}.\n{place}: {self._server}"
        log = self.redactor.text(stderr).strip()[-3000:]
        return ExecutionError(self.redactor.text(message) + (f"\nIts stderr:\n{log}" if log else ""))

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


def _error_result(problem: MCPError) -> dict[str, Any]:
    result: dict[str, Any] = {"content": [{"type": "text", "text": problem.error.message}], "isError": True}
    return result | ({"structuredContent": problem.error.data} if isinstance(problem.error.data, dict) else {})


async def _ignore(_: object) -> None:
    """FastMCP would print a server's log messages, unmasked, among the results."""
