"""Replies from a model, with further attempts where the settings allow them."""

from collections.abc import Sequence

from attrs import evolve

from mcpflow.config import Config
from mcpflow.datasets.records import Project
from mcpflow.errors import ProviderError
from mcpflow.generation.client import ModelClient
from mcpflow.generation.prompting import Prompt
from mcpflow.pipeline.catalog import Dataset
from mcpflow.pipeline.pending import PendingWorkflow
from mcpflow.pipeline.provenance import describe_model
from mcpflow.pipeline.solver import Judging, Solver
from mcpflow.pipeline.staging import internal_error_message
from mcpflow.pipeline.survey import Survey
from mcpflow.providers.protocol import Message
from mcpflow.redaction import Redactor
from mcpflow.results.kinds import FailureKind
from mcpflow.results.records import Provenance, Responder, Status, ToolResult, Usage
from mcpflow.toolkit.task import Task

_NOT_JUDGED = "not judged: the run stopped first"


class AskedModel(Solver):
    def __init__(self, client: ModelClient, prompt: Prompt, config: Config, task: Task) -> None:
        super().__init__(client.settings.label, prompt.name, task.name)
        self._client = client
        self._prompt = prompt
        self._config = config
        self._task = task
        self.redactor = client.redactor.for_code()

    def provenance(self) -> Provenance:
        client, prompt = self._client, self._prompt
        endpoint = {"endpoint": client.endpoint} if client.endpoint else {}
        return evolve(
            describe_model(client),
            prompt_hash=prompt.digest,
            templates=self.redactor.value(prompt.templates),
            settings_sent=endpoint | client.settings_sent,
        )

    def lay_out(self, dataset: Dataset, surveys: dict[Project, Survey]) -> list[PendingWorkflow]:
        workflows = []
        for project, survey in surveys.items():
            workflows += [
                PendingWorkflow.blank(project, survey, sample, self._config)
                for sample in range(self._config.samples or 1)
            ]
            # Now, so that a fault in the template shows before any request is paid for.
            for name in workflows[-1].tools:
                opening(self._task, self._prompt, project, survey, name, self.redactor)
        return workflows

    async def produce(self, pending: PendingWorkflow, tool: str, judge: Judging) -> ToolResult:
        try:
            examples = await judge.examples() if self._prompt.shows_examples else ""
        except Exception as problem:
            return ToolResult(name=tool, error=internal_error_message(problem))
        cache_as = messages = opening(
            self._task, self._prompt, pending.project, pending.survey, tool, self.redactor, examples
        )
        asked = as_text(messages)
        earlier: list[ToolResult] = []
        usage = Usage()

        def whole(result: ToolResult) -> ToolResult:
            result = evolve(result, sample=pending.sample, prompt=as_text(messages), usage=usage)
            return result.after(earlier)

        def keep(result: ToolResult) -> None:
            pending.bought[tool] = self.redactor.value(whole(result))

        def spent(more: Usage) -> None:
            nonlocal usage
            usage += more
            keep(ToolResult(name=tool, error=_NOT_JUDGED))

        while True:
            try:
                answer = await self._client.ask(
                    messages, sample=pending.sample, attempt=len(earlier), cache_as=cache_as, spent=spent
                )
            except ProviderError as problem:
                if problem.fatal:
                    self.stopped = self.stopped or str(problem)
                result = ToolResult(name=tool, error=str(problem))
                break
            reply = answer.reply
            result = ToolResult(
                name=tool,
                error=answer.unfair,
                reasoning=pending.survey.for_a_model(reply.reasoning),
                answered_by=Responder(model=reply.model, fingerprint=reply.fingerprint),
            )
            if not answer.unfair:  # a replay would not know that, and would blame the model
                keep(evolve(result, error=_NOT_JUDGED, reply=reply.text, truncated=reply.truncated))
            verdict = await judge.verdict(reply.text, reply.truncated, asked)
            if not answer.unfair or verdict.status is not Status.FAILED:  # what works, works, whatever was denied
                result = evolve(verdict, reasoning=result.reasoning, answered_by=result.answered_by)
                if answer.unfair and reply.unknown_ending:
                    self.notes.append(f"Replies that ended with {reply.unknown_ending!r} were judged, but not cached.")
                elif answer.unfair:
                    self.notes.append("Some replies passed although the server cut their prompts short.")
            if not self._deserves_another(result, attempts=len(earlier) + 1):
                break
            earlier.append(result)
            if self._config.e2e_config.error_handling_strategy == "retry":
                name, stage = next(item for item in result.stages.items() if item[1].status is Status.FAILED)
                plainly = f"The code failed the {name} check."
                messages = self._prompt.retry(messages, result.reply, self.redactor.text(stage.feedback) or plainly)
                # Feedback can hold a fresh id or path. Left in the key, it would make a resumed run pay again.
                cache_as = self._prompt.retry(cache_as, result.reply, plainly)
        return whole(result)

    def _deserves_another(self, result: ToolResult, attempts: int) -> bool:
        settings = self._config.e2e_config
        if attempts >= settings.max_tool_generation_attempts or result.status is not Status.FAILED:
            return False
        unusable = result.kind in (FailureKind.NO_CODE, FailureKind.TRUNCATED, FailureKind.SYNTAX)
        return unusable or settings.error_handling_strategy == "retry"


def opening(
    task: Task, prompt: Prompt, project: Project, survey: Survey, tool: str, keys: Redactor, examples: str = ""
) -> tuple[Message, ...]:
    """The first request for a tool. Neither a granted value nor one of the model's own `keys` is in it."""
    asked = task.prompt(project, survey.problems[tool])
    return prompt.messages(asked, lambda text: keys.text(survey.for_a_model(text)), examples)


def first_request(conversation: str) -> str:
    """Of a conversation as `as_text` gives it, the part before the model's first reply."""
    first, answered, _ = conversation.partition("\n\n[assistant]\n")
    return first.removeprefix("[user]\n") if answered else conversation


def as_text(messages: Sequence[Message]) -> str:
    """A conversation as results and dry runs show it."""
    if len(messages) == 1:
        return messages[0].text
    return "\n\n".join(f"[{message.role}]\n{message.text}" for message in messages)
