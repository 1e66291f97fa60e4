"""Which files are the server's, and how they read as the one file that a reply is."""

import ast
import re
from collections.abc import Iterator, Sequence
from itertools import islice, takewhile
from pathlib import PurePosixPath

from mcpflow.toolkit import (
    RUNNER,
    SERVER,
    NotApplicableError,
    Project,
    Reference,
    imported_file,
    is_text,
    python_text,
    read_module,
)

_LOADER = """
def _restore_modules(sources):
    \"\"\"Have Python read these texts in place of the project's files.\"\"\"
    import linecache, os, sys
    from importlib.machinery import SourceFileLoader

    root = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    texts = {{os.path.join(root, path): text for path, text in sources.items()}}
    source_to_code = SourceFileLoader.source_to_code

    def compiled(loader, data, path, *more, **options):
        text = texts.get(os.path.abspath(path))
        if text is not None:
            linecache.cache[path] = len(text), None, text.splitlines(True), path
        return source_to_code(loader, data if text is None else text, path, *more, **options)

    SourceFileLoader.source_to_code = compiled
    for module in list(sys.modules.values()):  # the packages that hold this file
        path = vars(module).get("__file__") if hasattr(module, "__path__") else None
        if path in texts:
            exec(compiled(module.__loader__, b"", path), vars(module))


_restore_modules({{
{sources}}})
"""


def server_files(reference: Reference) -> tuple[str, ...]:
    """All Python files but the runner's own. Raises NotApplicableError if that needs one which holds a tool."""
    project, kept = reference.project, [RUNNER]
    for path in kept:  # it grows as it is read
        kept += (one for one in dict.fromkeys(_needed_by(project, path)) if one not in kept and one != SERVER)
    holders = {path for tool in reference.written.values() for path in (tool.source.path, tool.source.wrapper_path)}
    if shared := sorted(holders.intersection(kept)):
        raise NotApplicableError(
            f"its runner needs {shared[0]}, which holds a tool and so cannot be kept from a reply. "
            "Have the runner reach the tools only through the server."
        )
    return tuple(
        path for path in project.files if path.endswith(".py") and path not in kept and not path.startswith("tests/")
    )


def _needed_by(project: Project, path: str) -> Iterator[str]:
    """The project's modules that a file imports, and the scripts that it names."""
    for node in ast.walk(read_module(project, path).code.tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            package = f"{node.module}." if isinstance(node, ast.ImportFrom) and node.module else ""
            level = getattr(node, "level", 0)
            for name in (package + alias.name for alias in node.names):
                tried = (imported_file(project, path, one, level) for one in (name, package[:-1]) if one)
                yield from islice(filter(None, tried), 1)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str) and node.value.endswith(".py"):
            named = [one for one in project.files if re.search(rf"(^|/){re.escape(node.value)}$", one)]
            yield from named if PurePosixPath(SERVER).name != PurePosixPath(node.value).name else ()


def as_one_file(project: Project, files: Sequence[str]) -> str:
    """The original as a reply: `server.py`, with the text of its other modules inside it."""
    code = read_module(project, SERVER).code
    texts = {
        path: text for path in files if path != SERVER and (text := python_text(project.read(path) or b"")).strip()
    }
    if not texts:
        return code.text
    first = list(takewhile(lambda one: is_text(one) or getattr(one, "module", "") == "__future__", code.tree.body))
    place = code.line_end(code.end(first[-1])) if first else 0
    sources = "".join(f"    {path!r}: {text!r},\n" for path, text in texts.items())
    return code.edited([(place, place, "\n" + _LOADER.format(sources=sources))])
