"""A key goes only where its owner meant it to."""

import pytest
from support.asking import ask, failure
from support.model_server import KEY, ModelServer, Raw, bad_key

from mcpflow.config import load_config, override
from mcpflow.credentials import is_exposed

PROVIDERS = pytest.mark.parametrize("provider", ["openai", "anthropic"])


@pytest.fixture
def server():
    with ModelServer() as server:
        yield server


@pytest.fixture
def elsewhere(server, monkeypatch):
    """Makes the loopback server count as another machine's."""
    for module in ("providers.keys", "config.reading"):
        monkeypatch.setattr(f"mcpflow.{module}.is_exposed", lambda url: url.startswith(server.root), raising=False)


def model(tmp_path, provider, text, **flags):
    (tmp_path / "c.yaml").write_text(f"llm_config: {{provider: {provider}, model_name: m, {text}}}")
    return override(load_config(tmp_path / "c.yaml"), **flags).chosen_models()[0]


@PROVIDERS
def test_a_files_key_stays_with_its_address(provider, server, tmp_path):
    with ModelServer() as other:
        text = f"api_key: {KEY}, base_url: '{server.url}'"
        ask(model(tmp_path, provider, text, base_url=other.url))
        ask(model(tmp_path, provider, text, llm_config={"base_url": other.url}), sample=1)
        ask(model(tmp_path, provider, text, base_url=f"{server.root}/other/v1"))
    assert [KEY in str(request.headers) for request in (*other.requests, *server.requests)] == [False, False, True]


@PROVIDERS
def test_only_a_key_given_with_the_address_crosses_a_network_in_the_clear(
    provider, server, elsewhere, tmp_path, monkeypatch
):
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"):
        monkeypatch.setenv(name, KEY)
    server.respond = bad_key
    assert "never sent over plain HTTP" in str(failure(model(tmp_path, provider, "", base_url=server.url)))
    failure(model(tmp_path, provider, f"api_key: {KEY}", base_url=server.url))
    monkeypatch.setenv(f"{provider.upper()}_BASE_URL", server.url)
    failure(model(tmp_path, provider, f"api_key: {KEY}"))
    failure(model(tmp_path, provider, f"api_key: {KEY}, base_url: '{server.url}'"))
    assert [KEY in str(request.headers) for request in server.requests] == [False, False, False, True]


@PROVIDERS
def test_a_key_follows_no_redirect(provider, server):
    with ModelServer() as other:
        server.respond = lambda request: Raw("", 307, {"Location": other.root + request.path})
        assert "give the final address" in str(failure(server.settings(provider)))
    assert not other.requests


def test_which_addresses_are_exposed():
    safe = ["https://example.invalid", "http://localhost:1/v1", "http://127.0.0.2", "http://[::1]:1", "http://0.0.0.0"]
    exposed = ["http://192.0.2.1:8000", "http://gpu-box/v1", "http://localhost.example.invalid", "http://localhost@a"]
    assert [url for url in (*safe, *exposed) if is_exposed(url)] == exposed
