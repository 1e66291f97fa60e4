"""What saves time must not change a verdict: short limits, servers that are used again, tools that are left out."""

import pytest
from support.projects import write_project

from mcpflow import Evaluator
from mcpflow.config import Config
from mcpflow.datasets.project import load_project
from mcpflow.execution.workspace import Workspace
from mcpflow.oracle.guest.search.budget import Budget
from mcpflow.pipeline.judge import Judge
from mcpflow.servers.pace import Pace
from mcpflow.wire.requests import Sent

OTHERS = [f"other_{number}" for number in range(30)]
SERVER = (
    """
from fastmcp import FastMCP

mcp = FastMCP("s")
SIZES = [3, 1, 2]


@mcp.tool
def largest(extra: int) -> int:
    "The largest of SIZES and extra."
    return max(*SIZES, extra)
"""
    + "".join(f"\n@mcp.tool\ndef {name}() -> int:\n    return 1\n" for name in OTHERS)
    + "\n@mcp.tool\ndef first() -> int:\n    return SIZES[0]\n\nmcp.run(show_banner=False)\n"
)
HEAD = "def largest(extra: int) -> int:\n    "
RIGHT = HEAD + "return max([extra, *SIZES])"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    calls = [("largest", {"extra": 2}), *((name, {}) for name in (*OTHERS, "first"))]
    return write_project(tmp_path_factory.mktemp("many") / "many", SERVER, calls)


@pytest.fixture(scope="module")
def evaluator(project):
    with Evaluator(project) as evaluator:
        assert evaluator.validate("largest", RIGHT).passed
        yield evaluator


@pytest.fixture
def starts(monkeypatch):
    """For each server that is started, the tools that it is spared."""
    found, session = [], Workspace.session
    monkeypatch.setattr(
        Workspace, "session", lambda *all, **more: found.append(more["spared"]) or session(*all, **more)
    )
    return found


def test_one_server_without_the_bystanders_does_for_a_tool_that_changes_nothing(evaluator, starts):
    assert evaluator.validate("largest", RIGHT).passed
    (spared,) = starts
    assert len(spared) > 20
    assert set(spared) < set(OTHERS)


def test_a_tool_that_shares_its_state_still_sees_what_a_candidate_does_to_it(evaluator):
    result = evaluator.validate("largest", HEAD + "SIZES.sort()\n    return max(SIZES[-1], extra)")
    assert result.kind == "wrong state"
    assert "first(): the result is 1, expected 3" in result.stages["behavior"].message


def test_a_candidate_that_reaches_for_other_tools_meets_them_all(evaluator, starts):
    code = "async " + HEAD + "return max([extra, *SIZES]) + len(await mcp.list_tools()) - 32"
    assert evaluator.validate("largest", code).passed
    assert not any(starts)


TICKETS = """
import itertools

from fastmcp import FastMCP

mcp = FastMCP("s")
NUMBERS = itertools.count(1)


@mcp.tool
def draw(letter: str) -> str:
    "The letter, followed by the next of NUMBERS."
    return f"{letter}{next(NUMBERS)}"


mcp.run(show_banner=False)
"""


def test_state_that_no_snapshot_shows_gets_fresh_servers(tmp_path, warm):
    root = write_project(tmp_path / "p", TICKETS, [("draw", {"letter": "a"})])
    replies = [f"def draw(letter: str) -> str:\n    return letter + str({one})" for one in ("next(NUMBERS)", "1")]
    with Evaluator(root) as evaluator:
        assert [evaluator.validate("draw", reply).status for reply in replies] == ["passed", "failed"]


def test_a_file_that_should_not_be_written_is_traced_to_its_call(evaluator):
    result = evaluator.validate(
        "largest", HEAD + "if extra < 1: open('x.txt', 'w').write('x')\n    return max(*SIZES, extra)"
    )
    assert result.kind == "wrong effect"
    assert result.stages["behavior"].details["input"]["extra"] < 1


@pytest.mark.parametrize(
    ("code", "stage"),
    [
        (HEAD + "while True: pass", "individual"),
        ("X = [1 for _ in iter(int, 1) if _]\n" + RIGHT + " + len(X)", "registration"),
    ],
)
def test_a_hang_gets_the_short_limit(evaluator, code, stage):
    message = evaluator.validate("largest", code).stages[stage].message
    assert int(message.partition("no answer within ")[2].split()[0]) < 30


def test_a_hang_fails_also_on_an_input_that_crashes_the_original(tmp_path, warm):
    calls = [("largest", {"extra": 2}), ("largest", {"extra": 0})]
    root = write_project(tmp_path / "p", SERVER.replace("*SIZES, extra", "*SIZES, extra * extra // extra"), calls)
    runner = root / "run_workflow.py"
    runner.write_text(runner.read_text().replace("arguments)", "arguments, raise_on_error=False)"))
    with Evaluator(root, e2e_config={"execution_timeout": 2}) as evaluator:
        result = evaluator.validate("largest", HEAD + "while not extra: pass\n    return 3")
    assert (result.status, result.stages["behavior"].status) == ("failed", "failed")


@pytest.mark.extended
def test_a_whole_server_that_never_starts_is_waited_for_once(warm):
    with Evaluator("example", tasks="server_generation", e2e_config={"execution_timeout": 2}) as evaluator:
        parts = evaluator.validate("server", "import time\nwhile True: time.time()").parts
    assert ["an earlier start" in one.stages["registration"].message for one in parts] == [False, *[True] * 4]
    assert {one.status for one in parts} == {"failed"}


def test_limits_follow_the_original():
    pace = Pace(timeout=30, start=0.05, workflow=0.2)
    pace.note("quick", 0.01, [])
    pace.note("slow", 1.95, [])
    pace.note("retrying", 0.01, [Sent(kind="read", method="GET", url="", route="", status=503)])
    assert [pace.of_a_call(tool) for tool in ("quick", "slow", "retrying", "unknown")] == [6, 25, 30, 30]
    assert [Pace(timeout, 0, 0).limit(0) for timeout in (2, 30, 120)] == [2, 5, 20]


SLOW = """
from fastmcp import FastMCP
from pydantic import TypeAdapter

mcp = FastMCP("s")


@mcp.tool
def sign(x: int, zero: str = "none") -> str:
    "`plus`, `minus`, or else zero."
    for _ in range(60):
        TypeAdapter(dict[str, list[int]]).json_schema()
    return "plus" if x > 0 else "minus" if x < 0 else zero


mcp.run(show_banner=False)
"""


@pytest.mark.extended
def test_the_search_for_a_slow_tool_is_short_repeatable_and_reported(tmp_path, monkeypatch, caplog):
    project = load_project(write_project(tmp_path / "slow", SLOW, [("sign", {"x": 4})]), "slow")
    monkeypatch.setattr("mcpflow.oracle.reference.cached", lambda *given: given[3]())
    caplog.set_level("INFO", "mcpflow")
    chosen = []
    for _ in range(2):
        with Judge(Config()) as judge:
            chosen.append(
                [step.arguments for step, _ in judge.reference(project).expectations("sign").calls_of("sign")]
            )
    assert chosen[0] == chosen[1]
    assert {(one["x"] > 0) - (one["x"] < 0) for one in chosen[0] if type(one.get("x")) is int} == {-1, 0, 1}
    made = [record.args[2] for record in caplog.records if "calls made" in record.msg]
    assert 10 <= max(made) < 500


def test_a_budget_is_spent_only_where_it_finds_something():
    ample, tight = Budget(1000), Budget(100_000)
    for budget in (ample, tight):
        budget.grant(1)
        budget.note("dry", found=False)
        budget.note("dry", found=False)
    assert [ample.allows("dry"), tight.allows("dry"), tight.allows("other")] == [True, False, True]
    spent = 0
    while tight.allows():
        tight.spend()
        spent += 1
    assert spent == 30
    tight.found()
    assert tight.allows()


def test_a_candidate_that_hangs_another_tool_fails(tmp_path, warm):
    server = (
        "import threading\nfrom fastmcp import FastMCP\nmcp, lock = FastMCP('s'), threading.Lock()\n"
        "@mcp.tool\ndef one() -> int:\n    with lock: return 1\n"
        "@mcp.tool\ndef two() -> int:\n    with lock: return 2\nmcp.run()"
    )
    root = write_project(tmp_path / "p", server, [("one", {}), ("two", {}), ("one", {})])
    evaluator = Evaluator(root, e2e_config={"execution_timeout": 1})
    assert evaluator.validate("one", "def one() -> int:\n    lock.acquire(False)\n    return 1").status == "failed"
