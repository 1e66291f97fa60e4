"""Runs that are killed or interrupted, as real processes."""

import signal
import subprocess
import sys
import threading
import time
from collections import Counter

import psutil
import pytest
from support.calculator import RIGHT, WRONG, tool_asked, write_calculator, write_replies
from support.model_server import KEY, ModelServer

import mcpflow
from mcpflow.cli import main


def wait_for(condition, process):
    deadline = time.monotonic() + 240
    while not condition():
        assert process.poll() is None, "the run ended too soon"
        assert time.monotonic() < deadline
        time.sleep(0.05)


def start(*arguments, **options):
    return subprocess.Popen([sys.executable, "-m", "mcpflow", "run", *map(str, arguments)], **options)


def verdicts(folder):
    runs = mcpflow.load(folder).runs
    workflows = [(run.model, workflow) for run in runs for dataset in run.datasets for workflow in dataset.workflows]
    return [
        (model, one.sample, one.status, [(tool.code, tool.status) for tool in one.tools]) for model, one in workflows
    ]


def test_a_run_killed_twice_ends_as_an_unbroken_one_and_buys_no_reply_again(tmp_path, monkeypatch, reply_cache, warm):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    project = write_calculator(tmp_path / "calculator")
    answered, allowance, lock = Counter(), [0], threading.Lock()

    def model(request):
        with lock:
            allowance[0] -= 1
            answering = allowance[0] >= 0
            answered[request.model, tool_asked(request)] += answering
        if not answering:
            server.closing.wait()
        return (RIGHT if request.model == "good" else WRONG)[tool_asked(request)]

    def saved():
        return [path for path in reply_cache.rglob("*.json") if not path.name.startswith(".")]

    with ModelServer(model) as server:
        flags = [project, "--model", "openai/good", "--model", "openai/bad", "--base-url", server.url, "--samples", 3]
        for total in (4, 8):
            allowance[0] = 4
            with start(*flags, "--output", tmp_path / "resumed") as process:
                try:
                    wait_for(lambda total=total: len(saved()) == total, process)
                finally:
                    process.kill()
        time.sleep(0.5)  # for requests of the killed run that the server has yet to read
        allowance[0] = 100
        assert main(["run", *map(str, flags), "--output", str(tmp_path / "resumed")]) == 0
        assert sorted(answered.values()) == [3] * 4
        assert main(["run", *map(str, flags), "--output", str(tmp_path / "unbroken"), "--no-cache"]) == 0
    assert verdicts(tmp_path / "resumed") == verdicts(tmp_path / "unbroken")


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGINT")
def test_ctrl_c_ends_a_hanging_tool_and_keeps_what_is_finished(tmp_path):
    hanging = "import subprocess\ndef negate(n: int) -> int:\n    subprocess.run(['sleep', '555'])"
    replies = write_replies(tmp_path / "r.jsonl", ("double", RIGHT["double"]), ("negate", hanging))
    (tmp_path / "c.yaml").write_text("e2e_config: {execution_timeout: 600, allow_parallel_execution: false}")
    flags = [
        write_calculator(tmp_path / "calculator"),
        "--replies",
        replies,
        "--config",
        "c.yaml",
        "--stages",
        "individual",
    ]
    default_sigint = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    family = []

    def tool_hangs():
        family[:] = psutil.Process(process.pid).children(recursive=True)
        try:
            return any(child.name() == "sleep" for child in family)
        except psutil.NoSuchProcess:
            return False

    with start(
        *flags, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **default_sigint
    ) as process:
        try:
            wait_for(tool_hangs, process)
            process.send_signal(signal.SIGINT)
            time.sleep(0.01)
            process.terminate()  # as `timeout` signals twice
            out, err = process.communicate(timeout=60)
        finally:
            process.kill()
    assert (process.returncode, "Traceback" in err, "double" in out) == (3, False, True)
    assert [(tool.name, tool.passed) for tool in mcpflow.load(tmp_path / "results").tools] == [("double", True)]
    _, alive = psutil.wait_procs(family, timeout=10)
    assert [child for child in alive if child.status() != psutil.STATUS_ZOMBIE] == []
