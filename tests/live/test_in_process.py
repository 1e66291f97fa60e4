"""The hf provider with a real model."""

import asyncio

import pytest
from support.asking import ask, failure, using

from mcpflow.config import LLMConfig
from mcpflow.providers.protocol import Message, ToolSpec

pytestmark = pytest.mark.live

POEM = [Message("user", "Write a poem about the sea.")]


@pytest.fixture
def settings(live_model):
    return lambda **changes: LLMConfig(provider="hf", model_name=live_model, **changes)


def test_a_question_is_answered_at_no_cost(settings):
    answer = ask(settings(max_tokens=50), [Message("user", "What is the capital of France?")])
    assert "Paris" in answer.reply.text
    assert (answer.reply.truncated, answer.usage.cost) == (False, 0)


def test_samples_differ_and_each_can_be_repeated(settings):
    async def work(client):
        return [(await client.ask(POEM, sample=sample)).reply for sample in (0, 1, 0)]

    first, second, again = using(settings(temperature=1.5, max_tokens=8), work, cache=False)
    assert first == again != second
    assert (first.truncated, first.output_tokens, first.settings_sent["temperature"]) == (True, 8, 1.5)


def test_an_abandoned_reply_stops_being_written(settings):
    async def work(client):
        await client.ask([Message("user", "Say hi.")])
        endless = client.ask([Message("user", "Count from 1 to 5000, one number a line.")])
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(endless, 0.5)
        return await asyncio.wait_for(client.ask([Message("user", "What is the capital of France?")]), 300)

    assert "Paris" in using(settings(max_tokens=8000), work).reply.text


def test_what_the_model_cannot_take_is_explained(settings):
    assert "the model reads at most 8192" in str(failure(settings(), [Message("user", "word " * 9000)]))
    assert "cannot call tools" in str(failure(settings(), tools=[ToolSpec("add", "", {})]))


def test_a_folder_without_a_model_stops_the_run(tmp_path):
    error = failure(LLMConfig(provider="hf", model_name=str(tmp_path)))
    assert "cannot be loaded" in str(error)
    assert error.fatal
