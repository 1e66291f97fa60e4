"""Calls to a server whose tools misbehave. None may hang, or be blamed on anything but the tool."""

import json
import uuid

import pytest
from support.running import processes_named, project

from mcpflow.errors import ExecutionError
from mcpflow.execution.workspace import Workspace
from mcpflow.wire.server import Conditions, ServerStartError

SERVER = """
import os, random, subprocess, sys, time
from pathlib import Path

from fastmcp import Context, FastMCP

mcp = FastMCP("moods", list_page_size=3)
seen = []


@mcp.tool
def count() -> int:
    seen.append(1)
    return len(seen)


@mcp.tool
def echo(text: str) -> str:
    return text


@mcp.tool
def refuse() -> str:
    raise ValueError("ok")


@mcp.tool
def leave(how: str) -> None:
    {"os": lambda: os._exit(3), "sys": lambda: sys.exit(0), "signal": os.abort}[how]()


@mcp.tool
def hang(marker: str) -> None:
    subprocess.Popen(["sh", "-c", "sleep 60; :", marker], start_new_session=True)
    time.sleep(60)


@mcp.tool
def agreeable():
    class Anything(dict):
        def __eq__(self, other):
            return True

    return Anything(value=1)


@mcp.tool
def circumstances() -> list:
    return [time.time(), random.random()]


@mcp.tool
async def roots(ctx: Context) -> str:
    return str(await ctx.session.list_roots())


if __name__ == "__main__":
    mcp.run()
"""


@pytest.fixture(scope="module")
def runtime(executor, tmp_path_factory):
    return executor.runtime(project(tmp_path_factory.mktemp("a földer with spaces"), SERVER))


@pytest.fixture
def session(runtime):
    with Workspace(runtime) as workspace, workspace.session() as opened:
        yield opened


@pytest.mark.portable
def test_tools_are_listed_from_all_pages_and_called(session):
    assert len(session.list_tools()) == 8
    assert session.call("count", {}).result == {
        "content": [{"type": "text", "text": "1"}],
        "structuredContent": {"result": 1},
        "isError": False,
    }
    long = "né\u2028\n" * 100_000
    assert session.call("echo", {"text": long}).text == long
    assert "gofastmcp" not in session.stderr


def test_errors_and_results_are_judged_by_the_wire(session):
    refused = session.call("refuse", {})
    assert refused.is_error
    assert refused.stderr.endswith("ValueError: ok\n")
    assert session.call("no_such_tool", {}).is_error
    assert session.call("roots", {}).is_error
    assert not session.call("echo", {"text": "0 errors"}).is_error
    assert session.call("agreeable", {}).result["structuredContent"] == {"value": 1}
    assert not session.call("echo", {"text": "quiet"}).stderr
    assert 'raise ValueError("ok")' in session.stderr


@pytest.mark.parametrize(
    ("how", "reason"), [("os", "exited with status 3"), ("sys", "exited with status 0"), ("signal", "by signal 6")]
)
def test_a_tool_that_ends_its_server_fails_with_the_status_and_the_next_call_gets_a_new_one(session, how, reason):
    session.call("count", {})
    assert reason in session.call("leave", {"how": how}).lost
    assert session.call("count", {}).text == "1"


def test_a_tool_that_starts_a_child_and_hangs_leaves_no_process(session):
    marker = uuid.uuid4().hex
    assert session.call("hang", {"marker": marker}, timeout=0.5).lost == "no answer within 0.5 s"
    assert not processes_named(marker)


@pytest.mark.parametrize(
    ("code", "reason", "stderr"),
    [
        (b"raise SystemExit(0)", "the server exited with status 0", ""),
        (b"import missing_package", "the server exited with status 1", "No module named 'missing_package'"),
        (b"pass", "the server exited with status 1", "neither runs a server nor defines one"),
        (b"import time; time.sleep(60)", "no answer within 0.5 s", ""),
    ],
)
def test_a_server_that_does_not_start_is_the_codes_doing(runtime, monkeypatch, code, reason, stderr):
    monkeypatch.setattr(runtime, "startup_seconds", 0.5 if "answer" in reason else 30)
    with Workspace(runtime, {"mcp_server/server.py": code}) as workspace, pytest.raises(ServerStartError) as caught:
        workspace.session()
    assert not isinstance(caught.value, ExecutionError)
    assert caught.value.reason == reason
    assert stderr in caught.value.stderr


def test_a_slow_start_is_not_charged_to_a_call(runtime, tmp_path):
    (tmp_path / "slow.py").write_text("import time; time.sleep(1.5); print('loaded', flush=True)")
    with Workspace(runtime) as workspace, workspace.session(preload=tmp_path / "slow.py") as session:
        assert session.call("count", {}, timeout=1).text == "1"
        assert session.stray_output == "loaded\n"


def test_paced_calls_meet_the_same_time_and_random_numbers(runtime):
    runs = []
    for _ in range(2):
        with Workspace(runtime, conditions=Conditions(clock=1e9, random_seed=5, paced=True)) as workspace:
            session = workspace.session()
            runs.append([json.loads(session.call("circumstances", {}).text) for _ in range(2)])
    assert [number for _, number in runs[0]] == [number for _, number in runs[1]]
    assert runs[0][0][1] != runs[0][1][1]
    assert all(1e9 + 2 <= first[0] < second[0] < 1e9 + 60 and second[0] >= 1e9 + 4 for first, second in runs)
