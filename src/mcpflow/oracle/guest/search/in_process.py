"""The original server, loaded into this process so that thousands of calls take a second. For trusted code only."""

from __future__ import annotations
import __future__

import ast
import asyncio
import builtins
import contextlib
import gc
import importlib
import logging
import os
import random
import runpy
import signal
import sys
import time
import types
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mcpflow.oracle.guest.search.instrumenting import TRACER
from mcpflow.oracle.guest.search.mutants import Function
from mcpflow.oracle.guest.search.snapshots import Files, Memory
from mcpflow.portable.links import Bindings
from mcpflow.portable.values import embedded

_SERVER = "mcp_server/server.py"
_SERVER_CLASSES = (("fastmcp", "FastMCP"), ("mcp.server.fastmcp", "FastMCP"), ("mcp.server.mcpserver", "MCPServer"))
_MESSAGES = ("debug", "info", "warning", "error", "log", "report_progress")


class _Serving(BaseException):
    """Stops `server.py` at the point where it would start to serve."""


class _TooSlow(BaseException):
    pass


@dataclass(frozen=True)
class State:
    memory: Memory
    files: dict[str, bytes | None]
    bindings: dict[Any, Any]


class InProcessServer:
    def __init__(self, clock: float, ignored_files: str) -> None:
        self.root = os.getcwd()
        self.bindings = Bindings(self.root)
        self.slept = 0.0
        """How long the calls so far would have slept."""
        self.requests = 0
        self.sent: Any = None
        """The writes and prompts of the last call."""
        self._announce = sys.modules["_mcpflow_guest.routing"].announce
        self.cpu_limit = 2.0
        self._random = random.Random(0)
        self._loop = asyncio.new_event_loop()
        asyncio.set_event_loop(self._loop)
        self._stack = contextlib.ExitStack()
        self._make_repeatable(clock)
        self.files = Files(self.root, ignored_files)
        gc.freeze()  # leaves only the project's objects for `survey` to go through
        self._server, self._globals = _load_server(self.root)
        self._tools: dict[str, Any] = {}
        self._functions: list[types.FunctionType] = []
        self._start()

    def _make_repeatable(self, clock: float) -> None:
        """Without this, every mutant of a tool that tells the time would look different from the original."""
        import anyio.to_thread

        def shortened(real_sleep: Any) -> Any:
            def sleep(seconds: float, *more: Any, **options: Any) -> Any:
                # A library's own timers must keep their pace, or they would spin.
                if sys._getframe(1).f_code.co_filename.startswith(self.root):
                    self.slept, seconds = self.slept + seconds, 0
                return real_sleep(seconds, *more, **options)

            return sleep

        async def inline(function: Any, *arguments: Any, **_: Any) -> Any:
            return function(*arguments)

        def too_slow(*_: Any) -> None:
            raise _TooSlow

        with contextlib.suppress(ImportError):
            import time_machine

            self._stack.enter_context(time_machine.travel(clock, tick=False))
        for owner, name, stand_in in (
            (time, "sleep", shortened(time.sleep)),
            (time, "perf_counter", lambda: 0.0),
            (asyncio, "sleep", shortened(asyncio.sleep)),
            (os, "urandom", self._random.randbytes),
            (random, "_urandom", self._random.randbytes),
        ):
            setattr(owner, name, stand_in)
        in_thread = anyio.to_thread.run_sync
        for name, module in list(sys.modules.items()):
            if name.startswith(("anyio.to_thread", "fastmcp.", "mcp.")):
                vars(module).update({key: inline for key, value in vars(module).items() if value is in_thread})
        logging.disable(logging.CRITICAL)
        signal.signal(signal.SIGVTALRM, too_slow)

    def _start(self) -> None:
        async def quiet(*_: Any, **__: Any) -> None:
            return None

        for module in ("fastmcp", "mcp.server.fastmcp", "mcp.server.mcpserver"):
            if context := getattr(sys.modules.get(module), "Context", None):
                for name in _MESSAGES:
                    setattr(context, name, quiet)
        if lifespan := getattr(self._server, "_lifespan_manager", None):
            self._lifespan = lifespan()
            self._loop.run_until_complete(self._lifespan.__aenter__())

    def modules(self) -> dict[str, types.ModuleType]:
        """The project's modules that have been imported."""
        files = ((name, module, vars(module).get("__file__")) for name, module in list(sys.modules.items()) if module)
        own = os.path.join(self.root, "_mcpflow", "")
        return {
            name: module
            for name, module, file in files
            if isinstance(file, str) and file.startswith(self.root) and not file.startswith(own)
        }

    def survey(self, path: str, function: Function, tracer: object) -> None:
        """Find the project's state, and each function object that was made from a definition."""
        setattr(builtins, TRACER, tracer)
        first_line = min(node.lineno for node in (function, *function.decorator_list))
        self._target = (os.path.join(self.root, path), function.name, first_line)
        self._functions = [item for item in self.find_state() if self._is_target(item.__code__)]

    def find_state(self) -> list[types.FunctionType]:
        """Find where the project keeps its state. Gives its functions."""
        self._names = {*self.modules(), "__main__"}
        made = [item for item in gc.get_objects() if type(item) is types.FunctionType]
        written = [item for item in made if item.__code__.co_filename.startswith(self.root)]
        own = [item for item in written if item.__module__ in self._names]
        self._roots = [self._globals, *(vars(module) for module in self.modules().values()), *own]
        return written

    def _is_target(self, code: types.CodeType) -> bool:
        return (os.path.normpath(code.co_filename), code.co_name, code.co_firstlineno) == self._target

    def compile(self, statement: ast.stmt) -> types.CodeType | None:
        """The code of the surveyed function, from the top-level statement that holds it. None if it does not fit."""
        try:
            module = compile(ast.Module([statement], []), self._target[0], "exec", __future__.annotations.compiler_flag)
        except (SyntaxError, ValueError, TypeError):
            return None
        code = next(filter(self._is_target, _nested(module)), None)
        fits = code and self._functions and code.co_freevars == self._functions[0].__code__.co_freevars
        return code if fits else None

    def use(self, code: types.CodeType) -> None:
        for function in self._functions:
            function.__code__ = code

    def save(self) -> State:
        return State(Memory(self._roots, self._names), self.files.save(), dict(self.bindings.live))

    def restore(self, state: State) -> bool:
        """Go back to a state, and say whether anything in memory had changed."""
        self.files.restore(state.files)
        self.bindings.live = dict(state.bindings)
        return state.memory.restore()

    def call(self, step: dict[str, Any], seed: int) -> str | None:
        """The text of a step's result, or None if the tool raised."""
        self._announce((step["tool"], self.bindings.resolve(step["arguments"])))
        text = self._call(step, seed)
        if report := self._announce(None):
            self.requests, self.sent = self.requests + report["requests"], report["effects"]
        return text

    def _call(self, step: dict[str, Any], seed: int) -> str | None:
        random.seed(seed)
        self._random.seed(seed)
        arguments = self.bindings.resolve(step["arguments"])
        try:
            # In CPU time, so that a busy machine chooses the same inputs.
            signal.setitimer(signal.ITIMER_VIRTUAL, self.cpu_limit, self.cpu_limit)
            try:
                result = self._loop.run_until_complete(self._run(step["tool"], arguments))
            finally:
                signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        except BaseException:
            return None
        if getattr(result, "is_error", False):  # mcp 2 turns an exception into a result this early
            return None
        blocks: Any = getattr(result, "content", result[0] if isinstance(result, tuple) else result)
        text = "\n".join(getattr(block, "text", "") for block in blocks).replace(self.root, "<project>")
        if step.get("gives"):
            self.bindings.learn(step["gives"], arguments, int(text) if text.isdecimal() else embedded(text) or text)
        return text

    async def _run(self, name: str, arguments: dict[str, Any]) -> Any:
        if not hasattr(self._server, "get_tool"):  # the official SDK
            return await self._server.call_tool(name, arguments)
        if name not in self._tools:
            self._tools[name] = await self._server.get_tool(name)
        async with sys.modules["fastmcp"].Context(fastmcp=self._server):
            return await self._tools[name].run(arguments)


def _nested(code: types.CodeType) -> Iterator[types.CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield constant
            yield from _nested(constant)


def _load_server(root: str) -> tuple[Any, dict[str, Any]]:
    """The server object, and the globals of `server.py`."""

    def stop(server: Any, *_: Any, **__: Any) -> None:
        frame: Any = sys._getframe(1)
        raise _Serving(server, frame.f_globals, dict(frame.f_globals))

    classes = []
    for module, name in _SERVER_CLASSES:
        with contextlib.suppress(ImportError, AttributeError):
            classes.append(getattr(importlib.import_module(module), name))
    for server_class in classes:
        for method in ("run", "run_async", "run_stdio_async"):
            setattr(server_class, method, stop)
    path = os.path.join(root, _SERVER)
    sys.path[:0] = [os.path.dirname(path), root]
    sys.argv = [path]
    try:
        if b"run" in Path(path).read_bytes():
            runpy.run_path(path, run_name="__main__")
    except _Serving as serving:
        server, namespace, contents = serving.args
        namespace.update(contents)
        return server, namespace
    except ImportError:  # a server that is only ever imported may use relative imports
        pass
    namespace = vars(importlib.import_module(_SERVER[:-3].replace("/", ".")))
    servers = [value for value in namespace.values() if isinstance(value, tuple(classes))]
    return namespace.get("mcp") if namespace.get("mcp") in servers else servers[-1], namespace
