"""Measure what a job's processes use together: time, memory, tasks and disk."""

from __future__ import annotations

import contextlib
import os
import stat
import time

from .orders import Limits, Sandbox
from .process_tree import descendants, numbered_entries, read, threads

_MB = 2**20
_PAGE = os.sysconf("SC_PAGE_SIZE")
_DISK_CHECK_SECONDS = 0.25


class Meter:
    def __init__(self, limits: Limits, sandbox: Sandbox | None) -> None:
        self._limits = limits
        self._sandbox = sandbox
        self._last_reading = time.monotonic()
        self._next_disk_check = self._last_reading + _DISK_CHECK_SECONDS
        self._schedules: dict[int, tuple[int, int]] = {}
        self._owed = 0.0
        self._tasks: dict[int, list[int]] = {}
        self.seconds = 0.0
        """The time that has passed, less what the job spent waiting for a CPU."""

    def take_reading(self) -> None:
        self._tasks = {process: threads(process) for process in descendants(most=self._limits.tasks)}
        ran, waited = self._scheduling()
        now = time.monotonic()
        passed, self._last_reading = now - self._last_reading, now
        # Time on a CPU always counts, or busy threads would excuse each other. The kernel reports a wait only when
        # it is over, so what does not fit into this reading is taken off the next.
        self._owed += waited
        excused = min(self._owed, max(passed - ran, 0))
        self._owed = min(self._owed - excused, 1.0)
        self.seconds += passed - excused

    def _scheduling(self) -> tuple[float, float]:
        """The seconds on a CPU, and in the queue for one, since the last reading."""
        before, self._schedules = self._schedules, {}
        ran = waited = 0
        for process, members in self._tasks.items():
            for thread in members:
                if fields := read(f"/proc/{process}/task/{thread}/schedstat").split():
                    self._schedules[thread] = running, queueing = int(fields[0]), int(fields[1])
                    ran += max(running - before.get(thread, (0, 0))[0], 0)
                    waited += max(queueing - before.get(thread, (0, 0))[1], 0)
        return ran / 1e9, waited / 1e9

    def breach(self) -> str | None:
        """The limit that the job was over at the last reading, as a reason for ending it."""
        if self._sandbox is None:
            return None
        limits = self._limits
        if sum(map(len, self._tasks.values())) > limits.tasks:
            return f"it started more than {limits.tasks} processes and threads"
        # Forks share pages, so the quick sum overstates; the exact one is slow.
        if all(sum(map(size, self._tasks)) > limits.memory_mb * _MB for size in (_resident, _share_of_memory)):
            return f"it used more than {limits.memory_mb} MB of memory (sandbox.memory_mb)"
        if (started := time.monotonic()) < self._next_disk_check:
            return None
        reason = self._disk_breach(self._sandbox.writable)
        self._next_disk_check = started + max(_DISK_CHECK_SECONDS, 5 * (time.monotonic() - started))
        return reason

    def _disk_breach(self, roots: list[str]) -> str | None:
        used, count, folders = self._deleted_but_open(), 0, list(roots)
        while folders:
            try:
                with os.scandir(folders.pop()) as entries:
                    for entry in entries:
                        count += 1
                        if count > self._limits.files:
                            return "it made too many files"
                        used += entry.stat(follow_symlinks=False).st_blocks * 512
                        if entry.is_dir(follow_symlinks=False):
                            folders.append(entry.path)
            except (FileNotFoundError, NotADirectoryError):
                continue
            except OSError:
                return "it made a folder whose size cannot be measured"
        return "it used too much disk space" if used > self._limits.disk_mb * _MB else None

    def _deleted_but_open(self) -> int:
        sizes = {}
        for process in self._tasks:
            for descriptor in numbered_entries(f"/proc/{process}/fd"):
                with contextlib.suppress(OSError):
                    status = os.stat(f"/proc/{process}/fd/{descriptor}")
                    if stat.S_ISREG(status.st_mode) and not status.st_nlink:
                        sizes[status.st_dev, status.st_ino] = status.st_blocks * 512
        return sum(sizes.values())


def _resident(process: int) -> int:
    fields = read(f"/proc/{process}/statm").split()
    return int(fields[1]) * _PAGE if fields else 0


def _share_of_memory(process: int) -> int:
    _, found, rest = read(f"/proc/{process}/smaps_rollup").partition(b"\nPss:")
    return int(rest.split()[0]) * 1024 if found else _resident(process)
