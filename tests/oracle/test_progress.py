"""Progress reports are demanded as far as the docstring asks for them."""

import pytest
from support.projects import write_project

from mcpflow import Evaluator

TOOL = """
async def count(words: list[str], ctx: Context) -> int:
    "The number of letters. {promise}"
    for done, _ in enumerate(words, 1):
        await ctx.report_progress(done, len(words), "counting")
    return sum(map(len, words))
"""
SERVER = f"from fastmcp import Context, FastMCP\nmcp = FastMCP('s')\n@mcp.tool{TOOL}mcp.run()\n"
PROMISE = "It reports its progress after each word."
EDITS = {
    "reworded": ('"counting"', '"busy"'),
    "from zero": ("words, 1)", "words)"),
    "silent": ('await ctx.report_progress(done, len(words), "counting")', "pass"),
}


@pytest.mark.parametrize(
    ("promise", "complete", "failing"),
    [("For work in progress.", True, []), (PROMISE, False, ["silent"]), (PROMISE, True, ["from zero", "silent"])],
)
def test_progress(tmp_path, warm, promise, complete, failing):
    root = write_project(tmp_path / "p", SERVER.format(promise=promise), [("count", {"words": ["a", "bc"]})])
    with (root / "pyproject.toml").open("a") as file:
        file.write(f"[tool.mcpflow]\ncomplete = {str(complete).lower()}\n")
    with Evaluator(root) as evaluator:
        results = {name: evaluator.validate("count", TOOL.replace(*edit)) for name, edit in EDITS.items()}
    assert {name: result.kind for name, result in results.items() if not result.passed} == dict.fromkeys(
        failing, "wrong effect"
    )
