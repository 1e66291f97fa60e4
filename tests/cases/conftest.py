import pytest
from support.case_servers import serving, shop_app
from support.model_server import KEY, ModelServer


@pytest.fixture(scope="session")
def shop_url():
    with serving(shop_app()) as url:
        yield url


@pytest.fixture
def model(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    with ModelServer() as server:
        yield server
