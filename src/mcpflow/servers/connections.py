"""One running server on a copy of a project: called directly, or through the workflow's runner."""

import re
from collections import defaultdict, deque
from collections.abc import Callable
from typing import Any

from mcpflow.datasets.records import Project
from mcpflow.differential.decode import SCRATCH, read_content
from mcpflow.execution.records import Outcome
from mcpflow.execution.session import TIMED_OUT, Session
from mcpflow.execution.workspace import Workspace
from mcpflow.servers.pace import Pace
from mcpflow.wire.call import Call
from mcpflow.wire.server import Effect, Setup


class _OnACopy:
    def __init__(self, workspace: Workspace, project: Project, setup: Setup) -> None:
        self.workspace = workspace
        self.setup = setup
        self.root = str(workspace.root)
        self.calls: list[Call] = []
        self.is_used = False
        """Whether it has served other calls before `calls`."""
        self._calls_seen = 0
        self._project = project
        self._files: dict[str, bytes | None] = {}

    def effects(self, skip: str = SCRATCH) -> list[Effect]:
        before, now = self._files, self.workspace.changed_files()
        self._files = now
        changed = (path for path in before.keys() | now.keys() if before.get(path, 0) != now.get(path, 0))
        sent = (one for call in self.calls[self._calls_seen :] for one in call.requests if one.takes_effect)
        effects = [Effect("request", f"{one.method} {one.url}", one.content) for one in sent]
        self._calls_seen = len(self.calls)
        for path in sorted({path.removesuffix("-wal") for path in changed}):  # SQLite's log belongs to its database
            if not re.search(skip, path):
                data = now[path] if path in now else self._initial_bytes(path)
                effects.append(Effect("file", path, read_content(path, data, now.get(f"{path}-wal")), len(data or b"")))
        return effects

    def initial(self, path: str) -> Any:
        return read_content(path, self._initial_bytes(path))

    def _initial_bytes(self, path: str) -> bytes | None:
        return self.setup.files[path] if path in self.setup.files else self._project.read(path)


class Direct(_OnACopy):
    def __init__(
        self,
        workspace: Workspace,
        project: Project,
        setup: Setup,
        session: Session,
        listing: list[dict[str, Any]],
        pace: Pace | None,
        hung: set[str] | None,
    ) -> None:
        super().__init__(workspace, project, setup)
        self._session, self._pace, self._hung = session, pace, hung
        self._begun: Callable[[], Call] | None = None
        self._output: tuple[str, str] | None = None
        """Once the server has gone on to another connection: its stderr and its stray output until then."""
        self._listing = listing

    @property
    def stderr(self) -> str:
        return self._output[0] if self._output else self._session.stderr

    @property
    def stray_output(self) -> str:
        return self._output[1] if self._output else self._session.stray_output

    def list_tools(self) -> list[dict[str, Any]]:
        return self._listing

    def call(self, tool: str, arguments: dict[str, Any], *, timeout: float | None = None) -> Call:
        timeout = timeout or self._limit(tool)
        if self._begun:
            finish, self._begun = self._begun, None
            call = finish()
        elif self._hung and tool in self._hung:
            call = Call(tool=tool, arguments=arguments, lost=f"{TIMED_OUT} {timeout:g} s, in an earlier call")
        else:
            call = self._session.call(tool, arguments, timeout=timeout)
        if self._hung is not None and call.lost.startswith(TIMED_OUT):
            self._hung.add(tool)
        self.calls.append(call)
        return call

    def send_ahead(self, tool: str, arguments: dict[str, Any]) -> None:
        """Let the server work on the next `call` while the last one is being compared."""
        if tool not in (self._hung or ()):
            self._begun = self._session.begin(tool, arguments, timeout=self._limit(tool))

    def _limit(self, tool: str) -> float | None:
        return self._pace.of_a_call(tool) if self._pace else None

    def has_left_traces(self) -> bool:
        """Apart from any in the server's memory."""
        unfinished = self._begun is not None or any(call.lost for call in self.calls)
        wrote = any(sent.kind != "read" for call in self.calls for sent in call.requests)
        return unfinished or wrote or bool(self.workspace.changed_files())

    def again(self) -> "Direct":
        """A new connection to the same server."""
        other = Direct(self.workspace, self._project, self.setup, self._session, self._listing, self._pace, self._hung)
        other.is_used = self.is_used or bool(self.calls)
        if self.calls:
            self._output = self.stderr, self.stray_output
            self._session.forget_output()
        return other


class ThroughRunner(_OnACopy):
    """The runner has made the calls, in an order of its own. They are handed out by tool, and files only at the end."""

    def __init__(
        self,
        workspace: Workspace,
        project: Project,
        setup: Setup,
        run: Outcome,
        listing: list[dict[str, Any]],
        steps: int,
    ) -> None:
        super().__init__(workspace, project, setup)
        self.calls, self.stderr, self.stray_output = list(run.calls), run.stderr, run.stray_output
        self._listing = listing
        self._steps_left = steps
        self._ending = run.stopped or f"it ended with status {run.exit_status}"
        self._by_tool: dict[str, deque[Call]] = defaultdict(deque)
        for call in run.calls:
            self._by_tool[call.tool].append(call)

    def list_tools(self) -> list[dict[str, Any]]:
        return self._listing

    def call(self, tool: str, arguments: dict[str, Any], *, timeout: float | None = None) -> Call:
        self._steps_left -= 1
        if self._by_tool[tool]:
            return self._by_tool[tool].popleft()
        return Call(tool=tool, arguments=arguments, lost=f"the workflow did not get this far: {self._ending}")

    def effects(self, skip: str = SCRATCH) -> list[Effect]:
        return [] if self._steps_left else super().effects(skip)
