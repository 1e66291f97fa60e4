"""Each key of the configuration changes what a run does."""

import json
import logging
import platform
import threading

import pytest
from support.calculator import CALLS, RAISING, RIGHT, SERVER, WRONG, right_model, tool_asked
from support.model_server import KEY, Fails, Says
from support.projects import write_project

import mcpflow


def test_llm_settings_reach_the_request_and_the_provenance(evaluate, server):
    settings = {"api_key": "sk-from-the-file", "temperature": 0.3, "max_tokens": 77}
    (run,) = evaluate(llm_config=settings, framework_version="1.0.0", evaluation_id="trial", seed=0).runs
    request = server.requests[0]
    assert (request.key, request.model, request.body["temperature"]) == ("sk-from-the-file", "test-model", 0.3)
    assert 77 in (request.body.get("max_tokens"), request.body.get("max_completion_tokens"))
    provenance = run.provenance
    assert (provenance.framework_version, provenance.evaluation_id) == ("1.0.0", "trial")
    assert provenance.settings_sent["temperature"] == 0.3
    assert provenance.prompt_hash
    assert "sk-from-the-file" not in repr(provenance)


def test_retry_attempts_counts_retries_after_the_first_request(evaluate, server):
    server.respond = lambda request: Fails(500) if tool_asked(request) == "double" else right_model(request)
    double, negate = evaluate(llm_config={"retry_attempts": 2}).tools
    assert len(server.requests) == 3 + 1
    assert (double.status, negate.stages["syntax"].status) == ("error", "passed")


def test_timeout_ends_a_request(evaluate, server):
    server.respond = lambda _: server.closing.wait() and ""
    report = evaluate(llm_config={"timeout": 0.2, "retry_attempts": 0})
    assert {tool.status for tool in report.tools} == {"error"}


def test_execution_timeout_ends_a_tool(evaluate, server):
    server.respond = "import time\ndef double(n: int) -> int:\n    time.sleep(20)\n    return 2 * n"
    (tool,) = evaluate(stages=["individual"], e2e_config={"execution_timeout": 3, "max_tool_generation": 1}).tools
    assert tool.status == "failed"
    assert "3 s" in tool.stages["individual"].message


def test_max_tool_generation_names_what_it_leaves_out(evaluate, server):
    (workflow,) = evaluate(e2e_config={"max_tool_generation": 1}).workflows
    assert [tool.name for tool in workflow.tools] == ["double"]
    assert "max_tool_generation" in workflow.left_out["negate"]
    assert len(server.requests) == 1


def test_another_attempt_follows_only_a_reply_with_no_usable_code(evaluate, server):
    server.script("I would rather not.", RAISING["double"])
    settings = {"max_tool_generation_attempts": 3, "max_tool_generation": 1}
    (tool,) = evaluate(stages=["individual"], e2e_config=settings).tools
    assert [attempt.reply for attempt in tool.earlier_attempts] == ["I would rather not."]
    assert (tool.status, tool.usage.requests, len(server.requests)) == ("failed", 2, 2)


def test_retry_shows_the_feedback_but_not_the_originals_output(evaluate, server):
    server.script(RAISING["double"], WRONG["double"])
    settings = {"max_tool_generation_attempts": 3, "max_tool_generation": 1, "error_handling_strategy": "retry"}
    (tool,) = evaluate(stages=["behavior"], e2e_config=settings).tools
    assert tool.passed
    assert "boom" in server.requests[1].texts[-1]
    wrong = tool.earlier_attempts[1].stages["behavior"]
    assert wrong.feedback in server.requests[2].texts[-1]
    assert wrong.message not in server.requests[2].text
    assert "9422" not in server.requests[2].text


def test_stop_ends_at_the_first_failed_tool_and_keeps_it(evaluate, server):
    server.respond = "no code here"
    report = evaluate(stages=["workflow"], samples=2, e2e_config={"error_handling_strategy": "stop"})
    (workflow,) = report.workflows
    assert ([tool.name for tool in workflow.tools], len(server.requests)) == (["double"], 1)
    assert (workflow.status, list(workflow.left_out)) == ("skipped", ["negate"])
    assert report.stopped


@pytest.mark.parametrize(
    ("level", "ran"),
    [
        ("syntax", ["syntax"]),
        ("import", ["syntax", "registration"]),
        ("runtime", ["syntax", "registration", "individual", "behavior"]),
        ("integration", ["syntax", "registration", "individual", "behavior", "workflow"]),
    ],
)
def test_validation_level_chooses_the_stages(evaluate, level, ran):
    report = evaluate(stages=None, e2e_config={"validation_level": level, "max_tool_generation": 1})
    assert [*report.tools[0].stages, *report.workflows[0].stages] == ran
    assert ("workflow" in report.runs[0].skipped_stages) == (level != "integration")


def test_runner_python_uses_this_interpreter(evaluate, tmp_path):
    project = write_project(tmp_path / "p", SERVER, CALLS, requirement="fastmcp==0.0.0.1")
    (workflow,) = evaluate(project, e2e_config={"runner": "python"}).workflows
    assert workflow.versions["python"] == platform.python_version()
    assert "cattrs" in workflow.versions


def test_requests_run_side_by_side_unless_that_is_forbidden(evaluate, server):
    evaluate(samples=2, cache=False, e2e_config={"allow_parallel_execution": False})
    assert server.most_at_once == 1

    all_four = threading.Barrier(4, timeout=60)
    server.respond = lambda request: (all_four.wait(), right_model(request))[1]
    evaluate(samples=2, cache=False)
    assert server.most_at_once == 4


def test_output_keys_shape_the_results_folder(evaluate, tmp_path):
    plain, full = tmp_path / "plain", tmp_path / "full"
    evaluate(output_path=plain)
    evaluate(
        stages=["individual"],
        output_path=full,
        save_intermediate_results=True,
        e2e_config={"generated_module_name": "as_run"},
    )

    module = (full / "calculator/as_run/mcp_server/server.py").read_text()
    assert "n + n" in module
    assert "0 - n" in module
    assert (plain / "calculator/generated_tools").is_dir()
    assert not (plain / "calculator/intermediate").exists()
    kept = {path.name: path for path in (full / "calculator/intermediate").rglob("*") if "double" in str(path)}
    assert any("prompt" in name for name in kept)
    assert "n + n" in kept["server.py"].read_text()
    assert "4711" in kept["trace_individual.json"].read_text()


def test_log_level_and_debug_mode_choose_what_is_logged(evaluate, caplog):
    def logged(**settings):
        caplog.clear()
        evaluate(cache=False, **settings)
        return "\n".join(record.getMessage() for record in caplog.records if record.name == "mcpflow")

    assert logged(log_level="ERROR") == ""
    info = logged(log_level="INFO")
    assert "double" in info
    assert "n + n" not in info
    debug = logged(debug_mode=True)
    assert all(part in debug for part in ("Return twice n", "n + n", "syntax passed"))
    assert KEY not in debug
    assert logging.getLogger("mcpflow").level == logging.NOTSET


def test_sandbox_env_reaches_the_tool_but_not_the_results(evaluate, server, tmp_path, monkeypatch):
    monkeypatch.setenv("SERVICE_TOKEN", "token-of-the-service")
    leak = "repr(os.getenv('SERVICE_TOKEN')) + repr(os.getenv('OPENAI_API_KEY'))"
    server.respond = f"import os\ndef double(n: int) -> int:\n    raise ValueError({leak})"
    report = evaluate(stages=["individual", "workflow"], sandbox={"env": ["SERVICE_TOKEN"]}, output=tmp_path / "out")
    assert "'[redacted]'None" in report.tools[0].stages["individual"].message
    written = "".join(path.read_text() for path in (tmp_path / "out").rglob("*") if path.is_file())
    assert "token-of-the-service" not in written
    assert KEY not in written


def test_max_cost_stops_the_run_and_the_next_goes_on(evaluate, server):
    server.respond = lambda request: Says(right_model(request), input_tokens=10**6)
    settings = {"llm_config": {"input_price": 1, "output_price": 0}, "e2e_config": {"allow_parallel_execution": False}}
    assert evaluate(samples=3, max_cost=1.5, **settings).stopped
    assert len(server.requests) == 2
    assert not evaluate(samples=3, **settings).stopped
    assert len(server.requests) == 6


def test_templates_path_and_domain_notes_change_the_prompt(evaluate, server, tmp_path):
    evaluate(domain_notes="Numbers are sacred here.")
    assert all("Numbers are sacred here." in request.text for request in server.requests)
    (tmp_path / "regenerate.j2").write_text("Write {{ tool.function }}.")
    server.respond = RIGHT["double"]
    evaluate(templates_path=tmp_path)
    assert {request.text.strip() for request in server.requests[2:]} == {"Write double.", "Write negate."}


def test_the_recorded_configuration_holds_no_key(evaluate, server, tmp_path):
    evaluate(output=tmp_path / "out", llm_config={"api_key": "sk-written-in-the-file"})
    summary = json.loads((tmp_path / "out/calculator/summary.json").read_text())
    assert summary["total_tools"] == 2
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and "sk-written" in path.read_text()]
    assert mcpflow.load(tmp_path / "out").runs[0].provenance.config["llm_config"]["base_url"] == server.url
