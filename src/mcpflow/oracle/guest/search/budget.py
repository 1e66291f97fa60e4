"""How many calls the search may spend on a tool that is slow, such as one that draws a chart.

A clock would choose other inputs on another day. So a call's cost is the number of functions that run in
installed packages.
"""

from __future__ import annotations

import math
import sys
from collections import Counter
from collections.abc import Callable, Hashable
from typing import Any

_SLOW = 2**15
"""Functions in one call. FastMCP itself takes under a thousand, and a small chart about eighty thousand."""
_IN_ALL = 2**24
_FEWEST_CALLS = 100
_DRY_TRIES = 2
"""Of one kind of input, or on one mutant."""
_DRY_CALLS = 30
"""In one round."""


class Budget:
    """For a tool that is not slow, it never runs out."""

    def __init__(self, cost: int = 0) -> None:
        self.is_tight = cost >= _SLOW
        self._calls = max(_FEWEST_CALLS, _IN_ALL >> (cost.bit_length() - 1)) if self.is_tight else math.inf
        self._spent = self._last_find = 0
        self._until = 0.0
        self._dry: Counter[Hashable] = Counter()

    def grant(self, share: float) -> None:
        """To the next round of the search. What it leaves goes to the one after."""
        self._until += share * self._calls
        self.found()

    def found(self) -> None:
        self._last_find = self._spent

    def spend(self) -> None:
        self._spent += 1

    def allows(self, purpose: Hashable = None) -> bool:
        """Not for a kind of input, or a mutant, on which the last few calls were spent in vain."""
        left = self._spent < min(self._until, self._last_find + _DRY_CALLS)
        return not self.is_tight or (left and self._dry[purpose] < _DRY_TRIES)

    def note(self, purpose: Hashable, *, found: bool) -> None:
        self._dry[purpose] = 0 if found else self._dry[purpose] + 1


def cost_of(action: Callable[[], object]) -> int:
    count = 0

    def note(frame: Any, event: str, _argument: Any) -> None:
        nonlocal count
        count += event in ("call", "c_call") and "site-packages" in frame.f_code.co_filename

    sys.setprofile(note)
    try:
        action()
    finally:
        sys.setprofile(None)
    return count
