"""Running cases against real servers, over stdio and HTTP."""

import asyncio
import contextlib
import io
import json
import os
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from support.case_servers import BROKEN, SHOP, case, config, plain, serving, shop_app, statuses
from support.model_server import closed_port
from support.projects import write_project

from mcpflow import cases, hookimpl
from mcpflow.errors import ConfigError

PLAIN = config(plain=plain())


def is_running(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False


def all_end(pids):
    deadline = time.monotonic() + 20
    while any(map(is_running, pids)) and time.monotonic() < deadline:
        time.sleep(0.05)
    return not any(map(is_running, pids))


@pytest.mark.parametrize("flags", [(), ("--fragile",)])
def test_an_old_server_with_a_paged_list(flags):
    report = cases.run(config(plain=plain(*flags)), [case("echo", {"text": "Zoë"}, "equals:Zoë"), case("wipe")])
    assert report.ok
    assert report.servers[0].protocol == "2024-11-05"


def test_a_crash_fails_its_case_with_stderr_and_the_next_gets_a_fresh_server():
    listed = [
        case("count"),
        case("count", {}, "equals:2"),
        case("crash", status="error"),
        case("count", {}, "equals:1"),
    ]
    report = cases.run(PLAIN, listed)
    assert statuses(report) == ["passed", "passed", "failed", "passed"]
    assert report.cases[2].message == "the server exited with status 3"
    assert report.cases[2].stderr == "the engine fell out\n"


def test_a_hang_fails_its_case_and_leaves_no_process(tmp_path):
    report = cases.run(
        PLAIN, [case("hang", {"pids": str(tmp_path / "pids")}), case("count", {}, "equals:1")], timeout=3
    )
    assert statuses(report) == ["failed", "passed"]
    assert (report.cases[0].message, report.cases[0].stderr) == ("no answer within 3 s", "waiting for a lock\n")
    assert all_end((tmp_path / "pids").read_text().split())


def test_a_cancelled_run_saves_what_is_done_and_leaves_no_process(tmp_path):
    async def interrupt():
        listed = [case("count"), case("hang", {"pids": str(tmp_path / "pids")})]
        running = asyncio.create_task(cases.arun(PLAIN, listed, output=tmp_path))
        while not (tmp_path / "pids").exists() or not (tmp_path / "pids").read_text():
            await asyncio.sleep(0.02)
        running.cancel()
        with pytest.raises(asyncio.CancelledError):
            await running

    asyncio.run(interrupt())
    saved = cases.load(tmp_path)
    assert (statuses(saved), saved.stopped, saved.ok) == (["passed"], "interrupted after 1 of 2 cases", False)
    assert all_end((tmp_path / "pids").read_text().split())


def test_stray_output_is_named_and_never_hangs():
    report = cases.run(PLAIN, [case("smudge"), case("chatter")])
    assert statuses(report) == ["failed", "passed"]
    assert report.cases[0].message.endswith("working...")
    assert report.notes[0].endswith("a debugging line")


def test_a_protocol_error_is_an_error_but_a_malformed_reply_is_not():
    listed = [case("refuse", {}, "error_type:QuotaExceeded", status="error"), case("garbage", status="error")]
    report = cases.run(PLAIN, listed)
    assert statuses(report) == ["passed", "failed"]
    assert "not valid MCP" in report.cases[1].message


def test_odd_json_gets_a_verdict_at_once(tmp_path):
    report = cases.run(
        PLAIN, [case("chatter", {"half": 1}, "contains:face"), case("chatter", {"nesting": 1})], output=tmp_path
    )
    assert statuses(cases.load(tmp_path)) == ["failed", "failed"]
    assert "half a surrogate pair" in report.cases[0].message
    assert "levels deep" in report.cases[1].message


def test_fresh_gives_each_case_its_own_server():
    assert cases.run(PLAIN, [case("count", {}, "equals:1")] * 2, fresh=True).ok


@pytest.mark.portable
def test_the_blocking_calls_work_in_a_running_loop_with_stderr_replaced(monkeypatch):
    async def notebook():
        return cases.run(PLAIN, cases.generate(PLAIN, tools="echo"))

    monkeypatch.setattr(sys, "stderr", io.StringIO())
    assert statuses(asyncio.run(notebook())) == ["passed"] * 5


def test_a_server_that_does_not_start_shows_its_command_and_stderr():
    program = "import os, sys; sys.exit('cannot log in with ' + os.environ['API_KEY'])"
    entry = {"command": sys.executable, "args": ["-S", "-c", program], "env": {"API_KEY": "hunter2"}}
    with pytest.raises(
        ConfigError, match=r"(?s)exited with status 1.*Program: python.*cannot log in with \[redacted\]"
    ):
        cases.run(config(bad=entry), [case("t")])
    with pytest.raises(ConfigError, match=r"(?s)No such file.*Program: no-such-program$"):
        cases.run(config(bad={"command": "no-such-program", "args": ["--flag"]}), [case("t")])


def test_a_case_whose_tool_is_gone_fails_and_the_others_run():
    listed = [case("ecko"), case("ecko", status="error"), case("count", steps=[{"toolName": "ecko"}]), case("count")]
    report = cases.run(PLAIN, listed)
    assert statuses(report) == ["failed", "failed", "failed", "passed"]
    assert report.cases[0].message == "the server lists no tool 'ecko'. Did you mean 'echo'?"


def test_several_servers(shop_url):
    servers = config(one=plain(), two=plain(), shop={"url": shop_url}, off={"command": "absent", "disabled": True})
    with pytest.raises(ConfigError, match="one and two each have 'count'"):
        cases.run(servers, [case("count")])
    listed = [case("count", {}, "equals:1", server=name) for name in ("one", "two")] + [case("add", {"a": 1, "b": 2})]
    assert cases.run(servers, listed).ok
    suite = cases.generate(servers, tools="count")
    assert [(one.id, one.steps[0].server) for one in suite.cases] == [("one_count_1", "one"), ("two_count_1", "two")]
    assert statuses(cases.run(servers, suite, servers="two")) == ["passed"]


def test_filters():
    listed = [case("count", id="a1"), case("count", id="b1"), case("chatter", id="a2")]
    assert [one.id for one in cases.run(PLAIN, listed, tools="count", ids="a*").cases] == ["a1"]
    with pytest.raises(ConfigError, match="no case with the id 'c1'"):
        cases.run(PLAIN, listed, ids=["a1", "c1"])


def test_generating_calls_no_tool_and_generated_cases_spare_destructive_tools(tmp_path):
    server = config(s=plain(JOURNAL=str(tmp_path / "calls")))
    suite = cases.generate(server, tools="wipe")
    hidden = case("count", generated="schema", steps=[{"toolName": "wipe"}])
    report = cases.run(server, [*suite.cases, hidden])
    assert (statuses(report), report.ok) == (["skipped", "skipped"], False)
    assert len(cases.generate(server, tools="wipe", verify=True).cases) == 1
    assert not (tmp_path / "calls").exists()
    assert cases.run(server, suite, allow_destructive=True).ok
    assert (tmp_path / "calls").read_text() == "wipe\n"


def test_secrets_reach_no_result_even_where_it_is_cut():
    token = 'tok"en-0123456789abcdef'
    listed = [case("leak", {"padding": size}, "equals:0") for size in (0, 3965)] + [
        case("leak", {}, f"contains:{token}")
    ]
    report = cases.run(config(s=plain(API_TOKEN=token, PASS="s3cr3t")), listed)
    assert statuses(report) == ["failed", "failed", "passed"]
    assert report.cases[0].stderr == "logging in with [redacted]\n"
    assert not any(part in report.to_json() for part in ("en-01", "s3cr3t"))


def test_a_server_over_http_with_the_newest_protocol(shop_url):
    opened = {"id": "opened", "toolName": "open_order", "input": {"lines": [{"sku": "TEA-01", "quantity": 2}]}}
    listed = [
        case("count_lines", {"order_id": "${opened.id}"}, "equals:1", steps=[opened]),
        case("word_stats", {"text": "to be"}, "contains_key:first.words.1"),
        case("find", {"q": "coffee", "order": None}, "equals:[]"),
        case("divide", {"a": 1, "b": 0}, "error_type:ZeroDivisionError", status="error"),
    ]
    report = cases.run(shop_url, listed)
    assert statuses(report) == ["passed", "passed", "passed", "error"]
    assert report.servers[0].protocol == "2026-07-28"
    assert cases.run(f"{shop_url}/", cases.generate(shop_url, tools="add")).ok  # the slash brings a redirect


@pytest.fixture(scope="module")
def guarded_url():
    """The shop behind a gateway that wants a token, and that fails on calls to `root` and `price`."""
    shop = shop_app()

    async def gateway(scope, receive, send):
        headers = dict(scope.get("headers", ()))
        status = {b"root": 502, b"price": 429}.get(headers.get(b"mcp-name"))
        if scope["type"] == "http" and headers.get(b"authorization") != b"Bearer right-token":
            status = 401
        if status is None:
            return await shop(scope, receive, send)
        await send({"type": "http.response.start", "status": status, "headers": []})
        await send({"type": "http.response.body", "body": b"no"})

    with serving(gateway) as url:
        yield url


def test_an_http_failure_is_never_the_error_that_a_case_expects(guarded_url, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "right-token")
    server = config(shop={"url": guarded_url, "headers": {"Authorization": "Bearer ${SHOP_TOKEN}"}})
    listed = [case("root", status="error"), case("price", status="error"), case("word_stats", {"text": "right-token"})]
    report = cases.run(server, listed)
    assert statuses(report) == ["failed", "error", "passed"]
    assert report.cases[0].message == "the server answered HTTP 502"
    assert "right-token" not in report.to_json()


def test_an_http_server_that_cannot_be_used_says_why(guarded_url):
    with pytest.raises(ConfigError, match=r"HTTP 401\. Check `headers`"):
        cases.run(guarded_url, [case("add")])
    with closed_port() as url, pytest.raises(ConfigError, match="cannot be reached") as refusal:
        cases.run(f"{url}?key=sesame", [case("add")])
    assert "sesame" not in str(refusal.value)


def test_an_http_server_that_goes_away_fails_its_case_at_once():
    def leave(response, value):
        stack.close()
        return True

    class Plugin:
        @hookimpl
        def mcpflow_rules(self):
            return [SimpleNamespace(name="leave", check=leave)]

    with contextlib.ExitStack() as stack:
        listed = [case("root", {"x": 1}, "leave"), case("root", status="error"), case("root", {"x": 1})]
        report = cases.run(stack.enter_context(serving(shop_app())), listed, plugins=[Plugin()])
    assert statuses(report) == ["passed", "failed", "error"]
    assert "no answer within" not in report.cases[1].message


@pytest.fixture(scope="module")
def shop_suite(shop_url):
    return cases.generate(shop_url)


def test_a_correct_server_passes_its_generated_suite(shop_suite):
    typed = [
        case("divide", {"a": 1, "b": 0}, "error_type:ZeroDivisionError", status="error"),
        case("divide", {"a": 1, "b": 0}, "error_type:ZeroDivisionError", status="error"),
        case("withdraw", {"amount": 1}, "error_type:ToolError", status="error"),
        case("add", {"a": 1}, "error_type:ValidationError", status="error"),
    ]
    report = cases.run(SHOP, [*shop_suite.cases, *typed])
    assert report.tally.failed == 0
    assert report.tally.passed > 60
    refusing = {one.tool for one in report.cases if "refused every input" in one.message and one.status == "error"}
    assert refusing == {"price", "hour_in", "total", "keys_of", "withdraw", "count_lines"}
    assert {one.tool for one in report.cases if not one.passed} == {*refusing, "orders.clear"}


def test_a_broken_server_fails_the_right_cases():
    suite = cases.generate(BROKEN, verify=True)
    assert {one.id for one in suite.for_review} == {
        *(f"misspelt_{end}" for end in ("1", "name-empty", "name-not-ASCII")),
        *(f"always_raises_{end}" for end in ("1", "city-empty", "city-not-ASCII")),
        *(f"mixes_types_{end}" for end in ("1", "count-0", "count-negative")),
        *(f"wrong_output_{end}" for end in ("1", "a-0", "a-negative")),
        *("divides_wrongly_1", "breaks_when_empty_text-empty"),
        *("accepts_anything_n-missing", "accepts_anything_n-wrong-type"),
    }
    assert sum(one.tool == "sound" for one in suite.cases) == 5


def test_a_dataset_runs_on_a_copy_with_its_own_cases(tmp_path):
    server = """
        import os
        from pathlib import Path
        from fastmcp import FastMCP

        mcp = FastMCP("notes")

        @mcp.tool
        def note(text: str) -> int:
            if text == "die":
                os._exit(4)
            with open("notes.txt", "a") as file:
                file.write(text)
            return 12 // len(Path("notes.txt").read_text())

        @mcp.resource("notes://{name}")
        def notes(name: str) -> str:
            return Path(f"{name}.txt").read_text()

        mcp.run()
    """
    listed = [
        case("note", {"text": ""}, "error_type:ZeroDivisionError", status="error"),
        case("note", {"text": "die"}),
        case("note", {"text": "abc"}, "equals:4"),
        {"resource": "notes://notes", "expect": {"validation_rules": ["equals:abc"]}},
        {"resource": "notes://absent"},
    ]
    root = write_project(tmp_path, server, [("note", {"text": "a"})], files={"testcases.json": json.dumps(listed)})
    before = sorted(os.listdir(root))
    report = cases.run(root)
    assert statuses(report) == ["passed", "failed", "passed", "passed", "failed"]
    assert "status 4" in report.cases[1].message
    assert sorted(os.listdir(root)) == before
