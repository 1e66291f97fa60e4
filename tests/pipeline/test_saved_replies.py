import pytest
from support.calculator import RIGHT, WRONG, write_calculator, write_replies

from mcpflow import Evaluator, MCPFlowError


@pytest.fixture
def judge(project, tmp_path, warm):
    def judge(*lines, dataset=project, **settings):
        return Evaluator(
            dataset, replies=write_replies(tmp_path / "r.jsonl", *lines), stages=["syntax"], **settings
        ).run()

    return judge


def test_lines_for_one_tool_are_its_samples_and_further_keys_are_kept(judge):
    first, second = judge(("double", "a", {"label": "x"}), ("negate", "b"), ("double", "c")).workflows
    assert [(tool.reply, tool.extra) for tool in first.tools] == [("a", {"label": "x"}), ("b", {})]
    assert [(tool.reply, tool.sample) for tool in second.tools] == [("c", 1)]
    assert second.left_out == {"negate": "no saved reply"}


def test_sample_numbers_order_the_replies_and_samples_limits_them(judge):
    lines = [("double", str(number), {"sample": number}) for number in (3, 1, 2)]
    assert [tool.reply for tool in judge(*lines, samples=2).tools] == ["1", "2"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (("doubel", "x"), "line 2: the dataset 'calculator' has no tool 'doubel'. Did you mean 'double'?"),
        (("double", "x", {"workflow": "sample_workflo"}), "Did you mean 'sample_workflow'?"),
        (("negate", "x", {"sample": 0, "workflow": "sample_workflow"}), "line 1 is sample 0 of 'negate' too"),
    ],
)
def test_a_line_that_fits_nowhere_is_an_error_and_the_rest_is_judged(judge, line, message):
    report = judge(("negate", RIGHT["negate"], {"sample": 0}), line)
    assert message in report.datasets[0].errors[0]
    assert (len(report.tools), report.has_errors) == (1, True)


def test_a_file_for_another_dataset_is_refused(judge):
    with pytest.raises(MCPFlowError, match="Did you mean 'calculator'"):
        judge(("double", "x", {"dataset": "calculater"}))


def test_a_tool_that_two_workflows_have_needs_the_workflow(judge, tmp_path):
    for name in ("One", "Two"):
        write_calculator(tmp_path / "all" / "calculator" / name, name=name)
    report = judge(("double", "x"), ("double", "y", {"workflow": "two"}), dataset=tmp_path / "all")
    assert 'Add "workflow"' in report.datasets[0].errors[0]
    assert [workflow.workflow_id for workflow in report.workflows] == ["two"]


def test_a_runs_own_replies_can_be_judged_again_with_more_stages(evaluate, server, project, tmp_path):
    server.script(WRONG["double"])
    evaluate(output=tmp_path / "out", e2e_config={"allow_parallel_execution": False})
    again = Evaluator(project, replies=tmp_path / "out" / "replies.jsonl").run()
    assert [tool.status for tool in again.tools] == ["failed", "passed"]
    assert (again.runs[0].model, len(server.requests)) == ("openai/test-model", 2)


def test_only_the_example_has_recorded_replies(project):
    with pytest.raises(MCPFlowError, match="No model is configured"):
        Evaluator(project).run()
