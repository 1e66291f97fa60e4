"""A short string that matches a regular expression."""

import importlib
import re
from typing import Any

# The standard library has no public way to take a pattern apart.
_parser = importlib.import_module("re._parser")

_ALPHABET = "a1A_-. @#/:\t"
_CATEGORIES = {"DIGIT": r"\d", "SPACE": r"\s", "WORD": r"\w", "NOT_DIGIT": r"\D", "NOT_SPACE": r"\S", "NOT_WORD": r"\W"}
_MAX_REPEATS = 1000


def matching(pattern: str, repeats: int = 1) -> str | None:
    """A match in which open-ended parts occur `repeats` times, or None. Lookarounds may defeat it."""
    try:
        text = _write(_parser.parse(pattern), repeats)
    except (re.error, OverflowError, RecursionError):
        return None
    return text if re.search(pattern, text) else None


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
