"""What a validation stage is."""

from collections.abc import Awaitable
from typing import Any, Protocol

from mcpflow.results.records import StageResult


class Stage(Protocol):
    """A check on generated code. It may be called from several threads at once.

    Two attributes are optional. `after` names the stages that must have passed first. `scope` is `"tool"` (the
    default), where `check` receives a `Candidate`, or `"workflow"`, where it receives a `WorkflowCandidate`.
    """

    @property
    def name(self) -> str: ...

    def check(self, candidate: Any, /) -> StageResult | Awaitable[StageResult | None] | None:
        """Give the verdict, or None where the stage does not apply."""
