"""Models with settings of their own, and the results folder as a whole experiment."""

import asyncio
import json
import shutil
import threading
from pathlib import Path

import pytest
from support.calculator import RIGHT, right_model, tool_asked, write_calculator
from support.model_server import KEY, ModelServer, Says

import mcpflow
from mcpflow import Evaluator, MCPFlowError, StageResult
from mcpflow.cli import main
from mcpflow.locations import bundled_datasets
from mcpflow.pipeline.catalog import read_datasets
from mcpflow.pipeline.provenance import describe_run
from mcpflow.results.records import Responder

OWN_KEY, BODY_KEY = "sk-own-91c4e7d20b5a", "gateway-77aa01bc"
QUICK = {"stages": ["syntax"], "prompt": "context"}


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch, warm):
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")


def kept(report):
    """All that a replay must keep."""
    runs = [(r.model, r.prompt, r.samples, r.provenance.settings, r.provenance.answered_by) for r in report.runs]
    tools = [
        (t.name, t.sample, t.prompt, t.reply, t.usage, t.truncated, t.reasoning, t.stages, t.earlier_attempts)
        for t in report.tools
    ]
    return runs, tools


def test_two_endpoints_run_together_and_a_changed_setting_asks_only_its_model_again(project, server):
    with ModelServer(lambda request: Says(right_model(request), reasoning="hm", model="qwen3-0528")) as own:

        def run(effort):
            entry = {"model": "openai/qwen3", "name": "q", "base_url": own.url, "reasoning_effort": effort}
            shared = {"base_url": server.url, "api_key": OWN_KEY}
            return Evaluator(project, models=["openai/a", entry], llm_config=shared, **QUICK).run()

        run("high")
        plain, named = run("low").runs
    assert [(one.key, "reasoning_effort" in one.body) for one in server.requests] == [(OWN_KEY, False)] * 2
    assert [(one.key, one.body["reasoning_effort"]) for one in own.requests] == [
        ("no-key", effort) for effort in ("high", "high", "low", "low")
    ]
    assert (plain.model, named.model) == ("openai/a", "q")
    settings = {"provider": "openai", "model_name": "qwen3", "base_url": own.url, "reasoning_effort": "low"}
    assert named.provenance.settings == settings
    assert named.provenance.answered_by == (Responder(model="qwen3-0528", fingerprint="fp_1"),)
    tool = named.datasets[0].workflows[0].tools[0]
    assert (tool.reasoning, tool.usage.reasoning_tokens) == ("hm", 7)


def test_a_bad_entry_keeps_the_good_ones_from_being_asked(project, server):
    Path("c.yaml").write_text("models: [openai/a, {model: anthropic/b, api: responses}]")
    assert main(["run", str(project), "--config", "c.yaml", "--base-url", server.url]) == 2
    assert not server.requests


@pytest.fixture
def experiment(project, server, tmp_path, monkeypatch):
    """Two models and two prompts, with a truncated reply and a second attempt. Its inputs are then removed."""

    def model(request):
        if request.model == "cut":
            return Says("def double(", truncated=True)
        return Says(right_model(request) if len(request.texts) > 1 else "Hm.", reasoning="hm")

    server.respond = model
    monkeypatch.setenv("OWN", OWN_KEY)
    inputs = tmp_path / "inputs"
    (inputs / "parts").mkdir(parents=True)
    (inputs / "mine.j2").write_text('{% include "head.j2" %}\n{{ request }}')
    (inputs / "head.j2").write_text("Mine. {{ domain_notes }}")
    (inputs / "parts" / "regenerate_retry.j2").write_text("Again! {{ feedback }}")
    (inputs / "c.yaml").write_text(f"""
        prompts: [signature, mine.j2]
        templates_path: parts
        domain_notes: Whole numbers.
        seed: 5
        stages: [syntax]
        e2e_config: {{max_tool_generation_attempts: 2}}
        llm_config: {{base_url: '{server.url}'}}
        models:
          - {{model: openai/cut, max_tokens: 9}}
          - {{model: openai/m, name: é, base_url: '{server.url}', api_key: '${{OWN}}',
              extra_body: {{token: {BODY_KEY}}}}}
    """)
    report = Evaluator(project, config=inputs / "c.yaml", output="results").run()
    shutil.rmtree(inputs)
    assert [len(tool.earlier_attempts) for tool in report.tools] == [1] * 8
    server.requests.clear()
    return report


def test_one_command_judges_all_runs_again_and_keeps_how_their_replies_came_about(experiment, project, server):
    assert main(["run", "--replies", "results", "--stages", "syntax"]) == 0
    again = mcpflow.load("results")
    from_file = Evaluator(project, replies="results/replies.jsonl", stages=["syntax"]).run()
    assert kept(again) == kept(from_file) == kept(experiment)
    old, new = experiment.runs[0].provenance, again.runs[0].provenance
    assert (new.replay_of, new.seed, new.templates, server.requests) == (old.run_id, 5, old.templates, [])
    (tree,) = Evaluator(replies="results/é--mine", stages=["syntax"]).run().runs
    assert (tree.model, tree.prompt) == ("é", "mine")


def test_the_folders_configuration_repeats_the_experiment_and_holds_no_secret(experiment, server, monkeypatch):
    Evaluator(replies="results", stages=["syntax"], output="replayed").run()
    saved = b"".join(path.read_bytes() for path in Path().rglob("*") if path.is_file())
    assert [secret for secret in (KEY, OWN_KEY, BODY_KEY) if secret.encode() in saved] == []
    Path("templates").mkdir()  # the user's own, which must not be mistaken for it
    with pytest.raises(MCPFlowError, match=r"MCPFLOW_TOKEN.*not set"):
        Evaluator(config="results/config.yaml")
    monkeypatch.setenv("MCPFLOW_TOKEN", BODY_KEY)
    for folder in ("results", "replayed"):
        again = Evaluator(config=f"{folder}/config.yaml").run()
        assert [tool.prompt for tool in again.tools] == [tool.prompt for tool in experiment.tools]
        assert (kept(again)[0], server.requests) == (kept(experiment)[0], [])
        assert [r.provenance.prompt_hash for r in again.runs] == [r.provenance.prompt_hash for r in experiment.runs]
    Evaluator(config="results/config.yaml", cache=False).run()
    sent = {(one.model, one.key, one.body.get("token")) for one in server.requests}
    assert sent == {("cut", KEY, None), ("m", OWN_KEY, BODY_KEY)}


def test_a_replay_that_cannot_start_leaves_what_the_next_try_needs(experiment):
    assert main(["run", "--replies", "results", "--stages", "sintax"]) == 2
    assert not Path("results/overall_summary.json").exists()
    assert main(["run", "--replies", "results", "--stages", "syntax"]) == 0
    assert kept(mcpflow.load("results")) == kept(experiment)


def test_a_folder_does_not_choose_the_sandbox_of_its_replay(evaluate):
    evaluate(output="out", prompt="context", tools="double")
    summary = json.loads(Path("out/overall_summary.json").read_text())
    summary["provenance"]["config"] |= {"sandbox": {"mode": "off"}, "scheduler": "tcp://127.0.0.1:1"}
    Path("out/overall_summary.json").write_text(json.dumps(summary))
    config = Evaluator(replies="out", stages=["syntax"]).run().runs[0].provenance.config
    assert (config["sandbox"]["mode"], config["scheduler"], config["tools"]) == ("auto", None, ["double"])


def test_a_folder_of_the_first_release_is_judged_again():
    folder = shutil.copytree(Path(__file__).parents[1] / "results" / "fixtures" / "schema_1", "old")
    old, new = mcpflow.load(folder), Evaluator("example", replies=folder, stages=["syntax"]).run()
    assert [(t.prompt, t.reply, t.usage) for t in new.tools] == [(t.prompt, t.reply, t.usage) for t in old.tools]


def test_a_folder_that_is_no_experiment_or_has_lost_its_dataset_is_explained(evaluate, project):
    with pytest.raises(MCPFlowError, match="holds no results"):
        Evaluator(project, replies=".").run()
    evaluate(output="out", prompt="context")
    moved = project.rename(project.with_name("moved"))
    with pytest.raises(MCPFlowError, match="Say where it is"):
        Evaluator(replies="out")
    assert len(Evaluator(moved, replies="out", stages=["syntax"]).run().tools) == 2


def test_replies_find_their_tools_however_the_path_is_typed(evaluate, tmp_path):
    inner = write_calculator(tmp_path / "all" / "easy" / "sums")
    (tmp_path / "latest").symlink_to(inner)
    paths = [tmp_path / "all", inner.parent, tmp_path / "latest"]
    for source, other in zip(paths, [*paths[1:], paths[0]], strict=True):
        evaluate(source, output="out", prompt="context")
        again = Evaluator(other, replies="out/replies.jsonl", stages=["syntax"]).run()
        assert (len(again.tools), again.has_errors) == (2, False)


def test_the_suite_has_one_name_and_one_version_however_it_is_reached():
    def described(path):
        config = mcpflow.config.Config(dataset_path=path)
        provenance = describe_run(config, mcpflow.plugins.Plugins(), read_datasets(path))
        return provenance.config["dataset_path"], provenance.suite_version

    name, version = described(Path("suite/easy/dna"))
    assert (name, len(version)) == ("suite/easy/dna", 12)
    assert described(bundled_datasets() / "suite" / "hard" / ".." / "easy") == ("suite/easy", version)
    assert described(Path("example")) == ("example", "")


def test_an_interrupted_run_counts_and_keeps_what_it_bought(project, server):
    judging, asking_again, release = threading.Event(), threading.Event(), threading.Event()

    class Slow:
        name = "slow"

        def check(self, candidate):
            judging.set()
            release.wait(60)
            return StageResult("passed")

    def model(request):
        if tool_asked(request) == "double":
            return RIGHT["double"]
        if request.body["max_tokens"] > 4096:
            asking_again.set()
            server.closing.wait()
        return Says("def", truncated=True)

    class Plugin:
        @mcpflow.hookimpl
        def mcpflow_stages(self):
            return [Slow()]

    async def interrupt():
        run = asyncio.ensure_future(evaluator.arun("out"))
        assert await asyncio.to_thread(lambda: judging.wait(120) and asking_again.wait(120))
        run.cancel()
        await asyncio.wait([run])

    server.respond = model
    options = {"base_url": server.url, "plugins": [Plugin()], "stages": ["slow"], "prompt": "context"}
    evaluator = Evaluator(project, model="openai/m", **options)
    try:
        asyncio.run(interrupt())
    finally:
        release.set()
    tools = mcpflow.load("out").tools
    assert [(t.status, t.reply, t.usage.requests) for t in tools] == [("error", RIGHT["double"], 1), ("error", "", 1)]
    again = Evaluator(replies="out", stages=["syntax"]).run()
    assert [(tool.name, tool.stages["syntax"].status) for tool in again.tools] == [("double", "passed")]
    assert "had stopped early" in " ".join(again.runs[0].notes)
