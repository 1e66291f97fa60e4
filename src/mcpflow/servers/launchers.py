"""Have `npx`, `uvx` or `uv run` fetch a server before it is contained, and find the command that they would start.

Their options are many, so none is parsed: the launcher runs as written, and is stopped at the server's first step.
"""

import json
import os
import select
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from attrs import evolve

from mcpflow.errors import ConfigError
from mcpflow.redaction import Redactor
from mcpflow.servers.targets import Command

FETCH_SECONDS = 600
_MARK = "mcpflow-launch:"
# It then waits, since uv deletes the environment of `--with` when its program ends.
_REPORT = f"""
def report(command):
    found = {{name: os.environ[name] for name in ("PATH", "VIRTUAL_ENV") if name in os.environ}}
    os.write(1, ("\\n{_MARK}" + json.dumps([command, os.getcwd(), found]) + "\\n").encode())
    os.read(0, 1)
    os._exit(0)
"""
_AS_NPMS_SHELL = f"""import json, os, shlex, sys
{_REPORT}
if os.environ.get("npm_lifecycle_event") == "npx":
    report(shlex.split(sys.argv[-1]))
os.execv("/bin/sh", ["sh", *sys.argv[1:]])
"""
# uv also runs Python to build and to compile. Only the server gets uv's own standard input.
_AS_PYTHON_STARTS = f"""import json, os, sys
{_REPORT}
if os.fstat(0).st_ino == int(os.environ.get("MCPFLOW_STDIN", -1)):
    report([sys.executable, *sys.orig_argv[1:]])
"""


@contextmanager
def fetched(command: Command, redactor: Redactor) -> Iterator[Command]:
    """The command without its launcher, valid inside the block. Any other comes back as it is."""
    launcher = Path(command.arguments[0]).name
    is_npx = launcher == "npx" or (launcher == "npm" and "exec" in command.arguments[1:2])
    if not is_npx and launcher not in ("uvx", "uv"):
        yield command
        return
    reading, writing = os.pipe()
    with (
        tempfile.TemporaryDirectory(prefix="mcpflow-") as folder,
        tempfile.TemporaryFile() as log,
        open(reading, "rb") as stdin,
        open(writing, "wb") as lifeline,
    ):
        hooks = _npm_hook(Path(folder)) if is_npx else _python_hook(Path(folder), os.fstat(reading).st_ino)
        try:
            process = subprocess.Popen(
                command.arguments,
                env=dict(os.environ) | command.env | hooks,
                cwd=command.cwd,
                bufsize=0,
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=log,
            )
        except OSError as problem:
            raise ConfigError(
                f"The server {command.name!r} needs {launcher}: {problem.strerror}. Install it."
            ) from None
        try:
            if not (report := _await_report(process)):
                log.seek(0)
                said = redactor.text(log.read().decode(errors="replace")).strip()[-3000:]
                raise ConfigError(
                    f"{launcher} did not fetch the server {command.name!r}. Make its command work by hand, or install "
                    f"the server and name its own program.\nIts stderr:\n{said}"
                )
            arguments, cwd, found = json.loads(report)
            yield evolve(command, arguments=tuple(arguments), env=command.env | found, cwd=Path(cwd))
        finally:
            lifeline.close()
            with suppress(subprocess.TimeoutExpired):
                process.communicate(timeout=5)
            process.kill()


def _await_report(process: subprocess.Popen[bytes]) -> str:
    assert process.stdout
    while select.select([process.stdout], [], [], FETCH_SECONDS)[0] and (line := process.stdout.readline().decode()):
        if line.startswith(_MARK):
            return line.removeprefix(_MARK)
    return ""


def _npm_hook(folder: Path) -> dict[str, str]:
    (folder / "hook.py").write_text(_AS_NPMS_SHELL)
    (folder / "sh").write_text(f'#!/bin/sh\nexec {shlex.join([sys.executable, "-I", str(folder / "hook.py")])} "$@"\n')
    (folder / "sh").chmod(0o700)
    return {"npm_config_script_shell": str(folder / "sh"), "npm_config_yes": "true"}


def _python_hook(folder: Path, stdin: int) -> dict[str, str]:
    (folder / "sitecustomize.py").write_text(_AS_PYTHON_STARTS)
    return {"PYTHONPATH": str(folder), "MCPFLOW_STDIN": str(stdin)}
