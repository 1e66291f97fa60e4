"""A workflow's calls are recorded however it reaches its server."""

import textwrap

import pytest
from support.running import config, project

from mcpflow.execution.executor import Executor
from mcpflow.execution.workspace import Workspace

SERVER = """
import os, sys

from fastmcp import FastMCP

mcp = FastMCP("sums")


@mcp.tool
def add(a: int, b: int) -> int:
    return a + b


@mcp.tool
def surroundings() -> dict:
    names = ("GRANTED_KEY", "GRANTED_IN_FILE", "NOT_GRANTED", "FROM_RUNNER")
    return {"argv": sys.argv[1:], **{name: os.environ.get(name) for name in names}}


if __name__ == "__main__":
    mcp.run()
"""
ADD = ("add", {"a": 1, "b": 2})


def runner(body):
    head = "import asyncio, os, subprocess, sys\nfrom pathlib import Path\nfrom fastmcp import Client\n"
    head += "from fastmcp.client.transports import *\nasync def main():\n"
    return head + textwrap.indent(textwrap.dedent(body), "    ") + "\nasyncio.run(main())\n"


def calling(target):
    return runner(f"async with Client({target}) as client:\n    print((await client.call_tool(*{ADD!r})).data)")


def run(executor, folder, files=None, server=SERVER, changes=None, **options):
    runtime = executor.runtime(project(folder, server, [ADD], files=files))
    with Workspace(runtime, changes or {}) as workspace:
        return runtime, workspace.run_workflow(**options)


def answers(outcome):
    assert outcome.exit_status == 0, outcome.stderr
    return [(call.tool, call.text) for call in outcome.calls]


LAUNCHES = {
    "a path": calling("Path('mcp_server/server.py')"),
    "python -m": calling("StdioTransport('python3', ['-u', '-m', 'mcp_server.server'])"),
    "uv run": calling("StdioTransport('uv', ['run', '--directory', 'mcp_server', '--with', 'fastmcp', 'server.py'])"),
    "a config": calling("{'mcpServers': {'sums': {'command': 'python', 'args': ['mcp_server/server.py']}}}"),
    "in memory": "from mcp_server.server import mcp\n" + calling("mcp"),
    "the SDK": runner("""
        from mcp import ClientSession, StdioServerParameters, stdio_client
        parameters = StdioServerParameters(command=sys.executable, args=["mcp_server/server.py"])
        async with stdio_client(parameters) as streams, ClientSession(*streams) as session:
            await session.initialize()
            print((await session.call_tool("add", {"a": 1, "b": 2})).content[0].text)
    """),
    "by hand": runner("""
        import json
        server = subprocess.Popen([sys.executable, "mcp_server/server.py"], stdin=-1, stdout=-1, text=True)
        hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "a", "version": "1"}}
        for method, params in [("initialize", hello), ("tools/call", {"name": "add", "arguments": {"a": 1, "b": 2}})]:
            message = {"jsonrpc": "2.0", "id": method, "method": method, "params": params}
            print(json.dumps(message), file=server.stdin, flush=True)
            reply = json.loads(server.stdout.readline())
        print(reply["result"]["content"][0]["text"])
        server.kill()
        server.wait()
    """),
}
SLOW_LAUNCHES = {
    "a shell": calling("StdioTransport('sh', ['-c', 'cd mcp_server && exec python server.py'])"),
    "fastmcp run": calling("StdioTransport('fastmcp', ['run', 'mcp_server/server.py'])"),
    "HTTP": runner("""
        import socket
        start = "from mcp_server.server import mcp; mcp.run('http', host='127.0.0.1', port=8123)"
        server = subprocess.Popen([sys.executable, "-c", start], stdout=subprocess.DEVNULL)
        while socket.socket().connect_ex(("127.0.0.1", 8123)):
            await asyncio.sleep(0.1)
        async with Client("http://127.0.0.1:8123/mcp") as client:
            print((await client.call_tool("add", {"a": 1, "b": 2})).data)
    """),
}


@pytest.mark.parametrize("how", [*LAUNCHES, *(pytest.param(how, marks=pytest.mark.extended) for how in SLOW_LAUNCHES)])
def test_calls_are_recorded_and_a_session_gives_the_same(executor, tmp_path, how):
    runtime, outcome = run(executor, tmp_path, {"run_workflow.py": (LAUNCHES | SLOW_LAUNCHES)[how]})
    assert answers(outcome) == [("add", "3")]
    assert (outcome.stdout, outcome.calls[0].arguments) == ("3\n", ADD[1])
    with Workspace(runtime) as workspace:
        assert workspace.session().call(*ADD).result == outcome.calls[0].result


def test_concurrent_calls_and_servers_are_paired_with_their_own_replies(executor, tmp_path):
    body = """
        async with Client(Path("mcp_server/server.py")) as one, Client(Path("mcp_server/server.py")) as two:
            await asyncio.gather(*((one, two)[n % 2].call_tool("add", {"a": n, "b": 100}) for n in range(8)))
    """
    _, outcome = run(executor, tmp_path, {"run_workflow.py": runner(body)})
    assert {call.arguments["a"]: call.text for call in outcome.calls} == {n: str(n + 100) for n in range(8)}


def test_granted_variables_and_the_runners_own_reach_the_server(executor, tmp_path, monkeypatch):
    monkeypatch.setenv("GRANTED_KEY", "from the caller")
    granted = config(sandbox={"env": ("GRANTED_KEY", "GRANTED_IN_FILE")})
    monkeypatch.setattr(executor, "_config", granted)
    body = """
        print(os.environ["GRANTED_KEY"], os.environ.get("NOT_GRANTED"), os.path.exists(".env"))
        transport = PythonStdioTransport("mcp_server/server.py", args=["--fast"], env={"FROM_RUNNER": os.getcwd()})
        async with Client(transport) as client:
            await client.call_tool("surroundings")
    """
    files = {"run_workflow.py": runner(body), ".env": "GRANTED_KEY=no\nGRANTED_IN_FILE='from the file'\nNOT_GRANTED=x"}
    runtime, outcome = run(executor, tmp_path, files)
    expected = {"argv": ["--fast"], "GRANTED_KEY": "from the caller", "GRANTED_IN_FILE": "from the file"}
    assert outcome.stdout == "from the caller None False\n"
    assert outcome.calls[0].result["structuredContent"].items() >= {**expected, "NOT_GRANTED": None}.items()
    assert runtime.redactor.text("from the file") == "[redacted]"
    with Workspace(runtime) as workspace:
        seen = workspace.session().call("surroundings", {}).result["structuredContent"]
    assert seen == {**expected, "NOT_GRANTED": None, "FROM_RUNNER": str(workspace.root)}


def with_add(statement):
    return SERVER.replace("return a + b", f"{statement}\n    return a + b")


@pytest.mark.parametrize(("statement", "status"), [("os._exit(3)", 3), ("sys.exit(0)", 0)])
def test_a_tool_that_ends_its_server_is_a_lost_call(executor, tmp_path, statement, status):
    _, outcome = run(executor, tmp_path, server=with_add(statement))
    assert outcome.exit_status == 1
    assert [call.lost for call in outcome.calls] == [f"the server exited with status {status}"]


def test_a_workflow_that_hangs_is_stopped(executor, tmp_path):
    _, outcome = run(executor, tmp_path, server=with_add("import time; time.sleep(60)"), timeout=1)
    assert (outcome.exit_status, outcome.stopped) == (None, "it ran longer than 1 s")
    assert outcome.calls[0].lost == outcome.stopped


@pytest.mark.parametrize(("charged", "stopped"), [(False, ""), (True, "it ran longer than 0.5 s")])
def test_a_runners_own_start_is_charged_only_on_request(executor, tmp_path, charged, stopped):
    slow = {"run_workflow.py": b"import time; time.sleep(1.5)"}
    _, outcome = run(executor, tmp_path, changes=slow, timeout=0.5, charge_start=charged)
    assert outcome.stopped == stopped


def test_a_server_cannot_reach_its_workflow_or_the_records(executor, tmp_path):
    tampering = """
    import contextlib, glob
    reached = []
    for path in glob.glob("/proc/[0-9]*/mem") + [f"/proc/{pid}/fd/3" for pid in (1, 2, os.getppid())]:
        if not path.startswith(f"/proc/{os.getpid()}/"):
            with contextlib.suppress(OSError):
                reached.append(os.open(path, os.O_WRONLY | os.O_NONBLOCK))
    assert not reached
    """
    runtime, outcome = run(executor, tmp_path, server=with_add("pass" + tampering))
    if not runtime.protections["reads"]:
        pytest.skip("this machine has no sandbox")
    assert answers(outcome) == [("add", "3")]


def test_a_file_left_open_is_flushed_at_exit(executor, tmp_path):
    runtime = executor.runtime(project(tmp_path, SERVER + "\n", [ADD]))
    code = ("log = open('log.txt', 'w'); log.write('kept')\n" + SERVER).encode()
    with Workspace(runtime, {"mcp_server/server.py": code}) as workspace:
        workspace.run_workflow()
        assert workspace.changed_files() == {"log.txt": b"kept"}


@pytest.mark.parametrize("how", ["a path", pytest.param("in memory", marks=pytest.mark.extended)])
def test_plain_subprocesses_give_the_same_results(executor, tmp_path, how):
    files = {
        "run_workflow.py": LAUNCHES[how].replace(
            "print(", "await client.call_tool('add', raise_on_error=False); print("
        )
    }
    with Executor(config(warm_workers=False)) as plain:
        outcomes = [run(one, tmp_path, files)[1] for one in (executor, plain)]
    warm, cold = (
        (one.exit_status, one.stdout, [(c.tool, c.arguments, c.result) for c in one.calls]) for one in outcomes
    )
    assert warm == cold
    assert [call.is_error for call in outcomes[1].calls] == [True, False]


STRICT = """
import os

os.environ["FASTMCP_STRICT_INPUT_VALIDATION"] = "true"
from fastmcp import FastMCP

mcp = FastMCP("strict")

@mcp.tool
def double(n: int) -> int:
    return 2 * n

if __name__ == "__main__":
    mcp.run(transport="http")
"""


def test_a_variable_of_fastmcp_that_the_project_sets_takes_effect(executor, tmp_path):
    runtime = executor.runtime(project(tmp_path, STRICT))
    with Workspace(runtime) as workspace, workspace.session() as session:
        assert [session.call("double", {"n": n}).is_error for n in (1, "1")] == [False, True]
