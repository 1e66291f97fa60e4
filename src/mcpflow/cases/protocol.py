"""What a rule type is, and the response that it looks at."""

from collections.abc import Awaitable, Callable
from functools import cached_property
from typing import Any, Protocol

from attrs import Factory, field, frozen

from mcpflow.cases.values import ABSENT, parsed, same
from mcpflow.results.records import StageResult, Status
from mcpflow.wire.call import Call, as_text

LlmJudge = Callable[[str, dict[str, Any]], Awaitable[StageResult]]
"""Decides whether the evidence meets a criterion that is stated in words."""


@frozen
class Response:
    """A tool's answer to one call, as it crossed the wire."""

    _call: Call
    stderr: str = ""
    """What the server wrote during the call, if mcpflow started it."""
    fields: dict[str, Any] = field(default=Factory(dict), kw_only=True)
    """The fields of the case that mcpflow does not know."""
    _judge: LlmJudge | None = field(default=None, kw_only=True)

    @property
    def tool(self) -> str:
        return self._call.tool

    @property
    def arguments(self) -> dict[str, Any]:
        return self._call.arguments

    @property
    def seconds(self) -> float:
        return self._call.seconds

    @property
    def is_error(self) -> bool:
        return self._call.is_error

    @property
    def result(self) -> dict[str, Any]:
        """`content`, `structuredContent` and `isError`."""
        return self._call.result or {}

    @cached_property
    def text(self) -> str:
        """The text blocks and embedded text resources; without any, the structured content as JSON."""
        texts = _texts(self.result)
        return "\n".join(texts) if texts or "structuredContent" not in self.result else as_text(self.value)

    @property
    def value(self) -> Any:
        """What the tool returned: its structured content, else its text, parsed where that is JSON."""
        return self._readings[0]

    @cached_property
    def _readings(self) -> tuple[Any, ...]:
        """A server may give one answer as structured content and another as text. A rule holds if either fits."""
        texts = _texts(self.result)
        joined = "\n".join(texts)
        from_text = _read(joined)
        if len(texts) > 1 and all(parsed(text) is not ABSENT for text in texts):
            from_text = [parsed(text) for text in texts]
        structured = self.result.get("structuredContent")
        if structured is None:
            return (from_text,) if texts else (None, "")
        if isinstance(structured, dict) and list(structured) == ["result"]:
            # FastMCP wraps what is not an object. The text then shows the bare value.
            inner = structured["result"]
            if isinstance(inner, str) and inner == joined:
                return (from_text, inner) if isinstance(from_text, dict | list) else (inner,)
            if same(inner, from_text) or inner in (texts, [from_text]) or (inner is None and not texts):
                return (inner,)
        return (structured, from_text) if texts and not same(structured, from_text) else (structured,)

    async def judge(self, criterion: str) -> StageResult:
        """Ask the judge model whether the response meets a criterion. With no model, the verdict is `error`."""
        if self._judge is None:
            return StageResult(Status.ERROR, "this rule needs a judge model. Give one with --model PROVIDER/NAME")
        evidence = {"tool": self.tool, "arguments": self.arguments, "is_error": self.is_error, "output": self.text}
        return await self._judge(criterion, evidence)


def _read(text: str) -> Any:
    value = parsed(text)
    return text if value is ABSENT else value


def _texts(result: dict[str, Any]) -> list[str]:
    content = result.get("content")
    blocks = [block for block in content if isinstance(block, dict)] if isinstance(content, list) else []
    holders = [block["resource"] if isinstance(block.get("resource"), dict) else block for block in blocks]
    return [holder["text"] for holder in holders if isinstance(holder.get("text"), str)]


class Rule(Protocol):
    """A rule type for test cases, handed over by the hook `mcpflow_rules`.

    It may also have `validate(value)`, which raises `ValueError` to refuse a value before anything runs.
    """

    @property
    def name(self) -> str: ...

    def check(self, response: Response, value: Any, /) -> bool | StageResult | Awaitable[bool | StageResult]:
        """Whether the rule holds. `StageResult.details` may give `expected` and `actual`."""
