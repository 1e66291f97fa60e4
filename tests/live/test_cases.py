"""Generating cases and running them end to end, with a real model behind both APIs.

The model is tiny, so these tests hold mcpflow to account for whatever it does, and print what that was.
"""

import json

import pytest
from support.case_servers import case, serving

from mcpflow import cases
from mcpflow.config import Config, LLMConfig
from mcpflow.reports.cases import render_console

pytestmark = [pytest.mark.live, pytest.mark.parametrize("provider", ["openai", "anthropic"])]


@pytest.fixture(scope="module")
def adder():
    from fastmcp import FastMCP

    mcp = FastMCP("adder")

    @mcp.tool
    def add(a: int, b: int) -> int:
        """Add two whole numbers."""
        return a + b

    with serving(mcp.http_app()) as url:
        yield url


def settings(llama_server, provider, max_tokens):
    return Config(llm_config=LLMConfig(**llama_server.llm_config(provider, max_tokens=max_tokens)))


def test_generation(llama_server, adder, provider, tmp_path):
    suite = cases.generate(adder, config=settings(llama_server, provider, 160), count=1, verify=True, output=tmp_path)
    for path in tmp_path.glob("*.json"):
        print(f"\n{provider}: {path.name}: {json.loads(path.read_text())}")
    print(f"{provider}: {suite}")
    assert suite.errors == ()
    assert suite.usage.requests >= 2
    assert suite.usage.output_tokens > 0
    made = suite.cases + suite.for_review
    assert all(one.query for one in made)
    assert len(made) == 1 or "add: 0 usable of the 1 cases" in " ".join(suite.notes)
    if suite.cases:
        assert cases.run(adder, tmp_path).ok


def test_end_to_end(llama_server, adder, provider):
    listed = [case("add", {"a": 17, "b": 25}, "equals:42", query="Use the add tool to add a=17 and b=25.")]
    report = cases.run(adder, listed, config=settings(llama_server, provider, 80), e2e=True, max_turns=3)
    (result,) = report.cases
    print(f"\n{provider}: {result.e2e}\n{render_console(report)}")
    assert result.e2e is not None, result.message
    assert report.usage.output_tokens > 0
    assert result.e2e.right_tool == any(call.tool == "add" for call in result.e2e.calls)
    assert result.passed == (result.e2e.right_arguments and result.e2e.judge == "passed")
