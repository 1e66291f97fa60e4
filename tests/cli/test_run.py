import json

import pytest
from support.calculator import RIGHT, WRONG, right_model, write_calculator, write_replies
from support.model_server import KEY, ModelServer, bad_key
from support.projects import EXAMPLE, REPOSITORY

import mcpflow
from mcpflow.cli import main


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys, warm):
    monkeypatch.chdir(tmp_path)
    write_calculator(tmp_path / "calculator")

    def cli(*arguments):
        status = main(["run", *map(str, arguments)])
        return status, *capsys.readouterr()

    return cli


def test_the_original_evaluations_configuration_runs_with_only_its_key_and_url_changed(cli, tmp_path):
    originals = "\n\n".join(path.read_text() for path in sorted(EXAMPLE.glob("mcp_server/tools/*.py")))
    seed = (REPOSITORY / "tests/config/fixtures/seed-config.yaml").read_text()
    with ModelServer(f"```python\n{originals}\n```") as server:
        (tmp_path / "config.yaml").write_text(
            seed.replace("YOUR_API_KEY_HERE", KEY).replace("http://localhost:4000/v1", server.url)
        )
        status, out, _ = cli("--config", "config.yaml")
    assert (status, len(server.requests)) == (0, 5)
    assert "Tools that passed registration: 5" in out
    assert "skipped" in out.lower()
    assert json.loads((tmp_path / "results/example/summary.json").read_text())["individual_success_rate"] is None


def test_flags_override_the_file(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    (tmp_path / "c.yaml").write_text("dataset_path: nowhere\noutput_path: a\nsamples: 9\nllm_config: {model_name: old}")
    with ModelServer(right_model) as server:
        flags = [
            "--model",
            "openai/new",
            "--base-url",
            server.url,
            "--output",
            "b",
            "--samples",
            2,
            "--stages",
            "syntax",
        ]
        assert cli("calculator", "--config", "c.yaml", *flags)[0] == 0
        assert [request.model for request in server.requests] == ["new"] * 4
        assert "4" in next(line for line in cli("calculator", *flags)[1].splitlines() if "cache" in line)
        cli("calculator", *flags, "--no-cache")
        assert len(server.requests) == 8
        assert "Return twice n" in cli("calculator", *flags, "--no-cache", "--dry-run")[1]
        assert len(server.requests) == 8
        server.respond = bad_key
        status, out, err = cli("calculator", *flags, "--no-cache")
    assert (status, KEY in out + err) == (3, False)
    assert not (tmp_path / "a").exists()
    assert len(list((tmp_path / "b").rglob("overall_summary.json"))) == 4, "earlier runs are archived"


@pytest.mark.parametrize(("flags", "status"), [([], 0), (["--fail-under", 0.5], 0), (["--fail-under", 0.51], 1)])
def test_a_finished_run_exits_0_unless_it_is_under_the_threshold(cli, tmp_path, flags, status):
    replies = write_replies(tmp_path / "r.jsonl", ("double", RIGHT["double"]), ("negate", WRONG["negate"]))
    assert cli("calculator", "--replies", replies, *flags)[0] == status
    assert mcpflow.load("results").pass_at_1 == 0.5


def test_a_threshold_is_not_met_by_measuring_nothing(cli, tmp_path):
    replies = write_replies(tmp_path / "r.jsonl", *RIGHT.items())
    status, _, err = cli("calculator", "--replies", replies, "--stages", "syntax", "--fail-under", 0)
    assert (status, "not measured" in err) == (1, True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nowhere"], "nowhere"),
        (["--config", "missing.yaml"], "missing.yaml: no such file"),
        (["--replies", "missing.jsonl"], "missing.jsonl: no such file"),
        (["--model", "openai/gpt-4o"], "OPENAI_API_KEY"),
        (["--model", "opnai/gpt-4o"], "Did you mean 'openai'"),
        (["--model", "openai/x", "--replies", "r.jsonl"], "not both"),
        (["--config", REPOSITORY / "tests/config/fixtures/seed-config.yaml"], "placeholder"),
        (["--samples", "0"], "at least 1"),
        (["--samples", "many"], "many"),
        (["--fail-under", "80"], "from 0 to 1"),
        (["--prompt", "signatur"], "signature"),
        (["--output", "calculator/workflow.json"], "workflow.json"),
        (["--modle", "x"], "--model"),
    ],
)
def test_bad_input_exits_2_with_one_message_and_writes_nothing(cli, tmp_path, arguments, message):
    status, out, err = cli(*arguments)
    assert (status, out) == (2, "")
    assert message in err
    assert not (tmp_path / "results").exists()
