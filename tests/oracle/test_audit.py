import ast
import json

import pytest
from support.projects import write_project

from mcpflow.cli import main
from mcpflow.oracle.guest.search.mutants import split_mutants
from mcpflow.pipeline.auditing import audit
from mcpflow.reports.audit import render_audit

pytestmark = pytest.mark.usefixtures("warm")

SERVER = '''
import uuid

from fastmcp import FastMCP

mcp = FastMCP("gate")


@mcp.tool
def admit(word: str) -> dict:
    """Returns ticket and seats."""
    if word.encode().hex() == "736573616d65":
        return {"ticket": None, "seats": 1 + 1}
    return {"ticket": uuid.uuid4().hex, "seats": 37, "wing": "east"}


mcp.run()
'''
CALLS = [("admit", {"word": "please"})]


def test_the_audit_finds_a_gap_and_the_case_that_it_asks_for_closes_it(tmp_path, capsys):
    result = audit(write_project(tmp_path / "gate", SERVER, CALLS))
    [tool] = result.tools
    assert tool.original_passes
    assert (tool.workflow_calls, tool.branches) == (1, 3)
    assert [branch.line for branch in tool.missed_branches] == [11]
    assert 12 in {survivor.line for survivor in tool.survivors}
    assert tool.varies == ("admit.ticket",)
    assert set(tool.unspecified) == {"the number 37", 'the key "wing"', 'the label "east"'}
    text = render_audit(result)
    assert "admit.ticket: any id, used consistently (observed" in text
    assert "Add a case to testcases.json in which `word.encode().hex() == '736573616d65'` is true (line 11)." in text
    assert "survived, line 12" in text

    (tmp_path / "gate" / "testcases.json").write_text(json.dumps([{"toolName": "admit", "input": {"word": "sesame"}}]))
    assert main(["audit", str(tmp_path / "gate"), "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed["branch_coverage"] == 1
    assert printed["mutants_caught"] > result.mutants_caught


def test_an_original_that_fails_its_own_comparison_is_reported(tmp_path, capsys):
    root = write_project(tmp_path, SERVER, CALLS)
    with (root / "pyproject.toml").open("a") as file:
        file.write('[tool.mcpflow]\nexact = ["admit.ticket"]\n')
    assert main(["audit", str(root)]) == 1
    assert "DOES NOT PASS. behavior: admit(" in capsys.readouterr().out


def test_check_gives_a_row_for_each_tool_and_says_where_the_evidence_is_weak(tmp_path, capsys):
    tools = """
@mcp.tool
def ticket() -> str:
    return uuid.uuid4().hex


@mcp.tool
def vault(word: str) -> int:
    if word.encode().hex() != "736573616d65":
        raise ValueError("That is not the word.")
    return 3


mcp.tool(name="size")(lambda text: 1)
"""
    root = write_project(tmp_path, SERVER.replace("mcp.run()", f"{tools}\nmcp.run()"), [*CALLS, ("ticket", {})])
    assert main(["check", str(root)]) == 1
    rows = {line.split()[1]: line.split(maxsplit=2)[2] for line in capsys.readouterr().out.splitlines()[1:]}
    assert rows["admit"].split()[:3] == ["yes", "yes", "yes"]
    assert rows["ticket"].endswith("weak: its result is compared only by its type")
    assert rows["vault"].split()[:3] == ["no", "no", "no"]
    assert rows["size"].startswith("no")


def test_a_folder_with_no_project_is_bad_input(tmp_path, capsys):
    assert main(["audit", str(tmp_path)]) == 2
    assert str(tmp_path) in capsys.readouterr().err


@pytest.mark.portable
def test_the_halves_of_the_mutants_are_apart_and_leave_logs_and_messages_alone():
    source = "def f(a, b):\n    logger.info(a + 1)\n    if a < b:\n        raise ValueError(a + 2)\n    return a * 3"
    function = ast.parse(source).body[0]
    halves = []
    for half in split_mutants(function, 0):
        halves.append(set())
        for mutant in half:
            with mutant.applied():
                halves[-1].add(ast.unparse(function))
    guiding, held_out = halves
    assert ast.unparse(function) == source
    assert min(len(guiding), len(held_out)) > 4
    assert guiding.isdisjoint(held_out)
    assert source.replace("<", "<=") in guiding | held_out
    assert all("info(a + 1)" in code and ("(a + 2)" in code or "pass" in code) for code in guiding | held_out)
