import json
from pathlib import Path

import pytest
from support.case_servers import config

from mcpflow.cases.sources import Sources
from mcpflow.errors import ConfigError
from mcpflow.servers.targets import FIXTURE, read_target


def written(folder, data):
    (folder / "mcp-config.json").write_text(json.dumps(data))
    return folder / "mcp-config.json"


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([], "not a server configuration"),
        ({"mcpServers": {}}, "names no server"),
        (config(s="python"), "server 's': must be an object"),
        (config(s={}), 'needs either a "command" or a "url"'),
        (config(s={"command": "x", "args": "a b"}), "args must be a list"),
        (config(s={"command": "x", "env": {"A": ["hunter22"]}}), "env.A must be text"),
        (config(s={"command": "x", "env": {"A": "${NOT_SET_ANYWHERE}"}}), "which is not set"),
        (config(s={"command": "x", "cwd": "absent"}), "cwd is not a folder"),
        (config(s={"command": "x", "envFile": "absent"}), "envFile is not a file"),
        (config(s={"command": "x", "env": {"A": "${input:key}"}}), "only an editor can fill in"),
        (config(s={"command": "x", "environment": {"A": "hunter22"}}), "Did you mean 'env'"),
        (config(s={"command": "x", "arg": ["hunter22"]}), "Did you mean 'args'"),
        (config(s={"url": "localhost:80"}), "url must be an address"),
        (config(s={"url": "http://localhost", "headers": {"Key": "hunter22\nx"}}), "one line of ASCII"),
        (config(s={"command": "x"}) | {"numTestsPerTool": 0}, "numTestsPerTool must be"),
        (config(s={"command": "x"}) | {"generationRules": "be brief"}, "generationRules must be"),
    ],
)
def test_a_bad_configuration_names_the_file_and_field_but_no_value(tmp_path, data, message):
    with pytest.raises(ConfigError, match=r"mcp-config\.json") as refusal:
        read_target(written(tmp_path, data))
    assert message in str(refusal.value)
    assert "hunter22" not in str(refusal.value)


def test_what_counts_as_a_secret():
    env = {"LEVEL": "debug", "PIN_KEY": "4711", "DB": "postgres://ada:sesame@db/x", "PYTHONPATH": "/srv/source"}
    target = read_target(config(s={"command": "x", "args": ["--api-key", "abc123"], "env": env}))
    masked = target.redactor.text("debug 4711 sesame abc123 /srv/source")
    assert masked == "debug [redacted] [redacted] [redacted] /srv/source"


def test_a_script_is_found_beside_the_file_and_its_source_is_followed(tmp_path):
    (tmp_path / "tools").mkdir()
    (tmp_path / "serve_it.py").write_text("from tools import sums\n")
    (tmp_path / "tools" / "sums.py").write_text("@mcp.tool(name='plus')\ndef add(a, b):\n    return a + b\n")
    (tmp_path / "private.py").write_text("def plus():\n    return 'not imported'\n")
    target = read_target(written(tmp_path, config(s={"command": "python", "args": ["serve_it.py"]})))
    assert target.servers[0].cwd == tmp_path
    assert Sources(target.servers[0]).of("plus") == (tmp_path / "tools" / "sums.py").read_text()


def test_the_fixture_variable_is_left_for_later(monkeypatch):
    monkeypatch.setenv("fixture", "elsewhere")
    entry = {"command": "x", "args": [f"{FIXTURE}/a.db"], "env": {"HOME": FIXTURE}, "cwd": f"{FIXTURE}/sub"}
    (server,) = read_target(entry).servers
    assert (server.arguments[1], server.env, str(server.cwd)) == (
        "${fixture}/a.db",
        {"HOME": FIXTURE},
        "${fixture}/sub",
    )


def test_a_file_as_an_editor_writes_it(tmp_path):
    (tmp_path / ".vscode").mkdir()
    (tmp_path / ".env").write_text("TOKEN=from-the-file\nMODE=file\n")
    (tmp_path / ".vscode" / "mcp.json").write_text("""{
      // "servers": {},
      "inputs": [{"id": "db-name", "default": "scratch"}], /* asked for once */
      "servers": {"s": {"command": "x", "envFile": ".env", "env": {"MODE": "own"}, "autoApprove": [], "timeout": 9,
        "args": ["${workspaceFolder}${/}data", "${userHome}", "${input:db-name}", "http://a/*b*/,]",],},},
    }""")
    target = read_target(tmp_path / ".vscode" / "mcp.json")
    assert target.servers[0].arguments[1:] == (str(tmp_path / "data"), str(Path.home()), "scratch", "http://a/*b*/,]")
    assert target.servers[0].env == {"TOKEN": "from-the-file", "MODE": "own"}
    assert (target.redactor.text("from-the-file"), target.notes) == ("[redacted]", ())


def test_a_setting_that_has_no_effect_where_it_stands_is_noted():
    entry = {"command": "x", "headers": {"A": "b"}, "parameterValues": {"a": 1}}
    notes = read_target(config(s=entry) | {"env": {"A": "b"}, "num_tests_per_tool": 3}).notes
    assert [note.split(": ")[-1].split()[0] for note in notes] == [
        "env",
        "num_tests_per_tool",
        "headers",
        "parameterValues",
    ]
