"""Take the connections of one job, outside its sandbox: end TLS, read HTTP, and ask a service for each answer.

The job's end is `execution/guest/routing.py`. Each connection opens with one line of JSON, which says where it was
meant to go, or that a tool call begins.
"""

import functools
import http.client
import json
import re
import selectors
import socket
import ssl
import threading
from contextlib import suppress
from typing import Any, Protocol

import h11
import trustme

from mcpflow.recordings.messages import MAX_BODY_BYTES, ON_THE_WAY, Request, Response, plain_host
from mcpflow.wire.requests import Sent

_MAX_CONNECTIONS = 128
_TLS_HANDSHAKE = b"\x16"
_CHUNK = 1 << 16
_MAY_BE_HTTP = re.compile(rb"[A-Z]*$|[A-Z]+ (/|\*|\w+:|$)")


class Service(Protocol):
    """Stands for all outside services in one job."""

    patience: float | None
    """How long a connection may stay silent before its protocol is taken to be one where the server speaks first."""
    log: list[tuple[int, Sent]]
    """Each request, with the number of the tool calls that had begun."""

    def begin(self, tool: str, arguments: dict[str, Any]) -> None: ...

    def answer(self, request: Request) -> Response: ...

    def refuse(self, target: str, reason: str) -> None:
        """A connection is closed with no answer."""


@functools.cache
def _authority() -> trustme.CA:
    return trustme.CA()


def certificate() -> str:
    """Of the authority that this process vouches with. Its key never leaves the memory."""
    return _authority().cert_pem.bytes().decode()


@functools.lru_cache(maxsize=256)
def _context(host: str) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.set_alpn_protocols(["http/1.1"])
    _authority().issue_cert(
        *(("localhost", "127.0.0.1", "::1") if plain_host(host) == "localhost" else (host,))
    ).configure_cert(context)
    return context


class Listener:
    def __init__(self, listening: socket.socket, service: Service, *, announces_calls: bool) -> None:
        """`announces_calls` is false where mcpflow makes the calls, and so need not believe the job."""
        self._listening = listening
        self._service = service
        self._announces_calls = announces_calls
        self._reported = 0
        self._room = threading.Semaphore(_MAX_CONNECTIONS)
        self._closing, self._close = socket.socketpair()
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self) -> None:
        self._close.close()

    def _accept(self) -> None:
        with self._listening, self._closing, selectors.DefaultSelector() as selector:
            for source in (self._listening, self._closing):
                selector.register(source, selectors.EVENT_READ)
            while all(key.fileobj is self._listening for key, _ in selector.select()):
                with suppress(OSError):
                    connection, _ = self._listening.accept()
                    if self._room.acquire(timeout=5):
                        threading.Thread(target=self._serve, args=(connection,), daemon=True).start()
                    else:
                        connection.close()

    def _serve(self, connection: socket.socket) -> None:
        # All that arrives may be the work of a model's code.
        with connection, suppress(OSError, ValueError, LookupError, TypeError, RecursionError):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            opening = _opening(connection)
            if "to" in opening:
                self._relay(connection, str(opening["to"][0]), int(opening["to"][1]))
            elif self._announces_calls:
                connection.sendall(self._effects_so_far())
                if opening["call"]:
                    self._service.begin(str(opening["call"][0]), dict(opening["call"][1]))
        self._room.release()

    def _effects_so_far(self) -> bytes:
        """Since the last time. The search for inputs tells mutants from the original by them."""
        new, self._reported = self._service.log[self._reported :], len(self._service.log)
        effects = [[one.method, one.url, one.content] for _, one in new if one.takes_effect or one.kind == "prompt"]
        return json.dumps({"requests": len(new), "effects": effects}).encode()

    def _relay(self, connection: socket.socket, host: str, port: int) -> None:
        target = f"{host}:{port}"
        connection.settimeout(self._service.patience)
        try:
            secure = connection.recv(1, socket.MSG_PEEK) == _TLS_HANDSHAKE
        except TimeoutError:
            self._service.refuse(target, "does not speak HTTP")
            return
        connection.settimeout(None)
        with _context(host).wrap_socket(connection, server_side=True) if secure else connection as stream:
            parser = h11.Connection(h11.SERVER)
            try:
                while request := _read(stream, parser, "https" if secure else "http"):
                    _write(stream, parser, self._service.answer(request), bodiless=request.method == "HEAD")
                    if parser.our_state is not h11.DONE:
                        break
                    parser.start_next_cycle()
            except _OutOfScopeError as problem:
                self._service.refuse(target, str(problem))
            except h11.RemoteProtocolError:
                self._service.refuse(target, "does not speak HTTP/1.1")


class _OutOfScopeError(Exception):
    pass


def _opening(connection: socket.socket) -> Any:
    """Read up to the end of the line and no further: what follows may be TLS."""
    line = bytearray()
    while not line.endswith(b"\n") and len(line) < MAX_BODY_BYTES:
        if not (waiting := connection.recv(_CHUNK, socket.MSG_PEEK)):
            break
        line += connection.recv(waiting.find(b"\n") + 1 or len(waiting))
    return json.loads(line)


def _read(stream: socket.socket, parser: h11.Connection, scheme: str) -> Request | None:
    head, body = None, bytearray()
    while not isinstance(event := parser.next_event(), h11.EndOfMessage | h11.ConnectionClosed):
        if event is h11.NEED_DATA:
            if parser.they_are_waiting_for_100_continue:
                stream.sendall(parser.send(h11.InformationalResponse(status_code=100, headers=[])))
            data = stream.recv(_CHUNK)
            # Another protocol may never send the empty line that the parser waits for.
            if head is None and not parser.trailing_data[0] and not _MAY_BE_HTTP.match(data):
                raise _OutOfScopeError("does not speak HTTP")
            parser.receive_data(data)
        elif isinstance(event, h11.Request):
            head = event
        elif isinstance(event, h11.Data):
            body += event.data
            if len(body) > MAX_BODY_BYTES:
                raise _OutOfScopeError(f"was sent a body over the limit of {MAX_BODY_BYTES >> 20} MiB")
    if head is None:
        return None
    headers = {name.decode(): value.decode("latin-1") for name, value in head.headers}
    if "upgrade" in headers or head.method in (b"PRI", b"CONNECT"):
        raise _OutOfScopeError(f"was asked for {headers.get('upgrade', 'HTTP/2 or a tunnel')}, and not for plain HTTP")
    url = f"{scheme}://{headers.get('host', '')}{head.target.decode()}"
    if not head.target.startswith(b"/"):
        raise _OutOfScopeError("is used as a proxy")
    return Request(method=head.method.decode(), url=url, headers=headers, body=bytes(body))


def _write(stream: socket.socket, parser: h11.Connection, response: Response, *, bodiless: bool) -> None:
    body = b"" if bodiless or response.status in (204, 304) else response.body
    kept = {name: value for name, value in response.headers.items() if not ON_THE_WAY.fullmatch(name)}
    length = response.headers.get("content-length", "0") if bodiless else str(len(body))
    headers = [
        (name.encode(), value.encode("latin-1", "replace"))
        for name, value in (kept | {"content-length": length}).items()
    ]
    reason = http.client.responses.get(response.status, "")
    head = parser.send(h11.Response(status_code=response.status, headers=headers, reason=reason))
    stream.sendall(head + (parser.send(h11.Data(data=body)) if body else b"") + parser.send(h11.EndOfMessage()))
