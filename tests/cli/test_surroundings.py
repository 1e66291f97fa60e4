"""Commands as real processes: with a reader that has left, a burst of signals, and an ASCII locale."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from attrs import evolve

import mcpflow
from mcpflow.cli.process import signals_as_one_interrupt

FIXTURE = Path(__file__).parents[1] / "results" / "fixtures" / "schema_1"

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX pipes, signals and locales")


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (["--help"], 0),
        (["plugins"], 0),
        (["compare", "results"], 0),
        (["report", "results", "--output", "-", "--fail-under", "1"], 1),
    ],
    ids=str,
)
def test_a_closed_pipe_gives_no_traceback_and_leaves_the_exit_status(tmp_path, arguments, status):
    shutil.copytree(FIXTURE, tmp_path / "results")
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        command = [sys.executable, "-m", "mcpflow", *arguments]
        done = subprocess.run(command, cwd=tmp_path, stdout=pipe, stderr=subprocess.PIPE, text=True, check=False)
    assert (done.returncode, "Traceback" in done.stderr, "BrokenPipe" in done.stderr) == (status, False, False)


def test_signals_that_follow_the_first_leave_time_to_save(monkeypatch):
    before = signal.getsignal(signal.SIGTERM)
    with signals_as_one_interrupt():
        with pytest.raises(KeyboardInterrupt):
            signal.raise_signal(signal.SIGTERM)
        try:
            for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
                signal.raise_signal(number)
        except KeyboardInterrupt:
            pytest.fail("a second signal broke off the saving")
        monkeypatch.setattr("mcpflow.cli.process.SECONDS_TO_SAVE", -1)
        with pytest.raises(KeyboardInterrupt):
            signal.raise_signal(signal.SIGTERM)
    assert signal.getsignal(signal.SIGTERM) is before


def test_an_ascii_locale_reads_replaces_and_writes_the_same_files(tmp_path):
    report = mcpflow.load(shutil.copytree(FIXTURE, tmp_path / "old"))
    report = evolve(report, runs=tuple(evolve(run, model=f"Matemáticas {run.model}") for run in report.runs))
    report.save(tmp_path / "results")
    code = (
        "import mcpflow; report = mcpflow.load('results'); report.save('again');"
        "type(report)(report.runs[:1]).save('results')"
    )
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=os.environ | ascii_only, check=True)
    (archive,) = (tmp_path / "results" / "archive").iterdir()
    assert mcpflow.load(tmp_path / "again") == mcpflow.load(archive) == report
