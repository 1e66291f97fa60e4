"""Keep the inputs of a tool that refuses a name twice, such as `add_user`, from all ending in that refusal."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from mcpflow.portable.values import Trail, leaves, may_be_respelled, name_of, part_at, replaced

Arguments = dict[str, Any]

_MAX_PLACES = 6


class UniqueNames:
    """`earlier` always holds the arguments of the tool's calls so far."""

    def __init__(self) -> None:
        self._trail: Trail | None = None

    def learn(self, arguments: Arguments, earlier: list[Arguments], works: Callable[[Arguments], bool]) -> None:
        """These arguments have been used up. `works` says whether others do now what these did before."""
        if self._trail:
            return
        for trail, value in list(leaves(arguments))[:_MAX_PLACES]:
            if (other := _untaken(value, trail, earlier)) is not None and works(replaced(arguments, trail, other)):
                self._trail = trail
                return

    def renamed(self, arguments: Arguments, earlier: list[Arguments]) -> Arguments | None:
        """The same arguments under a name that is still free, if theirs has been used."""
        if self._trail is None:
            return None
        value = part_at(arguments, self._trail)
        if all(part_at(used, self._trail) != value for used in earlier):
            return None
        other = _untaken(value, self._trail, earlier)
        return None if other is None else dict(replaced(arguments, self._trail, other))


def _untaken(value: Any, trail: Trail, earlier: list[Arguments]) -> Any:
    if not may_be_respelled(name_of(trail), value):
        return None
    taken = [part_at(used, trail) for used in earlier]
    others = (_numbered(value, number) for number in range(1, len(taken) + 2))
    return next((other for other in others if other not in taken), None)


def _numbered(value: Any, number: int) -> Any:
    """Another value of the same form, or None."""
    if type(value) is int:
        return value + 100 + number
    if not isinstance(value, str):
        return None
    if digits := re.search(r"\d{1,6}(?=\D*$)", value):
        other = str(int(digits[0]) + 10 + number).zfill(len(digits[0]))
        return value[: digits.start()] + other + value[digits.end() :]
    if word := re.search(r"[A-Za-z]+", value):
        letters = "".join(chr(ord("a") + int(digit)) for digit in str(number))
        return value[: word.end()] + (letters.upper() if word[0].isupper() else letters) + value[word.end() :]
    return None
