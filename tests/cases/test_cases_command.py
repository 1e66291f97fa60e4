"""`mcpflow cases`, its files, and the pytest helper."""

import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from support.browser import chromium, opened
from support.case_servers import case, config, plain

from mcpflow import cases
from mcpflow.cli import main

MARKUP = "<script>alert(1)</script>\x1b[2J"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mcp-config.json").write_text(json.dumps(config(plain=plain())))


def run(*listed):
    Path("mine.json").write_text(json.dumps(listed))
    return main(["cases", "run", "--server", "mcp-config.json", "--cases", "mine.json", "--output", "out"])


def test_generate_then_run_with_every_default(capsys):
    assert main(["cases", "generate", "--tool", "echo", "--count", "2", "--value", "text=hello"]) == 0
    written = json.loads(Path("results/testcases.json").read_text())
    assert [(one["input"], one["expect"]["status"]) for one in written] == [
        ({"text": "hello"}, "success"),
        ({}, "error"),
    ]
    assert main(["cases", "run"]) == 0
    assert "2 cases: 2 passed" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("listed", "status"),
    [
        ([case("count"), case("wipe", generated="schema")], 0),
        ([case("count"), case("crash")], 1),
        ([case("crash"), case("count", {}, "llm:is small")], 3),
        ([case("absent")], 1),
        ([case("crash", xfail=True)], 0),
        ([], 2),
    ],
)
def test_exit_status(listed, status):
    assert run(*listed) == status
    assert Path("out/validation_results.json").exists() == (status != 2)


def test_a_run_in_which_no_case_ran_is_no_success():
    assert run(case("wipe", generated="schema")) == 2
    assert ElementTree.parse("out/validation_junit.xml").getroot().get("errors") == "1"


def test_every_report_shows_the_failure_as_text(capsys):
    run(case("count", id="fine", owner="ada"), case("echo", {"text": MARKUP}, "equals:hi", id=MARKUP), case("crash"))
    console = capsys.readouterr().out
    assert all(part in console for part in ('expected: "hi"', 'actual:   "<script>', "the engine fell out", "33.33%"))
    assert "\x1b" not in console

    results = json.loads(Path("out/validation_results.json").read_text())
    assert [results[key] for key in ("schema_version", "total", "passed", "failed", "errors")] == [1, 3, 1, 2, 0]
    first = results["cases"][0]
    assert [first[key] for key in ("id", "toolName", "status", "message")] == ["fine", "count", "passed", ""]
    assert first["fields"] == {"owner": "ada"}
    assert cases.load("out").to_json() == Path("out/validation_results.json").read_text()

    junit = ElementTree.parse("out/validation_junit.xml").getroot()
    assert (junit.get("tests"), junit.get("failures")) == ("3", "2")
    assert 'expected: "hi"' in junit.find(".//failure").text

    page = Path("out/validation_report.html").read_text()
    assert "&lt;script&gt;alert(1)" in page
    assert "<script>alert" not in page


def test_report_renders_saved_results(capsys):
    run(case("crash"))
    page = Path("out/validation_report.html").read_text()
    Path("out/validation_report.html").unlink()
    assert main(["cases", "report", "--output", "out"]) == 0
    assert Path("out/validation_report.html").read_text() == page
    assert main(["cases", "report", "out/validation_results.json", "--output", "ci/tests.xml"]) == 0
    assert Path("ci/tests.xml").read_text() == Path("out/validation_junit.xml").read_text()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("{", "damaged"),
        ("[]", "not written by"),
        ('{"schema_version": 9, "cases": []}', "newer mcpflow"),
        ('{"schema_version": 1, "cases": [{"id": "a"}]}', "damaged"),
    ],
)
def test_report_refuses_a_damaged_file(capsys, content, message):
    Path("saved.json").write_text(content)
    assert main(["cases", "report", "saved.json"]) == 2
    assert message in capsys.readouterr().err


def test_earlier_files_are_never_destroyed(capsys):
    edits = {f'[{{"toolName": "echo", "generated": "schema", "description": "{n} edit"}}]' for n in ("first", "last")}
    for edit in edits:
        Path("out").mkdir(exist_ok=True)
        Path("out/testcases.json").write_text(edit)
        for _ in range(2):
            assert main(["cases", "generate", "--tool", "echo", "--output", "out"]) == 0
    assert {path.read_text() for path in Path("out").glob("archive/*/*")} == edits
    assert capsys.readouterr().out.count("earlier files are kept in out/archive/") == 2
    run(case("count", id="earlier"))
    run(case("count", id="later"))
    (archived,) = Path("out").glob("archive/*/validation_results.json")
    assert cases.load(archived).cases[0].id == "earlier"
    assert "earlier" in archived.with_name("validation_report.html").read_text()


def test_bad_flags_are_refused_before_a_tool_is_called(capsys):
    assert main(["cases", "generate", "--value", "txet=hi"]) == 2
    assert main(["cases", "generate", "--output", "mcp-config.json"]) == 2
    assert main(["cases", "run", "--server", "absent.json"]) == 2
    first, second, third = capsys.readouterr().err.splitlines()
    assert ("Did you mean 'text'" in first, "not a folder" in second, "no such file" in third) == (True, True, True)


def test_the_pytest_helper_makes_one_test_a_case_on_one_server():
    listed = [
        case("count", {}, "equals:1", id="first"),
        case("count", {}, "equals:2", id="second"),
        case("count", {}, "equals:9", id="wrong"),
        case("wipe", generated="schema", id="spared"),
    ]
    Path("testcases.json").write_text(json.dumps(listed))
    Path("test_it.py").write_text(
        "from mcpflow.cases import pytest_cases\ntest_server = pytest_cases('mcp-config.json', 'testcases.json')\n"
    )
    ran = subprocess.run([sys.executable, "-m", "pytest", "-q", "-W", "error"], capture_output=True, text=True)
    assert "1 failed, 2 passed, 1 skipped" in ran.stdout
    assert "test_server[wrong]" in ran.stdout
    assert "expected: 9\nactual:   3" in ran.stdout
    assert ran.stderr == ""


@pytest.mark.browser
def test_the_page_filters_and_shows_a_failure_in_a_browser():
    run(case("count", id="fine"), case("echo", {"text": MARKUP}, "equals:hi", id="wrong"), case("crash", id="dead"))
    with chromium() as browser, opened(browser, Path("out/validation_report.html").absolute()) as page:
        shown = page.locator(".case:visible summary b")
        assert shown.all_inner_texts() == ["wrong", "dead", "fine"]
        assert "<script>alert(1)</script>" in page.locator(".case[open]").inner_text()
        page.select_option("#status", "failed")
        page.fill("#search", "ENGINE")
        assert shown.all_inner_texts() == ["dead"]
