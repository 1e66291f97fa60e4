"""Learn what varies, by holding several runs of the original against the first.

Whatever the original does not repeat cannot be demanded of anyone else. If one run gives `{"id": "7f3a", "n": 2}` and
the next `{"id": "d04b", "n": 2}`, the id is a fresh value, and `n` must be 2.
"""

import datetime
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal

from attrs import Factory, define, frozen

from mcpflow.differential.contract import (
    NEARBY,
    Clause,
    Contract,
    Fresh,
    FreshKind,
    Matcher,
    general,
    progress_of,
    shape_of,
)
from mcpflow.differential.relations import with_relations
from mcpflow.differential.scenario import Observation
from mcpflow.differential.tokens import chunks, is_base64, is_code, is_time_of_day, moment, tokens
from mcpflow.portable.values import embedded, fingerprint, is_number, leaves

Cause = Literal["rerun", "chance", "date", "wording"]
"""What was different in a rerun: the time and all accidents; the seed; the day; the length of the hidden sentences."""


_RANDOM_ID = re.compile(r"\b(?=[\d-]*[a-f])[\da-f-]{8,}", re.IGNORECASE)


@frozen
class Rerun:
    cause: Cause
    observations: Sequence[Observation]
    shift: float = 0.0
    """How much later its clock was."""


@define
class _Marks:
    """The paths at which the original does not agree with itself in one call."""

    free: set[str] = Factory(set)
    unordered: set[str] = Factory(set)
    clocks: dict[str, int] = Factory(dict)
    """Numbers that tell the time, with their units for one second."""
    shapes: dict[str, set[str]] = Factory(dict)

    def add(self, other: "_Marks") -> None:
        self.free |= other.free
        self.unordered |= other.unordered
        self.clocks |= other.clocks
        for place, shapes in other.shapes.items():
            self.shapes.setdefault(place, set()).update(shapes)

    def terms(self) -> Iterator[tuple[str, Matcher, tuple[str, ...]]]:
        yield from ((path, Matcher.ANY_OF_TYPE, ()) for path in sorted(self.free - self.clocks.keys()))
        yield from ((path, Matcher.NOW, (str(units),)) for path, units in self.clocks.items())
        yield from ((path, Matcher.ANY_ORDER, ()) for path in sorted(self.unordered))
        yield from ((path, Matcher.ANY_SHAPE, tuple(sorted(shapes))) for path, shapes in self.shapes.items())


@define
class _Variation:
    """What has been learned of a whole scenario: see `Contract`."""

    fresh: dict[str, FreshKind] = Factory(dict)
    varying_tokens: dict[str, set[str]] = Factory(dict)
    dated: bool = False


def learn(
    tools: Sequence[str],
    first: Sequence[Observation],
    reruns: Sequence[Rerun],
    clock: float | None = None,
    written: str = "",
) -> Contract:
    """`tools` names the tool of each step. What occurs in `written`, the project's text, is no fresh value."""
    variation = _Variation()
    padded, reruns = (
        [one for one in reruns if one.cause == "wording"],
        [one for one in reruns if one.cause != "wording"],
    )
    for _ in range(2):  # paths are named after the fresh values, which the first round collects
        by_call = [_Marks() for _ in first]
        pooled: dict[str, _Marks] = defaultdict(_Marks)
        for rerun in reruns:
            for tool, marks, one, other in zip(tools, by_call, first, rerun.observations, strict=True):
                learner = _Learner(variation, rerun, clock or one.real_time, written)
                learner.observe(tool, one, other)
                marks.add(learner.marks)
                # Chance may repeat itself in one call, and so may the order of two things.
                pooled[tool].add(
                    learner.marks if rerun.cause == "chance" else _Marks(unordered=learner.marks.unordered)
                )
    calls = defaultdict(list)
    for index, (tool, marks, observation) in enumerate(zip(tools, by_call, first, strict=True)):
        marks.add(pooled[tool])
        _note_real_times(variation, observation)
        for term in marks.terms():
            calls[term].append(index)
    clauses = [
        Clause(path, matcher, "observed", "it changes between runs", calls=frozenset(indices), options=options)
        for (path, matcher, options), indices in calls.items()
    ]
    learned = Contract(
        clauses=tuple(clauses),
        fresh={value: Fresh(kind) for value, kind in variation.fresh.items()},
        varying_tokens={text: frozenset(found) for text, found in variation.varying_tokens.items()},
        dated=variation.dated,
    )
    runs = [first, *(rerun.observations for rerun in reruns if rerun.cause != "date")]
    return with_relations(learned, tools, runs, [rerun.observations for rerun in padded])


def _note_real_times(variation: _Variation, observation: Observation) -> None:
    """A database tells the time from a clock that cannot be set, and two runs may fall in one second."""
    today = f"{datetime.datetime.fromtimestamp(observation.real_time, datetime.UTC):%Y-%m-%d}"
    for _, leaf in leaves([observation.value, observation.files]):
        if isinstance(leaf, str) and today in leaf:
            variation.dated = True
            for chunk in chunks(leaf):
                if (time := moment(chunk)) and chunk != today and abs(time - observation.real_time) < NEARBY:
                    variation.fresh[chunk] = "timestamp"


def _blurred(value: Any) -> str:
    """A value without what looks like an id or a time, by which it can be recognised in another run."""
    return re.sub(r"\d{4}-\d\d-\d\d[\d:.T +Z]*|[\da-fA-F-]{8,}", "*", fingerprint(value))


class _Learner:
    def __init__(self, variation: _Variation, rerun: Rerun, clock: float, written: str) -> None:
        self.marks = _Marks()
        self._variation = variation
        self._rerun = rerun
        self._written = written
        self._clock = clock
        # On another date a tool may rightly take another course. Only what is made from the date is learned there.
        self._dated = rerun.cause == "date"
        day = datetime.datetime.fromtimestamp(clock, datetime.UTC)
        self._year = f"{day:%Y}"
        self._today = {str(day.day), *tokens(f"{day:%Y %y %m %d %B %b %A %a %Y%m%d %H %I %M %V %j}")}
        self._stamps = (self._year, f"{day:%y%m%d}", f"{day:%H%M}", str(int(clock))[:5])

    def observe(self, tool: str, one: Observation, other: Observation) -> None:
        if self._dated:
            seen = {_RANDOM_ID.sub("", fingerprint([run.value, run.files, run.writes])) for run in (one, other)}
            self._variation.dated |= len(seen) > 1
        if bool(one.failure) != bool(other.failure):
            if self._rerun.cause == "chance":
                self._reshape(tool, "error", shape_of(other.value if one.failure else one.value))
            return
        self._note(one.value, other.value, tool)
        if one.progress != other.progress:
            self._free(progress_of(tool))
        # A file that was written again with the same content counts as unchanged, so the two sets may differ.
        self._members(one.files, other.files, lambda name: f"{name}:")
        self._members(one.writes, other.writes, lambda route: f"{route}:")
        for prompt, other_prompt in zip(one.prompts, other.prompts, strict=False):
            if changed := set(tokens(prompt)) - set(tokens(other_prompt)):
                self._variation.varying_tokens.setdefault(prompt, set()).update(changed)

    def _reshape(self, place: str, *shapes: str) -> None:
        if not self._dated:
            self.marks.shapes.setdefault(place, set()).update(shapes)

    def _free(self, place: str) -> None:
        if not self._dated:
            self.marks.free.add(place)

    def _note(self, one: Any, other: Any, place: str) -> None:
        if one == other:
            return
        if (inner := embedded(one)) is not None and (other_inner := embedded(other)) is not None:
            one, other = inner, other_inner
        if isinstance(one, dict) and isinstance(other, dict):
            if not self._members(one, other, lambda name: f"{place}.{name}"):
                self._reshape(place, shape_of(one), shape_of(other))
        elif isinstance(one, list) and isinstance(other, list):
            self._lists(one, other, place)
        elif isinstance(one, str) and isinstance(other, str):
            self._texts(one, other, place)
        elif is_number(one) and is_number(other) and (units := self._units_of_time(one, other)):
            self.marks.clocks[place] = units
        elif shape_of(one) == shape_of(other):
            self._free(place)
        else:
            self._reshape(place, shape_of(one), shape_of(other))
            self._free(place)

    def _units_of_time(self, one: float, other: float) -> int | None:
        """For a number that is the present Unix time in both runs: its units for one second."""
        pairs = ((one, self._clock), (other, self._clock + self._rerun.shift))
        fitting = (
            units
            for units in (1, 10**3, 10**6, 10**9)
            if all((now - NEARBY) * units < value < (now + NEARBY) * units for value, now in pairs)
        )
        return next(fitting, None)

    def _members(self, one: dict[str, Any], other: dict[str, Any], name_place: Callable[[str], str]) -> bool:
        """Learn from two objects, and say whether their keys correspond."""
        gone, new = [key for key in one if key not in other], [key for key in other if key not in one]
        renamed = len(gone) == len(new) and all(key not in self._written for key in gone)
        pairs = [(key, key) for key in one if key in other]
        if renamed:
            gone.sort(key=lambda key: _blurred([key, one[key]]))
            new.sort(key=lambda key: _blurred([key, other[key]]))
            pairs += zip(gone, new, strict=True)
        for key, other_key in pairs:
            for chunk in set(chunks(key)) - set(chunks(other_key)):
                self._variation.fresh.setdefault(chunk, self._kind(chunk))
            self._note(one[key], other[other_key], name_place(general(key, self._variation.fresh)))
        return renamed

    def _lists(self, one: list[Any], other: list[Any], place: str) -> None:
        if len(one) != len(other):
            self._reshape(place, "list")
            return
        for key in (fingerprint, _blurred):
            keys, other_keys = list(map(key, one)), list(map(key, other))
            if keys != other_keys and sorted(keys) == sorted(other_keys):
                self.marks.unordered.update([] if self._dated and key is _blurred else [place])
                one, other = sorted(one, key=key), sorted(other, key=key)
                break
        for item, other_item in zip(one, other, strict=True):
            self._note(item, other_item, f"{place}[]")

    def _texts(self, one: str, other: str, place: str) -> None:
        # In Base64, `+`, `/` and `=` are no fixed text between codes. A path has the same letters, but a fixed start.
        encoded = is_base64(one) and (one[:4] != other[:4] or one.endswith("="))
        if encoded and not self._dated and one not in self._written:
            self._variation.fresh.setdefault(one, "id")
            return
        mine, theirs = chunks(one), chunks(other)
        kept = set(theirs)
        gone = [(index, chunk) for index, chunk in enumerate(mine) if chunk not in kept]
        if not gone:
            if sorted(mine) != sorted(theirs):
                self._free(place)
            elif not self._dated:
                self.marks.unordered.add(place)
        # On the same date, a candidate must give the same due date. It need not say what day it is.
        if changed := {
            token for token in Counter(tokens(one)) - Counter(tokens(other)) if not self._dated or token in self._today
        }:
            self._variation.varying_tokens.setdefault(one, set()).update(changed)
        for index, chunk in gone:
            if not self._dated:
                self._variation.varying_tokens.setdefault(one, set()).update(tokens(chunk))
            counterpart = theirs[index] if len(mine) == len(theirs) else ""
            if kind := self._fresh_kind(chunk, counterpart):
                self._variation.fresh.setdefault(
                    chunk, "date-based name" if self._dated and self._kind(chunk) == kind else kind
                )
            else:
                self._free(place)
        of_the_day = tokens(" ".join(chunk for chunk in mine if not is_time_of_day(chunk)))
        if self._dated and self._year in mine and set(of_the_day) - {"th", "of"} <= self._today:
            self._variation.fresh.setdefault(one, "date-based name")  # today, in words

    def _fresh_kind(self, chunk: str, counterpart: str) -> FreshKind | None:
        if (time := moment(chunk)) is not None:
            if self._dated:
                return "date"
            other_time = moment(counterpart)
            drift = 0.0 if other_time is None else other_time - time
            follows_clock = min(abs(drift), abs(drift - self._rerun.shift)) < NEARBY
            return "timestamp" if follows_clock else None
        if is_time_of_day(chunk):
            return "time-based name"
        if not is_code(chunk) or chunk in self._written:
            return None
        if self._dated and self._kind(chunk) == "id":
            return "time-based name" if re.search("[0-9a-f]{8}", chunk) else None
        return self._kind(chunk)

    def _kind(self, chunk: str) -> FreshKind:
        stamped = any(re.search(rf"(?<![\da-f]){stamp}", chunk) for stamp in self._stamps)
        return "time-based name" if stamped else "id"
