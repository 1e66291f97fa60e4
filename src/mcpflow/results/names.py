"""File names for tools, workflows, datasets and models, whatever those are called."""

import itertools
import os
import re
import unicodedata
from collections.abc import Callable, Iterable
from pathlib import Path, PurePosixPath

MAX_NAME_BYTES = 100
MAX_DEPTH = 8

_FORBIDDEN = '<>:"/\\|?*'
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|conin\$|conout\$|com\d|lpt\d) *(\.|$)", re.IGNORECASE)

IsFree = Callable[[PurePosixPath, bool], bool]
"""Whether a path may be used, as a folder (True) or as a file (False)."""


def safe_name(name: str) -> str:
    """One visible path component that Linux, macOS and Windows all accept."""
    allowed = "".join(char if char.isprintable() and char not in _FORBIDDEN else "_" for char in name)
    short = allowed.lstrip(". ").encode()[:MAX_NAME_BYTES].decode(errors="ignore").rstrip(". ")
    return f"_{short}" if not short or _WINDOWS_DEVICE.match(short) else short


def on_disk(root: Path, name: str | PurePosixPath) -> Path:
    """A stored name below `root`. It is UTF-8 there whatever the locale, so that any machine opens the folder."""
    return root / os.fsdecode(str(name).encode("utf-8", "surrogateescape"))


def as_stored(name: str) -> str:
    """The reverse, for a name that the system gave."""
    return os.fsencode(name).decode("utf-8", "surrogateescape")


class Folder:
    """Hands out the paths inside one folder, so that no two collide, even where case is ignored."""

    def __init__(self, is_free: IsFree, path: PurePosixPath | None = None, reserved: Iterable[str] = ()) -> None:
        self.path = path or PurePosixPath()
        self._is_free = is_free
        self._taken = set(map(_folded, reserved))
        self._folders: dict[tuple[str, object], Folder] = {}

    def file(self, stem: str, suffix: str = "") -> PurePosixPath:
        """A new path at each call. `suffix` must be safe as it is."""
        return self._claim(stem, suffix, is_folder=False)

    def folder(self, name: str, owner: object = None) -> "Folder":
        """A subfolder: the same one at each call with the same name and owner."""
        if (name, owner) not in self._folders:
            self._folders[name, owner] = Folder(self._is_free, self._claim(name, "", is_folder=True))
        return self._folders[name, owner]

    def nested_file(self, path: str) -> PurePosixPath:
        """A new path below this folder that mirrors a relative path."""
        *parents, name = path.strip("/").split("/", MAX_DEPTH - 1)
        folder = self
        for parent in parents:
            folder = folder.folder(parent)
        if typed := re.fullmatch(r"(.+)(\.[A-Za-z0-9]{1,8})", name):
            return folder.file(typed[1], typed[2])
        return folder.file(name)

    def _claim(self, stem: str, suffix: str, *, is_folder: bool) -> PurePosixPath:
        stem = safe_name(stem)
        names = (f"{stem}{suffix}" if number == 1 else f"{stem}-{number}{suffix}" for number in itertools.count(1))
        name = next(n for n in names if _folded(n) not in self._taken and self._is_free(self.path / n, is_folder))
        self._taken.add(_folded(name))
        return self.path / name


def _folded(name: str) -> str:
    return unicodedata.normalize("NFD", unicodedata.normalize("NFD", name).casefold())
