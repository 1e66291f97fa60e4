"""Workers and their jobs: nothing carries over, nothing is left, and nothing of ours is blamed on the code."""

import os
import signal
import subprocess
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.running import bare_project, children_of, config, eventually, processes_named, records_of, run_snippet

from mcpflow.errors import ExecutionError
from mcpflow.execution.executor import SPARE_WORKERS, Executor
from mcpflow.execution.sandbox import probe_mechanisms
from mcpflow.execution.workspace import Workspace
from mcpflow.wire.server import Conditions

DETACH = "subprocess.Popen(['sh', '-c', 'sleep 60; :', payload], start_new_session=True)\n"


@pytest.fixture(params=[True, False], ids=["with namespaces", "without"])
def own_executor(request):
    has = probe_mechanisms()
    with Executor(config(), mechanisms=has._replace(namespaces=has.namespaces and request.param)) as executor:
        yield executor


@pytest.fixture(scope="module")
def runtime(executor, tmp_path_factory):
    return executor.runtime(bare_project(tmp_path_factory.mktemp("bare"), {"state.py": "runs = []"}))


def start_hanging(runtime, threads, body=DETACH + "time.sleep(60)", *, used=False):
    marker, workspace = uuid.uuid4().hex, Workspace(runtime)
    if used:
        run_snippet(workspace, "pass")
    future = threads.submit(run_snippet, workspace, body, marker)
    assert eventually(lambda: processes_named(marker))
    return marker, future


@pytest.mark.portable
def test_nothing_carries_over_between_runs(runtime):
    body = """
        import json, random, state
        state.runs.append(1)
        files = ["left", os.path.expanduser("~/left"), os.environ["TMPDIR"] + "/left"]
        emit([state.runs, hasattr(json, "left"), os.environ.get("LEFT"), any(map(os.path.exists, files))])
        emit(random.random())
        json.left = os.environ["LEFT"] = "behind"
        [open(file, "w") for file in files]
    """
    first, second = records_of(runtime, body), records_of(runtime, body)
    assert first[0] == second[0] == [[1], False, None, False]
    assert first[1] != second[1]


def test_conditions_set_the_hash_seed_the_random_seed_and_the_clock(runtime):
    body = "import datetime, random; emit([hash('a'), random.random(), datetime.date.today().year])"
    [one], [same], [other] = (
        records_of(runtime, body, conditions=Conditions(hash_seed=n, random_seed=n, clock=1e9 + n * 1e8))
        for n in (0, 0, 1)
    )
    assert one == same
    assert (one[0] != other[0], one[1] != other[1], one[2], other[2]) == (True, True, 2001, 2004)


def test_records_and_output_are_kept_when_a_script_dies_or_hangs(runtime):
    with Workspace(runtime) as workspace:
        died = run_snippet(workspace, "emit(None); print('said'); raise KeyError('why')")
        hung = run_snippet(workspace, "emit({'a': 1})\nwhile True: pass", timeout=0.3)
    assert (died.exit_status, died.records, died.stdout) == (1, (None,), "said\n")
    assert died.stderr.endswith("KeyError: 'why'\n")
    assert (hung.exit_status, hung.stopped, hung.records) == (None, "it ran longer than 0.3 s", ({"a": 1},))


def test_a_projects_module_is_not_shadowed_by_one_that_the_worker_holds(runtime):
    changes = {"pkgutil.py": b"ours = True"}
    assert records_of(runtime, "import pkgutil; emit(pkgutil.ours)", changes=changes) == [True]


def test_waiting_for_a_cpu_is_not_charged(runtime):
    core = min(os.sched_getaffinity(0))
    body = """
        os.sched_setaffinity(0, [payload])
        os.nice(7)
        started = time.process_time()
        while time.process_time() - started < 0.15: pass
    """
    spin = f"import os; os.sched_setaffinity(0, [{core}]); print(flush=True)\nwhile True: pass"
    rivals = [
        subprocess.Popen([sys.executable, "-S", "-c", spin], stdout=subprocess.PIPE, start_new_session=True)
        for _ in range(5)
    ]
    try:
        [rival.stdout.readline() for rival in rivals]
        with Workspace(runtime) as workspace:
            outcome = run_snippet(workspace, body, core, timeout=0.6)
    finally:
        [(rival.kill(), rival.communicate()) for rival in rivals]
    assert (outcome.exit_status, outcome.stopped) == (0, "")
    assert outcome.seconds > 0.6


def test_a_detached_process_does_not_outlive_its_run(own_executor, tmp_path):
    marker = uuid.uuid4().hex
    records_of(own_executor.runtime(bare_project(tmp_path)), DETACH, marker)
    assert not processes_named(marker)


def test_the_worker_never_holds_the_projects_code(own_executor, tmp_path):
    marker = uuid.uuid4().hex
    runtime = own_executor.runtime(bare_project(tmp_path, {"tool.py": f"value = '{marker}'"}))
    assert records_of(runtime, f"import tool; emit(tool.value == '{marker}' == payload)", marker) == [True]
    [worker] = children_of(*own_executor.worker_pids())
    with open(f"/proc/{worker}/mem", "rb", buffering=0) as memory:
        spans = [line.split()[0] for line in Path(f"/proc/{worker}/maps").read_text().splitlines() if " rw" in line]
        bounds = [[int(end, 16) for end in span.split("-")] for span in spans]
        content = b"".join(os.pread(memory.fileno(), end - start, start) for start, end in bounds)
    assert b"_mcpflow_guest" in content
    assert marker.encode() not in content


def test_a_dead_worker_is_replaced_and_its_job_runs_again(own_executor, tmp_path):
    runtime = own_executor.runtime(bare_project(tmp_path))
    body = (
        "emit(os.path.exists('dirty')); open('dirty', 'w')\n"
        + DETACH
        + "while not os.path.exists('go'): time.sleep(0.05)"
    )
    with ThreadPoolExecutor() as threads:
        marker, workspace = uuid.uuid4().hex, Workspace(runtime)
        future = threads.submit(run_snippet, workspace, body, marker)
        first = eventually(lambda: processes_named(marker))
        os.kill(*children_of(*own_executor.worker_pids()), signal.SIGKILL)
        assert eventually(lambda: not set(first) & set(now := processes_named(marker)) and now)
        (workspace.root / "go").touch()
        assert (future.result().exit_status, future.result().records) == (0, (False,))


def test_a_job_that_cannot_be_repeated_is_our_error_when_its_worker_dies(own_executor, tmp_path):
    runtime = own_executor.runtime(bare_project(tmp_path))
    with ThreadPoolExecutor() as threads:
        _, future = start_hanging(runtime, threads, used=True)
        os.kill(*children_of(*own_executor.worker_pids()), signal.SIGKILL)
        with pytest.raises(ExecutionError, match="A worker died"):
            future.result()
    assert records_of(runtime, "emit(1)") == [1]


def test_closing_ends_everything_and_waiting_calls_raise(own_executor, tmp_path):
    runtime = own_executor.runtime(bare_project(tmp_path))
    scratch = Workspace(runtime).root.parents[1]
    with ThreadPoolExecutor() as threads:
        marker, future = start_hanging(runtime, threads)
        own_executor.close()
        with pytest.raises(ExecutionError, match="closed"):
            future.result()
    assert not processes_named(marker)
    assert not processes_named(str(scratch))
    assert not scratch.exists()
    with pytest.raises(ExecutionError, match="closed"):
        Workspace(runtime)


@pytest.mark.parametrize(("how", "mode"), [(signal.SIGKILL, "auto"), (signal.SIGKILL, "off"), (signal.SIGINT, "auto")])
def test_nothing_survives_the_main_process(tmp_path, how, mode):
    marker = uuid.uuid4().hex
    program = f"""
import pathlib, signal
from support.running import *
from mcpflow.execution.executor import Executor
from mcpflow.execution.workspace import Workspace
signal.signal(signal.SIGINT, signal.default_int_handler)
with Executor(config(sandbox={{"mode": "{mode}"}})) as executor:
    workspace = Workspace(executor.runtime(bare_project(pathlib.Path({str(tmp_path)!r}))))
    print(workspace.root.parents[1], flush=True)
    run_snippet(workspace, {DETACH + "time.sleep(60)"!r}, "{marker}")
"""
    (tmp_path / "main.py").write_text(program)
    env = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen([sys.executable, tmp_path / "main.py"], env=env, stdout=-1, stderr=-1, text=True) as main:
        scratch = main.stdout.readline().strip()
        assert eventually(lambda: processes_named(marker))
        main.send_signal(how)
    assert eventually(lambda: not (processes_named(marker) or processes_named(scratch) or os.path.exists(scratch)), 20)


def test_idle_workers_are_released(tmp_path):
    with Executor(config(allow_parallel_execution=False)) as executor:
        runtime = executor.runtime(bare_project(tmp_path))
        for seed in range(7):
            assert records_of(runtime, "emit(1)", conditions=Conditions(hash_seed=seed)) == [1]
        assert len(executor.worker_pids()) == 2 + SPARE_WORKERS
