"""Tell a thin wrapper, whose implementation is what gets regenerated, from a tool that uses a helper."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from typing import Any

from mcpflow.oracle.guest.locate.unwrap import Hop, Sources, count_mentions, last_name

_AFFIX = re.compile(
    r"^(?:tool|mcp|do|run|handle|impl)_|_(?:tool|mcp|impl|implementation|wrapper|handler|core|logic|a?sync|internal|func|fn)$"
)
_CONVERSIONS = {"dumps", "str", "dict", "list", "asdict", "model_dump", "model_dump_json", "to_dict", "run"}
_LOGGING = {"debug", "info", "warning", "error", "exception", "log", "print", "report_progress"}
_CONTROL = (ast.If, ast.IfExp, ast.For, ast.AsyncFor, ast.While, ast.comprehension, ast.Match, ast.BinOp, ast.Raise)


def implementation(step: Hop, tool: str, sources: Sources) -> Hop | None:
    """The function that does the work, if `step` is only a thin wrapper around it."""
    assert step.node
    calls = list(step.calls())
    namesakes = [call for call in calls if _stem(call[2].name) in (_stem(step.name), _stem(tool))]
    if len({callee.key for _, _, callee in namesakes}) == 1:
        return namesakes[0][2] if _wraps_namesake(step, namesakes[0][0], namesakes[0][2]) else None
    is_registration = "tool" in map(last_name, step.node.decorator_list)
    for call, arguments, callee in calls:
        is_helper = callee.path == step.path and (callee.name.startswith("_") or not is_registration)
        if not is_helper and _only_passes_on(step, call, arguments):
            is_shared = sources.mentions(callee.name) > count_mentions(step.node, callee.name)
            return None if is_shared else callee
    return None


def _wraps_namesake(step: Hop, call: ast.Call, callee: Hop) -> bool:
    """A wrapper may parse arguments and format the result, but must not outweigh what it wraps."""
    own, wrapped = _work(step.node), _work(callee.node)
    if any(isinstance(node, ast.Expr) and _awaited(node.value) is call for node in own):
        return False  # called for its effect, as a helper is
    # A store or a client often has a method named after the tool that uses it.
    if "." in callee.function.__qualname__ and _takes_apart(own, call):
        return False
    decisions = [sum(isinstance(node, _CONTROL) for node in nodes) for nodes in (own, wrapped)]
    return decisions[0] == 0 or decisions[0] < decisions[1] or 2 * len(own) < len(wrapped)


def _takes_apart(nodes: list[ast.AST], call: ast.Call) -> bool:
    """Whether the code looks into the call's result, and does not just hand it on."""
    assigned = [node.targets[0] for node in nodes if isinstance(node, ast.Assign) and _awaited(node.value) is call]
    results = set(map(last_name, assigned))
    for node in nodes:
        if isinstance(node, (ast.Subscript, ast.Attribute)) and last_name(node) not in _CONVERSIONS:
            inspected = node.value
        elif isinstance(node, (ast.For, ast.comprehension)):
            inspected = node.iter
        elif isinstance(node, ast.Compare):
            inspected = node.left
        elif isinstance(node, ast.UnaryOp):
            inspected = node.operand
        elif isinstance(node, (ast.If, ast.IfExp)):
            inspected = node.test
        else:
            continue
        if _awaited(inspected) is call or (isinstance(inspected, ast.Name) and inspected.id in results):
            return True
    return False


def _awaited(node: ast.expr) -> ast.expr:
    return node.value if isinstance(node, ast.Await) else node


def _only_passes_on(step: Hop, call: ast.Call, arguments: list[ast.expr]) -> bool:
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
        value = _awaited(statement.value)
        return isinstance(value, ast.Constant) or last_name(value) in _LOGGING
    return isinstance(statement, (ast.Import, ast.ImportFrom, ast.Pass))


def _work(function: Any) -> list[ast.AST]:
    """The nodes of what a function does itself."""
    return [node for one in _main_path(function.body) if not _is_incidental(one) for node in ast.walk(one)]


def _stem(name: str) -> str:
    return _AFFIX.sub("", name.strip("_").lower().replace("-", "_"))
