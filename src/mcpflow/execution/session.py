"""A small MCP client for one contained server. It judges nothing, and trusts nothing that the server sends."""

import itertools
import json
import threading
from collections.abc import Callable, Mapping
from typing import Any, Self

from mcpflow.errors import ExecutionError
from mcpflow.execution.guest.frames import Frame, Kind
from mcpflow.execution.jobs import Job, Stopwatch, Transcript, describe_exit
from mcpflow.execution.traffic import QUESTIONS, Message, ServerOutput, is_reply, tool_result
from mcpflow.wire.call import Call
from mcpflow.wire.resources import READ, as_tool_result
from mcpflow.wire.server import ServerStartError

TIMED_OUT = "no answer within"

_HANDSHAKE = {"protocolVersion": "2025-11-25", "clientInfo": {"name": "mcpflow", "version": "1"}}
_METHOD_NOT_FOUND = {"code": -32601, "message": "Method not found"}
_MAX_PAGES = 1000
_MAX_REPORTS = 1000

Answers = Mapping[str, Mapping[str, Any]]
"""See `Setup.answers`."""


class _NoAnswerError(Exception):
    """Its text says why."""


class Session:
    """Calls from several threads take turns."""

    def __init__(self, start: Callable[[], Job], timeout: float, startup: float, answers: Answers) -> None:
        self._start_job = start
        self._timeout = timeout
        self._answers = answers
        self._tool = ""
        self._questions: list[tuple[str, Any]] = []
        self._progress: list[tuple[Any, Any]] = []
        self._startup = startup
        self._lock = threading.RLock()
        self._numbers = itertools.count(1)
        self._stderr, self._stray = Transcript(), Transcript()
        self._call_stderr = Transcript()
        self._output = ServerOutput(self._stray)
        self._job: Job | None = None
        self._closed = False
        self._requests_seen = 0
        self._start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def stderr(self) -> str:
        return str(self._stderr)

    @property
    def stray_output(self) -> str:
        """What the server wrote to stdout that was not MCP."""
        return str(self._stray)

    def forget_output(self) -> None:
        self._stderr.clear()
        self._stray.clear()

    def list_tools(self) -> list[dict[str, Any]]:
        """The tools in their form on the wire, from all pages."""
        tools: list[dict[str, Any]] = []
        parameters: Message = {}
        with self._lock:
            self._start()
            for _ in range(_MAX_PAGES):
                page = self._demand("tools/list", parameters, self._timeout)
                listed = page.get("tools")
                if not isinstance(listed, list) or not all(map(_is_tool, listed)):
                    raise ServerStartError("the server's list of tools is malformed", self.stderr)
                tools += listed
                if not page.get("nextCursor"):
                    return tools
                parameters = {"cursor": page["nextCursor"]}
        raise ServerStartError("the server's list of tools does not end", self.stderr)

    def call(self, tool: str, arguments: dict[str, Any], *, timeout: float | None = None) -> Call:
        """Never raises for what the tool does. After a lost call, the next gets a new server in the same workspace."""
        with self._lock:
            return self.begin(tool, arguments, timeout=timeout)()

    def begin(self, tool: str, arguments: dict[str, Any], *, timeout: float | None = None) -> Callable[[], Call]:
        """Send a call, and give the function that waits for it. Only for a session with one user."""
        try:
            self._start()
        except ServerStartError as problem:
            unmade = Call(tool=tool, arguments=arguments, lost=f"the server did not start again: {problem.reason}")
            return lambda: unmade
        stopwatch, self._call_stderr = Stopwatch(), Transcript()
        self._tool, self._questions, self._progress = tool, [], []
        service = self._job.service if self._job else None
        if service:
            service.begin(tool, arguments)
        number = self._request("tools/call", {"name": tool, "arguments": arguments, "_meta": {"progressToken": 1}})

        def finish() -> Call:
            result, lost = None, ""
            try:
                result = tool_result(self._reply(number, timeout or self._timeout))
            except _NoAnswerError as problem:
                lost = str(problem)
            # What a server sends as it starts counts for its first call, so that nothing goes unseen.
            requests = tuple(sent for _, sent in service.log[self._requests_seen :]) if service else ()
            self._requests_seen += len(requests)
            return Call(
                tool=tool,
                arguments=arguments,
                result=result,
                lost=lost,
                seconds=stopwatch.wall,
                questions=tuple(self._questions),
                progress=tuple(self._progress),
                requests=requests,
                stderr=str(self._call_stderr),
            )

        return finish

    def read_resource(self, uri: str) -> Call:
        """As `call`, for `resources/read`."""
        with self._lock:
            self._start()
            stopwatch, self._call_stderr, self._tool = Stopwatch(), Transcript(), ""
            result, lost = None, ""
            try:
                reply = self._ask(READ, {"uri": uri}, self._timeout)
                result = as_tool_result(reply["result"]) if "result" in reply else tool_result(reply)
            except (_NoAnswerError, ValueError) as problem:
                lost = str(problem)
            stderr = str(self._call_stderr)
            return Call(
                tool=READ, arguments={"uri": uri}, result=result, lost=lost, seconds=stopwatch.wall, stderr=stderr
            )

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._stop()

    def _start(self) -> None:
        if self._closed:
            raise ExecutionError("This session is closed. Use it inside its `with` block.")
        if self._job is None:
            self._job, self._output = self._start_job(), ServerOutput(self._stray)
            self._requests_seen = 0
            offered: Message = {QUESTIONS[method]: {} for answers in self._answers.values() for method in answers}
            self._demand("initialize", {**_HANDSHAKE, "capabilities": offered}, self._startup)
            self._send({"method": "notifications/initialized"})

    def _stop(self) -> None:
        job, self._job = self._job, None
        if job:
            for frame in job.end():
                self._take_output(frame)
            self._output.end()

    def _demand(self, method: str, parameters: Message, timeout: float) -> Message:
        """The result of a request that any working server answers."""
        try:
            reply = self._ask(method, parameters, timeout)
        except _NoAnswerError as problem:
            raise ServerStartError(str(problem), self.stderr) from None
        if "result" not in reply:
            self._stop()
            raise ServerStartError(f"the server refused {method}: {reply['error'].get('message')}", self.stderr)
        return dict(reply["result"])

    def _ask(self, method: str, parameters: Message, timeout: float) -> Message:
        return self._reply(self._request(method, parameters), timeout)

    def _request(self, method: str, parameters: Message) -> int:
        number = next(self._numbers)
        self._send({"id": number, "method": method, "params": parameters})
        return number

    def _reply(self, number: int, timeout: float) -> Message:
        try:
            return self._await_reply(number, timeout)
        except BaseException:
            self._stop()
            raise

    def _send(self, message: Message) -> None:
        assert self._job is not None
        self._job.send(Kind.INPUT, json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")

    def _await_reply(self, number: int, timeout: float) -> Message:
        assert self._job is not None
        stopwatch = Stopwatch()
        while True:
            frame = self._job.receive()
            for message in self._take_output(frame):
                if is_reply(message) and message.get("id") == number:
                    return message
                if "method" in message and "id" in message:
                    self._send({"id": message["id"], **self._answer(str(message["method"]))})
                elif message.get("method") == "notifications/progress":
                    self._note_progress(message.get("params"))
            if self._output.corruption:
                raise _NoAnswerError(self._output.corruption)
            if frame.kind is Kind.EXITED:
                raise _NoAnswerError(f"the server {describe_exit(int(frame.data))}")
            if frame.kind is Kind.OVER_LIMIT:
                raise _NoAnswerError(f"the server was stopped: {frame.data.decode()}")
            if frame.kind is Kind.TICK and stopwatch.tick(frame) and stopwatch.charged > timeout:
                raise _NoAnswerError(f"{TIMED_OUT} {timeout:g} s")

    def _answer(self, method: str) -> Message:
        result = {} if method == "ping" else self._answers.get(self._tool, {}).get(method)
        if method in QUESTIONS and len(self._questions) < _MAX_PAGES:
            self._questions.append((method, result))
        return {"error": _METHOD_NOT_FOUND} if result is None else {"result": result}

    def _note_progress(self, report: object) -> None:
        if isinstance(report, dict) and len(self._progress) < _MAX_REPORTS:
            self._progress.append((report.get("progress"), report.get("total")))

    def _take_output(self, frame: Frame) -> list[Message]:
        if frame.kind is Kind.STDERR:
            self._stderr.add(frame.data)
            self._call_stderr.add(frame.data)
        return list(self._output.feed(frame.data)) if frame.kind is Kind.STDOUT else []


def _is_tool(entry: object) -> bool:
    return isinstance(entry, dict) and isinstance(entry.get("name"), str) and isinstance(entry.get("inputSchema"), dict)
