"""Compare text whose words come from the hidden body.

A model cannot guess a message that appears only in the hidden code, so it may use its own words. It must still report
the same values. If the original says `Found 2 rows worth 7.00.`, then `2 rows, total 7` passes and `3 rows, total 7`
fails. If it uses the original's sentence, each value must be in the right place: `Found 7 rows worth 2.00.` fails.
"""

import html
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cached_property, lru_cache

from attrs import Factory, frozen

from mcpflow.differential.tokens import TOKEN, amount, has_several_words, same_amount, tokens, unspaced_length

# List numbers and sizes belong to the wording.
LAYOUT = re.compile(r"(?m)^[\W_]*\d{1,3}[.)](?=\s)|[\d.,]+ ?(?=(?:bytes|chars|characters|[KM]i?B)\b)")
_WORDS_FOR = {0: ("no", "none", "zero", "nothing", "empty"), 1: ("one", "single"), 2: ("two",), 3: ("three",)}
_MONTHS = dict(
    enumerate(
        [
            "january",
            "february",
            "march",
            "april",
            "may",
            "june",
            "july",
            "august",
            "september",
            "october",
            "november",
            "december",
        ],
        1,
    )
)
SENTENCE_WORDS = 4
TELLING = 3
"""This many words in a row are not in a text by chance."""
MAX_TEXT = 200_000


@frozen
class Template:
    """A string literal, cut at the places where values are filled in."""

    fragments: tuple[str, ...]
    shown: bool
    """The prompt gives it, so a model could have written the same."""
    phrases: tuple[tuple[str, ...], ...]
    """The tokens of each fragment that has a word or an emoji."""
    holes: tuple[str, ...] = ()
    """The source of what is filled in, such as `len(rows)` or `total:.2f`."""

    @property
    def has_holes(self) -> bool:
        return len(self.fragments) > 1

    @property
    def size(self) -> int:
        return sum(map(len, self.phrases))

    @property
    def is_sentence(self) -> bool:
        text = "x".join(self.fragments).strip()
        decorated = any(not token[0].isalnum() for phrase in self.phrases for token in phrase)
        long = len(text.split()) + unspaced_length(text) // 2 >= SENTENCE_WORDS
        return has_several_words(text) and (long or text[-1] in ".!?。！？" or decorated)


@frozen
class Reading:
    """A text, with the hidden body's words told from the values that were filled in."""

    templates: frozenset[Template]
    lines: tuple[tuple[str, tuple[tuple[str, ...], ...]], ...]
    """For each line: its fixed words and punctuation, and the tokens in each of its gaps."""
    facts: tuple[str, ...]


@frozen(kw_only=True)
class Case:
    """Which of the original's several sentences a text is. Words are stems, with `not ` before a negated one."""

    name: str
    rivals: frozenset[str] = frozenset()
    """The cases that a reader must be able to tell from this one."""
    own_words: frozenset[str] = frozenset()
    rival_words: frozenset[str] = frozenset()
    demands_own_word: bool = False
    """The docstring tells the cases apart by these words."""


@frozen(kw_only=True, slots=False)
class Wording:
    templates: tuple[Template, ...] = ()
    """Those that the solver was not shown."""
    names: tuple[str, ...] = ()
    """What the rows of a report may be about, in lower case: the short texts of the inputs and the data."""
    quotations: frozenset[str] = frozenset()
    """Lines of the data, which are nobody's wording: a text that repeats one must do so to the letter."""
    cases: dict[str, Case] = Factory(dict)
    """By expected text."""
    ordered_rows: bool = True
    """Without this, lines may still be folded into one sentence, in any order."""
    exact_decimals: bool = False
    """Whether a number must keep its decimal places."""
    number_words: bool = True
    """Whether "no" or "two" may stand for a number."""

    @cached_property
    def read(self) -> Callable[[str], Reading]:
        return lru_cache(maxsize=512)(self._reading)

    @cached_property
    def _rounds(self) -> bool:
        """Whether the original may write a fraction as a whole number, which a candidate may then give more exactly."""
        return any(re.search(r"\.0[f%]|round\([^,]*\)", hole) for template in self.templates for hole in template.holes)

    @cached_property
    def _labels(self) -> set[str]:
        return {token for template in self.templates if is_label(template) for token in template.phrases[0]}

    def difference(self, expected: str, actual: str, excused: Collection[str], *, in_order: bool = True) -> str:
        """What `actual` gets wrong, as a phrase, or "". The `excused` tokens are not demanded."""
        if not actual.strip():
            return "is empty"
        wanted, given = self.read(expected), self.read(actual[:MAX_TEXT])
        present = tokens(actual[:MAX_TEXT])
        present += [part for token in present if "," in token for part in token.split(",")]
        for fact in dict.fromkeys(wanted.facts):
            if fact not in excused and not self.is_among(fact, present):
                written = re.search(rf"(?i)(?<![^\W\d_]){re.escape(fact)}(?![^\W\d_])", expected)
                return f"lacks {written[0] if written and amount(fact) is None else fact}"
        quoted = (" ".join(line.split()) for line in expected.splitlines() if line.strip() in self.quotations)
        if altered := next((line for line in quoted if line not in " ".join(html.unescape(actual).split())), ""):
            return f"does not repeat {altered!r} as it is"
        return self._contradiction(wanted, given, excused) if given.templates and in_order else ""

    def surplus(self, expected: str, actual: str, columns: Iterable[Sequence[str]]) -> str:
        """Where the original names some records of a list and leaves others out, the candidate must leave them out."""
        for column in columns:
            # Only a name that one record has, and that is too long to be a word of the candidate's own.
            names = [name for name in column if column.count(name) == 1 and len(name) > 4 and not name.islower()]
            if any(name in expected for name in names):
                extra = (name for name in names if name in actual and name.casefold() not in expected.casefold())
                if name := next(extra, ""):
                    return f"also names {name}"
        return ""

    def _contradiction(self, wanted: Reading, given: Reading, excused: Collection[str]) -> str:
        """A text in the original's own words must say with them what the original says."""
        others = [template for template in given.templates - wanted.templates if template.size >= TELLING]
        if others and any(not is_label(template) for template in wanted.templates - given.templates):
            return "tells of another outcome"
        wanted_lines, given_lines = by_skeleton(wanted), by_skeleton(given)
        if wanted_lines.keys() != given_lines.keys():
            return ""
        for skeleton, rows in wanted_lines.items():
            if rows[0] and len(rows) != len(given_lines[skeleton]):
                return "has more or fewer lines of values"
            for row, given_row in zip(rows, given_lines[skeleton], strict=False):
                for gap, given_gap in zip(row, given_row, strict=True):
                    if not self._same_gap([token for token in gap if token not in excused], given_gap):
                        return f"has {' '.join(given_gap)} where {' '.join(gap)} belongs"
        return ""

    def _same_gap(self, gap: Sequence[str], given: Sequence[str]) -> bool:
        other_label = any(token in self._labels and token not in gap for token in given)
        return all(self.is_among(token, given) or (token in self._labels and not other_label) for token in gap)

    def is_among(self, fact: str, present: Sequence[str]) -> bool:
        if fact in present or ("," in fact and all(part in present for part in fact.split(","))):
            return True
        if (value := amount(fact)) is None:
            return False
        if self.exact_decimals and (places := len(fact.partition(".")[2])):
            present = [token for token in present if len(token.partition(".")[2]) == places]
        words = _WORDS_FOR[int(value)] if self.number_words and value in _WORDS_FOR else ()
        if value in _MONTHS and any(token in (_MONTHS[int(value)], _MONTHS[int(value)][:3]) for token in present):
            return True
        if (
            self._rounds
            and value % 1 == 0
            and any(abs((amount(token) or value + 1) - value) <= 0.5 for token in present)
        ):
            return True
        return any(token in words or (token[-1].isdigit() and same_amount(fact, token)) for token in present)

    def _reading(self, text: str) -> Reading:
        text = LAYOUT.sub("", text)
        matches = list(TOKEN.finditer(text))
        words = [match[0].casefold() for match in matches]
        places = defaultdict(list)
        for place, word in enumerate(words):
            places[word[:2]].append(place)
        found: set[Template] = set()
        fixed: set[int] = set()
        labels: set[int] = set()
        for template in self.templates:
            spans = [_spans(phrase, words, places, loose_end=template.has_holes) for phrase in template.phrases]
            telling = any(span and len(span[0]) > TELLING for span in spans)
            if all(spans) or telling:
                found.add(template)
                (labels if is_label(template) else fixed).update(p for span in spans for run in span for p in run)
        facts = tuple(word for place, word in enumerate(words) if place not in fixed and place not in labels)
        return Reading(frozenset(found), _lines(text, matches, fixed), facts)


def is_label(template: Template) -> bool:
    literal = template.fragments[0]
    return not template.has_holes and template.size < TELLING and literal == literal.strip(" :\n#<")


def _spans(phrase: tuple[str, ...], words: list[str], places: dict[str, list[int]], *, loose_end: bool) -> list[range]:
    """Where a phrase stands. Before a hole, its last word may have been given a plural ending."""
    endings = [phrase[-1] + ending for ending in (("", "s", "es", "y", "ies") if loose_end else ("",))]
    size = len(phrase)
    return [
        range(start, start + size)
        for start in places.get(phrase[0][:2], ())
        if tuple(words[start : start + size - 1]) == phrase[:-1]
        and start + size <= len(words)
        and words[start + size - 1] in endings
    ]


def _lines(
    text: str, matches: list[re.Match[str]], fixed: set[int]
) -> tuple[tuple[str, tuple[tuple[str, ...], ...]], ...]:
    lines: list[tuple[list[str], list[list[str]]]] = [([], [])]
    position = 0
    for place, match in enumerate(matches):
        between, position = text[position : match.start()], match.end()
        if "\n" in between:
            lines.append(([], []))
        skeleton, gaps = lines[-1]
        # What may stand inside a name or a date does not end a gap.
        marks = re.sub(r"[\s.'_/@-]", "", between.rpartition("\n")[2])
        skeleton += [marks] if marks and between != ":" else []
        if place in fixed:
            skeleton.append(match[0].casefold())
        elif skeleton[-1:] == ["\0"]:
            gaps[-1].append(match[0].casefold())
        else:
            skeleton.append("\0")
            gaps.append([match[0].casefold()])
    return tuple((" ".join(skeleton), tuple(map(tuple, gaps))) for skeleton, gaps in lines if skeleton)


def by_skeleton(reading: Reading) -> dict[str, list[tuple[tuple[str, ...], ...]]]:
    rows = defaultdict(list)
    for skeleton, gaps in reading.lines:
        rows[skeleton].append(gaps)
    return rows
