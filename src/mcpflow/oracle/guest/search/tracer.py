"""What one call of the instrumented original did."""

from __future__ import annotations

import dis
import math
import re
import sys
from fractions import Fraction
from typing import Any

from mcpflow.portable.values import is_number

Goal = tuple[Any, ...]

_MAX_OPERANDS = 400
_MAX_ROWS = 12
_NOISE = 1e-9
_BAD_INPUT = ("JSONDecodeError", "FileNotFoundError", "IntegrityError")
_SLIPS = re.compile("empty|unpack|domain|not in list|must not be zero")


class Tracer:
    def __init__(self, root: str, documented: dict[str, Any]) -> None:
        self._root = root
        self._documented = documented
        """What the docstring speaks of: `failures`, `rounding_ties`, and the `class_names` in it."""
        self._rows: dict[int, set[Any]] = {}
        self.reset()

    def reset(self) -> None:
        self.lines: set[int] = set()
        self.branches: set[Goal] = set()
        self.details: set[Goal] = set()
        """Finer things to reach than a branch: each side of a boundary, each row of a table, each cleaning step."""
        self.pairs: list[tuple[Goal, Any, Any]] = []
        """The values that were held against each other, from which further inputs are derived."""
        self.refused = False
        self.crashed = False
        self.fragile = False
        """The outcome hangs on the last bit of a float, so an equally right formula may give another."""
        self._previous: dict[int, Any] = {}
        self._operands = 0

    def line(self, number: int) -> None:
        self.lines.add(number)

    def branch(self, number: int, test: Any) -> bool:
        taken = bool(test)
        self.branches.add((number, taken))
        return taken

    def caught(self, catching: str) -> None:
        """An exception reached a handler for "this" kind or for "anything", or left the function."""
        error = sys.exc_info()[1]
        if error is None or catching == "this":
            return
        if self._raised_on_purpose(error) or self._is_documented(error, handled=catching == "anything"):
            self.refused = True
        else:
            self.crashed = True

    def _raised_on_purpose(self, error: BaseException) -> bool:
        trace = error.__traceback__
        while trace and trace.tb_next:
            trace = trace.tb_next
        if trace is None or not trace.tb_frame.f_code.co_filename.startswith(self._root):
            return False
        return dis.opname[trace.tb_frame.f_code.co_code[trace.tb_lasti]] == "RAISE_VARARGS"

    def _is_documented(self, error: BaseException, *, handled: bool) -> bool:
        kinds = [kind.__name__ for kind in type(error).__mro__[:-3]]
        if "ValueError" in kinds and _SLIPS.search(str(error)):
            return False
        if handled and set(kinds) & {*_BAD_INPUT, "ValueError"} and self._documented["failures"]:
            return True
        return any(kind in self._documented["class_names"] for kind in kinds)

    def operand(self, kind: str, site: int, place: int, value: Any) -> Any:
        self._operands += 1
        if kind == "logic":
            if value is None or isinstance(value, (int, float, str, list, dict, set, tuple)):
                self.details.add((site, place, bool(value)))
        elif place and self._operands < _MAX_OPERANDS:
            self._pair(kind, (site, place), self._previous.get(site), value)
        self._previous[site] = value
        return value

    def _pair(self, kind: str, site: Goal, left: Any, right: Any) -> None:
        if kind == "clean":
            self.details.add(
                (kind, *site, isinstance(left, str) and left != right, isinstance(right, str) and not right)
            )
            return
        if kind == "divide":
            if type(left) is int and type(right) is int and right:
                whole, rest = divmod(abs(left), abs(right))
                self.details.add((*site, whole > 0, rest == 0, 2 * rest >= abs(right)))
                self.pairs.append((site, abs(left), 2 * abs(right)))
            return
        if kind == "lookup":
            left, right = right, left
        self.pairs.append((site, left, right))
        if kind == "compare" and is_number(left) and is_number(right):
            gap = left - right
            if gap and isinstance(gap, float) and abs(gap) < _NOISE * max(abs(left), 1):
                self.fragile = True
            self.details.add((*site, gap > 0, gap < 0, abs(gap) <= 1))
        elif kind == "compare" and type(left) is type(right) and (isinstance(left, str) or hasattr(left, "isoformat")):
            self.details.add((*site, str(left) == str(right)))
        elif isinstance(left, str) and isinstance(right, str):
            self.details.add((*site, min(right.find(left), 1) if left else None))
            self._row(site, left, left in right)
        elif isinstance(left, (str, int)) and isinstance(right, (dict, set, frozenset, list, tuple)):
            self._row(site, left, left in right)

    def _row(self, site: Goal, key: Any, found: bool) -> None:
        rows = self._rows.setdefault(site[0], set())
        if found and len(rows) < _MAX_ROWS:
            rows.add(key)
        self.details.add((*site, "row", key if found and key in rows else None))

    def rounding(self, value: Any, digits: Any) -> Any:
        if isinstance(value, float) and math.isfinite(value) and abs(digits or 0) < 12:
            scaled = Fraction(value) * Fraction(10) ** (digits or 0)
            gap = abs(scaled % 1 - Fraction(1, 2))
            if gap == 0 and self._documented["rounding_ties"]:
                self.details.add(("half", math.floor(scaled) % 2))
            elif gap < 1e-6:
                self.fragile = True
        return value

    def rounded(self, value: Any, digits: Any = None) -> Any:
        return round(self.rounding(value, digits), digits)

    def cutting(self, value: Any) -> Any:
        if isinstance(value, float) and math.isfinite(value) and 0 < abs(value - round(value)) < _NOISE:
            self.fragile = True
        return value
