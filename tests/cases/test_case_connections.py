"""Servers that list, answer or misbehave in ways that a plain client would misjudge."""

import itertools
from typing import Annotated

import pytest
from fastmcp import Context, FastMCP
from mcp_types import InputRequiredResult
from pydantic import Field
from support.case_servers import case, serving, statuses
from support.scripted_servers import listing, over_http, scripted

from mcpflow import cases
from mcpflow.errors import ConfigError
from mcpflow.reports.cases import render_console
from mcpflow.servers.http import proxy_for

OBJECT = {"type": "object"}
FINE = 200, {"result": {"content": []}}


def error(code, message):
    return {"error": {"code": code, "message": message}}


@pytest.mark.parametrize("cursor", ["'again'", "str(int(cursor or 0) + 1)", "'b' if cursor == 'a' else 'a'"])
def test_a_cursor_that_leads_nowhere_is_named_and_each_tool_counts_once(cursor):
    suite = cases.generate(scripted(f"serve(lambda cursor: dict(tools=[tool('a'), tool('b')], nextCursor={cursor}))"))
    assert [one.id for one in suite.cases] == ["a_1", "b_1"]
    assert "cursor" in suite.notes[0]


def test_a_malformed_tool_is_named_and_hides_no_other():
    odd = [
        {"name": "untyped", "inputSchema": {}},
        {"name": "hinted", "inputSchema": OBJECT, "annotations": "safe"},
        {"name": "cut", "inputSchema": OBJECT, "description": "\ud83d"},
        {"description": "nameless"},
    ]
    report = cases.run(
        listing({"name": "good", "inputSchema": OBJECT}, *odd), map(case, ("good", "untyped", "hinted", "cut"))
    )
    assert statuses(report) == ["passed"] * 4
    assert [note.split()[2] for note in report.notes] == ["'untyped'", "'hinted'", "'cut'", "None"]


@pytest.mark.parametrize("announces", [True, False])
def test_tools_that_change_after_a_step_are_listed_again(announces):
    server = scripted(f"""
        tools = [tool("sign_in"), tool("pay", "card")]
        def call(name, given):
            if name == "sign_in":
                tools[1:] = [tool("balance"), tool("pay"), dict(tool("close"), annotations={{}})]
                if {announces}:
                    send(method="notifications/tools/list_changed")
            return text(name)
        serve(tools, call)
    """)
    first = [{"toolName": "sign_in"}]
    listed = [case(name, steps=first) for name in ("balance", "pay")]
    listed += [case("close", steps=first, generated="schema"), case("balance")]
    assert statuses(cases.run(server, listed, fresh=True)) == ["passed", "passed", "skipped", "failed"]


def test_a_tool_that_needs_more_of_its_client_gets_no_verdict():
    server = scripted("""
        def call(name, given):
            if name == "checks_first":
                return text("Client does not support sampling", True)
            send(id="q", method="roots/list")
            sys.stdin.readline()
            return text("it went wrong", True) if name == "asks" else text("I managed without")
        task = dict(tool("task"), execution={"taskSupport": "required"})
        serve([tool("asks"), tool("checks_first"), task, tool("manages")], call)
    """)
    listed = [case(name, status=status) for name in ("asks", "checks_first", "task") for status in ("success", "error")]
    report = cases.run(server, [*listed, case("manages")])
    assert statuses(report) == ["error"] * 6 + ["passed"]
    assert "roots/list" in report.cases[0].message


def desk():
    mcp = FastMCP("desk")

    @mcp.tool
    async def choose(room: str, ctx: Context) -> None:
        await ctx.set_state("room", room)

    @mcp.tool
    async def chosen(ctx: Context) -> str:
        return await ctx.get_state("room") or "none"

    @mcp.tool
    async def confirm(ctx: Context) -> str:
        return str(await ctx.elicit("Sure?", bool))

    @mcp.tool
    def later(ctx: Context) -> str | InputRequiredResult:
        return "done" if ctx.request_state else InputRequiredResult(request_state="again")

    @mcp.tool
    def where(region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})]) -> str:
        return region

    @mcp.tool
    def long(size: int) -> str:
        return "x" * size

    @mcp.resource("rooms://{name}")
    def room(name: str) -> str:
        return f'{{"name": "{name}"}}'

    return mcp


@pytest.fixture(scope="module")
def desk_url():
    with serving(desk().http_app()) as url:
        yield url


def test_state_in_a_session_needs_the_legacy_protocol_and_the_report_says_so(desk_url):
    listed = [case("chosen", {}, "equals:attic", steps=[{"toolName": "choose", "input": {"room": "attic"}}])]
    listed.append(case("confirm", status="error"))
    newest = cases.run(desk_url, listed)
    assert (statuses(newest), "--protocol legacy" in newest.notes[0]) == (["failed", "error"], True)
    assert statuses(cases.run(desk_url, listed, protocol="legacy")) == ["passed", "error"]


def test_each_new_session_of_the_newest_protocol_works_as_the_first(desk_url):
    listed = [case("where", {"region": "eu"}, "equals:eu")] * 2 + [case("where", {"region": "eu"}, status="error")]
    listed += [
        case("later", {}, "equals:done"),
        {"resource": "rooms://a", "expect": {"validation_rules": ["length:1"]}},
    ]
    assert statuses(cases.run(desk_url, listed, fresh=True)) == ["passed", "passed", "failed", "passed", "passed"]


def test_a_large_result_comes_over_sse():
    with serving(desk().http_app(transport="sse")) as url:
        assert cases.run(url.replace("/mcp", "/sse"), [case("long", {"size": 700_000}, "length:700000")]).ok


def test_only_an_error_of_the_tool_is_the_error_that_a_case_expects():
    answers = {
        "in_our_words": (200, error(-32603, "Not Found: no such repository")),
        "bad_arguments": (400, error(-32602, "a is required")),
        "crash": (500, error(-32603, "Internal server error")),
        "too_large": (413, error(-32000, "Payload too large")),
        "bad_request": (400, error(-32700, "Parse error")),
        "page": (200, [b"<html>"]),
        "capability": (400, error(-32021, "elicitation is required")),
    }
    with over_http(answers, lambda name, _: answers[name]) as url:
        report = cases.run(url, [case(name, status="error") for name in answers])
    assert statuses(report) == ["passed", "passed", "failed", "failed", "failed", "failed", "error"]


@pytest.mark.parametrize("expired", [(404, []), (400, error(-32000, "Bad Request: No valid session ID provided"))])
def test_an_expired_session_is_opened_again(expired):
    with over_http(["t", "never"], lambda name, session: expired if session == "1" or name == "never" else FINE) as url:
        report = cases.run(url, [case("t"), case("never", status="error")])
    assert (statuses(report), "ended its session" in report.notes[0]) == (["passed", "error"], True)


def test_only_the_proxy_that_applies_is_set_up(monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    monkeypatch.setenv("ALL_PROXY", "socks://127.0.0.1:9/")
    monkeypatch.setenv("HTTPS_PROXY", "127.0.0.1:8")
    monkeypatch.setenv("NO_PROXY", ".inside.invalid, 192.0.2.0/24")
    with over_http(["t"], lambda *_: FINE) as url:
        assert cases.run(url, [case("t")]).ok
    assert proxy_for("http://a.invalid/mcp") == "socks5://127.0.0.1:9/"
    assert proxy_for("https://a.invalid/mcp") == "http://127.0.0.1:8"
    assert {proxy_for(f"http://{host}:80/") for host in ("a.inside.invalid", "192.0.2.7", "localhost", "[::1]")} == {
        None
    }


@pytest.fixture
def low_limits(monkeypatch):
    monkeypatch.setattr("mcpflow.servers.stdio.MAX_FLOOD_BYTES", 2**20)
    monkeypatch.setattr("mcpflow.servers.stdio.MAX_FLOOD_LINES", 5000)
    monkeypatch.setattr("mcpflow.servers.http.MAX_REPLY_BYTES", 2**20)


FLOODS = [
    ("print('y')", "flooded its stdout"),
    ("send(method='notifications/message', params=dict(level='info', data='y'))", "flooded its stdout"),
    ("print('y' * 999, file=sys.stderr)", "flooded its stderr"),
]


@pytest.mark.parametrize(("statement", "message"), FLOODS)
def test_a_flood_is_stopped_and_named(low_limits, statement, message):
    with pytest.raises(ConfigError, match=f"did not start: the server {message}"):
        cases.generate(scripted(f"while True: {statement}"))
    server = scripted(f"""
        def call(name, given):
            while name == "flood": {statement}
            return text("fine")
        serve([tool("flood"), tool("t")], call)
    """)
    report = cases.run(server, [case("flood", status="error"), case("t")])
    assert (statuses(report), message in report.cases[0].message) == (["failed", "passed"], True)


def test_much_logging_over_many_calls_is_no_flood(low_limits):
    server = scripted("""
        def call(name, given):
            print(("y" * 99 + "\\n") * 4000, given["n"], file=sys.stderr, flush=True)
            return text("no", True)
        serve([tool("t")], call)
    """)
    report = cases.run(server, [case("t", {"n": n}) for n in range(8)])
    assert [(one.steps[0].answer, one.stderr.split()[-1]) for one in report.cases] == [
        ("error", str(n)) for n in range(8)
    ]


def test_an_endless_http_answer_is_stopped(low_limits):
    with over_http(["t"], lambda *_: (200, itertools.repeat(b" " * 2**16))) as url:
        assert "flooded its answer" in cases.run(url, [case("t", status="error")]).cases[0].message


def test_a_server_that_never_answers_is_given_up_with_what_it_said(monkeypatch):
    monkeypatch.setattr("mcpflow.servers.client.START_SECONDS", 2)
    with pytest.raises(ConfigError, match=r"no answer within 2 s.*stdin and stdout.*It printed: Listening on 8000"):
        cases.generate(scripted("print('Listening on 8000', flush=True); time.sleep(60)"), timeout=1)


def test_nothing_that_a_server_writes_becomes_a_command_to_a_ci_service():
    log = "print('::error::a\\r::warning::b\\n##vso[task.complete]c', file=sys.stderr, flush=True)"
    server = scripted(f"serve([tool('::notice::t')], lambda *_: ({log}, text('##[error]', True))[1])")
    with pytest.raises(ConfigError) as refusal:
        cases.generate(scripted(log))
    for shown in (render_console(cases.run(server, [case("::notice::t")])), str(refusal.value)):
        assert "::warning::b" in shown
        assert not [
            line for line in shown.splitlines() if line.lstrip().startswith("::") or "##[" in line or "##v" in line
        ]
