"""The task `tools_generation`: write one tool again, with every tool's body hidden."""

from collections.abc import Sequence
from typing import Any

from mcpflow.toolkit import Problem, Project, Reference, extract_code, original_source, splice, standalone, tool_prompt


class ToolGeneration:
    """A problem's `data` is all of the project's tools."""

    name = "tools_generation"
    stages = ("syntax", "registration", "individual", "behavior", "unit", "workflow")
    evidence = "individual"
    template = "regenerate"

    def problems(self, reference: Reference) -> list[Problem]:
        tools = tuple(reference.written.values())
        return [Problem(tool.name, tools, tools=(tool,)) for tool in tools]

    def prompt(self, project: Project, problem: Problem) -> dict[str, Any]:
        return tool_prompt(project, problem.tools[0], problem.data)

    def examples(self, reference: Reference, problem: Problem) -> str:
        return reference.examples(problem.id)

    def solution(self, project: Project, problem: Problem) -> str:
        return original_source(project, problem.tools[0])

    def extract(self, problem: Problem, reply: str) -> str:
        return extract_code(reply, problem.tools[0], problem.data)

    def standalone(self, problem: Problem, code: str) -> str:
        return standalone(problem.tools[0], code)

    def apply(self, project: Project, answers: Sequence[tuple[Problem, str]]) -> dict[str, bytes]:
        return splice(project, [(problem.tools[0], code) for problem, code in answers])
