"""Find few earlier calls after which a call still shows its difference: likely sets first, then delta debugging."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from mcpflow.portable.values import fingerprint, leaves
from mcpflow.wire.steps import Step

MAX_ATTEMPTS = 6
"""Each starts both servers afresh."""


def shortest_run(steps: Sequence[Step], index: int, tool: str, reproduces: Callable[[Sequence[int]], bool]) -> None:
    """Call `reproduces` with sets of earlier steps. The last for which it holds is the smallest that was found.

    `tool` is the one whose code differs, so a difference in another's call needs one of its calls before it.
    """
    tried = {tuple(range(index)): True}

    def holds(kept: list[int]) -> bool:
        if tuple(kept) not in tried and len(tried) <= MAX_ATTEMPTS:
            tried[tuple(kept)] = reproduces(kept)
        return tried.get(tuple(kept), False)

    def with_givers(kept: Iterable[int]) -> list[int]:
        """And the steps that give the ids which those, or the last, send."""
        found = {*kept, index}
        for n in range(index - 1, -1, -1):
            sent = fingerprint([steps[later].arguments for later in found if later > n])
            found |= {n for link in steps[n].gives if str(link["value"]) in sent}
        return sorted(found - {index})

    changers = [n for n in range(index) if steps[n].changes_state]
    related = [n for n in changers if _values(steps[n]) & _values(steps[index])]
    own = [n for n in range(index) if steps[n].tool == tool and steps[index].tool != tool]
    cause = ([n for n in own if n in changers] or own)[-1:]
    last = [n for n in related or changers if n not in cause][-1:]
    # The candidate may also keep something from a call in which the original keeps nothing.
    guesses = (cause, [*cause, *last], [*cause, *last, *changers[:1]], [*cause, *changers], [index - 1])
    kept = next((one for one in map(with_givers, guesses) if holds(one)), list(range(index)))
    size = len(kept) // 2
    while size:
        for start in range(0, len(kept), size)[::-1]:
            fewer = with_givers([*cause, *kept[:start], *kept[start + size :]])
            kept = fewer if len(fewer) < len(kept) and holds(fewer) else kept
        size //= 2


def _values(step: Step) -> set[Any]:
    return {leaf for _, leaf in leaves(step.arguments) if isinstance(leaf, str) or type(leaf) is int}
