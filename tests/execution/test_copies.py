"""What a run leaves in its copy is reported, and cannot mislead the main process."""

import os

import pytest
from support.running import bare_project, records_of, run_snippet

from mcpflow.execution import copies
from mcpflow.execution.workspace import Workspace, compile_error


@pytest.fixture(scope="module")
def runtime(executor, tmp_path_factory):
    root = tmp_path_factory.mktemp("copied")
    (root / "logs").mkdir()
    files = {"data/a.txt": "one", "data/b.txt": "two", "data/c.txt": "three", "__pycache__/old.pyc": "stale"}
    return executor.runtime(bare_project(root, files))


def test_a_copy_has_its_changes_and_empty_folders_but_no_bytecode(runtime):
    body = "emit([open('data/a.txt').read(), open('new/d.txt').read(), *map(os.path.exists, ['logs', '__pycache__'])])"
    changes = {"data/a.txt": b"changed", "new/d.txt": b"added"}
    assert records_of(runtime, body, changes=changes) == [["changed", "added", True, False]]
    assert (runtime.project.root / "data" / "a.txt").read_text() == "one"


@pytest.mark.portable
def test_changed_files_go_by_content_even_when_size_and_time_are_kept(runtime):
    body = """
        before = os.stat("data/a.txt")
        open("data/a.txt", "w").write("ONE")
        os.utime("data/a.txt", ns=(before.st_atime_ns, before.st_mtime_ns))
        open("data/b.txt", "w").write("two")
        os.remove("data/c.txt")
        open("logs/new.log", "w").write("line")
    """
    with Workspace(runtime) as workspace:
        assert workspace.changed_files() == {}
        run_snippet(workspace, body)
        assert workspace.changed_files() == {"data/a.txt": b"ONE", "data/c.txt": None, "logs/new.log": b"line"}


def test_links_pipes_and_deep_folders_are_not_followed_read_or_left_behind(runtime, tmp_path):
    (tmp_path / "a.txt").write_text("private")
    body = """
        os.rename("data", "moved")
        os.symlink(payload, "data")
        os.symlink(payload + "/a.txt", "link")
        os.mkfifo("pipe")
        open("sparse", "w").truncate(100 * 2**20)
        os.mkdir("locked", 0o300); open("locked/file", "w")
        for _ in range(1100):
            os.mkdir("d"); os.chdir("d")
    """
    with Workspace(runtime) as workspace:
        assert run_snippet(workspace, body, str(tmp_path)).exit_status == 0
        changed = workspace.changed_files()
    assert changed["data/a.txt"] is None
    assert changed["link"] == b"<link to %s/a.txt>" % os.fsencode(tmp_path)
    assert changed["pipe"] == b"<not a plain file>"
    assert changed["sparse"].startswith(b"<104857600 bytes")
    assert changed["d/" * copies.MAX_DEPTH + "d"] == b"<not a plain file>"
    assert not workspace.root.parent.exists()
    assert (tmp_path / "a.txt").read_text() == "private"


def test_a_change_cannot_name_a_path_outside(runtime):
    with pytest.raises(ValueError, match="not a path inside"):
        Workspace(runtime, {"../outside": b""})


@pytest.mark.portable
@pytest.mark.parametrize(
    ("code", "error"),
    [
        ("def f(): return 1 is 1", None),
        ("x = 1\n\ndef f(:", "line 3: invalid syntax"),
        ("return 1", "line 1: 'return' outside function"),
        ("x = '\0'", "null bytes"),
        ("x = '\ud800'", "surrogates"),
        pytest.param("x = " + "-" * 100_000 + "1", "nested too deeply", id="deep"),
    ],
)
def test_compile_names_the_error_here_and_on_another_python(runtime, monkeypatch, code, error):
    here = compile_error(runtime, code)
    assert here is None if error is None else error in here
    monkeypatch.setattr(runtime, "versions", {"python": "3.0.0"})
    assert compile_error(runtime, code) == here
