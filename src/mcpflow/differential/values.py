"""Hold one JSON value against the original's. Every allowance comes from the contract, and is recorded."""

import json
import math
import re
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import unquote

from attrs import evolve, frozen

from mcpflow.differential.cases import CaseTracker
from mcpflow.differential.contract import NEARBY, Basis, Clause, Contract, Matcher, general, shape_of
from mcpflow.differential.decode import canonical_xml
from mcpflow.differential.differences import Comparison, Difference, Forgiven, Kind
from mcpflow.differential.fresh import CallContext, Counterparts
from mcpflow.differential.roles import swapped_numbers
from mcpflow.differential.rows import wrong_rows
from mcpflow.differential.tokens import chunks, tokens
from mcpflow.portable.links import ROOT
from mcpflow.portable.values import embedded, is_number
from mcpflow.wire.call import show_value

_MANY_SHAPES = 4
"""An object that was seen with this many sets of keys is a mapping, whose keys are data."""
_MAX_PAIRINGS = 200


@frozen
class Place:
    """A part of a result or of a file."""

    path: str = ""
    """As clauses name it, with no indices."""
    shown: str = ""

    def member(self, key: str, in_paths: str) -> "Place":
        return Place(f"{self.path}.{in_paths}", f"{self.shown}.{key}" if self.shown else key)

    def item(self, index: int) -> "Place":
        return Place(f"{self.path}[]", f"{self.shown}[{index}]")


def compare_values(expected: Any, actual: Any, contract: Contract | None = None) -> Comparison:
    """Compare two values on their own. The contract's paths start at the value, as in `.rows[].id`."""
    comparer = ValueComparer(contract or Contract())
    differences = tuple(comparer.compare(expected, actual, Place()))
    return Comparison(differences=differences, forgiven=tuple(comparer.forgiven))


class ValueComparer:
    """For one run of one scenario, since it remembers which of the candidate's ids stands for which."""

    def __init__(self, contract: Contract) -> None:
        self._contract = contract
        self._counterparts = Counterparts(contract.fresh)
        self._cases = CaseTracker(contract.wording)
        self.call = CallContext()
        self.forgiven: list[Forgiven] = []

    def compare(self, expected: Any, actual: Any, place: Place) -> Iterator[Difference]:
        if self.forgives(Matcher.IGNORED, expected, actual, place):
            return
        if isinstance(actual, str) and (inner := embedded(expected)) is not None:
            if (actual_inner := embedded(actual)) is None:
                yield _unequal(expected, actual, place, f"is {show_value(actual)}, expected JSON text")
                return
            expected, actual = inner, actual_inner
        reshaped = shape_of(expected) != shape_of(actual)
        if (reshaped or isinstance(expected, list)) and (clause := self.clause(Matcher.ANY_SHAPE, place)):
            yield from self._any_shape(clause, expected, actual, place)
        elif isinstance(expected, dict) and isinstance(actual, dict):
            yield from self._objects(expected, actual, place)
        elif isinstance(expected, list) and isinstance(actual, list):
            yield from self._lists(expected, actual, place)
        elif reshaped:
            yield _unequal(expected, actual, place)
        elif expected != actual and (difference := self._leaves(expected, actual, place)):
            yield difference

    def clause(self, matcher: Matcher, place: Place, expected: Any = None) -> Clause | None:
        clause = self._contract.clause(matcher, place.path, self.call.index, expected)
        overruled = clause and clause.basis != "declared" and self._contract.clause(Matcher.EXACT, place.path)
        return None if overruled else clause

    def forgives(self, matcher: Matcher, expected: Any, actual: Any, place: Place) -> bool:
        """Whether a clause with this matcher applies. If so, a difference is recorded as forgiven by it."""
        if (clause := self.clause(matcher, place, expected)) and expected != actual:
            self._forgive(clause.basis, f"{matcher}: {clause.reason}", expected, actual, place)
        return clause is not None

    def pair_keys(
        self, expected: dict[str, Any], actual: dict[str, Any], inside: Callable[[str], Place]
    ) -> dict[str, str]:
        """The actual key, or file name, for each expected one that has a counterpart."""
        pairs = {key: key for key in expected if key in actual}
        changing = [key for key in expected if key not in pairs and general(key, self._contract.fresh) != key]
        pairs |= {key: known for key in changing if (known := self._counterparts.translated(key)) in actual}
        for key in (key for key in changing if key not in pairs):
            spare = [other for other in actual if other not in pairs.values()]
            alike = [other for other in spare if self._would_agree(key, other, Place())]
            best = (other for other in alike if self._would_agree(expected[key], actual[other], inside(key)))
            if (other := next(best, alike[0] if alike else None)) is not None:
                self._texts(key, other, Place(shown=f"the name {key}"))
                pairs[key] = other
        return pairs

    def _forgive(self, basis: Basis, reason: str, expected: Any, actual: Any, place: Place) -> None:
        self.forgiven.append(Forgiven(place.shown, basis, reason, expected, actual))

    def _would_agree(self, expected: Any, actual: Any, place: Place) -> bool:
        known, forgiven = dict(self._counterparts.known), len(self.forgiven)
        agree = next(self.compare(expected, actual, place), None) is None
        self._counterparts.known, self.forgiven[forgiven:] = known, []
        return agree

    def _any_shape(self, clause: Clause, expected: Any, actual: Any, place: Place) -> Iterator[Difference]:
        if isinstance(expected, list) and isinstance(actual, list):
            # Where even the length changes, only the form of the items is demanded.
            shapes = set(map(shape_of, expected))
            if odd := [index for index, item in enumerate(actual) if shapes and shape_of(item) not in shapes]:
                yield _unequal(expected[0], actual[odd[0]], place.item(odd[0]))
                return
        elif shape_of(actual) not in clause.options and not (
            len(clause.options) >= _MANY_SHAPES and isinstance(actual, dict)
        ):
            yield _unequal(expected, actual, place)
            return
        self.forgives(Matcher.ANY_SHAPE, expected, actual, place)

    def _objects(self, expected: dict[str, Any], actual: dict[str, Any], place: Place) -> Iterator[Difference]:
        def inside(key: str) -> Place:
            return place.member(key, general(key, self._contract.fresh))

        pairs = self.pair_keys(expected, actual, inside)
        for key in expected:
            if key in pairs:
                yield from self.compare(expected[key], actual[pairs[key]], inside(key))
            elif not self.forgives(Matcher.IGNORED, expected[key], None, inside(key)):
                problem = f"is missing, expected {show_value(expected[key])}"
                yield Difference(
                    Kind.MISSING_KEY, inside(key).shown, problem, expected, actual, key, path=inside(key).path
                )
        paired = set(pairs.values())
        for key in actual:
            if key not in paired and not self.forgives(Matcher.IGNORED, None, actual[key], inside(key)):
                problem = f"is {show_value(actual[key])}, expected no such key"
                yield Difference(
                    Kind.EXTRA_KEY, inside(key).shown, problem, expected, actual, key, path=inside(key).path
                )

    def _lists(self, expected: list[Any], actual: list[Any], place: Place) -> Iterator[Difference]:
        if len(expected) != len(actual):
            short = len(show_value(expected) + show_value(actual)) < 120
            counts = f"has {len(actual)} item{'s' * (len(actual) != 1)}, expected {len(expected)}"
            yield _unequal(expected, actual, place, "" if short else counts)
            return
        unordered, moved = self.clause(Matcher.ANY_ORDER, place), False
        spare = list(actual)
        for index, item in enumerate(expected):
            position = self._position_of(item, spare, place.item(index)) if unordered else 0
            moved |= position > 0
            yield from self.compare(item, spare.pop(position), place.item(index))
        if moved:
            self.forgives(Matcher.ANY_ORDER, expected, actual, place)

    def _position_of(self, item: Any, spare: list[Any], place: Place) -> int:
        if item in spare:
            return spare.index(item)
        fitting = (n for n, other in enumerate(spare[:_MAX_PAIRINGS]) if self._would_agree(item, other, place))
        return next(fitting, 0)

    def _leaves(self, expected: Any, actual: Any, place: Place) -> Difference | None:
        """Two unequal values of one type."""
        if self.clause(Matcher.EXACT, place):
            return _unequal(expected, actual, place)
        if isinstance(expected, str):
            difference = self._texts(expected, actual, place)
            if difference and self.clause(Matcher.XML, place):
                wanted, given = canonical_xml(expected), canonical_xml(actual)
                if wanted and given and not (difference := self._texts(wanted, given, place)):
                    self.forgives(Matcher.XML, expected, actual, place)
            return difference
        if is_number(expected) and (size := self.clause(Matcher.SIZE, place)):
            if size.options and all(actual not in self.call.actual_sizes()[measure] for measure in size.options):
                return _unequal(expected, actual, place, f"is {actual}, which is not the size of what it gave")
            self.forgives(Matcher.SIZE, expected, actual, place)
            return None
        if is_number(expected) and (now := self.clause(Matcher.NOW, place)):
            units = int(now.options[0])
            times = (expected / units, *self.call.actual_now)
            if not any((time - NEARBY) * units < actual < (time + NEARBY) * units for time in times):
                return _unequal(expected, actual, place, f"is {actual}, expected about {expected}")
            self.forgives(Matcher.NOW, expected, actual, place)
            return None
        if self.forgives(Matcher.ANY_OF_TYPE, expected, actual, place):
            return None
        if is_number(expected) and numbers_agree(expected, actual, self._contract.tolerance):
            self._forgive("format", "within the tolerance for floats", expected, actual, place)
            return None
        return _unequal(expected, actual, place)

    def _texts(self, expected: str, actual: str, place: Place) -> Difference | None:
        if self._counterparts.translated(expected) == actual:
            return None
        if expected.startswith(ROOT) != actual.startswith(ROOT) and self.clause(Matcher.IN_PROJECT, place):
            inside = [text.removeprefix(f"{ROOT}/").removeprefix("./") for text in (expected, actual)]
            if inside != [expected, actual] and self._would_agree(inside[0], inside[1], place):
                self.forgives(Matcher.IN_PROJECT, expected, actual, place)
                return self._texts(inside[0], inside[1], place)
        if expected.startswith("file:") and "%" in expected + actual:
            self._forgive("format", "escaped or not, in a file URL", expected, actual, place)
            expected, actual = unquote(expected), unquote(actual)
        if expected in self._contract.fresh:
            return self._fresh([(expected, actual)], expected, actual, place)
        if message := self.clause(Matcher.ANY_MESSAGE, place, expected):
            if not actual.strip() or not all(piece in actual for piece in message.options):
                return _unequal(expected, actual, place)
        elif self.clause(Matcher.WORDED, place, expected):
            return self._worded(expected, actual, place)
        allowed = (
            (Matcher.ANY_MESSAGE, True),
            (Matcher.ANY_OF_TYPE, actual or not expected),
            (Matcher.ANY_ORDER, sorted(chunks(expected)) == sorted(chunks(actual))),
            (Matcher.NUMERAL, _same_numeral(expected, actual, self._contract.tolerance)),
        )
        if any(fits and self.forgives(matcher, expected, actual, place) for matcher, fits in allowed):
            return None
        if (pairs := self._counterparts.aligned(expected, actual)) is None:
            return self._first_unequal_line(expected, actual, place)
        return self._fresh(pairs, expected, actual, place)

    def _fresh(self, pairs: list[tuple[str, str]], expected: str, actual: str, place: Place) -> Difference | None:
        for value, counterpart in pairs:
            if problem := self._counterparts.pair(value, counterpart, self.call):
                return _unequal(expected, actual, place, problem)
        if pairs:
            self._forgive("observed", "an id or a time that is new in every run", expected, actual, place)
        return None

    def _first_unequal_line(self, expected: str, actual: str, place: Place) -> Difference:
        lines = enumerate(zip(expected.split("\n"), actual.split("\n"), strict=False), 1)
        unequal = (found for found in lines if self._counterparts.aligned(*found[1]) is None)
        if "\n" in expected and (found := next(unequal, None)):
            return _unequal(*found[1], evolve(place, shown=f"line {found[0]} of {place.shown or 'the text'}"))
        return _unequal(expected, actual, place)

    def _worded(self, expected: str, actual: str, place: Place) -> Difference | None:
        fresh, wording, known = self._contract.fresh, self._contract.wording, self._counterparts.known
        changing = [chunk for chunk in chunks(expected) if chunk in fresh]
        by_chance = (chunk for chunk in changing if fresh[chunk].kind not in ("date", "date-based name"))
        excused = {*self._contract.varying_tokens.get(expected, ()), *tokens(" ".join(by_chance))}
        excused |= set(tokens(ROOT)) if ROOT in expected else set()
        if varies := self.clause(Matcher.ANY_OF_TYPE, place, expected):
            excused |= set(tokens(expected)) - set(tokens(" ".join(self.call.inputs)))
        ids = (known[chunk] for chunk in changing if chunk in known and fresh[chunk].kind == "id")
        problem = next((f"lacks {one}" for one in ids if one not in actual), "")
        in_order = not varies and not self.clause(Matcher.ANY_ORDER, place)
        problem = problem or wording.difference(expected, actual, excused, in_order=in_order)
        if in_order and not problem:
            problem = (
                self._cases.problem(place.path, expected, actual)
                or wrong_rows(wording, expected, actual, excused, self.call.inputs)
                or swapped_numbers(wording, expected, actual, excused)
                or wording.surplus(expected, actual, self.call.columns)
            )
        if not problem:
            self.forgives(Matcher.WORDED, expected, actual, place)
            return None
        shown = f"{problem}: it is {show_value(actual)}, expected something like {show_value(expected)}"
        return Difference(Kind.WORDING, place.shown, shown, expected, actual, path=place.path)


def _unequal(expected: Any, actual: Any, place: Place, problem: str = "") -> Difference:
    problem = problem or f"is {show_value(actual)}, expected {show_value(expected)}"
    return Difference(Kind.VALUE, place.shown, problem, expected, actual, path=place.path)


def _same_numeral(expected: str, actual: str, tolerance: float) -> bool:
    numerals = all(re.fullmatch(r"-?(0|[1-9]\d{0,14})(\.\d+)?", cell) for cell in (expected, actual))
    return numerals and numbers_agree(json.loads(expected), json.loads(actual), tolerance)


def numbers_agree(expected: float, actual: float, tolerance: float) -> bool:
    """Whole numbers must be equal. A float may be off by the tolerance, as a share of its size or outright."""
    if isinstance(expected, int):
        return expected == actual
    try:
        if math.isnan(expected) or math.isnan(actual):
            return math.isnan(expected) and math.isnan(actual)
        return math.isclose(expected, actual, rel_tol=tolerance, abs_tol=tolerance)
    except OverflowError:
        return False
