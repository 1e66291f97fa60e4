"""The keeper of one job: it starts the programs, stands between a workflow and its servers, and ends them all.

It runs no project code and passes bytes on unread, so what it reports cannot be changed by what it watches.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
import json
import os
import signal
import socket
import time
import traceback
from collections.abc import Callable
from typing import NoReturn

from . import containment, linux, namespaces, process_tree, program
from .commands import server_environment
from .frames import Decoder, Frame, Kind
from .meter import Meter
from .orders import Order, Program
from .streams import Loop, Outlet
from .supervisor import Supervisor

TICK_SECONDS = 0.1
SERVER_EXIT_SECONDS = 2.0
"""How long a server may outlast its workflow, to save its state."""


def keep(channel: socket.socket) -> NoReturn:
    try:
        decoder, frames = Decoder(), list[Frame]()
        while not frames and (data := channel.recv(1 << 16)):
            frames = decoder.feed(data)
        if frames:
            _Keeper(channel, Order.decode(frames[0].data), decoder).run(frames[1:])
    except BaseException:
        channel.setblocking(True)
        channel.sendall(Frame(Kind.FAULT, traceback.format_exc().encode()).encode())
    finally:
        os._exit(0)


class _Keeper:
    def __init__(self, channel: socket.socket, order: Order, decoder: Decoder) -> None:
        self._channel = channel
        self._order = order
        self._decoder = decoder
        self._loop = Loop()
        self._reports = Outlet(self._loop, os.dup(channel.fileno()))
        self._meter = Meter(order.limits, order.sandbox)
        self._supervisor = Supervisor(order.sandbox.writable if order.sandbox else [])
        self._running: dict[int, Callable[[int], None]] = {}
        self._began = time.monotonic()
        self._server_numbers = itertools.count(1)
        self._output = 0
        self._exit_status: int | None = None
        self._exited_at = 0.0
        self._dismissed = False
        self._read_stderr: Callable[[], None] = lambda: None
        self._breach: str | None = None

    def run(self, early_frames: list[Frame]) -> None:
        self._settle_in()
        self._listen()
        try:
            self._start_main_program()
            self._obey(early_frames)
            self._loop.read(os.dup(self._channel.fileno()), self._receive)
            self._watch()
        finally:
            for leader in self._running:
                process_tree.kill_group(leader)
            process_tree.end_descendants()
        drained_by = time.monotonic() + 1
        while self._loop.turn(0) and time.monotonic() < drained_by:
            pass
        if self._breach:
            self._report(Kind.OVER_LIMIT, self._breach.encode())
        elif self._exit_status is not None:
            self._report(Kind.EXITED, b"%d" % self._exit_status)
        while self._reports.waiting:
            self._loop.turn(1)
        # Said at once, since unmapping the libraries makes our exit slow.
        with contextlib.suppress(OSError):
            self._channel.shutdown(socket.SHUT_RDWR)

    def _settle_in(self) -> None:
        sandbox = self._order.sandbox
        if sandbox and sandbox.mechanisms.namespaces:
            namespaces.isolate(sandbox, self._order.limits)
        with contextlib.suppress(OSError):
            linux.adopt_orphans()
        # Process 1 is deaf only to the signals that it has no handler for.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        woken, wake = os.pipe()
        os.set_blocking(wake, False)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        self._loop.read(woken, lambda _: self._reap())

    def _listen(self) -> None:
        """A socket stays in the network that it was made in, whoever holds it."""
        main = self._order.program
        if main.routes and main.routes.authority:
            listening = socket.create_server(("127.0.0.1", 0), backlog=512)
            self._supervisor.offer(listening)
            socket.send_fds(self._channel, [Frame(Kind.LISTENING).encode()], [listening.fileno()])
            routes = main.routes._replace(port=listening.getsockname()[1])
            self._order = self._order._replace(program=main._replace(routes=routes))

    def _watch(self) -> None:
        next_tick = time.monotonic() + TICK_SECONDS
        while not (self._dismissed or self._breach or self._is_over()):
            self._loop.turn(next_tick - time.monotonic())
            if time.monotonic() >= next_tick:
                self._meter.take_reading()
                if not self._reports.waiting:
                    self._report(Kind.TICK, b"%f %f" % (time.monotonic(), self._meter.seconds))
                self._breach = self._breach or self._meter.breach()
                next_tick = time.monotonic() + TICK_SECONDS

    def _is_over(self) -> bool:
        if self._exit_status is None:
            return False
        return not self._running or self._meter.seconds > self._exited_at + SERVER_EXIT_SECONDS

    def _report(self, kind: Kind, data: bytes = b"", server: int = 0) -> None:
        self._reports.write(Frame(kind, data, server).encode())

    def _receive(self, data: bytes) -> None:
        self._dismissed = not data
        self._obey(self._decoder.feed(data))

    def _obey(self, frames: list[Frame]) -> None:
        for frame in frames:
            self._output = 0
            self._input.write(frame.data)

    def _copy(self, source: int, kind: Kind, server: int = 0, onward: Outlet | None = None) -> None:
        """Report what is written to `source`, and pass it on."""

        def receive(data: bytes) -> None:
            self._output += len(data)
            if self._output > self._order.limits.output_mb * 2**20:
                self._breach = f"it wrote more than {self._order.limits.output_mb} MB of output"
            elif data:
                if kind is Kind.STDOUT:  # what was logged before a reply must arrive before it
                    self._read_stderr()
                self._report(kind, data, server)
                if onward:
                    onward.write(data)
            elif onward:
                onward.end()

        read = self._loop.read(source, receive)
        if kind is Kind.STDERR:
            self._read_stderr = read

    def _pipe_to(self, kind: Kind, server: int = 0, onward: Outlet | None = None) -> int:
        source, sink = os.pipe()
        self._copy(source, kind, server, onward)
        return sink

    def _start_main_program(self) -> None:
        main = self._order.program
        stdin, feed = os.pipe()
        self._input = Outlet(self._loop, feed)
        descriptors = [stdin, self._pipe_to(Kind.STDOUT), self._pipe_to(Kind.STDERR)]
        if main.role in ("workflow", "script"):
            descriptors.append(self._pipe_to(Kind.RECORDS))
            if not main.relayed:
                self._input.end()
        if main.role == "workflow":
            requests, theirs = socket.socketpair()
            descriptors.append(theirs.detach())
            self._loop.watch(requests.fileno(), functools.partial(self._start_server, requests))

        def exited(status: int) -> None:
            self._exit_status, self._exited_at = status, self._meter.seconds

        self._running[self._spawn(main, descriptors)] = exited
        self._report(Kind.STARTED)

    def _start_server(self, requests: socket.socket) -> None:
        """Start the server that the workflow asks for. See `recording.py` for the other side."""
        _, descriptors, _, _ = socket.recv_fds(requests, 1, 5)
        if len(descriptors) != 5 or self._dismissed or self._exit_status is not None:
            self._loop.forget(requests.fileno())
            return
        from_client, to_client, stderr, lifeline, request = descriptors
        command = os.pread(request, 1 << 20, 0)
        os.close(request)
        argv, cwd, env = json.loads(command)
        main = self._order.program
        clock = main.clock if main.clock is None or main.paced else main.clock + time.monotonic() - self._began
        env = server_environment(env, self._order.server_env)
        number = next(self._server_numbers)
        self._report(Kind.SERVER_STARTED, command, number)

        stdin, feed = os.pipe()
        self._copy(from_client, Kind.TO_SERVER, number, Outlet(self._loop, feed))
        stdout = self._pipe_to(Kind.FROM_SERVER, number, Outlet(self._loop, to_client))
        server = self._spawn(
            main._replace(role="server", argv=argv, cwd=cwd, env=env, clock=clock), [stdin, stdout, stderr]
        )
        stand_in = Outlet(self._loop, os.dup(lifeline))

        def exited(status: int) -> None:
            self._report(Kind.SERVER_EXITED, b"%d" % status, number)
            stand_in.write(b"%d\n" % (status if status >= 0 else 128 - status))
            stand_in.end()

        def stand_in_ended(data: bytes) -> None:
            if not data and server in self._running:
                process_tree.kill_group(server)

        self._running[server] = exited
        self._loop.read(lifeline, stand_in_ended)

    def _spawn(self, what: Program, descriptors: list[int]) -> int:
        """Fork a contained program, whose descriptors from 0 upward are `descriptors`. Takes them over."""
        ours, theirs = socket.socketpair()
        child = os.fork()
        if not child:
            self._become(what, descriptors, theirs)
        theirs.close()
        for descriptor in descriptors:
            os.close(descriptor)
        with ours:
            answer, listeners, _, _ = socket.recv_fds(ours, 1 << 16, 1)
        if answer != b".":
            raise RuntimeError(f"the sandbox could not be set up: {answer.decode()}")
        for listener in listeners:
            self._loop.watch(listener, functools.partial(self._supervise, listener))
        return child

    def _become(self, what: Program, descriptors: list[int], keeper: socket.socket) -> NoReturn:
        try:
            os.setsid()
            signal.set_wakeup_fd(-1)
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            signal.signal(signal.SIGINT, signal.default_int_handler)
            sandbox = self._order.sandbox
            listener = containment.contain(sandbox, self._order.limits, what.role) if sandbox else None
            socket.send_fds(keeper, [b"."], [] if listener is None else [listener])
            program.become(what, descriptors, self._order.warm)
        except BaseException as problem:
            keeper.sendall(repr(problem).encode())
        finally:
            os._exit(1)

    def _supervise(self, listener: int) -> None:
        if not self._supervisor.answer(listener):
            self._loop.close(listener)

    def _reap(self) -> None:
        with contextlib.suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if exited := self._running.pop(ended[0], None):
                    # Its children would hold its pipes open, and leave a client waiting for an answer.
                    process_tree.kill_group(ended[0])
                    exited(os.waitstatus_to_exitcode(ended[1]))
