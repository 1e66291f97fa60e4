"""By default, testing a server destroys nothing, stores no credential, and is green only for a server that works."""

import json
import sys
from pathlib import Path

import pytest
from support.case_servers import case, config, plain, statuses
from support.model_server import Says
from support.projects import holding, write_project

import mcpflow
from mcpflow import cases
from mcpflow.cli import main

pytest_plugins = ["pytester"]

SECRET = "made-up-pw-4417"
SERVER = """
import os
from fastmcp import FastMCP

mcp = FastMCP("notes")

@mcp.tool
def clear_notes() -> str:
    os.remove("notes.txt")
    return "done"

@mcp.tool(annotations={"readOnlyHint": True})
def find(name: str) -> str:
    raise ConnectionError("database is down")

@mcp.tool(annotations={"destructiveHint": False})
def pick(name: str) -> str:
    if name == "example":
        raise ValueError("no such name")
    return name

if __name__ == "__main__":
    mcp.run(show_banner=False)
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("server.py").write_text(SERVER)
    Path("notes.txt").write_text("keep me")
    Path("mcp-config.json").write_text(json.dumps(config(s=plain())))


def test_a_tool_with_no_hints_is_spared_and_one_that_never_works_is_an_error(capsys):
    assert main(["cases", "generate", "--server", "server.py"]) == 0
    assert main(["cases", "run", "--server", "server.py"]) == 3
    found = {(one.tool, str(one.status)) for one in cases.load("results").cases if "Invalid" not in one.description}
    assert found == {("clear_notes", "skipped"), ("find", "error"), ("pick", "passed")}
    assert "find refused every input" in capsys.readouterr().out
    assert {one.tool for one in cases.generate("server.py", verify=True).for_review} == {"find"}
    assert Path("notes.txt").exists()


def test_a_model_is_offered_no_unmarked_tool(model):
    model.script(Says(calls=[("clear_notes", {})]), "I could not.", '{"verdict": "fail"}')
    asked = [case("pick", {"name": "a"}, query="Pick a.")]
    cases.run("server.py", asked, e2e=True, model="openai/m", base_url=model.url)
    assert (model.requests[0].tool_names, Path("notes.txt").exists()) == (["find", "pick"], True)


def test_in_the_sandbox_every_tool_is_called_but_not_with_it_off(tmp_path):
    dataset = write_project(tmp_path / "d", SERVER, files={"notes.txt": "a copy"})
    generated = [case("clear_notes", generated="schema")]
    assert statuses(cases.run(dataset, generated)) == ["passed"]
    Path("off.yaml").write_text("sandbox: {mode: off}")
    assert statuses(cases.run(dataset, generated, config="off.yaml")) == ["skipped"]


def test_pytest_gives_the_same_verdicts(pytester, tmp_path):
    tolerant = {"expect": {"tolerate": "handled"}}
    listed = [
        case(tool, {"name": name}) | tolerant for tool, name in [("pick", "example"), ("find", "a"), ("pick", "a")]
    ]
    pytester.makepyfile(
        f"from mcpflow.cases import pytest_cases\ntest = pytest_cases({str(tmp_path / 'server.py')!r}, {listed!r})"
    )
    result = pytester.runpytest_inprocess()
    result.assert_outcomes(passed=2, failed=1)
    result.stdout.fnmatch_lines(["*find refused every input*"])


@pytest.mark.parametrize(
    "arguments",
    [
        [f"postgresql://app:{SECRET}@127.0.0.1/db"],
        ["--header", f"Authorization: Bearer {SECRET}"],
        ["--token", SECRET],
        ["--tenant", "${TENANT}"],
    ],
)
def test_a_credential_among_the_arguments_is_in_no_result_even_if_the_server_repeats_it(arguments, monkeypatch):
    monkeypatch.setenv("TENANT", SECRET)
    Path("mcp-config.json").write_text(json.dumps(config(s=plain(*arguments, "an-unmarked-secret"))))
    Path("testcases.json").write_text(json.dumps(case("echo", {"text": f"it is {SECRET}"}, "contains:nothing")))
    assert main(["cases", "run"]) == 1
    assert holding(Path("results"), SECRET) + holding(Path("results"), "an-unmarked-secret") == []
    assert cases.load("results").servers[0].address == Path(sys.executable).name


def test_the_path_of_a_url_is_not_stored(shop_url):
    report = cases.run(shop_url, [case("add", {"a": 1, "b": 2})])
    assert report.servers[0].address == shop_url.removesuffix("/mcp")


def test_generating_keeps_the_users_cases_and_those_of_other_tools():
    path = Path("results/testcases.json")
    assert main(["cases", "generate"]) == 0
    generated = json.loads(path.read_text())
    mine = {"id": "echo_1", "toolName": "echo", "input": {"text": "mine"}, "owner": "ada"}
    gone = {"id": "gone_1", "toolName": "gone", "generated": "schema"}
    path.write_text(json.dumps({"note": "ours", "test_cases": [mine, gone, *generated[1:]]}))
    assert main(["cases", "generate", "--tool", "echo"]) == 0
    document = json.loads(path.read_text())
    assert (document["note"], document["test_cases"][:2]) == ("ours", [mine, gone])
    assert len({one["id"] for one in document["test_cases"]}) == len(document["test_cases"]) == len(generated) + 2
    assert main(["cases", "generate"]) == 0
    assert [one for one in json.loads(path.read_text())["test_cases"] if one in (mine, gone)] == [mine]


def test_a_cases_file_with_a_typo_is_not_replaced(capsys):
    Path("testcases.json").write_text('[{"toolName": "echo"},]')
    assert main(["cases", "generate", "--output", "."]) == 2
    assert Path("testcases.json").read_text().endswith(",]")


def test_two_different_files_of_cases_are_both_named(capsys):
    assert main(["cases", "generate", "--tool", "echo"]) == 0
    Path("testcases.json").write_text(json.dumps(case("count")))
    assert main(["cases", "run"]) == 2
    assert f"{Path.cwd()}/results/testcases.json or {Path.cwd()}/testcases.json" in capsys.readouterr().err


def test_a_script_that_is_both_here_and_beside_the_file_is_refused():
    Path("sub").mkdir()
    Path("sub/server.py").write_text("# another")
    Path("sub/c.json").write_text(json.dumps(config(s={"command": sys.executable, "args": ["server.py"]})))
    with pytest.raises(mcpflow.MCPFlowError, match=r"server\.py or .*sub/server\.py, which differ"):
        cases.generate("sub/c.json")


@pytest.mark.parametrize("mistake", [["--server", "missing.json"], ["--timeout", "soon"], ["--tool", "none"]])
def test_a_run_that_cannot_start_leaves_no_green_junit_and_loses_none(mistake):
    Path("testcases.json").write_text(json.dumps(case("count")))
    assert main(["cases", "run"]) == 0
    earlier = {path.name: path.read_text() for path in Path("results").glob("validation*")}
    assert main(["cases", "run", *mistake]) == 2
    assert list(Path("results").glob("validation*")) == []
    assert {path.name: path.read_text() for path in Path("results").glob("archive/*/*")} == earlier


def test_a_result_over_the_limit_is_not_taken_for_a_stray_print(monkeypatch):
    monkeypatch.setattr("mcpflow.servers.stdio.MAX_LINE_BYTES", 2**20)
    report = cases.run(config(s=plain()), [case("echo", {"text": "word " * 10**6})])
    assert ("more than 1 MiB" in report.cases[0].message, report.notes) == (True, ())


def test_a_likely_name_is_sought_only_for_the_first_unknown_tools(monkeypatch):
    looked_up = []
    monkeypatch.setattr("mcpflow.cases.servers.did_you_mean", lambda name, _: looked_up.append(name) or "")
    report = cases.run(config(s=plain()), [case(f"old_{number}") for number in range(900)])
    assert (report.tally.failed, len(looked_up)) == (900, 20)


def test_a_script_with_a_coding_line_is_read():
    Path("server.py").write_bytes(f"# coding: latin-1\n# caf\xe9\n{SERVER}".encode("latin-1"))
    assert cases.generate("server.py", tools="pick").cases
