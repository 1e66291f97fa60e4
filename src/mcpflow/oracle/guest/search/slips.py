"""Near twins of what a function does: right on most inputs, and so the slips that a careful rewrite still makes."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from mcpflow.oracle.guest.search.mutants import but, called_name

_TWINS = {
    "partition": "rpartition", "rpartition": "partition", "find": "rfind", "rfind": "find", "rsplit": "split",
    "strip": "lstrip", "removeprefix": "lstrip", "removesuffix": "rstrip", "title": "capitalize", "match": "search",
    "capitalize": "title", "bisect_left": "bisect_right", "bisect_right": "bisect_left", "floor": "trunc",
    "deepcopy": "copy", "median": "median_high", "stdev": "pstdev", "pstdev": "stdev", "mean": "median",
}  # fmt: skip


def slips(node: ast.AST, parent: ast.AST, field: str) -> Iterator[ast.AST]:
    if isinstance(node, ast.Call):
        yield from _calls(node, called_name(node))
    elif isinstance(node, ast.Compare) and len(node.ops) == 1:
        left, right, operator = node.left, node.comparators[0], node.ops[0]
        if isinstance(operator, (ast.Is, ast.IsNot)):
            yield _made("not _0" if isinstance(operator, ast.Is) else "bool(_0)", left)
        elif isinstance(operator, ast.In):
            yield _made("_1.startswith(_0) if isinstance(_1, str) else _0 in _1", left, right)
            yield _made("_0 in _1.split() if isinstance(_1, str) else _0 in _1", left, right)
        elif isinstance(operator, ast.Eq):
            yield _made(
                "_0 in _1 or _1 in _0 if isinstance(_0, str) and isinstance(_1, str) else _0 == _1", left, right
            )
    elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.FloorDiv):
        yield from (_made(form, node.left, node.right) for form in ("int(_0 / _1)", "round(_0 / _1)"))
    elif isinstance(node, ast.Tuple) and isinstance(parent, ast.Lambda):  # a key to sort by
        yield from (but(node, elts=node.elts[:place] + node.elts[place + 1 :]) for place in range(len(node.elts)))
        yield but(node, elts=node.elts[::-1])
    elif isinstance(node, (ast.For, ast.comprehension)) and not isinstance(node.iter, ast.Await):
        yield from (
            but(node, iter=_made(form, node.iter)) for form in ("list(_0)[::-1]", "list(_0)[:-1]", "list(_0)[:3]")
        )
    elif isinstance(node, ast.If) and node.orelse and isinstance(node.orelse[0], ast.If):
        inner = node.orelse[0]
        yield but(inner, orelse=[but(node, orelse=inner.orelse)])


def _calls(node: ast.Call, name: str) -> Iterator[ast.AST]:
    owner = node.func.value if isinstance(node.func, ast.Attribute) else None
    if name == "total_seconds" and owner:
        yield _made("_0.seconds", owner)
    if name in _TWINS and owner:
        yield but(node, func=but(node.func, attr=_TWINS[name]))
    if owner and name == "split":
        yield _made("_0.splitlines()" if node.args else "_0.split(' ')", owner)
        yield but(node, args=node.args[:1], keywords=[])
    elif owner and name == "splitlines":
        yield _made("_0.split('\\n')", owner)
    elif owner and name in ("get", "setdefault") and len(node.args) == 2:
        yield _made("_0.get(_1) or _2" if name == "get" else "_0.update({_1: _2}) or _0[_1]", owner, *node.args)
    elif owner and name in ("replace", "sub") and len(node.args) == 2:
        yield but(node, args=[*node.args, ast.Constant(1)])
    elif name in ("sorted", "min", "max") and len(node.args) == 1 and not owner:  # ties then go the other way
        yield but(node, args=[_made("list(_0)[::-1]", node.args[0])])
        yield but(node, keywords=[one for one in node.keywords if one.arg != "key"])
    elif name in ("sum", "len") and len(node.args) == 1 and not owner:
        yield but(node, args=[_made("{repr(_x): _x for _x in _0}.values()", node.args[0])])
    elif name in ("dict", "list") and len(node.args) == 1 and isinstance(node.args[0], (ast.Name, ast.Subscript)):
        yield node.args[0]
    elif name in ("round", "int") and len(node.args) == 1:
        yield _made("int(_0)" if name == "round" else "round(float(_0))", node.args[0])


def _made(form: str, *operands: ast.AST) -> ast.AST:
    """An expression with the operands in place of `_0`, `_1` and `_2`."""
    source = re.sub(r"\b_(\d)\b", lambda match: f"({ast.unparse(operands[int(match[1])])})", form)
    try:
        return ast.parse(source, mode="eval").body
    except SyntaxError:  # such as a starred argument
        return ast.Constant(None)
