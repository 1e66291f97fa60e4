"""Tell an error result, such as `{"error": "no such order"}`, from an ordinary one."""

import re
from typing import Any

from attrs import frozen

from mcpflow.portable.values import decoded

ERROR_WORD = re.compile(r"(?i)erro(r|re)?|erreur|fehler|fail(ed|ure)?|not[_ ]found|invalid\w*|错误|失败|失敗|エラー")
ERROR_OPENING = r"(?i)\s*(❌|\W*(error|failed|failure|invalid|fehler|erreur|erro)\b|错误|エラー)"


@frozen(kw_only=True)
class ErrorForms:
    """The forms in which a tool may say that it did not do the job, other than by raising."""

    keys: tuple[str, ...] = ()
    """With a text, or an object, that is not empty."""
    pairs: tuple[tuple[str, str], ...] = ()
    """A key, and a regular expression for its value."""
    opening: str = ""
    """A regular expression for the start of a sentence."""

    def match(self, value: Any) -> bool:
        value = unwrapped(value)
        if isinstance(value, str):
            return len(value.strip()) > len("error") and bool(self.opening and re.match(self.opening, value))
        return isinstance(value, dict) and (
            any(value.get(key) and isinstance(value[key], str | dict | bool) for key in self.keys)
            or any(re.fullmatch(form, str(value.get(key))) for key, form in self.pairs)
        )


def unwrapped(value: Any) -> Any:
    """A tool that must return a list of objects reports an error as a list of one."""
    value = decoded(value)
    return value[0] if isinstance(value, list) and len(value) == 1 and isinstance(value[0], dict) else value


USUAL_ERROR_FORMS = ErrorForms(
    keys=("error",),
    pairs=(("ok", "False"), ("success", "False"), ("status", ERROR_WORD.pattern)),
    opening=ERROR_OPENING,
)
"""What a candidate may use where the prompt gives no form. They never decide whether the original refused."""
