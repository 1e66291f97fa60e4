"""What only the hidden body knows is shown to the model, and a failure says whose fault it is and how to see it."""

import json

import pytest
from support.projects import write_project

import mcpflow
from mcpflow import Evaluator
from mcpflow.cli import main
from mcpflow.reports.console import render_console
from mcpflow.reports.html import render_html
from mcpflow.reports.junit import render_junit
from mcpflow.reports.markdown import render_markdown
from mcpflow.testing import ScriptedProvider

pytestmark = pytest.mark.usefixtures("warm")

SERVER = '''
import sys, uuid
from pathlib import Path

from fastmcp import FastMCP

mcp = FastMCP("yard")
CARS = []


@mcp.tool
def park(plate: str, bay: int) -> dict:
    """Park a car, in CARS."""
    if bay < 1:
        raise ValueError("Bays start at one.")
    CARS.append((plate, bay))
    return {"ticket": uuid.uuid4().hex, "state": "parked", "bay": bay}


@mcp.tool
def locate(plate: str) -> dict:
    """"bay" is that of the first car in CARS with exactly this plate, or null."""
    return {"bay": next((bay for other, bay in CARS if other == plate), None)}


@mcp.tool
def fee(hours: int) -> dict:
    """"cents" is the fee, and "hours" is as given."""
    return {"cents": hours * 135, "hours": hours}


@mcp.tool
def keep_copy(source_path: str) -> bool:
    """Copy the text file to copy.txt, and return true."""
    path = Path(source_path)
    Path("copy.txt").write_text(path.read_text() if path.is_file() else "")
    return True


mcp.run()
'''
CALLS = [("locate", {"plate": "KX-41"}), ("park", {"plate": "KX-41", "bay": 7}), ("fee", {"hours": 2})]
CASES = [
    {
        "id": "two",
        "toolName": "fee",
        "input": {"hours": 2},
        "expect": {"validation_rules": [{"type": "equals", "value": {"cents": 270, "hours": 2}}]},
    }
]
PARK = """
def park(plate: str, bay: int) -> dict:
    if bay < 1:
        raise ValueError("No such bay.")
    CARS.append((plate, bay))
    return {"ticket": uuid.uuid4().hex, "state": "stored", "bay": bay}
"""
STRICT_COPY = """
def keep_copy(source_path: str) -> bool:
    Path("copy.txt").write_text(Path(source_path).read_text())
    return True
"""
FEE = "def fee(hours: int) -> dict:\n    return {{'cents': hours * 200, 'hours': {}}}"


@pytest.fixture(scope="module")
def yard(tmp_path_factory):
    return write_project(tmp_path_factory.mktemp("yard"), SERVER, CALLS, files={"testcases.json": json.dumps(CASES)})


def prompts(root, **settings):
    return {one.tool: one.text for one in Evaluator(root, **settings).dry_run().prompts}


def test_the_default_prompt_gains_examples_only_where_something_is_hidden(yard):
    default, context = prompts(yard), prompts(yard, prompt="context")
    assert default["locate"] == context["locate"]
    assert 'returns {"ticket": "<id>", "state": "parked", "bay": 7}' in default["park"]
    assert 'raises ValueError: "Bays start at one."' in default["park"]
    assert '"cents": 135' in default["fee"]
    assert "parked" not in context["park"]
    assert prompts(yard) == default


def test_a_complete_dataset_gets_no_examples_and_no_marks_and_keeps_its_prompts(yard, tmp_path):
    root = write_project(tmp_path, SERVER, CALLS)
    with (root / "pyproject.toml").open("a") as file:
        file.write("\n[tool.mcpflow]\ncomplete = true\n")
    assert prompts(root) == prompts(yard, prompt="context")
    result = Evaluator(root).validate("park", PARK)
    assert (result.status, result.underspecified) == ("failed", False)


def test_a_failure_is_marked_only_where_its_prompt_left_it_open_and_every_report_counts_it(yard, tmp_path):
    model = ScriptedProvider(lambda request: PARK)
    settings = {"tools": "park", "prompt": ["default", "context"], "output": tmp_path, "plugins": [model]}
    report = Evaluator(yard, model="scripted/any", **settings).run()
    assert [(tool.status, tool.underspecified) for tool in report.tools] == [("failed", False), ("failed", True)]
    assert [(row["kind"], row["underspecified"]) for row in mcpflow.load(tmp_path).to_records()] == [
        ("wrong value", False),
        ("wrong value", True),
    ]
    totals = json.loads((tmp_path / "overall_summary.json").read_text())["runs"][1]
    assert (totals["pass_at_k"], totals["pass_at_1_with_underspecified"]) == ({"1": 0}, 1)
    assert (totals["underspecified_failures"], totals["failure_kinds"]) == (1, {"wrong value": 1})
    for render in (render_console, render_markdown, render_html, render_junit):
        assert "wrong value 1" in render(report)
        assert "pass@1 with them as passes" in render(report)


@pytest.mark.parametrize(
    ("tool", "code", "marked"),
    [
        ("fee", FEE.format("hours"), True),
        ("fee", FEE.format("min(hours, 9)"), False),
        ("park", PARK.replace("bay < 1", "False").replace("stored", "parked"), True),
        ("park", PARK.replace("bay < 1", "False").replace('"bay": bay', '"bay": min(bay, 20)'), False),
        ("park", PARK.replace("CARS.append((plate, bay))", "pass"), False),
        (
            "keep_copy",
            STRICT_COPY,
            True,
        ),
    ],
)
def test_one_difference_that_the_prompt_settled_takes_the_mark_away(yard, tool, code, marked):
    result = Evaluator(yard).validate(tool, code)
    assert (result.status, result.underspecified) == ("failed", marked), result
    assert all(one["underspecified"] for one in result.stages["behavior"].details["differences"]) == marked


def test_a_failure_gives_the_fewest_calls_that_show_it_and_only_their_stderr(yard):
    code = """def locate(plate: str) -> dict:
    print("asked", plate, file=sys.stderr)
    return {"bay": next((bay for other, bay in CARS[:1] if other == plate), None)}"""
    behavior = Evaluator(yard).validate("locate", code).stages["behavior"]
    steps = behavior.details["steps"]
    assert [step["tool"] for step in steps] == ["park", "park", "locate"]
    assert behavior.message.endswith(f"bay is null, expected {steps[1]['input']['bay']}")
    assert behavior.stderr == f"asked {steps[2]['input']['plate']}\n"


def test_a_failed_case_names_the_place_and_both_values(yard):
    individual = Evaluator(yard).validate("fee", FEE.format("3").replace("200", "135")).stages["individual"]
    assert individual.message == "case two, fee(hours=2): hours is 3, expected 2"


def test_a_pass_lists_what_was_forgiven(yard):
    details = Evaluator(yard).validate("park", PARK.replace("stored", "parked")).stages["behavior"].details
    assert details["differences"] == []
    assert {(one["where"], one["basis"]) for one in details["forgiven"]} == {
        ("ticket", "observed"),
        ("the result", "hidden literal"),
    }


def test_no_reply_is_blamed_where_the_original_fails_too(tmp_path):
    root = write_project(tmp_path, SERVER, CALLS)
    with (root / "pyproject.toml").open("a") as file:
        file.write('[tool.mcpflow]\nexact = ["park.ticket"]\n')
    with Evaluator(root) as evaluator:
        result, broken = (evaluator.validate("park", code) for code in (PARK, "def park(:"))
    assert (result.status, result.kind, broken.kind) == ("error", None, "syntax")
    assert "the original does not pass this as its own candidate" in result.stages["behavior"].message


def test_compare_says_when_the_rules_differ(tmp_path, capsys):
    for name in ("old", "new"):
        Evaluator(output=tmp_path / name, stages=["syntax"]).run()
    summary = json.loads((tmp_path / "old/overall_summary.json").read_text())
    del summary["provenance"]["rules_version"]
    (tmp_path / "old/overall_summary.json").write_text(json.dumps(summary))
    main(["compare", str(tmp_path / "old"), str(tmp_path / "new")])
    assert "The rules of the verdicts differ: versions 1 and 3" in capsys.readouterr().out
