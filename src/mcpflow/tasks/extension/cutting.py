"""Cut a runner in half.

Its work may be a row of statements, or a table that a loop goes through. So each block and each literal list is a place
to cut, and a cut counts only once the shortened runner has been seen to make the workflow's first calls and no others.
"""

import ast
import re
from collections.abc import Iterator, Sequence

from attrs import frozen

from mcpflow.toolkit import RUNNER, Code, Definition, Reference, names_of, parse, read_module

_GAP = "# ... the rest is missing"
_MAX_PLACES = 6


@frozen
class Half:
    text: str
    calls: int
    files: frozenset[str]
    """Those that its run changes."""


def first_half(reference: Reference, at_most: int) -> Half | None:
    """The cut that is nearest to the middle, of those that make at most so many calls."""
    code, tools = read_module(reference.project, RUNNER).code, [step.tool for step in reference.replay.steps]
    middle, found = min(len(tools) // 2, at_most), list[Half]()
    for items, above in sorted(_rows(code.tree), key=lambda row: -_weight(row[0], set(tools)))[:_MAX_PLACES]:
        low, high = 0, len(items) - 1
        while low <= high:
            kept = (low + high) // 2
            half = _tried(reference, _cut(code, items, kept, above))
            found += [half] if half and half.calls <= at_most else []
            if half and half.calls == middle and kept:
                return half
            low, high = (kept + 1, high) if half and half.calls < middle else (low, kept - 1)
        if any(3 * abs(one.calls - middle) <= middle for one in found):
            break
    return min(found, key=lambda half: (abs(half.calls - middle), f"pass  {_GAP}" in half.text), default=None)


Row = tuple[Sequence[ast.AST], tuple[Sequence[ast.stmt], ...]]
"""Statements or the items of a literal, and the statements that would run after them in the same function."""


def _rows(node: ast.AST, above: tuple[Sequence[ast.stmt], ...] = ()) -> Iterator[Row]:
    if isinstance(node, ast.List | ast.Tuple) and len(node.elts) > 1:
        yield node.elts, ()
    for _, value in ast.iter_fields(node):
        children = value if isinstance(value, list) else [value]
        is_block = bool(children) and isinstance(children[0], ast.stmt)
        inherited = () if isinstance(node, Definition) else above
        if is_block:
            yield children, inherited
        for place, child in enumerate(children):
            later = (children[place + 1 :],) if is_block and not isinstance(node, ast.Module) else ()
            yield from _rows(child, (*inherited, *later)) if isinstance(child, ast.AST) else ()


def _weight(items: Sequence[ast.AST], tools: set[str]) -> int:
    """How many of them seem to make a call."""

    def calls(node: ast.AST) -> bool:
        return isinstance(node, ast.Await) or (isinstance(node, ast.Constant) and node.value in tools)

    return sum(any(map(calls, ast.walk(item))) for item in items if not isinstance(item, Definition))


def _cut(code: Code, items: Sequence[ast.AST], kept: int, above: Sequence[Sequence[ast.stmt]]) -> str:
    first, last = items[kept], items[-1]
    if isinstance(first, ast.stmt) and isinstance(last, ast.stmt):
        start = code.line_end(code.end(items[kept - 1])) if kept else code.line_start(code.start(first)) - 1
        edits = [(max(start, 0), code.body_end(last), f"\n{code.indentation(first)}{'' if kept else 'pass  '}{_GAP}")]
        edits += ((code.line_start(code.start(rest[0])) - 1, code.body_end(rest[-1]), "") for rest in above if rest)
    else:
        end = code.end(last) + (code.text[code.end(last)] == ",")
        edits = [(code.start(first), end, f"{_GAP}\n{code.indentation(first)}")]
    return _without_leftovers(code.edited(edits), code)


def _without_leftovers(text: str, whole: Code) -> str:
    """What only the missing part used would give it away."""
    needed = names_of(whole.tree.body).used
    while code := parse(text):
        used = names_of(code.tree.body).used
        plain = (one for one in code.tree.body if isinstance(one, Definition | ast.Assign | ast.AnnAssign))
        unused = [one for one in plain if (bound := names_of([one]).bound) & needed and not bound & used]
        if not unused:
            break
        text = code.edited((code.start(one), code.body_end(one) + 1, "") for one in unused)
    return text


def _tried(reference: Reference, text: str) -> Half | None:
    if not parse(text):
        return None
    run = reference.server.changed({RUNNER: text.encode()}).rehearse(reference.replay.setup.conditions)
    deviations = reference.workflow.deviations(run)
    if deviations is None or any(
        one - usual for one, usual in zip(deviations, reference.workflow.varying, strict=False)
    ):
        return None
    return Half(re.sub("\n{4,}", "\n\n\n", text), len(deviations), frozenset(run.changed_files))
