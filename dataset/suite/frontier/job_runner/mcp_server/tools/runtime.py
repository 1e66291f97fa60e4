"""What all tools share: simulated time, and the state that outlasts a call. It is in memory, and empty at first.

Time passes in whole ticks. Each call starts at its own tick 0, and returns the tick at which it ends as "ticks". Work
of n ticks that starts at tick t ends at t + n, and what it frees can be used again at that same tick.

RESULTS is the store of finished work. A job or task whose name is in it is never run, and its entry is left as it is.
FRESH has the keys whose cached value is up to date.
LEASES has the ticks that are left of each lease. They run down with the ticks of every call, and not between calls:
with n left at tick t, a name is leased from t to t + n - 1. Meanwhile no job, task, clean-up of a result or flight of
that name starts, and no lock of that name is granted. What is already under way is not affected.

Each tool has a measure of its progress, and a total. After all else at each tick, the first and last included, it calls
ctx.report_progress(progress, total) if progress is above 0 and above all that this call has reported so far.

Names are matched exactly. A name that occurs twice among a call's jobs, tasks, transactions or keys is a ValueError.
A call that raises changes nothing.
"""

from typing import NamedTuple

from fastmcp import Context

HORIZON = 1000  # no valid call takes as many ticks


class Result(NamedTuple):
    """A stored result rests on any `need` of the names in `inputs`, not all of which have to be stored."""

    inputs: frozenset[str] = frozenset()
    need: int = 0


RESULTS: dict[str, Result] = {}
FRESH: set[str] = set()
LEASES: dict[str, int] = {}  # never 0: a lease that has run out is deleted


def by_name(items: list) -> dict:
    """The items by their `name`, in their order. Raises ValueError if a name occurs twice."""
    named = {item.name: item for item in items}
    if len(named) < len(items):
        raise ValueError("A name occurs twice.")
    return named


def result_of(inputs: list[str], need: int | None) -> Result:
    """The Result with the distinct inputs. It needs all of them if need is None or more than their number."""
    distinct = frozenset(inputs)
    return Result(distinct, len(distinct) if need is None else min(need, len(distinct)))


def lease(name: str, ticks: int) -> None:
    """Lease a name for so many ticks from now, unless it is leased for longer already. 0 does nothing."""
    if ticks:
        LEASES[name] = max(ticks, LEASES.get(name, 0))


class Pool:
    """The clock of one call, and the work that is running."""

    def __init__(self, ctx: Context) -> None:
        self.ctx = ctx
        self.now = 0
        self.ends: dict[str, int] = {}  # when each running piece of work will end
        self.reported = 0

    def start(self, name: str, ticks: int) -> None:
        self.ends[name] = self.now + ticks

    def cancel(self, name: str) -> None:
        self.ends.pop(name, None)

    def tick(self) -> list[str]:
        """Go on to the next tick, run the leases down by one, and take out and return the work that ends then."""
        self.now += 1
        if self.now == HORIZON:
            raise RuntimeError("The run does not end.")
        for name in list(LEASES):
            lease(name, LEASES.pop(name) - 1)
        ended = [name for name, end in self.ends.items() if end == self.now]
        for name in ended:
            del self.ends[name]
        return ended

    async def report_progress(self, progress: int, total: int) -> None:
        """Tell the client, if progress is above 0 and above all that it was told before."""
        if progress > self.reported:
            self.reported = progress
            await self.ctx.report_progress(progress, total)
