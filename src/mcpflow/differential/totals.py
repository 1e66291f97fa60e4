"""Random numbers are free, but a total of them is not: learn which number of a result sums up which list."""

import statistics
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

from attrs import frozen

from mcpflow.portable.values import is_number, leaves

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


@frozen
class Total:
    """The number at the path `place` is the `measure` of those at the path `column`."""

    place: str
    measure: str
    column: str


def totals(tool: str, results: Iterable[Any], free: Collection[str]) -> list[Total]:
    tables = [_numbers(tool, result) for result in results] if free else []
    possible = (
        Total(place, measure, column)
        for place in sorted(free)
        for column in sorted(free)
        if "[]" in column and "[]" not in place
        for measure in _MEASURES
    )
    return [total for total in possible if _holds(total, tables)]


def contradiction(tool: str, result: Any, learned: Sequence[Total]) -> tuple[Total, float, float] | None:
    """A total that the result's own list does not bear out, with what it is and what it should be."""
    table = _numbers(tool, result) if learned else {}
    for total in learned:
        if (stated := table.get(total.place)) and (column := table.get(total.column)):
            due = _MEASURES[total.measure](column)
            # A candidate may round its items and their total at other points than the original does.
            whole = total.measure != "mean" and all(number % 1 == 0 for number in column)
            if abs(stated[0] - due) > (0 if whole else 0.5 + 0.05 * len(column) * (total.measure == "sum")):
                return total, stated[0], due
    return None


def _holds(total: Total, tables: Sequence[dict[str, list[float]]]) -> bool:
    gaps = [
        abs(table[total.place][0] - _MEASURES[total.measure](table[total.column]))
        for table in tables
        if total.place in table and len(set(table.get(total.column, ()))) > 1
    ]
    return len(gaps) >= _ENOUGH and max(gaps) < 0.0051


def _numbers(tool: str, result: Any) -> dict[str, list[float]]:
    table = defaultdict(list)
    for trail, leaf in leaves(result):
        if is_number(leaf) and abs(leaf) < _LARGEST:
            keys = (key for key in trail if key is not None)
            table[tool + "".join("[]" if isinstance(key, int) else f".{key}" for key in keys)].append(leaf)
    return dict(table)
