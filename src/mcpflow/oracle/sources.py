"""Find the earlier result that each argument of a workflow came from, plain numbers too.

That `add(a=12)` follows a result of 12 is only a guess. The evidence is a counterfactual: the runner is run again and
given 13 there, and the argument follows or does not. Where the runner takes another course on the changed result, a
value counts as taken unless it is written in the runner.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from attrs import frozen

from mcpflow.datasets.records import RUNNER
from mcpflow.differential.play import play
from mcpflow.differential.scenario import Scenario
from mcpflow.oracle.baseline import Baseline
from mcpflow.portable.links import Bindings
from mcpflow.portable.values import is_number, leaves, replaced
from mcpflow.source.modules import python_text

_MIN_LENGTH = 3
"""Of a text that is looked for inside another."""
_OF_THE_PROTOCOL = ("type", "mimeType")


@frozen
class Source:
    """A step takes values from the result of an earlier one."""

    step: int
    giver: int
    parameters: tuple[str, ...]
    holders: frozenset[int]
    """All other steps whose results hold the same values, and would do as well."""


def find_sources(baseline: Baseline, replay: Scenario) -> Iterator[Source]:
    with play(baseline.server, replay, effects=False) as run:
        seen = list(run)
    results = [run.portable(call.result) for call in run.calls]
    tools, runner = [step.tool for step in replay.steps], python_text(baseline.project.read(RUNNER) or b"")
    for giver, given in enumerate(seen):
        shared = {n: found for n in range(giver + 1, len(seen)) if (found := _shared(given.value, seen[n].arguments))}
        if not shared:
            continue
        changed = _changed(results[giver], list(dict.fromkeys(one for found in shared.values() for one in found)))
        other = baseline.server.rehearse(
            replay.setup.conditions, results=[*results[:giver], changed, *results[giver + 1 :]]
        )
        calls = other.outcome.calls
        for step, values in shared.items():
            before = seen[step].arguments
            if [call.tool for call in calls[: step + 1]] == tools[: step + 1]:
                after = Bindings(other.root).portable(calls[step].arguments)
                taken = {
                    name: [one for one in values if holds(before[name], one) and holds(after[name], _other(one))]
                    for name in before
                    if after.get(name, before[name]) != before[name]
                }
            else:
                unwritten = [one for one in values if not _spelled(one).search(runner)]
                taken = {name: [one for one in unwritten if holds(before[name], one)] for name in before}
            if needed := [one for found in taken.values() for one in found]:
                holders = (n for n, one in enumerate(seen) if n != step and all(holds(one.value, it) for it in needed))
                yield Source(step, giver, tuple(name for name in taken if taken[name]), frozenset(holders))


def holds(whole: Any, value: Any) -> bool:
    """Whether a text or a number is a leaf of a JSON value, or a word in one of its texts."""
    inside = _spelled(value) if is_number(value) or len(value) >= _MIN_LENGTH else None
    return any(leaf == value or (inside and isinstance(leaf, str) and inside.search(leaf)) for leaf in _plain(whole))


def _shared(result: Any, arguments: Any) -> list[Any]:
    """A number in a result is not looked for inside texts, where small ones abound, but only in a sentence."""
    sentences = [leaf for leaf in _plain(result) if isinstance(leaf, str) and " " in leaf]
    given, sent = _plain(result), _plain(arguments)
    found = [leaf for leaf in given if leaf in sent or (isinstance(leaf, str) and holds(arguments, leaf))]
    return list(dict.fromkeys([*found, *(leaf for leaf in sent if holds(sentences, leaf))]))


def _plain(value: Any) -> list[Any]:
    return [leaf for _, leaf in leaves(value) if is_number(leaf) or (isinstance(leaf, str) and leaf)]


def _spelled(value: Any) -> re.Pattern[str]:
    if isinstance(value, str):
        return re.compile(rf"(?<![^\W_]){re.escape(value)}(?![^\W_])")
    return re.compile(rf"(?<![\w.]){re.escape(str(value).removesuffix('.0'))}(?:\.0)?(?!\w|\.\d)")


def _other(value: Any) -> Any:
    return f"{value}x" if isinstance(value, str) else value + 1


def _changed(result: Any, values: Sequence[Any]) -> Any:
    """A result as it is on the wire, with other values."""
    for trail, leaf in list(leaves(result)):
        if isinstance(leaf, bool) or (len(trail) == 3 and trail[0] == "content" and trail[2] in _OF_THE_PROTOCOL):
            continue
        if leaf in values:
            result = replaced(result, trail, _other(leaf))
        elif isinstance(leaf, str) and (" " in leaf or trail[-1] == "text"):
            words = re.compile("|".join(f"({_spelled(one).pattern})" for one in values))
            result = replaced(
                result, trail, words.sub(lambda word: str(_other(values[(word.lastindex or 1) - 1])), leaf)
            )
    return result
