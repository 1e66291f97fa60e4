"""The result of a stage that failed."""

from typing import Any

from mcpflow.results.kinds import FailureKind
from mcpflow.results.records import StageResult, Status


def failure(
    message: str, kind: FailureKind, *, feedback: str = "", unsettled: str = "", stderr: str = "", **details: Any
) -> StageResult:
    """`unsettled` names what the prompt did not give. Without `feedback`, the model may see the message."""
    note = f" (underspecified: the prompt does not give {unsettled})" if unsettled else ""
    details = {**details, "kind": kind.value, "underspecified": bool(unsettled)}
    return StageResult(Status.FAILED, message + note, feedback=feedback or message, details=details, stderr=stderr)
