"""Replace the run in a folder without ever losing a file.

The new files are first written to a hidden folder. A journal then names the files that go to the archive and those that
take their place. From there on there are only renames, which whoever next opens the folder can finish.
"""

import itertools
import json
import os
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path, PurePosixPath, PureWindowsPath

import filelock

from mcpflow.errors import StorageError
from mcpflow.results.layout import ARCHIVE, OVERALL_SUMMARY, File
from mcpflow.results.names import Folder, as_stored, on_disk
from mcpflow.textfiles import loads, write_atomically

MANIFEST = ".mcpflow-files.json"
"""Lists the files of the run. Every other file in the folder is the user's."""

_LOCK = ".mcpflow-lock"
_INCOMING = ".mcpflow-incoming"
_JOURNAL = ".mcpflow-journal.json"
_LOCK_SECONDS = 600


@contextmanager
def locked(root: Path) -> Iterator["ResultsFolder"]:
    """The folder, held against other threads and processes, with any interrupted save finished."""
    try:
        with filelock.FileLock(root / _LOCK, timeout=_LOCK_SECONDS):
            _follow_journal(root)
            yield ResultsFolder(root)
    except filelock.Timeout:
        raise StorageError(f"{root}: another run is still saving here. Let it end, or choose another folder.") from None


def is_managed(root: Path) -> bool:
    """Whether a save has been, or is, at work in the folder."""
    return (root / MANIFEST).exists() or (root / _JOURNAL).exists()


def owner_of(folder: Path) -> Path:
    """The folder that was saved as a whole: the one above, if this is the tree of one of its runs."""
    tree = Path(os.path.abspath(folder))
    inside = not is_managed(tree) and (tree.parent / MANIFEST).is_file()
    return (
        tree.parent if inside and f"{as_stored(tree.name)}/{OVERALL_SUMMARY}" in _listed_files(tree.parent) else folder
    )


def stays_inside(path: object) -> bool:
    """Whether a path that was read from a file is relative, and never steps up."""
    if not isinstance(path, str) or "\0" in path:
        return False
    parsed = PureWindowsPath(path)  # it knows both separators, and drives
    return bool(parsed.parts) and not parsed.anchor and ".." not in parsed.parts


def new_archive(parent: Path, files: Iterable[Path]) -> Path:
    """A folder that does not exist yet, named for the time when the files were saved."""
    saved = max((file.lstat().st_mtime for file in files), default=0)
    stamp = datetime.fromtimestamp(saved, UTC).strftime("%Y-%m-%dT%H-%M-%SZ")
    folders = (parent / f"{stamp}{'' if number == 1 else f'-{number}'}" for number in itertools.count(1))
    return next(folder for folder in folders if not os.path.lexists(folder))


class ResultsFolder:
    """A locked folder, and the files of the run that it holds."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._files = dict.fromkeys(name for name in _listed_files(root) if _is_plain_file(root, name))

    def is_free(self, path: PurePosixPath, is_folder: bool) -> bool:
        """Whether a new run can use the path without touching what is the user's or following a link."""
        target = on_disk(self._root, path)
        if str(path) in self._files or not os.path.lexists(target):
            return True
        return is_folder and target.is_dir() and not target.is_symlink() and not is_managed(target)

    def replace(self, files: Iterable[File]) -> Path | None:
        """Returns where the earlier run went, if there was a different one."""
        incoming = self._root / _INCOMING
        shutil.rmtree(incoming, ignore_errors=True)
        try:
            new = [_write(incoming, path, text) for path, text in files]
            is_same = all(self._holds(name, on_disk(incoming, name).read_bytes()) for name in new)
            if is_same and (OVERALL_SUMMARY in new or self._files.keys() == set(new)):
                return None
            write_atomically(incoming / MANIFEST, json.dumps(new))
            # The summary leads to all else, so it is the first to leave and the last to arrive.
            old = sorted(self._files, key=lambda name: name != OVERALL_SUMMARY)
            if old and (self._root / MANIFEST).is_file():
                old.append(MANIFEST)
            archives = self._root / Folder(self.is_free).folder(ARCHIVE).path
            archive = new_archive(archives, [on_disk(self._root, name) for name in old])
            journal = {"archive": archive.relative_to(self._root).as_posix(), "old": old, "new": [MANIFEST, *new]}
            write_atomically(self._root / _JOURNAL, json.dumps(journal))
            _follow_journal(self._root)
            return archive if old else None
        finally:
            if not (self._root / _JOURNAL).exists():
                shutil.rmtree(incoming, ignore_errors=True)

    def retire(self, keep: Collection[str] = ()) -> Path | None:
        """Move the run to the archive. Of the files and folders in `keep`, a copy stays."""
        kept = [path for path in map(PurePosixPath, self._files) if {*map(str, (path, *path.parents[:-1]))} & {*keep}]
        return self.replace((path, on_disk(self._root, path).read_bytes().decode()) for path in kept)

    def adopt(self, name: str) -> None:
        """Count a file as one of the run's, so that it goes to the archive with it."""
        write_atomically(self._root / MANIFEST, json.dumps(list(self._files | {name: None})))

    def add(self, tree: PurePosixPath, name: str, text: str) -> str:
        """Write one more file of the run, which will go to the archive with it. Returns the name that it got."""
        path = Folder(self.is_free, tree).nested_file(name)
        self.adopt(str(path))
        write_atomically(on_disk(self._root, path), text)
        return path.name

    def _holds(self, name: str, content: bytes) -> bool:
        return name in self._files and on_disk(self._root, name).read_bytes() == content


def _listed_files(root: Path) -> list[str]:
    with suppress(FileNotFoundError, ValueError):
        listed = loads((root / MANIFEST).read_bytes())
        if isinstance(listed, list):
            return [OVERALL_SUMMARY, *filter(stays_inside, listed)]
    if not (root / OVERALL_SUMMARY).is_file():
        return []
    # A run without its list, as after `cp results/* elsewhere`: take all that has the shape of one.
    trees = {path.parent for name in ("summary.json", OVERALL_SUMMARY) for path in root.glob(f"*/{name}")}
    inside = [as_stored(path.relative_to(root).as_posix()) for tree in sorted(trees) for path in tree.rglob("*")]
    return [OVERALL_SUMMARY, "replies.jsonl", "report.html", *inside]


def _is_plain_file(root: Path, name: str) -> bool:
    """Whether the file is there, and is not reached through a link to some other folder."""
    parents = PurePosixPath(name).parents[:-1]
    return on_disk(root, name).is_file() and not any(on_disk(root, parent).is_symlink() for parent in parents)


def _write(folder: Path, path: PurePosixPath, text: str | Iterator[str]) -> str:
    on_disk(folder, path).parent.mkdir(parents=True, exist_ok=True)
    with on_disk(folder, path).open("wb") as file:
        file.writelines(
            part.encode("utf-8", "backslashreplace") for part in ([text] if isinstance(text, str) else text)
        )
    return str(path)


def _follow_journal(root: Path) -> None:
    """Make the renames that are still to do. It is safe to stop this anywhere and to start it again."""
    try:
        journal = loads((root / _JOURNAL).read_bytes())
        archive, old, new = journal["archive"], journal["old"], journal["new"]
        if not all(map(stays_inside, [archive, *old, *new])):
            raise ValueError("a path leads out of the folder")
    except FileNotFoundError:
        return
    except (ValueError, LookupError, TypeError):
        raise StorageError(f"{root / _JOURNAL}: damaged. Remove it; no results are stored in it.") from None

    for name in old:
        if not os.path.lexists(on_disk(root / archive, name)):  # else the file now at this name is already the new one
            _move(on_disk(root, name), on_disk(root / archive, name))
    for emptied in sorted({parent for name in old for parent in PurePosixPath(name).parents[:-1]}, reverse=True):
        with suppress(OSError):  # it still holds files of the user's
            on_disk(root, emptied).rmdir()
    for name in new:
        _move(on_disk(root / _INCOMING, name), on_disk(root, name))
    shutil.rmtree(root / _INCOMING, ignore_errors=True)
    (root / _JOURNAL).unlink()


def _move(source: Path, target: Path) -> None:
    if os.path.lexists(source):
        target.parent.mkdir(parents=True, exist_ok=True)
        os.replace(source, target)
