"""Test cases from a tool's input schema, with no model."""

import itertools
import json
from collections.abc import Mapping
from typing import Any

from mcpflow.cases.records import Case, CaseStep, ListedTool, Tolerance
from mcpflow.inputs.from_schema import Input, inputs_for
from mcpflow.inputs.samples import Trust
from mcpflow.wire.schemas import SchemaError

DEFAULT_COUNT = 12

# A schema cannot say which time zones or tickets exist, so the less it says, the more a correct server may refuse.
_TOLERANCE: dict[Trust, Tolerance] = {Trust.ORDINARY: "refusal", Trust.GUESSED: "handled", Trust.UNTYPED: "any"}


def cases_from_schema(
    tool: ListedTool, *, seed: int = 0, count: int | None = None, known: Mapping[str, Any] | None = None
) -> tuple[list[Case], list[str]]:
    """At most `count` cases, taking valid, invalid and boundary inputs in turn; and notes on what is missing."""
    try:
        inputs = inputs_for(tool.input_schema, seed=seed, known=known)
    except SchemaError as problem:
        return [], [f"{tool.name}: no cases, because its input schema cannot be used ({problem})."]
    kinds = [[one for one in inputs if one.kind == kind] for kind in ("valid", "invalid", "boundary")]
    in_turn = [one for row in itertools.zip_longest(*kinds) for one in row if one][: count or DEFAULT_COUNT]
    chosen = [one for one in inputs if any(one is other for other in in_turn)]
    notes = []
    if not kinds[0]:
        notes.append(f"{tool.name}: no input that fits its schema was found. Give values with --value NAME=VALUE.")
    return [_case(tool, one, number) for number, one in enumerate(chosen, 1)], notes


def plain_query(tool: str, arguments: dict[str, Any]) -> str:
    given = ", ".join(f"{name} = {json.dumps(value, ensure_ascii=False)}" for name, value in arguments.items())
    return f"Use {tool} with {given}." if given else f"Use {tool}."


def _case(tool: ListedTool, made: Input, number: int) -> Case:
    if made.kind == "invalid":
        step = CaseStep(tool=tool.name, input=made.arguments, status="error")
    else:
        step = CaseStep(tool=tool.name, input=made.arguments, tolerate=_TOLERANCE[made.trust])
    return Case(
        id=f"{tool.name}_{number}",
        tool=tool.name,
        steps=(step,),
        description=f"{made.kind.capitalize()} input: {made.note}",
        query=plain_query(tool.name, made.arguments),
        generated="schema",
    )
