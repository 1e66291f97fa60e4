"""A green exit, and a green result in the output folder, mean that this run judged all that was chosen."""

import json
import stat
from pathlib import Path

import pytest
from support.calculator import RIGHT, WRONG, write_calculator, write_replies
from support.projects import holding

import mcpflow
from mcpflow.cli import main

pytestmark = pytest.mark.usefixtures("warm")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_calculator(tmp_path / "calculator")


def run(lines, *flags, dataset="calculator"):
    write_replies(Path("r.jsonl"), *lines)
    return main(["run", dataset, "--replies", "r.jsonl", "--stages", "individual", *flags])


DOUBLE, NEGATE = RIGHT.items()


@pytest.mark.parametrize(
    ("lines", "flags", "lacking"),
    [
        ([DOUBLE], [], "negate"),
        ([DOUBLE, DOUBLE, NEGATE], [], "negate (1 of 2 samples)"),
        ([DOUBLE, NEGATE], ["--samples", "3"], "double (2 of 3 samples)"),
    ],
)
def test_a_missing_reply_fails_the_gate(lines, flags, lacking, capsys):
    assert run(lines, *flags) == 0
    assert f"No reply, so in no rate: {lacking}" in capsys.readouterr().out
    assert run(lines, *flags, "--fail-under", "0.1") == 3
    assert main(["report", "results", "--fail-under", "0.1"]) == 3
    assert capsys.readouterr().err.count(f"there is none for {lacking}") == 2


def test_a_workflow_with_no_reply_fails_the_gate_unless_none_of_its_tools_is_chosen():
    write_calculator(Path("all/calculator"))
    other = write_calculator(Path("all/other"))
    for name in ("mcp_server/server.py", "run_workflow.py"):
        (other / name).write_text((other / name).read_text().replace("double", "twice").replace("negate", "flip"))
    assert run([DOUBLE, NEGATE], "--fail-under", "1", dataset="all") == 3
    assert main(["report", "results", "--fail-under", "1"]) == 3
    assert run([DOUBLE, NEGATE], "--fail-under", "1", "--tool", "double", "--tool", "neg*", dataset="all") == 0


def test_tool_makes_a_subset_deliberate(capsys):
    assert run([DOUBLE, NEGATE], "--tool", "dou*", "--fail-under", "1") == 0
    (workflow,) = mcpflow.load("results").workflows
    assert ([tool.name for tool in workflow.tools], list(workflow.left_out)) == (["double"], ["negate"])
    assert run([DOUBLE], "--tool", "double", "--tool", "negat") == 2
    assert "There is no tool 'negat'. Did you mean 'negate'?" in capsys.readouterr().err
    assert [one.tool for one in mcpflow.Evaluator("calculator", tools="negate").dry_run().prompts] == ["negate"]


def test_each_model_of_a_file_is_a_run_of_its_own():
    lines = [(*DOUBLE, {"model": "a", "sample": 0}), ("double", "nothing", {"model": "b", "sample": 0}), DOUBLE]
    assert run(lines) == 0
    rows = [(row["model"], row["sample"], row["status"]) for row in mcpflow.load("results").to_records()]
    assert rows == [("a", 0, "passed"), ("b", 0, "failed"), ("replies/r", 0, "passed")]


@pytest.mark.parametrize("name", ["report.html", "report.md", "junit.xml"])
def test_every_report_names_the_stages_that_a_pass_rests_on(name, capsys):
    assert run(WRONG.items(), "--fail-under", "1") == 0
    assert main(["report", "results", "--output", name]) == 0
    for text in (capsys.readouterr().out, Path(name).read_text(), mcpflow.load("results")._repr_html_()):
        assert "rests on these stages: syntax, registration, individual." in text
        assert "every stage" not in text


@pytest.mark.parametrize(
    "mistake",
    [["nowhere"], ["calculator", "--samples", "many"], ["--config", "bad.yaml"], ["calculator", "--tool", "none"]],
)
def test_a_run_that_cannot_start_leaves_no_earlier_result_and_loses_none(mistake, capsys):
    Path("bad.yaml").write_text("output_path: results\nsampels: 2")
    assert run([DOUBLE, NEGATE]) == 0
    assert main(["report", "--format", "junit"]) == main(["report", "--output", "results/ci.xml"]) == 0
    assert main(["report", "--output", "ci.xml"]) == 0
    earlier = mcpflow.load("results")
    Path("results/notes.txt").write_text("mine")
    assert main(["run", *mistake, "--replies", "results/replies.jsonl"]) == 2
    assert "The earlier results are now in results/archive/" in capsys.readouterr().err
    assert {path.name for path in Path("results").glob("[!.]*")} == {"archive", "notes.txt", "replies.jsonl"}
    (archive,) = Path("results/archive").iterdir()
    assert (mcpflow.load(archive), (archive / "junit.xml").exists()) == (earlier, True)
    assert main(["report", "--output", "ci.xml"]) == 2
    assert sorted(path.parts[0] for path in Path().glob("**/ci.xml")) == ["archive", "results"]


def test_the_same_holds_in_python_but_not_for_a_dry_run():
    assert run([DOUBLE, NEGATE]) == 0
    assert main(["run", "nowhere", "--dry-run"]) == 2
    assert mcpflow.load("results").tools
    with pytest.raises(mcpflow.MCPFlowError, match="no such folder"):
        mcpflow.Evaluator("nowhere", output="results").run()
    assert not Path("results/overall_summary.json").exists()


def test_a_report_keeps_the_file_that_it_replaces_and_its_mode():
    assert run([DOUBLE]) == 0
    Path("notes.md").write_text("my own notes")
    Path("notes.md").chmod(0o600)
    assert main(["report", "--output", "notes.md"]) == 0
    (kept,) = holding(Path(), "my own notes")
    assert {stat.S_IMODE(path.stat().st_mode) for path in (kept, Path("notes.md"))} == {0o600}
    assert main(["report", "--output", "table.xlsx"]) == 2
    assert not Path("table.xlsx").exists()


def test_a_damaged_list_of_files_is_passed_over():
    assert run([DOUBLE]) == 0
    Path("results/.mcpflow-files.json").write_text("[" * 100_000)
    assert main(["report"]) == 0
    assert "report.html" in json.loads(Path("results/.mcpflow-files.json").read_text())


def test_help_describes_each_command(capsys):
    assert main(["--help"]) == 0
    rows = [line.strip("│ ").split() for line in capsys.readouterr().out.splitlines()]
    described = {row[0] for row in rows if len(row) > 3}
    assert described >= {"run", "check", "audit", "report", "compare", "cases", "dataset", "plugins"}
