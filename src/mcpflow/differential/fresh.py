"""Match the ids and times that differ in every run.

If the original books `7f3a` and later cancels `7f3a`, a candidate that books `B1` must later cancel `B1`.
"""

import math
import re
import time
from collections.abc import Callable, Collection, Mapping, Sequence

from attrs import frozen

from mcpflow.differential.contract import NEARBY, Fresh
from mcpflow.differential.tokens import amount, chunks, moment
from mcpflow.wire.call import show_value


@frozen(kw_only=True)
class CallContext:
    """The circumstances of one call of a scenario."""

    index: int = 0
    inputs: Sequence[str] = ()
    """The texts and numbers among its arguments."""
    columns: Sequence[Sequence[str]] = ()
    """The columns of texts among its arguments, such as the name of each record in a list."""
    expected_now: Sequence[float] = ()
    actual_now: Sequence[float] = ()
    """What the set and the real clock said in each run."""
    actual_sizes: Callable[[], Mapping[str, Collection[float]]] = dict


class Counterparts:
    """Which of the candidate's values stands for which of the original's, in one run of one scenario."""

    def __init__(self, fresh: Mapping[str, Fresh]) -> None:
        self._fresh = fresh
        self.known: dict[str, str] = {}
        self._first_given: dict[str, Sequence[str]] = {}
        """The inputs of the call in which the candidate first gave each id."""

    def translated(self, expected: str) -> str:
        """A text of the original's, with the values that the candidate has given in place of its own."""
        for chunk in chunks(expected) if self.known else ():
            if chunk in self.known:
                expected = expected.replace(chunk, self.known[chunk])
        return expected

    def aligned(self, expected: str, actual: str) -> list[tuple[str, str]] | None:
        """What `actual` has in place of each fresh value, or None if the text around them differs."""
        found, rest, position = [], expected, 0
        for value in (chunk for chunk in chunks(expected) if chunk in self._fresh):
            before, _, rest = rest.partition(value)
            if not actual.startswith(before, position):
                return None
            position += len(before)
            following = chunks(actual[position : position + 300])[:1]
            if not following or not actual.startswith(following[0], position):
                return None
            found.append((value, following[0]))
            position += len(following[0])
        return found if actual[position:] == rest else None

    def pair(self, expected: str, actual: str, call: CallContext) -> str:
        """Let `actual` stand for a fresh value, or say why it cannot."""
        fresh = self._fresh[expected]
        if expected == actual:
            return ""
        if not actual.strip() or not all(re.search(form, actual) for form in fresh.forms):
            return f"has {show_value(actual)}, expected something of the form {show_value(expected)}"
        if fresh.kind == "id" and (problem := self._id_problem(expected, actual, call)):
            return problem
        if fresh.kind in ("timestamp", "date") and not _same_time(expected, actual, fresh, call):
            return f"has {show_value(actual)}, expected about {show_value(expected)}"
        self.known[expected] = actual
        return ""

    def _id_problem(self, expected: str, actual: str, call: CallContext) -> str:
        if (known := self.known.get(expected, actual)) != actual:
            return f"has {show_value(actual)}, expected {show_value(known)} as given before"
        repeated = expected not in self.known and actual in self.known.values()
        for_other_inputs = self._first_given.setdefault(actual, call.inputs) != call.inputs
        if repeated and (for_other_inputs or self._fresh[expected].always_new):
            return f"has {show_value(actual)} again, expected a new value"
        return ""


def _same_time(expected: str, actual: str, fresh: Fresh, call: CallContext) -> bool:
    wanted, given = moment(expected) or 0.0, moment(actual)
    if given is None:  # a date in words
        return expected[:4] in actual and amount(actual) is None
    if len(expected) == 10 or len(actual) == 10:
        return expected == actual[:10]
    margin = NEARBY if fresh.kind == "timestamp" else 1.0
    # Either side may have read the real clock in place of the set one, and the local time in place of UTC.
    zone = time.localtime().tm_gmtoff
    gaps = (
        abs(given - now - (wanted - then) + local)
        for now in call.actual_now
        for then in call.expected_now
        for local in (0, zone, -zone)
    )
    # A time that was stored in an earlier call is near the original's, and no longer near the present.
    return min(gaps, default=math.inf) < margin or abs(given - wanted) < margin
