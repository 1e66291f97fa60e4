import pytest
from attrs import evolve
from support.results import STAGES, run, sampled, tool, workflow

from mcpflow.results.comparison import compare_runs


def workflows(count, **tools):
    return run(*(one for n in range(count) for one in sampled(f"W{n}", **tools)))


def compare(before, after):
    return compare_runs(before, after, ("old", "new"))


def test_a_steady_gain_over_many_workflows_is_told_apart_in_both_directions():
    weak, strong = workflows(12, a="P", b="F", c="F"), workflows(12, a="P", b="P", c="F")
    gain, loss = compare(weak, strong), compare(strong, weak)
    assert (gain.overall.before, gain.overall.after, gain.overall.change.value) == pytest.approx((1 / 3, 2 / 3, 1 / 3))
    assert gain.conclusion.startswith("new does better than old")
    assert loss.conclusion.startswith("new does worse than old")
    assert loss.overall.change.high == pytest.approx(-gain.overall.change.low)
    assert gain.stages["behavior"].is_clear
    assert not gain.stages["syntax"].is_clear
    assert gain.warnings == ()


def test_one_workflow_cannot_tell_runs_apart_but_the_changes_are_listed_losses_first():
    result = compare(workflows(1, a="FF", b="PP", c="PF"), workflows(1, a="PP", b="PF", c="FP"))
    assert "cannot tell" in result.conclusion
    assert "One workflow" in result.conclusion
    assert [(one.tool, one.change) for one in result.changed] == [("b", -0.5), ("a", 1)]


def test_identical_runs_still_have_an_interval_of_some_width():
    same = workflows(12, a="P", b="F")
    result = compare(same, same)
    assert result.overall.change.low < result.overall.change.value == 0 < result.overall.change.high
    assert result.changed == ()


def test_a_tool_with_an_error_is_left_out_of_both_sides():
    result = compare(workflows(1, a="P", b="P"), workflows(1, a="P", b="E"))
    assert (result.overall.tools, result.changed) == (1, ())
    assert any("left out" in warning for warning in result.warnings)


def test_different_datasets_stages_and_files_are_warned_of():
    before = run(workflow(tool(), dataset_hash="1"), workflow(tool(), name="Extra"))
    after = evolve(run(workflow(tool("add", "PPP"), dataset_hash="2")), stages=STAGES[:3], stopped="quota")
    text = "\n".join(compare(before, after).warnings)
    assert "Only old has: example/extra" in text
    assert "Only old ran: behavior, workflow" in text
    assert "files changed between the runs: example/math" in text
    assert "new stopped early: quota" in text


def test_runs_with_nothing_in_common_are_not_compared():
    result = compare(run(workflow(tool())), run(workflow(tool()), dataset="other"))
    assert result.overall is None
    assert "cannot be compared" in result.conclusion
