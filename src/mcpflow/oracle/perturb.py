"""Rewrite the original so that accidental behaviour shows up in a rerun.

Sets and folder listings are iterated in reverse, `hash()` gives other values, and measured durations grow by a minute.
Without this, a tool that returns `list({"a", "b"})` could give the same order twice, and that order would be demanded
of every candidate.
"""

import ast
import copy
import re
from collections.abc import Collection, Mapping
from typing import Any

from mcpflow.datasets.records import Project
from mcpflow.differential.relations import PADDING
from mcpflow.differential.wording import Template, is_label
from mcpflow.oracle.guest.search.mutants import called_name
from mcpflow.oracle.literals import written_texts
from mcpflow.oracle.original import Original, server_sources, syntax_tree

_CLOCKS = re.compile(r"(time|perf_counter|monotonic|process_time)(_ns)?|now|utcnow")
_LISTINGS = ("listdir", "iterdir", "glob", "rglob", "iglob")
_ORDER_KEEPERS = ("list", "tuple", "join", "enumerate", "iter", "zip", "extend", "sorted", "min", "max", "fromkeys")
_MAY_MATTER = re.compile(rb"set\b|hash\(|time|listdir|iterdir|glob|\{[^:{}\n]+\b(for|,)")

_REVERSED_SET = "(lambda value: list(value)[::-1] if isinstance(value, (set, frozenset)) else value)"
_REVERSED = "(lambda entries: entries[::-1] if isinstance(entries, list) else reversed(list(entries)))"
_OTHER_HASH = "(lambda number: number if abs(number) < 2**40 else number // 7 + 1)"
_LONGER = "(lambda span: span + (61.37 if isinstance(span, (int, float)) else type(span)(seconds=61.37)))"


def perturbed_sources(project: Project) -> dict[str, bytes]:
    """The changed files."""
    changes = {}
    for path, source in server_sources(project).items():
        if _MAY_MATTER.search(source) and (tree := syntax_tree(source)):
            changes[path] = ast.unparse(_Perturber(tree).visit(tree)).encode("utf-8", "backslashreplace")
    return changes


def _through(function: str, value: ast.expr) -> ast.expr:
    return ast.Call(ast.Name(function, ast.Load()), [value], [])  # only ever unparsed, so the name may be any source


def _reads_clock(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and bool(_CLOCKS.fullmatch(called_name(node)))


class _Perturber(ast.NodeTransformer):
    def __init__(self, tree: ast.Module) -> None:
        assignments = (node for node in ast.walk(tree) if isinstance(node, ast.Assign) and _reads_clock(node.value))
        self._readings = {ast.unparse(target) for node in assignments for target in node.targets}

    def visit_For(self, node: Any) -> Any:
        self.generic_visit(node)
        node.iter = _through(_REVERSED_SET, node.iter)
        return node

    visit_comprehension = visit_For

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        sides = (node.left, node.right) if isinstance(node.op, ast.Sub) else ()
        timed = sides and all(_reads_clock(side) or ast.unparse(side) in self._readings for side in sides)
        self.generic_visit(node)
        return _through(_LONGER, node) if timed else node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        name = called_name(node)
        if name in _ORDER_KEEPERS and node.args and not isinstance(node.args[0], ast.Starred | ast.Constant):
            node.args[0] = _through(_REVERSED_SET, node.args[0])
        if name == "hash" and isinstance(node.func, ast.Name):
            return _through(_OTHER_HASH, node)
        return _through(_REVERSED, node) if name in _LISTINGS else node


def with_other_constants(original: Original, changes: Mapping[int, object]) -> dict[str, bytes]:
    """The files, with a new value for each constant of `original.modules` that `changes` names by its `id`."""
    files = {}
    for path, tree in original.modules.items():
        module = copy.deepcopy(tree)
        for node, twin in zip(ast.walk(tree), ast.walk(module), strict=True):
            if id(node) in changes:
                vars(twin)["value"] = changes[id(node)]
        files[path] = ast.unparse(module).encode("utf-8", "backslashreplace")
    return files


def padded_source(original: Original, templates: Collection[Template]) -> dict[str, bytes]:
    """The tool's file with these sentences made longer, which shows what else depends on their words."""
    sentences, changes = {template.fragments for template in templates if not is_label(template)}, {}
    for node, fragments, _ in written_texts(original):
        parts = node.values if isinstance(node, ast.JoinedStr) else [node]
        for part in (part for part in parts if isinstance(part, ast.Constant) and fragments in sentences):
            if word := re.search(r"(?<![{%\w<&/])[^\W\d_]{2,}", text := str(part.value)):
                changes[id(part)] = text[: word.end()] + PADDING + text[word.end() :]
                break
    return with_other_constants(original, changes) if changes else {}
