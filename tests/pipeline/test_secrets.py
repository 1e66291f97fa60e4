"""No secret reaches a model or a result, and masking changes no verdict."""

import json

import pytest
from support.calculator import CALLS, RIGHT, SERVER, write_calculator, write_replies
from support.model_server import KEY
from support.projects import holding, write_project

import mcpflow
from mcpflow import Evaluator
from mcpflow.credentials import credentials_in, is_secret_name
from mcpflow.datasets.project import load_project
from mcpflow.redaction import Redactor

SECRET = "made-up-token-90417"
SIGNING = f"""
from fastmcp import FastMCP

mcp = FastMCP("signing")
TOKEN = "{SECRET}"


@mcp.tool
def double(n: int) -> int:
    '''Return n times the length of TOKEN.'''
    return n * len(TOKEN)


if __name__ == "__main__":
    mcp.run(show_banner=False)
"""


@pytest.mark.parametrize(
    ("name", "value"),
    [("API_TOKEN", SECRET), ("SERVICE_ID", SECRET), ("DATABASE", f"postgresql://app:{SECRET}@127.0.0.1/db")],
)
def test_a_granted_value_in_the_source_reaches_neither_the_model_nor_the_results(
    name, value, server, tmp_path, monkeypatch
):
    monkeypatch.setenv(name, value)
    project = write_project(tmp_path / "p", SIGNING, CALLS[:1])

    def copying_the_constant(request):
        constant = next(line for line in request.text.splitlines() if line.startswith("TOKEN ="))
        return f"```python\ndef double(n: int) -> int:\n    {constant}\n    return len(TOKEN) * n\n```"

    server.respond = copying_the_constant
    settings = {"sandbox": {"env": [name]}, "save_intermediate_results": True}
    with Evaluator(project, model="openai/m", base_url=server.url, output=tmp_path / "out", **settings) as evaluator:
        report = evaluator.run()
        assert SECRET not in evaluator.dry_run().prompts[0].text
    assert (report.tools[0].status, report.workflows[0].status) == ("passed", "passed")
    assert SECRET not in server.requests[0].text
    assert holding(tmp_path / "out", SECRET) == []


def test_the_models_own_key_in_the_source_is_neither_sent_nor_stored(evaluate, server, tmp_path):
    project = write_project(tmp_path / "p", f"{SERVER}\nKEY = {KEY!r}\n", CALLS)
    evaluate(project, output=tmp_path / "out")
    assert KEY not in server.requests[0].text
    assert holding(tmp_path / "out", KEY) == []


@pytest.mark.parametrize("name", ["APP_MODE", "DB_PASSWORD"])
def test_a_reply_that_uses_a_granted_word_passes_and_is_saved_whole(name, project, tmp_path, monkeypatch):
    monkeypatch.setenv(name, "production")
    code = "def double(n: int) -> int:\n    production = n + n\n    return production"
    replies = write_replies(tmp_path / "r.jsonl", ("double", code))
    report = Evaluator(project, replies=replies, sandbox={"env": [name]}).run(tmp_path / "out")
    assert (report.tools[0].status, report.workflows[0].status) == ("passed", "passed")
    assert json.loads((tmp_path / "out" / "replies.jsonl").read_text())["reply"] == code
    assert "production = n + n" in report.workflows[0].modules["mcp_server/server.py"]


def test_a_key_that_is_a_plain_word_does_not_change_a_reply(evaluate, server):
    server.respond = "def double(n):\n    password = n * 2\n    return password"
    report = evaluate(tools="double", llm_config={"api_key": "password"})
    assert (report.tools[0].reply, report.tools[0].stages["syntax"].status) == (server.respond, "passed")


def test_with_no_sandbox_the_callers_secrets_are_masked_and_the_result_says_so(project, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", SECRET)
    code = "def double(n: int) -> int:\n    import os\n    raise ValueError(os.environ['SHOP_TOKEN'])"
    result = Evaluator(project, sandbox={"mode": "off"}).validate("double", code)
    assert "[redacted]" in result.stages["individual"].message
    assert SECRET not in repr(result) + result.stages["individual"].stderr
    assert set(result.protections.values()) == {False}


def test_a_variable_that_is_set_nowhere_is_refused_by_name(evaluate, server):
    with pytest.raises(mcpflow.MCPFlowError, match=r"sandbox\.env lists NEVER_SET"):
        evaluate(sandbox={"env": ["NEVER_SET"]})
    assert not server.requests


def test_one_project_of_several_may_keep_a_variable_to_itself(tmp_path):
    write_calculator(tmp_path / "all" / "a", files={".env": "ONLY_IN_A=1"})
    write_calculator(tmp_path / "all" / "b")
    with Evaluator(tmp_path / "all", sandbox={"env": ["ONLY_IN_A"]}, stages=["syntax"]) as evaluator:
        assert evaluator.validate("double", RIGHT["double"], workflow="b").stages["syntax"].status == "passed"


def test_a_reply_cannot_read_a_key_file_unless_the_project_lists_it(tmp_path, warm):
    project = write_calculator(tmp_path / "calculator", files={"credentials.json": SECRET})
    code = "def double(n: int) -> int:\n    raise ValueError(open('credentials.json').read())"
    replies = write_replies(tmp_path / "r.jsonl", ("double", code))
    report = Evaluator(project, replies=replies, stages=["individual"]).run(tmp_path / "out")
    assert holding(tmp_path / "out", SECRET) == []
    assert "credentials.json" in report.runs[0].notes[0]
    with (project / "pyproject.toml").open("a") as file:
        file.write('[tool.mcpflow]\ninclude = ["./credentials.json"]\n')
    assert SECRET in Evaluator(project).validate("double", code).stages["individual"].message


def test_key_files_are_known_by_name_place_content_or_the_target_of_a_link(tmp_path):
    keys = ["token.json", "data/api_key.txt", "id_rsa", "tls.pem", "tls.key", ".netrc", ".aws/config", "secrets/db"]
    data = ["tokenizer.json", "keywords.csv", "authors.json", "passengers.csv", "auth.py", "signals.txt"]
    files = dict.fromkeys([*keys, *data, ".git/config"], "x") | {"p-1.json": "-----BEGIN PRIVATE KEY-----"}
    root = write_calculator(tmp_path / "p", files=files)
    (root / "settings").symlink_to("token.json")
    (root / "remote").symlink_to(".git/config")
    project = load_project(root, "d")
    assert set(project.withheld) == {*keys, "p-1.json", "settings", "remote"}
    assert set(data) <= set(project.files)


@pytest.mark.parametrize("target", ["private", "private/notes.txt"])
def test_a_link_out_of_the_project_is_refused_by_name_unless_it_is_listed(target, tmp_path):
    (tmp_path / "private").mkdir()
    (tmp_path / "private" / "notes.txt").write_text("mine")
    root = write_calculator(tmp_path / "p")
    (root / "data").symlink_to(tmp_path / target)
    with pytest.raises(mcpflow.MCPFlowError, match=r'data: a link to .*private.* include = \["data"\]'):
        load_project(root, "d")
    with (root / "pyproject.toml").open("a") as file:
        file.write('[tool.mcpflow]\ninclude = ["data"]\n')
    assert load_project(root, "d").files[0].startswith("data")


def test_what_a_secret_is_called():
    secret = ["OPENAI_API_KEY", "apiKey", "PGPASSWORD", "Cookie", "sig", "--access-token", "Authorization", "DB_PASS"]
    assert [name for name in secret if not is_secret_name(name)] == []
    assert [name for name in ["tokenizer", "AUTHOR", "signal", "monkey", "BYPASS"] if is_secret_name(name)] == []


@pytest.mark.parametrize(
    "text",
    [
        "postgresql://app:s3cr3t-pw@db/shop",
        "--url=redis://:s3cr3t-pw@db",
        "Authorization: Bearer s3cr3t-pw",
        "X-Api-Key:s3cr3t-pw",
        "host=db password='s3cr3t-pw' user=app",
        "Server=db;Pwd=s3cr3t-pw;",
        '{"options": {"apiKey": "s3cr3t-pw"}}',
        "https://example.invalid/mcp?sig=s3cr3t-pw&page=2",
    ],
)
def test_the_heart_of_a_credential_is_masked_alone_too(text):
    assert Redactor(credentials_in(text)).text("it said s3cr3t-pw, on db") == "it said [redacted], on db"


def test_a_secret_is_masked_when_escaped_or_cut_short():
    mask = Redactor(['long "quoted" secret'])
    assert mask.text('"long \\"quoted\\" secret" and long "quoted" s… more') == '"[redacted]" and [redacted]… more'
