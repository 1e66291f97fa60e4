"""Where the sample projects are, and how to write a small one."""

import json
import textwrap
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
CORPUS = REPOSITORY / "tests" / "corpus"
PROBES = REPOSITORY / "tests" / "probes"
PROJECTS = REPOSITORY / "tests" / "projects"
EXAMPLE = REPOSITORY / "dataset" / "example"

RUNNER = """
import asyncio
from pathlib import Path

from fastmcp import Client


async def main():
    async with Client(Path("mcp_server/server.py")) as client:
        for tool, arguments in {calls!r}:
            print((await client.call_tool(tool, arguments)).content)


asyncio.run(main())
"""


def write_project(root, server, calls=(), *, files=None, requirement="fastmcp>=2.11.3", name="Sample Workflow"):
    """Write a project whose runner makes `calls`, pairs of tool and arguments. `files` adds or replaces files."""
    steps = [{"step_id": str(n), "name": tool, "mcp_tool": tool} for n, (tool, _) in enumerate(calls, 1)]
    contents = {
        "workflow.json": json.dumps({"workflow": {"name": name, "description": "A sample."}, "workflow_steps": steps}),
        "pyproject.toml": f'[project]\nname = "sample"\nversion = "0"\ndependencies = ["{requirement}"]\n',
        "run_workflow.py": RUNNER.format(calls=list(calls)),
        "mcp_server/server.py": server,
        **(files or {}),
    }
    for path, text in contents.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
    return root


def holding(folder, text):
    """The files below a folder that hold a text."""
    return [path for path in folder.rglob("*") if path.is_file() and text.encode() in path.read_bytes()]
