"""Every task goes through samples, repair, the cache, replays, comparisons and reports."""

import json
import shutil
from pathlib import Path

import pytest
from support.model_server import KEY, ModelServer
from support.projects import EXAMPLE
from support.whole_answers import ANSWERS, TASKS, answer_to

import mcpflow
from mcpflow import Evaluator
from mcpflow.cli import main
from mcpflow.errors import ConfigError
from mcpflow.results.metrics import Metrics
from mcpflow.testing import write_sample_project

pytestmark = pytest.mark.usefixtures("warm")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)


def write_lines(*lines):
    Path("r.jsonl").write_text("".join(json.dumps({"dataset": "example", **line}) + "\n" for line in lines))
    return "r.jsonl"


def verdicts(report):
    return [(run.task, [one.status for one in Metrics(run).workflows], Metrics(run).verdicts) for run in report.runs]


def test_a_run_with_repair_is_resumed_replayed_and_reported(capsys):
    settings = {"e2e_config": {"error_handling_strategy": "retry", "max_tool_generation_attempts": 2}}
    with ModelServer(answer_to) as server:
        evaluator = Evaluator("example", model="openai/m", base_url=server.url, tasks=TASKS, output="out", **settings)
        report = evaluator.run()
        assert mcpflow.load("out") == report
        assert main(["run", "--config", "out/config.yaml", "--output", "resumed", "--stages", "syntax,format"]) == 0
        assert len(server.requests) == 6

    assert [(run.task, Metrics(run).passed.rate, Metrics(run).first_attempt.passed.rate) for run in report.runs] == [
        (task, 1, 0) for task in TASKS
    ]
    whole = Metrics(report.runs[0])
    assert (len(whole.tools), len(whole.answers), whole.usage.requests, whole.retried_tools) == (5, 1, 2, 1)
    assert whole.first_attempt.verdicts.failed == 1
    rows = report.to_records()
    assert sum(row["input_tokens"] for row in rows) == sum(Metrics(run).usage.input_tokens for run in report.runs)
    assert verdicts(Evaluator(replies="out").run()) == verdicts(report)
    assert json.loads(Path("out/overall_summary.json").read_bytes())["schema_version"] == 2
    assert Path("out/openai_m--workflow_ordering/example/order.txt").is_file()

    capsys.readouterr()
    assert main(["compare", "out", "out"]) == 0
    assert capsys.readouterr().out.count("have the same pass@1") == 3
    for ending in ("html", "md", "csv", "xml"):
        assert main(["report", "out", "--output", f"report.{ending}", "--fail-under", "1"]) == 0
        assert all(task in Path(f"report.{ending}").read_text("utf-8") for task in TASKS)
    with pytest.raises(ConfigError, match="Compare runs of one task"):
        mcpflow.compare(*report.runs[:2])


def test_lines_name_their_task_and_a_server_counts_once(capsys):
    lines = [{"task": task, "reply": reply} for task in TASKS for reply in ANSWERS[task]]
    assert main(["run", "example", "--replies", write_lines(*lines), "--fail-under", "0.6"]) == 1
    report = mcpflow.load("results")
    assert [(run.samples, Metrics(run).passed.pass_at_1.value) for run in report.runs] == [(2, 0.5)] * 3
    output = capsys.readouterr().out
    assert "Answers that passed: 1\nTools in them that passed: 9 of 10" in output
    assert "Mean edge recall" in output


def test_a_line_needs_no_task_where_one_is_chosen():
    replies = write_lines({"reply": ANSWERS["workflow_ordering"][1], "tool": None})
    assert Evaluator("example", replies=replies, tasks="workflow_ordering").run().pass_at_1 == 1


def test_a_task_of_the_users_own_stays_a_further_key():
    replies = write_lines({"task": "HumanEval/3", "tool": "add", "reply": "def add(a, b): ..."})
    (run,) = Evaluator("example", replies=replies, stages=["syntax"]).run().runs
    assert (run.task, Metrics(run).tools[0].extra) == ("tools_generation", {"task": "HumanEval/3"})
    assert "HumanEval/3" in run.notes[0]


@pytest.mark.parametrize(
    ("line", "flags", "message"),
    [
        ({"task": "workflow_ordering"}, ["--task", "workflow_order"], "Did you mean 'workflow_ordering'?"),
        ({"task": "server_generaton", "tool": "add"}, [], "line 1: there is no task 'server_generaton'"),
        ({"task": "other"}, [], "line 1: there is no task 'other'. The choices are"),
        ({"task": "workflow_ordering"}, ["--task", "server_generation"], "They are for workflow_ordering"),
        ({"tool": "add"}, ["--task", "server_generation"], "They are for tools_generation"),
        ({}, [], "the key 'tool' is missing"),
        ({"task": "workflow_ordering"}, ["--stages", "behavior"], "whose stages are format, order"),
    ],
)
def test_bad_input_is_refused(line, flags, message, capsys):
    assert main(["run", "example", "--replies", write_lines({**line, "reply": "x"}), *flags]) == 2
    assert message in capsys.readouterr().err


def test_a_prompt_for_one_tool_is_refused_for_another_task():
    with pytest.raises(ConfigError, match="does not fit the task workflow_ordering"):
        Evaluator("example", tasks="workflow_ordering", prompt="signature").dry_run()


def test_a_workflow_that_the_task_cannot_use_is_noted_and_is_no_error(capsys):
    shutil.copytree(EXAMPLE, "all/example")
    write_sample_project("all/words")
    line = {"task": "workflow_ordering", "reply": ANSWERS["workflow_ordering"][1]}
    assert main(["run", "all", "--replies", write_lines(line), "--fail-under", "1"]) == 0
    assert "workflow_ordering is not set on word_count: its calls gave the same" in capsys.readouterr().out
    assert main(["run", "all/words", "--replies", write_lines({**line, "dataset": "words"})]) == 2
    assert "line 1: workflow_ordering is not set on word_count" in capsys.readouterr().err


class Broken:
    name, stages = "broken", ("syntax",)
    prompt = solution = str

    def problems(self, reference):
        raise KeyError("oops")

    @mcpflow.hookimpl
    def mcpflow_tasks(self):
        return [self]


def test_a_plugins_fault_is_named():
    with pytest.raises(mcpflow.MCPFlowError, match="the task 'broken' could not be set: the plugin 'Broken' raised"):
        Evaluator("example", tasks="broken", plugins=[Broken()]).dry_run()


class Short:
    name, tasks = "short", ("workflow_ordering",)

    def check(self, candidate):
        return mcpflow.StageResult("passed" if len(candidate.code) < 10 else "failed")

    @mcpflow.hookimpl
    def mcpflow_stages(self):
        return [self]


def test_a_plugins_stage_joins_the_tasks_that_it_names():
    lines = [{"task": "workflow_ordering", "reply": ANSWERS["workflow_ordering"][1]}, {"tool": "add", "reply": "x"}]
    order, tool = Evaluator("example", replies=write_lines(*lines), plugins=[Short()]).run().tools
    assert (order.stages["short"].status, "short" in tool.stages) == ("failed", False)
