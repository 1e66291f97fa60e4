"""Read the files that users write, within stated limits, and write files atomically."""

import difflib
import io
import json
import os
import re
import secrets
import shutil
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mcpflow.errors import ConfigError, MCPFlowError, StorageError

MAX_FILE_BYTES = 10 * 2**20
MAX_NESTING = 100
_ODD_SPACE = re.compile("[\u00a0\u2000-\u200b\u202f\u205f\u2060\u3000]")
_LONGEST_NAME = 200


class NestingError(ValueError):
    def __init__(self) -> None:
        super().__init__(f"nested more than {MAX_NESTING} levels deep")


def read_bytes(path: Path, error: type[MCPFlowError] = ConfigError, *, limit: int = MAX_FILE_BYTES) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except FileNotFoundError:
        raise error(f"{path}: no such file. Check the path, or create the file.") from None
    except OSError as problem:
        raise error(f"{path}: cannot be read ({problem.strerror}). Give a readable file.") from None
    if len(data) > limit:
        raise error(f"{path}: larger than the limit of {limit // 2**20} MiB. Split it or make it smaller.")
    return data


@contextmanager
def decoding(where: object, error: type[MCPFlowError] = ConfigError) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError as problem:
        line = problem.object.count(b"\n", 0, problem.start) + 1
        raise error(f"{where}, line {line}: not UTF-8 text. Save the file as UTF-8.") from None


def read_text(path: Path, error: type[MCPFlowError] = ConfigError) -> str:
    data = read_bytes(path, error)
    with decoding(path, error):
        return io.TextIOWrapper(io.BytesIO(data), "utf-8-sig").read()


def read_json_text(path: Path, error: type[MCPFlowError] = ConfigError, *, limit: int = MAX_FILE_BYTES) -> str:
    """The text of a JSON or JSON Lines file, which unlike other text may be UTF-16."""
    data = read_bytes(path, error, limit=limit)
    with decoding(path, error):
        return io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data)).read()


def loads(text: str | bytes, **options: Any) -> Any:
    """`json.loads`, for values that will be walked recursively. NestingError is a ValueError."""
    try:
        return shallow(json.loads(text, **options))
    except RecursionError:
        raise NestingError from None


def shallow(value: Any) -> Any:
    """The value itself, or NestingError."""
    level = [value]
    for _ in range(MAX_NESTING + 1):
        # By identity, since YAML's aliases can put one list in a billion places.
        containers = {id(item): item for item in level if isinstance(item, dict | list)}
        if not containers:
            return value
        level = [item for one in containers.values() for item in (one.values() if isinstance(one, dict) else one)]
    raise NestingError


def parse_json(text: str | bytes, where: str, error: type[MCPFlowError] = ConfigError) -> Any:
    """Parse JSON that a user wrote. `where` names the file, or the file and line, in a message."""

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key, value in pairs:
            if key in found and found[key] != value:
                raise error(f"{where}: the key {key!r} appears twice in one object. Remove one.")
            found[key] = value
        return found

    try:
        with decoding(where, error):
            return loads(text, object_pairs_hook=unique)
    except NestingError as problem:
        raise error(f"{where}: {problem}. Flatten it.") from None
    except json.JSONDecodeError as problem:
        if not problem.doc.strip():
            raise error(f"{where}: empty, where JSON was expected. Fill it in.") from None
        line = f"line {problem.lineno}, " if "\n" in problem.doc.strip() else ""
        fix = odd_space(problem.doc[problem.pos : problem.pos + 1], numbered=False)
        raise error(
            f"{where}: not valid JSON at {line}column {problem.colno} ({problem.msg})."
            + (fix or " Fix the syntax: JSON takes double quotes, and no comments or trailing commas.")
        ) from None
    except ValueError as problem:
        raise error(f"{where}: not usable JSON ({problem}).") from None


def read_json(path: Path, error: type[MCPFlowError] = ConfigError, *, limit: int = MAX_FILE_BYTES) -> Any:
    return parse_json(read_bytes(path, error, limit=limit), str(path), error)


def typed(value: Any, *kinds: type) -> Any:
    """A value from a JSON file, or TypeError if it is of none of these types."""
    if type(value) not in kinds:
        raise TypeError(f"a {type(value).__name__} stands where a {kinds[0].__name__} belongs")
    return value


def odd_space(text: str, *, numbered: bool = True) -> str:
    """A sentence to add to a syntax error, where text pasted from a web page has brought a look-alike of a space."""
    if not (found := _ODD_SPACE.search(text)):
        return ""
    line = text.count("\n", 0, found.start()) + 1
    name = unicodedata.name(found[0]).lower()
    place = f"Line {line}" if numbered else "It"
    return f" {place} has a look-alike of a space, U+{ord(found[0]):04X} ({name}). Retype it."


def write_atomically(path: Path, content: str | bytes, *, mode_of: Path | None = None) -> None:
    """Write a whole file or nothing, making its folder. Text is written as UTF-8.

    The file gets the permissions of `mode_of`, or else keeps those of the file that it replaces.
    """
    data = content.encode("utf-8", "backslashreplace") if isinstance(content, str) else content
    partial = path.with_name(f".{secrets.token_hex(8)}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                if (model := mode_of or path).is_file():
                    shutil.copymode(model, partial)
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            os.replace(partial, path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as problem:
        raise StorageError(
            f"{path}: cannot be written ({problem.strerror}). Free some space, or choose a folder that you can write."
        ) from None


def did_you_mean(word: object, choices: Iterable[str]) -> str:
    """The sentence that follows the refusal of an unknown name."""
    known = sorted(choices)
    if close := difflib.get_close_matches(str(word)[:_LONGEST_NAME].lower(), known, n=1):
        return f"Did you mean {close[0]!r}?"
    return f"The choices are: {', '.join(known)}." if known else "There are none to choose from."
