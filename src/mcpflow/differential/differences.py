"""What a comparison finds."""

from enum import StrEnum
from typing import Any

from attrs import frozen

from mcpflow.differential.contract import Basis


class Kind(StrEnum):
    VALUE = "value"
    WORDING = "wording"
    MISSING_KEY = "missing key"
    EXTRA_KEY = "extra key"
    MISSING_FILE = "missing file"
    EXTRA_FILE = "extra file"
    NO_ANSWER = "no answer"
    REFUSED = "refused"
    NOT_REFUSED = "not refused"
    OTHER_EXCEPTION = "other exception"
    QUESTION = "question"
    PROGRESS = "progress"
    DRAWS = "draws"
    REQUEST = "request"
    PROMPT = "prompt"


@frozen
class Difference:
    kind: Kind
    where: str
    problem: str
    """What follows the place in a message, such as "is 0, expected 50"."""
    expected: Any = None
    actual: Any = None
    key: str = ""
    """The one that is missing or extra."""
    file: str = ""
    """The file that it is in, or the route that was written to."""
    path: str = ""
    """As clauses name it."""


@frozen
class Forgiven:
    """A difference that the contract allows."""

    where: str
    basis: Basis
    reason: str
    expected: Any
    actual: Any


@frozen(kw_only=True)
class Comparison:
    differences: tuple[Difference, ...] = ()
    forgiven: tuple[Forgiven, ...] = ()
