"""Why a reply failed, from a short fixed list."""

from collections.abc import Collection
from enum import StrEnum


class FailureKind(StrEnum):
    NO_CODE = "no code"
    TRUNCATED = "truncated"
    SYNTAX = "syntax"
    IMPORT = "import"
    """The server does not start with the code, or the code needs a module that is not there."""
    SIGNATURE = "signature"
    CRASH = "crash"
    TIMEOUT = "timeout"
    WRONG_VALUE = "wrong value"
    MISSING_REFUSAL = "missing refusal"
    WRONG_REFUSAL = "wrong refusal"
    WRONG_EFFECT = "wrong effect"
    WRONG_STATE = "wrong state"
    WRONG_ORDER = "wrong order"
    UNIT_TEST = "unit test"
    OTHER = "other"


KINDS_OF_STAGES = {
    "syntax": FailureKind.SYNTAX,
    "registration": FailureKind.SIGNATURE,
    "individual": FailureKind.CRASH,
    "behavior": FailureKind.WRONG_VALUE,
    "unit": FailureKind.UNIT_TEST,
}
"""For a failure that names no kind, as in results under the first version of the rules."""


def kind_of_crash(failure: str, exception: Collection[str] = ()) -> FailureKind:
    """For a call that gave no usable result."""
    if failure.startswith("no answer within"):
        return FailureKind.TIMEOUT
    if failure.startswith(("its result does not fit", "it returned nothing")):
        return FailureKind.WRONG_VALUE
    return FailureKind.IMPORT if "ImportError" in exception else FailureKind.CRASH
