import pytest
from support.calculator import right_model, write_calculator
from support.model_server import KEY, ModelServer

from mcpflow import Evaluator


@pytest.fixture
def project(tmp_path):
    return write_calculator(tmp_path / "calculator")


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    with ModelServer(right_model) as server:
        yield server


@pytest.fixture
def evaluate(project, server, warm):
    """Run the calculator against the model server. Only `syntax` runs, unless a test asks for more."""

    def evaluate(dataset=project, model="openai/test-model", stages=("syntax",), **settings):
        settings["llm_config"] = {"retry_delay": 0, **settings.get("llm_config", {})}
        return Evaluator(dataset, model=model, base_url=server.url, stages=stages, **settings).run()

    return evaluate
