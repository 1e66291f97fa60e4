"""Gather, from the original's source and data, the values that its inputs may be made of."""

import ast
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from mcpflow.differential.decode import read_content
from mcpflow.inputs.vocabulary import Clues
from mcpflow.oracle.guest.search.mutants import called_name
from mcpflow.oracle.original import Original, data_files, server_sources, syntax_tree

# For a function that the original hands text to: a character that breaks a version put together without it.
_ESCAPED = {"urlencode": "&", "quote": "&", "quote_plus": "&", "writerow": ",", "writerows": ",", "execute": "'"}


def clues_of(original: Original) -> Clues:
    body = list(original.body())
    slices = (node for node in body if isinstance(node, ast.Slice))
    called = {called_name(node) for node in body if isinstance(node, ast.Call)}
    return Clues(
        spec=original.spec,
        values=[*_data(original), *_tables(server_sources(original.project).values())],
        files=[path for path in original.project.files if not path.endswith((".py", ".toml", ".lock"))],
        constants=list(_constants(original)),
        keys={key.value for node in body for key in _keys(node) if isinstance(key, ast.Constant)},
        counts={name.id for node in slices for name in ast.walk(node) if isinstance(name, ast.Name)},
        escaped=sorted({_ESCAPED[name] for name in called & _ESCAPED.keys()}),
        written=original.project_text,
    )


def _keys(node: ast.AST) -> list[Any]:
    if isinstance(node, ast.Return) and isinstance(node.value, ast.Dict):
        return node.value.keys
    return [node.slice] if isinstance(node, ast.Subscript) else []


def _data(original: Original) -> Iterator[Any]:
    for path, data in data_files(original.project).items():
        content = read_content(path, data)
        if path.endswith((".csv", ".tsv")) and isinstance(content, list) and content:
            names = list(content[0].values())
            yield [dict(zip(names, row.values(), strict=False)) for row in content[1:]]
        elif not isinstance(content, str):
            yield content


def _tables(sources: Iterable[bytes]) -> Iterator[Any]:
    """The literal dicts, lists and sets of the project's code."""
    waiting: list[ast.AST] = [tree for source in sources if (tree := syntax_tree(source))]
    while waiting:
        node = waiting.pop()
        if isinstance(node, ast.Dict | ast.List | ast.Set | ast.Tuple):
            with suppress(ValueError, TypeError, RecursionError):
                yield _as_json(ast.literal_eval(node))
                continue
        waiting.extend(ast.iter_child_nodes(node))


def _as_json(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set):
        return [_as_json(item) for item in (sorted(value, key=repr) if isinstance(value, set) else value)]
    return value if isinstance(value, str | int | float) else None


def _constants(original: Original) -> Iterator[Any]:
    """Those of the hidden body, then those of the module-level names that it uses."""
    body = list(original.body())
    used = {node.id for node in body if isinstance(node, ast.Name)}
    for statement in original.module.body:
        targets = getattr(statement, "targets", [getattr(statement, "target", None)])
        if any(isinstance(target, ast.Name) and target.id in used for target in targets):
            body += ast.walk(statement)
    return (node.value for node in body if isinstance(node, ast.Constant))
