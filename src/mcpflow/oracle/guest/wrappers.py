"""Tell a thin wrapper, whose implementation is what gets regenerated, from a tool that uses a helper."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from typing import Any

from .following import Sources, Step, count_mentions, last_name

_AFFIX = re.compile(
    r"^(?:tool|mcp|do|run|handle|impl)_|_(?:tool|mcp|impl|implementation|wrapper|handler|core|logic|a?sync|internal|func|fn)$"
)
_CONVERSIONS = {"dumps", "str", "dict", "list", "asdict", "model_dump", "model_dump_json", "to_dict", "run"}
_LOGGING = {"debug", "info", "warning", "error", "exception", "log", "print", "report_progress"}
_CONTROL = (ast.If, ast.IfExp, ast.For, ast.AsyncFor, ast.While, ast.comprehension, ast.Match, ast.BinOp, ast.Raise)


def implementation(step: Step, tool: str, sources: Sources) -> Step | None:
    """The function that does the work, if `step` is only a thin wrapper around it."""
    assert step.node
    calls = list(step.calls())
    namesakes = [call for call in calls if _stem(call[2].name) in (_stem(step.name), _stem(tool))]
    if len({callee.key for _, _, callee in namesakes}) == 1:
        callee = namesakes[0][2]
        # A wrapper may parse arguments and format the result, but not outweigh what it wraps.
        return callee if _decisions(step.node) <= max(0, _decisions(callee.node) - 1) else None
    for call, arguments, callee in calls:
        is_private_helper = callee.path == step.path and callee.name.startswith("_")
        if not is_private_helper and _only_passes_on(step, call, arguments):
            is_shared = sources.mentions(callee.name) > count_mentions(step.node, callee.name)
            return None if is_shared else callee
    return None


def _only_passes_on(step: Step, call: ast.Call, arguments: list[ast.expr]) -> bool:
    """Whether the function hands its parameters to the call as they are, and returns the result, at most converted."""
    assert step.node
    if not all(isinstance(one, ast.Name) for one in arguments):
        return False
    if not step.parameters() <= {getattr(one, "id", None) for one in arguments}:
        return False
    results: set[str] = set()

    def is_result(node: ast.expr | None) -> bool:
        if isinstance(node, ast.Await):
            return is_result(node.value)
        if isinstance(node, ast.Call) and node is not call and last_name(node) in _CONVERSIONS:
            return any(map(is_result, [*node.args[:1], getattr(node.func, "value", None)]))
        return node is call or (isinstance(node, ast.Name) and node.id in results)

    returns = False
    for statement in _main_path(step.node.body):
        if isinstance(statement, ast.Return) and is_result(statement.value):
            returns = True
        elif isinstance(statement, (ast.Assign, ast.AnnAssign)) and is_result(statement.value):
            results.update(
                node.id
                for node in ast.walk(statement)
                if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
            )
        elif not _is_incidental(statement):
            return False
    return returns


def _main_path(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """The statements that run when nothing goes wrong."""
    for statement in body:
        if isinstance(statement, ast.Try):
            yield from _main_path([*statement.body, *statement.orelse, *statement.finalbody])
        else:
            yield statement


def _is_incidental(statement: ast.stmt) -> bool:
    """A docstring, an import or a line of logging."""
    if isinstance(statement, ast.Expr):
        value = statement.value.value if isinstance(statement.value, ast.Await) else statement.value
        return isinstance(value, ast.Constant) or last_name(value) in _LOGGING
    return isinstance(statement, (ast.Import, ast.ImportFrom, ast.Pass))


def _decisions(node: Any) -> int:
    """A rough measure of how much a function does itself: its branches, loops and arithmetic."""
    statements = [statement for statement in _main_path(node.body) if not _is_incidental(statement)]
    return sum(isinstance(part, _CONTROL) for statement in statements for part in ast.walk(statement))


def _stem(name: str) -> str:
    return _AFFIX.sub("", name.strip("_").lower().replace("-", "_"))
