"""Each guard holds however the sandbox is built, and each attempt gets through without it."""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from support.calculator import write_calculator
from support.guards import ATTEMPTS, try_everything
from support.running import bare_project, config, records_of, run_snippet

from mcpflow import Evaluator
from mcpflow.errors import ConfigError
from mcpflow.execution.executor import Executor
from mcpflow.execution.guest.orders import Mechanisms
from mcpflow.execution.sandbox import PROTECTIONS, probe_mechanisms, probe_protections, protections_from
from mcpflow.execution.workspace import Workspace

BUILDS = {
    "everything": {},
    "no namespaces": {"namespaces": False},
    "no Landlock": {"landlock": 0},
    "no namespaces, first Landlock": {"namespaces": False, "landlock": 1},
}
NOBODY = 65534

# What Docker's default profile does to a container: `unshare` is refused.
WITHOUT_UNSHARE = """
import ctypes, runpy, struct, sys
from mcpflow.execution.guest import linux
from mcpflow.execution.guest.syscalls import NUMBERS
steps = [(0x20, 0, 0, 0), (0x15, 0, 1, NUMBERS["unshare"]), (6, 0, 0, 0x50001), (6, 0, 0, 0x7FFF0000)]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
linux.call("prctl", 38, 1, 0, 0, 0)
linux.call("syscall", NUMBERS["seccomp"], 1, 0, struct.pack("HP", len(steps), ctypes.addressof(code)))
runpy.run_module("support.guards", run_name="__main__")
"""


def mechanisms_for(build):
    mechanisms = probe_mechanisms()._replace(**BUILDS[build])
    if mechanisms.landlock > probe_mechanisms().landlock or not all(
        protections_from(mechanisms, config().sandbox).values()
    ):
        pytest.skip(f"this machine has no full sandbox with {build}")
    return mechanisms


@pytest.fixture(scope="module", params=BUILDS)
def through_the_sandbox(request, tmp_path_factory):
    return try_everything(tmp_path_factory.mktemp("on"), config(), mechanisms_for(request.param))


@pytest.fixture(scope="module")
def through_without_it(tmp_path_factory):
    return try_everything(tmp_path_factory.mktemp("off"), config(sandbox={"mode": "off"}))


@pytest.mark.parametrize("attempt", ATTEMPTS)
def test_the_sandbox_stops(attempt, through_the_sandbox, through_without_it):
    assert attempt in through_without_it
    assert attempt not in through_the_sandbox


@pytest.mark.extended
def test_the_guards_hold_for_plain_subprocesses(tmp_path):
    assert not try_everything(tmp_path, config(warm_workers=False), mechanisms_for("everything"))


@pytest.mark.parametrize("build", ["everything", "no namespaces"])
def test_the_guards_hold_for_a_user_who_is_not_root(build):
    mechanisms_for(build)
    python = shutil.which("python{}.{}".format(*sys.version_info), path="/usr/local/bin:/usr/bin")
    if os.geteuid() or not python:
        pytest.skip("needs root, and a system Python of this version for the other user")
    with tempfile.TemporaryDirectory() as folder:
        os.chown(folder, NOBODY, NOBODY)
        user = {"user": NOBODY, "group": NOBODY, "extra_groups": [], "cwd": folder, "capture_output": True}
        user["env"] = {"PYTHONPATH": os.pathsep.join(sys.path), "HOME": folder, "PATH": os.defpath}
        if subprocess.run([python, "-c", "import support.guards"], **user).returncode:
            pytest.skip("another user cannot read this checkout")
        start = ["-m", "support.guards"] if build == "everything" else ["-c", WITHOUT_UNSHARE]
        done = subprocess.run([python, *start, folder], **user)
    assert done.returncode == 0, done.stderr.decode()
    assert json.loads(done.stdout)["through"] == []
    assert build == "everything" or not json.loads(done.stdout)["namespaces"]


@pytest.fixture(scope="module", params=["everything", "no namespaces"])
def runtime(request, tmp_path_factory):
    with Executor(config(), mechanisms=mechanisms_for(request.param)) as executor:
        yield executor.runtime(bare_project(tmp_path_factory.mktemp("bare")))


@pytest.mark.portable
def test_loopback_works_inside_a_run_even_on_a_port_that_is_taken_outside(runtime):
    body = """
        import asyncio, http.server, threading, urllib.request
        service = http.server.HTTPServer(("127.0.0.1", payload), http.server.SimpleHTTPRequestHandler)
        threading.Thread(target=service.serve_forever, daemon=True).start()
        emit(urllib.request.urlopen(f"http://localhost:{payload}/pyproject.toml").readline().decode())

        async def ask():
            reader, writer = await asyncio.open_connection("127.0.0.1", service.server_port)
            writer.write(b"GET /missing HTTP/1.0\\r\\n\\r\\n")
            emit((await reader.readline()).split()[1].decode())

        asyncio.run(ask())
    """
    with socket.create_server(("127.0.0.1", 0)) as outside:
        assert records_of(runtime, body, outside.getsockname()[1]) == ["[project]\n", "404"]


def test_ordinary_work_is_not_hindered(runtime):
    body = """
        import shutil, sqlite3, tempfile
        with tempfile.TemporaryDirectory() as folder:
            shutil.copy2("pyproject.toml", folder)
            os.rename(shutil.move(folder + "/pyproject.toml", "mcp_server"), "moved.toml")
        sqlite3.connect(os.path.expanduser("~/data.db")).execute("create table t (a)")
        listener = socket.create_server("service.sock", family=socket.AF_UNIX)
        socket.socket(socket.AF_UNIX).connect("service.sock")
        child = subprocess.Popen(["sleep", "30"])
        child.terminate()
        emit([child.wait(), subprocess.check_output(["python", "-c", "import time_machine; print(7)"], text=True)])
    """
    assert records_of(runtime, body) == [[-15, "7\n"]]


def test_a_flood_of_output_ends_the_run_and_is_cut_short(runtime):
    with Workspace(runtime) as workspace:
        outcome = run_snippet(workspace, "for _ in range(100): os.write(1, b'x' * 2**20)")
    assert outcome.stopped == "it wrote more than 64 MB of output"
    assert len(outcome.stdout) < 70_000
    assert "bytes left out" in outcome.stdout


@pytest.mark.parametrize("build", ["everything", "no namespaces"])
def test_sandbox_network_opens_the_network_and_nothing_else(build, tmp_path):
    settings = config(sandbox={"network": True, "mode": "require"})
    body = """
        socket.create_connection(("127.0.0.1", payload[0]))
        try:
            socket.socket(socket.AF_UNIX).connect(payload[1])
        except OSError:
            emit("refused")
    """
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.create_server(str(tmp_path / "socket"), family=socket.AF_UNIX) as unix,
        Executor(settings, mechanisms=mechanisms_for(build)) as executor,
    ):
        runtime = executor.runtime(bare_project(tmp_path / "project"))
        assert records_of(runtime, body, [tcp.getsockname()[1], unix.getsockname()]) == ["refused"]
    assert not runtime.protections["network"]
    assert not runtime.warnings


def test_a_missing_protection_is_named_and_the_code_still_runs(tmp_path):
    with Executor(config(), mechanisms=mechanisms_for("everything")._replace(rlimits=False)) as executor:
        runtime = executor.runtime(bare_project(tmp_path))
        assert records_of(runtime, "emit(1)") == [1]
    assert [name for name, holds in runtime.protections.items() if not holds] == ["memory", "disk"]
    assert runtime.warnings == ("The sandbox lacks these protections here: memory, disk.",)


def test_only_trusted_code_runs_on_a_platform_that_offers_nothing(tmp_path):
    with Executor(config(warm_workers=False), mechanisms=Mechanisms()) as executor:
        runtime = executor.runtime(bare_project(tmp_path))
        assert records_of(runtime, "emit(os.environ.get('PYTEST_CURRENT_TEST'))") == [None]
        with pytest.raises(ConfigError, match="lacks its writes, reads, network protections"):
            executor.require_containment()


def test_require_refuses_where_a_protection_is_missing(tmp_path):
    with Executor(config(sandbox={"mode": "require"}), mechanisms=Mechanisms()) as executor:
        with pytest.raises(ConfigError, match="lacks its writes, reads, network, signals"):
            executor.runtime(bare_project(tmp_path))
        assert not executor.worker_pids()


def test_nothing_holds_with_the_sandbox_off():
    assert probe_protections(config(sandbox={"mode": "off"}).sandbox) == dict.fromkeys(PROTECTIONS, False)


def test_the_manual_explains_every_protection():
    page = (Path(__file__).parents[2] / "docs" / "sandbox.md").read_text(encoding="utf-8")
    assert [name for name in PROTECTIONS if f"`{name}`" not in page] == []


@pytest.mark.parametrize("build", BUILDS)
def test_right_code_works_however_the_sandbox_is_built(build, tmp_path):
    body = """
        import multiprocessing, shutil, tempfile
        from concurrent.futures import ProcessPoolExecutor
        with tempfile.NamedTemporaryFile(delete=False) as file:
            os.posix_fallocate(file.fileno(), 0, 5000)
            os.fchmod(file.fileno(), 0o604)
        os.replace(file.name, "mcp_server/moved")
        os.link("mcp_server/moved", "linked")
        emit([os.path.getsize("linked"), os.stat("linked").st_mode & 0o777])
        os.chmod("linked", 0o750)
        os.utime("linked", (5, 7))
        os.mkdir("a")
        os.rename("a/", "mcp_server/a")
        emit([(status := os.stat(shutil.copy2("linked", "mcp_server/a"))).st_mode & 0o777, status.st_mtime])
        forking = multiprocessing.get_context("fork")
        with ProcessPoolExecutor(2, forking) as pool, forking.Lock():
            emit([*pool.map(abs, [-1, -2]), forking.Value("i", 3).value])
    """
    with Executor(config(), mechanisms=mechanisms_for(build)) as executor:
        assert records_of(executor.runtime(bare_project(tmp_path)), body) == [[5000, 0o604], [0o750, 7], [1, 2, 3]]


def test_what_only_the_lack_of_namespaces_breaks_is_an_error(tmp_path, monkeypatch):
    mechanisms = mechanisms_for("no namespaces")
    monkeypatch.setattr("mcpflow.execution.executor.probe_mechanisms", lambda: mechanisms)
    with Evaluator(write_calculator(tmp_path / "p"), stages=["individual"]) as evaluator:
        for statement, status in [
            ("import multiprocessing; multiprocessing.get_context('spawn').Lock()", "error"),
            ("import tempfile; tempfile.TemporaryDirectory(dir='/tmp')", "error"),
            (f"open({str(tmp_path / 'mine')!r}, 'w')", "failed"),
        ]:
            result = evaluator.validate("double", f"def double(n: int) -> int:\n    {statement}\n    return 2 * n")
            assert result.status == status
            assert ("without user namespaces" in result.stages["individual"].message) == (status == "error")
