"""mcpflow's end of one job: a contained program, and what its keeper reports."""

import contextlib
import os
import signal
import socket
import time
from collections import deque
from collections.abc import Sequence

from mcpflow.errors import ExecutionError
from mcpflow.execution.environments import CLOSED
from mcpflow.execution.guest.frames import Decoder, Frame, Kind
from mcpflow.execution.guest.orders import Order
from mcpflow.execution.workers import WorkerKind, Workers
from mcpflow.recordings.listener import Listener, Service

# A keeper reports ten times a second, but first its worker has to import the libraries.
_SILENCE_SECONDS = 600


class WorkerLostError(ExecutionError):
    """The job broke off for a reason outside it. Another try gets a new worker."""


class Job:
    """For one thread at a time."""

    def __init__(
        self, workers: Workers, kind: WorkerKind, libraries: Sequence[str], order: Order, service: Service | None = None
    ) -> None:
        """Returns once the program has started."""
        self.service = service
        """Answers its requests."""
        self._announces_calls = order.program.role in ("workflow", "script")
        self._listener: Listener | None = None
        self._workers = workers
        self._decoder = Decoder()
        self._frames: deque[Frame] = deque()
        try:
            self._channel = workers.connect(kind, libraries)
        except OSError as problem:
            raise ExecutionError(f"A worker cannot be started on {kind.python}: {problem.strerror}.") from None
        self._channel.settimeout(_SILENCE_SECONDS)
        try:
            self.send(Kind.JOB, order.encode())
            while self.receive().kind is not Kind.STARTED:
                pass
        except BaseException:
            self._release()
            raise

    def send(self, kind: Kind, data: bytes = b"") -> None:
        with contextlib.suppress(OSError):  # `receive` tells how the job ended
            self._channel.sendall(Frame(kind, data).encode())

    def receive(self) -> Frame:
        """The next report. The last is EXITED or OVER_LIMIT."""
        while not self._frames:
            if not self._read():
                if self._workers.closed:
                    raise ExecutionError(CLOSED)
                cause = self._workers.replace_owner(self._channel)
                raise WorkerLostError(f"A worker died{f' ({cause})' if cause else ''}. Run again.")
        frame = self._frames.popleft()
        if frame.kind is Kind.FAULT:
            cause = frame.data.decode(errors="replace").strip().rpartition("\n")[2]
            raise ExecutionError(f"A run could not be set up ({cause}). Check the machine's limits and free space.")
        return frame

    def end(self) -> list[Frame]:
        """End every process of the job, and wait until they are gone. Returns the reports that were still unread."""
        try:
            with contextlib.suppress(OSError):
                self._channel.shutdown(socket.SHUT_WR)
            while self._read():
                pass
        finally:
            self._release()
        return list(self._frames)

    def _release(self) -> None:
        self._workers.release(self._channel)
        if self._listener:
            self._listener.close()

    def _read(self) -> bool:
        try:
            data, descriptors, _, _ = socket.recv_fds(self._channel, 1 << 16, 1)
        except OSError:
            return False
        if descriptors and self.service:
            os.set_inheritable(descriptors[0], False)
            self._listener = Listener(
                socket.socket(fileno=descriptors[0]), self.service, announces_calls=self._announces_calls
            )
        self._frames += self._decoder.feed(data)
        return bool(data)


class Stopwatch:
    """Adds up a job's ticks from now on. They leave out the time that it waits for a CPU."""

    def __init__(self) -> None:
        self._started = time.monotonic()
        self._last: float | None = None
        self.charged = 0.0

    @property
    def wall(self) -> float:
        return time.monotonic() - self._started

    def tick(self, frame: Frame) -> float:
        """Returns the seconds that this tick adds."""
        stamp, seconds = map(float, frame.data.split())
        if stamp < self._started:
            return 0.0
        added = 0.0 if self._last is None else seconds - self._last
        self._last = seconds
        self.charged += added
        return added


class Transcript:
    """A program's output. Of a long one it keeps the start and the end."""

    KEPT_BYTES = 32_000

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self._head = bytearray()
        self._tail = bytearray()
        self._size = 0

    def add(self, data: bytes) -> None:
        room = self.KEPT_BYTES - len(self._head)
        self._head += data[:room]
        self._tail += data[room:]
        del self._tail[: -self.KEPT_BYTES]
        self._size += len(data)

    def __str__(self) -> str:
        left_out = self._size - len(self._head) - len(self._tail)
        gap = b"\n[%d bytes left out]\n" % left_out if left_out else b""
        return (self._head + gap + self._tail).decode(errors="replace")


def describe_exit(status: int) -> str:
    """How a process ended, to follow its name."""
    if status >= 0:
        return f"exited with status {status}"
    return f"was killed by signal {-status} ({signal.strsignal(-status)})"
