"""Test cases from a tool's input schema, with no model."""

import hashlib
import itertools
import json
import re
from collections.abc import Collection, Mapping
from typing import Any

from mcpflow.cases.records import Case, CaseStep, ListedTool, Tolerance
from mcpflow.inputs.from_schema import Input, inputs_for
from mcpflow.inputs.samples import Trust
from mcpflow.wire.schemas import SchemaError

DEFAULT_COUNT = 12

_ORDINARY = "Valid input: ordinary values"
_LONGEST_NAME = 60

# A schema cannot say which time zones or tickets exist, so the less it says, the more a correct server may refuse.
_TOLERANCE: dict[Trust, Tolerance] = {Trust.ORDINARY: "refusal", Trust.GUESSED: "handled", Trust.UNTYPED: "any"}


def cases_from_schema(
    tool: ListedTool,
    *,
    seed: int = 0,
    count: int | None = None,
    known: Mapping[str, Any] | None = None,
    earlier: Collection[str] = (),
) -> tuple[list[Case], list[str]]:
    """At most `count` cases, taking valid, invalid and boundary inputs in turn; and notes on what is missing.

    With no count, the usual number grows to hold every variant, and the cases whose `purpose` is among `earlier`.
    """
    try:
        inputs = inputs_for(tool.input_schema, seed=seed, known=known)
    except SchemaError as problem:
        return [], [f"{tool.name}: no cases, because its input schema cannot be used ({problem})."]
    kinds = [[one for one in inputs if one.kind == kind] for kind in ("valid", "invalid", "boundary")]
    in_turn = [one for row in itertools.zip_longest(*kinds) for one in row if one][: count or DEFAULT_COUNT]
    cases = {
        name: _case(tool, one, name)
        for name, one in zip(_names(inputs), inputs, strict=True)
        if any(one is other for other in in_turn) or (not count and (one.essential or purpose(_about(one)) in earlier))
    }
    notes = []
    if not kinds[0]:
        notes.append(f"{tool.name}: no input that fits its schema was found. Give values with --value NAME=VALUE.")
    return list(cases.values()), notes


def purpose(description: str) -> str:
    """What a case is for, without the values that a change to the schema moves."""
    return re.sub(r"(?<=imum), \S+$", "", description).replace("no arguments", "ordinary values")


def _about(made: Input) -> str:
    return f"{made.kind.capitalize()} input: {made.note}"


def _names(inputs: tuple[Input, ...]) -> list[str]:
    """The ends of the ids. Each comes from its case's purpose and not from its place, so that other cases may come."""
    names: dict[str, None] = {}
    for about in (purpose(_about(one)) for one in inputs):
        gist = about.partition(": ")[2].replace("an object, which is the ", "").replace("a number, which is the ", "")
        name = "-".join(word for word in re.findall(r"[^\W_]+", gist) if word not in ("is", "its", "at"))
        if about == _ORDINARY:
            name = "1"
        elif name in names or len(name) > _LONGEST_NAME or re.search(r"-\d", about):
            name = f"{name[:_LONGEST_NAME]}-{hashlib.sha256(about.encode()).hexdigest()[:6]}"
        while name in names:
            name += "-"
        names[name] = None
    return list(names)


def plain_query(tool: str, arguments: dict[str, Any]) -> str:
    given = ", ".join(f"{name} = {json.dumps(value, ensure_ascii=False)}" for name, value in arguments.items())
    return f"Use {tool} with {given}." if given else f"Use {tool}."


def _case(tool: ListedTool, made: Input, name: str) -> Case:
    if made.kind == "invalid":
        step = CaseStep(tool=tool.name, input=made.arguments, status="error")
    else:
        step = CaseStep(tool=tool.name, input=made.arguments, tolerate=_TOLERANCE[made.trust])
    return Case(
        id=f"{tool.name}_{name}",
        tool=tool.name,
        steps=(step,),
        description=_about(made),
        query=plain_query(tool.name, made.arguments),
        generated="schema",
    )
