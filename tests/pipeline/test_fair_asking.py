"""The model is not blamed for our limits or its server's, and the cache answers only for the model that it heard."""

import importlib.machinery
import sys
import types

import pytest
from support.calculator import RIGHT, tool_asked
from support.model_server import Fails, Says

import mcpflow


def needs_room(tokens, most=10**6):
    def respond(request):
        if request.body["max_tokens"] > most:
            return Fails(400, f"max_tokens is too large: at most {most}")
        enough = request.body["max_tokens"] >= tokens
        return Says(RIGHT[tool_asked(request)]) if enough else Says("", truncated=True, output_tokens=4096)

    return respond


def limits(server):
    return [request.body["max_tokens"] for request in server.requests]


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_a_reply_cut_off_by_the_default_limit_is_asked_for_once_more(provider, evaluate, server):
    server.respond = needs_room(10_000, most=20_000)
    for _ in range(2):
        (tool,) = evaluate(model=f"{provider}/m", tools="double").tools
        assert (tool.stages["syntax"].status, tool.truncated, tool.usage.output_tokens) == ("passed", False, 4116)
    assert limits(server) == [4096, 32_768, 16_384]


@pytest.mark.parametrize(
    ("settings", "most", "status", "asked"),
    [
        ({"max_tokens": 4096}, 10**6, "failed", [4096]),
        ({}, 10**6, "failed", [4096, 32_768]),
        ({}, 5000, "error", [4096, 32_768, 16_384, 8192]),
    ],
)
def test_a_reply_that_never_ends(settings, most, status, asked, evaluate, server):
    server.respond = needs_room(10**6, most)
    assert evaluate(tools="double", llm_config=settings).tools[0].status == status
    assert limits(server) == asked


def test_a_prompt_that_the_server_cut_short_fails_nobody(evaluate, server):
    server.respond = lambda request: Says(RIGHT["double"] if tool_asked(request) == "double" else "?", input_tokens=20)
    report = evaluate(domain_notes="Mind the rounding. " * 150, stages=["individual"])
    assert [tool.status for tool in report.tools] == ["passed", "error"]
    assert "counted 20 tokens" in report.tools[1].error
    assert "cut their prompts short" in report.runs[0].notes[0]


@pytest.mark.parametrize(
    ("before", "after", "asked_again"),
    [
        ([{"id": "small.gguf"}], [{"id": "large.gguf"}], True),
        ([{"id": "any", "root": "/a"}, {"id": "lora"}], [{"id": "any", "root": "/b"}, {"id": "lora"}], True),
        ([{"id": "any", "meta": {"size": 1}}], [{"id": "any", "meta": {"size": 2}}], True),
        ([{"id": "any", "created": 1}], [{"id": "any", "created": 2}, {"id": "other"}], False),
        (None, [{"id": "any"}], False),
        ([{"id": "small.gguf"}], "not a list, as from a server that is starting", False),
    ],
)
def test_the_cache_follows_the_model_that_the_server_lists(before, after, asked_again, evaluate, server):
    for server.listing in (before, after):
        evaluate(model="openai/any", tools="double")
    assert len(server.requests) == 1 + asked_again


def test_no_cache_saves_what_it_paid_for(evaluate, server):
    evaluate(tools="double")
    server.respond = "the newer reply"
    evaluate(tools="double", cache=False)
    assert (evaluate(tools="double").tools[0].reply, len(server.requests)) == ("the newer reply", 2)


def test_several_greedy_samples_are_refused(project, monkeypatch):
    for name in ("torch", "transformers"):
        monkeypatch.setitem(
            sys.modules, name, types.SimpleNamespace(__spec__=importlib.machinery.ModuleSpec(name, None))
        )
    with pytest.raises(mcpflow.MCPFlowError, match=r"decodes greedily.*temperature above 0"):
        mcpflow.Evaluator(project, model="hf/any", samples=2, llm_config={"temperature": 0}).run()
