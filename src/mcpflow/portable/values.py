"""Walk and edit JSON values, including the JSON that is written inside their strings."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

Trail = tuple["str | int | None", ...]
"""The way to a part of a value: keys, indices, and None for going into a string that holds JSON."""

MAX_DEPTH = 40
ADDRESS = re.compile(r"[a-z][a-z\d+.-]*://[^/\s]*|localhost\S*|\d+(\.\d+){3}(:\d+)?")
ENDPOINT = re.compile(r"(?i)(^|_)(host|hostname|port|ip)$")


def embedded(value: Any) -> Any:
    """The object or list that a string spells in JSON, else None."""
    if not isinstance(value, str) or value.lstrip()[:1] not in ("{", "["):
        return None
    try:
        return json.loads(value)
    except (ValueError, RecursionError):
        return None


def decoded(value: Any) -> Any:
    """The value, or the object or list that it spells in JSON."""
    return value if (inner := embedded(value)) is None else inner


def parts(value: Any, trail: Trail = ()) -> Iterator[tuple[Trail, Any]]:
    """Every part of a value, outermost first. A string that holds JSON stands for what it holds."""
    if (inner := embedded(value)) is not None:
        value, trail = inner, (*trail, None)
    yield trail, value
    if isinstance(value, (dict, list)) and len(trail) < MAX_DEPTH:
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from parts(item, (*trail, key))


def leaves(value: Any) -> Iterator[tuple[Trail, Any]]:
    return ((trail, part) for trail, part in parts(value) if not isinstance(part, (dict, list)))


def part_at(value: Any, trail: Sequence[Any]) -> Any:
    """The part at the end of a trail, or None if there is none."""
    try:
        for key in trail:
            value = decoded(value)
            if key is not None:
                value = value[key]
    except (LookupError, TypeError):
        return None
    return value


def replaced(value: Any, trail: Sequence[Any], new: Any) -> Any:
    """A copy with another part at the end of a trail."""
    if not trail:
        return new
    if trail[0] is None:
        return json.dumps(replaced(json.loads(value), trail[1:], new), ensure_ascii=False)
    copy = value.copy()
    copy[trail[0]] = replaced(value[trail[0]], trail[1:], new) if trail[1:] else new
    return copy


def with_texts(value: Any, change: Callable[[str], str]) -> Any:
    """A copy in which every string, keys included, has gone through `change`."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, list):
        return [with_texts(item, change) for item in value]
    if isinstance(value, dict):
        return {change(key): with_texts(item, change) for key, item in value.items()}
    return value


def name_of(trail: Sequence[Any]) -> str:
    """The last key on a trail."""
    return next((key for key in reversed(trail) if isinstance(key, str)), "")


def is_number(value: Any) -> bool:
    return isinstance(value, (int, float)) and not isinstance(value, bool)


def leads_outside(value: Any) -> bool:
    """Whether a text could name a file outside the project, or a host. No such input is ever made up."""
    return isinstance(value, str) and bool(re.match(r"\s*([/\\~]|\.\.|[\w+.-]+://)", value) or "/../" in value)


def is_endpoint(name: str, value: Any) -> bool:
    """Whether an argument names a machine or a service. No other than the recorded one is ever made up."""
    return bool(ENDPOINT.search(name) or (isinstance(value, str) and ADDRESS.match(value)))


def may_be_respelled(name: str, value: Any) -> bool:
    """Whether a value like this one can be made up without naming another file, machine or service."""
    return not leads_outside(value) and not is_endpoint(name, value)


def fingerprint(value: Any) -> str:
    return json.dumps(value, sort_keys=True, default=repr)
