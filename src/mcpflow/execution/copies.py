"""Copy a project, see what a run did to the copy, and remove it.

What is in a copy after a run is hostile: nothing here follows a link, or opens anything but a plain file.
"""

import contextlib
import hashlib
import os
import shutil
import stat
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import Protocol

from mcpflow.datasets.records import RECORDING

MAX_FILE_BYTES = 16 * 2**20
"""A changed file that is larger, or that comes after `MAX_TOTAL_BYTES`, is given as its size and digest."""
MAX_TOTAL_BYTES = 64 * 2**20
MAX_DEPTH = 64

_NEW_FILE = os.O_WRONLY | os.O_CREAT | os.O_EXCL
_OPEN_SAFELY = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK if os.name == "posix" else 0
# Long ago, so that a write within the same tick of the clock as the copying still shows.
_COPIED_AT = (1_700_000_000, 1_700_000_000)

_Signature = tuple[int, int, int, int]


class Folder(Protocol):
    """A project, or a fixture."""

    @property
    def root(self) -> Path: ...

    @property
    def files(self) -> tuple[str, ...]: ...

    @property
    def empty_folders(self) -> tuple[str, ...]: ...


class Copy:
    def __init__(self, project: Folder, changes: Mapping[str, bytes | None], root: Path) -> None:
        for path in changes:
            if PurePosixPath(path).is_absolute() or ".." in PurePosixPath(path).parts:
                raise ValueError(f"{path!r} is not a path inside the project")
        self._project = project
        self._changes = changes
        self._root = root
        paths = [
            path
            for path in dict.fromkeys((*project.files, *changes))
            if changes.get(path, b"") is not None and path != RECORDING
        ]
        for folder in sorted({"", *project.empty_folders, *map(os.path.dirname, paths)}):
            os.makedirs(f"{root}/{folder}", exist_ok=True)
        self._made = {path: self._make(path) for path in paths}
        self.size = sum(signature[0] for signature in self._made.values())
        self.count = len(self._made)

    def _make(self, path: str) -> _Signature:
        source, target = f"{self._project.root}/{path}", f"{self._root}/{path}"
        with open(os.open(target, _NEW_FILE, 0o755 if os.access(source, os.X_OK) else 0o644), "wb") as file:
            if path in self._changes:
                file.write(self._changes[path] or b"")
            else:
                with open(source, "rb", buffering=0) as original:
                    shutil.copyfileobj(original, file)
        os.utime(target, _COPIED_AT)
        return _signature(os.stat(target))

    def changed_files(self) -> dict[str, bytes | None]:
        changed: dict[str, bytes | None] = dict.fromkeys(self._made)
        room = MAX_TOTAL_BYTES
        for path, folder, status in _walk(str(self._root), None, ""):
            if self._made.get(path) == _signature(status):
                del changed[path]
                continue
            content = _content(os.path.basename(path), folder, status, min(room, MAX_FILE_BYTES))
            if path in self._made and content == self._as_made(path, min(room, MAX_FILE_BYTES)):
                del changed[path]
            else:
                changed[path] = content
                room -= len(content)
        return dict(sorted(changed.items()))

    def put_back(self, changes: Mapping[str, bytes | None]) -> None:
        """Undo all but these changes, which `changed_files` gave earlier. Folders stay."""
        now = self.changed_files()
        paths = sorted(path for path in now.keys() | changes.keys() if now.get(path, 0) != changes.get(path, 0))
        for path in (path for path in paths if now.get(path, b"") is not None):
            (self._root / path).unlink(missing_ok=True)
        for path in paths:
            target, content = self._root / path, changes.get(path)
            if content is not None or (path in self._made and path not in changes):
                remove(target)  # a folder may have taken its place
                target.parent.mkdir(parents=True, exist_ok=True)
                if content is None:
                    self._made[path] = self._make(path)
                else:
                    target.write_bytes(content)

    def _as_made(self, path: str, limit: int) -> bytes:
        if path in self._changes:
            return self._changes[path] or b""
        source = os.path.realpath(self._project.root / path)
        return _content(source, None, os.stat(source), limit)


def _signature(status: os.stat_result) -> _Signature:
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


def _walk(name: str, parent: int | None, prefix: str) -> Iterator[tuple[str, int, os.stat_result]]:
    """Everything but folders, each with its open folder, so that a link put in a folder's place leads nowhere."""
    try:
        folder = os.open(name, _OPEN_SAFELY | os.O_DIRECTORY, dir_fd=parent)
    except OSError:
        return
    try:
        for entry in sorted(os.listdir(folder)):
            try:
                status = os.lstat(entry, dir_fd=folder)
            except OSError:
                continue
            if not stat.S_ISDIR(status.st_mode) or prefix.count("/") >= MAX_DEPTH:
                yield prefix + entry, folder, status
            elif entry != "__pycache__":
                yield from _walk(entry, folder, f"{prefix}{entry}/")
    finally:
        os.close(folder)


def _content(name: str, folder: int | None, status: os.stat_result, limit: int) -> bytes:
    try:
        if stat.S_ISLNK(status.st_mode):
            return b"<link to %s>" % os.fsencode(os.readlink(name, dir_fd=folder))
        if stat.S_ISREG(status.st_mode):
            with open(os.open(name, _OPEN_SAFELY, dir_fd=folder), "rb") as file:
                status = os.fstat(file.fileno())
                if stat.S_ISREG(status.st_mode) and status.st_size <= limit:
                    return file.read(status.st_size)
                if stat.S_ISREG(status.st_mode):
                    # Sparse files cost their maker nothing, so how much is read must not be the maker's choice.
                    digest = hashlib.sha256(file.read(MAX_FILE_BYTES if limit == MAX_FILE_BYTES else 4096)).hexdigest()
                    return f"<{status.st_size} bytes, the first with SHA-256 {digest}>".encode()
    except OSError:
        return b"<unreadable>"
    return b"<not a plain file>"


def remove(folder: Path) -> None:
    with contextlib.suppress(RecursionError):
        shutil.rmtree(folder, ignore_errors=True)
    if os.path.lexists(folder):
        # Locked folders, or deeper ones than Python can walk. Neither command follows a link that it meets.
        for command in (["chmod", "-R", "u+rwx"], ["rm", "-rf"]):
            with contextlib.suppress(OSError):
                subprocess.run([*command, str(folder)], stdin=subprocess.DEVNULL, capture_output=True)
