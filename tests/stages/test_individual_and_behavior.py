import json
import time

import pytest
from support.projects import PROJECTS, write_project

from mcpflow import Status
from mcpflow.config import Config, E2EConfig, SandboxConfig
from mcpflow.datasets.project import load_project
from mcpflow.errors import DatasetError
from mcpflow.oracle import cache
from mcpflow.oracle.baseline import record_baseline
from mcpflow.oracle.reference import Reference
from mcpflow.oracle.replay import DAY
from mcpflow.pipeline.judge import Judge

SERVER = '''
import json
import uuid
from datetime import date, timedelta

from fastmcp import FastMCP

mcp = FastMCP("desk")
NOTES = {}


@mcp.tool
def price(quantity: int) -> int:
    """70 for each, less a tenth from 12 up."""
    return quantity * 63 if quantity >= 12 else quantity * 70


@mcp.tool
def add_note(text: str) -> str:
    """Store the text in NOTES under a fresh id, and say which."""
    key = uuid.uuid4().hex
    NOTES[key] = text
    return f"Saved as {key} just now."


@mcp.tool
def read_note(request: str) -> str:
    """The note whose id is under "id" in a JSON object."""
    return NOTES[json.loads(request)["id"]]


@mcp.tool
def due(days: int) -> str:
    """The ISO date that many days from today."""
    return str(date.today() + timedelta(days))


@mcp.tool
def unlock(word: str) -> int:
    """Needs the word that no generator would think of."""
    return 1 // (word[::-1].encode() == b"emases")


mcp.run()
'''
RUNNER = """
import asyncio, json
from pathlib import Path
from fastmcp import Client

async def main():
    async with Client(Path("mcp_server/server.py")) as client:
        await client.call_tool("price", {"quantity": 3})
        said = (await client.call_tool("add_note", {"text": "buy more tea"})).data
        await client.call_tool("read_note", {"request": json.dumps({"id": said.split()[2]})})

asyncio.run(main())
"""
CASES = [
    {"id": "five", "toolName": "price", "input": {"quantity": 5}, "expect": {"validation_rules": ["equals:350"]}},
    {"id": "stale", "toolName": "price", "input": {"quantity": 1}, "expect": {"validation_rules": ["equals:99"]}},
]
PRICE = "def price(quantity: int) -> int:\n    "
RIGHT_PRICE = PRICE + "return quantity * (70 if quantity < 12 else 63)"
QUICK = E2EConfig(execution_timeout=3)


@pytest.fixture(scope="module")
def judge():
    with Judge(Config(e2e_config=QUICK, save_intermediate_results=True)) as judge:
        yield judge


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    files = {"run_workflow.py": RUNNER, "testcases.json": json.dumps(CASES)}
    return load_project(write_project(tmp_path_factory.mktemp("desk"), SERVER, files=files), "desk")


def test_a_right_tool_passes_and_a_case_that_the_original_fails_is_not_held_against_it(judge, desk):
    result = judge.judge_tool(desk, "price", RIGHT_PRICE)
    assert result.passed
    assert result.stages["individual"].details["cases_the_original_fails"] == ["stale"]
    assert json.loads(result.intermediate["trace_individual.json"])[0]["arguments"] == {"quantity": 3}


def test_a_wrong_value_runs_but_fails_behavior_at_the_boundary(judge, desk):
    result = judge.judge_tool(desk, "price", PRICE + "return quantity * (70 if quantity <= 12 else 63)")
    behavior = result.stages["behavior"]
    assert result.stages["individual"].status is Status.PASSED
    assert behavior.message == "price(quantity=12): the result is 840, expected 756"
    assert [behavior.details[key] for key in ("input", "expected", "actual")] == [{"quantity": 12}, 756, 840]
    assert "840" in behavior.feedback
    assert "756" not in behavior.feedback


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("raise KeyError('oops')", "oops"),
        ("return 'many'", "return type"),
        ("import os; os._exit(3)", "status 3"),
        ("import time; time.sleep(600)", "within 3 s"),
        ("return 210", "case five"),
    ],
)
def test_individual_names_what_went_wrong(judge, desk, body, message):
    individual = judge.judge_tool(desk, "price", PRICE + body).stages["individual"]
    assert individual.status is Status.FAILED
    assert message in individual.message
    assert individual.feedback
    assert "350" not in individual.feedback


def test_an_id_from_a_sentence_is_passed_on_inside_json(judge, desk):
    right = "def read_note(request: str) -> str:\n    return NOTES[json.loads(request)['id']]"
    assert not judge.reference(desk).replay.setup.needs_runner
    assert judge.judge_tool(desk, "read_note", right).passed
    assert not judge.judge_tool(desk, "read_note", right + ".upper()").passed


def test_state_is_judged_by_the_calls_that_follow(judge, desk):
    code = "def add_note(text: str) -> str:\n    NOTES[k := 'n' + uuid.uuid4().hex[:9]] = {}\n    return f'Id: {{k}}'"
    assert judge.judge_tool(desk, "add_note", code.format("text")).passed
    message = judge.judge_tool(desk, "add_note", code.format("text[:3]")).stages["behavior"].message
    assert message.startswith("after add_note(")
    assert "read_note(" in message


def test_a_tool_that_is_never_called_is_tried_on_generated_inputs(judge, desk):
    code = "def due(days: int) -> str:\n    return {}"
    assert judge.judge_tool(desk, "due", code.format("f'{timedelta(days=days) + date.today()}'")).passed
    assert judge.judge_tool(desk, "due", code.format("dys")).stages["individual"].status is Status.FAILED
    assert judge.judge_tool(desk, "due", code.format("str(date.today())")).stages["behavior"].status is Status.FAILED


def test_no_evidence_is_no_pass(judge, desk):
    result = judge.judge_tool(desk, "unlock", "def unlock(word: str) -> int:\n    raise KeyError(word)")
    assert result.status is Status.ERROR
    assert "Add a case" in result.stages["individual"].message


def test_another_date_changes_nothing_that_is_expected(judge, desk, tmp_path, monkeypatch):
    def expected(reference):
        return [(seen.arguments, seen.value) for _, seen in reference.expectations("due").calls_of("due")]

    today, real_time = expected(judge.reference(desk)), time.time
    monkeypatch.setattr(time, "time", lambda: real_time() + 40 * DAY)
    monkeypatch.setattr(cache, "cache_dir", lambda kind: tmp_path)
    assert expected(Reference(record_baseline(judge.baseline(desk).runtime))) == today
    assert ({"days": 3}, "2026-12-19") in today
    frozen = "def due(days: int) -> str:\n    return str(date(2026, 12, 16) + timedelta(days))"
    assert judge.judge_tool(desk, "due", frozen).stages["behavior"].message.startswith("on 2028-")


def test_the_same_inputs_are_chosen_without_the_cache(judge, desk, tmp_path, monkeypatch):
    def inputs(baseline):
        chosen = Reference(baseline).expectations("price")
        return [step.arguments for step, _ in chosen.calls_of("price")]

    first = inputs(judge.baseline(desk))
    monkeypatch.setattr(cache, "cache_dir", lambda kind: tmp_path)
    assert inputs(record_baseline(judge.baseline(desk).runtime)) == first
    [kept] = tmp_path.iterdir()
    kept.write_text('{"scenarios": 1}')
    assert inputs(record_baseline(judge.baseline(desk).runtime)) == first


def test_a_case_for_an_unknown_tool_is_the_datasets_error(judge, tmp_path):
    cases = json.dumps([{"toolName": "prize", "input": {}}])
    root = write_project(tmp_path, SERVER, [("price", {"quantity": 1})], files={"testcases.json": cases})
    with pytest.raises(DatasetError, match=r"testcases\.json.*Did you mean 'price'"):
        judge.reference(load_project(root, "bad"))


def test_a_tool_that_needs_the_runners_service_is_judged_inside_the_workflow(judge):
    project = load_project(PROJECTS / "tides", "tides")
    code = """
def tide_height(base_url: str, harbour: str, feet: bool = False) -> dict:
    metres = json.load(urlopen(base_url + "/" + harbour.lower()))["metres"]
    return {"harbour": harbour, "height": round(metres * (FEET if feet else 1), 1)}
"""
    assert judge.judge_tool(project, "tide_height", code.replace("FEET", "3.28")).passed
    wrong = judge.judge_tool(project, "tide_height", code.replace("FEET", "3"))
    assert "feet=true" in wrong.stages["behavior"].message


def test_with_the_network_open_a_tool_that_may_write_gets_only_the_workflows_calls_and_nothing_is_cached(
    desk, tmp_path, monkeypatch
):
    monkeypatch.setattr(cache, "cache_dir", lambda kind: tmp_path)
    with Judge(Config(sandbox=SandboxConfig(network=True), save_intermediate_results=True)) as judge:
        result = judge.judge_tool(desk, "price", RIGHT_PRICE)
    calls = json.loads(result.intermediate["trace_behavior.json"])
    assert result.passed
    assert {call["arguments"]["quantity"] for call in calls if call["tool"] == "price"} == {3}
    assert list(tmp_path.iterdir()) == []
