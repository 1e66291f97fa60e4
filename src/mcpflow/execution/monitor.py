"""Follow a workflow or a script to its end, and put together its outcome."""

import json
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from attrs import evolve

from mcpflow.execution.guest.frames import Frame, Kind
from mcpflow.execution.jobs import Job, Stopwatch, Transcript, describe_exit
from mcpflow.execution.launches import Launch
from mcpflow.execution.records import Outcome
from mcpflow.execution.traffic import (
    MAX_MESSAGE_BYTES,
    TOO_LARGE,
    CallLog,
    Lines,
    ServerOutput,
    as_message,
    json_values,
)

# The connection number of the program itself. Its servers count from 1.
_OWN = 0


Relay = Callable[[str, dict[str, Any]], dict[str, Any]]
"""Given a tool's name and its arguments, the result of that call."""
Watch = Callable[[Any], None]


class RunMonitor:
    def __init__(self, job: Job, timeout: float, startup: float) -> None:
        self._job = job
        self._timeout = timeout
        self._startup_left = startup
        self._starting = {_OWN}
        self._stopwatch = Stopwatch()
        self._stdout, self._stderr, self._stray = Transcript(), Transcript(), Transcript()
        self._lines: dict[int, Lines] = defaultdict(Lines)
        self._servers: dict[int, ServerOutput] = {}
        self._log = CallLog()
        self._records: list[Any] = []
        self._server_exits: dict[int, int] = {}
        self._exit_status: int | None = None
        self._stopped = ""
        self._is_workflow = False
        self._relay: Relay | None = None
        self._watch: Watch | None = None
        self._own_word = False
        self._imported: set[str] = set()
        self.launches: list[Launch] = []
        """How the workflow started each of its servers."""

    def workflow(self, relay: Relay | None = None, *, charge_start: bool = False) -> Outcome:
        self._is_workflow, self._relay = True, relay
        if charge_start:
            self._starting.discard(_OWN)
        self._lines[_OWN] = Lines(MAX_MESSAGE_BYTES)
        self._follow()
        self._log.lose(self._stopped or f"the workflow {describe_exit(self._exit_status or 0)} first")
        requests = defaultdict(list)
        for number, sent in self._job.service.log if self._job.service else ():
            requests[max(number, 1)].append(sent)
        return self._outcome(
            calls=tuple(
                evolve(call, requests=tuple(requests[number])) for number, call in enumerate(self._log.calls, 1)
            ),
            stray_output=str(self._stray),
            own_word=self._own_word,
            imported=frozenset(self._imported),
        )

    def script(self, watch: Watch | None = None) -> Outcome:
        self._watch = watch
        self._follow()
        # The first record only marks the end of the start-up.
        return self._outcome(records=tuple(self._records[1:]))

    def _follow(self) -> None:
        try:
            while self._exit_status is None and not self._stopped:
                self._take(self._job.receive())
        finally:
            unread = self._job.end()
        for frame in unread:
            if frame.kind in (Kind.STDOUT, Kind.STDERR, Kind.RECORDS):
                self._take(frame)
        for number, output in self._servers.items():
            output.end()
            # Only now, since a server's last reply may be reported after its exit.
            if number in self._server_exits:
                self._log.lose(f"the server {describe_exit(self._server_exits[number])}", number)

    def _take(self, frame: Frame) -> None:
        match frame.kind:
            case Kind.STDOUT:
                self._stdout.add(frame.data)
            case Kind.STDERR:
                self._stderr.add(frame.data)
            case Kind.RECORDS:
                for value in json_values(self._lines[_OWN].feed(frame.data)):
                    self._take_record(value)
                self._stopped = TOO_LARGE if self._lines[_OWN].too_long else self._stopped
            case Kind.SERVER_STARTED:
                self._starting = self._starting - {_OWN} | {frame.server}
                self._servers[frame.server] = ServerOutput(self._stray)
                self.launches.append(Launch(*json.loads(frame.data)))
            case Kind.TO_SERVER:
                for message in filter(None, map(as_message, self._lines[frame.server].feed(frame.data))):
                    self._log.sent(frame.server, message)
            case Kind.FROM_SERVER:
                for message in self._servers[frame.server].feed(frame.data):
                    self._starting.discard(frame.server)
                    self._log.received(frame.server, message)
                self._stopped = self._servers[frame.server].corruption
            case Kind.SERVER_EXITED:
                self._starting.discard(frame.server)
                self._server_exits[frame.server] = int(frame.data)
            case Kind.TICK:
                self._tick(frame)
            case Kind.OVER_LIMIT:
                self._stopped = frame.data.decode()
            case Kind.EXITED:
                self._exit_status = int(frame.data)

    def _take_record(self, value: Any) -> None:
        if self._is_workflow and isinstance(value, dict) and "imported" in value:
            self._imported.add(str(value["imported"]))
            return
        self._starting.discard(_OWN)
        if not self._is_workflow:
            self._records.append(value)
            if self._watch and value is not None:
                self._watch(value)
        elif self._relay and isinstance(value, dict) and "relay" in value:
            answer = self._relay(value["relay"]["name"], value["relay"].get("arguments") or {})
            self._job.send(Kind.INPUT, json.dumps(answer).encode() + b"\n")
        elif isinstance(value, dict):
            self._own_word = True
            self._log.sent(_OWN, value)
            self._log.received(_OWN, value)

    def _tick(self, frame: Frame) -> None:
        seconds = self._stopwatch.tick(frame)
        if self._starting and self._startup_left > 0:
            self._startup_left -= seconds
            self._stopwatch.charged -= seconds
        if self._stopwatch.charged > self._timeout:
            self._stopped = f"it ran longer than {self._timeout:g} s"

    def _outcome(self, **observed: Any) -> Outcome:
        return Outcome(
            exit_status=self._exit_status,
            stopped=self._stopped,
            stdout=str(self._stdout),
            stderr=str(self._stderr),
            seconds=self._stopwatch.wall,
            **observed,
        )
