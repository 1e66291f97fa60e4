"""Play a workflow's steps in another order, and see whether the same comes of it."""

from collections.abc import Sequence
from itertools import islice

from attrs import evolve, frozen

from mcpflow.tasks.ordering.graphs import Edge, ancestors, direct
from mcpflow.toolkit import CallComparison, Reference, Source, at_the_end, compare, play

MAX_TRIALS = 300
"""For the edges of one workflow. After that many orders, a pair with a write in it is taken to be an edge."""


@frozen
class Fault:
    step: int | None
    """None for the files at the end."""
    lacks: Source | None = None
    call: CallComparison | None = None
    too_late_for: int | None = None
    """A step that has been played, and that used the same recorded resource only after this one."""


class Player:
    """Steps are numbered in the order of the recorded run."""

    def __init__(self, reference: Reference) -> None:
        self._reference = reference
        self._workflow = reference.workflow
        self.scenario = self._workflow.ending()
        self.sources = self._workflow.sources
        self.count = len(self._workflow.steps)
        self._conflicts = list(self._workflow.conflicts())

    @classmethod
    def of(cls, reference: Reference) -> "Player":
        return reference.once(__name__, lambda: cls(reference))

    def fault(self, order: Sequence[int]) -> Fault | None:
        places = {step: place for place, step in enumerate(order)}
        for source in sorted(self.sources, key=lambda source: places[source.step]):
            if all(places[holder] > places[source.step] for holder in source.holders):
                return Fault(source.step, lacks=source)
        if call := self._first_difference(order):
            return Fault(order[call.index] if call.index < self.count else None, call=call)
        return next((Fault(a, too_late_for=b) for a, b in self._conflicts if places[a] > places[b]), None)

    def edges(self) -> list[Edge]:
        """Those that are needed: a step takes a value from another, or an order with the two swapped is wrong."""
        return self._reference.kept("edges", list[Edge], self._find_edges)

    def _first_difference(self, order: Sequence[int]) -> CallComparison | None:
        scenario = self.scenario.only([*order, self.count])
        with play(self._reference.server, scenario) as run:
            made = list(islice(run, self.count))
            seen = [*(evolve(one, files={}) for one in made), at_the_end(made)]
            return next((call for call in compare(scenario, seen, run.connection.initial) if call.differences), None)

    def _find_edges(self) -> list[Edge]:
        edges = [*((source.giver, source.step) for source in self.sources), *self._conflicts]
        writes, trials = self._workflow.writes, 0
        for later in range(self.count):
            for earlier in range(later - 1, -1, -1):
                needed = ancestors(edges).get(later, set())
                if earlier in needed or writes.isdisjoint((earlier, later)):
                    continue
                # `later` goes in front of `earlier`, and takes along all that it is known to need.
                first = [*range(earlier), *sorted(one for one in needed if one > earlier), later]
                trials += 1
                if trials > MAX_TRIALS or self._first_difference(
                    [*first, *(n for n in range(self.count) if n not in first)]
                ):
                    edges.append((earlier, later))
        return direct(edges)
