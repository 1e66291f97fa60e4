"""What can be said of the bundled datasets without running them."""

import ast
import json
import re
import tomllib
from collections import Counter
from pathlib import Path

import pytest
from support.projects import EXAMPLE, REPOSITORY
from support.suite import SECOND_SOLUTIONS, WORKFLOWS, tool_names

from mcpflow.cases.format import read_cases
from mcpflow.datasets.discovery import discover
from mcpflow.datasets.project import load_project
from mcpflow.plugins import Plugins

each_project = pytest.mark.parametrize("root", [EXAMPLE, *WORKFLOWS], ids=lambda root: root.name)


def test_the_suite_runs_by_name_as_four_levels(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    levels = {dataset.name: dataset.projects for dataset in discover(Path("suite"))}
    assert set(levels) == {"easy", "medium", "hard", "frontier"}
    assert sorted(root.name for roots in levels.values() for root in roots) == sorted(root.name for root in WORKFLOWS)
    assert [dataset.name for dataset in discover(Path("suite/easy"))] == [root.name for root in levels["easy"]]


def test_the_suite_is_large_enough_and_no_name_repeats():
    names = Counter(name for root in WORKFLOWS for name in tool_names(root))
    assert len({load_project(root, "suite").workflow_id for root in WORKFLOWS}) == len(WORKFLOWS) >= 21
    assert len(names) >= 126
    assert [name for name, count in names.items() if count > 1] == []


@each_project
def test_requirements_are_exact_and_match_the_examples(root):
    own, example = (tomllib.loads((folder / "pyproject.toml").read_text("utf-8")) for folder in (root, EXAMPLE))
    requirements = own["project"]["dependencies"]
    assert all(re.fullmatch(r"[\w-]+==[\d.]+", requirement) for requirement in requirements)
    assert set(requirements) >= set(example["project"]["dependencies"])
    assert own["project"]["requires-python"] == example["project"]["requires-python"]
    assert own["tool"]["uv"]["exclude-newer"] == example["tool"]["uv"]["exclude-newer"]


@each_project
def test_each_tool_has_a_docstring_and_a_case_that_checks_its_result(root):
    documented = {
        node.name
        for path in (root / "mcp_server").rglob("*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and ast.get_docstring(node)
    }
    cases = read_cases(root / "testcases.json", Plugins())
    checked = {case.tool for case in cases if any(step.rules and step.tool == case.tool for step in case.steps)}
    assert checked == set(tool_names(root))
    assert checked <= documented


@each_project
def test_steps_lead_to_steps_that_exist(root):
    steps = json.loads((root / "workflow.json").read_bytes())["workflow_steps"]
    following = {step_id for step in steps for step_id in step["next_steps"]}
    assert following | {1} == {step["step_id"] for step in steps}


def test_each_tool_of_the_example_has_its_own_file_with_metadata():
    assert sorted(tool_names(EXAMPLE)) == ["add", "divide", "fetch_data", "multiply", "subtract"]
    for name in tool_names(EXAMPLE):
        text = (EXAMPLE / "mcp_server" / "tools" / f"{name}.py").read_text("utf-8")
        metadata = json.loads(text.splitlines()[-1].removeprefix("# TOOL_METADATA:"))
        function = ast.parse(text).body[-1]
        assert metadata["name"] == function.name == name
        assert metadata["parameters"] == {arg.arg: ast.unparse(arg.annotation) for arg in function.args.args}


def test_each_second_solution_belongs_to_a_tool():
    assert len(SECOND_SOLUTIONS) >= 12
    assert set(SECOND_SOLUTIONS) <= {name for root in WORKFLOWS for name in tool_names(root)}


def test_the_manual_lists_each_workflow_and_tool():
    page = (REPOSITORY / "docs" / "benchmark_suite.md").read_text("utf-8")
    names = [name for root in WORKFLOWS for name in (root.name, *tool_names(root))]
    assert [name for name in names if f"`{name}`" not in page] == []
