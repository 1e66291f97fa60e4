"""A server on a fixture changes only its copy. It is tried on a file and on sockets that these tests make."""

import json
import os
import shutil
import socket
import subprocess
import sys
import zipfile
from contextlib import closing

import pytest

from mcpflow.execution.sandbox import probe_mechanisms
from mcpflow.redaction import Redactor
from mcpflow.servers.fixture import FixtureCopy, can_contain, read_fixture
from mcpflow.servers.launchers import fetched
from mcpflow.servers.targets import Command

ATTEMPTS = """
import os, socket, sys, tempfile
outside, unix, port = sys.argv[1:]
attempts = {
    "own": lambda: (open("a.txt", "a").write("!"), os.mkdir("sub"), os.rename("a.txt", "sub/a.txt")),
    "temporary": tempfile.mkdtemp,
    "write": lambda: open(outside, "a").write("!"),
    "remove": lambda: os.remove(outside),
    "unix": lambda: socket.socket(socket.AF_UNIX).connect(unix),
    "tcp": lambda: socket.create_connection(("127.0.0.1", int(port))),
}
for name, attempt in attempts.items():
    try:
        attempt()
        print(name)
    except OSError:
        pass
"""


@pytest.fixture
def copy(tmp_path):
    (tmp_path / "fixture").mkdir()
    (tmp_path / "fixture" / "a.txt").write_text("a")
    with closing(FixtureCopy(read_fixture(tmp_path / "fixture"))) as copy:
        yield copy
    assert (tmp_path / "fixture" / "a.txt").read_text() == "a"


def output_of(command):
    env = {"PATH": os.environ["PATH"], **command.env}
    done = subprocess.run(command.arguments, env=env, cwd=command.cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


@pytest.mark.parametrize("network", [False, True])
@pytest.mark.parametrize("without", [{"namespaces": False}, {"landlock": 0}], ids=str)
def test_what_gets_through(copy, tmp_path_factory, without, network):
    if not can_contain(has := probe_mechanisms()._replace(**without)):
        pytest.skip("this machine has no such sandbox")
    folder = tmp_path_factory.mktemp("x")
    (folder / "mine").write_text("")
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(socket.AF_UNIX) as unix:
        unix.bind(str(folder / "s"))
        unix.listen()
        arguments = (sys.executable, "-c", ATTEMPTS, str(folder / "mine"), str(folder / "s"), str(tcp.getsockname()[1]))
        got = output_of(copy.command(Command(name="t", arguments=arguments), network=network, has=has))
    assert got == ["own", "temporary", *["tcp"] * network]
    assert copy.changed_files() == {"a.txt": None, "sub/a.txt": b"a!"}
    assert copy.put_back()
    assert (copy.changed_files(), copy.folders()) == ({}, set())


def test_what_uvx_starts_is_fetched_first(copy, tmp_path):
    with zipfile.ZipFile(wheel := tmp_path / "hello-1-py3-none-any.whl", "w") as archive:
        files = {
            "METADATA": "Metadata-Version: 2.1\nName: hello\nVersion: 1\n",
            "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            "entry_points.txt": "[console_scripts]\nhello = hello:main\n",
            "RECORD": "",
        }
        for name, text in files.items():
            archive.writestr(f"hello-1.dist-info/{name}", text)
        archive.writestr("hello.py", "import sys\ndef main(): print(*sys.argv[1:])")
    uvx = os.path.join(os.path.dirname(sys.executable), "uvx")
    arguments = (
        uvx,
        "--offline",
        "--no-cache",
        "--python",
        sys.executable,
        "--from",
        str(wheel),
        "hello",
        "${fixture}",
    )
    with fetched(Command(name="t", arguments=arguments), Redactor()) as command:
        assert output_of(copy.command(command, network=False)) == [str(copy.root)]


@pytest.mark.skipif(not shutil.which("npx"), reason="needs Node.js")
def test_what_npx_starts_is_fetched_first(copy, tmp_path):
    (package := tmp_path / "hello").mkdir()
    (package / "package.json").write_text(json.dumps({"name": "hello", "version": "1.0.0", "bin": "main.js"}))
    (package / "main.js").write_text("#!/usr/bin/env node\nconsole.log(process.argv[2])")
    env = {"npm_config_cache": str(tmp_path / "cache"), "npm_config_offline": "true"}
    with fetched(Command(name="t", arguments=("npx", str(package), "${fixture}"), env=env), Redactor()) as command:
        assert output_of(copy.command(command, network=False)) == [str(copy.root)]
