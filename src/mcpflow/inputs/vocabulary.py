"""Values that mean something in a project: from its calls, its data, its constants and its documentation."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from mcpflow.differential.decode import read_content
from mcpflow.oracle.original import Original, data_files, server_sources, syntax_tree
from mcpflow.portable.values import is_number, name_of, parts

_MAX_PARTS = 3000
_MAX_GROUP = 60
_MAX_WORD = 80
_LARGEST = 10**7


class Vocabulary:
    def __init__(self, original: Original, seen: Iterable[Any]) -> None:
        """`seen` holds the arguments and results of the workflow's calls."""
        self._by_name: dict[str, list[Any]] = defaultdict(list)
        self._groups: list[list[str]] = []
        """Texts that play the same part, such as the keys of a table or the cells of a column."""
        baseline = original.baseline
        for value in (*seen, *_data(original), *_tables(server_sources(baseline).values())):
            self._add(value)
        self._groups += ([text for text in group if isinstance(text, str)] for group in self._by_name.values())
        self.files = [path for path in baseline.project.files if not path.endswith((".py", ".toml", ".lock"))]
        constants = list(_constants(original))
        documented = [_number(text) for text in re.findall(r"(?<![\w.])\d{1,7}(?:\.\d+)?", original.documentation)]
        numbers = [value for value in (*constants, *documented) if is_number(value) and 2 < abs(value) < _LARGEST]
        self.numbers: list[float] = list(dict.fromkeys(numbers))[:10]
        quoted = re.findall(r"""["'`]([\w][\w ./-]{0,30})["'`]""", original.documentation)
        # A phrase of the hidden body is its wording, which an input must not echo.
        words = [*quoted, *(value for value in constants if isinstance(value, str) and " " not in value)]
        keys = {key.value for node in original.body() for key in _keys(node) if isinstance(key, ast.Constant)}
        words = [word for word in words if word not in keys]
        self.words: list[str] = [word for word in dict.fromkeys(words) if re.fullmatch(r"\w[\w -]{0,29}", word)][:12]

    def _add(self, value: Any) -> None:
        for _, (trail, part) in zip(range(_MAX_PARTS), parts(value), strict=False):
            if isinstance(part, dict):
                self._groups.append(list(part)[:_MAX_GROUP])
            elif part is not None and not isinstance(part, list):
                known = self._by_name[_plain(name_of(trail))]
                if len(known) < _MAX_GROUP and part not in known:
                    known.append(part)
            elif part and all(isinstance(item, str) for item in part):
                self._groups.append(part[:_MAX_GROUP])

    def named(self, name: str, like: Any) -> list[Any]:
        """The values of one kind that were seen under a name, or under a longer name that ends in it."""
        name = _plain(name)
        related = [key for key in self._by_name if name and key and (key.endswith(name) or name.endswith(key))]
        found = (value for key in sorted(related, key=lambda key: key != name) for value in self._by_name[key])
        return list(dict.fromkeys(value for value in found if type(value) is type(like)))

    def siblings(self, text: str) -> list[str]:
        """The texts that stand beside this one somewhere."""
        wanted = text.strip().casefold()
        groups = (group for group in self._groups if any(item.casefold() == wanted for item in group))
        return list(dict.fromkeys(item for group in groups for item in group if len(item) < _MAX_WORD))


def _keys(node: ast.AST) -> list[Any]:
    """The names of the fields that a node reads or returns. They are no values to call a tool with."""
    if isinstance(node, ast.Return) and isinstance(node.value, ast.Dict):
        return node.value.keys
    return [node.slice] if isinstance(node, ast.Subscript) else []


def _number(text: str) -> float:
    return float(text) if "." in text else int(text)


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower().removesuffix("s")


def _data(original: Original) -> Iterator[Any]:
    for path, data in data_files(original.baseline).items():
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
