import io
import os
import sys

import pytest
from attrs import evolve
from rich.cells import cell_len
from support.results import STAGES, large_report, marked_up_report, report, run, sampled, stage, tool, workflow

from mcpflow.plugins import Plugins
from mcpflow.reports.console import render_console
from mcpflow.reports.progress import ProgressBar
from mcpflow.reports.terminal import aligned
from mcpflow.results.phrases import percent
from mcpflow.results.records import Attempt, StageResult, Usage
from mcpflow.results.report import Report

DOCUMENTED = """\
=== Evaluation Results ===
Dataset: example
Total workflows: 1
Successful workflows: 1
Total tools: 1
Tools with correct syntax: 1
Tools that passed registration: 1
Tools that passed individual tests: 1
Tools that passed: 1
Workflow success rate: 100.00%
Syntax correctness rate: 100.00%
Registration success rate: 100.00%
Individual test success rate: 100.00%
Average execution time: 12.60s
pass@1: 100.00% (from 1 workflow)
  95% interval on these tools: 2.5% to 100.0%
  95% interval on other workflows like these: 2.4% to 100.0%

--- Workflow: Math ---
  Overall workflow success: True
  Tools regenerated: 1
    - add: ✓ Syntax OK | ✓ Registration OK | ✓ Individual Test OK
"""


def lines(*workflows, **fields):
    return render_console(report(*workflows, **fields)).split("\n")


@pytest.mark.portable
def test_the_documented_text():
    assert render_console(report(workflow(tool("add", "PPP"), execution_time=12.6))).startswith(DOCUMENTED)


def test_plugin_stages_appear_in_the_same_form_with_the_reason_under_the_failure():
    plugin = tool("add", "PPPPF", names=(*STAGES, "no_print"))
    shown = lines(workflow(plugin, stages={"workflow": stage("P"), "tidy": stage("F", "tidy")}))
    assert {"Tools that passed no_print: 0", "no_print success rate: 0.00%", "tidy success rate: 0.00%"} <= set(shown)
    [place] = [n for n, line in enumerate(shown) if line.endswith("✓ Behavior OK | ✗ no_print Failed")]
    assert shown[place + 1] == "        no_print: no_print went wrong"
    assert "    tidy: tidy went wrong" in shown


def test_every_error_is_shown_also_beside_a_failure():
    tools = [tool("a", "PPEF"), tool("b", "", error="HTTP 500"), tool("c")]
    shown = lines(workflow(*tools, verdict="E"), errors=("x/workflow.json: missing",), stopped="the quota is spent")
    assert {
        "Individual test success rate: 100.00% (2 errors left out)",
        "Workflow success rate: n/a (1 error left out)",
        "Tools with errors (left out of the rates): 1",
        "! Dataset error, not scored: x/workflow.json: missing",
        "  Overall workflow success: error",
        "        behavior: behavior went wrong",
        "        individual: individual went wrong",
        "        error: HTTP 500",
        "Stopped early: the quota is spent",
    } <= set(shown)


def test_what_was_skipped_is_said_and_has_no_rate():
    shown = lines(workflow(tool("add", "P"), verdict=None), skipped_stages=("registration", "workflow"))
    assert {
        "Tools that passed registration: not run",
        "Registration success rate: n/a",
        "  Overall workflow success: not run",
        "Stages skipped, and so not measured: registration, workflow.",
    } <= set(shown)
    assert not any(line.startswith("pass@") for line in shown)


def test_retries_truncation_underspecification_and_left_out_tools_are_named():
    unknowable = {"behavior": StageResult("failed", "no key 'x'", details={"underspecified": True})}
    tools = [
        tool("a", earlier_attempts=(Attempt(reply="", code="", stages=tool("a", "FSSS").stages),)),
        tool("b", "FSSS", truncated=True),
        tool("c", stages=tool().stages | unknowable),
    ]
    text = "\n".join(lines(workflow(*tools, left_out={"d": "over max_tool_generation"}), notes=("Recorded replies.",)))
    for expected in [
        "First-attempt rates: syntax 33.33%",
        "(attempt 2)",
        "Raise llm_config.max_tokens",
        "Underspecified failures: 1",
        "    - d: over max_tool_generation",
        "Recorded replies.",
    ]:
        assert expected in text


@pytest.mark.parametrize(("cost", "shown"), [(None, "unknown"), (0.01234, "$0.0123"), (1e-6, "under $0.0001")])
def test_usage_is_shown(cost, shown):
    usage = Usage(requests=4, cached_replies=1, input_tokens=12000, output_tokens=30, seconds=2, cost=cost)
    text = "\n".join(lines(workflow(tool(usage=usage))))
    assert f"4 (1 from the cache)\nTokens: 12,000 in, 30 out\nAverage latency: 0.50s\nCost: {shown}" in text


def summary_of(*runs):
    return render_console(Report(runs)).partition("=== Summary ===\n")[2].split("\n")


def test_several_runs_end_with_a_table_and_say_which_is_ahead():
    shown = summary_of(run(*sampled(add="P" * 8), model="a/x"), run(*sampled(add="F" * 8), model="b/y"))
    assert [line.split()[:3] for line in shown[1:3]] == [["a/x", "8/8", "100.0%"], ["b/y", "0/8", "0.0%"]]
    assert shown[4:] == [
        "a/x is ahead of b/y on these tools, by 100.0 points.",
        "Failures: wrong value 8",
        "Failed most often: add (8)",
    ]


def test_the_summary_of_one_long_run_gives_its_datasets_and_what_is_in_no_rate():
    easy, hard = run(*sampled(add="PPPE"), dataset="easy"), run(*sampled(add="PFFF"), dataset="hard", errors=("x",))
    shown = summary_of(evolve(easy, datasets=easy.datasets + hard.datasets))
    assert {"In no rate: 1 tool error, 1 dataset error.", "pass@1 by dataset: easy 100.0%, hard 25.0%"} <= set(shown)


@pytest.mark.parametrize("models", [1, 3, 30])
def test_the_summary_fits_a_screen_whatever_the_run_holds(models):
    fields = {"stopped": "The quota is spent. " * 50, "skipped_stages": tuple(f"stage_{n}" for n in range(50))}
    runs = large_report(workflows=3, models=models).runs
    shown = summary_of(*(evolve(one, model=f"{'模型' * 40}-{n}", **fields) for n, one in enumerate(runs)))
    assert len(shown) < 20
    assert max(map(cell_len, shown)) <= 80
    assert shown[1].split()[0].endswith("-0")
    assert any(line.startswith("Stopped early") for line in shown)


def test_a_rate_short_of_perfect_is_not_rounded_up():
    assert [percent(rate) for rate in (0, 0.0001, 0.9999, 1)] == ["0.0%", "0.1%", "99.9%", "100.0%"]


def test_no_text_can_act_on_the_terminal_or_forge_a_line():
    text = render_console(marked_up_report()).encode().decode()
    assert not {"\x1b", "\0"} & set(text)
    assert not any(line.lstrip().startswith("next") for line in text.split("\n"))


def drive_progress_bar():
    with ProgressBar() as bar:
        plugins = Plugins([bar])
        plugins.notify("mcpflow_tools_planned", count=3)
        for result in (tool("a"), tool("b", "FSSS")):
            plugins.notify("mcpflow_tool_finished", dataset="example", result=result)


def test_the_progress_bar_stays_out_of_a_log(monkeypatch):
    monkeypatch.setattr(sys, "stderr", io.StringIO())
    drive_progress_bar()
    assert sys.stderr.getvalue() == ""


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs a pseudo-terminal")
def test_the_progress_bar_draws_on_a_terminal(monkeypatch):
    screen, terminal = os.openpty()
    with open(screen, "rb", buffering=0) as reader, open(terminal, "w", encoding="utf-8") as stderr:
        with monkeypatch.context() as patch:
            patch.setattr(sys, "stderr", stderr)
            patch.setenv("TERM", "xterm")
            patch.setenv("COLUMNS", "120")
            drive_progress_bar()
        print("<end>", file=stderr, flush=True)
        drawn = b""
        while b"<end>" not in drawn:
            drawn += reader.read(4096)
    assert b"2 of 3 tools, 1 passed, 1 failed" in drawn


def test_wide_characters_keep_the_columns():
    assert aligned([["東京", "a"], ["tokyo", "b"]]) == ["東京   a", "tokyo  b"]
