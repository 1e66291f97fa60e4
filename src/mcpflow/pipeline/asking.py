"""Replies from a model, with further attempts where the settings allow them."""

from collections.abc import Sequence
from typing import Any

from attrs import evolve

from mcpflow.config import Config
from mcpflow.datasets.records import Project
from mcpflow.errors import ProviderError
from mcpflow.generation.client import ModelClient
from mcpflow.generation.prompting import Prompt
from mcpflow.pipeline.catalog import Dataset
from mcpflow.pipeline.contender import Contender, JudgeReply
from mcpflow.pipeline.judge import Survey
from mcpflow.pipeline.sheet import Sheet
from mcpflow.providers.protocol import Message
from mcpflow.results.records import Attempt, Status, ToolResult, Usage


class AskedModel(Contender):
    def __init__(self, client: ModelClient, prompt: Prompt, config: Config) -> None:
        super().__init__(client.settings.label, prompt.name, prompt.digest)
        self._client = client
        self._prompt = prompt
        self._config = config
        self._openings: dict[tuple[Project, str], tuple[tuple[Message, ...], str]] = {}

    def settings_sent(self) -> dict[str, Any]:
        endpoint = {"endpoint": self._client.endpoint} if self._client.endpoint else {}
        return endpoint | self._client.settings_sent

    def lay_out(self, dataset: Dataset, surveys: dict[Project, Survey]) -> list[Sheet]:
        sheets = []
        for project, survey in surveys.items():
            limit = self._config.e2e_config.max_tool_generation
            sheets += [Sheet.blank(project, survey, sample, limit) for sample in range(self._config.samples or 1)]
            # Now, so that a fault in the template shows before any request is paid for.
            for name in sheets[-1].tools:
                messages = self._prompt.messages(project, survey.tools[name], list(survey.tools.values()))
                self._openings[project, name] = messages, self._client.redactor.text(as_text(messages))
        return sheets

    async def produce(self, sheet: Sheet, tool: str, judge: JudgeReply) -> ToolResult:
        messages, shown = self._openings[sheet.project, tool]
        cache_as = messages
        earlier: list[Attempt] = []
        usage = Usage()
        while True:
            try:
                answer = await self._client.ask(messages, sample=sheet.sample, attempt=len(earlier), cache_as=cache_as)
            except ProviderError as problem:
                if problem.fatal:
                    self.stopped = self.stopped or str(problem)
                result = ToolResult(name=tool, error=str(problem))
                break
            usage += answer.usage
            result = await judge(answer.reply.text, answer.reply.truncated)
            if not self._deserves_another(result, attempts=len(earlier) + 1):
                break
            earlier.append(Attempt(reply=result.reply, code=result.code, stages=result.stages))
            if self._config.e2e_config.error_handling_strategy == "retry":
                name, stage = next(item for item in result.stages.items() if item[1].status is Status.FAILED)
                plainly = f"The code failed the {name} check."
                messages = self._prompt.retry(messages, result.reply, stage.feedback or plainly)
                # Feedback can hold a fresh id or path. Left in the key, it would make a resumed run pay again.
                cache_as = self._prompt.retry(cache_as, result.reply, plainly)
                shown = self._client.redactor.text(as_text(messages))
        return evolve(result, prompt=shown, earlier_attempts=tuple(earlier), usage=usage)

    def _deserves_another(self, result: ToolResult, attempts: int) -> bool:
        settings = self._config.e2e_config
        if attempts >= settings.max_tool_generation_attempts or result.status is not Status.FAILED:
            return False
        unusable = "syntax" in result.stages and result.stages["syntax"].status is Status.FAILED
        return unusable or settings.error_handling_strategy == "retry"


def as_text(messages: Sequence[Message]) -> str:
    """A conversation as results and dry runs show it."""
    if len(messages) == 1:
        return messages[0].text
    return "\n\n".join(f"[{message.role}]\n{message.text}" for message in messages)
