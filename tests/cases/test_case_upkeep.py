"""A suite over the years: its ids, its marks, its steps and its typos."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest
from support.case_servers import case, config, plain, statuses
from support.scripted_servers import listing, scripted, tool

from mcpflow import cases
from mcpflow.cases.format import dump_cases, parse_cases
from mcpflow.cases.merging import continued
from mcpflow.cli import main
from mcpflow.plugins import Plugins

pytest_plugins = ["pytester"]

WHOLE = {"type": "integer"}


ADD = tool("add", "a", "b", a=WHOLE, b=WHOLE)
GROWN = tool("add", "a", "b", digits=WHOLE, mode={"enum": ["up", "down", "even"]}, a=WHOLE, b=WHOLE)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved():
    return json.loads(Path("testcases.json").read_text())


def inputs(server, **options):
    return {one.id: one.steps[0].input for one in cases.generate(server, **options).cases}


def parse(data):
    return parse_cases(data, "cases", Plugins())


def test_an_id_means_the_same_case_whatever_the_count_and_the_other_parameters():
    few, usual = inputs(listing(ADD), count=3), inputs(listing(ADD))
    assert few.items() < usual.items() < inputs(listing(GROWN), count=99).items()


def test_generating_again_keeps_the_ids_and_marks_in_the_file():
    cases.generate(listing(ADD), output=".")
    numbered = [one | {"id": f"add_{number}"} for number, one in enumerate(saved(), 1)]  # as the first release did
    numbered[1]["skip"], numbered[2]["xfail"] = True, "negative sums"
    Path("testcases.json").write_text(json.dumps(numbered))
    suite = cases.generate(listing(GROWN), output=".")
    assert [one for one in saved() if one in numbered] == numbered
    assert [one.id for one in suite.cases] == [one["id"] for one in saved()]
    assert any("digits" in one["input"] for one in saved())


def test_a_models_case_keeps_its_id_and_a_new_one_takes_none_that_was_used():
    earlier = [case("t", {"n": n}, id=f"t_{n}", generated="m") for n in (1, 2, 3)]
    new = parse([case("t", {"n": n}, id=f"t_{at}", generated="m") for at, n in enumerate((9, 2), 1)])
    assert [one.id for one in continued(new, earlier)] == ["t_4", "t_2"]


def test_generating_for_one_tool_or_server_leaves_the_others_where_they_are():
    servers = config(one=listing(ADD, tool("sub")), two=listing(ADD))
    cases.generate(servers, output=".")
    before = saved()
    for only in ({"tools": "add"}, {"servers": "one"}, {"servers": "two", "tools": "add"}):
        cases.generate(servers, output=".", **only)
        assert saved() == before


MARKED = [
    case("count", id="fine", skip=False),
    case("gone", id="later", skip="not written yet"),
    case("count", {}, "equals:0", id="known", xfail="counts from one"),
    case("count", id="mended", xfail=True),
    case("count", {}, "llm:is small", id="unjudged", xfail=True),
]


def test_skip_and_xfail_in_every_report(capsys):
    Path("mcp-config.json").write_text(json.dumps(plain()))
    Path("testcases.json").write_text(json.dumps(MARKED))
    assert main(["cases", "run", "--id", "fine", "--id", "later", "--id", "known"]) == 0
    assert "2 skipped (1 of them xfailed)" in capsys.readouterr().out
    skipped = [one.get("message") for one in ElementTree.parse("results/validation_junit.xml").iter("skipped")]
    assert [message.partition(":")[0] for message in skipped] == [
        "expected to fail (counts from one)",
        "not written yet",
    ]
    assert 'data-status="xfailed"' in Path("results/validation_report.html").read_text()
    assert cases.load("results").xfailed == 1
    assert statuses(cases.run(plain(), MARKED)) == ["passed", "skipped", "skipped", "failed", "error"]
    assert parse(json.loads(dump_cases(parse(MARKED)))) == parse(MARKED)


def test_skip_and_xfail_under_pytest(pytester):
    pytester.makepyfile(f"from mcpflow.cases import pytest_cases\ntest = pytest_cases({plain()!r}, {MARKED[:4]!r})")
    pytester.runpytest_inprocess().assert_outcomes(passed=1, skipped=1, xfailed=1, failed=1)


def test_a_step_reads_a_resource():
    server = scripted("""
        notes = {}
        def call(name, given):
            notes["notes://7"] = '{"text": "%s"}' % given["text"]
            return text('{"id": 7}')
        serve([tool("save")], call, notes.__getitem__)
    """)
    save = {"id": "saved", "toolName": "save", "input": {"text": "milk"}}
    holds = {"validation_rules": [{"type": "equals", "path": "text", "value": "milk"}]}
    listed = [
        {"resource": "notes://7", "expect": {"status": "error"}},
        {"steps": [save], "resource": "notes://${saved.id}", "expect": holds},
        case("save", {"text": "${note.text}!"}, steps=[{"id": "note", "resource": "notes://7"}]),
        {"resource": "notes://7", "expect": holds},
    ]
    report = cases.run(server, listed)
    assert statuses(report) == ["passed", "passed", "passed", "failed"]
    assert (report.cases[1].tool, report.cases[3].actual) == ("save", "milk!")
    assert parse(json.loads(dump_cases(parse(listed)))) == parse(listed)


def in_a_rule(**keys):
    return {"expect": {"validation_rules": [{"type": "contains", "value": "1", **keys}]}}


MISPLACED = {
    "contains": {"contains": "7"},
    "not_matches": {"not_matches": "7"},
    "tolerate": {"tolerate": "any"},
    "rules": {"rules": ["equals:7"]},
    "xfial": {"xfial": True},
    "Skip": {"Skip": "later"},
    "sever": {"sever": "s"},
    "expected": {"expect": {}, "expected": {"status": "error"}},
    "resource": {"resource": "notes://7"},
    "expect.skip": {"expect": {"skip": True}},
    "expect.input": {"expect": {"input": {"a": 1}}},
    "expect.isError": {"expect": {"isError": True}},
    "expect.result": {"expect": {"result": 7}},
    "expect.path": {"expect": {"path": "a"}},
    "steps[0].xfail": {"steps": [{"toolName": "count", "xfail": True}]},
    "steps[0].equals": {"steps": [{"toolName": "count", "equals": 7}]},
    "expect.validation_rules[0].negate": in_a_rule(negate=True),
    "expect.validation_rules[0].pth": in_a_rule(pth="a"),
    "expect.validation_rules[0].status": in_a_rule(status="error"),
    "input.expect": {"input": {"expect": {"status": "error"}}},
}


def test_a_misplaced_key_makes_its_case_an_error_that_names_it():
    report = cases.run(plain(), [{"toolName": "count", **keys} for keys in MISPLACED.values()])
    assert [(one.status, one.message.partition(":")[0]) for one in report.cases] == [
        ("error", key) for key in MISPLACED
    ]


def test_a_doubtful_key_is_noted_and_a_field_of_ones_own_is_not():
    own = {"owner": "ada", "priority": 1, "tags": ["a"], "type": "smoke", "name": "n", "resource": "billing"}
    report = cases.run(plain(), [case("count", **own), case("count", id="b", descripton="x", expected="a number")])
    assert (report.ok, report.cases[0].fields) == (True, own)
    assert [note.split(": ")[:2] for note in report.notes] == [["Case 'b'", "descripton"], ["Case 'b'", "expected"]]
