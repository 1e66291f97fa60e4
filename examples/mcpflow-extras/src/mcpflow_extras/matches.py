"""A rule for test cases: the response text matches a regular expression."""

import re
from typing import Any


class Matches:
    name = "matches"

    def validate(self, value: Any) -> None:
        try:
            re.compile(value)
        except (re.error, TypeError) as problem:
            raise ValueError(f"not a regular expression: {problem}") from None

    def check(self, response: Any, value: str) -> bool:
        return re.search(value, response.text) is not None
