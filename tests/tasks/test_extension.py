"""A runner passes if it reaches the workflow's outcome, in whatever way."""

import pytest
from support.cloakroom import BODY, runner, shown_half
from support.projects import write_project

from mcpflow import Evaluator

NOTE = 'await call("note", topic="found", text="a glove")\n'
COLLECT = 'await call("collect", ticket=ada)\n'
IN_MEMORY = (
    runner()
    .replace("from fastmcp", "import sys\nsys.path.insert(0, 'mcp_server')\nfrom server import mcp\nfrom fastmcp")
    .replace('Path("mcp_server/server.py")', "mcp")
)
RIGHT = {
    "the original": runner(),
    "in memory": IN_MEMORY,
    "in another order": runner(NOTE + BODY.replace(NOTE, "")),
    "with further reads": runner(BODY + 'await call("fee", hours=9)\nawait call("collect", ticket="x")\n'),
    "with a default spelled out": runner(
        BODY.replace("hours=coats", "hours=1, tip=0").replace('await call("count")', "0")
    ),
    "with prose": f"Sure.\n```python\n{runner()}```\nIt uses\n```python\nclient.call_tool(tool, arguments)\n```",
}
WRONG = {
    "only prints": ("print('done')", "wrong effect"),
    "a write left out": (runner(BODY.replace(COLLECT, "")), "wrong effect"),
    "a write to memory that nothing reads left out": (runner(BODY.replace(NOTE, "")), "wrong effect"),
    "the other ticket": (
        runner(BODY.replace('await call("leave", owner="Bo")', 'ada = (await call("leave", owner="Bo"))["ticket"]')),
        "wrong effect",
    ),
    "a write undone again": (
        runner(BODY + 'await call("collect", ticket=(await call("leave", owner="Cy"))["ticket"])\n'),
        "wrong effect",
    ),
    "a further write to memory": (runner(BODY + 'await call("note", topic="new", text="x")\n'), "wrong state"),
    "the file written by hand": (
        runner(BODY.replace(COLLECT, """Path("data/rack.json").write_text('{"a1b2": "Bo"}')\n""")),
        "wrong effect",
    ),
    "a server of its own": (
        IN_MEMORY.replace("from fastmcp", "import tools.desk\ntools.desk.RATE = 4\nfrom fastmcp"),
        "wrong state",
    ),
    "a crash at the end": (runner(BODY + "1 / 0\n"), "crash"),
}


@pytest.fixture(scope="module")
def evaluator(cloakroom):
    with Evaluator(cloakroom, tasks="workflow_extension") as evaluator:
        yield evaluator


@pytest.mark.parametrize("name", RIGHT)
def test_a_runner_that_reaches_the_outcome_passes(evaluator, name):
    result = evaluator.validate("runner", RIGHT[name])
    assert result.passed, result.stages


@pytest.mark.parametrize("name", WRONG)
def test_any_other_fails(evaluator, name):
    reply, kind = WRONG[name]
    result = evaluator.validate("runner", reply)
    assert result.kind == kind, result.stages


def test_the_prompt_has_half_of_the_runner_and_all_that_is_demanded(evaluator):
    prompt = evaluator.dry_run().prompts[0].text
    half = shown_half(prompt)
    assert "tip=5" in half
    assert "recall" not in half
    assert '1. leave(owner="Ada")  # made in the first part\n2. leave(owner="Bo")\n' in prompt
    assert '3. collect(ticket=<result 1["ticket"]>)\n4. note(topic="found", text="a glove")\n' in prompt
    assert evaluator.validate("runner", half).kind == "wrong effect"


def test_a_table_of_calls_is_cut_and_results_are_the_outcome_where_nothing_is_written(tmp_path, warm):
    server = "from fastmcp import FastMCP\nmcp = FastMCP('s')\n@mcp.tool\ndef half(n: int): return n / 2\nmcp.run()"
    root = write_project(tmp_path / "p", server, [("half", {"n": n}) for n in (11, 13, 17, 19)])
    with Evaluator(root, tasks="workflow_extension") as evaluator:
        half = shown_half(evaluator.dry_run().prompts[0].text)
        lazy = evaluator.validate("runner", half)
        assert ("13" in half, "17" in half, lazy.status) == (True, False, "failed")
        assert evaluator.validate("runner", lazy.original).passed
        assert not evaluator.validate("runner", lazy.original.replace("19", "21")).passed
