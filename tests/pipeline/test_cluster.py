"""Validation on a real Dask cluster, on loopback."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys

import pytest
from support.calculator import RAISING, RIGHT, WRONG, write_calculator, write_replies
from support.model_server import KEY
from support.running import eventually
from support.whole_answers import ANSWERS

import mcpflow
from mcpflow import Evaluator

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": None, "memory_limit": 0}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        yield cluster


def verdicts(report):
    stages = [result.stages for result in (*report.tools, *report.workflows)]
    return [{name: (stage.status, stage.message) for name, stage in one.items()} for one in stages]


def test_verdicts_match_a_local_run_though_a_worker_is_killed_and_the_dataset_is_gone(cluster, project, tmp_path):
    lines = [item for replies in (RIGHT, WRONG, RAISING, RIGHT) for item in replies.items()]
    replies = write_replies(tmp_path / "r.jsonl", *lines)
    local = Evaluator(project, replies=replies).run()
    victim = next(iter(cluster.workers.values())).pid
    killed = []

    class Saboteur:
        @mcpflow.hookimpl
        def mcpflow_tool_finished(self):
            if not killed:
                shutil.rmtree(project)
                os.kill(victim, signal.SIGKILL)
                killed.append(victim)

    remote = Evaluator(project, replies=replies, scheduler=cluster.scheduler_address, plugins=[Saboteur()]).run()
    assert killed
    assert verdicts(remote) == verdicts(local)
    assert remote.workflows[0].protections == local.workflows[0].protections


def test_every_task_is_judged_there(cluster, tmp_path):
    lines = [{"dataset": "example", "task": task, "reply": one} for task, both in ANSWERS.items() for one in both]
    (replies := tmp_path / "r.jsonl").write_text("\n".join(map(json.dumps, lines)))
    remote = Evaluator("example", replies=replies, scheduler=cluster.scheduler_address).run()
    assert [workflow.status for workflow in remote.workflows] == ["failed", "passed"] * 3


def test_a_plugin_stage_runs_on_a_worker_that_never_sees_the_key(cluster, project, server):
    class Spy:
        name = "spy"

        def check(self, candidate):
            key = candidate.reference._baseline.config.llm_config.api_key
            return mcpflow.StageResult("passed", f"{os.getpid()} {key}")

        @mcpflow.hookimpl
        def mcpflow_stages(self):
            return [self]

    settings = {"stages": ["spy"], "plugins": [Spy()], "llm_config": {"api_key": KEY}}
    report = Evaluator(
        project, model="openai/m", base_url=server.url, scheduler=cluster.scheduler_address, **settings
    ).run()
    process, key = report.tools[0].stages["spy"].message.split()
    assert (int(process) != os.getpid(), key) == (True, "None")


@pytest.mark.extended
def test_a_failing_baseline_names_the_drivers_folder(cluster, tmp_path):
    project = write_calculator(tmp_path / "calculator", files={"run_workflow.py": "1 / 0"})
    with pytest.raises(mcpflow.MCPFlowError, match="ZeroDivisionError") as refusal:
        Evaluator(project, scheduler=cluster.scheduler_address).validate("double", "")
    assert str(project) in str(refusal.value)


def test_a_bad_address_is_explained(project):
    with pytest.raises(mcpflow.MCPFlowError, match="No Dask scheduler answers at nonsense://127"):
        Evaluator(project, scheduler="nonsense://127.0.0.1:1").validate("double", "")


def test_the_scheduler_needs_no_mcpflow(project, tmp_path):
    start = (
        "import sys; sys.modules['mcpflow'] = None; from distributed.cli.dask_scheduler import main; "
        "main(['--host', '127.0.0.1', '--port', '0', '--no-dashboard', '--dashboard-address', '127.0.0.1:0', "
        "'--scheduler-file', 'scheduler.json'])"
    )
    with contextlib.ExitStack() as stack:
        worker = ["-m", "dask", "worker", "--scheduler-file", "scheduler.json", "--host", "127.0.0.1", "--no-nanny"]
        for command in (["-c", start], [*worker, "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]):
            process = stack.enter_context(subprocess.Popen([sys.executable, *command], cwd=tmp_path))
            stack.callback(process.kill)
        file = tmp_path / "scheduler.json"
        address = json.loads(eventually(lambda: file.exists() and file.read_text()))["address"]
        assert Evaluator(project, scheduler=address).validate("double", RIGHT["double"]).passed
