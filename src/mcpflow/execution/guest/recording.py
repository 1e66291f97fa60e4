"""Inside a workflow's process: have its tool calls recorded, however it reaches its server.

A server on stdio is started by the keeper, which then sees the wire. Any other connection, in memory or over HTTP, is
reported from here, in the form that it would have had on a wire.
"""

from __future__ import annotations

import contextlib
import contextvars
import inspect
import itertools
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from typing import Any

from . import routing, warming
from .commands import in_this_environment, names_the_server

_RECORDS, _SERVER_REQUESTS = 3, 4

# The workflow needs a child of its own to wait for and to kill. This one lives and dies with the real server.
_STAND_IN = ["/bin/sh", "-c", 'read status; exit "${status:-1}"']

_just_started_a_server = contextvars.ContextVar("just_started_a_server", default=False)


def open_records() -> Callable[[Any], None]:
    """The function that streams one JSON value to mcpflow."""
    os.set_inheritable(_RECORDS, False)
    lock = threading.RLock()

    def emit(value: Any) -> None:
        line = memoryview(json.dumps(value).encode() + b"\n")
        with lock:
            while line:
                line = line[os.write(_RECORDS, line) :]

    return emit


def record_workflow(before_call: Callable[[], None], relayed: bool) -> None:
    os.set_inheritable(_SERVER_REQUESTS, False)
    _hand_servers_to_keeper(socket.socket(fileno=_SERVER_REQUESTS))
    emit = open_records()
    _report_imports(emit)
    warming.import_libraries(["mcp.client.session"])
    if (module := sys.modules.get("mcp.client.session")) and relayed:
        _relay_calls(module.ClientSession, emit, before_call)
    elif module:
        _report_other_sessions(module.ClientSession, emit, before_call)


def announce_calls() -> None:
    """A session's calls take turns, so that each request is known to belong to one of them."""
    if not (module := sys.modules.get("mcp.client.session")):
        return
    send = module.ClientSession.send_request

    async def send_request(session: Any, request: Any, *arguments: Any, **options: Any) -> Any:
        if getattr(request, "root", request).method != "tools/call":
            return await send(session, request, *arguments, **options)
        async with vars(session).setdefault("_mcpflow_turn", sys.modules["anyio"].Lock()):
            call = _on_the_wire(request)["params"]
            routing.announce((call["name"], call.get("arguments") or {}))
            return await send(session, request, *arguments, **options)

    module.ClientSession.send_request = send_request


def _report_imports(emit: Callable[[Any], None]) -> None:
    root = os.getcwd() + os.sep

    def watch(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "exec" and (path := os.path.abspath(getattr(arguments[0], "co_filename", "/"))).startswith(root):
            emit({"imported": path.removeprefix(root)})

    sys.addaudithook(watch)


def _relay_calls(session_class: Any, emit: Callable[[Any], None], before_call: Callable[[], None]) -> None:
    """Have mcpflow answer each tool call. It is made here too, for the files and the memory that the workflow reads."""
    answers = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    send, turn = session_class.send_request, threading.Lock()
    result_class = sys.modules["mcp.types" if "mcp.types" in sys.modules else "mcp_types"].CallToolResult

    async def send_request(session: Any, request: Any, *arguments: Any, **options: Any) -> Any:
        if getattr(request, "root", request).method != "tools/call":
            return await send(session, request, *arguments, **options)
        before_call()
        with contextlib.suppress(Exception):
            await send(session, request, *arguments, **options)
        with turn:
            emit({"relay": _on_the_wire(request)["params"]})
            return result_class.model_validate_json(answers.readline())

    session_class.send_request = send_request


def _hand_servers_to_keeper(keeper: socket.socket) -> None:
    # Every way of starting a process, asyncio's and anyio's too, passes here with its pipes already made.
    execute = subprocess.Popen._execute_child  # type: ignore[attr-defined]
    names = list(inspect.signature(execute).parameters)

    def execute_child(*values: Any) -> None:
        call = dict(zip(names, values, strict=True))
        words = [call["args"]] if isinstance(call["args"], (str, bytes, os.PathLike)) else call["args"]
        argv = (["/bin/sh", "-c"] if call["shell"] else []) + [os.fsdecode(word) for word in words]
        if not argv or call["executable"]:
            execute(**call)
            return
        argv, cwd = in_this_environment(argv, os.path.abspath(os.fsdecode(call["cwd"] or ".")))
        call.update(args=argv, cwd=cwd, shell=False)
        has_pipes = -1 not in (call["p2cread"], call["c2pread"])
        exists = shutil.which(os.path.join(cwd, argv[0]) if os.sep in argv[0] else argv[0])
        if has_pipes and exists and (_called_by_stdio_client() or names_the_server(argv)):
            _start_server(keeper, call, execute)
        else:
            execute(**call)

    subprocess.Popen._execute_child = execute_child  # type: ignore[attr-defined]


def _called_by_stdio_client() -> bool:
    frame = inspect.currentframe()
    while frame and frame.f_globals.get("__name__") != "mcp.client.stdio":
        frame = frame.f_back
    return frame is not None


def _start_server(keeper: socket.socket, call: dict[str, Any], execute: Callable[..., None]) -> None:
    env = os.environ if call["env"] is None else call["env"]
    command = [call["args"], call["cwd"], {os.fsdecode(name): os.fsdecode(value) for name, value in env.items()}]
    stderr = 2 if call["errwrite"] == -1 else call["errwrite"]
    ours, theirs = socket.socketpair()
    with ours, theirs, tempfile.TemporaryFile(buffering=0) as request:
        request.write(json.dumps(command).encode())
        socket.send_fds(keeper, [b"."], [call["p2cread"], call["c2pwrite"], stderr, theirs.fileno(), request.fileno()])
        if call["p2cwrite"] == -1:
            call["p2cread"] = ours.fileno()
        else:  # Popen made this pipe, and will close its number
            os.dup2(ours.fileno(), call["p2cread"], inheritable=False)
        execute(**{**call, "args": _STAND_IN})
    _just_started_a_server.set(True)


def _report_other_sessions(session_class: Any, emit: Callable[[Any], None], before_call: Callable[[], None]) -> None:
    construct, send = session_class.__init__, session_class.send_request
    numbers = itertools.count()

    def __init__(session: Any, *arguments: Any, **options: Any) -> None:
        construct(session, *arguments, **options)
        session._mcpflow_relayed = _just_started_a_server.get()
        _just_started_a_server.set(False)
        if not session._mcpflow_relayed:
            emit(None)  # ends the start-up

    async def send_request(session: Any, request: Any, *arguments: Any, **options: Any) -> Any:
        if session._mcpflow_relayed or getattr(request, "root", request).method != "tools/call":
            return await send(session, request, *arguments, **options)
        before_call()
        envelope = {"jsonrpc": "2.0", "id": next(numbers)}
        emit({**_on_the_wire(request), **envelope})
        try:
            result = await send(session, request, *arguments, **options)
        except Exception as problem:
            emit({"error": {"message": str(problem)}, **envelope})
            raise
        emit({"result": _on_the_wire(result), **envelope})
        return result

    session_class.__init__, session_class.send_request = __init__, send_request


def _on_the_wire(message: Any) -> Any:
    return json.loads(message.model_dump_json(by_alias=True, exclude_none=True))
