import json
import textwrap

import pytest

from mcpflow import Evaluator
from mcpflow.cases.records import ListedTool
from mcpflow.cli import main
from mcpflow.config import Config, SandboxConfig
from mcpflow.errors import ConfigError, DatasetError
from mcpflow.execution.guest.orders import Mechanisms
from mcpflow.execution.session import Session
from mcpflow.scaffold.building import init_dataset
from mcpflow.scaffold.guesses import given_values, guesses
from mcpflow.scaffold.launching import launchers
from mcpflow.scaffold.requirements import find_requirements
from mcpflow.scaffold.sources import find_sources

NOTES = {
    "pyproject.toml": '[project]\nname = "my-notes"\nversion = "1.2"\ndependencies = ["fastmcp>=2.11.3"]\n',
    ".env": "API_KEY=not-for-the-dataset\n",
    "data/colours.json": '{"teal": 7}',
    "src/notes/__init__.py": "from importlib.metadata import version\n\nVERSION = version('my-notes')\n",
    "src/notes/store.py": "NOTES = {}\n",
    "src/notes/app.py": '''
        import json
        import uuid
        from pathlib import Path

        from fastmcp import FastMCP

        from .store import NOTES

        COLOURS = Path(__file__).parents[2] / "data" / "colours.json"
        service = FastMCP("notes")


        @service.tool
        def read_note(note_id: str) -> str:
            return NOTES[note_id]


        @service.tool
        def add_note(text: str) -> dict:
            """Store the text in NOTES under a fresh id, and return {"id"}."""
            key = uuid.uuid4().hex
            NOTES[key] = text
            return {"id": key}


        @service.tool
        def code_of(shade: str) -> dict:
            """The code of a shade, such as "teal"."""
            codes = json.loads(COLOURS.read_text())
            return {"code": codes[shade]} if shade in codes else {"error": "unknown"}


        @service.tool
        def escape() -> None:
            Path(OUTSIDE).write_text("escaped")


        if __name__ == "__main__":
            service.run(transport="http", host="127.0.0.1")
    ''',
}
ONE_TOOL = '''
    from fastmcp import FastMCP

    def build():
        mcp = FastMCP()

        @mcp.tool
        def sign(n: int) -> int:
            """1 from zero up, else -1."""
            return 1 if n >= 0 else -1

        return mcp
'''


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(textwrap.dedent(text), encoding="utf-8")
    return root


def contents(root):
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in root.rglob("*") if path.is_file()}


def test_a_package_becomes_a_dataset_that_runs(tmp_path):
    app = NOTES["src/notes/app.py"].replace("OUTSIDE", repr(str(tmp_path / "my notes" / "escaped.txt")))
    project = write(tmp_path / "my notes", NOTES | {"src/notes/app.py": app})
    before = contents(project)

    made = init_dataset(project / "src/notes/app.py", tmp_path / "out", Config())

    assert contents(project) == before
    assert made.reached == ("add_note", "code_of", "read_note")
    assert list(made.not_reached) == ["escape"]
    written = contents(made.folder)
    assert written["src/notes/app.py"] == before["src/notes/app.py"]
    assert not any(b"not-for-the-dataset" in data for data in written.values())
    assert b"await call('read_note', {'note_id': step_1['id']})" in written["run_workflow.py"]
    cases = json.loads(written["testcases.json"])
    assert {case["expect"]["status"] for case in cases if case["toolName"] == "add_note"} == {"success", "error"}
    with Evaluator(made.folder, stages=["syntax", "registration", "individual"]) as evaluator:
        assert evaluator.validate("read_note", "def read_note(note_id: str) -> str:\n    return NOTES[note_id]").passed
        assert not evaluator.validate("read_note", "def read_note(note_id: str) -> str:\n    return NOTES[0]").passed


@pytest.mark.parametrize("flags", [["--no-audit"], pytest.param([], marks=pytest.mark.extended)])
def test_the_command_takes_a_script_with_a_factory(tmp_path, capsys, flags):
    server = write(tmp_path, {"mcp_server/server.py": ONE_TOOL, "requirements.txt": "fastmcp>=2.11.3\n"})
    output = str(tmp_path / "out")
    assert (
        main(["dataset", "init", f"{server}/mcp_server/server.py:build", "--output", output, "--value", "n=-4", *flags])
        == 0
    )
    assert "call('sign', {'n': -4})" in (tmp_path / "out/run_workflow.py").read_text()
    printed = capsys.readouterr().out
    assert "calls: 1 of 1" in printed
    assert ("mutants" in printed.lower()) == (not flags)
    assert f"mcpflow run {output}" in printed


def test_a_server_that_does_not_start_is_explained_and_leaves_nothing(tmp_path):
    write(tmp_path, {"server.py": "import no_such_library\n"})
    with pytest.raises(DatasetError, match=r"server\.py: does not start.*no_such_library.*--require"):
        init_dataset(tmp_path / "server.py", tmp_path / "out", Config())
    assert not (tmp_path / "out").exists()


def test_no_tool_is_called_where_the_sandbox_cannot_confine_it(tmp_path, monkeypatch):
    monkeypatch.setattr("mcpflow.execution.executor.probe_mechanisms", lambda: Mechanisms(landlock=3))
    with pytest.raises(ConfigError, match="lacks its writes, network protections"):
        init_dataset(write(tmp_path, {"server.py": ONE_TOOL}) / "server.py", tmp_path / "out", Config())


def test_with_the_network_open_a_harmless_tool_is_called_once_and_any_other_never(tmp_path, monkeypatch):
    server = """
        from fastmcp import FastMCP

        mcp = FastMCP()

        @mcp.tool(annotations={"readOnlyHint": True})
        def refuses(text: str) -> str:
            raise ValueError(text)

        @mcp.tool
        def unmarked() -> None: ...

        @mcp.tool(annotations={"destructiveHint": True})
        def wipe() -> None: ...
    """
    called, call = [], Session.call
    monkeypatch.setattr(Session, "call", lambda self, tool, given: called.append(tool) or call(self, tool, given))
    config = Config(sandbox=SandboxConfig(network=True))
    made = init_dataset(write(tmp_path, {"server.py": server}) / "server.py", tmp_path / "out", config)
    assert called == ["refuses"]
    assert all("not marked harmless" in made.not_reached[tool] for tool in ("unmarked", "wipe"))


@pytest.mark.parametrize(
    ("server", "output", "options", "message"),
    [
        ("missing.py", "out", {}, "not a Python file"),
        ("broken.py", "out", {}, "cannot be read as Python"),
        ("server.py", ".", {}, "already exists"),
        ("server.py", "out", {"require": ["not a package!"]}, "not a requirement"),
        ("server.py", "out", {"include": [".env"]}, "never copied"),
        ("server.py", "out", {"include": [".."]}, "inside the server's project"),
    ],
)
def test_bad_input_is_refused_before_anything_runs(tmp_path, monkeypatch, server, output, options, message):
    monkeypatch.chdir(write(tmp_path, {"server.py": ONE_TOOL, "broken.py": "def", ".env": ""}))
    with pytest.raises(ConfigError, match=message):
        init_dataset(tmp_path / server, tmp_path / output, Config(), **options)


def test_a_script_brings_only_what_it_imports_and_names(tmp_path):
    server = """
        import helper
        from lib.maths import twice
        TABLE, KEYS = open("table.csv"), open("credentials.json")
        HERE, WORD, HIDDEN = Path("."), "docs", open(".private/a.txt")
    """
    needed = {"server.py": server, "helper.py": "import deeper", "deeper.py": "", "lib/maths.py": "", "table.csv": ""}
    write(tmp_path, needed | dict.fromkeys(["other.py", "docs/a.md", "credentials.json", ".private/a.txt"], ""))
    sources = find_sources(tmp_path / "server.py")
    assert {path.relative_to(tmp_path).as_posix() for path in sources.files} == set(needed)
    assert sources.withheld == (tmp_path / "credentials.json",)
    assert not find_sources(tmp_path / "server.py", [tmp_path / "credentials.json"]).withheld


def test_guesses_follow_descriptions_and_the_users_values():
    unit = {"type": "string", "enum": ["m", "km"]}
    properties = {"how": {"type": "string", "description": "Average (mean, median)"}, "a": unit, "b": unit}
    properties |= {"zip": {"type": "string"}, "size": {"type": "integer"}}
    tool = ListedTool(name="t", input_schema={"type": "object", "properties": properties, "required": [*properties]})
    first, second, *_ = guesses(tool, given_values(tool, {"zip": "1234", "size": "1", "t.size": "2", "u.a": "x"}))
    assert (first["how"], second["how"], first["zip"], first["size"]) == ("mean", "median", "1234", 2)
    assert first["a"] != first["b"]


INSTALLED = {
    "pack-1.dist-info/METADATA": "Name: pack\nVersion: 1\nRequires-Dist: fastmcp>=3\nRequires-Dist: a; extra=='x'\n",
    "pack-1.dist-info/RECORD": "server.py,,\n",
    "fastmcp/__init__.py": "",
}


@pytest.mark.parametrize(
    ("server", "files", "packages", "unknown"),
    [
        ("import fastmcp, yaml, os, nowhere", {}, ("PyYAML", "fastmcp>=2.11.3"), ("nowhere",)),
        ("from mcp.server.fastmcp import FastMCP", {"requirements.txt": "mcp # x\n-e .\n"}, ("mcp", "mcp>=1,<2"), ()),
        ("from mcp.server.mcpserver import MCPServer", {}, ("mcp",), ()),
        ('# /// script\n# dependencies = ["fastmcp<3"]\n# ///\nimport fastmcp', {}, ("fastmcp<3",), ()),
        ("import fastmcp", INSTALLED, ("fastmcp>=3",), ()),
    ],
)
def test_requirements_come_from_what_is_declared(tmp_path, server, files, packages, unknown):
    sources = find_sources(write(tmp_path, {"server.py": server, **files}) / "server.py")
    found = find_requirements(sources)
    assert (found.packages, found.unknown, sources.files) == (packages, unknown, (tmp_path / "server.py",))


@pytest.mark.parametrize(
    ("server", "first"),
    [
        ("child = FastMCP()\nmcp = FastMCP()\nlast = FastMCP()", "('server').mcp\n"),
        ("from core import app", "('server').app\n"),
        (ONE_TOOL, "('server').build()\n"),
        ("def main():\n    FastMCP().run()", "('server').main()\n"),
        ("if __name__ == '__main__':\n    FastMCP().run()", "runpy.run_module('server'"),
    ],
)
def test_the_likeliest_way_to_start_a_server_comes_first(tmp_path, server, first):
    assert first in launchers(find_sources(write(tmp_path, {"server.py": server}) / "server.py"), ["."])[0]
