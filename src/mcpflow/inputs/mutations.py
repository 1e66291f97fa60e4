"""Other values that could stand where one value stands. Each keeps its type and, mostly, its meaning."""

import datetime
import random
import re
from collections.abc import Callable, Iterator
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from mcpflow.differential.tokens import is_time_of_day, moment
from mcpflow.inputs.from_schema import breaches
from mcpflow.inputs.patterns import variations
from mcpflow.inputs.samples import Sample
from mcpflow.inputs.spec import Topic
from mcpflow.inputs.vocabulary import Clues, Vocabulary
from mcpflow.portable.links import ROOT, names_an_id
from mcpflow.portable.values import ADDRESS, ENDPOINT, is_number, leads_outside, may_be_respelled

_COUNT = re.compile(r"(?i)limit|top|count|size|max|min|page|offset|num|length|width|depth|days|index|^[nk]$")
_PATH = re.compile(rf"({ROOT}/)?[\w./-]*\.[a-z]\w{{0,5}}|({ROOT}|[\w.-]*)(/[\w.-]*)+")
_DAYS = ("{}-01-31", "{}-02-28", "{}-03-01", "{}-12-31", "{}-01-01", "2028-02-29")
_MAX_SEARCHED = 500
_INEXACT = 19.99
"""A hundred times this float is a little less than 1999."""
_TIMES = ("00:00", "08:59", "12:30", "17:00", "23:59", "06:15")
_SPELLINGS: dict[Topic, Callable[[str], str]] = {
    Topic.CASE: str.swapcase,
    Topic.PADDING: " {} ".format,
    Topic.INNER_SPACES: lambda text: text.replace(" ", ""),
}
_TEXTS = (
    ("repeats", "Beta alpha beta gamma ALPHA delta, beta. Gamma!"),
    ("punctuation", 'It\'s a well-known "fact": snake_case, A&B <i> (50%) - 3.5 or 12?'),
    ("spaces", "one  two\tthree\n\nfour five\n"),
    ("unicode", "Straße İzmir Café cafe\u0301 ΟΔΟΣ ﬁne Ｆｕｌｌ 東京\u00a0١٢ 😀"),
)


class Mutation(NamedTuple):
    value: Any
    kind: str
    unspecified: bool = False
    """The prompt is silent on such a value, and right implementations may treat it differently."""


class Mutator:
    def __init__(self, clues: Clues, vocabulary: Vocabulary, chance: random.Random, linked: set[Any]) -> None:
        """`linked` holds the ids that earlier calls give out."""
        self._says = clues.spec.settles
        self._clues = clues
        self._vocabulary = vocabulary
        self._chance = chance
        self._linked = linked
        self._slice_bounds = clues.counts
        self._digit_counts = clues.spec.digit_counts()
        self._spellings = [str, *(spell for topic, spell in _SPELLINGS.items() if clues.spec.mentions(topic))]
        self._escaped = clues.escaped

    def of(self, value: Any, name: str, schema: dict[str, Any]) -> Iterator[Mutation]:
        if not ENDPOINT.search(name):
            outside = (other for other, _ in breaches(schema, Sample(value)))
            yield from (Mutation(other, "breach") for other in outside)
        if "enum" in schema:
            yield from (Mutation(choice, "choice") for choice in schema["enum"])
        elif isinstance(value, bool):
            yield Mutation(not value, "choice")
        elif ENDPOINT.search(name):
            return  # a generated input names no other machine or service than the recorded one
        elif is_number(value):
            yield from self._numbers(value, name, schema)
        elif isinstance(value, str):
            yield from self._texts(value, name, optional="default" in schema)
            if may_be_respelled(name, value) and value not in self._linked:
                yield from (one for one in self._inside(value, name) if not leads_outside(one.value))
        elif isinstance(value, list):
            yield from self._lists(value, name)
        elif isinstance(value, dict):
            unstated = not self._says(Topic.MISSING_KEYS)
            for key in list(value)[:10]:
                yield Mutation({other: item for other, item in value.items() if other != key}, "key left out", unstated)
            yield Mutation({}, "empty", not self._says(Topic.EMPTY))

    def _numbers(self, value: float, name: str, schema: dict[str, Any]) -> Iterator[Mutation]:
        whole = schema.get("type") == "integer" or (schema.get("type") != "number" and isinstance(value, int))
        chance, size = self._chance, min(abs(value), 10**6) or 10
        yield from (Mutation(other, "seen") for other in self._vocabulary.named(name, value)[:6])
        if whole and names_an_id(name):
            yield from (Mutation(other, "seen") for other in (max(value - 1, 1), *range(1, 13)))
            yield from (Mutation(other, "unknown") for other in (value + 1, 987_654, 0))
            return
        yield Mutation(0, "zero")
        yield from (Mutation(number, "small") for number in (1, 2, 3, 7))
        for edge in [*self._vocabulary.numbers, *(schema[key] for key in ("minimum", "maximum") if key in schema)]:
            near = [int(edge) + step for step in (0, 1, -1)] if whole else [edge]
            yield from (Mutation(number, "constant") for number in near)
        if whole:
            yield from (Mutation(int(value) + step, "near") for step in (1, -1) if value + step > 0 or value < 0)
            yield from (Mutation(chance.randint(1, int(size * scale) + 9), "random") for scale in (1, 1, 2, 3, 12, 60))
            yield from (Mutation(int(size) * factor, "large") for factor in (2, 10, 25))
        else:
            yield from (Mutation(number, "fraction") for number in (0.5, 2.5, 0.125, 0.004))
            yield Mutation(_INEXACT, "inexact")
            scales = ((1, 1), (1, 2), (2, 2), (3, 3), (12, 4))
            yield from (Mutation(round(chance.uniform(0, size * scale), places), "random") for scale, places in scales)
            yield Mutation(round(size * 100 + 0.37, 2), "large")
        counts = whole and (name in self._slice_bounds or bool(_COUNT.search(name)))
        unstated = counts and value >= 0 and not self._says(Topic.NEGATIVE_COUNTS)
        yield from (
            Mutation(number, "negative", unstated) for number in (-1, -int(size) - 2 if whole else -size - 0.75)
        )

    def _texts(self, value: str, name: str, *, optional: bool) -> Iterator[Mutation]:
        known = dict.fromkeys([*self._vocabulary.named(name, value)[:8], *self._vocabulary.siblings(value)[:10]])
        if ADDRESS.match(value):
            yield from self._addresses(value, list(known))
        elif (
            _PATH.fullmatch(value) and ("/" in value or re.search("(?i)file|path", name)) and re.search("[a-z]", value)
        ):
            yield from self._paths(value)
        elif value in self._linked:
            yield from (Mutation(other, "seen") for other in known if other in self._linked)
            yield Mutation(re.sub(r"[\da-f]", "0", value) if re.search(r"\d", value) else "nosuchid", "unknown")
        elif is_time_of_day(value) and re.match(r"\d\d:", value):
            yield from (Mutation(other, "seen") for other in known if is_time_of_day(other))
            on_the_dial = [time for time in _TIMES if not value.endswith("M") or "01" <= time < "13"]
            yield from (Mutation(time + value[5:], "small") for time in on_the_dial)
            yield Mutation("25:61" + value[5:], "unknown", not self._says(Topic.BAD_INPUT))
        elif moment(value) is not None:
            yield from (Mutation(other, "seen") for other in known if moment(other) is not None)
            yield from self._moments(value)
        else:
            others = [*(Mutation(other, "seen") for other in known), *self._words(value)]
            yield from (other for other in others if not leads_outside(other.value))
            yield Mutation("", "empty", optional and not self._says(Topic.EMPTY))

    def _inside(self, value: str, name: str) -> Iterator[Mutation]:
        """Changes to one part of a text."""
        for number in list(re.finditer(r"(?<![\d.,:-])\d[\d.,]*([.,])\d\d(?![.,]?\d)", value))[:1]:
            others = (f"{one:.2f}".replace(".", number[1]) for one in (_INEXACT, 1234.5))
            yield from (Mutation(value[: number.start()] + one + value[number.end() :], "inexact") for one in others)
        if value.isdigit():
            yield from (Mutation(one, "inexact") for one in (value.lstrip("0"), f"0{value}") if one)
        symbols = self._clues.spec.symbols()
        for old in [symbol for symbol in symbols if symbol in value][:1]:
            for new in symbols:
                yield Mutation(value.replace(old, new, 1), "symbol")
                yield Mutation(f"{value}{' ' * (' ' in value)}{new}{' ' * (' ' in value)}7", "symbol")
        for pattern in self._clues.patterns:
            texts = (text for one in variations(pattern) if (text := in_place_of_a_match(value, pattern, one)))
            yield from (Mutation(text, "pattern") for text in texts)
        if self._says(Topic.LINE_ENDS):
            middle = value.find("\n") if "\n" in value else value.find(" ")
            marks = ("\r", "\r\n", "\x0c", "\u2028") if middle > 0 else ()
            texts = (value[:middle] + mark + value[middle + 1 :] for mark in marks)
            yield from (Mutation(text, "control") for text in (f"{value}\n", *texts))
        if name in self._clues.paths:
            yield from (Mutation(file, "file") for file in self._vocabulary.files[:3])

    def _addresses(self, value: str, known: list[str]) -> Iterator[Mutation]:
        """A generated input never names a host or a port that the project does not name."""
        yield from (Mutation(other, "seen") for other in known if ADDRESS.match(other))
        if "://" in value:
            yield Mutation(f"{value.rstrip('/')}/nothing-here", "unknown")

    def _paths(self, value: str) -> Iterator[Mutation]:
        """Other files of the project, and a new name beside this one: nothing that leads out of the folder."""
        path = PurePosixPath(value)
        prefix = f"{ROOT}/" if value.startswith(ROOT) else ""
        alike = [file for file in self._vocabulary.files if path.suffix and file.endswith(path.suffix) and "/" in file]
        for file in alike[:6]:
            yield Mutation(prefix + file if "/" in value else PurePosixPath(file).name, "seen")
        if path.name not in ("", "..", ROOT):
            yield Mutation(str(path.with_name(f"other{path.suffix}")), "unknown")

    def _moments(self, value: str) -> Iterator[Mutation]:
        day, rest = datetime.date.fromisoformat(value[:10]), value[10:]
        if 1000 < day.year < 9000:
            for days in (1, -1, 2, 3, 4, 5, 7, 14, 30, -31, 45, 366, -400):
                yield Mutation(f"{day + datetime.timedelta(days)}{rest}", "near" if abs(days) < 8 else "random")
            yield from (Mutation(edge.format(day.year) + rest, "constant") for edge in _DAYS)
        for time in _TIMES if rest else ():
            yield Mutation(value[:11] + time + value[16:], "small")
        yield Mutation("not a date", "unknown", not self._says(Topic.BAD_INPUT))

    def _words(self, value: str) -> Iterator[Mutation]:
        words = value.split(" ")
        yield Mutation("Zebra" if value[:1].isupper() else "zebra", "unknown")
        yield from (Mutation(word, "constant") for word in self._vocabulary.words[: 12 if len(words) == 1 else 3])
        yield from self._digits(value)
        yield from (Mutation(f"{value[:1]}{mark}{value[1:]}", "escaped") for mark in self._escaped)
        if len(value) > 1:
            half = len(value) // 2
            cuts = (value[:half], value[half:], value[:-1], value + value[-1], value[0])
            yield from (Mutation(cut.strip(), "part") for cut in cuts if cut.strip())
        for separator in [mark for mark in ("\n", ",", ";", "|", " ") if mark in value.strip()][:2]:
            pieces = value.split(separator)
            for changed_pieces in (pieces[:1], pieces[1:], pieces[::-1], pieces + pieces[-1:], pieces * 2):
                yield Mutation(separator.join(changed_pieces), "pieces")
        if len(words) > 1:
            for kind, text in _TEXTS:
                yield Mutation(text, kind)
                yield Mutation(f"{value} {text}", kind)
            yield from (Mutation(f"{value} {word}", "constant") for word in self._vocabulary.words[:8])
            yield Mutation(" ".join([value] * (300 // len(value) + 1)), "large")
        else:
            yield Mutation(f"{value[:-1]}é", "unicode", not self._says(Topic.UNICODE))
        prose = len(words) > 2
        case_unstated = not prose and not self._says(Topic.EXACT_TEXT, Topic.CASE)
        yield from (
            Mutation(styled, "restyled", case_unstated) for styled in (value.upper(), value.lower(), value.title())
        )
        space_unstated = not self._says(Topic.EXACT_TEXT, Topic.PADDING)
        yield from (Mutation(padded, "restyled", space_unstated) for padded in (f"  {value} ", "   "))

    def _digits(self, value: str) -> Iterator[Mutation]:
        numbers = list(re.finditer(r"\d+", value))
        for number in numbers[:5]:
            for digits in ("100", "0", "7", str(int(number[0][:9]) + 1), "59"):
                changed = digits.zfill(len(number[0])) if len(number[0]) <= 4 else digits + number[0][len(digits) :]
                yield Mutation(value[: number.start()] + changed + value[number.end() :], "digits")
        for length in self._digit_counts:
            for number in [number for number in numbers if abs(len(number[0]) - length) <= 1][:1]:
                runs = ((number[0] * 3)[:size] for size in (length - 1, length, length + 1))
                yield from (Mutation(value[: number.start()] + run + value[number.end() :], "length") for run in runs)
        if self._clues.spec.mentions(Topic.SIGNS):
            for number in list(re.finditer(r"(?<![\w.:-])\d", value))[:4]:
                yield Mutation(f"{value[: number.start()]}-{value[number.start() :]}", "signed", unspecified=True)

    def _lists(self, value: list[Any], name: str) -> Iterator[Mutation]:
        if not value:
            items = (
                ["b", "a", "c"],
                [2, 3, 1],
                [{key: one for key in self._clues.keys if isinstance(key, str)} for one in (2, 1)],
            )
            known = self._vocabulary.named(name, "")[:3]
            yield from (Mutation(one, "filled", place > 1) for place, one in enumerate((known, *items)) if one)
        yield Mutation([], "empty")
        for cut in (value[:1], value[-1:], value[:2], value[1:], value[:-1]):
            yield Mutation(cut, "shorter")
        yield Mutation(value[::-1], "reordered")
        yield Mutation(self._chance.sample(value, len(value)), "reordered")
        yield Mutation(value + value[:1], "duplicate")
        if 0 < len(value) < 12:
            yield from self._namesakes(value)
            yield Mutation([self._changed(item, name) for item in (value * 12)[: len(value) + 2]], "fresh")
            yield Mutation(value + [self._changed(item, name) for item in (value * 12)[:11]], "large")
            yield Mutation([*value, self._changed(value[0], name), self._changed(value[-1], name)], "ties")

    def _namesakes(self, items: list[Any]) -> Iterator[Mutation]:
        """More items that share a text with the first and the last, also in a spelling that the docstring speaks of."""
        first, last = items[0], items[-1]
        records = isinstance(first, dict) and isinstance(last, dict)
        fields = [(key, [first[key], last[key]]) for key in first if key in last] if records else [("", [first, last])]
        for key, texts in [(key, texts) for key, texts in fields if all(_is_name(key, text) for text in texts)][:3]:
            for spell in self._spellings:
                one, other = map(spell, texts)
                added = [{**last, key: one}, {**first, key: other}] if records else [one, other]
                yield Mutation([*items, *added], "namesake")

    def _changed(self, item: Any, name: str) -> Any:
        """An item like this one. A record keeps all its fields but one, so that ties come about."""
        if isinstance(item, dict) and item:
            key = self._chance.choice(list(item))
            return {**item, key: self._changed(item[key], key)}
        if isinstance(item, list):
            return item
        usual = [mutation.value for mutation in self.of(item, name, {}) if mutation.kind in ("seen", "random", "near")]
        return self._chance.choice(usual) if usual else item


def in_place_of_a_match(value: str, pattern: str, text: str) -> str:
    """The value with the text where the pattern first matches it, or "" if it does not. The pattern must be trusted."""
    match = re.search(pattern, value[:_MAX_SEARCHED])
    return value[: match.start()] + text + value[match.end() :] if match and match[0] else ""


def _is_name(key: str, value: Any) -> bool:
    return isinstance(value, str) and moment(value) is None and may_be_respelled(key, value)
