"""What a validation stage is."""

from collections.abc import Awaitable
from typing import Any, Protocol

from mcpflow.results.records import StageResult


class Stage(Protocol):
    """A check on generated code. It may be called from several threads at once.

    These are optional:

    - `scope`: `"tool"` (the default), where `check` gets a `Candidate`, or `"workflow"`, for a `WorkflowCandidate`.
    - `tasks`: the names of the tasks that it judges, besides those that name it. By default, `tools_generation`.
    - `after`: the stages that must have passed first.
    - `needs`: the stages that must have run first, whatever their verdicts.
    - `original_must_pass`: if true, a failure counts only once the original has passed as its own candidate.
    - `prepare(reference)`: called once for each project, before any reply is paid for. It may raise DatasetError.
    - `applies(reference)`: whether the stage has anything to check in a project.
    """

    @property
    def name(self) -> str: ...

    def check(self, candidate: Any, /) -> StageResult | Awaitable[StageResult | None] | None:
        """Give the verdict, or None where the stage does not apply."""
