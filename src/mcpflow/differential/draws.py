"""A random value is free in one call. Over many calls, it must be drawn as the original draws it."""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import permutations
from typing import Any

from attrs import frozen

from mcpflow.portable.values import is_number
from mcpflow.wire.call import show_value

ENOUGH = 20
"""Draws, below which nothing is concluded."""
_FEW_VALUES = 24
# Each threshold leaves a right candidate less than one chance in a thousand to fail.
_KOLMOGOROV_SMIRNOV = 2.4
_NEVER_MISSED = 2e-4

Row = Mapping[str, Sequence[Any]]
"""The values of one result, by path."""


@frozen
class Draws:
    """What the original gave at one path, in all of its runs, for calls with the same arguments."""

    path: str
    calls: frozenset[int]
    values: tuple[Any, ...]
    follows: str = ""
    """The path of another random value that decides this one. `values` then holds the pairs."""

    def mismatch(self, rows: Sequence[Row]) -> str:
        """What is wrong with the candidate's results, as a phrase, or ""."""
        if not self.follows:
            given = [value for row in rows for value in row.get(self.path, ())]
            return _mismatch(self.values, given) if len(given) >= ENOUGH else ""
        table = dict(self.values)
        for cause, effect in _pairs(rows, self.follows, self.path):
            if table.get(cause, effect) != effect:
                return f"is {show_value(effect)} for a draw of {show_value(cause)}, expected {show_value(table[cause])}"
        return ""


def learn_draws(runs: Sequence[Sequence[Row]], calls: frozenset[int], paths: Sequence[str]) -> Iterator[Draws]:
    """`runs` holds the rows of each run. A path whose runs are not alike, such as a measured duration, is left out."""
    rows = [row for run in runs for row in run]
    drawn = []
    for path in paths:
        draws = Draws(path, calls, tuple(value for row in rows for value in row.get(path, ())))
        others = (
            [value for other in runs if other is not run for row in other for value in row.get(path, ())]
            for run in runs
        )
        if len(draws.values) >= ENOUGH * len(runs) and not any(
            Draws(path, calls, tuple(values)).mismatch(run) for run, values in zip(runs, others, strict=True)
        ):
            drawn.append(path)
            yield draws
    for cause, effect in permutations(drawn, 2):
        pairs = Counter(_pairs(rows, cause, effect))
        if pairs and len(dict(list(pairs))) == len(pairs) and pairs.total() >= 3 * len(pairs):
            yield Draws(effect, calls, tuple(pair for pair, count in pairs.items() if count > 2), follows=cause)


def _pairs(rows: Sequence[Row], cause: str, effect: str) -> Iterator[tuple[Any, Any]]:
    return ((row[cause][0], row[effect][0]) for row in rows if len(row.get(cause, ())) == len(row.get(effect, ())) == 1)


def _mismatch(wanted: Sequence[Any], given: Sequence[Any]) -> str:
    counts = Counter(wanted)
    if len(set(given)) == 1 and (max(counts.values(), default=0) / max(len(wanted), 1)) ** len(given) < _NEVER_MISSED:
        return f"is always {show_value(given[0])}, expected a random value"
    if 0 < len(counts) <= _FEW_VALUES and min(counts.values()) > 1:
        foreign = [value for value in given if value not in counts]
        if len(foreign) > max(2, len(given) // 25):
            return f"is {show_value(foreign[0])} at times, expected one of {show_value(sorted(counts, key=str))}"
        for value, count in counts.items():
            if value not in given and (1 - count / len(wanted)) ** len(given) < _NEVER_MISSED:
                return f"is never {show_value(value)} in {len(given)} draws"
    if wanted and all(is_number(value) and abs(value) < 1e300 for value in (*wanted, *given)):
        return _other_distribution(sorted(wanted), sorted(given))
    return ""


def _other_distribution(wanted: Sequence[float], given: Sequence[float]) -> str:
    if all(value % 1 == 0 for value in wanted) and (odd := [value for value in given if value % 1]):
        return f"is {odd[0]} at times, expected whole numbers"
    outside = sum(not wanted[0] <= value <= wanted[-1] for value in given)
    gap = max(
        abs(bisect_right(wanted, at) / len(wanted) - bisect_right(given, at) / len(given)) for at in (*wanted, *given)
    )
    if outside > max(5, len(given) // 8) or gap > _KOLMOGOROV_SMIRNOV * math.sqrt(1 / len(wanted) + 1 / len(given)):
        spread = [f"from {run[0]:g} to {run[-1]:g}, around {run[len(run) // 2]:g}" for run in (given, wanted)]
        return f"is drawn {spread[0]}, expected {spread[1]}"
    return ""
