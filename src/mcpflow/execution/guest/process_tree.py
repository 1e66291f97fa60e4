"""Find and end the descendants of this process. Without /proc, none are found."""

import contextlib
import os
import signal
import time

_KILLED_AT_ONCE = 64
_KERNEL_LISTS_CHILDREN = os.path.exists("/proc/thread-self/children")


def read(path: str) -> bytes:
    """A file of /proc; empty once its process has gone."""
    try:
        with open(path, "rb", buffering=0) as file:
            return file.readall()
    except OSError:
        return b""


def numbered_entries(folder: str) -> list[int]:
    try:
        return [int(name) for name in os.listdir(folder) if name.isdigit()]
    except OSError:
        return []


def threads(process: int) -> list[int]:
    return numbered_entries(f"/proc/{process}/task")


def descendants(most: int | None = None) -> list[int]:
    """The search stops beyond `most`, since a tree can grow faster than it is read."""
    children = _listed_children if _KERNEL_LISTS_CHILDREN else _scan_for_children().__getitem__
    found = [os.getpid()]
    for process in found:
        with contextlib.suppress(KeyError):
            found += children(process)
        if most is not None and len(found) - 1 > most:
            break
    return found[1:]


def _listed_children(process: int) -> list[int]:
    lists = (read(f"/proc/{process}/task/{thread}/children") for thread in threads(process))
    return [int(child) for listed in lists for child in listed.split()]


def _scan_for_children() -> dict[int, list[int]]:
    children: dict[int, list[int]] = {}
    for process in numbered_entries("/proc"):
        if fields := read(f"/proc/{process}/stat").rpartition(b")")[2].split():
            children.setdefault(int(fields[1]), []).append(process)
    return children


def kill_group(leader: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


def end_descendants() -> None:
    """Kill until this process, which adopts orphans, has no child left."""
    while True:
        if os.getpid() == 1:  # of a job's own namespace, which holds nothing else
            with contextlib.suppress(ProcessLookupError):
                os.kill(-1, signal.SIGKILL)
        for process in descendants(most=_KILLED_AT_ONCE):
            # A whole group dies in one step, which no amount of forking outruns.
            kill_group(process)
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.kill(process, signal.SIGKILL)
        try:
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        except ChildProcessError:
            return
        time.sleep(0.002)
