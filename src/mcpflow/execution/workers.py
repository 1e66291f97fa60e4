"""Start workers, hand them jobs, and release the ones that are idle."""

import contextlib
import json
import shutil
import socket
import subprocess
import tempfile
import threading
from collections.abc import Sequence
from pathlib import Path

from attrs import frozen

from mcpflow.errors import ExecutionError
from mcpflow.execution.environments import CLOSED
from mcpflow.execution.interpreters import base_variables, guest_command


@frozen(kw_only=True)
class WorkerKind:
    """What is fixed when a worker starts."""

    python: str
    hash_seed: int
    isolated: bool
    warm: bool


class _Worker:
    def __init__(self, kind: WorkerKind, scratch: Path) -> None:
        self.channels: set[socket.socket] = set()
        self._control, theirs = socket.socketpair()
        settings = json.dumps([theirs.fileno(), kind.isolated, kind.warm, str(scratch)])
        with theirs:
            # Pipes on all three, as a program will have: Python's stream objects remember what they were opened on.
            self._warden = subprocess.Popen(
                guest_command(kind.python, "worker", settings),
                env=base_variables(kind.python) | {"PYTHONHASHSEED": str(kind.hash_seed), "HOME": str(scratch)},
                cwd=scratch,
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )

    @property
    def pid(self) -> int:
        return self._warden.pid

    @property
    def is_alive(self) -> bool:
        return self._warden.poll() is None

    def connect(self, libraries: Sequence[str]) -> socket.socket:
        ours, theirs = socket.socketpair()
        with theirs, contextlib.suppress(ConnectionError):  # a dead worker shows as a channel that ends
            socket.send_fds(self._control, [" ".join(libraries).encode() + b" "], [theirs.fileno()])
        self.channels.add(ours)
        return ours

    def stop(self) -> str:
        """End the worker and all its jobs. Returns the last line that it printed."""
        for channel in self.channels:
            with contextlib.suppress(OSError):
                channel.shutdown(socket.SHUT_RDWR)
        try:
            output, _ = self._warden.communicate(b"goodbye", timeout=10)
        except subprocess.TimeoutExpired:
            self._warden.kill()
            output = b""
        self._control.close()
        return output.decode(errors="replace").strip().rpartition("\n")[2]


class Workers:
    """Safe from several threads."""

    def __init__(self, most_idle: int) -> None:
        self._most_idle = most_idle
        self._lock = threading.RLock()
        self._workers: dict[WorkerKind, _Worker] = {}  # the one used longest ago comes first
        self._scratch: Path | None = None
        self.closed = False

    @property
    def scratch(self) -> Path:
        """The folder of all workspaces. It goes with the workers, even when mcpflow is killed."""
        with self._lock:
            if self.closed:
                raise ExecutionError(CLOSED)
            if self._scratch is None:
                self._scratch = Path(tempfile.mkdtemp(prefix="mcpflow-")).resolve()
            return self._scratch

    def pids(self) -> list[int]:
        """The process at the top of each worker's tree."""
        with self._lock:
            return [worker.pid for worker in self._workers.values()]

    def start(self, kind: WorkerKind) -> None:
        """Have a worker of this kind, without waiting for it to warm up."""
        with self._lock:
            scratch = self.scratch
            worker = self._workers.pop(kind, None)
            if worker and not worker.is_alive:
                worker.stop()
                worker = None
            idle = [other for other, one in self._workers.items() if not one.channels]
            # Workers for other hash seeds serve a dataset's preparation only, so they go first.
            idle.sort(key=lambda other: other.hash_seed == 0)
            for other in idle[: max(len(idle) - self._most_idle, 0)]:
                self._workers.pop(other).stop()
            self._workers[kind] = worker or _Worker(kind, scratch)

    def connect(self, kind: WorkerKind, libraries: Sequence[str]) -> socket.socket:
        """A channel to a new keeper, forked once the worker has imported `libraries`. Give it back with `release`."""
        with self._lock:
            self.start(kind)
            return self._workers[kind].connect(libraries)

    def release(self, channel: socket.socket) -> None:
        with self._lock:
            for worker in self._workers.values():
                worker.channels.discard(channel)
            channel.close()

    def replace_owner(self, channel: socket.socket) -> str:
        """Give up the worker whose job broke off: it is dead or dying. Returns its last words."""
        with self._lock:
            owners = [kind for kind, worker in self._workers.items() if channel in worker.channels]
            return self._workers.pop(owners[0]).stop() if owners else ""

    def close(self) -> None:
        with self._lock:
            self.closed = True
            while self._workers:
                self._workers.popitem()[1].stop()
            if self._scratch:
                shutil.rmtree(self._scratch, ignore_errors=True)
