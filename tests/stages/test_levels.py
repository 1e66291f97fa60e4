"""A reply is reported at the level where it fails."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from support.calculator import CALLS, RAISING, RIGHT, SERVER, WRONG, write_calculator, write_replies
from support.projects import write_project

from mcpflow import Evaluator, MCPFlowError, Status

SWALLOWING_RUNNER = """
import asyncio
from pathlib import Path

from fastmcp import Client


async def main():
    async with Client(Path("mcp_server/server.py")) as client:
        try:
            if (await client.call_tool("double", {"n": 4})).data == 8:
                await client.call_tool("negate", {"n": 8})
        except Exception:
            print("All is well")


asyncio.run(main())
"""


@pytest.fixture(scope="module")
def evaluator(tmp_path_factory):
    with Evaluator(write_calculator(tmp_path_factory.mktemp("with space é") / "calculator")) as evaluator:
        yield evaluator


def statuses(result):
    return {name: str(stage.status) for name, stage in result.stages.items()}


@pytest.mark.portable
def test_a_right_reply_passes_every_stage(evaluator):
    result = evaluator.validate("double", f"Here you are:\n{RIGHT['double']}")
    assert statuses(result) == dict.fromkeys(["syntax", "registration", "individual", "behavior"], "passed")
    assert result.passed
    assert result.code.strip() == "def double(n: int) -> int:\n    return n + n"
    assert result.reply.startswith("Here you are")


@pytest.mark.parametrize(
    ("reply", "stage", "message"),
    [
        ("", "syntax", "no Python code"),
        ("```python\ndef double(n: int) -> int\n    return n\n```", "syntax", "line 1"),
        ("```python\ndef double(n: int) -> int:\n    break\n```", "syntax", "outside loop"),
        ("#" * 5_000_000, "syntax", "longer than the limit"),
        ("def twice(n: int) -> int:\n    return 2 * n", "registration", "twice"),
        ("def double(number: int) -> int:\n    return 2 * number", "registration", "`n` is missing"),
        ("def double(n: str) -> int:\n    return 2", "registration", "takes string"),
        ("def double(**kwargs) -> int:\n    return 2", "registration", "kwargs"),
        (
            "import not_a_package\ndef double(n: int) -> int:\n    return not_a_package.x",
            "registration",
            "not_a_package",
        ),
        (RAISING["double"], "individual", "boom"),
        ("def double(n: int) -> int:\n    return math.floor(n * 2)", "individual", "math"),
        ("import os\ndef double(n: int) -> int:\n    os._exit(3)", "individual", "status 3"),
        (WRONG["double"], "behavior", "expected"),
    ],
    ids=lambda value: value[:24],
)
def test_a_wrong_reply_fails_at_its_level(evaluator, reply, stage, message):
    result = evaluator.validate("double", reply)
    order = list(result.stages)
    expected = {name: "passed" if order.index(name) < order.index(stage) else "skipped" for name in order}
    goes_on = {"behavior": "failed"} if stage == "individual" else {}  # it lists all that differs
    assert statuses(result) == expected | {stage: "failed"} | goes_on
    assert message in result.stages[stage].message
    assert (result.status, result.passed) == (Status.FAILED, False)


def test_threads_do_not_get_each_others_verdicts(evaluator):
    jobs = [(tool, replies[tool]) for replies in (RIGHT, RAISING, RIGHT) for tool in RIGHT]
    with ThreadPoolExecutor(6) as threads:
        results = list(threads.map(lambda job: evaluator.validate(*job), jobs))
    assert [result.passed for result in results] == [True, True, False, False, True, True]


def test_an_unknown_tool_gets_a_suggestion(evaluator):
    with pytest.raises(MCPFlowError, match="Did you mean 'double'"):
        evaluator.validate("doubel", "")


def test_a_name_that_two_workflows_share_needs_the_workflow(tmp_path, warm):
    write_calculator(tmp_path / "one", name="First")
    write_calculator(tmp_path / "two", name="Second")
    with Evaluator(tmp_path, stages=["syntax"]) as evaluator:
        with pytest.raises(MCPFlowError, match=r"first .*second .*workflow="):
            evaluator.validate("double", RIGHT["double"])
        result = evaluator.validate("double", RIGHT["double"], workflow="second")
    assert statuses(result) == {"syntax": "passed"}
    assert not result.passed, "a tool that never ran has not passed"


@pytest.mark.parametrize(
    ("reply", "status", "message"),
    [
        (RIGHT["double"], "passed", ""),
        (RAISING["double"], "failed", "double failed where the original did not"),
        ("def double(n: int) -> int:\n    return 'eight'", "failed", "double failed where the original did not"),
        (WRONG["double"], "failed", "never reached negate"),
        ("def double(:", "failed", "double failed syntax"),
        ("def twice(n): ...", "failed", "double failed registration"),
    ],
)
def test_a_runner_that_swallows_errors_hides_nothing(tmp_path, warm, reply, status, message):
    project = write_calculator(tmp_path / "calculator", files={"run_workflow.py": SWALLOWING_RUNNER})
    replies = write_replies(tmp_path / "r.jsonl", ("double", reply), ("negate", RIGHT["negate"]))
    (workflow,) = Evaluator(project, replies=replies, stages=["workflow"]).run().workflows
    assert workflow.stages["workflow"].status == status
    assert message in workflow.stages["workflow"].message


def test_the_workflow_may_meet_only_the_errors_that_the_baseline_met(tmp_path, warm):
    server = SERVER.replace("    doubled_in", "    if n < 0:\n        raise ValueError('negative')\n    doubled_in", 1)
    both = "for n in (-1, 1): await client.call_tool('double', {'n': n}, raise_on_error=False)"
    runner = SWALLOWING_RUNNER.replace("try:", f"{both}\n        try:")
    project = write_project(tmp_path / "calculator", server, CALLS, files={"run_workflow.py": runner})
    refusing = "def double(n: int) -> int:\n    if n == {}:\n        raise ValueError\n    return 2 * n"
    replies = write_replies(tmp_path / "r.jsonl", ("double", refusing.format(-1)), ("double", refusing.format(1)))
    same, moved = Evaluator(project, replies=replies, stages=["workflow"]).run().workflows
    assert (same.status, moved.status) == ("passed", "failed")
    assert same.stages["workflow"].message == "ran with the original negate"


@pytest.mark.matrix
def test_datasets_of_one_run_each_get_their_own_fastmcp(tmp_path, warm):
    requirements = {"2": "fastmcp>=2.14,<3", "3": "fastmcp>=3,<4", "4": "fastmcp>=2.11.3"}
    for major, requirement in requirements.items():
        write_calculator(tmp_path / "datasets" / major, requirement=requirement)
    lines = [
        (tool, reply[tool], {"dataset": major})
        for major in requirements
        for reply in (RIGHT, RAISING)
        for tool in RIGHT
    ]
    replies = write_replies(tmp_path / "r.jsonl", *lines)
    report = Evaluator(tmp_path / "datasets", replies=replies, stages=["individual", "workflow"]).run()
    for dataset in report.datasets:
        right, broken = dataset.workflows
        assert right.versions["fastmcp"].startswith(f"{dataset.name}.")
        assert [right.status, *(tool.status for tool in right.tools)] == ["passed"] * 3
        assert [broken.status, *(tool.status for tool in broken.tools)] == ["failed"] * 3
    assert len(report.datasets) == 3
