"""The HTTP adapters against a server that nobody scripted."""

import asyncio

import pytest

from mcpflow import ProviderError
from mcpflow.config import LLMConfig
from mcpflow.generation.client import ModelClient
from mcpflow.plugins import Plugins
from mcpflow.providers.protocol import Message

pytestmark = [pytest.mark.live, pytest.mark.parametrize("provider", ["openai", "anthropic"])]


def ask(llm_config, question):
    async def main():
        async with ModelClient(LLMConfig(**llm_config), Plugins()) as client:
            return (await client.ask([Message("system", "Be brief."), Message("user", question)])).reply

    return asyncio.run(main())


def test_a_question_is_answered(llama_server, provider):
    reply = ask(llama_server.llm_config(provider), "What is the capital of France?")
    assert "Paris" in reply.text
    assert not reply.truncated
    assert reply.input_tokens > reply.output_tokens > 0


def test_a_reply_that_meets_the_token_limit_is_flagged(llama_server, provider):
    reply = ask(llama_server.llm_config(provider, max_tokens=3), "Name the planets of the solar system.")
    assert (reply.truncated, reply.output_tokens) == (True, 3)


def test_a_wrong_key_is_a_fatal_401(llama_server, provider):
    with pytest.raises(ProviderError, match=r"wants a valid API key \(HTTP 401\)") as caught:
        ask(llama_server.llm_config(provider, api_key="sk-not-the-right-one"), "Hello")
    assert caught.value.fatal
