"""Vary a project's JSON and CSV files, so that a constant cannot stand in for reading them."""

import csv
import io
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from mcpflow.portable.links import names_an_id
from mcpflow.portable.values import is_number


def varied_data(files: Mapping[str, bytes]) -> Iterator[tuple[str, dict[str, bytes]]]:
    """Other contents for the JSON and CSV files, each with what was done, the gentlest first."""
    for what, change in (("other numbers", _lower_numbers), ("a record less", _one_record_less)):
        varied = {}
        for path, data in files.items():
            with suppress(ValueError, csv.Error, RecursionError):
                text = data.decode("utf-8-sig")
                if path.endswith(".json") and (value := change(before := json.loads(text), "")) != before:
                    varied[path] = json.dumps(value, indent=2).encode()
                elif path.endswith(".csv") and (rows := change(before := _rows(text), "")) != before:
                    varied[path] = _csv_bytes(rows, data)
        if varied:
            yield what, varied


def _lower_numbers(value: Any, name: str) -> Any:
    """Each amount a little lower, which keeps its sign, its range and the order among them."""
    if isinstance(value, dict):
        return {key: _lower_numbers(item, key) for key, item in value.items()}
    if isinstance(value, list):
        return [_lower_numbers(item, name) for item in value]
    if isinstance(value, _Cell) and re.fullmatch(r"[1-9]\d{0,8}(\.\d+)?", value):
        return _Cell(f"{_lower_numbers(float(value), name):.{len(value.partition('.')[2])}f}")
    if is_number(value) and 3 < value < 10**9 and not names_an_id(name):
        return round(value - 1, 9)
    return value


def _one_record_less(value: Any, name: str) -> Any:
    if isinstance(value, list):
        return value[:-1] if len(value) > 2 else value
    if (
        isinstance(value, dict)
        and len(value) > 2
        and len({_form(item) for item in value.values()}) == 1
        and isinstance(next(iter(value.values())), dict)
    ):
        return dict(list(value.items())[:-1])
    return (
        {key: _one_record_less(item, key) for key, item in value.items()}
        if isinstance(value, dict) and not name
        else value
    )


def _form(value: Any) -> tuple[str, ...]:
    return tuple(value) if isinstance(value, dict) else ()


class _Cell(str):
    """A text of a CSV file, which may spell a number."""


def _rows(text: str) -> list[dict[str, _Cell]]:
    heading, *rows = csv.reader(io.StringIO(text, newline=""))
    if len(set(heading)) < len(heading):
        raise ValueError("its first line names no columns")
    return [dict(zip(heading, map(_Cell, row), strict=True)) for row in rows if row]


def _csv_bytes(rows: list[dict[str, Any]], like: bytes) -> bytes:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), lineterminator="\r\n" if b"\r\n" in like else "\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode("utf-8-sig" if like.startswith(b"\xef\xbb\xbf") else "utf-8")
