"""Keep the inputs of a tool that refuses a name twice, such as `add_user`, from all ending in that refusal."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from .trees import Trail, fingerprint, is_endpoint, leads_outside, leaves, name_of, part_at, replaced

Arguments = dict[str, Any]

_MAX_PLACES = 6


class Renaming:
    def __init__(self) -> None:
        self._trail: Trail | None = None
        self._taken: set[str] = set()

    def note(self, arguments: Arguments, works: Callable[[Arguments], bool]) -> None:
        """These arguments have been used up. `works` says whether others do now what these did before."""
        trails = [self._trail] if self._trail else [trail for trail, _ in leaves(arguments)][:_MAX_PLACES]
        for trail in trails:
            value = part_at(arguments, trail)
            if leads_outside(value) or is_endpoint(name_of(trail), value):
                continue
            if (other := self._untaken(value)) is not None and works(replaced(arguments, trail, other)):
                self._trail = trail
                self._taken.add(fingerprint(value))
                return

    def renamed(self, arguments: Arguments) -> Arguments | None:
        """The same arguments under a name that is still free, if theirs is taken."""
        if self._trail is None or fingerprint(value := part_at(arguments, self._trail)) not in self._taken:
            return None
        result: Arguments = replaced(arguments, self._trail, self._untaken(value))
        return result

    def _untaken(self, value: Any) -> Any:
        others = (_numbered(value, number) for number in range(1, len(self._taken) + 2))
        return next((other for other in others if fingerprint(other) not in self._taken), None)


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
