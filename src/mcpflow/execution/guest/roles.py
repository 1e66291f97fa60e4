"""What a program does in each role, once its process is ready."""

from __future__ import annotations

import importlib
import linecache
import os
import runpy
import sys
import types
from typing import Any

from . import logs, recording, routing, semaphores, serving, sparing, warming, wire
from .commands import PythonCommand
from .conditions import Conditions
from .importing import after_import
from .orders import Program, Script


def play(program: Program, command: PythonCommand) -> None:
    # Where no worker has imported them, that happens here, as part of the start-up.
    warming.import_server_libraries(fastmcp=not program.configures_fastmcp)
    logs.simplify()
    if program.configures_fastmcp:
        after_import("fastmcp", lambda _: logs.simplify())
    semaphores.do_without_shared_folder()
    if program.routes:
        routing.install(program.routes._asdict())
    conditions = Conditions(program)
    if program.role == "script":
        assert program.script is not None
        emit = recording.open_records()
        emit(None)  # ends the start-up
        _run_script(program.script).main(program.script.payload, emit)
    elif program.role == "workflow":
        recording.record_workflow(conditions.before_call, program.relayed)
        if program.routes and program.routes.port:
            recording.announce_calls()
        _run_main(command)
    else:
        wire.serve_stdio_directly(conditions.before_call)
        sparing.leave_out(program.spared)
        if program.script:
            _run_script(program.script)
        if program.role == "server":
            _run_main(command)
        elif command.is_module:
            serving.serve(lambda: vars(importlib.import_module(command.target)))
        else:
            serving.serve(lambda: _run_main(command))


def _run_main(command: PythonCommand) -> dict[str, Any]:
    if command.is_module:
        return runpy.run_module(command.target, run_name="__main__", alter_sys=True)
    path = os.path.abspath(command.target)
    with open(path, "rb") as file:
        return vars(_execute("__main__", path, file.read()))


def _run_script(script: Script) -> Any:
    path = f"<{script.name}>"
    linecache.cache[path] = (len(script.source), None, script.source.splitlines(keepends=True), path)
    return _execute(f"_mcpflow_{script.name}", path, script.source)


def _execute(name: str, path: str, source: str | bytes) -> types.ModuleType:
    module = sys.modules[name] = types.ModuleType(name)
    module.__file__ = path
    exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    return module
