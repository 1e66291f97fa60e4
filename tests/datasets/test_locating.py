import shutil

import pytest
from support.projects import PROJECTS, write_project

from mcpflow.config import Config
from mcpflow.datasets.project import load_project
from mcpflow.datasets.records import SERVER
from mcpflow.execution.executor import Executor
from mcpflow.execution.workspace import Workspace
from mcpflow.oracle.locating import locate_tools
from mcpflow.source.extraction import extract_code
from mcpflow.source.splicing import original_source, splice

ANY = "fastmcp>=2.11.3"

SOURCES = {
    "imported": "functions imported",
    "with_wraps": "functions with_wraps",
    "without_wraps": "functions without_wraps",
    "hand_signed": "functions hand_signed",
    "with_context": "functions with_context",
    "new_name": "functions old_name",
    "two_names": "functions two_names",
    "counted": "functions counted",
    "shifted": "functions shift",
    "bound": "objects Tally.bound",
    "of_class": "objects Tally.of_class",
    "static": "objects Tally.static",
    "callable_object": "objects Tally.__call__",
    "closure": "objects setup_tools.<locals>.closure",
    "deposit": "objects Tally.deposit",
    "transformed": "server plain",
    "in_server": "server in_server",
    "by_attribute": "work by_attribute",
    "by_local_import": "work by_local_import",
    "by_alias": "work by_alias",
    "suffixed_tool": "work suffixed",
    "unrelated_name": "work compute_unrelated",
    "in_thread": "work in_thread",
    "with_default": "work with_default",
    "checked_late": "functions checked_late",
    "find": "server find",
    "reset": "server reset",
    "rows": "server rows",
    "row_sum": "server row_sum",
    "outweighed": "server outweighed",
    "child_mounted": "children mounted",
    "child_inner_deep": "children deep",
    "living_with_lifespan": "children with_lifespan",
    "copied_taken_over": "children taken_over",
}
REASONS = {
    "imported_again": "another name for the tool imported",
    "doubled": "one function, `scale`, serves",
    "tripled": "one function, `scale`, serves",
    "anonymous": "a lambda",
    "leap": "library code, from calendar",
}
SDK_SOURCES = {
    "squared": "work square",
    "negate": "server main.<locals>.negate",
    "cube_tool": "work cube",
    "late": "server late",
}


@pytest.fixture(scope="module")
def executor():
    with Executor(Config()) as executor:
        yield executor


def locate(executor, root):
    runtime = executor.runtime(load_project(root, "forms"))
    with Workspace(runtime) as workspace, workspace.session() as session:
        listing = session.list_tools()
    return runtime, locate_tools(runtime, listing)


def copy_on(requirement, name, folder):
    shutil.copytree(PROJECTS / name, folder / name)
    path = folder / name / "pyproject.toml"
    path.write_text(path.read_text().replace(ANY, requirement))
    return folder / name


def sources(located):
    return {
        name: f"{tool.source.path.rpartition('/')[2].removesuffix('.py')} {tool.source.qualname}"
        for name, tool in located.tools.items()
    }


def check_splicing(runtime, located):
    """The originals change nothing, and what is spliced in is what each tool runs."""
    project, tools = runtime.project, located.tools.values()
    originals = [(tool, extract_code(original_source(project, tool), tool, tools)) for tool in tools]
    changes = splice(project, originals)
    assert changes == {path: (project.root / path).read_bytes() for path in changes}
    mark = ":\n    open('reached-{}', 'w').close()\n"
    marked = [(tool, code.replace(":\n", mark.format(tool.name), 1)) for tool, code in originals]
    with Workspace(runtime, splice(project, marked)) as workspace, workspace.session() as session:
        assert [name for name in located.tools if session.call(name, {"n": 3}).is_error] == []
        assert [name for name in located.tools if f"reached-{name}" not in workspace.changed_files()] == []


@pytest.mark.matrix
@pytest.mark.parametrize(
    "requirement",
    [ANY, "fastmcp>=3,<4", "fastmcp>=2.14,<3", pytest.param("fastmcp==2.12.4", marks=pytest.mark.extended)],
)
def test_every_form_is_followed_to_its_source_or_named_with_a_reason(executor, tmp_path, requirement):
    runtime, located = locate(executor, copy_on(requirement, "tool_forms", tmp_path))
    assert sources(located) == SOURCES
    assert [located.tools[name].source.wrapper_path for name in ("by_alias", "imported")] == [SERVER, ""]
    assert located.unsupported.keys() == REASONS.keys()
    assert [name for name, reason in REASONS.items() if reason not in located.unsupported[name]] == []
    check_splicing(runtime, located)


@pytest.mark.matrix
@pytest.mark.parametrize("requirement", [pytest.param(ANY, id="mcp 2"), pytest.param("fastmcp>=3,<4", id="mcp 1")])
def test_a_server_on_the_official_sdk(executor, tmp_path, requirement):
    runtime, located = locate(executor, copy_on(requirement, "sdk_forms", tmp_path))
    assert (sources(located), located.unsupported) == (SDK_SOURCES, {})
    check_splicing(runtime, located)


def test_a_server_that_is_only_imported(executor, tmp_path):
    server = """
        from fastmcp import FastMCP
        from .work import add

        mcp = FastMCP("imported")
        mcp.tool(add)
        exec("def made(a: int) -> int: return a")
        mcp.tool(made)
    """
    files = {
        "mcp_server/work.py": "def add(a: int) -> int:\n    return a\n",
        "run_workflow.py": "from fastmcp import Client\nfrom mcp_server.server import mcp\nClient(mcp)\n",
    }
    _, located = locate(executor, write_project(tmp_path / "my projéct", server, files=files))
    assert sources(located) == {"add": "work add"}
    assert "written in no file" in located.unsupported["made"]


@pytest.mark.extended
def test_a_proxy_for_another_process_is_named_as_one(executor, tmp_path):
    server = """
        from pathlib import Path
        from fastmcp.server import create_proxy

        create_proxy(Path(__file__).with_name("other.py")).run()
    """
    other = "from fastmcp import FastMCP\nmcp = FastMCP()\n@mcp.tool\ndef one(): return 1\nmcp.run(show_banner=False)"
    _, located = locate(executor, write_project(tmp_path, server, files={"mcp_server/other.py": other}))
    assert located.tools == {}
    assert "proxy" in located.unsupported["one"]


def test_a_low_level_server_is_named_as_one(executor, tmp_path):
    server = """
        import anyio
        from mcp import types
        from mcp.server.lowlevel import Server
        from mcp.server.stdio import stdio_server

        async def list_tools(context, params):
            return types.ListToolsResult(tools=[types.Tool(name="echo", input_schema={"type": "object"})])

        async def main():
            server = Server("low", on_list_tools=list_tools)
            async with stdio_server() as streams:
                await server.run(*streams, server.create_initialization_options())

        anyio.run(main)
    """
    _, located = locate(executor, write_project(tmp_path, server))
    assert located.tools == {}
    assert "low-level server" in located.unsupported["echo"]
