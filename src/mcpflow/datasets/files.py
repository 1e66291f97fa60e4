"""Which files of a project belong in a copy of it."""

import hashlib
import json
import os
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from attrs import frozen

from mcpflow.credentials import is_key_file
from mcpflow.errors import DatasetError
from mcpflow.results.layout import ARCHIVE
from mcpflow.results.replacing import MANIFEST
from mcpflow.textfiles import read_json

MAX_FILES = 10_000
MAX_PROJECT_BYTES = 512 * 2**20
MAX_FOLDER_DEPTH = 32

# Bytecode would let the original run in a candidate's place, and `.env` files hold keys.
_LEFT_OUT = (
    *(".git", ".hg", ".svn", ".idea", ".vscode", ".DS_Store", "__MACOSX", ".ipynb_checkpoints"),
    *(".env*", "*.env", ".venv", ".tox", ".nox", "node_modules", "*.egg-info"),
    *("__pycache__", "*.pyc", "*.pyo", ".*_cache", ".hypothesis", ".mcpflow*"),
)


@frozen
class Contents:
    files: tuple[str, ...]
    empty_folders: tuple[str, ...]
    digest: str
    withheld: tuple[str, ...]
    """The files that seem to hold keys, and are not among `files`."""


def list_contents(root: Path, included: Sequence[str] = ()) -> Contents:
    """What a copy of the project holds. A link counts as what it leads to; a broken or circular one is left out.

    A model's code can read all of it, and repeat it in a message. So key files are withheld, and a link that leads out
    of the project is refused, unless a pattern in `included` names it or a folder above it.
    """
    home = root.resolve()
    withheld: list[str] = []
    files: list[str] = []
    folders: set[str] = set()
    size = 0
    digest = hashlib.sha256()
    try:
        for path in _walk(root, (root.resolve(),), set()):
            relative = path.relative_to(root).as_posix()
            if not _is_included(relative, included) and _is_private(path, relative, root, home):
                withheld += [] if path.is_dir() else [relative]
                continue
            if path.is_dir():
                folders.add(relative)
                continue
            files.append(relative)
            size += path.stat().st_size
            if len(files) > MAX_FILES or size > MAX_PROJECT_BYTES:
                raise DatasetError(
                    f"{root}: over the limit of {MAX_FILES:,} files or {MAX_PROJECT_BYTES // 2**20} MiB, at {relative}."
                    " Every run gets a copy of the project: move out what the workflow does not need."
                )
        files.sort()
        for relative in files:
            with (root / relative).open("rb") as file:
                digest.update(os.fsencode(relative) + b"\0" + hashlib.file_digest(file, "sha256").digest())
    except OSError as problem:
        raise DatasetError(
            f"{problem.filename or root}: cannot be read ({problem.strerror}). "
            "Make it readable, or move it out of the project."
        ) from None
    parents = {path.rpartition("/")[0] for path in (*files, *folders)}
    return Contents(tuple(files), tuple(sorted(folders - parents)), digest.hexdigest(), tuple(withheld))


def _is_included(relative: str, patterns: Sequence[str]) -> bool:
    names = [relative, *map(str, PurePosixPath(relative).parents[:-1])]
    return any(name == pattern or fnmatchcase(name, pattern) for name in names for pattern in patterns)


def _is_private(path: Path, relative: str, root: Path, home: Path) -> bool:
    real = path.resolve()
    if not real.is_relative_to(home):
        raise DatasetError(
            f"{path}: a link to {real}, outside the project, which generated code could then read. Put a copy in its "
            f"place, or allow it in pyproject.toml: [tool.mcpflow] include = [{json.dumps(relative)}]"
        )
    target = real.relative_to(home)
    if real != home / relative and any(is_left_out(home / folder) for folder in target.parents[:-1]):
        return True
    return path.is_file() and (
        is_key_file(root, relative) or (real != home / relative and is_key_file(home, target.as_posix()))
    )


def is_left_out(path: Path) -> bool:
    """Whether this is version control, a secret, a cache, or a virtual environment."""
    names = {path.name, os.path.basename(os.path.realpath(path))} if os.path.islink(path) else {path.name}
    if any(fnmatchcase(name, pattern) for name in names for pattern in _LEFT_OUT):
        return True
    return os.path.exists(path / "pyvenv.cfg") or os.path.exists(path / "conda-meta")


def _saved_results(folder: Path) -> set[str]:
    """The names of what mcpflow has saved in the folder. Results hold tools' code, which no candidate may read."""
    if not os.path.isfile(folder / MANIFEST):
        return set()
    listed = read_json(folder / MANIFEST, DatasetError, limit=MAX_PROJECT_BYTES)
    return {ARCHIVE, *(str(path) for path in (listed if isinstance(listed, list) else ()))}


def _walk(folder: Path, ancestors: tuple[Path, ...], results: set[str]) -> Iterator[Path]:
    if len(ancestors) > MAX_FOLDER_DEPTH:
        raise DatasetError(f"{folder}: folders nest more than {MAX_FOLDER_DEPTH} deep. Flatten the project.")
    results = results | _saved_results(folder)
    for path in sorted(folder.iterdir()):
        if path.name in results or is_left_out(path):
            continue
        if os.path.isfile(path):
            yield path
        elif os.path.isdir(path):
            real = path.resolve()
            if not any(ancestor.is_relative_to(real) for ancestor in ancestors):
                inside = {name.partition("/")[2] for name in results if name.startswith(f"{path.name}/")}
                if not inside:
                    yield path
                yield from _walk(path, (*ancestors, real), inside)
