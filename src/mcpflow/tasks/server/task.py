"""Write the whole server, as one file, from what a client sees of it."""

from collections.abc import Sequence
from typing import Any

from attrs import frozen

from mcpflow.tasks.server.bundling import as_one_file, server_files
from mcpflow.tasks.server.view import View, view_of
from mcpflow.toolkit import SERVER, Problem, Project, Reference, python_file

_MAKES_A_SERVER = r"\b(FastMCP|MCPServer|Server)\b[\w.]*\("


@frozen
class _Facts:
    view: View
    files: tuple[str, ...]
    """Those that the reply replaces."""


class ServerGeneration:
    name = "server_generation"
    stages = ("syntax", "registration", "individual", "behavior", "workflow")  # the project's tests import its modules
    evidence = "individual"
    template = "server_generation"

    def view(self, reference: Reference) -> str:
        return view_of(reference, server_files(reference)).text

    def problems(self, reference: Reference) -> list[Problem]:
        files = server_files(reference)
        facts = _Facts(view_of(reference, files), files)
        return [Problem("server", facts, tools=tuple(reference.written.values()), by_tool=True)]

    def prompt(self, project: Project, problem: Problem) -> dict[str, Any]:
        return {"workflow_name": project.workflow_name, "view": problem.data.view}

    def examples(self, reference: Reference, problem: Problem) -> str:
        return "\n".join(filter(None, (reference.examples(tool.name) for tool in problem.tools)))

    def solution(self, project: Project, problem: Problem) -> str:
        return as_one_file(project, problem.data.files)

    def extract(self, problem: Problem, reply: str) -> str:
        return python_file(reply, _MAKES_A_SERVER)

    def apply(self, project: Project, answers: Sequence[tuple[Problem, str]]) -> dict[str, bytes]:
        """The other modules are emptied and not removed, so that their folders stay."""
        ((problem, code),) = answers
        return dict.fromkeys(problem.data.files, b"") | {SERVER: code.encode(errors="backslashreplace")}
