"""Each number of a reworded text must keep its role, as far as the words beside it show that.

Against `Found 2 rows worth 7.00.`, the text `7 rows, total 2` has every value, but its rows are the wrong number.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from itertools import permutations

from mcpflow.differential.tokens import TOKEN, UNSPACED, amount, stem, tokens
from mcpflow.differential.wording import LAYOUT, Wording

_MAX_NUMBERS = 24
_MAX_TEXT = 20_000
_CLAUSES = re.compile(r"[,;.]\s|\s[-–—/·]\s|[()\[\]，、；。（）]")
_WORD = re.compile(rf"[$€£¥%]|[^\W\d_{UNSPACED}]{{3,}}|[{UNSPACED}]{{1,2}}")
_FILLERS = frozenset(
    [
        "the",
        "and",
        "for",
        "with",
        "from",
        "are",
        "was",
        "were",
        "has",
        "have",
        "out",
        "now",
        "per",
        "len",
        "round",
        "str",
        "int",
    ]
)

Labels = dict[float, set[tuple[str, str]]]
"""For each number that a text has once: the words beside it, each with where it stands, or "" if that tells little."""


def swapped_numbers(wording: Wording, expected: str, actual: str, excused: Collection[str]) -> str:
    """What `actual` gets wrong, as a phrase, or ""."""
    wanted, given = _labels(expected), _labels(actual)
    for value, words in _variable_names(wording, expected):
        wanted.get(value, set()).update((word, "") for word in words)
    facts = {amount(fact) for fact in wording.read(expected).facts if fact not in excused}
    shared = [value for value in wanted if value in given and value in facts][:_MAX_NUMBERS]
    ours, theirs = ({value: {word for word, _ in labels[value]} for value in shared} for labels in (wanted, given))
    for one, other in permutations(shared, 2):
        only_one, only_other = ours[one] - ours[other], ours[other] - ours[one]
        if theirs[one] & only_one or theirs[other] & only_other or not (taken := theirs[other] & only_one):
            continue
        in_the_same_place = any(place and word in taken for word, place in wanted[one] & given[other])
        if in_the_same_place or theirs[one] & only_other:
            return f"has {other:g} where {one:g} belongs"
    return ""


def _labels(text: str) -> Labels:
    labels: Labels = defaultdict(set)
    counts: Counter[float] = Counter()
    heading: list[str] = []
    for line in LAYOUT.sub("", text[:_MAX_TEXT]).casefold().splitlines():
        cells = re.split(r"[|\t]", line)
        if len(cells) > 2 and not re.search(r"\d", line):
            heading = cells if _WORD.search(line) else heading
        for column, cell in enumerate(cells):
            above = _words(heading[column]) if len(heading) == len(cells) else []
            for clause in _CLAUSES.split(cell):
                for value, found in _beside_numbers(clause):
                    counts[value] += 1
                    labels[value] |= found | {(word, "after") for word in above}
    return {value: found for value, found in labels.items() if counts[value] == 1}


def _beside_numbers(clause: str) -> Iterator[tuple[float, set[tuple[str, str]]]]:
    numbers = [match for match in TOKEN.finditer(clause) if match["number"]]
    edges = [0, *(edge for match in numbers for edge in match.span()), len(clause)]
    for place, match in enumerate(numbers):
        before, after = clause[edges[2 * place] : match.start()], clause[match.end() : edges[2 * place + 3]]
        found = {
            (word, "after" if re.match(r"\s?[^\W\d]{3}|\s?[^\x00-\x7f]|%", after) else "") for word in _words(after)[:1]
        }
        found |= {(word, "before" if re.search(r"[:=：$€£¥][\s*]*$", before) else "") for word in _words(before)[-1:]}
        if (value := amount(match[0])) is not None:
            yield value, found


def _words(text: str) -> list[str]:
    return [stem(word) for word in _WORD.findall(text) if word not in _FILLERS]


def _variable_names(wording: Wording, expected: str) -> Iterator[tuple[float, list[str]]]:
    """The original names a number in its code too, as in `f"{units} pieces"`."""
    for template in wording.read(expected).templates:
        if template.holes and all(template.fragments[1:-1]):
            pattern = r"([^\n]{1,40}?)".join(map(re.escape, template.fragments)) + (
                "" if template.fragments[-1] else r"(?![\d.,])"
            )
            for match in re.finditer(pattern, expected[:_MAX_TEXT]):
                for source, filled in zip(template.holes, match.groups(), strict=False):
                    if len(found := tokens(filled)) == 1 and (value := amount(found[0])) is not None:
                        yield value, _words(re.split(r"[.\[]", source.casefold().partition(":")[0])[-1])
