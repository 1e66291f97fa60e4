"""Turn a contained process into a workflow, a server or a script, as if Python had been started for it."""

from __future__ import annotations

import atexit
import contextlib
import fcntl
import gc
import io
import json
import os
import sys
import tempfile
import threading
import traceback
from typing import NoReturn

from . import roles, routing
from .commands import PythonCommand, parse_python
from .orders import Program

_START = os.path.join(os.path.dirname(__file__), "start.py")
_COMMAND_NOT_FOUND = 127

# Read when Python or FastMCP starts, which in a fork is too late. The exceptions are applied here, or only steer logs.
_READ_AT_START = ("PYTHON", "FASTMCP_")
_EXCEPTIONS = ("PYTHONPATH", "PYTHONUNBUFFERED", "PYTHONDONTWRITEBYTECODE", "PYTHONIOENCODING", "FASTMCP_LOG_LEVEL")


def become(program: Program, descriptors: list[int], warm: bool) -> NoReturn:
    _keep_only(descriptors)
    command = parse_python(program.argv)
    try:
        os.chdir(program.cwd)
        if command is None:
            os.execvpe(program.argv[0], program.argv, program.env)
        if not (warm and _fork_would_behave(program, command)):
            with tempfile.TemporaryFile("w+", dir=program.env.get("TMPDIR")) as file:
                json.dump(program, file)
                file.seek(0)
                os.set_inheritable(file.fileno(), True)
                os.execve(sys.executable, [sys.executable, _START, "program", str(file.fileno())], program.env)
    except (OSError, ValueError) as problem:
        os.write(2, f"{program.argv[0]}: {problem}\n".encode())
        os._exit(_COMMAND_NOT_FOUND)
    os.environ.clear()
    os.environ.update(program.env)
    tempfile.tempdir = None
    sys.dont_write_bytecode = True
    _exit_like_python(_run(program, command))


def main(descriptor: str) -> NoReturn:
    """The same, in a new interpreter."""
    with open(int(descriptor)) as file:
        program = Program.from_json(json.load(file))
    command = parse_python(program.argv)
    assert command is not None
    _exit_like_python(_run(program, command))


def _keep_only(descriptors: list[int]) -> None:
    moved = [fcntl.fcntl(descriptor, fcntl.F_DUPFD, len(descriptors)) for descriptor in descriptors]
    for number, descriptor in enumerate(moved):
        os.dup2(descriptor, number)
    os.closerange(len(descriptors), max(map(int, os.listdir("/dev/fd"))) + 1)


def _import_path(program: Program, command: PythonCommand) -> list[str]:
    first = os.getcwd() if command.is_module else os.path.dirname(os.path.realpath(command.target))
    return [first, *(os.path.abspath(entry) for entry in program.env.get("PYTHONPATH", "").split(os.pathsep) if entry)]


def _fork_would_behave(program: Program, command: PythonCommand) -> bool:
    """False where a new interpreter would see other settings, or import a project's file in a library's place."""
    for name, value in program.env.items():
        if name.startswith(_READ_AT_START) and name not in _EXCEPTIONS and value != os.environ.get(name):
            return False
    for folder in filter(os.path.isdir, _import_path(program, command)):
        for entry in os.listdir(folder):
            name = entry.removesuffix(".py")
            is_module = entry != name or os.path.exists(os.path.join(folder, entry, "__init__.py"))
            if (
                is_module
                and name in sys.modules
                and name != "__main__"
                and folder != routing.SITE
                and not folder.startswith(sys.prefix + "/bin")
            ):
                return False
    return True


def _run(program: Program, command: PythonCommand) -> int:
    first, *others = _import_path(program, command)
    sys.path[:] = [first, *others, *(entry for entry in sys.path if entry not in others)]
    sys.argv = [command.target, *command.arguments]
    if command.unbuffered or program.env.get("PYTHONUNBUFFERED"):
        sys.stdout = io.TextIOWrapper(io.FileIO(1, "w", closefd=False), "utf-8", write_through=True)
    try:
        roles.play(program, command)
    except SystemExit as request:
        return _exit_status(request)
    except BaseException as problem:
        trace = problem.__traceback__
        while trace and trace.tb_next and trace.tb_frame.f_globals.get("__package__") == __package__:
            trace = trace.tb_next
        traceback.print_exception(type(problem), problem, trace)
        return 1
    return 0


def _exit_status(request: SystemExit) -> int:
    if request.code is None or isinstance(request.code, int):
        return (request.code or 0) & 0xFF
    print(request.code, file=sys.stderr)
    return 1


def _exit_like_python(status: int) -> NoReturn:
    """Do what a program can notice of an interpreter's exit, without the slow tearing down of every module."""
    try:
        threading._shutdown()  # type: ignore[attr-defined]
        atexit._run_exitfuncs()
        left_open = [one for one in gc.get_objects() if type(one) in (io.TextIOWrapper, io.BufferedWriter)]
        for file in (*left_open, sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
            with contextlib.suppress(Exception):
                file.flush()  # type: ignore[union-attr]
    finally:
        os._exit(status)
