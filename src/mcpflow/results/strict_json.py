"""JSON that every parser accepts, from whatever a plugin put into a result."""

import json
import math
from collections.abc import Mapping
from typing import Any

_MAX_DEPTH = 150
_MAX_INTEGER_BITS = 14_000  # Python refuses to convert more than 4,300 digits


def dumps(value: object, *, indent: int | None = 2, ascii_only: bool = False) -> str:
    """JSON text that is safe to encode as UTF-8: a lone surrogate becomes its escape, and so loads as it was."""
    text = json.dumps(plain(value), indent=indent, ensure_ascii=ascii_only, allow_nan=False)
    return text.encode("utf-8", "backslashreplace").decode()


def plain(value: object) -> Any:
    """The value with everything that JSON cannot hold, such as NaN or a path, turned into text."""
    return _plain(value, set())


def _plain(value: object, enclosing: set[int]) -> object:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, int):
        return value if value.bit_length() <= _MAX_INTEGER_BITS else hex(value)
    if isinstance(value, float):
        return value if math.isfinite(value) else json.dumps(value)
    if not isinstance(value, Mapping | list | tuple | set | frozenset):
        return str(value)
    if id(value) in enclosing or len(enclosing) >= _MAX_DEPTH:
        return "..."
    enclosing.add(id(value))
    try:
        if isinstance(value, Mapping):
            return {str(key): _plain(item, enclosing) for key, item in value.items()}
        items = sorted(value, key=str) if isinstance(value, set | frozenset) else value
        return [_plain(item, enclosing) for item in items]
    finally:
        enclosing.remove(id(value))
