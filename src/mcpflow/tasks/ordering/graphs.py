"""Edges between steps, as pairs of an earlier and a later one."""

from collections.abc import Collection, Iterable
from graphlib import TopologicalSorter

Edge = tuple[int, int]


def ancestors(edges: Iterable[Edge]) -> dict[int, set[int]]:
    """For each step that has an edge, all that must come before it. Raises graphlib.CycleError."""
    parents: dict[int, set[int]] = {}
    for earlier, later in edges:
        parents.setdefault(later, set()).add(earlier)
    found: dict[int, set[int]] = {}
    for step in TopologicalSorter(parents).static_order():
        found[step] = {one for parent in parents.get(step, ()) for one in (parent, *found[parent])}
    return found


def direct(edges: Collection[Edge]) -> list[Edge]:
    """Without those that follow from the others."""
    before = ancestors(edges)
    return sorted({(a, b) for a, b in edges if not any(a in before[between] for between in before[b])})


def share_implied(edges: Collection[Edge], by: Collection[Edge]) -> float:
    """The share of `edges` that follow from the edges `by`. With none, it is 1 only if there are no others either."""
    before = ancestors(by)
    return sum(a in before.get(b, ()) for a, b in edges) / len(edges) if edges else float(not by)
