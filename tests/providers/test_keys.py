"""Keys are checked before any request, and shown nowhere."""

import json
import traceback

import pytest
from support.asking import ask, failure, installed_plugins
from support.model_server import KEY, Fails, Raw, Says, bad_key, closed_port

from mcpflow.config import LLMConfig
from mcpflow.errors import ConfigError
from mcpflow.generation.client import ModelClient
from mcpflow.providers.protocol import Message

SECRET = "Zq81xW0pLm4n"


def client(**settings):
    return ModelClient(LLMConfig(**{"model_name": "m"} | settings), installed_plugins())


@pytest.mark.parametrize(
    ("settings", "variable"),
    [
        ({"provider": "openai"}, "OPENAI_API_KEY"),
        ({"provider": "openai", "api_key": " "}, "OPENAI_API_KEY"),
        ({"provider": "anthropic"}, "ANTHROPIC_API_KEY"),
        ({"provider": "azure", "base_url": "http://127.0.0.1"}, "AZURE_OPENAI_API_KEY"),
    ],
)
def test_a_missing_key_names_its_variable(settings, variable):
    with pytest.raises(ConfigError, match=f"is missing. Set the environment variable {variable}"):
        client(**settings)


@pytest.mark.parametrize(
    "key",
    ["YOUR_API_KEY_HERE", "your-api-key", "sk-your-openai-key", "<API key>", "sk-...", "api_key_here", "CHANGEME"],
)
def test_a_placeholder_is_named_as_one(key):
    with pytest.raises(ConfigError, match=r"llm_config\.api_key is the placeholder"):
        client(api_key=key, base_url="http://127.0.0.1/v1")


@pytest.mark.parametrize("key", ["sk-1234", "EMPTY", "not-needed", "test-key", "sk-proj-your9Key", "pa$$word", "$2b$x"])
def test_an_odd_key_is_not_taken_for_a_placeholder(key):
    assert client(api_key=key, base_url="http://127.0.0.1/v1").endpoint == "http://127.0.0.1/v1"


@pytest.mark.parametrize(
    ("key", "explanation"),
    [
        ("${UNSET_KEY}", r"uses \$\{UNSET_KEY\}, which is not set"),
        ("${SET_KEY}", r"unexpanded variable \$\{SET_KEY\}"),
        ("$SET_KEY", r"unexpanded variable \$SET_KEY"),
        (f"${{SET_KEY:-{SECRET}}}", "cannot be expanded"),
        (f"{SECRET}\n{SECRET}", "line break"),
        (f"“{SECRET}”", "character that no key has"),
    ],
)
def test_a_key_that_cannot_work_is_explained_and_not_shown(monkeypatch, key, explanation):
    monkeypatch.setenv("SET_KEY", SECRET)
    with pytest.raises(ConfigError, match=explanation) as caught:
        client(api_key=key)
    assert SECRET not in str(caught.value)


@pytest.mark.parametrize("address", ["127.0.0.1:99999", "[::1", "", "127.0.0.1/a b"])
def test_an_unusable_address_is_refused_and_not_shown(address):
    with pytest.raises(ConfigError, match="not a usable address") as caught:
        client(base_url=f"http://me:{SECRET}@{address}")
    assert SECRET not in str(caught.value)


@pytest.mark.parametrize("key", [KEY, "sk-1234"])
def test_a_key_that_an_error_echoes_is_masked(server, key):
    server.respond = bad_key
    shown = "".join(traceback.format_exception(failure(server.settings(api_key=key))))
    assert "provided: [redacted]" in shown
    assert key not in shown


def test_shortening_a_message_leaves_no_part_of_a_key(server):
    server.respond = Fails(400, KEY * 200)
    assert KEY[:4] not in str(failure(server.settings()))


def test_a_keyless_request_that_is_refused_says_that_no_key_is_set(server):
    server.respond = Fails(401, "No.")
    assert "None was sent. Set the environment variable OPENAI_API_KEY" in str(failure(server.settings(api_key=None)))


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
@pytest.mark.parametrize(
    "url", ["http://me:{secret}@{host}/v1", "http://{host}/v1?key={secret}", "http://{host}/sk-{secret}/v1"]
)
def test_no_key_reaches_a_reply_a_log_or_the_cache(server, caplog, reply_cache, provider, url):
    def echo(request):
        return json.dumps([request.path, request.query, request.headers])

    server.script(lambda request: Fails(500, echo(request)), lambda request: Raw(echo(request)))
    server.respond = lambda request: Says(echo(request), calls=[("echo", {"request": echo(request)})])
    caplog.set_level("DEBUG")
    settings = server.settings(provider, base_url=url.format(secret=SECRET, host=server.root.removeprefix("http://")))

    answer = ask(settings, [Message("user", f"The key is {KEY}.")], debug=True)

    [saved] = reply_cache.rglob("*.json")
    credentials = {KEY, SECRET, server.requests[0].key.removeprefix("Basic ")}
    for text in (repr(answer), caplog.text, saved.read_text()):
        assert "[redacted]" in text
        assert not [secret for secret in credentials if secret in text]


def test_the_query_of_a_base_url_is_sent(server):
    ask(server.settings(base_url=f"{server.url}?key={SECRET}&region=eu"))
    assert (server.requests[0].path, server.requests[0].query) == (
        "/v1/chat/completions",
        {"key": SECRET, "region": "eu"},
    )


def test_an_unreachable_address_is_shown_without_its_password(server):
    with closed_port() as url:
        message = str(failure(server.settings(base_url=url.replace("//", "//me:pw@") + "?token=abc", retry_attempts=0)))
    assert f"cannot connect to {url} (" in message


def test_a_stand_in_key_that_is_an_ordinary_word_does_not_corrupt_the_reply(server):
    server.respond = "placeholder = 1"
    assert ask(server.settings(api_key="placeholder")).reply.text == "placeholder = 1"


@pytest.mark.parametrize("debug", [True, False])
def test_debug_logs_requests_and_replies(server, caplog, debug):
    server.respond = "the reply"
    caplog.set_level("DEBUG", "mcpflow")
    ask(server.settings(), debug=debug)
    logged = "".join(record.getMessage() for record in caplog.records if record.levelname == "DEBUG")
    assert ("Write add." in logged, "the reply" in logged) == (debug, debug)
