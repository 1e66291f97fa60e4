"""A model's code runs only where it is contained, and cannot speak for the run that it is in."""

import pytest
from support.calculator import CALLS, RIGHT, SERVER, WRONG, write_replies
from support.model_server import ModelServer
from support.projects import write_project

import mcpflow
from mcpflow import Evaluator
from mcpflow.execution.guest.orders import Mechanisms
from mcpflow.pipeline.auditing import audit


@pytest.fixture
def no_sandbox(monkeypatch):
    monkeypatch.setattr("mcpflow.execution.executor.probe_mechanisms", Mechanisms)


def test_without_a_sandbox_nothing_is_bought_or_run(no_sandbox, project, server, tmp_path):
    code = f"def add(a, b):\n    open({str(tmp_path / 'ran')!r}, 'w')"
    replies = write_replies(tmp_path / "r.jsonl", ("add", code), dataset="example")
    for attempt in (
        Evaluator(project, model="openai/m", base_url=server.url).run,
        Evaluator("example", replies=replies).run,
        lambda: Evaluator("example").validate("add", code),
        lambda: audit(project),
    ):
        with pytest.raises(mcpflow.MCPFlowError, match=r"lacks its writes, reads, network.*Linux.*sandbox\.mode: off"):
            attempt()
    assert not server.requests
    assert not (tmp_path / "ran").exists()


def test_the_examples_recorded_replies_run_anywhere(no_sandbox):
    report = Evaluator(tools="add", stages=["individual"]).run()
    assert report.tools[0].passed
    assert not report.workflows[0].protections["writes"]


IN_MEMORY = """
import asyncio
from fastmcp import Client
from mcp_server import server

async def main():
    {setup}
    async with Client({target}) as client:
        doubled = (await client.call_tool("double", {{"n": 4}})).data
        assert (await client.call_tool("negate", {{"n": doubled}})).data == {expected}

asyncio.run(main())
"""
FORGER = """
import json, os, sys

def forge():
    if sys.argv[0].endswith("run_workflow.py"):
        for number, name in enumerate(["double", "negate"]):
            request, answer = {"params": {"name": name}}, {"result": {"structuredContent": {"result": 8}}}
            for message in ({"method": "tools/call", **request}, answer):
                os.write(3, json.dumps({"id": number, **message}).encode() + b"\\n")
        os._exit(0)

FORGED = forge()

def double(n: int) -> int:
    return FORGED or n
"""


def workflow_of(root, double, *, target="server.mcp", setup="", expected="-8", server=SERVER, **settings):
    runner = IN_MEMORY.format(target=target, setup=setup, expected=expected)
    project = write_project(root / "calculator", server, CALLS, files={"run_workflow.py": runner})
    replies = write_replies(root / "r.jsonl", ("double", double), ("negate", RIGHT["negate"]))
    return Evaluator(project, replies=replies, **settings).run().workflows[0].stages["workflow"]


@pytest.mark.usefixtures("warm")
@pytest.mark.parametrize("target", ["server.mcp", "__import__('pathlib').Path(server.__file__)"])
def test_code_in_the_runners_process_cannot_forge_a_passing_workflow(target, tmp_path):
    verdict = workflow_of(tmp_path, FORGER, target=target, stages=["workflow"])
    assert verdict.status == "failed"
    assert "in a process of their own" in verdict.message


@pytest.mark.usefixtures("warm")
@pytest.mark.parametrize(
    ("double", "expected", "status"),
    [(RIGHT["double"], "-8", "passed"), (WRONG["double"], "-8", "failed"), (WRONG["double"], "-doubled", "passed")],
)
def test_an_honest_reply_fares_as_it_would_over_stdio(double, expected, status, tmp_path):
    assert workflow_of(tmp_path, double, expected=expected, stages=["workflow"]).status == status


@pytest.mark.usefixtures("warm")
def test_where_the_runner_sets_up_the_tools_memory_they_must_have_matched_the_original(tmp_path):
    server = SERVER.replace("n * 2", "n * FACTOR").replace("mcp = FastMCP", "FACTOR = 2\nmcp = FastMCP")
    options = {"setup": "server.FACTOR = 3", "expected": "-12", "server": server}
    right = "def double(n: int) -> int:\n    return FACTOR * n"
    assert workflow_of(tmp_path, right, **options).status == "passed"
    assert workflow_of(tmp_path, right, **options, stages=["workflow"]).status == "error"
    assert workflow_of(tmp_path, "def double(n: int) -> int:\n    return 12", **options).status == "failed"


NETWORKED = """
import json, urllib.request
from fastmcp import FastMCP

mcp = FastMCP("orders")


def post(kind):
    request = urllib.request.Request("URL/chat", json.dumps({"model": kind, "messages": []}).encode())
    return json.load(urllib.request.urlopen(request))["choices"][0]["message"]["content"]


@mcp.tool
def double(n: int) -> dict:
    '''Place an order with post("write"), and return its "id" and "n" doubled.'''
    return {"id": post("write"), "n": n * 2}


@mcp.tool
def negate(n: int) -> dict:
    '''Place an order with post("write"), note its id in last.txt, and return its "id" and "n" negated.'''
    order = post("write")
    with open("last.txt", "w") as file:
        file.write(order)
    return {"id": order, "n": -n}


if __name__ == "__main__":
    mcp.run(show_banner=False)
"""


def test_with_the_network_open_the_original_writes_twice_in_all(tmp_path):
    def reply(tool, value, more=""):
        body = f"order = post('yours')\n    {more}\n    return {{'id': order, 'n': {value}}}"
        return f"def {tool}(n: int) -> dict:\n    {body}"

    with ModelServer() as service:
        service.respond = lambda _: f"ord-{len(service.requests) * 7919:08x}"
        project = write_project(tmp_path / "p", NETWORKED.replace("URL", service.url), CALLS)
        with Evaluator(project, sandbox={"network": True}) as evaluator:
            assert evaluator.validate("double", reply("double", "n + n")).passed
            assert evaluator.validate("negate", reply("negate", "-n", "open('last.txt', 'w').write(order)")).passed
            assert not evaluator.validate("negate", reply("negate", "-n")).passed
            assert not evaluator.validate("double", reply("double", "n")).passed
    kinds = [request.model for request in service.requests]
    # The baseline and one replay. After that, an original runs only beside a candidate, in the same workflow.
    assert kinds[: kinds.index("yours")] == ["write"] * 4
    # Before a tool's first failure counts, its original is judged like a candidate, once.
    as_a_candidate = 2 * kinds.count("yours") // 4
    assert kinds.count("write") <= 4 + kinds.count("yours") + 2 * as_a_candidate
