"""Random numbers are free, but a total of them is not: learn which number of a result sums up which list."""

import statistics
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, NamedTuple

from mcpflow.oracle.guest.trees import is_number, leaves

_Measure = Callable[[Sequence[float]], float]
_MEASURES: dict[str, _Measure] = {
    "sum": sum,
    "min": min,
    "max": max,
    "mean": statistics.fmean,
}
_ENOUGH = 6
"""Results that must all bear a relation out, so that it is no coincidence."""
_LARGEST = 10**15


class Summary(NamedTuple):
    """Places are written as in `Marks`."""

    place: str
    measure: str
    column: str


def summaries(tool: str, results: Iterable[Any], free: Collection[str]) -> list[Summary]:
    tables = [_numbers(tool, result) for result in results] if free else []
    possible = (
        Summary(place, measure, column)
        for place in sorted(free)
        for column in sorted(free)
        if "[]" in column and "[]" not in place
        for measure in _MEASURES
    )
    return [summary for summary in possible if _holds(summary, tables)]


def contradiction(tool: str, result: Any, learned: Sequence[Summary]) -> tuple[Summary, float, float] | None:
    """A summary that the result's own list does not bear out, with what it is and what it should be."""
    table = _numbers(tool, result) if learned else {}
    for summary in learned:
        if (stated := table.get(summary.place)) and (column := table.get(summary.column)):
            due = _MEASURES[summary.measure](column)
            # A candidate may round its items and their summary at other points than the original does.
            whole = summary.measure != "mean" and all(number % 1 == 0 for number in column)
            if abs(stated[0] - due) > (0 if whole else 0.5 + 0.05 * len(column) * (summary.measure == "sum")):
                return summary, stated[0], due
    return None


def _holds(summary: Summary, tables: Sequence[dict[str, list[float]]]) -> bool:
    gaps = [
        abs(table[summary.place][0] - _MEASURES[summary.measure](table[summary.column]))
        for table in tables
        if summary.place in table and len(set(table.get(summary.column, ()))) > 1
    ]
    return len(gaps) >= _ENOUGH and max(gaps) < 0.0051


def _numbers(tool: str, result: Any) -> dict[str, list[float]]:
    table = defaultdict(list)
    for trail, leaf in leaves(result):
        if is_number(leaf) and abs(leaf) < _LARGEST:
            keys = (key for key in trail if key is not None)
            table[tool + "".join("[]" if isinstance(key, int) else f".{key}" for key in keys)].append(leaf)
    return dict(table)
