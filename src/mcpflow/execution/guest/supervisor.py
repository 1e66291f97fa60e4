"""Where there are no namespaces, answer a program's `bind`, `connect`, `kill` and a few calls on files.

The job gets a loopback network of its own: every port that it binds is really a free port on loopback, and it can
connect to those ports alone. The keeper makes each socket itself and swaps it in, because a program could change an
address between a check and the real call.
"""

from __future__ import annotations

import contextlib
import ctypes
import errno
import fcntl
import ipaddress
import os
import select
import socket
import struct

from . import process_tree
from .file_calls import CHANGING, MOVING, FileCall
from .syscalls import NUMBERS

_RECEIVE, _RESPOND, _ADD_DESCRIPTOR = 0xC0502100, 0xC0182101, 0x40182103
_REQUEST = struct.Struct("QIIiIQ6Q")
_CARRY_ON, _AT_THIS_NUMBER = 1, 1
_FILE_CALLS = {NUMBERS[name]: name for name in (*CHANGING, *MOVING) if name in NUMBERS}
_MAX_PORTS = 256
_CONNECT_SECONDS = 1.0


class Supervisor:
    def __init__(self, writable: list[str]) -> None:
        self._writable = tuple(folder + os.sep for folder in writable)
        # The sockets stay open until the job ends, so that no other program can come to own their ports.
        self._bound: list[socket.socket] = []
        self._ports: dict[tuple[int, int], socket.socket] = {}

    def offer(self, listening: socket.socket) -> None:
        """Let the job connect to a port of the keeper's."""
        self._ports[listening.family, listening.getsockname()[1]] = listening

    def answer(self, listener: int, *, wait: bool = False) -> bool:
        """Answer one call. False once no process is left to make any."""
        poll = select.poll()
        poll.register(listener, select.POLLIN)
        events = sum(mask for _, mask in poll.poll(5000 if wait else 0))
        if events & select.POLLIN:
            with contextlib.suppress(FileNotFoundError):  # the caller was interrupted, or has died
                self._answer(listener)
        return not events & select.POLLHUP

    def _answer(self, listener: int) -> None:
        request = bytearray(_REQUEST.size)
        fcntl.ioctl(listener, _RECEIVE, request)
        ticket, caller, _, number, _, _, *words = _REQUEST.unpack(request)
        first, second, third = ctypes.c_int(words[0]).value, words[1], words[2]
        error = flags = 0
        try:
            if number in (NUMBERS["bind"], NUMBERS["connect"]):
                with self._socket(caller, number == NUMBERS["bind"], second, third) as made:
                    _swap_in(listener, ticket, caller, first, made)
            elif number in _FILE_CALLS:
                FileCall(caller, self._writable).make(_FILE_CALLS[number], words)
            elif _is_in_job(first):
                flags = _CARRY_ON
            else:
                error = errno.EPERM
        except OSError as problem:
            error = problem.errno or errno.ETIMEDOUT
        except (ValueError, OverflowError, struct.error):
            error = errno.EINVAL
        fcntl.ioctl(listener, _RESPOND, struct.pack("QqiI", ticket, 0, -error, flags))

    def _socket(self, caller: int, binding: bool, pointer: int, length: int) -> socket.socket:
        with open(f"/proc/{caller}/mem", "rb", buffering=0) as memory:
            address = os.pread(memory.fileno(), min(length & 0xFFFFFFFF, 128), pointer)
        (family,) = struct.unpack_from("H", address)
        if family == socket.AF_UNIX:
            path = os.path.join(f"/proc/{caller}/cwd", os.fsdecode(address[2:].partition(b"\0")[0]))
            return self._unix_socket(path, binding)
        host = ipaddress.ip_address(address[4:8] if family == socket.AF_INET else address[8:24])
        (port,) = struct.unpack_from("!H", address, 2)
        if not (host.is_loopback or host.is_unspecified):
            raise OSError(errno.EADDRNOTAVAIL if binding else errno.ENETUNREACH, "outside the job")
        return self._bind(family, port) if binding else self._connect(family, port)

    def _bind(self, family: int, port: int) -> socket.socket:
        if len(self._bound) >= _MAX_PORTS:
            raise OSError(errno.EADDRINUSE, "too many ports")
        made = socket.socket(family)
        made.bind(("127.0.0.1" if family == socket.AF_INET else "::1", 0))
        self._bound.append(made)
        self._ports[family, port] = self._ports[family, made.getsockname()[1]] = made
        return made.dup()

    def _connect(self, family: int, port: int) -> socket.socket:
        if not port or (family, port) not in self._ports:
            raise OSError(errno.ECONNREFUSED, "not a port of the job")
        return socket.create_connection(self._ports[family, port].getsockname()[:2], _CONNECT_SECONDS)

    def _unix_socket(self, path: str, binding: bool) -> socket.socket:
        # Going through a descriptor pins down what was checked, whatever happens to the links on the way.
        handle = os.open(os.path.dirname(path) if binding else path, os.O_PATH)
        try:
            pinned = f"/proc/self/fd/{handle}"
            if not (os.readlink(pinned) + os.sep).startswith(self._writable):
                raise OSError(errno.EACCES, "outside the job")
            with socket.socket(socket.AF_UNIX) as made:
                made.settimeout(_CONNECT_SECONDS)
                if binding:
                    made.bind(os.path.join(pinned, os.path.basename(path)))
                else:
                    made.connect(pinned)
                return made.dup()
        finally:
            os.close(handle)


def _swap_in(listener: int, ticket: int, caller: int, number: int, made: socket.socket) -> None:
    with open(f"/proc/{caller}/fdinfo/{number}") as info:
        flags = next(int(line.split()[1], 8) for line in info if line.startswith("flags:"))
    os.set_blocking(made.fileno(), not flags & os.O_NONBLOCK)
    swap = struct.pack("QIIII", ticket, _AT_THIS_NUMBER, made.fileno(), number, flags & os.O_CLOEXEC)
    fcntl.ioctl(listener, _ADD_DESCRIPTOR, swap)


def _is_in_job(target: int) -> bool:
    """Whether a signal's target, a process, a thread or a group, is the job's. Programs lead their own sessions."""
    return target == 0 or any(abs(target) in process_tree.threads(member) for member in process_tree.descendants())
