"""End to end with a model that wants its thinking back, in each API."""

import json

import pytest
from support.case_servers import case, config, plain
from support.model_server import SIGNATURE, Fails, Says

from mcpflow import cases
from mcpflow.config import Config, override


def thinker(request):
    if not request.tool_names:
        return '<think>{"verdict": "fail"}</think>{"reason": "it greets", "verdict": "pass"}'
    if request.api == "openai" and request.body.get("reasoning_effort") != "none":
        return Fails(400, "Function tools with reasoning_effort are not supported.", param="reasoning_effort")
    if request.texts[-1] == "Say hi.":
        return Says(calls=[("echo", {"text": "hi"})], reasoning="I should echo.")
    return "hi" if SIGNATURE in json.dumps(request.messages) else Fails(400, "The thinking must be passed back.")


@pytest.mark.parametrize(
    "entry", [{"model": "openai/m"}, {"model": "openai/m", "api": "responses"}, {"model": "anthropic/m"}]
)
def test_a_reasoning_model_passes_end_to_end(model, entry):
    model.respond = thinker
    settings = override(Config(), models=[entry | {"base_url": model.url}])
    listed = [case("echo", {"text": "hi"}, query="Say hi.")]
    (result,) = cases.run(config(plain=plain()), listed, e2e=True, config=settings).cases
    assert (result.status, result.message) == ("passed", "")
