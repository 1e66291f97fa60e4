"""Lead a program's connections to mcpflow, which answers from a recording, and note where else it tried to go.

This only shows the way, and guards nothing: the sandbox does. Without a sandbox, it is what keeps a project from
repeating its requests to a real service. The ports that the job itself has opened are reached as usual.
"""

from __future__ import annotations

import _socket
import contextlib
import errno
import ipaddress
import json
import os
import socket
import ssl
from typing import Any

VARIABLE = "MCPFLOW_ROUTES"
TRIED = "tried"
SITE = os.path.join(os.path.dirname(__file__), "site")
_FIRST_STAND_IN = ipaddress.IPv4Address("198.18.0.1")
_BUNDLE_BYTES = 100_000


def install(routes: dict[str, Any]) -> None:
    """See `orders.Routes`. A Python that the program starts installs the same, by way of `site/sitecustomize.py`."""
    router = _Router(routes)
    overrides = {"bind": router.bind, "connect": router.connect, "connect_ex": router.connect_ex}
    for name, method in overrides.items():
        setattr(socket.socket, name, lambda handle, address, method=method: method(handle, address))
    vars(socket)["getaddrinfo"] = router.getaddrinfo
    if routes["port"]:
        _trust(routes["authority"])
    if routes["port"] or not routes["closed"]:
        os.environ[VARIABLE] = json.dumps(routes)
        if SITE not in (path := os.environ.get("PYTHONPATH", "")):
            os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [path, SITE]))


def announce(call: tuple[str, Any] | None) -> Any:
    """Tell mcpflow that a tool call begins. Gives what was sent since the last time, or None with no recording."""
    if not (port := json.loads(os.environ.get(VARIABLE, "{}")).get("port")):
        return None
    with contextlib.closing(_open(port, {"call": call})) as connection:
        return json.loads(b"".join(iter(lambda: connection.recv(1 << 16), b"")))


def _open(port: int, opening: dict[str, Any]) -> _socket.socket:
    connection = _socket.socket()
    connection.settimeout(None)
    connection.connect(("127.0.0.1", port))
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    connection.sendall(json.dumps(opening).encode() + b"\n")
    return connection


def _is_local(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host in ("", "localhost", socket.gethostname())
    return address.is_loopback or address.is_unspecified


def _is_tcp(handle: socket.socket) -> bool:
    return handle.family in (socket.AF_INET, socket.AF_INET6) and handle.type == socket.SOCK_STREAM


class _Router:
    def __init__(self, routes: dict[str, Any]) -> None:
        self._routes = routes
        self._names: list[str] = []
        """Each stands for the address at its place after `_FIRST_STAND_IN`."""

    def getaddrinfo(self, host: Any, port: Any, family: int = 0, type: int = 0, proto: int = 0, flags: int = 0) -> Any:
        name = host.decode() if isinstance(host, bytes) else host or ""
        if not _is_local(name) and not _is_numeric(name) and not flags & socket.AI_NUMERICHOST:
            if not self._routes["port"] or name.endswith(".invalid"):
                self._note(name, port)
                raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
            if name not in self._names:
                self._names.append(name)
            host, family, flags = str(_FIRST_STAND_IN + self._names.index(name)), socket.AF_INET, 0
        found = _socket.getaddrinfo(host, port, family, type, proto, flags)
        return [(socket.AddressFamily(one[0]), socket.SocketKind(one[1]), *one[2:]) for one in found]

    def bind(self, handle: socket.socket, address: Any) -> None:
        _socket.socket.bind(handle, address)
        if _is_tcp(handle):
            self._claim(address[1], handle.getsockname()[1])

    def connect(self, handle: socket.socket, address: Any) -> None:
        if not _is_tcp(handle) or self._is_own(*address[:2]):
            _socket.socket.connect(handle, address)
            return
        host, port = self._name_of(address[0]), address[1]
        listed = self._routes["local_ports"]
        if not self._routes["port"] or (_is_local(host) and port not in listed and 0 not in listed):
            self._note(host, port)
            code = errno.ECONNREFUSED if _is_local(host) else errno.ENETUNREACH
            raise OSError(code, os.strerror(code))
        with contextlib.closing(_open(self._routes["port"], {"to": [host, port]})) as connection:
            connection.setblocking(handle.gettimeout() is None)
            os.dup2(connection.fileno(), handle.fileno(), inheritable=False)

    def connect_ex(self, handle: socket.socket, address: Any) -> int:
        try:
            self.connect(handle, address)
        except OSError as problem:
            return problem.errno or errno.EAGAIN
        return 0

    def _name_of(self, host: str) -> str:
        return {str(_FIRST_STAND_IN + place): name for place, name in enumerate(self._names)}.get(host, host)

    def _is_own(self, host: str, port: int) -> bool:
        if not _is_local(host):
            return False
        if os.path.exists(os.path.join(self._routes["folder"], str(port))):
            return True
        if self._routes["closed"]:  # whatever answers is the job's, though no Python opened the port
            with (
                contextlib.suppress(OSError),
                contextlib.closing(_socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)) as probe,
            ):
                probe.connect((host, port))
                self._claim(port)
                return True
        return False

    def _claim(self, *ports: int) -> None:
        for port in ports:
            self._append(str(port), "")

    def _note(self, host: str, port: Any) -> None:
        self._append(TRIED, f"{host} {port or 0}\n")

    def _append(self, name: str, text: str) -> None:
        with contextlib.suppress(OSError):
            os.makedirs(self._routes["folder"], exist_ok=True)
            with open(os.path.join(self._routes["folder"], name), "a") as file:
                file.write(text)


def _is_numeric(host: str) -> bool:
    return ":" in host or host.replace(".", "").isdigit()


def _trust(authority: str) -> None:
    """Every client ends in one of two methods, whenever and however it has made its context."""
    context: Any = ssl.SSLContext
    load = context.__base__.load_verify_locations

    def trusting(wrap: Any) -> Any:
        def wrapped(self: Any, *arguments: Any, **options: Any) -> Any:
            if not vars(self).get("_trusts_mcpflow"):
                load(self, cadata=authority)
                self._trusts_mcpflow = True
            return wrap(self, *arguments, **options)

        return wrapped

    def load_unless_public(self: Any, cafile: Any = None, capath: Any = None, cadata: Any = None) -> None:
        if not cafile or os.path.getsize(cafile) < _BUNDLE_BYTES:
            load(self, cafile, capath, cadata)

    context.wrap_socket, context.wrap_bio = trusting(context.wrap_socket), trusting(context.wrap_bio)
    # No public host can be reached, and reading the public authorities takes longer than ten requests.
    context.load_verify_locations, context.set_default_verify_paths = load_unless_public, lambda _: None
