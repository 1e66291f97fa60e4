"""Find the JSON in a model's reply, and ask again, showing the model its error, when there is none."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from attrs import evolve

from mcpflow.errors import ProviderError
from mcpflow.generation.client import ModelClient
from mcpflow.providers.protocol import Message, Reply, ToolSpec
from mcpflow.redaction import Redactor
from mcpflow.results.records import Usage
from mcpflow.source.answer import without_thinking
from mcpflow.textfiles import shallow

T = TypeVar("T")

TRIES = 3
MAX_REPLY_CHARS = 200_000


class UnusableReplyError(ValueError):
    """What is wrong with a reply, worded for the model."""


def json_values(reply: Reply) -> list[Any]:
    """The objects and lists in a reply, fenced or not, with their syntax repaired where need be."""
    import json_repair

    try:
        value = shallow(json_repair.loads(without_thinking(reply.text)[:MAX_REPLY_CHARS]))
    except (ValueError, RecursionError):
        return []
    # Several values in one text come as a list of them.
    return [one for one in (value if isinstance(value, list) else [value]) if isinstance(one, dict | list)]


class Model:
    """A model as test cases use it. Every message is masked here, on its one way out."""

    def __init__(self, client: ModelClient, redactor: Redactor, *, gives_verdicts: bool) -> None:
        self._gives_verdicts = gives_verdicts
        self._client = client
        self._redactor = redactor
        self.label = client.settings.label
        self.usage = Usage()

    async def ask(self, messages: Sequence[Message], tools: Sequence[ToolSpec] = ()) -> Reply:
        masked = [evolve(message, text=self._redactor.text(message.text)) for message in messages]
        answer = await self._client.ask(masked, tools=tools)
        self.usage += answer.usage
        if answer.unfair and self._gives_verdicts:
            raise ProviderError(answer.unfair)
        return answer.reply

    async def insist(self, messages: Sequence[Message], read: Callable[[Reply], T]) -> T:
        """What `read` makes of the reply. When it raises UnusableReplyError, the model is told and tries again."""
        for _ in range(TRIES - 1):
            reply = await self.ask(messages)
            try:
                return read(reply)
            except UnusableReplyError as problem:
                messages = [*messages, Message("assistant", reply.text or "(nothing)"), Message("user", str(problem))]
        return read(await self.ask(messages))
