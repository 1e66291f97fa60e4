"""What a project has to offer, once its untouched workflow has run."""

from attrs import frozen

from mcpflow.redaction import Placeholders, Redactor
from mcpflow.toolkit.task import Problem


@frozen(kw_only=True)
class Survey:
    """What the rest of a run needs to know of a baseline. Unlike a baseline, it can travel between machines."""

    task: str
    problems: dict[str, Problem]
    unsuitable: str
    """Why the task cannot be set on the project, if it cannot."""
    tools: tuple[str, ...]
    unsupported: dict[str, str]
    versions: dict[str, str]
    protections: dict[str, bool]
    warnings: tuple[str, ...]
    placeholders: Placeholders
    redactor: Redactor

    def for_a_model(self, text: str) -> str:
        """Text of the project, without the values of its granted variables."""
        return self.redactor.for_code().text(self.placeholders.hide(text))
