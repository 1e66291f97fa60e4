"""Derive inputs from the values that the original compared: the other side of each boundary, the rows of each table."""

from __future__ import annotations

import datetime
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from mcpflow.portable.values import Trail, is_number, parts

_MAX_ROWS = 12
_MAX_LENGTH = 600
_MAX_NUMBER = 10**9
_WHEN = re.compile(r"(?=.)(\d{4}-\d\d-\d\d[T ]?)?(?:(\d\d):(\d\d)([\d:.+Z-]*))?")


def edits_towards(arguments: Any, left: Any, right: Any) -> Iterator[tuple[Trail, Any]]:
    """Changes that may bring two compared values together, or just apart. An empty trail changes several arguments."""
    found = [(trail, part) for trail, part in parts(arguments) if trail][:60]
    for mine, other in ((left, right), (right, left)):
        if is_number(mine) and is_number(other) and abs(mine) < _MAX_NUMBER and abs(other) < _MAX_NUMBER:
            yield from _numbers(found, mine, other)
        elif isinstance(mine, str):
            yield from _texts(found, mine, other)
        elif isinstance(mine, datetime.date) and isinstance(other, datetime.date):
            yield from _dates(found, mine.toordinal(), other.toordinal())
            texts = [(trail, part) for trail, part in found if isinstance(part, str) and len(part) == 10]
            yield from _spans(texts, mine.isoformat()[:10], other.isoformat()[:10])
        elif is_number(mine) and isinstance(other, (dict, set, frozenset, list, tuple)):
            rows = sorted(row for row in other if is_number(row))[:_MAX_ROWS]
            yield from ((trail, row) for trail, part in found if is_number(part) and part == mine for row in rows)


def _numbers(found: list[tuple[Trail, Any]], mine: float, other: float) -> Iterator[tuple[Trail, Any]]:
    numbers = [(trail, part) for trail, part in found if is_number(part)]
    same = [(trail, part) for trail, part in numbers if part == mine][:2]
    for trail, part in same:
        yield from ((trail, value) for value in _around(other, part))
    if not same:
        # The compared value was computed. It often moves with one argument, by addition or in proportion.
        for trail, part in numbers[:4]:
            guesses = [part + other - mine, *([part * other / mine] if mine else [])]
            near = (value for guess in guesses if abs(guess) < _MAX_NUMBER for value in _around(guess, part))
            yield from ((trail, value) for value in near if value >= 0 or part < 0)
        yield from _times(found, other - mine)
    if isinstance(other, int) and 0 <= other <= _MAX_LENGTH:
        for trail, part in found:
            if isinstance(part, (str, list)) and len(part) == mine and part:
                sizes = (other, other + 1, max(other - 1, 0))
                yield from ((trail, (part * (size // len(part) + 1))[:size]) for size in sizes)


def _times(found: list[tuple[Trail, Any]], gap: float) -> Iterator[tuple[Trail, Any]]:
    """The compared value may be a span between dates or times, in days, hours or minutes."""
    for trail, part in [pair for pair in found if isinstance(pair[1], str) and _WHEN.fullmatch(pair[1])][-2:]:
        day, hours, minutes, rest = _WHEN.fullmatch(part).groups()  # type: ignore[union-attr]
        for shift in (gap, -gap, gap + 1, gap - 1):
            with suppress(ValueError, OverflowError):
                if day and shift == int(shift):
                    yield trail, f"{datetime.date.fromisoformat(day[:10]) + datetime.timedelta(shift)}{part[10:]}"
            for unit in (1, 60) if hours else ():
                total = round(int(hours) * 60 + int(minutes) + shift * unit) % 1440
                yield trail, f"{day or ''}{total // 60:02}:{total % 60:02}{rest}"


def _around(target: float, like: float) -> list[float]:
    if isinstance(like, int):
        return [math.floor(target) + step for step in (0, 1, -1)]
    return [round(float(target) + step, 6) for step in (0, 0.01, -0.01)]


def _texts(found: list[tuple[Trail, Any]], mine: str, other: Any) -> Iterator[tuple[Trail, Any]]:
    if isinstance(other, (dict, set, frozenset, list, tuple)):
        rows = sorted(row for row in other if isinstance(row, str))[:_MAX_ROWS]
    else:
        rows = [other] if isinstance(other, str) else []
        words = other.split() if isinstance(other, str) and " " in other and " " not in mine else []
        rows += words[-1:] + words[:1] + [word.upper() for word in words[1:2]]  # it may be searched for in the other
    texts = [(trail, part) for trail, part in found if isinstance(part, str) and part.strip()]
    for trail, part in [pair for pair in texts if len(mine) > 1 and mine in pair[1] != mine][:2]:
        yield from ((trail, part.replace(mine, row, 1)) for row in rows if row != mine and len(row) < _MAX_LENGTH)
    if isinstance(other, str) and _WHEN.fullmatch(mine) and _WHEN.fullmatch(other):
        yield from _spans(texts, mine, other)
    for trail, part in [pair for pair in texts if pair[1].strip().casefold() in mine.casefold()][:2]:
        for row in rows:
            if len(row) < _MAX_LENGTH and row.casefold() != mine.casefold():
                if " " in part.strip() or len(part) < len(mine):
                    yield trail, f"{part} {row}"
                yield trail, row


def _spans(texts: list[tuple[Trail, Any]], mine: str, other: str) -> Iterator[tuple[Trail, Any]]:
    """Two times are often the ends of a span. Moving one of them alone would turn the span inside out."""
    ends = [
        (trail, part) for trail, part in texts if len(part) == len(mine) and _WHEN.fullmatch(part) and len(trail) == 1
    ]
    if len(ends) == 2 and mine in (ends[0][1], ends[1][1]):
        (start, _), (end, _) = sorted(ends, key=lambda pair: pair[1])
        later = mine == min(part for _, part in ends)
        beyond = (
            value
            for _, value in _times([((), other)], 1 if later else -1)
            if (value > other) == later and value != other
        )
        for far in list(beyond)[:1]:
            yield (), {start[0]: other if later else far, end[0]: far if later else other}


def _dates(found: list[tuple[Trail, Any]], mine: int, other: int) -> Iterator[tuple[Trail, Any]]:
    for trail, part in found:
        try:
            day = datetime.date.fromisoformat(part[:10]).toordinal() if isinstance(part, str) else None
        except ValueError:
            continue
        if day == mine and 1 < other < datetime.date.max.toordinal():
            yield from ((trail, f"{datetime.date.fromordinal(other + step)}{part[10:]}") for step in (0, 1, -1))
