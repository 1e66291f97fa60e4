import json
from pathlib import Path

import pytest
from attrs import evolve
from support.results import STAGES, files_in, report, run, sampled, tool, workflow

from mcpflow.generation.replies import read_replies
from mcpflow.results.records import DatasetResult, Provenance, StageResult
from mcpflow.results.report import Report, load

AWKWARD_NAMES = [
    *["..", ".", "", " ", "../../up", "/rooted", "a\\b", "C:drive", "a\0b", "a\nb", "\ud800", ".hidden", "dot."],
    *["add", "ADD", "add-2", "add.py", "é", "e\u0301", "CON", "nul.txt", "x" * 300, "x" * 301, "語" * 200],
    *["summary.json", "overall_summary.json", "replies.jsonl", "archive", "samples", "generated_tools"],
]


def read(path):
    return json.loads(path.read_text("utf-8"), parse_constant=pytest.fail)


def test_one_workflow_gets_the_documented_layout(tmp_path):
    result = workflow(tool("add"), tool("sub"), modules={"mcp_server/tools/add.py": "all"})
    report(result).save(tmp_path)
    assert files_in(tmp_path).keys() == {
        "overall_summary.json",
        "replies.jsonl",
        "report.html",
        "example/summary.json",
        "example/evaluation_math.json",
        "example/add.py",
        "example/sub.py",
        "example/generated_tools/mcp_server/tools/add.py",
    }
    assert (tmp_path / "example/add.py").read_text() == result.tools[0].code


def test_code_nests_under_workflows_and_later_samples(tmp_path):
    report(*sampled("A", add="PP"), *sampled("B", add="P")).save(tmp_path)
    assert files_in(tmp_path / "example").keys() == {
        "summary.json",
        "evaluation_a.json",
        "evaluation_b.json",
        "a/add.py",
        "b/add.py",
        "samples/1/evaluation_a.json",
        "samples/1/a/add.py",
    }


def test_the_settings_name_the_modules_folder_and_keep_intermediate_files(tmp_path):
    config = {"save_intermediate_results": True, "e2e_config": {"generated_module_name": "made"}}
    result = workflow(tool(prompt="write", intermediate={"trace.json": "[]"}), modules={"server.py": "all"})
    report(result, provenance=Provenance(config=config)).save(tmp_path)
    assert files_in(tmp_path / "example/made") == {"server.py": b"all"}
    assert files_in(tmp_path / "example/intermediate").keys() == {"add/prompt.txt", "add/reply.txt", "add/trace.json"}


def test_each_model_and_prompt_gets_a_tree_that_loads_on_its_own(tmp_path):
    runs = tuple(run(workflow(tool()), model=m, prompt=p) for m in ("a/x", "b/y") for p in ("default", "signature"))
    Report(runs).save(tmp_path)
    assert load(tmp_path).runs == runs
    assert load(tmp_path / "b_y--default").runs == (runs[2],)
    assert read(tmp_path / "overall_summary.json")["runs"][2]["file"] == "b_y--default/overall_summary.json"
    assert (tmp_path / "b_y--default/replies.jsonl").is_file()


def test_the_summary_has_the_documented_keys(tmp_path):
    broken = {"syntax": StageResult("failed", "line 1", stderr="trace"), "registration": StageResult("skipped")}
    tools = [tool("a"), tool("b", "PPPF"), tool("c", stages=tool("c", "FSSS").stages | broken), tool("d", "PPPP")]
    report(workflow(*tools, tool("e", "", error="no reply"), verdict="F", execution_time=12.5)).save(tmp_path)
    summary = read(tmp_path / "example/summary.json")
    totals = {
        "schema_version": 1,
        "total_workflows": 1,
        "successful_workflows": 0,
        "total_tools": 5,
        "successful_tools": 3,
        "syntax_correct_tools": 3,
        "execution_success_rate": 0.0,
        "syntax_success_rate": 0.75,
        "registration_success_rate": 0.75,
        "individual_success_rate": 0.75,
        "behavior_success_rate": 0.5,
        "error_tools": 1,
        "average_execution_time": 12.5,
        "pass_at_k": {"1": 0.5},
    }
    assert summary.items() >= (totals | {"dataset_name": "example"}).items()
    assert read(tmp_path / "overall_summary.json").items() >= totals.items()

    [entry] = summary["results"]
    expected = {"workflow_id": "math", "workflow_name": "Math", "execution_success": False, "execution_time": 12.5}
    assert entry.items() >= expected.items()
    keys = ["name", "syntax_correct", "registration_success", "execution_success", "passed", "test_stderr"]
    assert [[one[key] for key in keys] for one in entry["tools"][1:]] == [
        ["b", True, True, True, False, ""],
        ["c", False, False, False, False, "trace"],
        ["d", True, True, True, True, ""],
        ["e", None, None, None, False, ""],
    ]
    assert entry["tools"][0]["stages"]["syntax"] == {"status": "passed", "message": ""}
    detail = read(tmp_path / "example" / entry["file"])
    assert detail.items() >= expected.items()
    assert detail["tools"][0].keys() >= {*entry["tools"][0], "reply", "code", "prompt", "usage"}


def test_the_overall_summary_pools_the_datasets(tmp_path):
    first = DatasetResult(name="a", workflows=(workflow(tool("x"), tool("y"), tool("z")),))
    second = DatasetResult(name="b", workflows=(workflow(tool("x", "FSSS"), verdict="F"),), errors=("broken",))
    report(datasets=(first, second)).save(tmp_path)
    overall = read(tmp_path / "overall_summary.json")
    assert (overall["total_tools"], overall["syntax_success_rate"], overall["execution_success_rate"]) == (4, 0.75, 0.5)
    assert overall["errors"] == ["broken"]
    assert [one["syntax_success_rate"] for one in overall["datasets"]] == [1, 0]


def test_what_was_not_measured_is_null(tmp_path):
    report(workflow(tool("add", "P"), verdict=None), stages=("syntax",), skipped_stages=STAGES[1:]).save(tmp_path)
    summary = read(tmp_path / "example/summary.json")
    assert summary["syntax_success_rate"] == 1
    for key in ("registration", "individual", "behavior", "execution"):
        assert summary[f"{key}_success_rate"] is None
    assert summary["pass_at_k"] is None


def test_a_plugin_stage_gets_its_rate_and_cannot_displace_a_documented_one(tmp_path):
    report(workflow(tool("add", "PPPPFF", names=(*STAGES, "no_print", "execution")))).save(tmp_path)
    summary = read(tmp_path / "example/summary.json")
    assert (summary["no_print_success_rate"], summary["execution_success_rate"]) == (0, 1)
    assert summary["stage_results"]["execution"]["failed"] == 1


def test_values_that_json_cannot_hold_become_text(tmp_path):
    cycle = []
    cycle.append(cycle)
    details = {"nan": float("nan"), "path": Path("a"), "set": {1}, "cycle": cycle, "big": 2**20000, "keys": {(1,): 2}}
    report(workflow(tool(stages={"odd": StageResult("failed", details=details)}))).save(tmp_path)
    saved = read(tmp_path / "example/evaluation_math.json")["tools"][0]["stages"]["odd"]["details"]
    assert int(saved.pop("big"), 16) == 2**20000
    assert saved == {"nan": "NaN", "path": "a", "set": [1], "cycle": ["..."], "keys": {"(1,)": 2}}


def test_the_replies_file_can_be_judged_again(tmp_path):
    odd = tool("add", reply="a\u2028b\ud800", sample=1, truncated=True, extra={"label": "x", "tool": "forged"})
    report(workflow(odd, tool("sub", "", reply="", error="no reply"))).save(tmp_path)
    [line] = read_replies(tmp_path / "replies.jsonl")
    assert (line.dataset, line.workflow, line.tool, line.sample, line.reply) == ("example", "math", "add", 1, odd.reply)
    assert line.extra == {"model": "openai/test", "truncated": True, "label": "x"}


@pytest.mark.portable
@pytest.mark.parametrize("kind", ["tool", "workflow", "dataset", "model", "prompt", "module", "modules folder"])
def test_no_name_leaves_the_folder_or_collides(tmp_path, kind):
    def runs_named(names):
        plain = workflow(tool(), modules={"a.py": "1"})
        if kind == "tool":
            return [run(workflow(*map(tool, names)))]
        if kind == "workflow":
            return [run(*(evolve(plain, workflow_id=name) for name in names))]
        if kind == "dataset":
            return [run(datasets=tuple(DatasetResult(name=name, workflows=(plain,)) for name in names))]
        if kind == "module":
            paths = [*names, *(f"{name}/{name}/f" for name in names)]
            return [run(evolve(plain, modules={**dict.fromkeys(paths, "1"), "d/" * 3000: "1"}))]
        if kind == "modules folder":
            configs = [{"e2e_config": {"generated_module_name": name}} for name in names]
            return [run(plain, provenance=Provenance(config=config)) for config in configs]
        return [run(plain, **{kind: name}) for name in names]

    folder = tmp_path / "deep/inside/results"
    awkward = Report(tuple(runs_named(AWKWARD_NAMES)))
    awkward.save(folder)
    assert load(folder) == awkward
    written = files_in(folder)
    assert len(written) == len(files_in(tmp_path))
    Report(tuple(runs_named([f"n{n}" for n in range(len(AWKWARD_NAMES))]))).save(tmp_path / "plain")
    assert len({path.casefold() for path in written}) == len(files_in(tmp_path / "plain"))
    for part in {part for path in written for part in path.split("/")}:
        assert part.split(".")[0].upper() not in ("CON", "NUL")
        assert part == part.strip(". ")
        assert not set(part) & set("\\:\n")
