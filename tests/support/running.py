"""Run small projects and snippets through the execution package."""

import contextlib
import functools
import http.server
import os
import textwrap
import threading
import time
from pathlib import Path

from mcpflow.config import Config, E2EConfig, SandboxConfig
from mcpflow.datasets.project import load_project
from mcpflow.execution.workspace import Workspace
from support.projects import write_project

BARE = '[project]\nname = "bare"\nversion = "0"\ndependencies = []\n'


def config(*, sandbox=None, **e2e):
    return Config(e2e_config=E2EConfig(**e2e), sandbox=SandboxConfig(**(sandbox or {})))


def project(root, server="", calls=(), **options):
    return load_project(write_project(root, server or "# the original\n", calls, **options), "tests")


def bare_project(root, files=None):
    """A project with no dependencies, whose worker starts in a moment."""
    return project(root, files={"pyproject.toml": BARE, **(files or {})})


def run_snippet(workspace, body, payload=None, **options):
    """Run statements as a guest script's `main(payload, emit)`."""
    script = workspace.root.parent / "snippet.py"
    head = "import os, signal, socket, subprocess, sys, time\ndef main(payload, emit):\n"
    script.write_text(head + textwrap.indent(textwrap.dedent(body), "    "), encoding="utf-8")
    return workspace.run_script(script, payload, **options)


def records_of(runtime, body, payload=None, **options):
    with Workspace(runtime, **options) as workspace:
        outcome = run_snippet(workspace, body, payload)
    assert outcome.exit_status == 0, outcome
    return list(outcome.records)


def processes_named(marker):
    """The processes that have `marker` in their command line."""
    found = []
    for entry in filter(str.isdigit, os.listdir("/proc")):
        try:
            if marker.encode() in Path("/proc", entry, "cmdline").read_bytes():
                found.append(int(entry))
        except OSError:
            continue
    return found


def children_of(pid):
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()) and time.monotonic() < deadline:
        time.sleep(0.05)
    return result


@contextlib.contextmanager
def serving_folder(folder):
    """Serve files on loopback, as a plain package index does. Gives the URL, and the paths that are asked for."""
    asked = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_):
            asked.append(self.path)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/", asked
        server.shutdown()
