"""Where there are no namespaces, make for a program the calls on files that Landlock cannot confine, or always refuses.

Each file or folder is opened first and checked afterwards, and the call goes through that descriptor. So nothing that
the program does to a path in between can lead the call out of the job's folders.
"""

from __future__ import annotations

import ctypes
import errno
import os
import re
from contextlib import ExitStack

from .linux import call
from .syscalls import NUMBERS

CHANGING = ("chmod", "fchmod", "fchmodat", "fchmodat2", "utimensat")
MOVING = ("rename", "renameat", "renameat2", "link", "linkat")

_CWD, _NO_FOLLOW, _FOLLOW = -100, 0x100, 0x400
_RENAME_FLAGS = 3  # without the one that makes a device
_PERMISSIONS = 0o1777  # without set-user-id and set-group-id
_PATH_MAX, _TWO_TIMES = 4096, 32


class FileCall:
    """One call of one process. Raises OSError as the call itself would."""

    def __init__(self, caller: int, writable: tuple[str, ...]) -> None:
        self._caller = caller
        self._writable = writable
        self._opened = ExitStack()

    def make(self, name: str, words: list[int]) -> None:
        if name in ("chmod", "rename", "link"):  # the same calls, from the current folder
            words = [_CWD, words[0], words[1], 0] if name == "chmod" else [_CWD, words[0], _CWD, words[1], 0]
        with self._opened:
            if name == "fchmod":
                os.chmod(self._pin(self._place(words[0], 0)), words[1] & _PERMISSIONS)
            elif name == "utimensat":
                times = self._read(words[2], _TWO_TIMES).ljust(_TWO_TIMES, b"\xff") if words[2] else None
                file = self._pin(self._place(*words[:2]), follow=not words[3] & _NO_FOLLOW)
                call("utimensat", _CWD, os.fsencode(file), times, 0)
            elif name in CHANGING:
                follow = name != "fchmodat2" or not words[3] & _NO_FOLLOW
                os.chmod(self._pin(self._place(*words[:2]), follow=follow), words[2] & _PERMISSIONS)
            else:
                self._move(name, self._place(*words[:2]), self._entry(self._place(*words[2:4])), words[4])

    def _move(self, name: str, source: str, target: bytes, flags: int) -> None:
        if name.startswith("rename"):
            flags = flags & _RENAME_FLAGS if name == "renameat2" else 0
            call("syscall", NUMBERS["renameat2"], _CWD, self._entry(source), _CWD, target, flags)
        else:
            file = self._pin(source, follow=bool(flags & _FOLLOW))
            call("linkat", _CWD, os.fsencode(file), _CWD, target, _FOLLOW)

    def _place(self, folder: int, pointer: int) -> str:
        """The caller's path, as one that means the same in this process."""
        folder, own = ctypes.c_int(folder).value, f"/proc/{self._caller}/"
        start = own + ("cwd" if folder == _CWD else f"fd/{folder}")
        if not pointer:
            return start
        if not (path := os.fsdecode(self._read(pointer, _PATH_MAX).partition(b"\0")[0])):
            raise OSError(errno.ENOENT, "an empty path")
        return os.path.join(start, re.sub("^/proc/self/", own, path))

    def _entry(self, path: str) -> bytes:
        folder, name = os.path.split(path.rstrip("/"))
        return os.fsencode(os.path.join(self._pin(folder), name))

    def _pin(self, path: str, *, follow: bool = True) -> str:
        handle = os.open(path, os.O_PATH | (0 if follow else os.O_NOFOLLOW))
        self._opened.callback(os.close, handle)
        pinned = f"/proc/self/fd/{handle}"
        if not (os.readlink(pinned) + os.sep).startswith(self._writable):
            raise OSError(errno.EACCES, "outside the job")
        return pinned

    def _read(self, pointer: int, length: int) -> bytes:
        with open(f"/proc/{self._caller}/mem", "rb", buffering=0) as memory:
            return os.pread(memory.fileno(), length, pointer)
