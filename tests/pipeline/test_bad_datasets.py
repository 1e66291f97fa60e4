"""A project that does not work is the dataset's error: no request, and no score."""

import pytest
from support.calculator import CALLS, SERVER, write_calculator
from support.projects import RUNNER, write_project

import mcpflow
from mcpflow import MCPFlowError

SWALLOWING = RUNNER.format(calls=CALLS).replace("arguments))", "arguments, raise_on_error=False))")
BODY = "    doubled_in_secret = n * 2\n"


@pytest.mark.parametrize(
    ("server_text", "runner", "message"),
    [
        ("import not_a_package\n" + SERVER, SWALLOWING, r"server\.py.*'not_a_package' to the dependencies"),
        (SERVER.replace(BODY, "    import not_a_package\n"), SWALLOWING, "double did not work.*dependencies"),
        (SERVER, "raise SystemExit('no input file')", r"(?s)run_workflow\.py.*status 1.*no input file"),
        (SERVER, "print('nothing to do')", "called no tool"),
        (SERVER.replace("return ", "return 1 // 0 + "), SWALLOWING, "every call failed.*by zero"),
        (
            SERVER.replace(BODY, "    import os\n    os.environ['SEARCH_API_KEY']\n"),
            SWALLOWING,
            r"mcpflow record .*--secret SEARCH_API_KEY.*sandbox\.env",
        ),
    ],
    ids=["import", "swallowed import", "exit", "no call", "all swallowed", "key"],
)
def test_a_failing_baseline_is_explained_before_any_request(evaluate, server, tmp_path, server_text, runner, message):
    project = write_project(tmp_path / "broken", server_text, files={"run_workflow.py": runner})
    with pytest.raises(MCPFlowError, match=message):
        evaluate(project, output=tmp_path / "out")
    assert server.requests == []
    assert not list(tmp_path.glob("out/**/*.json"))


def test_a_tool_that_does_without_its_key_is_no_error(evaluate, tmp_path):
    server = SERVER.replace("-> int", "-> str", 1).replace(
        BODY, "    import os\n    return os.getenv('SEARCH_API_KEY') or 'Offline data, as SEARCH_API_KEY is not set'\n"
    )
    assert len(evaluate(write_project(tmp_path / "offline", server, CALLS)).tools) == 2


def test_one_bad_dataset_does_not_stop_the_others(evaluate, server, tmp_path):
    write_calculator(tmp_path / "all" / "a-malformed", files={"workflow.json": "{"})
    write_calculator(tmp_path / "all" / "b-failing", files={"run_workflow.py": "1 / 0"})
    write_calculator(tmp_path / "all" / "c-good")
    malformed, failing, good = evaluate(tmp_path / "all").datasets
    assert "workflow.json" in malformed.errors[0]
    assert "ZeroDivisionError" in failing.errors[0]
    assert (len(good.workflows[0].tools), len(server.requests)) == (2, 2)


def test_two_workflows_of_a_dataset_cannot_share_an_id(evaluate, tmp_path):
    for folder in ("one", "two"):
        write_calculator(tmp_path / "all" / "twins" / folder)
    (dataset,) = evaluate(tmp_path / "all").datasets
    assert "has the same id" in dataset.errors[0]
    assert len(dataset.workflows) == 1


def test_a_workflows_name_cannot_steer_a_write(evaluate, tmp_path):
    project = write_calculator(tmp_path / "in" / "p", name="../../../escaped")
    evaluate(project, output=tmp_path / "deep" / "out")
    assert all(path.is_relative_to(tmp_path / "deep" / "out") for path in tmp_path.rglob("*escaped*"))
    assert list((tmp_path / "deep" / "out" / "p").glob("evaluation_*.json"))


LARGE = """
from fastmcp import FastMCP

mcp = FastMCP("large")

@mcp.tool
def export() -> str:
    return "word " * 5_000_000

@mcp.tool
def ping() -> str:
    return "pong"

if __name__ == "__main__":
    mcp.run(show_banner=False)
"""


@pytest.mark.usefixtures("warm")
def test_a_result_past_the_limit_is_refused_by_name(tmp_path):
    limit = "larger than the limit of 8 MiB"
    with pytest.raises(mcpflow.MCPFlowError, match=f"stopped in export: a result is {limit}"):
        mcpflow.Evaluator(write_project(tmp_path / "a", LARGE, [("export", {})])).validate("export", "")
    with mcpflow.Evaluator(write_project(tmp_path / "b", LARGE, [("ping", {})])) as evaluator:
        for tool, status in [("ping", "failed"), ("export", "error")]:
            result = evaluator.validate(tool, f"def {tool}() -> str:\n    return 'word ' * 5_000_000")
            assert (result.status, limit in result.stages["individual"].message) == (status, True)
