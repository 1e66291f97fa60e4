"""Learn what is still demanded of a value that varies: that it is a size, or how it is drawn."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from attrs import evolve

from mcpflow.differential.contract import Clause, Contract, Matcher
from mcpflow.differential.draws import ENOUGH, Draws, learn_draws
from mcpflow.differential.scenario import Observation, file_parts, leaves_by_path, sizes
from mcpflow.differential.tokens import chunks
from mcpflow.portable.values import fingerprint, is_number

PADDING = " with several more words"
"""What each hidden sentence gains in a rerun for the cause `wording`."""


def with_relations(
    learned: Contract,
    tools: Sequence[str],
    runs: Sequence[Sequence[Observation]],
    padded: Sequence[Sequence[Observation]],
) -> Contract:
    """`runs` starts with the first. In `padded`, the hidden sentences were longer."""
    dependents = (clause for run in padded for clause in _dependents_of_wording(tools, runs[0], run, learned))
    clauses = (*learned.clauses, *dependents, *_file_sizes(tools, runs[0], learned))
    return evolve(learned, clauses=clauses, draws=tuple(_draws(tools, runs, learned)))


def _free(learned: Contract, calls: set[int], *also: Matcher) -> set[str]:
    clauses = (one for one in learned.clauses if one.matcher in (Matcher.ANY_OF_TYPE, *also))
    return {clause.path for clause in clauses if not calls.isdisjoint(clause.calls or ())}


def _dependents_of_wording(
    tools: Sequence[str],
    first: Sequence[Observation],
    padded: Sequence[Observation],
    learned: Contract,
) -> Iterator[Clause]:
    """With longer sentences, a size changes, and so does an excerpt or a hash, which does not grow with them."""
    reason = "it changes with the wording"
    for index, (tool, one, other) in enumerate(zip(tools, first, padded, strict=True)):
        ours, theirs = (_all_leaves(tool, seen, learned) for seen in (one, other))
        call = frozenset([index])
        for path in sorted(ours.keys() & theirs.keys() - _free(learned, {index}, Matcher.NOW)):
            for value, longer in zip(ours[path], theirs[path], strict=False):
                if value != longer and is_number(value) and is_number(longer):
                    measures = tuple(
                        name for name, found in sizes(one).items() if value in found and longer in sizes(other)[name]
                    )
                    yield Clause(path, Matcher.SIZE, "observed", reason, calls=call, options=measures)
                elif (
                    value != longer
                    and isinstance(value, str)
                    and value not in learned.varying_tokens
                    and len(str(longer)) < len(value) + len(PADDING) // 2
                ):
                    yield Clause(path, Matcher.ANY_MESSAGE, "observed", reason, calls=call, values=frozenset([value]))


def _file_sizes(tools: Sequence[str], first: Sequence[Observation], learned: Contract) -> Iterator[Clause]:
    """A file's layout is free, and so is a number that is always its size."""
    measures: dict[str, set[str]] = {}
    for tool, seen in zip(tools, first, strict=True):
        found = (
            {name: values for name, values in sizes(seen).items() if name.startswith("file")} if seen.file_sizes else {}
        )
        for path, values in leaves_by_path(tool, seen, learned.fresh).items():
            fitting = {
                name for name in found if all(is_number(value) and value and value in found[name] for value in values)
            }
            measures[path] = measures.get(path, fitting) & fitting
    reason = "it is always the size of a file"
    return (
        Clause(path, Matcher.SIZE, "observed", reason, options=tuple(sorted(found)))
        for path, found in measures.items()
        if found
    )


def _draws(tools: Sequence[str], runs: Sequence[Sequence[Observation]], learned: Contract) -> Iterator[Draws]:
    repeats = defaultdict(list)
    for index, seen in enumerate(runs[0]):
        repeats[tools[index], fingerprint(seen.arguments)].append(index)
    for (tool, _), calls in repeats.items():
        if len(calls) >= ENOUGH and len(runs) > 2:
            rows = [[leaves_by_path(tool, run[index], learned.fresh) for index in calls] for run in runs]
            free = _free(learned, set(calls))
            # Whole sentences are compared by their wording.
            texts = {
                path
                for row in rows[0]
                for path, values in row.items()
                if any(
                    isinstance(one, str) and (len(one.split()) > 2 or any(map(learned.fresh.get, chunks(one))))
                    for one in values
                )
            }
            yield from learn_draws(rows, frozenset(calls), sorted(free - texts))


def _all_leaves(tool: str, seen: Observation, learned: Contract) -> dict[str, list[Any]]:
    found = leaves_by_path(tool, seen, learned.fresh)
    for path, _, part in file_parts(seen, learned.fresh):
        found.setdefault(path, []).append(part)
    return found
