"""Failures through the real SDKs: which are retried, which stop the run, and what the user is told."""

import time
from email.utils import formatdate

import pytest
from support.asking import ask, ask_many, failure
from support.model_server import HANG_UP, Fails, Raw, bad_key, closed_port, rate_limited, spent_quota

from mcpflow.providers.failures import Failure

both_apis = pytest.mark.parametrize("provider", ["openai", "anthropic"])


@both_apis
def test_a_429_waits_as_asked_and_recovers(server, provider):
    times = []
    server.script(lambda _: times.append(time.monotonic()) or rate_limited(0.3))
    server.respond = lambda _: times.append(time.monotonic()) or "OK"
    assert ask(server.settings(provider)).reply.text == "OK"
    first, second = times
    assert second - first >= 0.3


def test_a_wait_beyond_the_cap_stops_the_run(server):
    server.respond = rate_limited(3600)
    error = failure(server.settings())
    assert "a wait of 3600 s" in str(error)
    assert (error.fatal, len(server.requests)) == (True, 1)


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after": "7"}, 7),
        ({"retry-after": "7", "retry-after-ms": "1500"}, 1.5),
        ({"retry-after": "-1"}, 0),
        ({"retry-after": "Wed, 21 Oct 2015 07:28:00 GMT"}, 0),
        ({"retry-after": "nan"}, None),
        ({"retry-after": "soon"}, None),
        ({}, None),
    ],
)
def test_the_forms_of_retry_after(headers, seconds):
    assert Failure.read(429, None, headers).retry_after == seconds


def test_retry_after_as_a_date_ahead():
    headers = {"retry-after": formatdate(time.time() + 1000, usegmt=True)}
    assert 500 < Failure.read(429, None, headers).retry_after <= 1000


@pytest.mark.parametrize(
    ("provider", "response", "explanation"),
    [
        *[(provider, bad_key, "Check the key in llm_config.api_key") for provider in ("openai", "azure", "anthropic")],
        *[(provider, spent_quota, "quota is spent") for provider in ("openai", "anthropic")],
        ("openai", Fails(429, "No.", "project_spend_limit_exceeded"), "quota is spent"),
        ("openai", Fails(429, "No.", type="billing_not_active"), "quota is spent"),
        ("anthropic", Fails(402, "No."), "quota is spent"),
        ("anthropic", Fails(400, "Your credit balance is too low to access the API."), "quota is spent"),
        ("openai", Raw([{"error": {"code": 400, "message": "API key not valid."}}], 400), "valid API key"),
        ("openai", Raw({"error": {"code": 402, "message": "Top up."}}), "quota is spent"),
        ("openai", Fails(403, "No."), "denied access"),
        ("anthropic", Fails(404, "model: nope"), "no such model"),
    ],
)
def test_a_hopeless_failure_is_not_retried_and_stops_the_queue(server, provider, response, explanation):
    server.respond = response
    errors = ask_many(server.settings(provider, concurrency=1), 3)
    assert len(server.requests) == 1
    assert all(error.fatal and explanation in str(error) for error in errors)


@both_apis
def test_only_mcpflow_retries_and_retry_attempts_counts_the_retries(server, provider):
    server.respond = Fails(500, "Oops.", headers={"x-should-retry": "true"})
    error = failure(server.settings(provider, retry_attempts=1))
    assert (len(server.requests), error.fatal) == (2, False)
    assert "Gave up after 2 tries" in str(error)
    assert "Oops." in str(error)


@both_apis
def test_every_passing_failure_is_retried(server, provider):
    troubles = [
        Fails(408),
        Fails(529, type="overloaded_error"),
        Raw("<html>Bad gateway</html>", 502),
        HANG_UP,
        Raw('{"choices": ', headers={"Content-Length": "999"}),
        Raw("<html>Sign in</html>", headers={"Content-Type": "text/html"}),
        Raw('{"choices": [{"mess'),
        Raw(b""),
        Raw("[" * 100_000),
        Raw({"error": {"message": "Upstream failed."}}),
        Raw({"choices": [], "content": None}),
        Raw({"choices": [{"message": {"content": {}}}], "content": ""}),
        Raw({"choices": [{"message": {"content": 5}}], "content": ["text"]}),
        Raw({"choices": [{"message": {"content": "def"}, "finish_reason": "error"}]}),
    ]
    server.script(*troubles)
    assert ask(server.settings(provider, retry_attempts=len(troubles))).reply.text == "OK"
    assert len(server.requests) == len(troubles) + 1


def test_a_web_page_is_explained_in_one_short_printable_line(server):
    server.respond = Raw("<html>\n\x1b[2J" + "Welcome " * 10_000)
    message = str(failure(server.settings(retry_attempts=0)))
    assert "not with a model's reply. Check the base URL" in message
    assert message.isprintable()
    assert len(message) < 1000


def test_a_refused_prompt_fails_alone(server):
    server.script(Fails(400, "The prompt is too long.", "context_length_exceeded"))
    refused, answered = ask_many(server.settings(concurrency=1), 2)
    assert (refused.fatal, answered.reply.text, len(server.requests)) == (False, "OK", 2)


def test_a_server_that_hangs_meets_the_timeout(server):
    server.respond = lambda _: server.closing.wait() and HANG_UP
    assert "no reply within 0.2 s. Raise llm_config.timeout" in str(
        failure(server.settings(timeout=0.2, retry_attempts=0))
    )


@both_apis
def test_an_unreachable_endpoint_stops_the_run_after_one_round_of_retries(server, provider, caplog):
    caplog.set_level("INFO", "mcpflow")
    with closed_port() as url:
        errors = ask_many(server.settings(provider, base_url=url, concurrency=2, retry_attempts=2), 200)
    assert all(error.fatal and "cannot connect to http://127.0.0.1" in str(error) for error in errors)
    assert 2 <= caplog.text.count("Trying again") <= 4
