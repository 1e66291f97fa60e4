"""Tell an error result, such as `{"error": "no such order"}`, from an ordinary one."""

import re
from typing import Any

from attrs import frozen

from mcpflow.portable.values import decoded


@frozen(kw_only=True)
class ErrorForms:
    """The forms in which a tool may say that it did not do the job, other than by raising."""

    keys: tuple[str, ...] = ()
    """With any value that is not empty."""
    pairs: tuple[tuple[str, str], ...] = ()
    """A key, and a regular expression for its value."""
    opening: str = ""
    """A regular expression for the start of a sentence."""

    def match(self, value: Any) -> bool:
        value = decoded(value)
        if isinstance(value, list) and len(value) == 1 and isinstance(value[0], dict):
            return any(map(value[0].get, self.keys))
        if isinstance(value, str):
            return " " in value and bool(self.opening and re.match(self.opening, value))
        return isinstance(value, dict) and (
            any(map(value.get, self.keys)) or any(re.fullmatch(form, str(value.get(key))) for key, form in self.pairs)
        )


USUAL_ERROR_FORMS = ErrorForms(
    keys=("error",),
    pairs=(("ok", "False"), ("success", "False"), ("status", r"(?i)error|fail(ed|ure)?|not[_ ]found|invalid\w*")),
    opening=r"(?i)\s*(❌|\W*(error|failed|failure|invalid)\b)",
)
