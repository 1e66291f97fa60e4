"""The calls that a tool is tried with."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from attrs import Factory, frozen

from mcpflow.execution.records import Call
from mcpflow.oracle.acceptance import one_line
from mcpflow.oracle.guest.links import Bindings, find_links
from mcpflow.textfiles import loads

Origin = Literal["workflow", "case", "generated", "follow-up"]


@frozen(kw_only=True)
class Step:
    tool: str
    arguments: dict[str, Any] = Factory(dict)
    """As recorded, with the project's folder written `<project>`."""
    gives: tuple[Any, ...] = ()
    """The links of `guest.links`: the values in its result that later steps send."""
    origin: Origin = "workflow"
    raised: bool = False
    """Whether it ended in an error when it was recorded or chosen."""
    kind: str = ""
    """For a generated input: how it was made."""
    doubtful: bool = False
    """Right implementations may differ on it, unless the original has a branch for it."""
    changes_state: bool = True
    """False where the original is known to leave its files and its memory as they were."""
    late: bool = False
    """It was added for one of the mutants that an audit measures on."""
    unfair: bool = False
    """The original crashes on it by accident. It is left out of what a candidate is sent."""


def recorded_steps(calls: Sequence[Call], root: str, origin: Origin) -> tuple[Step, ...]:
    """Steps that repeat the calls of a run in the folder `root`."""
    portable = Bindings(root).portable
    pairs = [(portable(call.arguments), None if call.is_error else portable(returned_value(call))) for call in calls]
    return tuple(
        Step(tool=call.tool, arguments=arguments, gives=tuple(links), origin=origin, raised=call.is_error)
        for call, (arguments, _), links in zip(calls, pairs, find_links(pairs), strict=True)
    )


def returned_value(call: Call) -> Any:
    """What the tool returned: its structured result, or else its content, read as JSON where it is JSON."""
    result = call.result or {}
    structured = result.get("structuredContent")
    if isinstance(structured, dict) and list(structured) == ["result"] and json_or_text(call.text) != structured:
        return structured["result"]
    if structured is not None:
        return structured
    blocks = result.get("content")
    values = [_block_value(block) for block in blocks] if isinstance(blocks, list) else []
    return values if len(values) > 1 else next(iter(values), None)


def _block_value(block: Any) -> Any:
    return json_or_text(block["text"]) if isinstance(block, dict) and isinstance(block.get("text"), str) else block


def json_or_text(text: str) -> Any:
    try:
        return loads(text)
    except ValueError:
        return text


def show_value(value: Any, limit: int = 120) -> str:
    return _clip(json.dumps(value, ensure_ascii=False, default=repr), limit)


def show_call(tool: str, arguments: Mapping[str, Any]) -> str:
    """A call as one short line, such as `add(a=1, b=2)`."""
    shown = ", ".join(f"{one_line(name, 40)}={show_value(value, 100)}" for name, value in arguments.items())
    return f"{tool}({_clip(shown, 240)})"


def _clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"
