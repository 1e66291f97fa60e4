"""Make several hundred plausible inputs for a tool, the plainest first. The same seed gives the same inputs."""

import datetime
import random
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import combinations, zip_longest
from typing import Any

from attrs import evolve

from mcpflow.differential.scenario import Scenario
from mcpflow.inputs.mutations import Mutation, Mutator
from mcpflow.inputs.samples import Sampler, words
from mcpflow.inputs.spec import Topic
from mcpflow.inputs.vocabulary import Clues, Vocabulary
from mcpflow.portable.values import Trail, fingerprint, is_endpoint, leaves, name_of, parts, replaced
from mcpflow.wire.schemas import flattened
from mcpflow.wire.steps import Step

MAX_SINGLE_CHANGES = 220
MIXED = 60
_OTHER_CALLS = 12
_MAX_OTHER_CALLS = 200
_MAX_SEEDS = 6
_MAX_PLACES = 40
_UNDER_A_SWITCH = 24
_LARGE = 600
_WHEN = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d.*)?|\d\d:\d\d(:\d\d)?")
_BLANKS: dict[str, Any] = {"string": "sample", "integer": 3, "number": 2.5, "boolean": True, "object": {}}
_TYING = ("seen", "choice", "large")
_USUAL = ("seen", "random", "near", "choice", "small", "constant", "shorter", "fresh", "ties")


class InputPool:
    def __init__(self, tool: str, clues: Clues, replay: Scenario, cases: Sequence[Step], seed: int) -> None:
        """`replay` holds the known calls of all tools, and `cases` further calls of this one."""
        self._tool = tool
        self._clues = clues
        self._breaks_ties = clues.spec.mentions(Topic.TIES)
        self._replay = replay
        self._cases = cases
        self._chance = random.Random(seed)
        seen = [step.arguments for step in (*replay.steps, *cases)]
        linked = {link["value"] for step in replay.steps for link in step.gives}
        # A result that holds fresh ids or times would make the inputs differ from run to run.
        results = [_steady(observation.value, clues.written) for observation in replay.expected]
        self._vocabulary = Vocabulary(clues, [*seen, *results])
        self._mutator = Mutator(clues, self._vocabulary, self._chance, linked)

    def for_tool(self, schema: dict[str, Any]) -> list[Step]:
        called = [step for step in self._replay.steps if step.tool == self._tool]
        given = _distinct([*(evolve(step, origin="generated", kind="repeated") for step in called), *self._cases])
        usable = sorted(given, key=lambda step: step.raised)[:_MAX_SEEDS]
        seeds = usable if any(not step.raised for step in usable) else [self._from_schema(self._tool, schema), *usable]
        seeds = _distinct([*map(_smaller, seeds[:1]), *seeds])
        changes = [self._changes(seed, schema) for seed in seeds]
        singles = [
            [_changed(seed, [change]) for change in _in_turn(found)] for seed, found in zip(seeds, changes, strict=True)
        ]
        # The first seed is gone through in depth, and the others share what is left.
        first = _distinct(singles[0])[: MAX_SINGLE_CHANGES * 2 // 3] if singles else []
        chosen = _distinct([*first, *_in_turn(singles[1:]), *_in_turn(singles[:1])])[:MAX_SINGLE_CHANGES]
        mixed = [self._mixed(*pair) for pair in self._chance.choices(list(zip(seeds, changes, strict=True)), k=MIXED)]
        inner = [
            step for step in (singles[0] if singles else ()) if step.kind in ("pattern", "symbol", "breach", "inexact")
        ]
        return _distinct(
            [
                *given,
                *seeds,
                *_spans(seeds[0]),
                *_parallel_lists(seeds[0]),
                *chosen,
                *inner[: _MAX_PLACES * 3],
                *_under_each_switch(first, changes[0]),
                *mixed,
            ]
        )

    def for_other_tools(self, schemas: dict[str, dict[str, Any]]) -> list[Step]:
        """Calls that may bring about states which the workflow does not reach."""
        groups, twins = [], {}
        called = {step.tool for step in self._replay.steps if not step.raised}
        uncalled = [self._from_schema(tool, schema) for tool, schema in schemas.items() if tool not in called]
        for step in _distinct([step for step in (*self._replay.steps, *uncalled) if step.tool != self._tool]):
            if step.tool in schemas and not step.raised:
                changes = self._changes(step, schemas[step.tool])
                groups.append(
                    [evolve(self._mixed(step, changes), origin="follow-up", gives=()) for _ in range(_OTHER_CALLS)]
                )
                # One value at a time, which makes ties with what is already stored.
                singles = [[_changed(step, [one]) for one in group if one[1].kind in _TYING][:2] for group in changes]
                groups[-1][1:1] = [
                    evolve(one, origin="follow-up", gives=()) for one in _in_turn(singles)[:_OTHER_CALLS]
                ]
                groups[-1][:0] = [evolve(step, origin="follow-up")] * (step in uncalled)
                twins[step.tool] = _twins(step) if self._breaks_ties else []
        return [*_in_turn(list(twins.values())), *_in_turn(groups)[:_MAX_OTHER_CALLS]]

    def _from_schema(self, tool: str, schema: dict[str, Any]) -> Step:
        """For a tool that nothing calls: its required parameters, with values that the project uses for them."""
        arguments = {
            name: self._example(flattened(part, schema), name, schema)
            for name, part in schema.get("properties", {}).items()
            if name in schema.get("required", ())
        }
        return Step(tool=tool, arguments=arguments, origin="generated", kind="invented")

    def _example(self, schema: dict[str, Any], name: str, root: dict[str, Any], depth: int = 0) -> Any:
        kind = schema.get("type", "string")
        if choices := schema.get("enum") or schema.get("examples") or ([schema["const"]] if "const" in schema else []):
            return choices[0]
        passed = (step.arguments[name] for step in self._replay.steps if name in step.arguments)
        if (known := next(passed, None)) is not None and isinstance(known, list) == (kind == "array"):
            return known
        if kind == "array":
            item = flattened(schema.get("items"), root)
            return [self._example(item, name, root, depth + 1)] if depth < 4 else []
        if kind == "object" and depth < 4:
            fields = schema.get("properties", {}).items()
            return {key: self._example(flattened(part, root), key, root, depth + 1) for key, part in fields}
        blank = _BLANKS.get(kind) if isinstance(kind, str) else None
        if kind == "string" and (formed := self._in_its_format(schema, name)):
            alike = (
                text
                for text in self._vocabulary.named(name, formed)
                if re.sub(r"\d", "0", text) == re.sub(r"\d", "0", formed)
            )
            return next(alike, formed)
        return next(iter(self._vocabulary.named(name, blank)), schema.get("minimum", blank))

    def _in_its_format(self, schema: dict[str, Any], name: str) -> Any:
        """A text in the format that the schema, the docstring or the name gives, or ""."""
        if "format" in schema or "pattern" in schema:
            return Sampler(schema, 0, {}).sample(schema, name).value
        if name in self._clues.paths and not self._vocabulary.named(name, "") and self._vocabulary.files:
            return self._vocabulary.files[0]
        return self._clues.spec.format_of(name) or ("2026-03-16" if "date" in words(name) else "")

    def _changes(self, seed: Step, schema: dict[str, Any]) -> list[list[tuple[Trail, Mutation]]]:
        """For each part of the arguments, the other values that it could have."""
        arguments = dict(seed.arguments)
        groups: dict[Trail, list[tuple[Trail, Mutation]]] = {}
        for name, written in schema.get("properties", {}).items():
            part = flattened(written, schema)
            if arguments.get(name) is None:
                default = part.get("default")
                arguments[name] = self._example(part, name, schema) if default is None else default
                groups[name,] = [((name,), Mutation(arguments[name], "choice"))]
            elif name not in schema.get("required", ()):
                groups[name,] = [((name,), Mutation(_LEFT_OUT, "default"))]
        places = [(trail, part) for trail, part in parts(arguments) if trail and not _far_down_a_list(trail)]
        for trail, part in sorted(places, key=lambda place: len(place[0]))[:_MAX_PLACES]:
            if seed.arguments.get(str(trail[0])) is not None or len(trail) == 1:
                described = _schema_at(schema, trail)
                mutations = [*self._mutator.of(part, name_of(trail), described), *self._added(part, described, schema)]
                unlike = [mutation for mutation in mutations if fingerprint(mutation.value) != fingerprint(part)]
                groups.setdefault(trail, []).extend((trail, mutation) for mutation in _by_kind(unlike))
            if trail[-1] is None:
                groups[trail].append(
                    (trail[:-1], Mutation("not JSON", "unknown", not self._clues.spec.settles(Topic.BAD_INPUT)))
                )
        return [group for group in groups.values() if group]

    def _added(self, value: Any, schema: dict[str, Any], root: dict[str, Any]) -> Iterator[Mutation]:
        """An object with one more of the fields that its schema allows."""
        for key, written in schema.get("properties", {}).items() if isinstance(value, dict) else ():
            if key not in value:
                part = flattened(written, root)
                example = self._example(part, key, root)
                others = [
                    mutation.value for mutation in self._mutator.of(example, key, part) if mutation.kind in _USUAL
                ]
                yield from (Mutation({**value, key: item}, "choice") for item in [example, *others[:4]])

    def _mixed(self, seed: Step, changes: list[list[tuple[Trail, Mutation]]]) -> Step:
        """Several parts changed at once, mostly to ordinary values."""
        chosen = []
        for group in self._chance.sample(changes, min(len(changes), self._chance.choice((2, 2, 3, 5)))):
            plain = [one for one in group if not one[1].unspecified and one[1].kind not in ("breach", "control")]
            usual = [change for change in plain if change[1].kind in _USUAL]
            if pool := usual if usual and self._chance.random() < 0.75 else plain:
                chosen.append(self._chance.choice(pool))
        return evolve(_changed(seed, chosen), kind="mixed")


_LEFT_OUT = object()


def _changed(seed: Step, changes: Sequence[tuple[Trail, Mutation]]) -> Step:
    arguments = seed.arguments
    for trail, mutation in sorted(changes, key=lambda change: -len(change[0])):
        with suppress(LookupError, TypeError, ValueError):  # another change has taken this part away
            arguments = replaced(arguments, trail, mutation.value)
    return evolve(
        seed,
        arguments={name: value for name, value in arguments.items() if value is not _LEFT_OUT},
        origin="generated",
        raised=False,
        kind=changes[0][1].kind if changes else "repeated",
        unspecified=any(mutation.unspecified for _, mutation in changes),
    )


def _spans(seed: Step) -> list[Step]:
    """Where two arguments are the ends of a span: one inside it, one around it, and one that touches each end."""
    times = sorted(
        (value, name) for name, value in seed.arguments.items() if isinstance(value, str) and _WHEN.fullmatch(value)
    )
    for (start, first), (end, last) in combinations(times, 2):
        if len(start) == len(end):
            shifts = ((start, 1, end, -1), (start, -2, end, 2), (end, 0, end, 2), (start, -2, start, 0))
            ends = ((_shifted(one, by), _shifted(other, and_by)) for one, by, other, and_by in shifts)
            return [
                _changed(seed, [((first,), Mutation(a, "span")), ((last,), Mutation(b, "span"))])
                for a, b in ends
                if a < b
            ]
    return []


def _parallel_lists(seed: Step) -> list[Step]:
    """Lists of one length, such as labels and values, change together. A change to one alone is often just refused."""
    groups: dict[tuple[Trail, int], list[tuple[Trail, list[Any]]]] = {}
    for trail, part in parts(seed.arguments):
        if isinstance(part, list) and part and not any(isinstance(key, int) for key in trail):
            groups.setdefault((trail[:-1], len(part)), []).append((trail, part))
    steps = []
    for lists in (group for group in groups.values() if len(group) > 1):
        variants = ([[], items[:1], items[:-1], items[::-1], items + items[:1]] for _, items in lists)
        for values in zip(*variants, strict=True):
            pairs = zip(lists, values, strict=True)
            steps.append(_changed(seed, [(trail, Mutation(value, "parallel")) for (trail, _), value in pairs]))
    return steps


def _shifted(text: str, steps: int) -> str:
    """By days for a date, and else by half hours."""
    with suppress(ValueError, OverflowError):
        if len(text) == len("2026-03-16"):
            return str(datetime.date.fromisoformat(text) + datetime.timedelta(steps))
        day, time = (text[:11], text[11:]) if "-" in text else ("", text)
        minutes = min(max(int(time[:2]) * 60 + int(time[3:5]) + 30 * steps, 0), 23 * 60 + 30)
        return f"{day}{minutes // 60:02}:{minutes % 60:02}{time[5:]}"
    return text


def _twins(step: Step) -> list[Step]:
    """The call again with a name that sorts before its own, so that the state holds a tie in the wrong order."""
    changes = [
        (trail, Mutation(("a" if part[0].islower() else "A") + part[1:], "ties"))
        for trail, part in leaves(step.arguments)
        if isinstance(part, str) and re.fullmatch(r"[B-Zb-z][\w -]*", part) and not is_endpoint(name_of(trail), part)
    ][:2]
    return [evolve(_changed(step, [change]), origin="follow-up", gives=()) for change in changes]


def _under_each_switch(steps: Sequence[Step], changes: list[list[tuple[Trail, Mutation]]]) -> list[Step]:
    """A flag or a mode often matters only together with one value of another argument."""
    switches = [change for group in changes for change in group if len(change[0]) == 1 and change[1].kind == "choice"]
    plain = [step for step in steps if not step.unspecified and step.kind != "breach"][:_UNDER_A_SWITCH]
    return [evolve(_changed(step, [switch]), kind="mixed") for switch in switches[:3] for step in plain]


def _smaller(seed: Step) -> Step:
    """A large input with its lists cut short, so that a failure is easy to read."""
    if len(fingerprint(seed.arguments)) < _LARGE:
        return seed
    lists = [(trail, part) for trail, part in parts(seed.arguments) if isinstance(part, list) and len(part) > 2]
    return _changed(seed, [(trail, Mutation(part[:2], "shorter")) for trail, part in lists])


def _steady(value: Any, written: str) -> Any:
    return [{name_of(trail): part} for trail, part in parts(value) if isinstance(part, str) and part in written]


def _far_down_a_list(trail: Trail) -> bool:
    return any(isinstance(key, int) and key > 2 for key in trail)


def _by_kind(mutations: Sequence[Mutation]) -> list[Mutation]:
    kinds: dict[str, list[Mutation]] = {}
    for mutation in mutations:
        kinds.setdefault(mutation.kind, []).append(mutation)
    return _in_turn(list(kinds.values()))


def _in_turn(groups: Sequence[Sequence[Any]]) -> list[Any]:
    """The first of each group, then the second of each, and so on."""
    return [item for row in zip_longest(*groups) for item in row if item is not None]


def _distinct(steps: Sequence[Step]) -> list[Step]:
    found: dict[str, Step] = {}
    for step in steps:
        found.setdefault(fingerprint([step.tool, step.arguments]), step)
    return list(found.values())


def _schema_at(root: dict[str, Any], trail: Trail) -> dict[str, Any]:
    schema = root
    for key in trail:
        inner = schema.get("properties", {}).get(key, schema.get("additionalProperties"))
        schema = {} if key is None else flattened(schema.get("items") if isinstance(key, int) else inner, root)
    return schema
