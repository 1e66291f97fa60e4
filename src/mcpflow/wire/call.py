"""One tool call: what it returned, whether it worked, and how it reads in a message."""

import json
from collections.abc import Mapping
from typing import Any

from attrs import Factory, frozen

from mcpflow.output import one_line, shortened
from mcpflow.textfiles import loads
from mcpflow.wire.requests import Sent
from mcpflow.wire.schemas import SchemaError, violation


@frozen(kw_only=True)
class Call:
    """One `tools/call`, as it crossed the wire."""

    tool: str
    arguments: dict[str, Any] = Factory(dict)
    result: dict[str, Any] | None = None
    """`content`, `structuredContent` and `isError`, without `_meta` and `resultType`.

    A JSON-RPC error is given as an `isError` result with its message. None when no answer came.
    """
    lost: str = ""
    """Why no answer came, such as "the server exited with status 3" or "no answer within 30 s"."""
    seconds: float = 0.0
    questions: tuple[tuple[str, Any], ...] = ()
    """The method of each request that the tool made of its client, such as `elicitation/create`, with the answer."""
    progress: tuple[tuple[Any, Any], ...] = ()
    """The `progress` and the `total` of each progress notification."""
    requests: tuple[Sent, ...] = ()
    """Those that it made of outside services, where the project has a recording."""
    stderr: str = ""
    """What the server wrote there during the call, where that is known."""

    @property
    def is_error(self) -> bool:
        return self.result is None or bool(self.result.get("isError"))

    @property
    def blocks(self) -> list[Any]:
        content = (self.result or {}).get("content")
        return content if isinstance(content, list) else []

    @property
    def texts(self) -> list[str]:
        """Of the text blocks and the embedded text resources."""
        holders = (block.get("resource", block) for block in self.blocks if isinstance(block, dict))
        return [
            holder["text"] for holder in holders if isinstance(holder, dict) and isinstance(holder.get("text"), str)
        ]

    @property
    def text(self) -> str:
        return "\n".join(self.texts)

    @property
    def structured(self) -> Any:
        return (self.result or {}).get("structuredContent")

    @property
    def data(self) -> Any:
        """What the tool returned. Every part of mcpflow reads a result in this one way.

        It is the structured content, else the one block or the list of them, with text read as JSON where it is JSON.
        """
        structured = self.structured
        # FastMCP wraps what is not an object in `{"result": ...}`. The text then shows the bare value.
        if isinstance(structured, dict) and list(structured) == ["result"] and json_or_text(self.text) != structured:
            return structured["result"]
        if structured is not None:
            return structured
        values = [_block_value(block) for block in self.blocks]
        return values if len(values) > 1 else next(iter(values), None)


def why_failed(call: Call, output_schema: dict[str, Any] | None) -> str:
    """Why the call failed, or "" if it worked.

    Some servers report success for a result that breaks the tool's own output schema. Clients refuse it.
    """
    if call.result is None:
        return call.lost or "no answer came"
    if call.is_error:
        return one_line(call.text) or "it returned an error with no text"
    if not output_schema:
        return ""
    if call.structured is None:
        return "it returned nothing, where its return type promises a value"
    try:
        breach = violation(output_schema, call.structured)
    except (
        SchemaError,
        RecursionError,
    ) as problem:  # the schema is the tool's own, and a client would trip over it too
        return f"its output schema cannot be used: {one_line(str(problem))}"
    return f"its result does not fit its return type: {one_line(breach)}" if breach else ""


def _block_value(block: Any) -> Any:
    return json_or_text(block["text"]) if isinstance(block, dict) and isinstance(block.get("text"), str) else block


def json_or_text(text: str) -> Any:
    try:
        return loads(text)
    except ValueError:
        return text


def show_value(value: Any, limit: int = 120) -> str:
    return shortened(json.dumps(value, ensure_ascii=False, default=repr), limit)


def show_call(tool: str, arguments: Mapping[str, Any]) -> str:
    """A call as one short line, such as `add(a=1, b=2)`."""
    shown = ", ".join(f"{one_line(name, 40)}={show_value(value, 100)}" for name, value in arguments.items())
    return f"{tool}({shortened(shown, 240)})"


def as_text(value: Any) -> str:
    """A string as it is, and anything else as JSON."""
    return value if isinstance(value, str) else as_json(value)


def as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=repr)
