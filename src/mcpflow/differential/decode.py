"""Read a file by what it holds, not by its bytes."""

import base64
import csv
import hashlib
import io
import json
import re
import sqlite3
import tempfile
from contextlib import closing, suppress
from pathlib import Path, PurePosixPath
from typing import Any
from xml.etree.ElementTree import ParseError, canonicalize

from mcpflow.differential.binary import pixels_of, unpack
from mcpflow.wire.call import json_or_text

MAX_READ_BYTES = 2 * 2**20
MAX_ROWS = 20_000

SCRATCH = r"(^|/)(__pycache__|\.cache|\.pytest_cache|_mcpflow\w*)/|(\.(pyc|tmp|lock|swp)|-(journal|shm|wal))$"
"""Paths that say nothing about what a tool did."""
LOGS = r"(^|/)\.?logs?/|\.log(\.[\d-]+)?$"

_SQLITE = b"SQLite format 3\0"
_MAX_NESTING = 2
_MAX_BLOCKS = 50
_MAX_YAML = 200_000
_QUERY_STEPS = 5_000_000


def read_content(path: str, data: bytes | None, write_ahead_log: bytes | None = None, depth: int = 0) -> Any:
    """The JSON values, table rows, members, pixels or text of a file; a digest of anything else. None for no file."""
    if data is None:
        return None
    if len(data) <= MAX_READ_BYTES:
        if data.startswith(_SQLITE):
            with suppress(sqlite3.Error):
                return _tables(data, write_ahead_log)
        if (unpacked := _unpacked(path, data, depth)) is not None:
            return unpacked
        with suppress(UnicodeDecodeError):
            return _text_content(PurePosixPath(path).suffix.lower(), data.decode("utf-8-sig"))
    return {"sha256": hashlib.sha256(data).hexdigest()} if data else ""


def read_blocks(value: Any) -> Any:
    """A result, with the Base64 of each image or other file in it read as that file would be."""
    if isinstance(value, list) and any(isinstance(item, dict) and "type" in item for item in value[:_MAX_BLOCKS]):
        return [read_blocks(item) for item in value]
    if isinstance(value, dict) and value.get("type") == "resource":
        return {**value, "resource": _with_bytes(value.get("resource"), "blob")}
    return _with_bytes(value, "data") if isinstance(value, dict) and value.get("type") in ("image", "audio") else value


def _with_bytes(block: Any, key: str) -> Any:
    with suppress(ValueError, TypeError, LookupError):
        return {**block, key: read_content("", base64.b64decode(block[key], validate=True))}
    return block


def _unpacked(path: str, data: bytes, depth: int) -> Any:
    """An archive or an image, which can hold the same in other bytes. None for anything else."""
    if depth < _MAX_NESTING and (members := unpack(path, data, MAX_READ_BYTES)) is not None:
        return {name: read_content(name, content, depth=depth + 1) for name, content in members.items()}
    return pixels_of(data)


def _text_content(suffix: str, text: str) -> Any:
    if suffix in (".csv", ".tsv"):
        with suppress(csv.Error):
            rows = csv.reader(io.StringIO(text, newline=""), delimiter="," if suffix == ".csv" else "\t")
            return [{f"column {number}": cell for number, cell in enumerate(row, 1)} for row in rows if row]
    if suffix in (".yaml", ".yml") and isinstance(document := _yaml(text), dict | list):
        return document
    lines = [line.rstrip() for line in text.rstrip().replace("\r\n", "\n").replace("\r", "\n").split("\n")]
    if suffix not in (".jsonl", ".ndjson") and isinstance(whole := json_or_text(text), dict | list):
        return whole
    may_be_json = suffix in (".jsonl", ".ndjson") or text.lstrip().startswith("{")
    values = [json_or_text(line) for line in lines if line] if may_be_json else []
    if suffix in (".jsonl", ".ndjson") or (values and all(isinstance(value, dict) for value in values)):
        return values
    return "\n".join(lines)


def _yaml(text: str) -> Any:
    """None for text that is malformed, slow to read, or able to grow without end through aliases."""
    import yaml

    with suppress(yaml.YAMLError, ValueError, TypeError, RecursionError):
        if len(text) <= _MAX_YAML and not any(isinstance(token, yaml.AliasToken) for token in yaml.scan(text)):
            return json.loads(json.dumps(yaml.safe_load(text), default=str))
    return None


def _tables(data: bytes, write_ahead_log: bytes | None) -> dict[str, Any]:
    """The rows of each plain table. The database may be a candidate's, so none of its views or triggers is run."""
    with tempfile.TemporaryDirectory(prefix="mcpflow-") as folder:
        path = Path(folder, "copy.db")
        path.write_bytes(data)
        if write_ahead_log:
            Path(folder, "copy.db-wal").write_bytes(write_ahead_log)
        with closing(sqlite3.connect(path)) as database:
            database.text_factory = lambda raw: raw.decode(errors="replace")
            database.set_progress_handler(lambda: True, _QUERY_STEPS)
            database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_READ_BYTES)
            database.executescript("PRAGMA trusted_schema = OFF; PRAGMA synchronous = OFF")
            plain = "type = 'table' AND rootpage > 0 AND name NOT LIKE 'sqlite%'"
            names = [name for (name,) in database.execute(f"SELECT name FROM sqlite_master WHERE {plain} ORDER BY 1")]
            return {name: _rows(database, name) for name in names}


def _rows(database: sqlite3.Connection, table: str) -> list[dict[str, Any]]:
    quoted = table.replace('"', '""')
    cursor = database.execute(f'SELECT * FROM "{quoted}"')
    columns = [column[0] for column in cursor.description]
    return [
        {name: cell.hex() if isinstance(cell, bytes) else cell for name, cell in zip(columns, row, strict=True)}
        for row in cursor.fetchmany(MAX_ROWS)
    ]


def canonical_xml(text: str) -> str | None:
    """With no declaration, comments or indentation, and with sorted attributes. None if the text is no XML."""
    if not text.lstrip().startswith("<") or "<!ENTITY" in text:
        return None
    try:
        return re.sub(r">\s*<", ">\n<", canonicalize(text.strip()))
    except (ParseError, ValueError):
        return None
