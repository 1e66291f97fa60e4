"""Write into an output folder without destroying what is there."""

import itertools
import os
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path

import filelock

from mcpflow.errors import StorageError
from mcpflow.results.layout import ARCHIVE
from mcpflow.results.storage import check_writable
from mcpflow.textfiles import write_atomically


def write_outputs(folder: Path, files: Mapping[str, str | None]) -> Path | None:
    """Write files by name; None retires one. Earlier ones that differ are kept, in the folder that is returned."""
    check_writable(folder)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(folder / ".mcpflow-lock", timeout=600):
            earlier = {name: (folder / name).read_bytes() for name in files if (folder / name).exists()}
            new = {name: text.encode("utf-8", "backslashreplace") for name, text in files.items() if text is not None}
            changed = {name: data for name, data in earlier.items() if data != new.get(name)}
            archive = _archive_for(folder / next(iter(changed))) if changed else folder
            # Copied first and replaced afterwards, so that a full disk or a kill leaves the old file in its place.
            for name, data in changed.items():
                write_atomically(archive / name, data)
            for name in files:
                if name not in new:
                    (folder / name).unlink(missing_ok=True)
                elif new[name] != earlier.get(name):
                    write_atomically(folder / name, new[name])
            return archive if changed else None
    except OSError as problem:
        raise StorageError(
            f"{problem.filename or folder}: cannot be written ({problem.strerror or problem}). Choose another folder."
        ) from None


def _archive_for(file: Path) -> Path:
    stamp = datetime.fromtimestamp(file.stat().st_mtime, UTC).strftime("%Y-%m-%dT%H-%M-%SZ")
    folders = (file.parent / ARCHIVE / f"{stamp}{f'-{number}' if number > 1 else ''}" for number in itertools.count(1))
    return next(folder for folder in folders if not os.path.lexists(folder))
