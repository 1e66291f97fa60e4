"""Let `multiprocessing` work where /dev/shm is closed, since without namespaces it is the whole machine's.

Its locks and queues then use semaphores in shared memory that has no name, which a forked child inherits.
"""

from __future__ import annotations

import ctypes
import mmap
import os
from typing import Any

from .importing import after_import
from .linux import call

_SHARED_BETWEEN_PROCESSES = 1
_pages: list[mmap.mmap] = []  # a lock holds only the address


def do_without_shared_folder() -> None:
    try:
        os.listdir("/dev/shm")
    except PermissionError:
        after_import("multiprocessing.synchronize", _use_nameless_semaphores)
        after_import("multiprocessing.heap", lambda heap: setattr(heap.Arena, "_dir_candidates", []))


def _use_nameless_semaphores(synchronize: Any) -> None:
    named = synchronize._multiprocessing.SemLock

    class SemLock(named):  # type: ignore[misc,valid-type]
        def __new__(cls, kind: int, value: int, most: int, name: str, forks: bool) -> Any:
            if not forks:  # a child that starts afresh can find a semaphore only by its name
                raise PermissionError(13, "Permission denied", f"/dev/shm/sem.{name.lstrip('/')}")
            _pages.append(mmap.mmap(-1, mmap.PAGESIZE))
            address = ctypes.addressof(ctypes.c_char.from_buffer(_pages[-1]))
            call("sem_init", address, _SHARED_BETWEEN_PROCESSES, value)
            return named._rebuild(address, kind, most, None)

    synchronize._multiprocessing.SemLock = SemLock
