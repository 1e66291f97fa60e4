"""A candidate's time limits follow the original's own times, so that a hang is short.

The limits are on time that is charged, which leaves out waiting for a CPU. The original's times are read off the wall
clock, so a loaded machine can only lengthen them.
"""

import math
from collections.abc import Iterable

from mcpflow.wire.requests import Sent

LEAST_SECONDS = 5.0
"""Unless `execution_timeout` is less. Above its default of 30, this grows with it."""
FACTOR = 10
_BUSY = 429
"""From this status up, a tool may rightly wait before it tries again."""


class Pace:
    """One for each project."""

    def __init__(self, timeout: float, start: float, workflow: float) -> None:
        self.start = start
        self.workflow = workflow
        """What the original took to start, and to run its workflow."""
        self._timeout = timeout
        self._slowest: dict[str, float] = {}

    def note(self, tool: str, seconds: float, requests: Iterable[Sent]) -> None:
        """Of a call of the original."""
        seconds = math.inf if any(one.status >= _BUSY for one in requests) else seconds
        self._slowest[tool] = max(seconds, self._slowest.get(tool, 0.0))

    def limit(self, usual: float, at_most: float | None = None) -> float:
        """For something that takes the original so many seconds."""
        return min(at_most or self._timeout, math.ceil(max(LEAST_SECONDS, self._timeout / 6) + FACTOR * usual))

    def of_a_call(self, tool: str) -> float:
        """A candidate may do in its first call what the original does as it starts, such as import a library."""
        usual = self._slowest.get(tool, math.inf) + self.start
        return self.limit(usual) if math.isfinite(usual) else self._timeout
