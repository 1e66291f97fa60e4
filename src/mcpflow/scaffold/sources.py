"""Find the files that a user's server needs. Nothing of it is run here, and nothing is written."""

import ast
import os
import re
import sys
from collections.abc import Iterator, Sequence
from importlib import metadata
from pathlib import Path

from attrs import frozen

from mcpflow.credentials import is_key_file
from mcpflow.datasets.files import is_left_out, list_contents
from mcpflow.datasets.records import PYPROJECT
from mcpflow.errors import ConfigError
from mcpflow.source.code import Code, dotted_name
from mcpflow.source.modules import Module
from mcpflow.textfiles import MAX_FILE_BYTES

_PROJECT_MARKS = (PYPROJECT, "requirements.txt", "setup.py")
_MAX_LEVELS_UP = 3
_TAKES_A_PATH = ("open", "Path", "join", "joinpath", "with_name", "connect", "listdir")


@frozen(kw_only=True)
class Sources:
    root: Path
    """The user's project. The dataset keeps each file's place in it, so that relative paths still hold."""
    search_path: tuple[Path, ...]
    """The folders that imports start from."""
    module: str
    """The server's module name."""
    server: Code
    folder: Path
    """The one that the server's file lies in."""
    files: tuple[Path, ...]
    imports: frozenset[str]
    """The modules that come from other packages, by their full names."""
    distribution: metadata.Distribution | None
    """The package that the server was installed with, if it was."""
    reads_metadata: bool
    """It imports `importlib.metadata`, most often to learn its own version."""
    withheld: tuple[Path, ...]
    """Files that seem to hold keys, or that a link brings in from outside the project."""


def find_sources(server: Path, include: Sequence[Path] = ()) -> Sources:
    server = Path(os.path.abspath(server))
    if server.suffix != ".py" or not server.is_file():
        raise ConfigError(f"{server}: not a Python file. Give the file that creates the FastMCP server.")
    base = server.parent
    while (base / "__init__.py").is_file() and base != base.parent:
        base = base.parent
    distribution = _distribution_of(server, base)
    above = [base, *base.parents][:_MAX_LEVELS_UP]
    marked = [folder for folder in above if any((folder / name).is_file() for name in _PROJECT_MARKS)]
    root = marked[0] if marked and not distribution else base
    # Beside an installed server lie all the other installed packages, which are requirements and not sources.
    own = {file.parts[0] for file in distribution.files or ()} if distribution else None

    search_path = {base: None}
    files: dict[Path, None] = {}
    imports: set[str] = set()
    pending = [*expanded(base / server.relative_to(base).parts[0])]
    for path in pending:  # it grows as it is read
        if path in files:
            continue
        files[path] = None
        if path.suffix == ".py" and (code := _code(path, must_parse=path == server)):
            for name in _imported(code):
                top = name.partition(".")[0]
                if found := _local(top, [base] if own else [base, server.parent, root], own):
                    search_path[found.parent] = None
                    pending += [] if found in files else expanded(found)
                    files.update({found: None} if found.is_dir() else {})
                else:
                    imports.add(name)
            if not own:
                pending += [file for named in _data(code, path, root) if named not in files for file in expanded(named)]

    secrets = [path for path in files if path.is_file() and _is_private(path, root)]
    wanted = [file for path in include for file in expanded(_inside(path, root))]
    code = _code(server, must_parse=True)
    assert code
    return Sources(
        root=root,
        search_path=tuple(search_path),
        module=".".join(server.relative_to(base).with_suffix("").parts).removesuffix(".__init__"),
        server=code,
        folder=server.parent,
        files=tuple(sorted({*(path for path in files if path.is_file() and path not in secrets), *wanted})),
        imports=frozenset(name for name in imports if name.partition(".")[0] not in sys.stdlib_module_names),
        reads_metadata=any(name.startswith("importlib.metadata") for name in imports),
        distribution=distribution,
        withheld=tuple(path for path in secrets if path not in wanted),
    )


def _distribution_of(server: Path, base: Path) -> metadata.Distribution | None:
    relative = server.relative_to(base).as_posix()
    installed = (metadata.Distribution.at(record.parent) for record in sorted(base.glob("*.dist-info/RECORD")))
    return next((one for one in installed if relative in map(str, one.files or ())), None)


def _is_private(path: Path, root: Path) -> bool:
    leads_out = path.suffix != ".py" and not path.resolve().is_relative_to(root.resolve())
    return leads_out or is_key_file(root, path.relative_to(root).as_posix())


def expanded(path: Path) -> list[Path]:
    """The file, or every file of the folder, key files too."""
    if is_left_out(path):
        return []
    return [path / name for name in list_contents(path, ["*"]).files] if path.is_dir() else [path]


def _inside(path: Path, root: Path) -> Path:
    path = Path(os.path.abspath(path))
    if not path.exists() or not path.is_relative_to(root):
        raise ConfigError(f"--include {path}: give a file or a folder that exists inside the server's project, {root}.")
    if is_left_out(path):
        raise ConfigError(f"--include {path}: never copied into a dataset. List the variables in sandbox.env instead.")
    return path


def _code(path: Path, *, must_parse: bool) -> Code | None:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise SyntaxError(f"larger than {MAX_FILE_BYTES // 2**20} MiB")
        return Module(path.name, path.read_bytes()).code
    except (OSError, SyntaxError, UnicodeError) as problem:
        if must_parse:
            raise ConfigError(f"{path}: cannot be read as Python ({problem}). Fix the file.") from None
        return None


def _imported(code: Code) -> Iterator[str]:
    for node in ast.walk(code.tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def _local(name: str, folders: Sequence[Path], own: set[str] | None) -> Path | None:
    for path in (path for folder in folders for path in (folder / f"{name}.py", folder / name)):
        if own is not None and path.name not in own:
            continue
        # A folder with no `__init__.py` loses to a library of its name, so it counts only if none is likely.
        is_loose = name not in (*sys.stdlib_module_names, "mcp", "fastmcp") and any(path.glob("**/*.py"))
        if (path.suffix == ".py" and path.is_file()) or (path / "__init__.py").is_file() or is_loose:
            return path
    return None


def _data(code: Code, source: Path, root: Path) -> Iterator[Path]:
    """The files and folders of the project that the code names, beside itself or in a folder above."""
    as_paths: set[ast.AST] = set()
    for node in ast.walk(code.tree):
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div):
            as_paths.add(node.right)
        elif isinstance(node, ast.Call) and dotted_name(node.func).rpartition(".")[2] in _TAKES_A_PATH:
            as_paths.update(node.args)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            if not re.fullmatch(r"[\w./ -]{1,200}", node.value) or not (node in as_paths or Path(node.value).suffix):
                continue
            for folder in (folder for folder in source.parents if folder.is_relative_to(root)):
                path = Path(os.path.normpath(folder / node.value))
                is_hidden = path.is_relative_to(root) and any(part[0] == "." for part in path.relative_to(root).parts)
                if path.is_relative_to(root) and path not in source.parents and not is_hidden and os.path.exists(path):
                    yield path
