"""Projects on older FastMCP and on the official SDK. Only their servers let a print reach the wire."""

import pytest
from support.running import project

from mcpflow.errors import DatasetError
from mcpflow.execution.workspace import Workspace, compile_error
from mcpflow.wire.server import Conditions

pytestmark = pytest.mark.matrix

TOOLS = """
import sys

mcp = Server("versions")


@mcp.tool()
def add(a: int, b: int) -> int:
    return a + b


@mcp.tool()
def say(text: str) -> int:
    print(text, end="", flush=True)
    return 1


@mcp.tool()
def leave() -> None:
    sys.exit(0)


if __name__ == "__main__":
    mcp.run()
"""
FASTMCP = "from fastmcp import FastMCP as Server\n"
SDK_RUNNER = """
import asyncio, sys
from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client

async def main():
    parameters = StdioServerParameters(command="python", args=["mcp_server/server.py"])
    async with stdio_client(parameters) as streams, ClientSession(*streams) as session:
        await session.initialize()
        await session.call_tool("add", {"a": 1, "b": 2})

asyncio.run(main())
"""
IN_MEMORY = """
import asyncio
from {library} import Client
from mcp_server.server import mcp

async def main():
    async with Client(mcp) as client:
        await client.call_tool("add", {{"a": 1, "b": 2}})

asyncio.run(main())
"""
TWO, THREE, FOUR = "fastmcp>=2.14,<3", "fastmcp>=3,<4", "fastmcp>=2.11.3"
FORMS = {
    "FastMCP 2": (TWO, FASTMCP, None),
    "FastMCP 2 in memory": (TWO, FASTMCP, IN_MEMORY.format(library="fastmcp")),
    "FastMCP 3": (THREE, FASTMCP, None),
    "FastMCP 3 in memory": (THREE, FASTMCP, IN_MEMORY.format(library="fastmcp")),
    "SDK 1": (THREE, "from mcp.server.fastmcp import FastMCP as Server\n", SDK_RUNNER),
    "SDK 2": (FOUR, "from mcp.server.mcpserver import MCPServer as Server\n", SDK_RUNNER),
    "SDK 2 in memory": (
        FOUR,
        "from mcp.server.mcpserver import MCPServer as Server\n",
        IN_MEMORY.format(library="mcp"),
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_workflows_are_recorded_and_sessions_served(executor, tmp_path, form):
    requirement, head, runner = FORMS[form]
    files = {"run_workflow.py": runner} if runner else {}
    calls = [("add", {"a": 1, "b": 2})]
    runtime = executor.runtime(project(tmp_path, head + TOOLS, calls, files=files, requirement=requirement))
    with Workspace(runtime) as workspace:
        outcome = workspace.run_workflow()
        assert (outcome.exit_status, [call.text for call in outcome.calls]) == (0, ["3"]), outcome.stderr
        session = workspace.session()
        assert session.call(*calls[0]).result == outcome.calls[0].result
        assert session.call("leave", {}).lost == "the server exited with status 0"
    assert "gofastmcp" not in outcome.stderr + session.stderr


@pytest.mark.parametrize("requirement", [TWO, THREE])
def test_a_print_without_a_newline_is_named_and_does_not_hang(executor, tmp_path, requirement):
    calls = [("say", {"text": "a line\n"}), ("say", {"text": "working..."})]
    runtime = executor.runtime(project(tmp_path, FASTMCP + TOOLS, calls, requirement=requirement))
    with Workspace(runtime) as workspace:
        outcome, session = workspace.run_workflow(), workspace.session()
        for made in (outcome.calls, [session.call(*call) for call in calls]):
            assert made[0].text == "1"
            assert made[1].lost == "the server printed 'working...' to stdout, which corrupted its reply"
    assert outcome.stray_output == session.stray_output == "a line\nworking..."


@pytest.mark.extended
@pytest.mark.parametrize("version", ["3.10", "3.13"])
def test_a_project_runs_on_the_python_that_it_requires(executor, tmp_path, monkeypatch, version):
    monkeypatch.setenv("UV_PYTHON_DOWNLOADS", "never")
    pyproject = f'[project]\nname = "a"\nversion = "0"\nrequires-python = "=={version}.*"\ndependencies = ["{FOUR}"]'
    sample = project(tmp_path, FASTMCP + TOOLS, [("add", {"a": 1, "b": 2})], files={"pyproject.toml": pyproject})
    try:
        runtime = executor.runtime(sample)
    except DatasetError as problem:
        if "no suitable Python" not in str(problem):
            raise
        pytest.skip(f"Python {version} is not installed")
    assert runtime.versions["python"].startswith(f"{version}.")
    assert (compile_error(runtime, "type Pair = tuple") is None) == (version == "3.13")
    with Workspace(runtime, conditions=Conditions(clock=1e9, paced=True)) as workspace:
        outcome = workspace.run_workflow()
        assert (outcome.exit_status, [call.text for call in outcome.calls]) == (0, ["3"]), outcome.stderr
        assert workspace.session().call("leave", {}).lost == "the server exited with status 0"
