"""Hold one JSON value against the original's, demanding all that a model could have known and nothing else."""

import json
import math
import re
import time
from collections.abc import Callable, Collection, Sequence
from typing import Any

from attrs import Factory, define, evolve, frozen

from mcpflow.differential.decode import canonical_xml
from mcpflow.differential.learn import NEARBY, Marks, Variation, place_of, shape_of
from mcpflow.differential.tokens import amount, chunks, moment, tokens
from mcpflow.differential.wording import Wording
from mcpflow.oracle.literals import Literals
from mcpflow.oracle.original import Original
from mcpflow.oracle.overrides import Overrides
from mcpflow.portable.links import ROOT, names_an_id
from mcpflow.portable.values import embedded, is_number
from mcpflow.wire.call import show_value

_SIZE_NAME = re.compile(
    r"(?i)size|bytes|words|length|(^|_)len$|chars|characters|(char|character|word|line)_?count|^lines$"
)
_UUID = re.compile(r"[\da-f]{8}(-?[\da-f]{4}){3}-?[\da-f]{12}", re.IGNORECASE)
_MANY_SHAPES = 4
_MAX_PAIRINGS = 200


@frozen
class Rules:
    """All that is known about one original tool."""

    original: Original
    literals: Literals
    wording: Wording
    overrides: Overrides


@frozen
class Spot:
    """A part of a result or of a file."""

    place: str
    """As marks and overrides name it, with no indices."""
    shown: str = ""
    name: str = ""

    def member(self, key: str, general: str) -> "Spot":
        return Spot(f"{self.place}.{general}", f"{self.shown}.{key}" if self.shown else key, key)

    def item(self, index: int) -> "Spot":
        return Spot(f"{self.place}[]", f"{self.shown}[{index}]", self.name)


@frozen
class Difference:
    where: str
    problem: str
    """What follows the place in a message, such as "is 0, expected 50"."""
    expected: Any = None
    actual: Any = None
    underspecified: bool = False
    file: str = ""


@define
class Scene:
    """The circumstances of one call."""

    marks: Marks = Factory(Marks)
    inputs: Sequence[str] = ()
    """The texts and numbers among its arguments."""
    rows: Sequence[Sequence[str]] = ()
    """The columns of texts among its arguments, such as the name of each record in a list."""
    refusal: bool = False
    """The original gave an error result, whose message is free."""
    sizes: Collection[float] = ()
    """The sizes of its files and of its freely worded texts, which it may report and a candidate need not match."""
    expected_now: Sequence[float] = ()
    actual_now: Sequence[float] = ()
    """What the set and the real clock said in each run."""


class Comparison:
    """For one run of one scenario. It remembers which of the candidate's ids stands for which of the original's."""

    def __init__(self, rules: Rules, variation: Variation) -> None:
        self._rules = rules
        self._variation = variation
        self._says = rules.original.says
        self._counterparts: dict[str, str] = {}
        self._first_given: dict[str, Sequence[str]] = {}
        """The inputs of the call in which the candidate first gave each id."""
        self.scene = Scene()

    def compare(self, expected: Any, actual: Any, spot: Spot) -> Difference | None:
        if self._rules.overrides.ignores(spot.place):
            return None
        exact = self._rules.overrides.demands_exactly(spot.place)
        if isinstance(actual, str) and (inner := embedded(expected)) is not None:
            if (actual_inner := embedded(actual)) is None:
                return Difference(spot.shown, f"is {show_value(actual)}, expected JSON text", expected, actual)
            expected, actual = inner, actual_inner
        shapes = set() if exact else self.scene.marks.shapes.get(spot.place, set())
        if shapes and shape_of(expected) != shape_of(actual):
            any_object = len(shapes) >= _MANY_SHAPES and isinstance(actual, dict)
            return None if shape_of(actual) in shapes or any_object else self._unequal(expected, actual, spot)
        if isinstance(expected, dict) and isinstance(actual, dict):
            return self._objects(expected, actual, spot)
        if isinstance(expected, list) and isinstance(actual, list):
            return self._like_items(expected, actual, spot) if shapes else self._lists(expected, actual, spot)
        if shape_of(expected) != shape_of(actual):
            return self._unequal(expected, actual, spot)
        if expected == actual:
            return None
        if exact:
            return self._unequal(expected, actual, spot)
        if isinstance(expected, str):
            difference = self._texts(expected, actual, spot)
            documents = difference and self._as_xml(expected, actual, spot)
            return self._texts(*documents, spot) if documents else difference
        if spot.place in self.scene.marks.free or (expected in self.scene.sizes and _SIZE_NAME.search(spot.name)):
            return None
        agree = is_number(expected) and numbers_agree(expected, actual, self._rules.overrides.tolerance)
        return None if agree else self._unequal(expected, actual, spot)

    def _unequal(self, expected: Any, actual: Any, spot: Spot, problem: str = "") -> Difference:
        problem = problem or f"is {show_value(actual)}, expected {show_value(expected)}"
        secret = isinstance(expected, str) and self._rules.literals.is_secret(expected)
        return Difference(spot.shown, problem, expected, actual, secret)

    def _objects(self, expected: dict[str, Any], actual: dict[str, Any], spot: Spot) -> Difference | None:
        def inside(key: str) -> Spot:
            return spot.member(key, place_of(key, self._variation.codes))

        pairs = self.pair_keys(expected, actual, inside)
        for key in expected:
            if key in pairs:
                if difference := self.compare(expected[key], actual[pairs[key]], inside(key)):
                    return difference
            elif not self._rules.overrides.ignores(inside(key).place):
                problem = f"is missing, expected {show_value(expected[key])}"
                return Difference(inside(key).shown, problem, expected, actual, self._rules.literals.is_secret(key))
        paired = set(pairs.values())
        for key in actual:
            if key not in paired and not self._rules.overrides.ignores(inside(key).place):
                unlisted = not all(self._rules.literals.is_known(name) for name in expected)
                problem = f"is {show_value(actual[key])}, expected no such key"
                return Difference(inside(key).shown, problem, expected, actual, unlisted)
        return None

    def pair_keys(
        self, expected: dict[str, Any], actual: dict[str, Any], inside: Callable[[str], Spot]
    ) -> dict[str, str]:
        """The actual key, or file name, for each expected one that has a counterpart."""
        pairs = {key: key for key in expected if key in actual}
        changing = [key for key in expected if key not in pairs and place_of(key, self._variation.codes) != key]
        pairs |= {key: known for key in changing if (known := self._translated(key)) in actual}
        for key in (key for key in changing if key not in pairs):
            spare = [other for other in actual if other not in pairs.values()]
            alike = [other for other in spare if self._would_agree(key, other, Spot(""))]
            best = (other for other in alike if self._would_agree(expected[key], actual[other], inside(key)))
            if (other := next(best, alike[0] if alike else None)) is not None:
                self.compare(key, other, Spot(""))
                pairs[key] = other
        return pairs

    def _would_agree(self, expected: Any, actual: Any, spot: Spot) -> bool:
        remembered = dict(self._counterparts)
        agree = self.compare(expected, actual, spot) is None
        self._counterparts = remembered
        return agree

    def _lists(self, expected: list[Any], actual: list[Any], spot: Spot) -> Difference | None:
        if len(expected) != len(actual):
            short = len(show_value(expected) + show_value(actual)) < 120
            counts = f"has {len(actual)} item{'s' * (len(actual) != 1)}, expected {len(expected)}"
            return self._unequal(expected, actual, spot, "" if short else counts)
        overrides = self._rules.overrides
        unordered = overrides.frees_order(spot.place) or (
            not overrides.demands_exactly(spot.place)
            and (spot.place in self.scene.marks.unordered or self._are_remarks(expected, spot))
        )
        spare = list(actual)
        for index, item in enumerate(expected):
            position = self._position_of(item, spare, spot.item(index)) if unordered else 0
            if difference := self.compare(item, spare.pop(position), spot.item(index)):
                return difference
        return None

    def _position_of(self, item: Any, spare: list[Any], spot: Spot) -> int:
        if item in spare:
            return spare.index(item)
        fitting = (n for n, other in enumerate(spare[:_MAX_PAIRINGS]) if self._would_agree(item, other, spot))
        return next(fitting, 0)

    def _are_remarks(self, items: list[Any], spot: Spot) -> bool:
        """Sentences in free wording, such as warnings, may come in any order that the prompt leaves open."""
        worded = all(isinstance(item, str) and self.is_worded(item, spot.name) for item in items)
        return worded and not self._says(r"order|sorted|first|rank")

    def _like_items(self, expected: list[Any], actual: list[Any], spot: Spot) -> Difference | None:
        """Where even the length changes, only the form of the items is demanded."""
        shapes = set(map(shape_of, expected))
        odd = [index for index, item in enumerate(actual) if shapes and shape_of(item) not in shapes]
        return self._unequal(expected[0], actual[odd[0]], spot.item(odd[0])) if odd else None

    def is_worded(self, text: str, name: str) -> bool:
        return self._rules.wording.is_free(text, name, self.scene.inputs)

    def _texts(self, expected: str, actual: str, spot: Spot) -> Difference | None:
        codes, wording = self._variation.codes, self._rules.wording
        if self._translated(expected) == actual:
            return None
        if expected.startswith(ROOT) != actual.startswith(ROOT) and not self._says("absolute|relative|full path"):
            inside = [text.removeprefix(f"{ROOT}/").removeprefix("./") for text in (expected, actual)]
            if inside != [expected, actual] and self._would_agree(inside[0], inside[1], spot):
                return self.compare(inside[0], inside[1], spot)
        if expected in codes:
            return (
                self._unequal(expected, actual, spot, problem)
                if (problem := self._code(expected, actual, spot.name))
                else None
            )
        if self.scene.refusal and " " in expected.strip() and expected not in self.scene.inputs:
            if wording.shown_template(expected) is None:
                return None if actual.strip() else self._unequal(expected, actual, spot, "is empty")
        elif self.is_worded(expected, spot.name):
            return self._prose(expected, actual, spot)
        if spot.place in self.scene.marks.free:
            return None if actual or not expected else self._unequal(expected, actual, spot)
        if spot.place in self.scene.marks.unordered and sorted(chunks(expected)) == sorted(chunks(actual)):
            return None
        if spot.name.startswith("column ") and self._same_cell(expected, actual):
            return None
        if (match := self._around_codes(expected, actual)) is None:
            return self._first_unequal_line(expected, actual, spot)
        problem = next(filter(None, (self._code(code, found, spot.name) for code, found in match)), "")
        return self._unequal(expected, actual, spot, problem) if problem else None

    def _as_xml(self, expected: str, actual: str, spot: Spot) -> tuple[str, str] | None:
        """Both in one spelling, where they are XML whose layout the prompt leaves open."""
        is_xml = re.search(r"\.(xml|svg|rss|atom):$", spot.place) or self._says(r"\b(xml|svg|rss)\b")
        if not is_xml or self._says(r"declaration|<\?xml|indent|pretty|minif|whitespace|cdata|comment"):
            return None
        wanted, given = canonical_xml(expected), canonical_xml(actual)
        return (wanted, given) if wanted and given else None

    def _same_cell(self, expected: str, actual: str) -> bool:
        numerals = all(re.fullmatch(r"-?(0|[1-9]\d{0,14})(\.\d+)?", cell) for cell in (expected, actual))
        tolerance = self._rules.overrides.tolerance
        agree = numerals and numbers_agree(json.loads(expected), json.loads(actual), tolerance)
        return agree and not self._says("decimal")

    def _first_unequal_line(self, expected: str, actual: str, spot: Spot) -> Difference:
        lines = enumerate(zip(expected.split("\n"), actual.split("\n"), strict=False), 1)
        unequal = (found for found in lines if self._around_codes(*found[1]) is None)
        if "\n" in expected and (found := next(unequal, None)):
            return self._unequal(*found[1], evolve(spot, shown=f"line {found[0]} of {spot.shown or 'the text'}"))
        return self._unequal(expected, actual, spot)

    def _prose(self, expected: str, actual: str, spot: Spot) -> Difference | None:
        if re.search("preview|snippet|excerpt", spot.name):  # cut off at a point that depends on the wording
            return None
        changing = [chunk for chunk in chunks(expected) if chunk in self._variation.codes]
        excused = {*self._variation.drifting.get(expected, ()), *(t for chunk in changing for t in tokens(chunk))}
        excused |= set(tokens(ROOT)) if ROOT in expected else set()
        if spot.place in self.scene.marks.free:
            excused |= set(tokens(expected)) - set(tokens(" ".join(self.scene.inputs)))
        known = (
            self._counterparts[c] for c in changing if c in self._counterparts and self._variation.codes[c] == "id"
        )
        if lacking := next((code for code in known if code not in actual), None):
            problem = f"lacks {lacking}"
        else:
            loose = spot.place in self.scene.marks.free or spot.place in self.scene.marks.unordered
            problem = self._rules.wording.difference(expected, actual, excused, in_order=not loose)
            problem = problem or ("" if loose else self._rules.wording.misplaced(expected, actual, excused))
            problem = problem or self._rules.wording.surplus(expected, actual, self.scene.rows if not loose else ())
        shown = f"{problem}: it is {show_value(actual)}, expected something like {show_value(expected)}"
        return Difference(spot.shown, shown, expected, actual) if problem else None

    def _translated(self, expected: str) -> str:
        """A text of the original's, with the ids that the candidate has given in place of its own."""
        for chunk in chunks(expected) if self._counterparts else ():
            if chunk in self._counterparts:
                expected = expected.replace(chunk, self._counterparts[chunk])
        return expected

    def _around_codes(self, expected: str, actual: str) -> list[tuple[str, str]] | None:
        """What `actual` has in place of each code, or None if the text around the codes differs."""
        found, rest, position = [], expected, 0
        for code in (chunk for chunk in chunks(expected) if chunk in self._variation.codes):
            before, _, rest = rest.partition(code)
            if not actual.startswith(before, position):
                return None
            position += len(before)
            following = chunks(actual[position : position + 300])[:1]
            if not following or not actual.startswith(following[0], position):
                return None
            found.append((code, following[0]))
            position += len(following[0])
        return found if actual[position:] == rest else None

    def _code(self, expected: str, actual: str, name: str) -> str:
        """What is wrong with a value that stands where the original's changes from run to run, or ""."""
        kind = self._variation.codes[expected]
        if expected == actual:
            return ""
        if kind in ("moment", "date"):
            return self._moment(expected, actual, NEARBY if kind == "moment" else 1.0)
        if kind == "id" and (known := self._counterparts.get(expected, actual)) != actual:
            return f"has {show_value(actual)}, expected {show_value(known)} as given before"
        repeated = expected not in self._counterparts and actual in self._counterparts.values()
        for_other_inputs = self._first_given.setdefault(actual, self.scene.inputs) != self.scene.inputs
        promised = kind == "id" and self._says(r"unique|fresh|random|uuid|\bnew\b")
        if repeated and (promised or (for_other_inputs and names_an_id(name))):
            return f"has {show_value(actual)} again, expected a new value"
        if not self._same_form(expected, actual):
            return f"has {show_value(actual)}, expected something of the form {show_value(expected)}"
        self._counterparts[expected] = actual
        return ""

    def _same_form(self, expected: str, actual: str) -> bool:
        """Of an id or a file name, only what the prompt describes is demanded."""
        prefix = re.match(r"[A-Za-z]{2,}[-_]", expected)
        suffix = re.search(r"\.[a-z]+\d?$", expected)
        digest = re.fullmatch(r"[\da-f]{32}|[\da-f]{40}|[\da-f]{64}", expected) and self._says(r"\b(md5|sha-?\d)")
        return bool(
            actual.strip()
            and (not prefix or prefix[0] not in self._rules.original.documentation or actual.startswith(prefix[0]))
            and (not suffix or actual.endswith(suffix[0]))
            and (not _UUID.fullmatch(expected) or not self._says("uuid") or _UUID.fullmatch(actual))
            and (not digest or len(actual) == len(expected))
        )

    def _moment(self, expected: str, actual: str, margin: float) -> str:
        wanted, given = moment(expected) or 0.0, moment(actual)
        dates_only = len(expected) == 10, len(actual) == 10
        if given is None:
            in_words = expected[:4] in actual and not self._says("iso|yyyy") and amount(actual) is None
            return "" if in_words else f"has {show_value(actual)}, expected a time like {show_value(expected)}"
        layouts = {re.sub(r"\d", "0", text) for text in (expected, actual)}
        other_precision = dates_only[0] != dates_only[1] and (dates_only[1] or self._says("yyyy-mm-dd|iso date"))
        if other_precision or (len(layouts) > 1 and self._says(r"yyyy-mm-dd.hh:mm|%d.%H:%M")):
            return f"has {show_value(actual)}, expected the form of {show_value(expected)}"
        # Either side may have read the real clock in place of the set one, and the local time in place of UTC.
        zone = time.localtime().tm_gmtoff
        gaps = (
            abs(given - now - (wanted - then) + local)
            for now in self.scene.actual_now
            for then in self.scene.expected_now
            for local in (0, zone, -zone)
        )
        agree = expected[:10] == actual[:10] if dates_only[0] else min(gaps, default=math.inf) < margin
        # A time that was stored earlier keeps the counterpart that it was given then.
        if agree or abs(given - wanted) < margin:
            self._counterparts[expected] = actual
            return ""
        return f"has {show_value(actual)}, expected about {show_value(expected)}"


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
