"""Gather, from the original's source and data, the values that its inputs may be made of."""

import ast
import re
from collections.abc import Iterable
from typing import Any

from mcpflow.inputs.vocabulary import Clues
from mcpflow.oracle.guest.search.mutants import called_name
from mcpflow.oracle.original import Original

# For a function that the original hands text to: a character that breaks a version put together without it.
_ESCAPED = {"urlencode": "&", "quote": "&", "quote_plus": "&", "writerow": ",", "writerows": ",", "execute": "'"}


_OPENERS = ("open", "Path", "exists", "isfile", "getsize", "copy", "copyfile")
_MATCHERS = ("compile", "match", "fullmatch", "search", "findall", "finditer", "sub", "split")


def clues_of(original: Original) -> Clues:
    body = list(original.body())
    slices = (node for node in body if isinstance(node, ast.Slice))
    called = {called_name(node) for node in body if isinstance(node, ast.Call)}
    files = [
        path
        for path in original.project.files
        if not re.search(r"\.(py|toml|lock)$|^(tests/|workflow|testcases)", path)
    ]
    opened = (
        node
        for node in body
        if isinstance(node, ast.Call) and called_name(node) in _OPENERS and len(node.args) in (1, 2)
    )
    return Clues(
        spec=original.spec,
        values=original.tables,
        files=sorted(files, key=lambda path: not path.startswith("data/")),
        constants=[node.value for node in _used_statements(original) if isinstance(node, ast.Constant)],
        keys=dict.fromkeys(key.value for node in body for key in _keys(node) if isinstance(key, ast.Constant)),
        counts={name.id for node in slices for name in ast.walk(node) if isinstance(name, ast.Name)},
        escaped=sorted({_ESCAPED[name] for name in called & _ESCAPED.keys()}),
        patterns=patterns_in(_used_statements(original)),
        paths={call.args[0].id for call in opened if isinstance(call.args[0], ast.Name)},
        written=original.project_text,
    )


def _keys(node: ast.AST) -> list[Any]:
    if isinstance(node, ast.Return) and isinstance(node.value, ast.Dict):
        return node.value.keys
    return [node.slice] if isinstance(node, ast.Subscript) else []


def patterns_in(nodes: Iterable[ast.AST]) -> list[str]:
    calls = (node for node in nodes if isinstance(node, ast.Call) and node.args and called_name(node) in _MATCHERS)
    found = (call.args[0] for call in calls if ast.unparse(call.func).startswith("re."))
    return list(
        dict.fromkeys(node.value for node in found if isinstance(node, ast.Constant) and isinstance(node.value, str))
    )


def _used_statements(original: Original) -> list[ast.AST]:
    """The nodes of the hidden body, then those of the module-level names that it uses."""
    body = list(original.body())
    used = {node.id for node in body if isinstance(node, ast.Name)}
    for statement in original.module.body:
        targets = getattr(statement, "targets", [getattr(statement, "target", None)])
        if any(isinstance(target, ast.Name) and target.id in used for target in targets):
            body += ast.walk(statement)
    return body
