"""Set the clock and the random numbers that a program sees."""

from __future__ import annotations

import importlib
import random
import sys
import time
from typing import Any

from .orders import Program

SECONDS_PER_CALL = 2


class Conditions:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._calls = 0
        self._traveller: Any = None
        if program.clock is not None:
            self._traveller = _import_time_machine().travel(float(program.clock), tick=True).start()
        _seed(program.random_seed)

    def before_call(self) -> None:
        """Make the next tool call meet the same time and random numbers, however long the earlier ones took."""
        program = self._program
        if not program.paced:
            return
        self._calls += 1
        if program.clock is not None:
            self._traveller.move_to(max(float(program.clock + SECONDS_PER_CALL * self._calls), time.time()))
        if program.random_seed is not None:
            _seed(program.random_seed + self._calls)


def _seed(seed: int | None) -> None:
    random.seed(seed)
    if numpy_random := sys.modules.get("numpy.random"):
        numpy_random.seed(None if seed is None else seed % 2**32)


def _import_time_machine() -> Any:
    # It imports pytest where it can, which takes longer than most runs.
    sys.modules["pytest"] = None  # type: ignore[assignment]
    try:
        return importlib.import_module("time_machine")
    finally:
        del sys.modules["pytest"]
