"""The search for inputs reaches into each kind of server in its own way."""

import pytest
from support.projects import write_project

from mcpflow.config import Config
from mcpflow.datasets.project import load_project
from mcpflow.oracle.expectations import expectations_of
from mcpflow.pipeline.judge import Judge

FASTMCP = "from fastmcp import Context, FastMCP"
OFFICIAL = """
try:
    from mcp.server.fastmcp import Context, FastMCP
except ImportError:
    from mcp.server.mcpserver import Context, MCPServer as FastMCP
"""
SERVER = '''
mcp = FastMCP("till")
TILL = {"cents": 4321}


@mcp.tool()
async def withdraw(cents: int, ctx: Context) -> int:
    """Take the amount out of TILL and return what is left. Raises ValueError if there is not enough."""
    await ctx.info("withdrawing")
    if cents > TILL["cents"]:
        raise ValueError("There is not enough.")
    TILL["cents"] -= cents
    return TILL["cents"]


mcp.run()
'''


@pytest.mark.extended
@pytest.mark.parametrize("imports", [FASTMCP, OFFICIAL], ids=["fastmcp", "official"])
@pytest.mark.parametrize("requirement", ["fastmcp>=2.14,<3", "fastmcp>=3,<4", "fastmcp>=2.11.3"])
def test_a_boundary_that_depends_on_the_state_is_found(tmp_path, requirement, imports):
    root = write_project(tmp_path, f"{imports}\n{SERVER}", [("withdraw", {"cents": 100})], requirement=requirement)
    project = load_project(root, "till")
    with Judge(Config()) as judge:
        baseline = judge.baseline(project)
        assert expectations_of(baseline, baseline.tools["withdraw"]).limit == ""
        right = SERVER[SERVER.index("async def") : SERVER.index("mcp.run")]
        assert judge.judge_tool(project, "withdraw", right).passed
        assert not judge.judge_tool(project, "withdraw", right.replace("cents > ", "cents >= ")).passed
        assert not judge.judge_tool(project, "withdraw", right.replace("raise ValueError", "str")).passed
