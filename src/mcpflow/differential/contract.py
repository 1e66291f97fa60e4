"""A contract says what is demanded of a server in one scenario, and on what evidence.

It is plain data, and all that the comparer may read. Where no clause applies, values must be equal. A clause names a
path, such as `search.hits[].score` or `data/orders.json:[].id`, and a matcher that applies there:

    Clause("roll.eyes", Matcher.ANY_OF_TYPE, "observed", "it changes between runs")

To add a matcher, name it here, apply it in `values.py` or `compare.py`, and emit its clauses where the evidence is:
in `learn.py` for reruns, or in `oracle/contracts.py` for the source and the docstring.
"""

import re
from collections import defaultdict
from collections.abc import Container
from enum import StrEnum
from functools import cached_property, lru_cache
from typing import Any, Literal

from attrs import Factory, field, frozen

from mcpflow.differential.draws import Draws
from mcpflow.differential.refusals import ErrorForms
from mcpflow.differential.tokens import chunks
from mcpflow.differential.totals import Total
from mcpflow.differential.wording import Wording
from mcpflow.portable.values import is_number

DEFAULT_TOLERANCE = 1e-9
NEARBY = 600.0
"""Two times this close, in seconds, may both mean the same call."""

Basis = Literal["declared", "observed", "hidden literal", "docstring", "format"]
FreshKind = Literal["id", "time-based name", "date-based name", "timestamp", "date"]


class Matcher(StrEnum):
    IGNORED = "ignored"
    EXACT = "exact"
    """Overrules every matcher that was not declared."""
    ANY_OF_TYPE = "any value of its type"
    ANY_ORDER = "any order"
    ANY_SHAPE = "any of the shapes seen"
    """They are its `options`: see `shape_of`."""
    WORDED = "any wording of the same values"
    ANY_MESSAGE = "any message"
    """It must hold each of `options`."""
    ANY_REFUSAL = "any form of refusal"
    """Two error results must still agree on the keys in `options`; in different forms, on the figures among them."""
    RAISES = "an exception raised on purpose"
    """Of the class in `options`, if there is one."""
    SIZE = "the size of the candidate's own text or file"
    """By one of the measures in `options`: see `sizes`. With none, any number."""
    NOW = "the present time"
    """As a number. `options` holds its units for one second."""
    NOT_JUDGED = "only its effects"
    NOT_YET_MADE = "there or not"
    """For a database that is set up at first use, in a call that is refused."""
    IN_PROJECT = "absolute or relative"
    XML = "any layout of the same XML"
    NUMERAL = "any spelling of the same number"
    PROMPTED = "any prompt with the same facts"
    """They are its `options`.

    The path of a call's first prompt is `prompt 1`, and that of its model `prompt 1.model`.
    """
    IN_SEQUENCE = "in the original's order"
    """For the path `writes`. Without it, writes to different routes may come in any order."""
    PROGRESS = "with reports of its progress"
    """Without it, none are demanded. With the option `figures`, they must be the original's, unless those vary."""
    JSON_AS_TEXT = "as structure or as JSON text"


@frozen
class Clause:
    path: str
    matcher: Matcher
    basis: Basis
    reason: str
    pattern: bool = field(default=False, kw_only=True)
    """`*` in the path is any text, and what lies below is covered too, except by ANY_ORDER. "" is everywhere."""
    calls: frozenset[int] | None = field(default=None, kw_only=True)
    """The steps of the scenario that it holds for. None is all."""
    values: frozenset[str] | None = field(default=None, kw_only=True)
    """The expected values, as text, that it holds for. None is all."""
    options: tuple[str, ...] = field(default=(), kw_only=True)


@frozen
class Fresh:
    """A value that no other run had. Any other may stand for it, if it then does so everywhere."""

    kind: FreshKind
    forms: tuple[str, ...] = ()
    """Regular expressions that the other must match."""
    always_new: bool = False
    """The other must not have been given before, even for the same arguments."""


@frozen(kw_only=True, slots=False)
class Contract:
    clauses: tuple[Clause, ...] = ()
    fresh: dict[str, Fresh] = Factory(dict)
    varying_tokens: dict[str, frozenset[str]] = Factory(dict)
    """For an expected text: the words and numbers in it that change between runs."""
    totals: tuple[Total, ...] = ()
    draws: tuple[Draws, ...] = ()
    wording: Wording = Factory(Wording)
    refusals: frozenset[int] = frozenset()
    """The steps in which the original returns an error result."""
    error_forms: ErrorForms = Factory(ErrorForms)
    tolerance: float = DEFAULT_TOLERANCE
    """For floats."""
    dated: bool = False
    """The results depend on the date."""

    def clause(self, matcher: Matcher, path: str, call: int = 0, value: Any = None) -> Clause | None:
        """The first clause with this matcher that applies to an expected value."""
        patterns = (clause for clause in self._index.get((matcher, None), ()) if _covers(clause, path))
        for clause in (*patterns, *self._index.get((matcher, path), ())):
            if (clause.calls is None or call in clause.calls) and (
                clause.values is None or str(value) in clause.values
            ):
                return clause
        return None

    @cached_property
    def _index(self) -> dict[tuple[Matcher, str | None], list[Clause]]:
        index = defaultdict(list)
        for clause in self.clauses:
            index[clause.matcher, None if clause.pattern else clause.path].append(clause)
        return dict(index)


def progress_of(tool: str) -> str:
    """The path of a tool's progress reports."""
    return f"{tool} (progress)"


def shape_of(value: Any) -> str:
    """The type of a value, and for an object its keys."""
    if isinstance(value, dict):
        return "object " + " ".join(sorted(value))
    return "number" if is_number(value) else type(value).__name__


def general(key: str, fresh: Container[str]) -> str:
    """A key or a file's name as paths write it, with `*` for the fresh values in it."""
    for chunk in chunks(key) if fresh else ():
        if chunk in fresh:
            key = key.replace(chunk, "*" + (suffix[0] if (suffix := re.search(r"\.[a-z]+\d?$", chunk)) else ""))
    return key


def _covers(clause: Clause, path: str) -> bool:
    return not clause.path or bool(_compiled(clause.path, clause.matcher is not Matcher.ANY_ORDER).fullmatch(path))


@lru_cache(maxsize=256)
def _compiled(pattern: str, below: bool) -> re.Pattern[str]:
    """A file's path ends in a colon, after which its parts follow as a result's do."""
    expression = re.escape(pattern).replace(":", r":\.?", 1).replace(r"\*", "[^:]*")
    return re.compile(expression + (r"(?:[.\[].*)?" if below else ""), re.DOTALL)
