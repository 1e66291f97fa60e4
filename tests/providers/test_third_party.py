"""Providers that plugins hand over."""

import asyncio
import threading

import pytest
from support.asking import ask, ask_many, failure, offering

from mcpflow import ProviderError, Reply
from mcpflow.config import LLMConfig
from mcpflow.errors import ConfigError

pytestmark = pytest.mark.portable

MINE = LLMConfig(provider="mine", model_name="m", api_key="sk-0123456789", retry_delay=0)


def plain(request):
    return Reply(f"{request.settings.model_name}: {request.messages[0].text}")


async def asynchronous(request):
    return plain(request)


@pytest.mark.parametrize("complete", [plain, asynchronous, lambda request: asynchronous(request)])
def test_a_name_and_complete_are_enough(complete):
    assert ask(MINE, plugins=offering(complete)).reply.text == "m: Write add."


def test_plain_functions_run_side_by_side():
    together = threading.Barrier(8)
    answers = ask_many(MINE, 8, plugins=offering(lambda request: Reply(str(together.wait(60)))))
    assert {answer.reply.text for answer in answers} == set("01234567")


@pytest.mark.parametrize("problem", [KeyError("sk-0123456789"), SystemExit(3), StopIteration(), TimeoutError()])
def test_another_exception_names_the_plugin(problem):
    calls = []

    def complete(request):
        calls.append(request)
        raise problem

    message = str(failure(MINE, plugins=offering(complete)))
    assert message.startswith("The provider 'mine' of the plugin 'acme' raised")
    assert type(problem).__name__ in message
    assert "sk-0123456789" not in message
    assert len(calls) == 1


def test_a_plugin_decides_what_is_retried():
    problems = [ProviderError("busy", retryable=True), ProviderError("slow down", rate_limited=True)]

    def complete(request):
        if problems:
            raise problems.pop()
        return Reply("OK")

    assert ask(MINE, plugins=offering(complete)).reply.text == "OK"


@pytest.mark.parametrize(
    ("reply", "fault"),
    [
        ("text", "a str, not an mcpflow.Reply"),
        (Reply(None), "text is a NoneType"),
        (Reply("", input_tokens=None), "token counts"),
        (Reply("", tool_calls=[{"name": "add"}]), "tool_calls"),
        (Reply("", settings_sent={"x": object()}), "JSON cannot hold"),
    ],
)
def test_a_malformed_reply_names_the_plugin(reply, fault):
    message = str(failure(MINE, plugins=offering(lambda request: reply)))
    assert "plugin 'acme' returned" in message
    assert fault in message


def test_the_timeout_holds_for_plugins():
    release = threading.Event()
    settings = LLMConfig(provider="mine", model_name="m", timeout=0.05, retry_attempts=0)
    try:
        for complete in (lambda request: release.wait(), lambda request: asyncio.Event().wait()):
            assert "no reply within 0.05 s" in str(failure(settings, plugins=offering(complete)))
    finally:
        release.set()


def test_each_sample_and_seed_gets_its_own_repeatable_seed():
    plugins = offering(lambda request: Reply(str(request.seed)))

    def seeds(**options):
        return [answer.reply.text for answer in ask_many(MINE, 3, plugins=plugins, **options)]

    assert seeds(cache=False) == seeds()
    assert len({*seeds(), *seeds(seed=1)}) == 6


def test_an_unknown_provider_is_refused_with_a_suggestion():
    with pytest.raises(ConfigError, match=r"no provider 'antropic'\. Did you mean 'anthropic'"):
        ask(LLMConfig(provider="antropic", model_name="m"))
