import inspect
import json
import types

import pytest
from support.calculator import RIGHT, WRONG, write_calculator, write_replies

import mcpflow
from mcpflow import Evaluator, StageResult, Status
from mcpflow.reports.console import render_console
from mcpflow.stages import behavior


def plugin(*stages, **hooks):
    module = types.ModuleType("third_party")
    for name, function in {"mcpflow_stages": lambda: stages, **hooks}.items():
        setattr(module, name, mcpflow.hookimpl(function))
    return module


def stage(name, check=lambda candidate: StageResult(Status.PASSED), **attributes):
    return types.SimpleNamespace(name=name, check=check, **attributes)


@pytest.fixture
def run(tmp_path, warm):
    def run(*stages, lines=(("double", RIGHT["double"]),), hooks=None, **settings):
        settings.setdefault("stages", [one.name for one in stages])
        replies = write_replies(tmp_path / "r.jsonl", *lines)
        plugins = [plugin(*stages, **hooks or {})]
        return Evaluator(write_calculator(tmp_path / "calculator"), replies=replies, plugins=plugins, **settings).run()

    return run


def test_stages_run_after_those_they_name_and_are_skipped_unless_those_passed(run):
    refusing = stage(
        "refusing", lambda candidate: StageResult(Status.FAILED, f"no {candidate.tool.name}"), after=("syntax",)
    )
    (tool,) = run(stage("last", after=("refusing",)), refusing, stage("absent", lambda candidate: None)).tools
    assert [(name, result.status, result.message) for name, result in tool.stages.items()] == [
        ("syntax", "passed", ""),
        ("refusing", "failed", "no double"),
        ("last", "skipped", "refusing did not pass"),
    ]


def test_async_stages_of_both_scopes_get_a_server(run):
    async def call_both(candidate):
        async with candidate.session() as session:
            results = [await session.call_tool(tool["name"], {"n": 5}) for tool in await session.list_tools()]
            refused = await session.call_tool("double", {})
        return StageResult(
            Status.PASSED, details={"data": [result.data for result in results], "refused": refused.is_error}
        )

    stages = stage("one", call_both, after=("syntax",)), stage("all", call_both, after=("syntax",), scope="workflow")
    (workflow,) = run(*stages, lines=WRONG.items()).workflows
    assert [tool.stages["one"].details["data"] for tool in workflow.tools] == [[5, -5], [10, 5]]
    assert workflow.stages["all"].details == {"data": [5, 5], "refused": True}


def leave(candidate):
    raise SystemExit(0)


@pytest.mark.parametrize("check", [lambda candidate: 1 / 0, lambda candidate: True, leave])
def test_a_stage_that_breaks_gives_an_error_naming_its_plugin(run, check):
    (tool,) = run(stage("broken", check), stage("next"), stages=["individual", "broken", "next"]).tools
    assert (tool.status, tool.passed, tool.stages["next"].status) == ("error", False, "passed")
    assert "third_party" in tool.stages["broken"].message


def test_details_that_json_cannot_hold_are_still_saved(run, tmp_path):
    odd = stage("odd", lambda candidate: StageResult("failed", "\x1b[2J", details={"n": float("nan"), "s": {1}}))
    report = run(odd, output=tmp_path / "out")
    summary = json.loads((tmp_path / "out/calculator/summary.json").read_text())
    assert summary["results"][0]["tools"][0]["stages"]["odd"]["status"] == "failed"
    assert mcpflow.load(tmp_path / "out").tools[0].stages["odd"].details == {"n": "NaN", "s": [1]}
    assert "\x1b" not in render_console(report)


def test_events_fire_in_order_and_one_that_raises_is_only_noted(run):
    seen = []
    hooks = {
        "mcpflow_tools_planned": lambda count: seen.append(count),
        "mcpflow_tool_finished": lambda dataset, result: seen.append((dataset, result.name)),
        "mcpflow_workflow_finished": lambda result: 1 / 0,
        "mcpflow_run_finished": lambda report: seen.append(len(report.tools)),
    }
    (finished,) = run(stage("any"), hooks=hooks).runs
    assert seen == [1, ("calculator", "double"), 1]
    assert any("'third_party' failed in mcpflow_workflow_finished" in note for note in finished.notes)


@pytest.mark.parametrize(
    ("plugins", "stages", "message"),
    [
        ([], ["sintax"], "Did you mean 'syntax'"),
        ([plugin(stage("a", after=("sintax",)))], None, "'third_party' comes after 'sintax'.*Did you mean"),
        ([plugin(stage("a", after=("b",)), stage("b", after=("a",)))], None, "a -> b -> a"),
        ([plugin(stage("a", after=("workflow",)))], None, "scope = 'workflow'"),
        ([plugin(stage("a", scope="tools"))], None, "Did you mean 'tool'"),
        ([plugin(stage("syntax"))], None, "the name 'syntax' is taken"),
        ([plugin(object())], None, "needs a `name`"),
        ([plugin(mcpflow_stagez=lambda: None)], None, "mcpflow_stagez"),
        ([stage("a")], None, "has no hook"),
    ],
)
def test_a_mistake_in_a_plugin_is_refused_at_once(plugins, stages, message):
    with pytest.raises(mcpflow.MCPFlowError, match=message):
        Evaluator(plugins=plugins, stages=stages)


def test_a_stage_can_call_the_original_and_read_the_workflows_calls(run):
    async def check(candidate):
        differing = []
        async with candidate.reference.session() as original, candidate.session() as mine:
            for call in candidate.reference.calls:
                theirs, ours = [await one.call_tool(call.tool, call.arguments) for one in (original, mine)]
                assert (theirs.is_error, theirs.data) == (call.is_error, call.data)
                differing += [call.tool] * (ours.data != call.data)
        return StageResult("failed" if differing else "passed", f"{candidate.dataset} {set(differing)}")

    lines = [("double", RIGHT["double"]), ("negate", WRONG["negate"])]
    results = [tool.stages["same"] for tool in run(stage("same", check, after="registration"), lines=lines).tools]
    assert [(one.status, one.message) for one in results] == [
        ("passed", "calculator set()"),
        ("failed", "calculator {'negate'}"),
    ]


def test_a_stage_sees_what_a_call_did_to_the_files(run):
    async def check(candidate):
        async with candidate.session() as session:
            await session.call_tool("double", {"n": 4})
            effects = [[one.kind, one.key, one.value] for one in await session.effects()]
            return StageResult("passed", details={"effects": effects, "then": await session.effects()})

    code = "def double(n: int) -> int:\n    open('n.json', 'w').write(f'[{n}]')\n    return 2 * n"
    (tool,) = run(stage("files", check, after="registration"), lines=[("double", code)]).tools
    assert tool.stages["files"].details == {"effects": [["file", "n.json", [4]]], "then": []}


def test_a_stage_prepares_once_for_a_project_and_only_where_it_applies(run):
    prepared = []

    async def prepare(reference):
        prepared.append([tool["name"] for tool in reference.tools])

    here = stage(
        "here", prepare=prepare, applies=lambda reference: "run_workflow.py" in reference.files, needs="syntax"
    )
    absent = [
        stage(f"no_{scope}", prepare=prepare, applies=lambda reference: False, scope=scope)
        for scope in ("tool", "workflow")
    ]
    (workflow,) = run(here, *absent, lines=RIGHT.items()).workflows
    assert prepared == [["double", "negate"]]
    assert ([list(tool.stages) for tool in workflow.tools], workflow.stages) == ([["syntax", "here"]] * 2, {})


def test_a_stage_that_cannot_prepare_stops_its_project_and_names_its_plugin(run):
    with pytest.raises(mcpflow.MCPFlowError, match="'odd' could not prepare: the plugin 'third_party' raised Zero"):
        run(stage("odd", prepare=lambda reference: 1 / 0))


def test_the_source_of_behavior_gives_the_same_verdicts_as_an_outside_plugin(run):
    outside = types.ModuleType("outside")
    exec(inspect.getsource(behavior).replace('name = "behavior"', 'name = "copy"'), vars(outside))
    report = run(outside.Behavior(), stages=["behavior", "copy"], lines=[*RIGHT.items(), *WRONG.items()])
    assert {tool.stages["copy"].status for tool in report.tools} == {"passed", "failed"}
    assert [tool.stages["copy"] for tool in report.tools] == [tool.stages["behavior"] for tool in report.tools]
