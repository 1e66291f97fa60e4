import errno
import itertools
import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import pytest
from support.projects import REPOSITORY
from support.results import files_in, report, tool, workflow

from mcpflow.errors import StorageError
from mcpflow.results.replacing import MANIFEST
from mcpflow.results.report import Report, load, save
from mcpflow.results.storage import add_file

OLD = report(workflow(tool("add"), tool("gone")), model="old/model")
NEW = report(workflow(tool("add", "FSSS", code="new")), model="new/model")

# Saves NEW into each copy in a process of its own, which is killed at its first, second, ... change to the disk.
KILLED_SAVES = """
import os, shutil, signal, sys
from mcpflow.results.report import load, save

source, new, parent = sys.argv[1], load(sys.argv[2]), sys.argv[3]
for fatal in range(1000):
    folder = shutil.copytree(source, f"{parent}/{fatal}")
    if (child := os.fork()) == 0:
        changes = iter(range(1000))
        def kill(event, arguments):
            writes = event == "open" and arguments[2] & os.O_CREAT
            if (writes or event in ("os.rename", "os.remove", "os.rmdir")) and next(changes) == fatal:
                os.kill(os.getpid(), signal.SIGKILL)
        sys.addaudithook(kill)
        save(new, folder)
        os._exit(0)
    if not os.WIFSIGNALED(os.waitpid(child, 0)[1]):
        break
"""


def archived(folder):
    return sorted((folder / "archive").glob("*"))


def test_an_earlier_run_moves_to_the_archive_whole(tmp_path):
    before = files_in(save(OLD, tmp_path, extra_files={"report.html": "old page"}))
    NEW.save(tmp_path)
    [archive] = archived(tmp_path)
    assert files_in(archive) == before
    assert (load(archive), load(tmp_path)) == (OLD, NEW)
    assert not (tmp_path / "example/gone.py").exists()
    assert (tmp_path / "report.html").read_bytes() != b"old page"


def test_runs_saved_within_one_second_each_keep_an_archive(tmp_path):
    for result in (OLD, NEW, OLD, NEW):
        result.save(tmp_path)
    assert [load(archive) for archive in archived(tmp_path)] == [OLD, NEW, OLD]


def test_saving_the_same_run_again_changes_nothing(tmp_path):
    before = files_in(save(OLD, tmp_path, extra_files={"report.html": "page"}))
    save(load(tmp_path), tmp_path)
    assert files_in(tmp_path) == before


def test_the_users_files_stay_where_they_are_even_under_our_names(tmp_path):
    mine = {name: name.encode() for name in ("notes.md", "replies.jsonl", "archive", "example/add.py", "report.md")}
    (tmp_path / "example").mkdir()
    for name, content in mine.items():
        (tmp_path / name).write_bytes(content)
    OLD.save(tmp_path)
    assert add_file(tmp_path, "report.md", "ours") == tmp_path / "report-2.md"
    assert add_file(tmp_path, "report.md", "ours again") == tmp_path / "report-2.md"
    NEW.save(tmp_path)
    assert files_in(tmp_path).items() >= mine.items()
    assert (tmp_path / "example/add-2.py").read_text() == "new"
    [archive] = (tmp_path / "archive-2").iterdir()
    assert (load(archive), load(tmp_path)) == (OLD, NEW)
    assert (archive / "report-2.md").read_text() == "ours again"


def test_a_report_of_one_tree_is_archived_with_the_whole_run(tmp_path):
    Report(OLD.runs + NEW.runs).save(tmp_path)
    assert add_file(tmp_path / "old_model", "report.md", "ours") == tmp_path / "old_model/report.md"
    NEW.save(tmp_path)
    assert not (tmp_path / "old_model").exists()
    assert (archived(tmp_path)[0] / "old_model/report.md").read_text() == "ours"


def test_a_results_folder_of_its_own_below_this_one_is_left_alone(tmp_path):
    before = files_in(NEW.save(tmp_path / "old_model"))
    Report(OLD.runs + NEW.runs).save(tmp_path)
    assert files_in(tmp_path / "old_model") == before
    assert load(tmp_path / "old_model-2") == OLD


def test_neither_a_link_nor_an_edited_manifest_reaches_outside(tmp_path):
    outside, folder = tmp_path / "outside", tmp_path / "results"
    outside.mkdir()
    (outside / "add.py").write_text("mine")
    folder.mkdir()
    (folder / "example").symlink_to(outside)
    (folder / MANIFEST).write_text(json.dumps(["../outside/add.py", str(outside / "add.py"), "example/add.py", 1]))
    NEW.save(folder)
    assert files_in(outside) == {"add.py": b"mine"}
    assert load(folder) == NEW


def test_a_run_that_lost_its_manifest_is_archived_all_the_same(tmp_path):
    before = files_in(OLD.save(tmp_path))
    (tmp_path / MANIFEST).unlink()
    (tmp_path / "notes.md").write_text("mine")
    NEW.save(tmp_path)
    assert [files_in(archive) for archive in archived(tmp_path)] == [before]
    assert (tmp_path / "notes.md").exists()


def assert_nothing_is_lost(folder, before):
    """The folder holds one whole run, and after another save the old one is in the archive once."""
    assert load(folder) in (OLD, NEW)
    save(NEW, folder)
    assert load(folder) == NEW
    assert [files_in(archive) for archive in archived(folder)] == [before]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_save_that_is_killed_at_any_step_loses_nothing(tmp_path):
    before = files_in(OLD.save(tmp_path / "old"))
    arguments = [tmp_path / "old", NEW.save(tmp_path / "new"), tmp_path / "copies"]
    subprocess.run([sys.executable, "-c", KILLED_SAVES, *arguments], check=True)
    copies = list((tmp_path / "copies").iterdir())
    assert any(not (copy / "overall_summary.json").exists() for copy in copies), "no kill fell among the renames"
    for copy in copies:
        assert_nothing_is_lost(copy, before)


def test_a_disk_that_fills_at_any_step_loses_nothing(tmp_path, monkeypatch):
    before = files_in(OLD.save(tmp_path / "old"))

    def filling(function, calls, room):
        def wrapper(*arguments, **options):
            if next(calls) >= room:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            return function(*arguments, **options)

        return wrapper

    refusals = []
    for room in itertools.count():
        folder, calls = shutil.copytree(tmp_path / "old", tmp_path / str(room)), itertools.count()
        try:
            with monkeypatch.context() as patch:
                for owner, name in ((Path, "write_bytes"), (os, "replace")):
                    patch.setattr(owner, name, filling(getattr(owner, name), calls, room))
                NEW.save(folder)
            break
        except StorageError as problem:
            refusals.append(str(problem))
        assert_nothing_is_lost(folder, before)
    assert len(refusals) > 10
    assert all("No space left" in refusal for refusal in refusals)


def test_processes_that_save_at_once_each_keep_their_run_and_readers_see_whole_ones(tmp_path):
    script = """
import sys
from support.results import report, tool, workflow
for n in range(5):
    report(workflow(tool(f"t{sys.argv[2]}{n}")), model=f"{sys.argv[2]}{n}").save(sys.argv[1])
"""
    OLD.save(tmp_path)

    def writer(name):
        subprocess.run([sys.executable, "-c", script, tmp_path, name], check=True, cwd=REPOSITORY / "tests")

    with ThreadPoolExecutor() as pool:
        writers = [pool.submit(writer, name) for name in "ab"]
        seen = [load(tmp_path)]
        while wait(writers, timeout=0.02).not_done:
            seen.append(load(tmp_path))
    assert [future.exception() for future in writers] == [None, None]
    kept = [load(folder) for folder in (tmp_path, *archived(tmp_path))]
    expected = [report(workflow(tool(f"t{name}{n}")), model=f"{name}{n}") for name in "ab" for n in range(5)]
    assert sorted(kept, key=lambda one: one.runs[0].model) == [*expected, OLD]
    assert all(one in kept for one in seen)
