"""Which of a project's files a candidate never sees, and which are not compared."""

import ast
import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from mcpflow.datasets.records import CASES, RUNNER, SERVER, Project, Tool
from mcpflow.differential.binary import unpack
from mcpflow.differential.decode import LOGS, SCRATCH
from mcpflow.inputs.spec import Topic
from mcpflow.oracle.guest.search.mutants import called_name
from mcpflow.oracle.original import MAX_DATA_BYTES, Original
from mcpflow.oracle.overrides import Overrides
from mcpflow.source.modules import python_text

_LOG_WORDS = r"(^|[\W_])(log|logs|journal|audit)([\W_]|$)"


def answer_files(project: Project, tools: Iterable[Tool]) -> tuple[frozenset[str], frozenset[str]]:
    """The stray copies of the tools' code with the cases, and the tests. What the project itself names is needed."""
    tools = list(tools)
    sources = {path for tool in tools for path in (tool.source.path, tool.source.wrapper_path)}
    code = {path: python_text(project.read(path) or b"") for path in project.files if path.endswith(".py")}
    tests = {path for path in project.files if path.startswith("tests/")}
    defines = re.compile(rb"def\s+(%s)\s*\(" % "|".join(re.escape(tool.source.function) for tool in tools).encode())

    def is_named(path: str) -> bool:
        file = PurePosixPath(path)
        name = rf"\b{re.escape(file.stem)}\b" if file.suffix == ".py" else re.escape(file.name)
        homonyms = {other for other in sources if PurePosixPath(other).name == file.name}
        folder = rf"\b{re.escape(file.parent.name)}\b" if homonyms else ""
        others = [text for other, text in code.items() if other != path and other not in tests]
        return file.name == "__init__.py" or any(re.search(name, text) and re.search(folder, text) for text in others)

    small = (path for path in project.files if (project.root / path).stat().st_size <= 8 * MAX_DATA_BYTES)
    copies = {
        path
        for path in small
        if path not in sources | tests | {SERVER, RUNNER}
        and any(map(defines.search, _contents(project, path)))
        and not is_named(path)
    }
    uses_tests = any(
        re.search(r"""["'/]tests["'/]|(from|import) tests\b""", code[path]) for path in code.keys() - tests
    )
    return frozenset(copies | ({CASES} if not is_named(CASES) else set())), frozenset(() if uses_tests else tests)


def _contents(project: Project, path: str) -> list[bytes]:
    data = project.read(path) or b""
    return [data, *(unpack(path, data, 8 * MAX_DATA_BYTES) or {}).values()]


def ignored_files(original: Original, overrides: Overrides) -> str:
    """A pattern for the files that are not compared. One that looks like a log may still be the tool's product."""
    its_job = re.search(_LOG_WORDS, original.tool.name) or original.spec.mentions(Topic.WRITES_A_LOG)
    uses_logging = re.search("FileHandler|basicConfig|loguru", original.code)
    logs = (
        LOGS
        if not its_job and not _writes_whole_files(original)
        else r"\.log(\.[\d-]+)?$"
        if uses_logging or not its_job
        else SCRATCH
    )
    named = (re.sub(r"<\w+>|\\\{\w+\\\}", ".+", re.escape(path)) for path in original.spec.paths())
    kept = "".join(f"(?!{pattern})" for pattern in (*overrides.exact_files(), *(f"(.*/)?{path}$" for path in named)))
    return f"^{kept}.*(?:{SCRATCH}|{logs})"


def _writes_whole_files(original: Original) -> bool:
    """A log is appended to."""
    calls = [node for node in original.body() if isinstance(node, ast.Call)]
    opened = (ast.unparse(call) for call in calls if called_name(call) == "open")
    return any(called_name(call).startswith("write_") for call in calls) or any(
        re.search("'[wx][bt]?'", text) for text in opened
    )
