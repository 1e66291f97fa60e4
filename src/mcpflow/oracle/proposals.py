"""Inputs that a candidate's own code suggests: the constants that it decides on, and the patterns that it matches.

Inputs made from the original cannot find `if quantity == 37`. The candidate's code is only read here, never run, and an
input only counts once both servers have answered it.
"""

import ast
import re
from collections.abc import Iterator
from itertools import islice, zip_longest
from typing import Any

from attrs import evolve

from mcpflow.differential.scenario import Scenario
from mcpflow.inputs.patterns import variations
from mcpflow.inputs.spec import Spec, Topic
from mcpflow.oracle.clues import patterns_in
from mcpflow.oracle.expectations import Expectations
from mcpflow.oracle.guest.search.mutants import called_name
from mcpflow.oracle.original import Original, syntax_tree
from mcpflow.portable.links import names_an_id
from mcpflow.portable.values import (
    Trail,
    fingerprint,
    is_number,
    leads_outside,
    leaves,
    may_be_respelled,
    name_of,
    parts,
    replaced,
)
from mcpflow.wire.steps import Step

MAX_PROPOSALS = 32
_MAX_CONSTANTS = 12
_MAX_PLACES = 4
_MAX_LENGTH = 300
_DECIDING = (
    "min",
    "max",
    "startswith",
    "endswith",
    "strip",
    "lstrip",
    "rstrip",
    "removeprefix",
    "removesuffix",
    "replace",
    "split",
)
_FREE_TEXT = re.compile(r"[^\W\d_][\w\s,.'!?-]*")

Change = tuple[Trail, Any]


def proposed_scenario(original: Original, expectations: Expectations, code: str) -> Scenario | None:
    """The workflow up to the tool's first call that works, and then the proposals. None if there are none."""
    main, tool, tree = expectations.scenarios[0], original.tool.name, syntax_tree(code.encode(errors="replace"))
    works = (
        n
        for n, step in enumerate(main.steps)
        if step.tool == tool and not main.expected[n].failure and n not in main.contract.refusals and step.arguments
    )
    if (
        tree is None
        or (first := min(works, key=lambda n: main.steps[n].origin != "workflow", default=None)) is None
        or main.setup.needs_runner
    ):
        return None
    ours, theirs = list(ast.walk(tree)), list(original.body())
    known = {*_decisive_constants(theirs), 0, 1, 2, ""}
    constants = [one for one in dict.fromkeys(_decisive_constants(ours)) if one not in known][:_MAX_CONSTANTS]
    patterns = [one for one in patterns_in(ours) if one not in patterns_in(theirs)][:_MAX_PLACES]
    seed = main.steps[first]
    found = [list(_with_constant(seed.arguments, one)) for one in constants]
    found += (list(_with_pattern(seed.arguments, one, original)) for one in patterns)
    found.append(
        [
            (trail, one)
            for mark in _wildcards(ours)
            for trail, text in _texts(seed.arguments)
            if _FREE_TEXT.fullmatch(text)
            for one in (mark, text[:-1] + mark)
        ]
    )
    tried = {fingerprint(step.arguments) for step, _ in expectations.calls_of(tool)}
    changes = (
        change for row in zip_longest(*found) for change in row if change and _is_ordinary(change[1], original.spec)
    )
    inputs = {fingerprint(one): one for one in (replaced(seed.arguments, *change) for change in changes)}
    new = islice((one for key, one in inputs.items() if key not in tried), MAX_PROPOSALS)
    steps = [
        Step(tool=tool, arguments=one, origin="generated", kind="proposed", changes_state=seed.changes_state)
        for one in new
    ]
    before = [step for step in main.steps[:first] if step.changes_state or step.gives]
    return evolve(main, steps=(*before, *steps)) if steps else None


def _decisive_constants(nodes: list[ast.AST]) -> Iterator[Any]:
    """Those in comparisons, slices and remainders, also by way of a name."""
    assigned = {
        ast.unparse(node.targets[0]): node.value
        for node in nodes
        if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name)
    }
    for node in nodes:
        operands: list[Any] = []
        if isinstance(node, ast.Compare):
            operands = [node.left, *node.comparators]
        elif isinstance(node, ast.Slice):
            operands = [node.lower, node.upper]
        elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mod) and not isinstance(node.left, ast.Constant):
            operands = [node.right]
        elif isinstance(node, ast.MatchValue):
            operands = [node.value]
        elif (
            isinstance(node, ast.Call)
            and called_name(node) in _DECIDING
            and not ast.unparse(node.func).startswith("re.")
        ):
            operands = node.args[: 1 if isinstance(node.func, ast.Attribute) else 2]
        for operand in (assigned.get(one.id) if isinstance(one, ast.Name) else one for one in operands):
            for item in getattr(operand, "elts", getattr(operand, "keys", [operand])):
                value: Any = getattr(getattr(item, "operand", item), "value", None)
                if (is_number(value) and abs(value) < 10**9) or (isinstance(value, str) and len(value) < 40):
                    yield value


def _wildcards(nodes: list[ast.AST]) -> Iterator[str]:
    """A text that is put into a pattern must be escaped first."""
    if any(isinstance(node, ast.Constant) and re.search(r"\bLIKE\b", str(node.value)) for node in nodes):
        yield from "_%"
    calls = [
        node
        for node in nodes
        if isinstance(node, ast.Call) and node.args and not isinstance(node.args[0], ast.Constant)
    ]
    if any(re.fullmatch(r"re\.(?!escape)\w+", ast.unparse(call.func)) for call in calls):
        yield "."


def _with_constant(arguments: dict[str, Any], constant: Any) -> Iterator[Change]:
    if isinstance(constant, str):
        for trail, text in _texts(arguments):
            if _FREE_TEXT.fullmatch(text) and not names_an_id(name_of(trail)):
                yield from ((trail, one) for one in (constant, text + constant, constant + text) if one.strip())
        return
    numbers = [
        (trail, part) for trail, part in leaves(arguments) if is_number(part) and may_be_respelled(name_of(trail), part)
    ]
    for step in (0, 1):
        yield from ((trail, type(part)(constant + step)) for trail, part in numbers[:_MAX_PLACES])
    if isinstance(constant, int) and 0 < constant < _MAX_LENGTH:
        lists = [(trail, part) for trail, part in parts(arguments) if isinstance(part, list) and part][:_MAX_PLACES]
        texts = [
            (trail, text)
            for trail, text in _texts(arguments)
            if _FREE_TEXT.fullmatch(text) and not re.search(r"\d", text)
        ]
        yield from ((trail, (part * (constant + 1))[: constant + 1]) for trail, part in (*lists, *texts))


def _with_pattern(arguments: dict[str, Any], pattern: str, original: Original) -> Iterator[Change]:
    """A candidate's pattern could take for ever to match, so it is only taken apart, and never applied."""
    for trail, text in _texts(arguments):
        form = {character for character in text if not character.isalnum()}
        alike = [one for one in variations(pattern, matching_only=True) if one]
        if (
            alike
            and (form <= set("".join(alike)) or " " not in text)
            and original.spec.settles(Topic.BAD_INPUT, Topic.ABSENCE)
        ):
            yield from ((trail, one) for one in alike)
        elif " " in text and _FREE_TEXT.fullmatch(text):
            yield from ((trail, f"{text} {one}") for one in alike)


def _texts(arguments: dict[str, Any]) -> list[Change]:
    found = ((trail, leaf) for trail, leaf in leaves(arguments) if isinstance(leaf, str) and leaf)
    return [(trail, text) for trail, text in found if may_be_respelled(name_of(trail), text)][:_MAX_PLACES]


def _is_ordinary(value: Any, spec: Spec) -> bool:
    """Padding and control characters count only where the description speaks of them."""
    if not isinstance(value, str):
        return True
    odd = (value != value.strip(" ") and not spec.settles(Topic.PADDING)) or (
        not value.isprintable() and not spec.settles(Topic.LINE_ENDS)
    )
    return not odd and not leads_outside(value)
