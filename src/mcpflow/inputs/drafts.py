"""A tool's arguments as a set of choices, which a refusal can revise and a variant can change one at a time."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any

from attrs import Factory, evolve, frozen

from mcpflow.inputs.guesses import Knowledge, Parameter, guesses, is_sought, last_resorts, suggested
from mcpflow.inputs.harvest import Found, stems
from mcpflow.inputs.samples import Sampler, is_duration, reaches_out
from mcpflow.portable.values import Trail, fingerprint, name_of
from mcpflow.wire.call import as_text
from mcpflow.wire.schemas import flattened, listed_under, target_of

_MAX_DEPTH = 6
_MAX_CHOICES = 12
VARIANT = "|"
"""Ends the trail of the choice among a union's forms."""
_EDGES: dict[str, tuple[Any, ...]] = {"integer": (0, 99, -1), "number": (0, 2.5), "string": ("Zoë <&> 東京 ", "")}


@frozen(kw_only=True)
class Choices:
    chosen: Mapping[Trail, int] = Factory(dict)
    """For a place, which of its guesses. An optional one is given only if it is here."""
    fixed: Mapping[Trail, Any] = Factory(dict)
    heard: Mapping[Trail, list[str]] = Factory(dict)
    salt: int = 0

    def with_(self, *trails: Trail, index: int = 0) -> "Choices":
        return evolve(self, chosen={**self.chosen, **dict.fromkeys(trails, index)})


@frozen
class Slot:
    trail: Trail
    options: tuple[Any, ...]
    index: int
    kind: str
    likely: int
    """How many of the options are more than a last resort."""

    @property
    def value(self) -> Any:
        return _plain(self.options[self.index])


class Draft:
    """The arguments that some choices give."""

    def __init__(
        self, tool: Parameter, known: Knowledge, pinned: Mapping[str, Any], choices: Choices, seed: int = 0
    ) -> None:
        """`tool` stands for the whole input."""
        self._tool, self._known, self._pinned, self._seed = tool, known, pinned, seed
        self._sampler = Sampler(tool.schema, seed, {})
        self.choices = choices
        self.slots: list[Slot] = []
        self.left_out: list[Trail] = []
        self.arguments: dict[str, Any] = self._value(tool.schema, (), 0)

    @property
    def taken(self) -> list[Found]:
        """The values in it that a call has returned."""
        used = (slot.options[slot.index] for slot in self.slots)
        return [one for one in used if isinstance(one, Found) and one.may_be_fresh]

    def blame(self, trail: Trail, refusal: str) -> int:
        """How much a refusal speaks of a place: of its name, or of its value."""
        name = name_of([key for key in trail if key != VARIANT])
        values = (as_text(slot.value) for slot in self.slots if slot.trail == trail)
        echoed = any(text and re.search(rf"(?<!\w){re.escape(text)}(?!\w)", refusal) for text in values)
        named = bool(re.search(rf"\b{re.escape(name)}\b", refusal))
        return 4 * echoed + 2 * named + len(set(stems(refusal)) & set(stems(name)))

    def revisions(self, refusal: str) -> Iterator[tuple[float, Trail, Choices]]:
        """Other choices, each with its promise and the place that it changes."""
        for slot in self.slots:
            blame, known = self.blame(slot.trail, refusal), [*map(_plain, slot.options[: slot.index + 1])]
            offered = [one for one in suggested(refusal) if one not in known and one not in self.arguments.values()]
            if blame and offered and isinstance(slot.value, str) and slot.trail not in self.choices.heard:
                heard = {**self.choices.heard, slot.trail: offered}
                yield blame + 1, slot.trail, evolve(self.choices.with_(slot.trail), heard=heard)
            for index in range(slot.index + 1, len(slot.options)):
                yield blame - (index - slot.index - 1) / 2, slot.trail, self.choices.with_(slot.trail, index=index)
        wanted = [trail for trail in self.left_out if self.blame(trail, refusal)]
        yield from (
            (self.blame(trail, refusal) + 2 * (trail in wanted), trail, self.choices.with_(trail))
            for trail in self.left_out
        )
        if len(wanted) > 1:
            yield 4, wanted[0], self.choices.with_(*wanted)

    def other_choices(self, below: Trail = ()) -> Iterator[Choices]:
        """With one switch, one value of a list or one form of a union changed."""
        for slot in (slot for slot in self._varied(below) if slot.kind == "choice"):
            yield from (self.choices.with_(slot.trail, index=n) for n in range(slot.likely) if n != slot.index)

    def other_values(self, below: Trail = (), *, only_sought: bool = False) -> Iterator[Choices]:
        """With one value changed to another guess or to an edge, each place in its turn."""
        slots = [slot for slot in self._varied(below) if slot.kind != "choice"]
        for turn, slot in product(range(3), (one for one in slots if is_sought(name_of(one.trail)) or not only_sought)):
            name = name_of(slot.trail)
            if slot.index + turn + 1 < slot.likely and (turn < 2 or is_sought(name)):
                yield self.choices.with_(slot.trail, index=slot.index + turn + 1)
            if not (reaches_out(name) or is_duration(name) or only_sought):
                edges = _EDGES.get(slot.kind, ())[turn : turn + 1]
                yield from (evolve(self.choices, fixed={**self.choices.fixed, slot.trail: one}) for one in edges)

    def _varied(self, below: Trail) -> list[Slot]:
        inside = (slot for slot in self.slots if slot.trail[: len(below)] == below)
        return [slot for slot in inside if not any(isinstance(key, int) and key for key in slot.trail)]

    def _value(self, part: Any, trail: Trail, depth: int) -> Any:
        name = name_of(trail)
        if trail in self.choices.fixed:
            return self.choices.fixed[trail]
        if trail and trail[-1] in self._pinned:
            return Sampler(self._tool.schema, 0, self._pinned).sample(part, name).value
        schema = flattened(self._variant(part, trail), self._tool.schema)
        if not trail or (schema.get("properties") and "const" not in schema):
            return self._object(schema, trail, depth)
        items = listed_under(schema, "prefixItems") or schema.get("items")
        if schema.get("type") == "array" and (
            isinstance(items, list) or flattened(items, self._tool.schema).get("type")
        ):
            count = min(max(2 if depth < 4 else 0, schema.get("minItems", 0)), schema.get("maxItems", 20), 20)
            parts = items if isinstance(items, list) else [items] * count
            return [self._value(one, (*trail, n), depth + 1) for n, one in enumerate(parts)]
        parameter = evolve(
            self._tool,
            name=name,
            schema=schema,
            about=f"{schema.get('description', '')} {_documented(name, self._tool.tool_text)}",
            outer=tuple(map(str, trail[:-1])),
            salt=self._seed + self.choices.salt + sum(key for key in trail if isinstance(key, int)),
            heard=self.choices.heard.get(trail, ()),
        )
        distinct: dict[str, Any] = {}
        for one in guesses(parameter, self._known, self._sampler):
            distinct.setdefault(fingerprint(_plain(one)), one)
        options = [*distinct.values()][: None if "enum" in schema else _MAX_CHOICES] or [None]
        is_a_choice = (
            "enum" in schema
            or schema.get("type") == "boolean"
            or len([*parameter.heard, *suggested(parameter.about)]) > 2
        )
        further = [] if "enum" in schema or "const" in schema else last_resorts(parameter, self._known)
        value = self._choose(trail, options, "choice" if is_a_choice else schema.get("type", ""), further)
        # An id may be returned as a number and taken as text, or the other way round.
        if schema.get("type") == "string" and type(value) in (int, float):
            return as_text(value)
        return int(value) if schema.get("type") == "integer" and str(value).isdecimal() else value

    def _choose(self, trail: Trail, options: list[Any], kind: str, further: Sequence[Any] = ()) -> Any:
        likely, options = len(options), [*options, *further]
        # All the items of a list follow the first, or mending one would take a call for each.
        first = tuple(0 if isinstance(key, int) else key for key in trail)
        index = self.choices.chosen.get(trail, self.choices.chosen.get(first, 0)) % len(options)
        slot = Slot(trail, tuple(options), index, kind, likely)
        self.slots += [slot] if trail == first or isinstance(slot.options[index], Found) else []
        return slot.value

    def _variant(self, part: Any, trail: Trail) -> Any:
        part = {**(target_of(part["$ref"], self._tool.schema) or {}), **part} if "$ref" in (part or ()) else part
        if not isinstance(part, dict):
            return {}
        forms = [one for one in (*listed_under(part, "anyOf"), *listed_under(part, "oneOf")) if one != {"type": "null"}]
        if len(forms) < 2:
            return part
        own = {key: item for key, item in part.items() if key not in ("anyOf", "oneOf", "$ref")}
        return own | {"anyOf": [self._choose((*trail, VARIANT), forms, "choice")]}

    def _object(self, schema: dict[str, Any], trail: Trail, depth: int) -> dict[str, Any]:
        first, found = tuple(0 if isinstance(key, int) else key for key in trail), {}
        for name in dict.fromkeys([*schema["required"], *schema["properties"]]) if depth < _MAX_DEPTH else ():
            inside = (*first, name)
            asked = any(one[: len(inside)] == inside for one in (*self.choices.chosen, *self.choices.fixed))
            if name in schema["required"] or name in self._pinned or asked:
                found[name] = self._value(schema["properties"].get(name), (*trail, name), depth + 1)
            elif trail == first:
                self.left_out.append(inside)
        return found


def _plain(option: Any) -> Any:
    return option.value if isinstance(option, Found) else option


def _documented(name: str, description: str) -> str:
    """What a tool's description says of a parameter, as under `Args:`."""
    return " ".join(re.findall(rf"(?m)^[\s*`-]*{re.escape(name)}\b[`\s]*(?:\([^)\n]*\))?[:-] *(.*)", description))
