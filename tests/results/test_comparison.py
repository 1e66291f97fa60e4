import json
from importlib.metadata import version

import pytest
from attrs import asdict, evolve
from support.results import STAGES, run, sampled, tool, workflow

import mcpflow
from mcpflow.config import Config, override
from mcpflow.results.comparison import compare_runs
from mcpflow.results.records import Provenance, Responder
from mcpflow.results.report import Report


def workflows(count, **tools):
    return run(*(one for n in range(count) for one in sampled(f"W{n}", **tools)))


def compare(before, after):
    return compare_runs(before, after, ("old", "new"))


def test_a_steady_gain_over_many_workflows_is_told_apart_in_both_directions():
    weak, strong = workflows(12, a="P", b="F", c="F"), workflows(12, a="P", b="P", c="F")
    gain, loss = compare(weak, strong), compare(strong, weak)
    assert (gain.overall.before, gain.overall.after, gain.overall.change.value) == pytest.approx((1 / 3, 2 / 3, 1 / 3))
    lead = "on these tools, by 33.3 points, and on other workflows like these too."
    assert (gain.conclusion, loss.conclusion) == (f"new is ahead of old {lead}", f"old is ahead of new {lead}")
    assert (gain.ahead, loss.ahead) == ("new", "old")
    assert gain.stages["behavior"].change.these_tools.excludes_zero
    assert not gain.stages["syntax"].change.these_tools.excludes_zero
    assert gain.warnings == ()


def test_88_of_90_is_ahead_of_42_of_90_on_these_tools_though_three_workflows_say_little_of_others():
    strong = run(
        *(one for n in range(3) for one in sampled(f"W{n}", **dict.fromkeys("abcde", "PPPPP"), f="PPPP" + "FFP"[n]))
    )
    weak = workflows(3, **dict.fromkeys("abcd", "PPFFF"), **dict.fromkeys("ef", "PPPFF"))
    result = compare(strong, weak)
    assert (result.overall.before, result.overall.after) == pytest.approx((88 / 90, 42 / 90))
    assert result.conclusion == (
        "old is ahead of new on these tools, by 51.1 points. "
        "3 workflows cannot show whether that holds on other workflows like these. It takes at least 6."
    )


def test_a_small_lead_is_named_and_not_believed_and_the_changes_are_listed_losses_first():
    result = compare(workflows(1, a="FF", b="PP", c="PF"), workflows(1, a="PP", b="PF", c="FP"))
    assert result.conclusion.startswith("The data cannot tell these runs apart: new leads old by 16.7 points")
    assert result.ahead is None
    assert [(one.tool, one.change) for one in result.changed] == [("b", -0.5), ("a", 1)]


def test_identical_runs_still_have_an_interval_of_some_width():
    same = workflows(12, a="P", b="F")
    result = compare(same, same)
    change = result.overall.change
    assert change.these_tools.low < change.value == 0 < change.these_tools.high
    assert (result.changed, "the same pass@1" in result.conclusion) == ((), True)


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


def recorded(model="a/x", *, settings=(), config=(), tools=None, flow=(), fields=(), **provenance):
    """A run with all that a real one records."""
    provenance = {
        "settings": {"provider": "a", "model_name": model[2:], "temperature": 0.2, **dict(settings)},
        "settings_sent": {"temperature": 0.2},
        "config": json.loads(json.dumps(asdict(override(Config(), **dict(config))), default=str)),
        "versions": {"mcpflow": "1.0"},
        "prompt_hash": "p",
        "suite_version": "s",
        "answered_by": (Responder(model="x-2026"),),
    } | provenance
    flow = {"versions": {"fastmcp": "4.2"}, "protections": {"network": True}, **dict(flow)}
    results = workflow(*tools or [tool(prompt="Write add.")], **flow)
    return run(results, model=model, provenance=Provenance(**provenance), **dict(fields))


@pytest.mark.parametrize(
    ("changes", "warning"),
    [
        ({"settings": {"temperature": 1}}, "The setting temperature differs: 0.2 for old, 1 for new."),
        ({"settings": {"reasoning_effort": "high"}}, 'reasoning_effort differs: unset for old, "high" for new.'),
        ({"settings": {"extra_body": {"top_k": 20}}}, "extra_body.top_k differs"),
        ({"settings": {"model_name": "y"}}, "model_name differs"),
        ({"settings_sent": {"max_tokens": 9}}, "temperature that was really sent differs: 0.2 for old, unset for new"),
        ({"answered_by": (Responder(model="x-2027"),)}, "What answered differs: x-2026 for old; x-2027 for new."),
        (
            {"model": "a/y", "answered_by": (Responder(model="y"), Responder(model="z"))},
            "Several models answered for new",
        ),
        ({"fields": {"prompt": "signature"}}, 'The prompt differs: "default" for old, "signature" for new.'),
        ({"prompt_hash": "q"}, "their templates are not the same"),
        (
            {"tools": [tool(prompt="Write add, as in add(1, 2).")]},
            "The text of the prompt differs for these tools: add.",
        ),
        ({"config": {"domain_notes": "Be exact."}}, "domain_notes differs"),
        (
            {"config": {"e2e_config": {"max_tool_generation_attempts": 3}}},
            "max_tool_generation_attempts differs: 1 for",
        ),
        ({"config": {"e2e_config": {"execution_timeout": 5}}}, "e2e_config.execution_timeout differs"),
        ({"config": {"sandbox": {"network": True}}}, "sandbox.network differs: false for old, true for new."),
        ({"fields": {"samples": 5}}, "samples differs"),
        ({"seed": 1}, "seed differs"),
        ({"rules_version": 2}, "The rules of the verdicts differ: versions 1 and 2."),
        ({"suite_version": "t"}, "The version of the suite differs"),
        ({"versions": {"mcpflow": "1.1"}}, "The version of mcpflow differs"),
        ({"versions": {"mcpflow": "1.0", "plugin tidy": "tidy 2"}}, "The version of plugin tidy differs"),
        ({"flow": {"versions": {"fastmcp": "4.3"}}}, "The projects ran on other versions of: fastmcp."),
        ({"flow": {"protections": {"network": False}}}, "The sandboxes differ in: network."),
    ],
)
def test_each_thing_that_differs_is_warned_of_once(changes, warning):
    [found] = compare(recorded(), recorded(**changes)).warnings
    assert warning in found


def test_another_model_and_what_moves_no_verdict_get_no_warning():
    config = {"jobs": 7, "output_path": "elsewhere", "cache": False, "models": ["a/y"], "max_cost": 3}
    other = recorded("a/y", config=config, answered_by=(Responder(model="y-1"),), run_id="2", access={"timeout": 1})
    assert compare(recorded(), other).warnings == ()


def test_the_settings_of_results_that_list_none_are_read_from_their_configuration():
    def old(limit):
        provenance = Provenance(settings_sent={"model": "x"}, config={"llm_config": {"max_tokens": limit}})
        return run(workflow(tool()), provenance=provenance)

    assert compare(old(10), old(20)).warnings == ("The setting max_tokens differs: 10 for old, 20 for new.",)
    assert compare(old(10), run(workflow(tool()))).warnings == ("The model's settings are not known for new.",)


@pytest.mark.parametrize(
    "other",
    [
        run(workflow(tool(), dataset_hash="2"), dataset="other"),
        run(workflow(tool("subtract"), dataset_hash="1")),
        run(workflow(tool("add", "", error="HTTP 500"), dataset_hash="1")),
        run(),
    ],
)
def test_runs_with_nothing_in_common_are_an_error(other):
    with pytest.raises(mcpflow.MCPFlowError, match=r"nothing in common.*The first has example/math/add"):
        compare(run(workflow(tool(), dataset_hash="1")), other)


def test_runs_without_a_pass_rate_are_still_compared_by_stage():
    result = compare(*(run(workflow(tool("add", verdict), verdict=None)) for verdict in "FP"))
    assert (result.overall, result.ahead, result.stages["syntax"].change.value) == (None, None, 1)


def test_a_workflow_is_the_same_one_under_whatever_path_was_typed():
    whole = run(workflow(tool(), dataset_hash="1"), dataset="easy")
    result = compare(whole, run(workflow(tool("add", "PPPF"), dataset_hash="1"), dataset="math"))
    assert (result.overall.change.value, result.warnings) == (-1, ())


def test_the_public_function_takes_runs_reports_and_folders(tmp_path):
    weak, strong = workflows(2, a="FFFFF"), evolve(workflows(2, a="PPPPP"), model="b/y")
    folder = Report((strong,)).save(tmp_path)
    for second in (strong, Report((strong,)), folder, str(folder)):
        assert mcpflow.compare(weak, second).ahead == "b/y"
    assert mcpflow.compare(weak, evolve(strong, model=weak.model)).ahead == "openai/test #2"
    for bad, message in [
        (Report((weak, strong)), r"report\.runs\[0\]"),
        (None, "not NoneType"),
        (tmp_path / "no", "not a folder"),
    ]:
        with pytest.raises(mcpflow.MCPFlowError, match=message):
            mcpflow.compare(weak, bad)


def test_the_version_is_that_of_the_installed_package():
    assert mcpflow.__version__ == version("mcpflow")
