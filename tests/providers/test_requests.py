"""What each adapter sends, and what it reads from a reply."""

import subprocess
import sys
import threading

import pytest
from support.asking import QUESTION, ask, ask_many, failure, using
from support.model_server import KEY, Fails, Raw, Says

from mcpflow.errors import ConfigError
from mcpflow.providers.protocol import Message, ToolCall, ToolSpec
from mcpflow.source.extraction import MAX_REPLY_CHARS

both_apis = pytest.mark.parametrize("provider", ["openai", "anthropic"])
SEARCH = ToolSpec("search", "Find a note.", {"type": "object", "properties": {"q": {"type": "string"}}})


def completion(message, finish="stop", **more):
    return Raw({"choices": [{"message": message, "finish_reason": finish}], **more})


@pytest.mark.parametrize(
    ("provider", "path", "limit"),
    [
        pytest.param("openai", "/v1/chat/completions", "max_tokens", marks=pytest.mark.portable),
        ("azure", "/v1/chat/completions", "max_completion_tokens"),
        ("anthropic", "/v1/messages", "max_tokens"),
    ],
)
def test_the_settings_and_the_conversation_arrive(server, provider, path, limit):
    server.respond = Says("déf ✓", input_tokens=11, output_tokens=7)
    messages = [Message("system", "Be brief."), Message("user", "Grüße"), Message("assistant", "?"), *QUESTION]

    answer = ask(server.settings(provider, temperature=0.0, max_tokens=99), messages)

    [request] = server.requests
    assert (request.path, request.key) == (path, KEY)
    assert request.texts == ["Be brief.", "Grüße", "?", "Write add."]
    sent = {name: value for name, value in request.body.items() if name not in ("messages", "system")}
    assert sent == answer.reply.settings_sent == {"model": "test-model", limit: 99, "temperature": 0.0}
    assert (answer.reply.text, answer.reply.truncated) == ("déf ✓", False)
    assert (answer.usage.requests, answer.usage.input_tokens, answer.usage.output_tokens) == (1, 11, 7)


@both_apis
def test_an_unset_temperature_is_not_sent_and_a_keyless_server_works(server, provider):
    assert ask(server.settings(provider, api_key=None)).reply.text == "OK"
    assert "temperature" not in server.requests[0].body


@pytest.mark.parametrize(
    ("provider", "given", "path"),
    [
        ("openai", "/v1/chat/completions", "/v1/chat/completions"),
        ("anthropic", "", "/v1/messages"),
        ("anthropic", "/gateway/v1/", "/gateway/v1/messages"),
        ("azure", "/", "/openai/v1/chat/completions"),
        ("azure", "/openai/v1/", "/openai/v1/chat/completions"),
    ],
)
def test_a_base_url_may_be_written_in_any_usual_way(server, provider, given, path):
    ask(server.settings(provider, base_url=server.root + given))
    assert server.requests[0].path == path


@pytest.mark.parametrize(
    ("given", "version"),
    [("", "2025-04-01"), ("/openai/deployments/other/chat/completions?api-version=2025-04-01", None)],
)
def test_azure_with_a_version_puts_the_deployment_in_the_path(server, given, version):
    ask(server.settings("azure", base_url=server.root + given, api_version=version))
    [request] = server.requests
    assert request.path == "/openai/deployments/test-model/chat/completions"
    assert (request.query, request.headers["api-key"]) == ({"api-version": "2025-04-01"}, KEY)


@pytest.mark.parametrize(
    ("provider", "key_variable", "url_variable"),
    [
        ("openai", "OPENAI_API_KEY", "OPENAI_BASE_URL"),
        ("azure", "AZURE_OPENAI_API_KEY", "AZURE_OPENAI_ENDPOINT"),
        ("anthropic", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"),
    ],
)
def test_the_usual_variables_give_the_key_and_the_address(server, monkeypatch, provider, key_variable, url_variable):
    monkeypatch.setenv(key_variable, "sk-from-the-environment\n")
    monkeypatch.setenv(url_variable, server.url)
    ask(server.settings(provider, api_key=None, base_url=None))
    assert server.requests[0].key == "sk-from-the-environment"


def test_azure_needs_an_endpoint(server):
    with pytest.raises(ConfigError, match="AZURE_OPENAI_ENDPOINT"):
        ask(server.settings("azure", base_url=None))


@both_apis
def test_a_reply_cut_off_at_the_token_limit_is_flagged(server, provider):
    server.respond = Says("def add(a,", truncated=True)
    reply = ask(server.settings(provider)).reply
    assert (reply.text, reply.truncated) == ("def add(a,", True)


@pytest.mark.parametrize(
    ("message", "text"),
    [
        ({"content": "final", "reasoning_content": "draft"}, "final"),
        ({"content": None, "reasoning": "draft"}, ""),
        ({"content": [{"type": "thinking", "thinking": "draft"}, {"type": "text", "text": "final"}]}, "final"),
        ({"content": None, "refusal": "I cannot help."}, "I cannot help."),
        ({"content": "half \ud83d pair"}, "half ? pair"),
    ],
)
def test_only_the_answer_of_a_chat_completion_is_the_reply(server, message, text):
    server.respond = completion(message, usage=None)
    assert ask(server.settings()).reply.text == text


def test_anthropic_text_blocks_are_joined_and_cached_tokens_counted(server):
    blocks = [{"type": "thinking", "thinking": "draft"}, {"type": "text", "text": "a"}, {"type": "text", "text": "b"}]
    usage = {"input_tokens": 5, "cache_read_input_tokens": 100, "cache_creation_input_tokens": None, "output_tokens": 9}
    server.respond = Raw({"content": blocks, "stop_reason": "end_turn", "usage": usage})
    reply = ask(server.settings("anthropic")).reply
    assert (reply.text, reply.input_tokens, reply.cache_read_tokens, reply.output_tokens) == ("ab", 105, 100, 9)


def test_an_anthropic_refusal_is_the_models_reply(server):
    server.respond = Raw({"content": [], "stop_reason": "refusal", "stop_details": {"explanation": "Declined."}})
    assert ask(server.settings("anthropic")).reply.text == "Declined."


def test_a_content_filter_is_not_the_models_doing(server):
    server.respond = completion({"content": "def add("}, "content_filter")
    error = failure(server.settings("azure"))
    assert "content filter" in str(error)
    assert (error.fatal, len(server.requests)) == (False, 1)


def test_anthropic_is_told_which_part_to_cache_and_gets_no_blank_turn(server):
    messages = [Message("user", "shared own", shared_prefix=7), Message("assistant", " "), Message("user", "Again.")]
    ask(server.settings("anthropic", max_tokens=64_000), messages)
    first, blank, _ = server.requests[0].body["messages"]
    assert first["content"] == [
        {"type": "text", "text": "shared ", "cache_control": {"type": "ephemeral"}},
        {"type": "text", "text": "own"},
    ]
    assert blank["content"].strip()


def test_an_overlong_reply_is_cut_and_an_enormous_response_refused(server):
    server.script("x" * (MAX_REPLY_CHARS + 500), Raw(b" " * (17 * 2**20)))
    assert len(ask(server.settings()).reply.text) == MAX_REPLY_CHARS + 1
    assert "larger than the limit of 16 MiB" in str(failure(server.settings(), sample=1))
    assert len(server.requests) == 2


def converse(server, provider):
    """The model calls a tool twice, and is given a result and an error."""
    server.script(Says("Looking.", calls=[("search", {"q": "a"}), ("search", {"q": "b"})]))

    async def work(client):
        reply = (await client.ask(QUESTION, tools=[SEARCH])).reply
        assert [(call.name, call.arguments) for call in reply.tool_calls] == [("search", {"q": q}) for q in "ab"]
        first, second = (call.id for call in reply.tool_calls)
        messages = [
            *QUESTION,
            Message("assistant", reply.text, tool_calls=reply.tool_calls),
            Message("tool", "found", tool_call_id=first),
            Message("tool", "boom", tool_call_id=second, is_error=True),
        ]
        await client.ask(messages, tools=[SEARCH])

    using(server.settings(provider), work)
    return server.requests[1].body


def test_tool_calling_through_the_openai_api(server):
    body = converse(server, "openai")
    function = {"name": "search", "description": "Find a note.", "parameters": SEARCH.input_schema}
    assert body["tools"] == [{"type": "function", "function": function}]
    _, assistant, *results = body["messages"]
    assert assistant["tool_calls"][1]["function"] == {"name": "search", "arguments": '{"q": "b"}'}
    assert results == [
        {"role": "tool", "tool_call_id": "call_1_0", "content": "found"},
        {"role": "tool", "tool_call_id": "call_1_1", "content": "Error: boom"},
    ]


def test_tool_calling_through_the_anthropic_api(server):
    body = converse(server, "anthropic")
    assert body["tools"] == [{"name": "search", "description": "Find a note.", "input_schema": SEARCH.input_schema}]
    _, assistant, results = body["messages"]
    assert assistant["content"][2] == {"type": "tool_use", "id": "call_1_1", "name": "search", "input": {"q": "b"}}
    assert results["content"] == [
        {"type": "tool_result", "tool_use_id": "call_1_0", "content": "found", "is_error": False},
        {"type": "tool_result", "tool_use_id": "call_1_1", "content": "boom", "is_error": True},
    ]


def test_arguments_that_are_not_an_object_are_none(server):
    server.respond = Says(calls=[("search", text) for text in ('{"q": ', "[1]", "[" * 100_000, "")])
    calls = ask(server.settings(), tools=[SEARCH]).reply.tool_calls
    assert [call.arguments for call in calls] == [None, None, None, {}]


def test_a_tool_name_that_the_api_would_refuse_travels_under_another(server):
    names = ["files.read", "files_read", "x" * 100]
    server.respond = lambda request: Says(calls=[(name, {}) for name in request.tool_names])
    earlier = Message("assistant", "", tool_calls=(ToolCall("1", "files.read", {}),))

    reply = ask(server.settings(), [*QUESTION, earlier], tools=[ToolSpec(name, "", {}) for name in names]).reply

    [request] = server.requests
    assert len({name for name in request.tool_names if name.isidentifier() and len(name) <= 64}) == 3
    assert request.body["messages"][1]["tool_calls"][0]["function"]["name"] == request.tool_names[0]
    assert [call.name for call in reply.tool_calls] == names


def reasoning_model(request):
    if "max_tokens" in request.body:
        message = "Unsupported parameter: 'max_tokens' is not supported. Use 'max_completion_tokens' instead."
        return Fails(400, message, "unsupported_parameter", param="max_tokens")
    if "temperature" in request.body:
        return Fails(400, "Only the default (1) is possible.", "unsupported_value", param="temperature")
    return "OK"


def test_refused_settings_are_adapted_once_and_recorded(server, caplog):
    server.respond = reasoning_model

    async def work(client):
        for sample in range(3):
            await client.ask(QUESTION, sample=sample)
        return client.settings_sent

    settings = server.settings(temperature=0.2, retry_attempts=0)
    assert using(settings, work) == {"model": "test-model", "max_completion_tokens": 4096}
    assert len(server.requests) == 2 + 3
    assert caplog.text.count("refuses a temperature") == 1
    assert using(settings, work) == {"model": "test-model", "max_completion_tokens": 4096}, "also from the cache"


def test_concurrent_requests_that_all_meet_the_refusal_all_recover(server):
    together = threading.Barrier(4)
    server.respond = reasoning_model
    server.script(*[lambda request: (together.wait(60), reasoning_model(request))[1]] * 4)
    answers = ask_many(server.settings(temperature=0.2, retry_attempts=0), 4)
    assert [answer.reply.settings_sent for answer in answers] == [
        {"model": "test-model", "max_completion_tokens": 4096}
    ] * 4


@pytest.mark.parametrize(
    ("provider", "message", "sent"),
    [
        ("azure", "Unrecognized request argument supplied: max_completion_tokens", {"max_tokens", "temperature"}),
        ("anthropic", "`temperature` is deprecated for this model.", {"max_tokens"}),
        ("openai", "UnsupportedParamsError: these models don't support temperature=0.2", {"max_tokens"}),
    ],
)
def test_a_refusal_in_words_alone_is_understood(server, provider, message, sent):
    server.script(Fails(400, message))
    reply = ask(server.settings(provider, temperature=0.2)).reply
    assert set(reply.settings_sent) == set(server.requests[1].body) - {"messages"} == {"model", *sent}


@pytest.mark.parametrize(
    ("response", "requests"),
    [
        (Fails(400, "max_tokens is too large: 4096. This model supports at most 2048.", param="max_tokens"), 1),
        (Fails(400, "temperature: must be between 0 and 1"), 1),
        (Fails(400, "Unsupported: neither max_tokens nor max_completion_tokens."), 2),
    ],
)
def test_what_cannot_be_adapted_is_reported(server, response, requests):
    server.respond = response
    assert response.message in str(failure(server.settings(temperature=1.5)))
    assert len(server.requests) == requests


def test_no_sdk_is_loaded_before_a_request_is_needed():
    code = (
        "import sys; from mcpflow.generation.client import *\n"
        "for name in 'openai', 'azure', 'anthropic':\n"
        "    settings = LLMConfig(provider=name, model_name='m', api_key='k', base_url='http://127.0.0.1')\n"
        "    ModelClient(settings, Plugins())\n"
        "print(*{'openai', 'anthropic', 'httpx2', 'genai_prices', 'torch', 'fastmcp'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "\n"
