"""The source code of a server's tools, where it can be found."""

import ast
import os
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import decode_source
from pathlib import Path

from mcpflow.errors import ConfigError
from mcpflow.servers.targets import Command, ProjectTarget, ServerTarget
from mcpflow.textfiles import read_bytes

MAX_SOURCE_CHARS = 8000
MAX_FILES = 100

_SCRIPTS = (".py", ".js", ".mjs", ".cjs", ".ts")


class Sources:
    """Reads a dataset's server folder, or the script that a command names and the modules beside it that it imports."""

    def __init__(self, server: ServerTarget) -> None:
        self._texts: dict[Path, str] = {}
        self._trees: dict[Path, ast.Module] = {}
        if isinstance(server, ProjectTarget):
            for name in server.project.files:
                if name.startswith("mcp_server/") and name.endswith(".py"):
                    self._read(server.project.root / name)
        elif isinstance(server, Command):
            for argument in server.arguments:
                if argument.endswith(_SCRIPTS) and os.path.isfile(path := (server.cwd or Path()) / argument):
                    self._follow(path, path.parent)

    def of(self, tool: str) -> str:
        """The files that define the tool if they are short, else its functions alone; "" if it is nowhere."""
        functions = {
            path: [node for node in ast.walk(tree) if _defines(node, tool)] for path, tree in self._trees.items()
        }
        homes = [path for path, nodes in functions.items() if nodes]
        if homes:
            whole = "\n\n".join(self._texts[path] for path in homes)
            bare = "\n\n".join(ast.unparse(node) for path in homes for node in functions[path])
            return next((text for text in (whole, bare) if len(text) <= MAX_SOURCE_CHARS), "")
        return next((text for text in self._texts.values() if tool in text and len(text) <= MAX_SOURCE_CHARS), "")

    def _read(self, path: Path) -> None:
        with suppress(ConfigError, SyntaxError, ValueError, RecursionError):  # the source is a help, not a need
            self._texts[path] = decode_source(read_bytes(path))
            if path.suffix == ".py":
                self._trees[path] = ast.parse(self._texts[path])

    def _follow(self, path: Path, root: Path) -> None:
        if path in self._texts or len(self._texts) >= MAX_FILES:
            return
        self._read(path)
        for level, module in _imports(self._trees[path]) if path in self._trees else ():
            base = path.parent.joinpath(*[".."] * (level - 1)) if level else root
            stem = Path(os.path.normpath(base.joinpath(*module.split("."))))
            for candidate in (stem.parent / f"{stem.name}.py", stem / "__init__.py"):
                if candidate.is_file():
                    self._follow(candidate, root)


def _imports(tree: ast.Module) -> Iterator[tuple[int, str]]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((0, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.level, node.module or ""
            yield from ((node.level, f"{node.module or ''}.{alias.name}") for alias in node.names)


def _defines(node: ast.AST, tool: str) -> bool:
    if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        return False
    marks = (inner for decorator in node.decorator_list for inner in ast.walk(decorator))
    return node.name == tool or any(isinstance(mark, ast.Constant) and mark.value == tool for mark in marks)
