"""Small faults to put into a function, one at a time."""

from __future__ import annotations

import ast
import copy
import random
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

Function = ast.FunctionDef | ast.AsyncFunctionDef

Faults = Callable[[ast.AST, ast.AST, str], Iterator[ast.AST]]
"""Given a node, its parent and its field there, the nodes that could stand in its place."""

_OPERATORS: dict[type, tuple[type, ...]] = {
    ast.Add: (ast.Sub, ast.Mult),
    ast.Sub: (ast.Add, ast.Mult),
    ast.Mult: (ast.Add, ast.Div),
    ast.Div: (ast.FloorDiv, ast.Mult),
    ast.FloorDiv: (ast.Div, ast.Mod),
    ast.Mod: (ast.FloorDiv, ast.Mult),
    ast.Pow: (ast.Mult,),
    ast.BitAnd: (ast.BitOr,),
    ast.BitOr: (ast.BitAnd,),
    ast.Lt: (ast.LtE, ast.Gt),
    ast.LtE: (ast.Lt, ast.Eq),
    ast.Gt: (ast.GtE, ast.Lt),
    ast.GtE: (ast.Gt, ast.Eq),
    ast.Eq: (ast.NotEq,),
    ast.NotEq: (ast.Eq,),
    ast.In: (ast.NotIn,),
    ast.NotIn: (ast.In,),
    ast.Is: (ast.IsNot,),
    ast.IsNot: (ast.Is,),
}
_OTHER_NAMES = {
    "min": "max", "max": "min", "any": "all", "all": "any", "floor": "ceil", "ceil": "floor", "sum": "len",
    "startswith": "endswith", "endswith": "startswith", "strip": "rstrip", "casefold": "lower", "lower": "upper",
    "upper": "lower", "fullmatch": "match", "search": "match",
}  # fmt: skip
CLEANING = frozenset({"strip", "lstrip", "rstrip", "lower", "upper", "casefold", "title", "capitalize", "replace"})
# Calls whose effect no verdict looks at: logs, pauses, and the giving back of resources.
_UNOBSERVED = re.compile(r"print|sleep|close|flush|_?log(ger|ging)?(_\w+)?|debug|info|warning|error|report_progress")
_LAYOUT_KEYWORDS = frozenset({"indent", "ensure_ascii", "encoding", "newline", "sort_keys", "parents", "timeout"})


@dataclass(frozen=True)
class Mutant:
    line: int
    """Of the statement that holds the fault."""
    parent: ast.AST
    field: str
    index: int | None
    old: ast.AST
    new: ast.AST

    @contextmanager
    def applied(self) -> Iterator[None]:
        """Change the function's tree for the length of the block."""
        self._put(ast.fix_missing_locations(ast.copy_location(self.new, self.old)))
        try:
            yield
        finally:
            self._put(self.old)

    def _put(self, node: ast.AST) -> None:
        if self.index is None:
            setattr(self.parent, self.field, node)
        else:
            getattr(self.parent, self.field)[self.index] = node


def find_function(tree: ast.AST, name: str, first_line: int) -> Function:
    return next(
        node
        for node in ast.walk(tree)
        if isinstance(node, Function)
        and node.name == name
        and min(part.lineno for part in (node, *node.decorator_list)) <= first_line <= node.lineno
    )


def split_mutants(function: Function, seed: int) -> tuple[list[Mutant], list[Mutant]]:
    """Two random halves of the mutants: one to guide the choice of inputs, and one to measure that choice."""
    mutants = mutants_by(function, _faults)
    random.Random(seed).shuffle(mutants)
    return mutants[1::2], mutants[::2]


def mutants_by(function: Function, faults: Faults) -> list[Mutant]:
    return [mutant for index in range(len(function.body)) for mutant in _at(function, "body", index, 0, faults)]


def _at(parent: ast.AST, field: str, index: int | None, line: int, faults: Faults) -> Iterator[Mutant]:
    node = getattr(parent, field) if index is None else getattr(parent, field)[index]
    if not isinstance(node, ast.AST) or _is_unobserved(node, field):
        return
    line = node.lineno if isinstance(node, ast.stmt) else line
    for new in faults(node, parent, field):
        yield Mutant(line, parent, field, index, node, new)
    if isinstance(node, (ast.Raise, ast.pattern)):  # the text of an error is not compared
        return
    for name, child in ast.iter_fields(node):
        for position in range(len(child)) if isinstance(child, list) else [None]:
            yield from _at(node, name, position, line, faults)


def _is_unobserved(node: ast.AST, field: str) -> bool:
    if isinstance(node, ast.Expr):
        call = node.value.value if isinstance(node.value, ast.Await) else node.value
        return not isinstance(call, ast.Call) or bool(_UNOBSERVED.fullmatch(called_name(call)))
    if isinstance(node, ast.keyword):
        return node.arg in _LAYOUT_KEYWORDS
    return field in ("annotation", "returns", "format_spec", "msg")


def called_name(call: ast.Call) -> str:
    return str(getattr(call.func, "attr", None) or getattr(call.func, "id", ""))


def but(node: Any, **fields: Any) -> Any:
    changed = copy.copy(node)
    vars(changed).update(fields)
    return changed


def _faults(node: ast.AST, parent: ast.AST, field: str) -> Iterator[ast.AST]:
    if isinstance(node, ast.stmt):
        yield from _statement_faults(node)
        return
    if field in ("test", "ifs") and not isinstance(parent, ast.While):
        yield ast.Constant(True)
        yield ast.Constant(False)
    if isinstance(node, ast.BinOp):
        yield from (but(node, op=other()) for other in _OPERATORS.get(type(node.op), ()))
        yield node.left
        yield node.right
    elif isinstance(node, ast.Compare):
        for place, operator in enumerate(node.ops):
            for other in _OPERATORS[type(operator)]:
                yield but(node, ops=[*node.ops[:place], other(), *node.ops[place + 1 :]])
    elif isinstance(node, ast.BoolOp):
        yield but(node, op=ast.Or() if isinstance(node.op, ast.And) else ast.And())
        yield from node.values
    elif isinstance(node, ast.UnaryOp) and not isinstance(node.op, ast.UAdd):
        yield node.operand
    elif isinstance(node, ast.Call):
        yield from _call_faults(node)
    elif isinstance(node, ast.SetComp):
        yield ast.ListComp(node.elt, node.generators)
    elif isinstance(node, ast.Constant):
        yield from (ast.Constant(value) for value in _other_values(node.value, parent, field))
    elif isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Slice) and isinstance(node.ctx, ast.Load):
        yield node.value
    if isinstance(parent, ast.Return) and not isinstance(node, (ast.Constant, ast.Dict)):
        yield ast.Constant(None)


def _statement_faults(node: ast.stmt) -> Iterator[ast.AST]:
    stores = isinstance(node, ast.Assign) and isinstance(node.targets[0], (ast.Subscript, ast.Attribute))
    if stores or isinstance(node, (ast.Expr, ast.AugAssign, ast.Delete, ast.Raise, ast.Break, ast.Continue)):
        yield ast.Pass()
    if isinstance(node, ast.Continue):
        yield ast.Break()
    if isinstance(node, ast.AugAssign):
        yield from (but(node, op=other()) for other in _OPERATORS.get(type(node.op), ())[:1])
        yield ast.Assign(targets=[node.target], value=node.value, lineno=node.lineno)


def _call_faults(node: ast.Call) -> Iterator[ast.AST]:
    name = called_name(node)
    if name in _OTHER_NAMES:
        renamed = {"attr" if isinstance(node.func, ast.Attribute) else "id": _OTHER_NAMES[name]}
        yield but(node, func=but(node.func, **renamed))
    if isinstance(node.func, ast.Attribute) and name in CLEANING:
        yield node.func.value
    elif name in ("sorted", "reversed", "set") and node.args:
        yield but(node, func=ast.Name("list", ast.Load()), keywords=[])
    elif name in ("abs", "round") and node.args:
        yield node.args[0]
    elif name in ("min", "max") and len(node.args) == 2:
        yield from node.args


def _other_values(value: Any, parent: ast.AST, field: str) -> list[Any]:
    if isinstance(value, bool):
        return [not value]
    if isinstance(value, int):
        return [value + 1, value - 1]
    if isinstance(value, float):
        return [round(value * 1.1, 6), round(value * 0.9, 6)] if value else [1.0]
    is_label = isinstance(value, str) and re.fullmatch(r"\w+", value)
    is_result = field in ("values", "body", "orelse", "value") and not isinstance(parent, (ast.JoinedStr, ast.keyword))
    return [f"{value}_"] if is_label and (is_result or isinstance(parent, ast.Compare)) else []
