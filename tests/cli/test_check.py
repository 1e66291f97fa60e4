"""`mcpflow check`."""

import pytest
from support.model_server import KEY, Fails, ModelServer, Says, bad_key, closed_port

from mcpflow.cli import main
from mcpflow.execution import sandbox


@pytest.fixture
def server():
    with ModelServer() as server:
        yield server


@pytest.fixture
def check(capsys, tmp_path):
    """Run the command. Whatever becomes of the model, the protections are listed."""

    def check(*arguments, config=None):
        if config:
            (tmp_path / "config.yaml").write_text(config)
            arguments += ("--config", str(tmp_path / "config.yaml"))
        status = main(["check", *arguments])
        shown = "".join(capsys.readouterr())
        assert all(f" {name}: {meaning}" in shown for name, meaning in sandbox.PROTECTIONS.items())
        return status, shown

    return check


def test_with_no_model_it_says_so(check):
    status, shown = check()
    assert status == 0
    assert "No model is configured" in shown
    assert "✓ variables" in shown


def test_each_check_really_asks_the_model(check, server):
    server.respond = Says("OK\x1b[2J", input_tokens=1000, output_tokens=100)
    for _ in range(2):
        status, shown = check("--model", "openai/gpt-4o", "--base-url", server.url)
    assert (status, len(server.requests)) == (0, 2)
    assert f"✓ Connection OK ({server.url})" in shown
    assert "Cost: $0.003500" in shown
    assert "\x1b" not in shown


def test_a_bad_key_is_explained_and_not_shown(check, server):
    server.respond = bad_key
    status, shown = check(config=f"llm_config: {{model_name: m, api_key: {KEY}, base_url: '{server.url}'}}")
    assert status == 3
    assert "Check the key in llm_config.api_key" in shown
    assert KEY not in shown


def test_a_placeholder_key_is_bad_input(check, server):
    status, shown = check(config=f"llm_config: {{model_name: m, api_key: YOUR_API_KEY_HERE, base_url: '{server.url}'}}")
    assert (status, server.requests) == (2, [])
    assert "is the placeholder" in shown


def test_a_server_that_is_not_running(check):
    with closed_port() as url:
        status, shown = check("--model", "openai/m", "--base-url", url)
    assert status == 3
    assert f"cannot connect to {url}" in shown


def test_one_failing_model_does_not_hide_the_next(check, server):
    server.script(Fails(500))
    status, shown = check("--model", "openai/a", "--model", "openai/b", "--base-url", server.url)
    assert (status, [request.model for request in server.requests]) == (3, ["a", "b"])
    assert "✗ openai/a" in shown
    assert "✓ Connection OK" in shown


@pytest.mark.parametrize(
    ("mode", "expected", "words"),
    [
        ("auto", 2, "lacks its writes, reads, network protections"),
        ("require", 2, "network, signals"),
        ("off", 0, "is off"),
    ],
)
def test_a_missing_protection_is_named(check, monkeypatch, mode, expected, words):
    monkeypatch.setattr(sandbox, "probe_mechanisms", sandbox.Mechanisms)
    status, shown = check(config=f"sandbox: {{mode: {mode}}}")
    assert status == expected
    assert "✗ network" in shown
    assert words in shown
