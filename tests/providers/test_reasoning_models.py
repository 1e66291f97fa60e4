"""Reasoning models: their settings, the Responses API, their turns with tools, and how their services end a reply."""

import json

import pytest
from support.asking import QUESTION, ask, ask_many, failure, using
from support.model_server import SIGNATURE, Fails, Raw, Says

from mcpflow.errors import ConfigError
from mcpflow.generation.cache import reply_key
from mcpflow.providers.protocol import Message, ToolSpec

ADD = ToolSpec("add", "Add.", {"type": "object"})
every_api = pytest.mark.parametrize(
    ("provider", "api"), [("openai", "chat"), ("azure", "responses"), ("anthropic", "chat")]
)


def completion(finish="stop", usage=None, **message):
    return Raw({"choices": [{"message": {"content": "def add(", **message}, "finish_reason": finish}], "usage": usage})


@pytest.mark.parametrize(
    ("provider", "api", "path", "fields"),
    [
        ("openai", "chat", "/v1/chat/completions", {"reasoning_effort": "high", "max_tokens": 99}),
        ("openai", "responses", "/v1/responses", {"reasoning": {"effort": "high"}, "max_output_tokens": 99}),
        ("anthropic", "chat", "/v1/messages", {"output_config": {"effort": "high"}, "max_tokens": 99}),
    ],
)
def test_settings_go_out_as_each_api_spells_them_and_what_answered_comes_back(server, provider, api, path, fields):
    server.respond = Says("final", reasoning="draft", model="m-2026-01-01")
    settings = server.settings(provider, api=api, reasoning_effort="high", extra_body={"top_k": 20}, max_tokens=99)
    for answer in (ask(settings), ask(settings)):
        reply = answer.reply
        assert reply.settings_sent == {"model": "test-model", "top_k": 20, **fields}
        assert (reply.text, reply.reasoning, reply.model) == ("final", "draft", "m-2026-01-01")
        assert (answer.usage.output_tokens, answer.usage.reasoning_tokens) == (20, 7)
    [request] = server.requests
    assert (request.path, request.texts) == (path, ["Write add."])
    assert request.body.items() >= reply.settings_sent.items()


def test_the_responses_api_stores_nothing_and_its_commentary_is_no_answer(server):
    def says(text, phase):
        return {"type": "message", "phase": phase, "content": [{"type": "output_text", "text": text}]}

    server.script(Raw({"output": [says("final", "final_answer"), says("draft", "commentary")], "status": "completed"}))
    settings = server.settings(api="responses", reasoning_effort="low", extra_body={"reasoning": {"summary": "auto"}})
    reply = ask(settings).reply
    assert (reply.text, reply.reasoning) == ("final", "draft")
    assert (
        server.requests[0].body.items() >= {"store": False, "reasoning": {"summary": "auto", "effort": "low"}}.items()
    )
    server.respond = Says("def", truncated=True)
    assert ask(server.settings(api="responses", max_tokens=9)).reply.truncated


def test_the_cache_key_of_a_released_version_still_holds_and_each_new_setting_changes_it(server):
    def key(**changes):
        settings = server.settings(**changes)
        return reply_key(settings, "https://h/v1", QUESTION, (), sample=0, attempt=0, scope="", seed=None)

    assert key() == "8c3e0dbb8fb933c5e3b93eb01b1fae686bcca4ff7f601f77a4fec051d339a3b9"
    changes = [{}, {"api": "responses"}, {"reasoning_effort": "none"}, *({"extra_body": {"a_key": n}} for n in "xy")]
    assert len({key(**one) for one in changes}) == len(changes)
    assert key(name="other", extra_body={"api_key": "sk-rotated"}) == key()


@pytest.mark.parametrize(
    ("provider", "changes"), [("anthropic", {"api": "responses"}), ("anthropic", {"reasoning_effort": "minimal"})]
)
def test_a_setting_that_the_provider_lacks_is_refused_before_any_request(server, provider, changes):
    with pytest.raises(ConfigError, match=next(iter(changes))):
        ask(server.settings(provider, **changes))
    assert not server.requests


@pytest.mark.parametrize(
    "refusal",
    [Fails(400, "Invalid value.", param="reasoning_effort"), Fails(400, "Unrecognized request argument: top_k")],
)
def test_a_refused_setting_of_the_users_stops_the_run_and_is_never_dropped(server, refusal):
    server.respond = refusal
    errors = ask_many(server.settings(reasoning_effort="max", extra_body={"top_k": 1}, concurrency=1), 3)
    assert (len(server.requests), [error.fatal for error in errors]) == (1, [True] * 3)


def no_tools_while_reasoning(request):
    if request.tool_names and request.body.get("reasoning_effort") != "none":
        message = "Function tools with reasoning_effort are not supported in /v1/chat/completions."
        return Fails(400, message, param="reasoning_effort")
    return "OK"


def test_reasoning_is_turned_off_for_tools_only_if_no_effort_was_chosen(server, caplog):
    server.respond = no_tools_while_reasoning

    async def work(client):
        return [(await client.ask(QUESTION, tools=tools)).reply.settings_sent for tools in ([ADD], [])]

    assert [sent.get("reasoning_effort") for sent in using(server.settings(), work)] == ["none", None]
    assert "api: responses" in caplog.text
    assert "Set api: responses" in str(failure(server.settings(reasoning_effort="high"), tools=[ADD]))


def test_a_model_that_does_not_reason_is_not_asked_for_its_reasoning(server):
    server.script(Fails(400, "Encrypted content is not supported with this model.", param="include"))
    ask(server.settings(api="responses"), tools=[ADD])
    assert ["include" in request.body for request in server.requests] == [True, False]


def second_turn(server, settings):
    """What is sent with the result of the first of a turn's calls, where the turn comes from the cache."""
    ask(settings, tools=[ADD])
    reply = ask(settings, tools=[ADD]).reply
    turn = Message("assistant", reply.text, tool_calls=reply.tool_calls[:1], native=reply.native)
    ask(settings, [*QUESTION, turn, Message("tool", "5", tool_call_id=reply.tool_calls[0].id)], tools=[ADD])
    assert len(server.requests) == 2
    return json.dumps(server.requests[1].messages)


@every_api
def test_a_turn_goes_back_with_its_reasoning_and_without_calls_that_were_not_served(server, provider, api):
    server.script(Says(calls=[("add", {"a": "served"}), ("add", {"a": "dropped"})], reasoning="musing"))
    sent = second_turn(server, server.settings(provider, api=api))
    assert [word in sent for word in ("musing", SIGNATURE, "served", "dropped")] == [True, True, True, False]


def test_a_signature_on_a_call_goes_back_on_it(server):
    call = {"id": "1", "function": {"name": "add"}, "extra_content": {"google": {"thought_signature": SIGNATURE}}}
    server.script(completion("tool_calls", tool_calls=[call]))
    assert (
        json.loads(second_turn(server, server.settings()))[1]["tool_calls"][0]["extra_content"] == call["extra_content"]
    )


def claude(stop, text="def add(", **details):
    return Raw({"content": [{"type": "text", "text": text}], "stop_reason": stop, "stop_details": details})


@pytest.mark.parametrize(
    ("changes", "response", "tries"),
    [
        *(({}, completion(one), 2) for one in ("insufficient_system_resource", "aborted", "network_error")),
        *(({}, completion(one), 1) for one in ("content_filter: RECITATION", "SAFETY", "guardrail_intervened")),
        ({}, Raw({"choices": [{"message": {"content": "def"}, "finish_reason": "stop", "error": {"code": 502}}]}), 2),
        ({"provider": "anthropic"}, claude("refusal"), 1),
        ({"provider": "anthropic"}, claude("refusal", "", category="cyber"), 1),
        ({"provider": "anthropic"}, claude("pause_turn"), 2),
        ({"api": "responses"}, Raw({"output": [], "incomplete_details": {"reason": "content_filter"}}), 1),
        ({"api": "responses"}, Raw({"output": [], "status": "cancelled"}), 2),
    ],
)
def test_a_reply_that_the_service_ended_is_an_error_and_is_not_cached(server, reply_cache, changes, response, tries):
    server.respond = response
    assert not failure(server.settings(retry_attempts=1, **changes)).fatal
    assert (len(server.requests), list(reply_cache.rglob("*.json"))) == (tries, [])


@pytest.mark.parametrize(
    ("finish", "truncated", "doubted"),
    [(None, False, False), ("eos", False, False), ("MAX_TOKENS", True, False), ("gpu_on_fire", False, True)],
)
def test_an_unknown_ending_is_never_held_against_the_model(server, reply_cache, finish, truncated, doubted):
    server.respond = completion(finish)
    answer = ask(server.settings(max_tokens=9))
    assert (answer.reply.truncated, bool(answer.unfair)) == (truncated, doubted)
    assert bool(list(reply_cache.rglob("*.json"))) != doubted


@pytest.mark.parametrize(
    "usage",
    [
        {"completion_tokens": 3100, "total_tokens": 4100, "completion_tokens_details": {"reasoning_tokens": 3000}},
        {"completion_tokens": 100, "total_tokens": 4100, "completion_tokens_details": {"reasoning_tokens": 3000}},
        {"completion_tokens": 100, "total_tokens": 4100},
        {"completion_tokens": 100, "completion_tokens_details": {"reasoning_tokens": 3000}},
    ],
)
def test_reasoning_is_billed_once_wherever_it_is_counted(server, usage):
    server.respond = completion(usage={"prompt_tokens": 1000, **usage})
    used = ask(server.settings(input_price=3, output_price=15)).usage
    assert (used.output_tokens, used.reasoning_tokens, used.cost) == (3100, 3000, pytest.approx(0.0495))


@pytest.mark.parametrize(
    ("response", "outcomes", "requests"),
    [
        (Fails(403, 'It requires moderation. Your input was flagged for "violence"'), ["error", "OK"], 2),
        (Fails(400, "You have reached your specified API usage limits."), ["fatal", "fatal"], 1),
        (Fails(400, "Insufficient Balance"), ["fatal", "fatal"], 1),
        (Fails(402, "Wait a little.", headers={"Retry-After": "0"}), ["OK", "OK"], 3),
        (Fails(402, "Retry after in-flight requests settle."), ["OK", "OK"], 3),
        (Raw([{"error": {"message": "Slow.", "details": [{"retryDelay": "500s"}]}}], 429), ["fatal", "fatal"], 1),
    ],
)
def test_a_failure_is_classed_by_what_it_says_and_not_by_its_status_alone(server, response, outcomes, requests):
    server.script(response)
    got = ask_many(server.settings(concurrency=1), 2)
    named = [("fatal" if one.fatal else "error") if isinstance(one, Exception) else one.reply.text for one in got]
    assert (named, len(server.requests)) == (outcomes, requests)


V1, DATED = "/openai/v1/chat/completions", "/openai/deployments/test-model/chat/completions"


@pytest.mark.parametrize(
    ("given", "version", "path", "sent"),
    [
        ("/openai/responses?api-version=2025-04-01-preview", None, DATED, "2025-04-01-preview"),
        ("/models/chat/completions?api-version=2024-05-01-preview", None, DATED, "2024-05-01-preview"),
        ("/openai/v1/responses", None, V1, None),
        ("/openai/v1/chat/completions?api-version=preview", None, V1, "preview"),
        ("/openai/v1?api-version=2024-10-21", None, V1, None),
        ("/api/projects/mine", None, V1, None),
        ("/", "preview", V1, "preview"),
        ("/openai", "v1", V1, "v1"),
    ],
)
def test_azure_takes_each_address_that_its_portal_gives(server, given, version, path, sent):
    ask(server.settings("azure", base_url=server.root + given, api_version=version))
    assert (server.requests[0].path, server.requests[0].query.get("api-version")) == (path, sent)
