"""A task turns a project into problems, a problem into a prompt, and a reply into changed files."""

from collections.abc import Callable, Sequence
from typing import Protocol

from attrs import frozen

from mcpflow.datasets.records import Project, Tool
from mcpflow.generation.prompting import Prompt
from mcpflow.providers.protocol import Message


@frozen
class Problem:
    """One thing to write. It is plain data, so that it can travel to a cluster."""

    id: str
    """Its name in results, such as the name of a tool."""
    tools: tuple[Tool, ...]
    """Those under test."""
    others: tuple[Tool, ...]
    """The project's other tools that can be regenerated."""


class Task(Protocol):
    name: str

    def problems(self, tools: Sequence[Tool]) -> list[Problem]: ...

    def messages(
        self, prompt: Prompt, project: Project, problem: Problem, examples: str, mask: Callable[[str], str]
    ) -> tuple[Message, ...]:
        """The first request. `mask` takes the secrets out of its text."""

    def solution(self, project: Project, problem: Problem) -> str:
        """The original's code, which is valid as a reply."""

    def extract(self, problem: Problem, reply: str) -> str:
        """The code in a reply, or ""."""

    def standalone(self, problem: Problem, code: str) -> str:
        """The code as it can be compiled outside the project, line for line."""

    def apply(self, project: Project, answers: Sequence[tuple[Problem, str]]) -> dict[str, bytes]:
        """The files that change when each problem's code is put in. Raises SpliceError where it does not fit."""
