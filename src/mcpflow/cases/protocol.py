"""What a rule type is, and the response that it looks at."""

from collections.abc import Awaitable, Callable
from functools import cached_property
from typing import Any, Protocol

from attrs import Factory, evolve, field, frozen

from mcpflow.cases.values import ABSENT, at_path, same
from mcpflow.portable.values import decoded
from mcpflow.results.records import StageResult, Status
from mcpflow.wire.call import Call, as_text, json_or_text

LlmJudge = Callable[[str, dict[str, Any]], Awaitable[StageResult]]
"""Decides whether the evidence meets a criterion that is stated in words."""


@frozen
class Response:
    """A tool's answer to one call, as it crossed the wire."""

    call: Call
    fields: dict[str, Any] = field(default=Factory(dict), kw_only=True)
    """The fields of the case that mcpflow does not know."""
    _judge: LlmJudge | None = field(default=None, kw_only=True)
    is_part: bool = field(default=False, kw_only=True)
    """It is the value at a rule's `path`, whose type is certain."""

    @property
    def tool(self) -> str:
        return self.call.tool

    @property
    def arguments(self) -> dict[str, Any]:
        return self.call.arguments

    @property
    def stderr(self) -> str:
        """What the server wrote during the call, if mcpflow started it."""
        return self.call.stderr

    @property
    def seconds(self) -> float:
        return self.call.seconds

    @property
    def is_error(self) -> bool:
        return self.call.is_error

    @property
    def result(self) -> dict[str, Any]:
        """`content`, `structuredContent` and `isError`."""
        return self.call.result or {}

    @cached_property
    def text(self) -> str:
        """The text blocks and embedded text resources; without any, the structured content as JSON."""
        return self.call.text if self.call.texts or "structuredContent" not in self.result else as_text(self.value)

    @cached_property
    def value(self) -> Any:
        """What the tool returned. An object or a list that it returned as JSON text is parsed."""
        return decoded(self.call.data)

    @cached_property
    def readings(self) -> tuple[Any, ...]:
        """`value`, then what other clients may take the answer to be. A rule holds if one of them fits."""
        call, returned = self.call, self.call.data
        from_text = json_or_text(call.text)
        if call.texts and (returned in (call.text, call.texts, [from_text]) or same(returned, from_text)):
            return (self.value, returned)  # the text only spells the value out
        others = [from_text] if call.texts or call.structured is None else []
        return (self.value, *others, *([] if returned is None or call.structured is None else [call.structured]))

    def at(self, path: str) -> "Response | None":
        """The response as if the tool had returned only what is at the path, or None if nothing is."""
        for reading in self.readings:
            if (part := at_path(reading, path)) is not ABSENT:
                content = [{"type": "text", "text": as_text(part)}]
                result = {"content": content, "structuredContent": {"result": part}, "isError": self.is_error}
                return evolve(self, call=evolve(self.call, result=result), is_part=True)
        return None

    async def judge(self, criterion: str) -> StageResult:
        """Ask the judge model whether the response meets a criterion. With no model, the verdict is `error`."""
        if self._judge is None:
            return StageResult(Status.ERROR, "this rule needs a judge model. Give one with --model PROVIDER/NAME")
        evidence = {"tool": self.tool, "arguments": self.arguments, "is_error": self.is_error, "output": self.text}
        return await self._judge(criterion, evidence)


class Rule(Protocol):
    """A rule type for test cases, handed over by the hook `mcpflow_rules`.

    It may also have `validate(value)`, which raises `ValueError` to refuse a value before anything runs.
    """

    @property
    def name(self) -> str: ...

    def check(self, response: Response, value: Any, /) -> bool | StageResult | Awaitable[bool | StageResult]:
        """Whether the rule holds. `StageResult.details` may give `expected` and `actual`."""
