"""Short strings that match a regular expression, or that just miss it."""

import importlib
import re
from typing import Any

# The standard library has no public way to take a pattern apart.
_parser = importlib.import_module("re._parser")

_ALPHABET = "a1A_-. @#/:\t"
_CATEGORIES = {"DIGIT": r"\d", "SPACE": r"\s", "WORD": r"\w", "NOT_DIGIT": r"\D", "NOT_SPACE": r"\S", "NOT_WORD": r"\W"}
_MAX_REPEATS = 1000
_MAX_VARIATIONS = 80
_SOME_OF = {"CATEGORY_DIGIT": "09", "CATEGORY_WORD": "Z9_", "CATEGORY_SPACE": " \t"}


def matching(pattern: str, repeats: int = 1) -> str | None:
    """A match in which open-ended parts occur `repeats` times, or None. Lookarounds may defeat it."""
    try:
        text = _write(_parser.parse(pattern), repeats)
    except (re.error, OverflowError, RecursionError):
        return None
    return text if re.search(pattern, text) else None


def variations(pattern: str, *, matching_only: bool = False) -> list[str]:
    """Texts that each go another way at one place of the pattern: another member, branch or count, or one too many."""
    try:
        return list(dict.fromkeys(_varied(_parser.parse(pattern), not matching_only)))[:_MAX_VARIATIONS]
    except (re.error, OverflowError, RecursionError):
        return []


def _varied(items: Any, misses: bool) -> list[str]:
    options = [_options(str(operation), argument, misses)[:_MAX_VARIATIONS] for operation, argument in items]
    usual = [found[0] for found in options]
    others = (
        "".join([*usual[:place], one, *usual[place + 1 :]]) for place, found in enumerate(options) for one in found[1:]
    )
    return [text[:_MAX_REPEATS] for text in ("".join(usual), *others)]


def _options(operation: str, argument: Any, misses: bool) -> list[str]:
    match operation:
        case "IN":
            ends = (end for kind, value in argument for end in {"LITERAL": [value], "RANGE": value}.get(str(kind), ()))
            named = "".join(_SOME_OF.get(str(value), "") for _, value in argument)
            others = [*map(chr, ends), *named]
            return list(
                dict.fromkeys(
                    [
                        _member(argument),
                        *(others if misses or str(argument[0][0]) != "NEGATE" else ()),
                        *("aA1_-" if misses else ""),
                    ]
                )
            )
        case "BRANCH":
            return [text for branch in argument[1] for text in _varied(branch, misses)]
        case "SUBPATTERN":
            return _varied(argument[3], misses)
        case "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT":
            least, most, inner = argument
            first, *others = _varied(inner, misses)
            usual = min(max(least, min(2, most)), _MAX_REPEATS)
            counts = [
                count
                for count in (least, most, *([least - 1, most + 1] if misses else []))
                if 0 <= count < _MAX_VARIATIONS
            ]
            return [first * usual, *(one + first * (usual - 1) for one in others), *(first * count for count in counts)]
    return [_part(operation, argument, 1)]


def _write(items: Any, repeats: int) -> str:
    return "".join(_part(str(operation), argument, repeats) for operation, argument in items)


def _part(operation: str, argument: Any, repeats: int) -> str:
    match operation:
        case "LITERAL":
            return chr(argument)
        case "ANY" | "NOT_LITERAL":
            return "b" if argument == ord("a") else "a"
        case "IN":
            return _member(argument)
        case "BRANCH":
            return _write(argument[1][0], repeats)
        case "SUBPATTERN":
            return _write(argument[3], repeats)
        case "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT":
            least, most, inner = argument
            times: int = min(max(least, min(repeats, most)), _MAX_REPEATS)
            return (_write(inner, repeats)[:_MAX_REPEATS] * times)[: 10 * _MAX_REPEATS]
    return ""


def _member(options: list[tuple[Any, Any]]) -> str:
    def holds(character: str) -> bool:
        return any(
            (kind == "LITERAL" and ord(character) == value)
            or (kind == "RANGE" and value[0] <= ord(character) <= value[1])
            or (kind == "CATEGORY" and re.match(_CATEGORIES[str(value).removeprefix("CATEGORY_")], character))
            for kind, value in named
        )

    named = [(str(kind), value) for kind, value in options]
    negated = named[0][0] == "NEGATE"
    own = "".join(
        chr(value if kind == "LITERAL" else value[0]) for kind, value in named if kind in ("LITERAL", "RANGE")
    )
    return next((character for character in _ALPHABET + own if holds(character) != negated), "a")
