"""The main job with a real model, through each provider. `pytest -s` shows the verdicts."""

import pytest

from mcpflow import Evaluator, Status
from mcpflow.reports.console import render_console

pytestmark = pytest.mark.live


@pytest.mark.parametrize("provider", ["hf", "openai", "anthropic"])
def test_the_example_is_regenerated(request, live_model, tmp_path, provider):
    if provider == "hf":
        llm_config = {"provider": "hf", "model_name": live_model, "temperature": 0, "max_tokens": 512}
    else:
        llm_config = request.getfixturevalue("llama_server").llm_config(provider)

    report = Evaluator("example", llm_config=llm_config, output=tmp_path).run()

    print(render_console(report))
    assert sorted(tool.name for tool in report.tools) == ["add", "divide", "fetch_data", "multiply", "subtract"]
    # So small a model gets some tools wrong, and which ones may change with the hardware. None may be our own error.
    assert {tool.status for tool in report.tools} <= {Status.PASSED, Status.FAILED}
    assert any(tool.passed for tool in report.tools)
    assert all(tool.usage.input_tokens > 500 and tool.usage.output_tokens > 0 for tool in report.tools)
    if key := llm_config.get("api_key"):
        assert not [file for file in tmp_path.rglob("*") if file.is_file() and key.encode() in file.read_bytes()]


def test_a_wrong_key_stops_the_run_and_scores_nothing(llama_server):
    report = Evaluator("example", llm_config=llama_server.llm_config(api_key="sk-not-the-right-one")).run()
    assert "HTTP 401" in report.runs[0].stopped
    assert report.pass_at_1 is None
