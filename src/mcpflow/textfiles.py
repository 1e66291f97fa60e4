"""Read the text files that users write, within stated limits, and write files atomically."""

import codecs
import difflib
import json
import os
import re
import secrets
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from mcpflow.errors import ConfigError, MCPFlowError, StorageError

MAX_FILE_BYTES = 10 * 2**20
MAX_NESTING = 100

_JSON_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[\[\]{}]', re.DOTALL)


def read_text(path: Path, error: type[MCPFlowError] = ConfigError, *, limit: int = MAX_FILE_BYTES) -> str:
    """Read UTF-8 text, or UTF-16 with a byte order mark. Line ends become line feeds."""
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except FileNotFoundError:
        raise error(f"{path}: no such file. Check the path, or create the file.") from None
    except OSError as problem:
        raise error(f"{path}: cannot be read ({problem.strerror}). Give a readable file.") from None
    if len(data) > limit:
        raise error(f"{path}: larger than the limit of {limit // 2**20} MiB. Split it or make it smaller.")
    encoding = "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as problem:
        line = data.count(b"\n", 0, problem.start) + 1
        raise error(f"{path}, line {line}: not UTF-8 text. Save the file as UTF-8.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def parse_json(text: str, where: str, error: type[MCPFlowError] = ConfigError) -> Any:
    """Parse JSON that a user wrote. `where` names the file, or the file and line, in a message."""

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key, value in pairs:
            if key in found and found[key] != value:
                raise error(f"{where}: the key {key!r} appears twice in one object. Remove one.")
            found[key] = value
        return found

    if not text.strip():
        raise error(f"{where}: empty, where JSON was expected. Fill it in.")
    if json_nests_too_deep(text):
        raise error(f"{where}: nested more than {MAX_NESTING} levels deep. Flatten it.")
    try:
        return json.loads(text, object_pairs_hook=unique)
    except json.JSONDecodeError as problem:
        line = f"line {problem.lineno}, " if "\n" in text.strip() else ""
        raise error(
            f"{where}: not valid JSON at {line}column {problem.colno} ({problem.msg}). "
            "Fix the syntax: JSON takes double quotes, and no comments or trailing commas."
        ) from None
    except ValueError as problem:
        raise error(f"{where}: not usable JSON ({problem}).") from None


def read_json(path: Path, error: type[MCPFlowError] = ConfigError, *, limit: int = MAX_FILE_BYTES) -> Any:
    return parse_json(read_text(path, error, limit=limit), str(path), error)


def json_nests_too_deep(text: str) -> bool:
    depth = 0
    for token in _JSON_TOKEN.finditer(text):
        mark = text[token.start()]
        depth += (mark in "[{") - (mark in "]}")
        if depth > MAX_NESTING:
            return True
    return False


def write_atomically(path: Path, content: str | bytes) -> None:
    """Write a whole file or nothing, making its folder. Text is written as UTF-8."""
    data = content.encode("utf-8", "backslashreplace") if isinstance(content, str) else content
    partial = path.with_name(f".{secrets.token_hex(8)}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            partial.write_bytes(data)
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
    if close := difflib.get_close_matches(str(word).lower(), known, n=1):
        return f"Did you mean {close[0]!r}?"
    return f"The choices are: {', '.join(known)}." if known else "There are none to choose from."
