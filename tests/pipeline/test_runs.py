import asyncio
import io
import sys

import cattrs
import pytest
from support.calculator import RIGHT, WRONG, right_model, tool_asked, write_replies
from support.model_server import Says, bad_key, spent_quota

import mcpflow
from mcpflow import Evaluator


def test_no_prompt_holds_a_body_and_nothing_is_written_unasked(evaluate, server, project, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = sorted(tmp_path.rglob("*"))
    report = evaluate(stages=None, prompt=["default", "signature"])
    assert len(server.requests) == 4
    assert not [request for request in server.requests if "in_secret" in request.text]
    assert [workflow.status for workflow in report.workflows] == ["passed"] * 2
    assert all(tool.passed and tool.usage.input_tokens >= 100 for tool in report.tools)
    assert sorted(tmp_path.rglob("*")) == before
    assert cattrs.structure(cattrs.unstructure(report.tools[0]), mcpflow.ToolResult) == report.tools[0]


def test_a_matrix_gets_one_tree_for_each_model_and_prompt(evaluate, server, tmp_path):
    report = evaluate(
        model=["openai/a", "anthropic/b"], prompt=["default", "signature"], samples=2, output=tmp_path / "out"
    )
    assert [(run.model, run.prompt, run.samples) for run in report.runs] == [
        (model, prompt, 2) for model in ("openai/a", "anthropic/b") for prompt in ("default", "signature")
    ]
    assert len(server.requests) == 16
    assert len(list((tmp_path / "out").glob("**/calculator/summary.json"))) == 4
    assert mcpflow.load(tmp_path / "out") == report


def test_samples_come_back_from_the_cache_until_a_setting_changes(evaluate, server):
    settings = {"stages": ["behavior"], "samples": 3, "e2e_config": {"max_tool_generation": 1}}
    server.script(WRONG["double"], RIGHT["double"], WRONG["double"])
    first, second = evaluate(**settings), evaluate(**settings)
    assert first.pass_at_1 == second.pass_at_1 == pytest.approx(1 / 3)
    assert (len(server.requests), sum(tool.usage.cached_replies for tool in second.tools)) == (3, 3)
    assert evaluate(**settings, llm_config={"temperature": 0.9}).pass_at_1 == 1
    assert len(server.requests) == 6


def test_a_retry_is_found_in_the_cache_though_its_feedback_differs(evaluate, server):
    server.script("import uuid\ndef double(n: int) -> int:\n    raise ValueError(uuid.uuid4())")
    settings = {"max_tool_generation_attempts": 2, "max_tool_generation": 1, "error_handling_strategy": "retry"}
    for _ in range(2):
        assert evaluate(stages=["individual"], e2e_config=settings).tools[0].passed
    assert len(server.requests) == 2


def test_a_truncated_reply_fails_though_it_compiles(evaluate, server):
    server.respond = lambda request: Says(right_model(request), truncated=True)
    tool = evaluate().tools[0]
    assert (tool.status, tool.truncated) == ("failed", True)
    assert "max_tokens" in tool.stages["syntax"].message


@pytest.mark.parametrize("refusal", [bad_key, spent_quota])
def test_a_refused_key_or_quota_stops_the_run_unscored_and_resumable(evaluate, server, refusal):
    settings = {"stages": ["individual", "workflow"], "e2e_config": {"allow_parallel_execution": False}}
    server.respond = lambda request: refusal if tool_asked(request) == "negate" else right_model
    report = evaluate(samples=2, **settings)
    assert [tool.status for tool in report.tools] == ["passed", "error"]
    assert (report.workflows[0].status, report.pass_at_1, len(server.requests)) == ("error", 1, 2)
    assert report.stopped

    server.respond = right_model
    assert evaluate(**settings).workflows[0].status == "passed"
    assert len(server.requests) == 3


def test_one_models_refusal_does_not_stop_another(evaluate, server):
    server.respond = lambda request: bad_key if request.model == "refused" else right_model
    refused, working = evaluate(model=["openai/refused", "openai/working"]).runs
    assert (bool(refused.stopped), bool(working.stopped)) == (True, False)


@pytest.mark.portable
def test_sync_methods_work_inside_an_event_loop_as_in_a_notebook(project, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "stderr", io.StringIO())
    replies = write_replies(tmp_path / "r.jsonl", *RIGHT.items())

    async def cell():
        with Evaluator(project, replies=replies, stages=["individual"]) as evaluator:
            return evaluator.run(), await evaluator.arun(), evaluator.validate("double", RIGHT["double"])

    blocking, awaited, single = asyncio.run(cell())
    assert blocking.tools == awaited.tools
    assert blocking.tools[0] == single
    assert single.passed


def test_a_dry_run_asks_nothing_and_knows_the_cache(evaluate, project, server):
    prices = {"input_price": 1e6, "output_price": 0}
    evaluate(llm_config=prices)
    plan = Evaluator(project, model="openai/test-model", base_url=server.url, samples=3, llm_config=prices).dry_run()
    (estimate,) = plan.models
    assert (estimate.requests, estimate.cached, len(server.requests)) == (4, 2, 2)
    assert estimate.cost == pytest.approx(estimate.input_tokens)
    assert all(any(request.texts[-1] in prompt.text for prompt in plan.prompts) for request in server.requests)
