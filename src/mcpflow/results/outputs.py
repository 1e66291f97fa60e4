"""Write files under names that the user chose or expects. A file that was there is kept, in `archive/`."""

import os
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from mcpflow.errors import StorageError
from mcpflow.results.layout import ARCHIVE
from mcpflow.results.replacing import locked, new_archive
from mcpflow.textfiles import write_atomically


def write_outputs(folder: Path, files: Mapping[str, str | None]) -> Path | None:
    """Write files by name; None retires one. Earlier ones that differ are kept, in the folder that is returned."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with locked(folder):
            earlier = {name: (folder / name).read_bytes() for name in files if (folder / name).exists()}
            new = {name: text.encode("utf-8", "backslashreplace") for name, text in files.items() if text is not None}
            changed = {name: data for name, data in earlier.items() if data != new.get(name)}
            archive = new_archive(folder / ARCHIVE, [folder / name for name in changed])
            # Copied first and replaced afterwards, so that a full disk or a kill leaves the old file in its place.
            for name, data in changed.items():
                write_atomically(archive / name, data, mode_of=folder / name)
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


def retire_outputs(folder: str | os.PathLike[str] | None, names: Collection[str]) -> Path | None:
    """Move these files, if the folder has any of them, to its archive."""
    if folder is None or not any((Path(folder).expanduser() / name).is_file() for name in names):
        return None
    return write_outputs(Path(folder).expanduser(), dict.fromkeys(names))


@contextmanager
def on_failure(retire: Callable[[], Path | None]) -> Iterator[None]:
    """A run that gives no results must not leave earlier ones where a CI service would read them as its own.

    `retire` moves those to the archive, and returns its folder if there were any.
    """
    try:
        yield
    except BaseException as problem:
        with suppress(OSError, ValueError, TypeError, StorageError):  # the folder may be what is wrong
            if archive := retire():
                problem.add_note(f"The earlier results are now in {archive}.")
        raise
