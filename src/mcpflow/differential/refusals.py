"""Tell an error result from an ordinary one."""

import re
from typing import Any

from mcpflow.portable.values import decoded

ERROR_WORDS = "error|fail|invalid|refus|reject|otherwise|not found|unknown|false"
"""What a docstring says when it speaks of errors."""

_BAD_STATUS = re.compile(r"error|fail(ed|ure)?|not[_ ]found|invalid\w*", re.IGNORECASE)
_BAD_OPENING = re.compile(r"\s*(❌|\W*(error|failed|failure|invalid)\b)", re.IGNORECASE)


def is_error_result(value: Any) -> bool:
    """Whether a tool says in what it returns that it did not do the job, as with `{"error": ...}`."""
    value = decoded(value)
    if isinstance(value, list) and len(value) == 1 and isinstance(value[0], dict):
        return bool(value[0].get("error"))
    if isinstance(value, str):
        return " " in value and bool(_BAD_OPENING.match(value))
    if not isinstance(value, dict):
        return False
    return (
        bool(value.get("error"))
        or value.get("ok") is False
        or value.get("success") is False
        or bool(_BAD_STATUS.fullmatch(str(value.get("status"))))
    )
