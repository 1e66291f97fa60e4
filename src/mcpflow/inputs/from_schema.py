"""Valid, boundary and invalid inputs for a tool, from its input schema alone."""

import itertools
import json
from collections.abc import Iterator, Mapping
from typing import Any, Literal

from attrs import evolve, frozen

from mcpflow.inputs.samples import MAX_SIZE, Sample, Sampler, Trust, bounds, is_duration, reaches_out
from mcpflow.inputs.variants import MAX_CHOICES, Shapes, labels
from mcpflow.wire.schemas import check_schema, variants, violation

Kind = Literal["valid", "boundary", "invalid"]

# Beyond this a maximum is the range of the language's numbers, and a correct tool may take for ever to get there.
_LARGEST_TRIED = 10_000
_MOST_SHAPES = 100


@frozen
class Input:
    kind: Kind
    arguments: dict[str, Any]
    note: str
    """What sets it apart, such as "limit is 0"."""
    trust: Trust
    essential: bool = False
    """Without it, a variant of a union or a set of options would go untried."""


def inputs_for(schema: dict[str, Any], *, seed: int = 0, known: Mapping[str, Any] | None = None) -> tuple[Input, ...]:
    """Distinct inputs, the most telling of each kind first. Each is checked to fit, or to break, the schema.

    An invalid input is one that lenient servers refuse too: never "1" for a number, an extra key or a null.
    `known` gives values by parameter name. Raises `schemas.SchemaError` for a schema that cannot be used.
    """
    check_schema(schema)
    found: dict[str, Input] = {}
    roots = variants(schema, schema)
    several = len(roots) > 1
    each = [list(_candidates(top if several else schema, schema, seed, known or {})) for top in roots]
    for label, candidate in _in_turn(dict(zip(labels(roots), each, strict=True))):
        key = json.dumps(candidate.arguments, sort_keys=True)
        if key not in found and bool(violation(schema, candidate.arguments)) == (candidate.kind == "invalid"):
            found[key] = evolve(candidate, note=f"as {label}: {candidate.note}") if several else candidate
        elif key in found and candidate.essential:
            found[key] = evolve(found[key], essential=True)
    return tuple(found.values())


def _candidates(variant: dict[str, Any], root: dict[str, Any], seed: int, known: Mapping[str, Any]) -> Iterator[Input]:
    sampler = Sampler(root, seed, known)
    top = sampler.plain(variant)
    required: list[str] = top["required"]
    names = list(dict.fromkeys([*required, *top["properties"]]))
    parts = {name: sampler.plain(top["properties"].get(name)) for name in names}
    samples = {name: sampler.sample(top["properties"].get(name), name) for name in names}
    base = {name: sample for name, sample in samples.items() if name in required or name in known}

    def made(kind: Kind, note: str, chosen: dict[str, Sample], floor: Trust = Trust.GUESSED) -> Input:
        trust = max([floor, *(sample.trust for sample in chosen.values())])
        return Input(kind, {name: sample.value for name, sample in chosen.items()}, note, trust)

    def changed(kind: Kind, name: str, value: Any, what: str) -> Input:
        return made(kind, f"{name} is {what}", base | {name: Sample(value, samples[name].trust)})

    yield evolve(made("valid", "ordinary values" if base else "no arguments", base, Trust.ORDINARY), essential=True)
    yield evolve(made("valid", "every optional parameter is given", samples), essential=True)
    # What the user pinned stays pinned: it may be all that keeps a tool inside a scratch folder.
    free = [name for name in names if name not in known]
    for name in free:
        for value in parts[name].get("enum", [])[:MAX_CHOICES]:
            yield changed("valid", name, value, json.dumps(value, ensure_ascii=False))
    for name in free:
        # A sampler of its own, so that the values do not move when the tool gains a parameter.
        shapes = Shapes(Sampler(root, seed, known), root, known).of(top["properties"].get(name), name, name)
        for shape in sorted(itertools.islice(shapes, 10 * _MOST_SHAPES), key=lambda one: not one.essential)[
            :_MOST_SHAPES
        ]:
            yield evolve(made("valid", shape.note, base | {name: shape.sample}), essential=shape.essential)
    for name, (value, what) in _in_turn({name: list(_edges(parts[name], name, samples[name])) for name in free}):
        yield changed("boundary", name, value, what)

    wrong: dict[str, list[Input]] = {"missing": [], "type": [], "constraint": []}
    for name in names:
        if name in required and "default" not in parts[name]:
            wrong["missing"].append(made("invalid", f"{name} is missing", {k: v for k, v in base.items() if k != name}))
        # A server may never look at an optional parameter that it has no use for in this call.
        if name in required or not required:
            value, what = (12345, "a number") if parts[name].get("type") == "object" else ({"a": [1]}, "an object")
            wrong["type"].append(changed("invalid", name, value, f"{what}, which is the wrong type"))
    for name in free:
        wrong["constraint"] += [changed("invalid", name, *breach) for breach in breaches(parts[name], samples[name])]
    yield from (one for _, one in _in_turn(wrong))


def _in_turn(groups: Mapping[str, list[Any]]) -> Iterator[tuple[str, Any]]:
    """The first of each group, then the second of each, and so on."""
    for index in range(max(map(len, groups.values()), default=0)):
        yield from ((name, group[index]) for name, group in groups.items() if index < len(group))


def _edges(schema: dict[str, Any], name: str, usual: Sample) -> Iterator[tuple[Any, str]]:
    match schema.get("type"):
        case "integer" | "number":
            least, most = bounds(schema)
            if least is not None and abs(least) <= _LARGEST_TRIED:
                yield least, f"at its minimum, {least}"
            if most is not None and abs(most) <= _LARGEST_TRIED and not is_duration(name):
                yield most, f"at its maximum, {most}"
            if usual.trust is Trust.ORDINARY:  # as an id, 0 and -1 tend to mean "all"
                yield 0, "0"
                yield -1, "negative"
            if schema["type"] == "number":
                yield 0.5, "a fraction"
        case "string" if not reaches_out(name):
            shortest, longest = int(schema.get("minLength", 0)), int(schema.get("maxLength", MAX_SIZE + 1))
            if shortest <= MAX_SIZE:
                yield "x" * shortest, "as short as it may be" if shortest else "empty"
            if longest <= MAX_SIZE:
                yield "x" * longest, "as long as it may be"
            yield "Zoë 東京 🙂", "not ASCII"
        case "array" if isinstance(usual.value, list) and not reaches_out(name):
            fewest = int(schema.get("minItems", 0))
            yield usual.value[:fewest], "as short as it may be" if fewest else "empty"
            yield usual.value[:1], "a list of one"
        case "boolean":
            yield (not usual.value), json.dumps(not usual.value)


def breaches(schema: dict[str, Any], usual: Sample) -> Iterator[tuple[Any, str]]:
    if "enum" in schema:
        yield "not_one_of_the_choices", "not one of its choices"
    elif schema.get("type") in ("integer", "number"):
        least, most = bounds(schema)
        if least is not None and abs(least) <= _LARGEST_TRIED:
            yield least - 1, "below its minimum"
        if most is not None and abs(most) <= _LARGEST_TRIED:
            yield most + 1, "above its maximum"
    elif isinstance(usual.value, str | list) and usual.value:
        fewest = int(schema.get("minLength", schema.get("minItems", 0)))
        longest = int(schema.get("maxLength", schema.get("maxItems", MAX_SIZE)))
        if fewest:
            yield usual.value[: fewest - 1], "too short"
        if longest < MAX_SIZE:
            yield (usual.value * (longest + 1))[: longest + 1], "too long"
        if "pattern" in schema:
            yield "?", "against its pattern"
