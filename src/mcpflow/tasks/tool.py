"""The task `tools_generation`: write one tool again, with every tool's body hidden."""

from collections.abc import Callable, Sequence

from mcpflow.datasets.records import Project, Tool
from mcpflow.generation.prompting import Prompt
from mcpflow.providers.protocol import Message
from mcpflow.source.extraction import extract_code
from mcpflow.source.splicing import original_source, splice, standalone
from mcpflow.tasks.protocol import Problem


class ToolGeneration:
    name = "tools_generation"

    def problems(self, tools: Sequence[Tool]) -> list[Problem]:
        return [Problem(tool.name, (tool,), tuple(other for other in tools if other is not tool)) for tool in tools]

    def messages(
        self, prompt: Prompt, project: Project, problem: Problem, examples: str, mask: Callable[[str], str]
    ) -> tuple[Message, ...]:
        return prompt.messages(project, problem.tools[0], problem.others, mask, examples)

    def solution(self, project: Project, problem: Problem) -> str:
        return original_source(project, problem.tools[0])

    def extract(self, problem: Problem, reply: str) -> str:
        return extract_code(reply, problem.tools[0], problem.others)

    def standalone(self, problem: Problem, code: str) -> str:
        return standalone(problem.tools[0], code)

    def apply(self, project: Project, answers: Sequence[tuple[Problem, str]]) -> dict[str, bytes]:
        return splice(project, [(problem.tools[0], code) for problem, code in answers])
