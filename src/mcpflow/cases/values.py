"""JSON values: parse, compare, reach into and show."""

import math
import re
from collections.abc import Iterator
from typing import Any, Final

from mcpflow.textfiles import loads

ABSENT: Final[Any] = object()


def parsed(text: str) -> Any:
    """The JSON value that the text holds, or `ABSENT`."""
    try:
        return loads(text, parse_constant=_refuse)
    except ValueError:
        return ABSENT


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is not JSON")


def same(left: Any, right: Any) -> bool:
    """Equality as JSON means it: `true` is not `1`, whole numbers are exact, and fractions have a tolerance."""
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(same(item, right[key]) for key, item in left.items())
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(same, left, right))
    if type(left) in (int, float) and type(right) in (int, float):
        if left % 1 == 0 and right % 1 == 0:
            return bool(left == right)
        return max(abs(left), abs(right)) < 2**53 and math.isclose(left, right, rel_tol=1e-9)
    return type(left) is type(right) and bool(left == right)


def at_path(value: Any, path: str) -> Any:
    """What a path such as `items.0.id` or `$.items[-1].id` reaches, or `ABSENT`. A key may hold dots itself."""
    found = _at_dotted(value, path)
    if found is ABSENT:
        dotted = re.sub(r"\[(-?\d+)\]", r".\1", re.sub(r"^\$(?=[.\[]|$)", "", path)).removeprefix(".")
        found = _at_dotted(value, dotted) if dotted else value
    return found


def _at_dotted(value: Any, path: str) -> Any:
    parts = path.split(".")
    for length in range(len(parts), 0, -1):
        key, rest = ".".join(parts[:length]), parts[length:]
        if isinstance(value, dict) and key in value:
            inner = value[key]
        elif isinstance(value, list) and re.fullmatch(r"-?\d{1,9}", key) and -len(value) <= int(key) < len(value):
            inner = value[int(key)]
        else:
            continue
        found = _at_dotted(inner, ".".join(rest)) if rest else inner
        if found is not ABSENT:
            return found
    return ABSENT


def leaves(value: Any) -> Iterator[Any]:
    """The strings, numbers, booleans and nulls inside a value."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from leaves(item)
    else:
        yield value


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]}… ({len(text) - limit} more characters)"
