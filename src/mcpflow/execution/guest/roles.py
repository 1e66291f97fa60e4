"""What a program does in each role, once its process is ready."""

from __future__ import annotations

import importlib
import linecache
import os
import runpy
import sys
import types
from typing import Any

from . import recording, serving, warming
from .commands import PythonCommand
from .conditions import Conditions
from .orders import Program, Script


def play(program: Program, command: PythonCommand) -> None:
    if program.role == "script":
        assert program.script is not None
        warming.import_libraries(["fastmcp.server"])
        Conditions(program)
        emit = recording.open_records()
        emit(None)  # ends the start-up
        _run_script(program.script).main(program.script.payload, emit)
    elif program.role == "workflow":
        warming.import_libraries(["mcp.client.session"])
        recording.record_workflow(Conditions(program).before_call)
        _run_main(command)
    else:
        serving.prepare(force_stdio=program.role == "found-server")
        conditions = Conditions(program)
        if program.paced:
            serving.before_each_call(conditions.before_call)
        if program.script:
            _run_script(program.script)
        if program.role == "server":
            _run_main(command)
        else:
            serving.serve(vars(importlib.import_module(command.target)) if command.is_module else _run_main(command))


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
