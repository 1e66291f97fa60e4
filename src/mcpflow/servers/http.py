"""A transport for a server at a URL, over Streamable HTTP or SSE, that keeps the status of its last answer.

The SDK turns an HTTP failure into a JSON-RPC error. Without the status, a gateway's 502 would pass as a tool's refusal.
"""

import contextlib
import ipaddress
import re
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import httpx2
import mcp_types
from fastmcp.client.transports import ClientTransport
from mcp import ClientSession
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import MCPError, SessionNotFoundError

from mcpflow.servers.client_session import WatchedSession
from mcpflow.servers.targets import Endpoint

MAX_REPLY_BYTES = 64 * 2**20

_STAND_INS = ("Server returned an error response", "Not Found", "Session terminated")
_UNREADABLE = re.compile(
    r"Unexpected content type: |Failed to parse (?:JSON response|SSE message): |SSE stream failed: "
)
_OF_THE_TRANSPORT = (mcp_types.PARSE_ERROR, mcp_types.INVALID_REQUEST, mcp_types.CONNECTION_CLOSED)


class HttpTransport(ClientTransport):
    """Serves one connection. `give_up` is told when no reply can come any more, and why."""

    def __init__(self, endpoint: Endpoint, give_up: Callable[[str], None]) -> None:
        self._endpoint = endpoint
        self._give_up = give_up
        self.legacy_only = endpoint.sse
        self.status = 200

    def is_from_the_tool(self, problem: MCPError) -> bool:
        """Whether an error answers the call, and is not the SDK's or the web server's word on the request."""
        if self.status < 300:
            accepted_only = self.status == 202 and not self._endpoint.sse
            return not accepted_only and not _UNREADABLE.match(problem.error.message)
        is_refusal = self.status in (400, 404, 422) and problem.error.code not in _OF_THE_TRANSPORT
        return is_refusal and problem.error.message not in _STAND_INS

    def lost_its_session(self, problem: BaseException) -> bool:
        """The server has then not run the call. MCP prescribes 404 for this, and many servers answer 400."""
        if not isinstance(problem, MCPError) or problem.error.code == mcp_types.INVALID_PARAMS:
            return False
        return isinstance(problem, SessionNotFoundError) or (
            self.status == 400 and "session" in problem.error.message.lower()
        )

    @contextlib.asynccontextmanager
    async def connect_session(self, **options: Any) -> AsyncGenerator[ClientSession, None]:
        url = self._endpoint.url
        async with contextlib.AsyncExitStack() as stack:
            opening: Any
            if self._endpoint.sse:
                opening = sse_client(url, httpx_client_factory=self._client, max_sse_event_size=MAX_REPLY_BYTES)
            else:
                client = await stack.enter_async_context(self._client())
                opening = streamable_http_client(url, http_client=client, max_sse_event_size=MAX_REPLY_BYTES)
            streams = await stack.enter_async_context(opening)
            yield await stack.enter_async_context(WatchedSession(*streams, **options))

    def _client(self, headers: Any = None, timeout: Any = None, auth: Any = None) -> httpx2.AsyncClient:
        try:
            transport = httpx2.AsyncHTTPTransport(proxy=proxy_for(self._endpoint.url))
        except (ValueError, httpx2.InvalidURL):  # its text may quote the proxy's password
            raise ValueError(
                "the proxy in HTTP_PROXY, HTTPS_PROXY or ALL_PROXY is not an http, https or socks5 address. "
                "Correct it, or add the host to NO_PROXY"
            ) from None
        return httpx2.AsyncClient(
            headers=self._endpoint.headers,
            timeout=httpx2.Timeout(30, read=None),
            transport=transport,
            event_hooks={"response": [self._note]},
        )

    async def _note(self, response: httpx2.Response) -> None:
        if response.request.method == "POST":
            self.status = response.status_code
            response.stream = _Limited(response.stream, self._give_up)
            if self._endpoint.sse and self.status >= 400:  # the SDK would go on waiting for the event
                self._give_up(f"the server answered HTTP {self.status}")
        elif self._endpoint.sse:
            self.status = response.status_code


class _Limited(httpx2.AsyncByteStream):
    def __init__(self, stream: Any, give_up: Callable[[str], None]) -> None:
        self._stream = stream
        self._give_up = give_up

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._stream:
            size += len(chunk)
            if size > MAX_REPLY_BYTES:
                reason = f"the server flooded its answer: more than {MAX_REPLY_BYTES // 2**20} MiB came"
                self._give_up(reason)
                raise httpx2.ReadError(reason)
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()


def proxy_for(url: str) -> str | None:
    """The environment's proxy for this address. httpx would set up all of them, and fail on one that is unused."""
    parts, proxies = urlsplit(url), getproxies()
    host = parts.hostname or ""
    exempt = ("127.0.0.0/8", "::1", *proxies.get("no", "").split(","))
    if host == "localhost" or proxy_bypass(parts.netloc.rpartition("@")[2]) or any(_is_in(host, one) for one in exempt):
        return None
    proxy = proxies.get(parts.scheme) or proxies.get("all")
    # Desktops write SOCKS 5 as socks://.
    return proxy and re.sub(r"^socks://", "socks5://", proxy if "://" in proxy else f"http://{proxy}")


def _is_in(host: str, network: str) -> bool:
    try:
        return ipaddress.ip_address(host) in ipaddress.ip_network(network.strip(), strict=False)
    except ValueError:
        return False
