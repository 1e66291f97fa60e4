"""A task turns a project into problems, a problem into a prompt, and a reply into something that stages can judge."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from attrs import field, frozen

from mcpflow.datasets.records import Project, Tool
from mcpflow.oracle.reference import Reference
from mcpflow.toolkit.stage import Stage


@frozen
class Problem:
    """One thing to ask for. It is plain data, so that it can travel to a cluster."""

    id: str
    """Its name in results, such as the name of a tool."""
    data: Any = field(default=None, repr=False)
    """Whatever the task needs to ask for it and to judge it."""
    tools: tuple[Tool, ...] = field(default=(), kw_only=True)
    """Those that the reply must write."""
    by_tool: bool = field(default=False, kw_only=True)
    """The reply is for the whole workflow. Each of `tools` gets a result, and the workflow's stages count as well."""


class Task(Protocol):
    """`prompt` runs where the model is asked. All else runs where replies are judged, maybe in several threads.

    These are optional:

    - `evidence`: the stage without which nothing passes. By default, the last of `stages`.
    - `extract(problem, reply)`: the answer in a reply. By default its last code block, or else all but its thinking.
    - `apply(project, answers)`: the files that change, for pairs of a problem and its answer. May raise SpliceError.
    - `standalone(problem, code)`: the code as it can be compiled outside the project, line for line.
    - `view(reference)`: all that its prompts show of the project, for a task that shows none of its functions.
    - `examples(reference, problem)`: calls of the original, for the default prompt.
    - `template`: the name of the template that gets the values which `prompt` returns.
    """

    @property
    def name(self) -> str: ...

    @property
    def stages(self) -> Sequence[str | Stage]:
        """Stages of its own, and the names of others."""

    def problems(self, reference: Reference, /) -> Sequence[Problem]:
        """Raises NotApplicableError where the task cannot be set on the project."""

    def prompt(self, project: Project, problem: Problem, /) -> str | Mapping[str, Any]:
        """The text of the first request, or the values for `template`."""

    def solution(self, project: Project, problem: Problem, /) -> str:
        """A reply that passes."""
