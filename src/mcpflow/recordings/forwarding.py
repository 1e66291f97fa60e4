"""Pass one workflow's requests on to the hosts that are allowed, and keep what is said. Only this reaches a service."""

import re
import shlex
from collections.abc import Sequence
from contextlib import closing, suppress
from typing import Any
from urllib.parse import urlsplit

import httpx2

from mcpflow.errors import ConfigError
from mcpflow.recordings import llm
from mcpflow.recordings.messages import (
    MAX_BODY_BYTES,
    MAX_REQUESTS,
    ON_THE_WAY,
    Exchange,
    Request,
    Response,
    ToolCall,
    plain_host,
)
from mcpflow.recordings.streams import from_events
from mcpflow.wire.requests import Sent

OUT_OF_SCOPE = "Only HTTP and HTTPS from Python can be recorded: no gRPC, WebSocket, database or pinned certificate."

Host = tuple[str, int]
"""A name and a port. 0 is any."""


def read_host(text: str) -> Host:
    with suppress(ValueError):
        url = urlsplit(text.strip() if "://" in text else f"//{text.strip()}")
        if url.hostname and re.fullmatch(r"[\w.:-]+", url.hostname) and not url.username:
            return plain_host(url.hostname), url.port or 0
    raise ConfigError("--allow-host takes one host each time, with or without a port, such as api.example.com:8443.")


def allow_flags(hosts: Sequence[Host]) -> str:
    return " ".join(f"--allow-host {shlex.quote(show_host(host))}" for host in hosts)


def show_host(host: Host) -> str:
    name = f"[{host[0]}]" if ":" in host[0] else host[0]
    return name if host[1] in (0, 80, 443) else f"{name}:{host[1]}"


class Forwarder:
    patience: float | None = 5.0

    def __init__(self, allowed: Sequence[Host], timeout: float) -> None:
        self.log: list[tuple[int, Sent]] = []
        self.calls: list[ToolCall] = []
        self.exchanges: list[Exchange] = []
        self.problem = ""
        """The first thing that cannot be recorded. Nothing is sent after it."""
        self._allowed = allowed
        self._client = httpx2.Client(timeout=timeout)

    def close(self) -> None:
        self._client.close()

    def allows(self, host: str, port: int) -> bool:
        return any(name == plain_host(host) and number in (0, port) for name, number in self._allowed)

    def begin(self, tool: str, arguments: dict[str, Any]) -> None:
        self.calls.append(ToolCall(tool, arguments))

    def refuse(self, target: str, reason: str) -> None:
        advice = "Have the workflow send less." if "limit" in reason else OUT_OF_SCOPE
        self.problem = self.problem or f"{target} {reason}. {advice}"

    def answer(self, request: Request) -> Response:
        _, host, port = request.origin
        call = len(self.calls) - 1 if self.calls else None
        if not self.allows(host, port):
            name = urlsplit(request.url).hostname or host
            self.problem = self.problem or not_allowed([(name, port)])
        elif len(self.exchanges) >= MAX_REQUESTS:
            self.problem = (
                self.problem or f"it made more than the limit of {MAX_REQUESTS:,} requests. Have it make fewer."
            )
        if not self.problem:
            try:
                response = self._send(request)
                self.exchanges.append(Exchange(request=request, response=_whole(request, response), call=call))
                return response
            except (httpx2.HTTPError, httpx2.InvalidURL, _UnfitError) as problem:
                cause = (
                    problem
                    if isinstance(problem, _UnfitError)
                    else f"failed ({problem or type(problem).__name__}). Check the service"
                )
                self.problem = self.problem or f"{request.method} {request.address} {cause}."
        return Response.of(403, {"error": "mcpflow has stopped recording"})

    def _send(self, request: Request) -> Response:
        headers = {
            name.encode(): value.encode("latin-1")
            for name, value in request.headers.items()
            if not ON_THE_WAY.fullmatch(name)
        }
        if "content-encoding" in request.headers:
            raise _UnfitError("has a compressed body, in which a secret could not be found. Send it plain")
        # Not `client.request`, which would add cookies and headers of its own.
        outgoing = httpx2.Request(
            request.method,
            request.url,
            headers=headers,
            content=request.body,
            extensions={"timeout": self._client.timeout.as_dict()},
        )
        with closing(self._client.send(outgoing, stream=True, auth=None)) as incoming:
            body = bytearray()
            for chunk in incoming.iter_bytes():
                body += chunk
                if len(body) > MAX_BODY_BYTES:
                    raise _UnfitError(
                        f"gave a body over the limit of {MAX_BODY_BYTES >> 20} MiB. Have the workflow fetch less"
                    )
            incoming.headers.encoding = "latin-1"
            kept = {
                name: value
                for name, value in incoming.headers.items()
                if not ON_THE_WAY.fullmatch(name) or (name, request.method) == ("content-length", "HEAD")
            }
            return Response(status=incoming.status_code, headers=kept, body=bytes(body))


class _UnfitError(Exception):
    pass


def not_allowed(hosts: Sequence[Host]) -> str:
    return (
        f"it tried to reach {', '.join(map(show_host, hosts))}, which is not allowed. If that is meant, add "
        f"{allow_flags(hosts)}."
    )


def _whole(request: Request, response: Response) -> Response:
    """In a stream, a secret could also be split between two events."""
    if not llm.is_prompt(request) or "event-stream" not in response.headers.get("content-type", ""):
        return response
    try:
        return Response.of(response.status, from_events(llm.api_of(request), response.body))
    except (LookupError, TypeError, AttributeError):
        raise _UnfitError("gave a stream that is not a whole reply. Check the service") from None
