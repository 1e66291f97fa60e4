"""Snapshots and diffs of real servers."""

import json
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

import pytest
from fastmcp import FastMCP
from support.case_servers import serving
from support.projects import write_project

from mcpflow import cases
from mcpflow.cli import main
from mcpflow.errors import ConfigError

KEY = "made-up-key-51f0a7c3"
CARDS = json.dumps([{"title": "Boat hire"}, {"title": "Boat repair"}, {"title": "Ferry times"}])
BINDER = Path(__file__).parents[1] / "support" / "binder.py"


def binder(version="1", folder="${fixture}"):
    return {"command": sys.executable, "args": [str(BINDER), folder], "env": {"VERSION": version, "KEY": KEY}}


@pytest.fixture(scope="module")
def fixture(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fixture")
    (folder / "cards.json").write_text(CARDS)
    yield folder
    assert [(path.name, path.read_text()) for path in folder.iterdir()] == [("cards.json", CARDS)]


@pytest.fixture(scope="module")
def saved(fixture, tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "snapshot.json"
    cases.snapshot(binder(), fixture=fixture, output=path)
    return path


def test_a_snapshot_names_what_it_did_not_reach_and_holds_nothing_private(saved):
    text = saved.read_text()
    document = json.loads(text)
    assert (document["tools"], document["exercised"]) == (6, 5)
    assert document["unexercised"]["unlock"].startswith("nonsense gets the same answer")
    assert "${fixture}/cards.json" in text
    assert [word for word in (KEY, tempfile.gettempdir(), str(BINDER.parent)) if word in text] == []


@pytest.mark.extended
def test_a_snapshot_is_the_same_each_time(saved, fixture):
    assert cases.snapshot(binder(), fixture=fixture).to_json() == saved.read_text()


def test_a_server_shows_no_change_against_its_own_snapshot(saved, fixture):
    report = cases.diff(saved, binder(), fixture=fixture)
    assert (report.changes, report.exercised, report.ok) == ((), 5, True)


def test_the_command_reports_each_change_with_its_smallest_input(saved, fixture, tmp_path, capsys):
    (new := tmp_path / "new.json").write_text(json.dumps(binder("2")))
    assert main(["diff", str(saved), str(new), "--fixture", str(fixture), "--output", str(tmp_path)]) == 1
    document = json.loads((tmp_path / "diff.json").read_text())
    changes = {(one["level"], one["tool"]): one for one in document["changes"]}
    assert list(changes) == [
        ("breaking", "greet"),
        ("behavior", "add_card"),
        ("behavior", "find_cards"),
        ("additive", "count_cards"),
    ]
    assert changes["behavior", "add_card"]["input"]["look"] == {"side": "both"}
    assert changes["behavior", "find_cards"]["input"] == {"query": "bOAT", "match_case": False}
    assert (document["schema_version"], document["tools"], document["exercised"]) == (1, 7, 4)
    assert ElementTree.parse(tmp_path / "diff_junit.xml").getroot().get("failures") == "3"
    for text in (capsys.readouterr().out, *((tmp_path / name).read_text() for name in ("diff.md", "diff.html"))):
        assert "the tool is gone" in text


def test_with_no_fixture_only_harmless_tools_are_called(fixture):
    made = cases.snapshot(binder(folder=str(fixture)))
    assert {step.tool for one in made.scenarios for step in one.steps} == {"list_cards"}
    assert (made.exercised, "--allow-destructive" in made.notes[0]) == (1, True)


BASKETS = """
import uuid
from fastmcp import FastMCP

mcp = FastMCP("baskets")
BASKETS = {}


@mcp.tool
def open_basket() -> dict:
    BASKETS[name := uuid.uuid4().hex] = []
    return {"basket_id": name}


@mcp.tool
def add_item(basket_id: str, count: int) -> str:
    BASKETS[basket_id].append(count)
    return "Added"


@mcp.tool
def get_total(basket_id: str) -> int:
    return sum(BASKETS[basket_id])


if __name__ == "__main__":
    mcp.run()
"""


def test_state_in_memory_is_compared_by_later_calls_whatever_its_ids(tmp_path):
    old = write_project(tmp_path / "old", BASKETS, [("open_basket", {})])
    new = write_project(tmp_path / "new", BASKETS.replace("append(count)", "append(abs(count))"), [("open_basket", {})])
    report = cases.diff(old, new)
    (change,) = report.changes
    assert [step["tool"] for step in change.steps] == ["open_basket", "add_item", "get_total"]
    assert (change.steps[1]["input"]["count"], change.old, change.new) == (-1, {"result": -1}, {"result": 1})
    assert report.exercised == 3


@pytest.mark.parametrize(
    ("line", "said"),
    [("__import__('os')._exit(3)", "exited with status 3"), ("while True: pass", "no answer within 1 s")],
)
def test_a_tool_that_now_crashes_or_hangs_has_changed(tmp_path, line, said):
    server = "from fastmcp import FastMCP\nmcp = FastMCP()\n@mcp.tool\ndef get_one() -> int:\n    {}\nmcp.run()"
    old, new = (write_project(tmp_path / name, server.format(body)) for name, body in (("a", "return 1"), ("b", line)))
    (change,) = cases.diff(old, new, timeout=1).changes
    assert (change.level, said in change.message) == ("behavior", True)


def test_two_servers_over_http_with_a_secret_value_and_a_case(tmp_path):
    def app(rate):
        mcp = FastMCP()

        @mcp.tool(annotations={"readOnlyHint": True})
        def price(token: str, plan: str) -> str:
            return f"{rate if plan == 'rare plan' else len(plan)} euros for {token}" if token == KEY else "Error: who?"

        return mcp.http_app()

    own, path = [{"toolName": "price", "input": {"token": KEY, "plan": "rare plan"}}], tmp_path / "snapshot.json"
    with serving(app(5)) as old, serving(app(6)) as new:
        cases.snapshot(old, values={"token": KEY}, cases=own, output=path)
        with pytest.raises(ConfigError, match="--value token=VALUE"):
            cases.diff(path, new)
        report = cases.diff(path, new, values={"token": KEY})
    assert [change.input["plan"] for change in report.changes] == ["rare plan"]
    assert KEY not in path.read_text() + report.to_json()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:900], "The snapshot is damaged"),
        (lambda text: text.replace('"input"', '"inpt"'), r"damaged at scenarios\[0\] \('input' is missing"),
        (lambda text: text.replace('"schema_version": 1', '"schema_version": 2'), "Upgrade mcpflow"),
        (lambda text: text.replace('"cards.json": "', '"cards.json": "0', 1), "fixture has changed.*cards.json"),
    ],
)
def test_a_snapshot_that_does_not_fit_is_refused_and_earlier_reports_are_retired(
    saved, fixture, tmp_path, damage, message
):
    (tmp_path / "snapshot.json").write_text(damage(saved.read_text()))
    (tmp_path / "diff.json").write_text("{}")
    with pytest.raises(ConfigError, match=message):
        cases.diff(tmp_path / "snapshot.json", binder(), fixture=fixture, output=tmp_path)
    assert not (tmp_path / "diff.json").exists()


@pytest.mark.parametrize(
    ("server", "options", "message"),
    [
        (binder(), {"fixture": None}, "Give that folder with --fixture"),
        (binder(), {"fixture": "nowhere"}, "no such folder"),
        ("http://127.0.0.1:9/mcp", {}, "is a URL"),
        ({"command": "no-such-program"}, {}, "no-such-program: No such file"),
        ({"command": sys.executable, "args": ["-c", "exit('no licence')"]}, {}, "(?s)did not start.*no licence"),
        (binder(), {"output": BINDER}, "is no snapshot"),
    ],
)
def test_bad_input_is_named(fixture, server, options, message):
    with pytest.raises(ConfigError, match=message):
        cases.snapshot(server, **{"fixture": fixture} | options)


def test_a_huge_fixture_is_refused(tmp_path):
    with (tmp_path / "film.bin").open("wb") as file:
        file.truncate(2**30)
    with pytest.raises(ConfigError, match="over the limit"):
        cases.snapshot(binder(), fixture=tmp_path)


def test_cases_on_a_fixture_get_real_inputs_and_each_starts_afresh(fixture, tmp_path, capsys):
    (server := tmp_path / "server.json").write_text(json.dumps(binder()))
    flags = ["--server", str(server), "--fixture", str(fixture), "--output", str(tmp_path)]
    assert main(["cases", "generate", *flags, "--count", "3", "--tool", "*_card*"]) == 0
    generated = json.loads((tmp_path / "testcases.json").read_text())
    deletion = next(one for one in generated if one["toolName"] == "delete_card")
    assert [step["toolName"] for step in deletion["steps"]] == ["add_card", "list_cards", "delete_card"]
    assert deletion["steps"][-1]["input"] == {"card_id": "${2.cards.3.id}"}
    rules = [{"type": "equals", "value": ["Boat hire", "Boat repair", "Ferry times"]}]
    own = [{"toolName": "find_cards", "input": {"query": ""}, "expect": {"validation_rules": rules}}]
    own.append({"toolName": "unlock", "input": {"code": "open"}})
    (tmp_path / "testcases.json").write_text(json.dumps([*generated, *own]))
    assert main(["cases", "run", *flags, "--min-exercised", "0.7"]) == 1
    report = cases.load(tmp_path)
    assert (report.ok, report.tools, report.exercised) == (True, 6, 4)
    assert report.unexercised["greet"] == "no case calls it"
    assert "the same answer" in report.unexercised["unlock"]
    assert "under --min-exercised 0.7" in capsys.readouterr().out
