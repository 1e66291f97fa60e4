"""For the tests of plugins: a model that says what it is told, and a small project to evaluate.

With `pytest_plugins = ["mcpflow.testing"]` in `conftest.py`, tests can ask for the fixture `sample_project`.
"""

import json
import os
from collections.abc import Callable, Iterable
from importlib.util import find_spec
from pathlib import Path

from mcpflow.errors import ProviderError
from mcpflow.hookspecs import hookimpl
from mcpflow.providers.protocol import Provider, Reply, Request

__all__ = ["RIGHT_REPLY", "WRONG_REPLY", "ScriptedProvider", "write_sample_project"]

RIGHT_REPLY = """```python
def count_words(text: str) -> int:
    return sum(1 for _ in text.split())
```"""
WRONG_REPLY = """```python
def count_words(text: str) -> int:
    return text.count(" ") + 2
```"""

_SERVER = '''from fastmcp import FastMCP

mcp = FastMCP("words")


@mcp.tool
def count_words(text: str) -> int:
    """Count the runs of characters that are not whitespace."""
    return len(text.split())


if __name__ == "__main__":
    mcp.run(show_banner=False)
'''
_RUNNER = """import asyncio
from pathlib import Path

from fastmcp import Client


async def main():
    async with Client(Path("mcp_server/server.py")) as client:
        print((await client.call_tool("count_words", {"text": "to be or not"})).data)


asyncio.run(main())
"""

Line = str | Reply | Exception


class ScriptedProvider:
    """A provider, and its own plugin: `Evaluator(project, model="scripted/any", plugins=[provider])`.

    Args:
        script: What to answer, in order, or a function of the request. An exception is raised.
    """

    name = "scripted"
    cacheable = False  # the next test's script may answer the same prompt differently

    def __init__(self, script: Line | Iterable[Line] | Callable[[Request], Line]) -> None:
        self.requests: list[Request] = []
        """Every request received so far."""
        if callable(script):
            self._next = script
        else:
            lines = iter([script] if isinstance(script, Line) else script)
            self._next = lambda _: next(lines, ProviderError("The script has no more replies. Add one.", fatal=True))

    async def complete(self, request: Request) -> Reply:
        self.requests.append(request)
        line = self._next(request)
        if isinstance(line, Exception):
            raise line
        return Reply(line) if isinstance(line, str) else line

    @hookimpl
    def mcpflow_providers(self) -> list[Provider]:
        return [self]


def write_sample_project(folder: str | os.PathLike[str]) -> Path:
    """Write a project with one tool, `count_words(text: str) -> int`, and return its folder."""
    root = Path(folder)
    workflow = {
        "workflow": {"name": "Word Count", "description": "Count the words of a text."},
        "workflow_steps": [{"step_id": "1", "name": "Count", "mcp_tool": "count_words", "next_steps": []}],
    }
    (root / "mcp_server").mkdir(parents=True, exist_ok=True)
    for path, text in {
        "workflow.json": json.dumps(workflow, indent=2),
        "pyproject.toml": '[project]\nname = "words"\nversion = "0"\ndependencies = ["fastmcp>=2.11.3"]\n',
        "run_workflow.py": _RUNNER,
        "mcp_server/server.py": _SERVER,
    }.items():
        (root / path).write_text(text, encoding="utf-8")
    return root


if find_spec("pytest"):
    import pytest

    @pytest.fixture
    def sample_project(tmp_path: Path) -> Path:
        """A fresh copy of the one-tool project."""
        return write_sample_project(tmp_path / "words")
