"""The rows of a reworded report must be the original's: the same ones, in its order, each with its own values."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby

from mcpflow.differential.tokens import TOKEN, amount, tokens, unspaced_length
from mcpflow.differential.wording import LAYOUT, MAX_TEXT, Reading, Wording, by_skeleton

_MAX_ROWS = 60
_MAX_LINES = 400
OUT_OF_ORDER = "has its rows in another order"

Row = list[str]
"""The tokens of its values."""


def wrong_rows(wording: Wording, expected: str, actual: str, excused: Collection[str], inputs: Sequence[str]) -> str:
    """What `actual` gets wrong, as a phrase, or ""."""
    lines = LAYOUT.sub("", actual[:MAX_TEXT]).splitlines()[:_MAX_LINES]
    found, reading = [tokens(line) for line in lines], wording.read(expected)
    for group, are_lines in _groups(reading):
        rows = [[token for token in row if token not in excused] for row in group[:_MAX_ROWS]]
        named = [(anchor, row) for row in rows if (anchor := _anchor(row, reading.facts))]
        homes = [[n for n, line in enumerate(found) if wording.is_among(anchor, line)] for anchor, _ in named]
        if not named or not all(homes):
            continue
        if are_lines and not wording.ordered_rows and set.intersection(*map(set, homes)) and len(named) > 1:
            continue
        if problem := _disorder(wording, named, [token for line in found for token in line]):
            return problem
        if all(len(home) == 1 for home in homes) and len(own := {home[0] for home in homes}) == len(named):
            for (anchor, row), [home] in zip(named, homes, strict=True):
                nearby = [token for n, line in enumerate(found) if n == home or n not in own for token in line]
                if stray := next(
                    (token for token in row if token in reading.facts and not wording.is_among(token, nearby)), ""
                ):
                    return f"has {stray} in another row than that of {anchor}"
            if len(named) == len(rows) and (extra := _extra_row(wording, lines, own, "\n".join([expected, *inputs]))):
                return f"has a row too many, for {extra}"
    return ""


def _groups(reading: Reading) -> Iterator[tuple[list[Row], bool]]:
    """Lines that are built alike, and runs of items that are built alike within a line."""
    for lines in by_skeleton(reading).values():
        yield [[token for gap in gaps for token in gap] for gaps in lines], True
    for skeleton, gaps in reading.lines[:_MAX_ROWS]:
        waiting = list(gaps)
        items = [
            (part.strip(), [waiting.pop(0) for _ in range(part.count("\0"))]) for part in re.split("[,;、，]", skeleton)
        ]
        if len(items) > 1 and (size := len(items[1][1])) and items[0][0].endswith(items[1][0]):
            items[0] = items[1][0], items[0][1][-size:]  # without the words that lead up to the first item
        for (form, _), run in groupby(items, lambda item: (item[0], [amount(gap[0]) is None for gap in item[1]])):
            if len(rows := [[token for gap in item for token in gap] for _, item in run]) > 1 + (form == "\0"):
                yield rows, False


def _anchor(row: Row, facts: Sequence[str]) -> str:
    """A value that only this row has, if possible a word."""
    return min(
        (token for token in row if facts.count(token) == 1),
        key=lambda token: (len(token) < 2 and not unspaced_length(token), amount(token) is not None),
        default="",
    )


def _disorder(wording: Wording, named: Sequence[tuple[str, Row]], found: Sequence[str]) -> str:
    position = 0
    for place, (anchor, row) in enumerate(named):
        position = next((n + 1 for n in range(position, len(found)) if wording.is_among(anchor, found[n : n + 1])), 0)
        if not position:
            return f"{OUT_OF_ORDER}, with {' '.join(row)} before {' '.join(named[place - 1][1])}"
    return ""


def _extra_row(wording: Wording, lines: Sequence[str], own: Collection[int], allowed: str) -> str:
    """A line beside the rows that is built like one, and names something of which the original says nothing."""
    forms, allowed = {_form(lines[number]) for number in own}, allowed.casefold()
    for number in range(max(min(own) - 1, 0), min(max(own) + 2, len(lines))):
        line = lines[number].casefold()
        all_zero = {amount(token) for token in tokens(line)} - {None} == {0}
        if number not in own and _form(line) in forms and not all_zero:
            for name in (name for name in wording.names if name in line and name not in allowed):
                if re.search(rf"(?<![a-z\d]){re.escape(name)}(?![a-z\d])", line):
                    return name
    return ""


def _form(line: str) -> str:
    """The punctuation of a line, and where its words and numbers stand."""
    return re.sub(r"w[w\s]*", "w", TOKEN.sub(lambda match: "0" if match["number"] else "w", line)).replace(" ", "")
