"""The search for inputs reaches into each kind of server in its own way."""

import pytest
from support.projects import write_project

from mcpflow.config import Config
from mcpflow.datasets.project import load_project
from mcpflow.oracle.guest.search.unique_names import UniqueNames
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
        assert judge.reference(project).expectations("withdraw").limit == ""
        right = SERVER[SERVER.index("async def") : SERVER.index("mcp.run")]
        assert judge.judge_tool(project, "withdraw", right).passed
        assert not judge.judge_tool(project, "withdraw", right.replace("cents > ", "cents >= ")).passed
        assert not judge.judge_tool(project, "withdraw", right.replace("raise ValueError", "str")).passed


CLUB = '''
from fastmcp import FastMCP

mcp = FastMCP("club")
MEMBERS = {}


@mcp.tool()
def enrol(name: str, age: int, months: int = 12) -> int:
    """Store a new member in MEMBERS and return the fee: 5 a month, or 3 from the age of 67.

    Raises ValueError below the age of 16, or for a name that is taken."""
    if age < 16:
        raise ValueError("Underage")
    if name in MEMBERS:
        raise ValueError("That name is taken.")
    MEMBERS[name] = age
    return months * (3 if age >= 67 else 5)


mcp.run()
'''


def test_a_tool_that_refuses_a_name_twice_is_tried_under_other_names_and_with_its_defaults(tmp_path):
    project = load_project(write_project(tmp_path, CLUB, [("enrol", {"name": "Ada", "age": 30, "months": 6})]), "club")
    right = CLUB[CLUB.index("def enrol") : CLUB.index("mcp.run")]
    with Judge(Config()) as judge:
        assert judge.judge_tool(project, "enrol", right).passed
        for old, new in [(">= 67", "> 67"), (">= 67", ">= 66"), ("= 12", "= 1"), ("age < 16", "False")]:
            assert judge.judge_tool(project, "enrol", right.replace(old, new)).stages["behavior"].status == "failed"


MARKS = '''
from fastmcp import FastMCP

mcp = FastMCP("marks")


@mcp.tool()
def weighted(marks: list[int], weights: list[int], names: list[str]) -> dict:
    """Each name's mark times its weight. Raises ValueError if the lists differ in length."""
    if not len(marks) == len(weights) == len(names):
        raise ValueError("The lists differ in length.")
    return {"scores": [[name, mark * weight] for mark, weight, name in zip(marks, weights, names)]}


mcp.run()
'''


def test_lists_that_must_be_of_one_length_are_tried_at_other_lengths(tmp_path):
    call = ("weighted", {"marks": [4, 6, 9], "weights": [1, 2, 3], "names": ["a", "b", "c"]})
    with Judge(Config()) as judge:
        reference = judge.reference(load_project(write_project(tmp_path, MARKS, [call]), "marks"))
        working = [step for step, seen in reference.expectations("weighted").calls_of("weighted") if not seen.failure]
    assert {len(step.arguments["marks"]) for step in working} >= {0, 1, 2, 3, 4}


@pytest.mark.parametrize(
    "arguments", [{"host": "db1"}, {"port": 8080}, {"to": "localhost:1"}, {"to": "http://a1.example"}, {"to": "../a1"}]
)
def test_no_other_machine_or_folder_is_made_up_as_a_name(arguments):
    unique_names = UniqueNames()
    named = {**arguments, "name": "a1"}
    unique_names.learn(named, [named], works=lambda other: True)
    assert unique_names.renamed(named, [named]) == {**arguments, "name": "a12"}
