import json
import os
from pathlib import Path

import pytest
from support.projects import EXAMPLE, write_project

from mcpflow.datasets import files
from mcpflow.datasets.discovery import discover
from mcpflow.datasets.project import load_project
from mcpflow.errors import DatasetError
from mcpflow.results.records import WorkflowStep
from mcpflow.results.replacing import locked

OWN_FILES = ("mcp_server/server.py", "pyproject.toml", "run_workflow.py", "workflow.json")


@pytest.fixture
def root(tmp_path):
    return write_project(tmp_path / "my projéct", "mcp = None\n", [("add", {})])


def put(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("x")


def layout(path):
    return {dataset.name: [project.name for project in dataset.projects] for dataset in discover(path)}


def test_a_project_a_folder_of_them_and_a_folder_of_folders(tmp_path, monkeypatch):
    for name in ("all/solo", "all/group/b", "all/group/a", "all/.hidden/c"):
        write_project(tmp_path / name, "")
    put(tmp_path, "all/half/workflow.json", "all/notes/readme.md")
    assert layout(tmp_path / "all") == {"group": ["a", "b"], "half": ["half"], "solo": ["solo"]}
    assert layout(tmp_path / "all/group") == {"a": ["a"], "b": ["b"]}
    assert layout(tmp_path / "all/solo/workflow.json") == {"solo": ["solo"]}
    monkeypatch.chdir(tmp_path / "all/solo")
    assert layout(Path()) == {"solo": ["solo"]}


def test_a_bundled_dataset_is_found_by_name_unless_a_folder_has_that_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert discover(Path("example"))[0].projects == discover(Path("dataset/example"))[0].projects == (EXAMPLE,)
    write_project(tmp_path / "example", "")
    assert discover(Path("example"))[0].projects == (tmp_path / "example",)


@pytest.mark.parametrize(
    ("path", "message"),
    [("exmple", "no such folder.*example"), ("empty", "no project here"), ("server.py", "dataset init")],
)
def test_a_path_without_projects_is_explained(tmp_path, monkeypatch, path, message):
    monkeypatch.chdir(tmp_path)
    put(tmp_path, "empty/notes.txt", "server.py")
    with pytest.raises(DatasetError, match=message):
        discover(Path(path))


def test_results_are_not_taken_for_projects(tmp_path):
    write_project(tmp_path / "real", "")
    (tmp_path / "results").mkdir()
    with locked(tmp_path / "results") as results:
        results.replace([(Path("real/mcp_server/server.py"), "")])
    assert layout(tmp_path) == {"real": ["real"]}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_workflow_json_is_read_in_the_forms_that_people_write(root, encoding):
    steps = [
        {"step_id": 1, "name": "Öffnen", "mcp_tool": "open", "next_steps": [2.0, "6a", "gone"]},
        {"step_id": "2", "mcp_tool": None, "next_steps": {"yes": "6a", "no": [1]}, "parameters": "{{ x }}"},
        {"step_id": "6a", "mcp_tool": ["a", "b"], "next_steps": [{"condition": "again", "step_id": "1"}]},
        {"name": None, "next_steps": None},
    ]
    document = {"workflow": {"name": "Büro Flow"}, "configuration": {}, "workflow_steps": steps}
    (root / "workflow.json").write_text(json.dumps(document, indent=1, ensure_ascii=False), encoding, newline="\r\n")
    put(root, "workflow_simple_r030.json")
    project = load_project(root, "office")
    assert (project.workflow_id, project.description) == ("büro_flow", "")
    assert project.steps == (
        WorkflowStep(id="1", name="Öffnen", tools=("open",), next_steps=("2", "6a", "gone")),
        WorkflowStep(id="2", next_steps=("6a", "1")),
        WorkflowStep(id="6a", tools=("a", "b"), next_steps=("1",)),
        WorkflowStep(id="4"),
    )


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("run_workflow.py", None, "Add run_workflow.py"),
        ("workflow.json", "", "empty"),
        ("workflow.json", '{"workflow": {},}', "not valid JSON"),
        ("workflow.json", "[]", 'no "workflow" object'),
        ("workflow.json", '{"workflow": {"name": " "}}', 'no "name"'),
        ("workflow.json", '{"workflow": {"name": "a"}, "workflow_steps": 3}', "must be a list"),
        ("workflow.json", '{"workflow": {"name": "a"}, "workflow_steps": [{}, "x"]}', "step 2"),
        pytest.param("workflow.json", "[" * 9999, "nested more than", id="deep JSON"),
        ("pyproject.toml", "[project\n", "not valid TOML.*line 1"),
        ("pyproject.toml", '[project]\ndependencies = "fastmcp"', "must be a list"),
        ("pyproject.toml", "[project]\nrequires-python = 3.11", "must be text"),
        pytest.param("pyproject.toml", "a = " + "[" * 9999, "nested more than 100", id="deep TOML"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(root, name, text, message):
    (root / name).unlink()
    if text is not None:
        (root / name).write_text(text)
    with pytest.raises(DatasetError, match=message) as caught:
        load_project(root, "d")
    assert name in str(caught.value)


def test_a_copy_leaves_out_secrets_environments_and_bytecode(root):
    before = load_project(root, "d").digest
    put(root, ".git/HEAD", ".env", "mcp_server/.env.local", "prod.env", ".venv/x", "any name/pyvenv.cfg")
    put(root, "mcp_server/__pycache__/server.cpython-311.pyc", "mcp_server/old.pyc", ".pytest_cache/x")
    (root / "settings").symlink_to(".env")
    (root / "logs").mkdir()
    project = load_project(root, "d")
    assert (project.files, project.empty_folders, project.digest) == (OWN_FILES, ("logs",), before)
    put(root, "data/more.txt")
    assert load_project(root, "d").digest != before


@pytest.mark.parametrize("output", [".", "results"])
def test_a_copy_leaves_out_earlier_results_and_keeps_what_lies_among_them(root, output):
    put(root, "results/ledger.json")
    before = load_project(root, "d")
    for code in ("first", "second"):
        with locked(root / output) as results:
            results.replace([(Path("d/add.py"), code), (Path("overall_summary.json"), "{}")])
    after = load_project(root, "d")
    assert (after.files, after.empty_folders, after.digest) == (before.files, (), before.digest)


def test_links_are_followed_unless_broken_or_circular(root, tmp_path):
    put(root, "a/table.csv")
    (root / "data").symlink_to("a")
    (root / "broken").symlink_to("nowhere")
    (root / "self").symlink_to("self")
    (root / "mcp_server/up").symlink_to("../..")
    os.mkfifo(root / "pipe")
    assert load_project(root, "d").files == ("a/table.csv", "data/table.csv", *OWN_FILES)


@pytest.mark.parametrize(
    ("limit", "value", "message"),
    [("MAX_FILES", 4, "limit of 4 files"), ("MAX_PROJECT_BYTES", 99, "MiB"), ("MAX_FOLDER_DEPTH", 2, "nest more")],
)
def test_a_project_beyond_a_limit_is_refused(root, monkeypatch, limit, value, message):
    put(root, "a/b/c.txt")
    monkeypatch.setattr(files, limit, value)
    with pytest.raises(DatasetError, match=message):
        load_project(root, "d")
