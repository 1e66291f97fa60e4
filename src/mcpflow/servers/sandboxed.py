"""A project's server, with some files changed, on a fresh copy in the sandbox each time."""

import json
import re
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from attrs import Factory, asdict, evolve, field, frozen

from mcpflow.datasets.records import RUNNER, Project
from mcpflow.differential.decode import SCRATCH, read_content
from mcpflow.execution.guest_code import GUEST_PACKAGE, guest_files
from mcpflow.execution.records import Outcome
from mcpflow.execution.runtime import Runtime
from mcpflow.execution.workspace import Workspace
from mcpflow.portable.links import Bindings
from mcpflow.portable.values import with_texts
from mcpflow.wire.call import Call
from mcpflow.wire.server import Conditions, Connection, Effect, Setup
from mcpflow.wire.steps import Step


@frozen
class Rehearsal:
    outcome: Outcome
    root: str
    changed_files: dict[str, bytes | None]


@frozen(eq=False)
class ProjectServer:
    _runtime: Runtime
    _listing: list[dict[str, Any]]
    """The original's tools, for a run in which only the runner can talk to the server."""
    changes: Mapping[str, bytes] = Factory(dict)
    setup: Setup = Factory(Setup)
    """For `open`, unless that is given another."""
    _withheld: frozenset[str] = frozenset()
    """Files that hold the answers, and that no copy gets."""
    _tests: frozenset[str] = frozenset()
    """Files that only a script gets."""
    _log: list[Call] | None = None
    """With a log, the server has one user. It gets every call, and a server that was only listed is kept for reuse."""
    _spare: list["_Direct"] = field(factory=list, init=False)

    def changed(self, changes: Mapping[str, bytes], log: list[Call] | None = None) -> "ProjectServer":
        return evolve(self, changes={**self.changes, **changes}, log=log)

    @contextmanager
    def open(self, setup: Setup | None = None, steps: Sequence[Step] = ()) -> Iterator[Connection]:
        """Start it afresh, or raise ServerStartError."""
        setup = setup or self.setup
        connection = self._through_runner(setup, steps) if setup.needs_runner and steps else self._direct(setup)
        try:
            yield connection
        finally:
            if self._log is not None:
                self._log.extend(connection.calls)
            if self._log is not None and isinstance(connection, _Direct) and not connection.calls:
                self._spare.append(connection)
            else:
                connection.workspace.close()

    def close(self) -> None:
        while self._spare:
            self._spare.pop().workspace.close()

    def rehearse(
        self, conditions: Conditions, *, until_first_call: bool = False, results: Sequence[Any] | None = None
    ) -> Rehearsal:
        """Run the workflow under other conditions, or only as far as its preparations.

        With `results`, its calls are given those in turn. They write the project's folder as `<project>`.
        """
        files = _runner_files(self._runtime.project, None) if until_first_call else {}
        with Workspace(self._runtime, {**self._left_out, **files, **self.changes}, conditions) as workspace:
            outcome = workspace.run_workflow() if results is None else _run_scripted(workspace, results)
            return Rehearsal(outcome, str(workspace.root), workspace.changed_files())

    def run_workflow(self, *, answered_by: "ProjectServer | None" = None) -> Outcome:
        """Run `run_workflow.py`. With `answered_by`, it is given that server's results, from another sandbox."""
        with Workspace(self._runtime, {**self._left_out, **self.changes}) as workspace:
            if answered_by is None:
                return workspace.run_workflow()
            with answered_by.open(Setup(files=answered_by.setup.files, answers=answered_by.setup.answers)) as server:
                return _run_relayed(workspace, server, self._twice_the_timeout)

    def run_script(self, script: Path, payload: Any = None) -> Outcome:
        """Run a Python file on the project's Python, and then its `main(payload, emit)`."""
        with Workspace(self._runtime, {**dict.fromkeys(self._withheld), **self.changes}) as workspace:
            return workspace.run_script(script, payload)

    @property
    def _left_out(self) -> dict[str, None]:
        return dict.fromkeys(self._withheld | self._tests)

    @property
    def _twice_the_timeout(self) -> float:
        return 2 * self._runtime.config.e2e_config.execution_timeout

    def _direct(self, setup: Setup) -> "_Direct":
        with suppress(StopIteration):
            return self._spare.pop(next(n for n, spare in enumerate(self._spare) if spare.setup == setup))
        with self._workspace(setup, {}) as workspace:
            return _Direct(workspace, self._runtime.project, setup)

    def _through_runner(self, setup: Setup, steps: Sequence[Step]) -> "_ThroughRunner":
        with self._workspace(setup, _runner_files(self._runtime.project, steps)) as workspace:
            outcome = workspace.run_workflow(timeout=self._twice_the_timeout)
            return _ThroughRunner(workspace, self._runtime.project, setup, outcome, self._listing, len(steps))

    @contextmanager
    def _workspace(self, setup: Setup, files: Mapping[str, bytes]) -> Iterator[Workspace]:
        """Closed here only if the start fails."""
        workspace = Workspace(
            self._runtime, {**setup.files, **self._left_out, **files, **self.changes}, setup.conditions
        )
        try:
            yield workspace
        except BaseException:
            workspace.close()
            raise


class _OnACopy:
    def __init__(self, workspace: Workspace, project: Project, setup: Setup) -> None:
        self.workspace = workspace
        self.setup = setup
        self.root = str(workspace.root)
        self.calls: list[Call] = []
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


class _Direct(_OnACopy):
    def __init__(self, workspace: Workspace, project: Project, setup: Setup) -> None:
        super().__init__(workspace, project, setup)
        self._session = workspace.session(answers=setup.answers)
        self._listing = self._session.list_tools()

    @property
    def stderr(self) -> str:
        return self._session.stderr

    @property
    def stray_output(self) -> str:
        return self._session.stray_output

    def list_tools(self) -> list[dict[str, Any]]:
        return self._listing

    def call(self, tool: str, arguments: dict[str, Any], *, timeout: float | None = None) -> Call:
        self.calls.append(call := self._session.call(tool, arguments, timeout=timeout))
        return call


class _ThroughRunner(_OnACopy):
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


def _runner_files(project: Project, steps: Sequence[Step] | None) -> dict[str, bytes]:
    """Have the runner make the steps that are not the workflow's, after its own. With None, it stops at its first."""
    extras = [asdict(step) for step in steps or () if step.origin != "workflow"]
    if steps and not extras:
        return {}
    orders = {"workflow": [asdict(step) for step in steps or () if step.origin == "workflow"], "extras": extras}
    return {
        **guest_files("servers/guest"),
        f"{GUEST_PACKAGE}/servers/guest/orders.json": json.dumps(orders).encode(),
        f"{GUEST_PACKAGE}/servers/guest/runner.txt": project.read(RUNNER) or b"",
        RUNNER: f"__import__('{GUEST_PACKAGE}.servers.guest.hosting', fromlist=['run']).run(globals())\n".encode(),
    }


def _run_scripted(runner: Workspace, results: Sequence[Any]) -> Outcome:
    calls: list[Call] = []

    def relay(tool: str, arguments: dict[str, Any]) -> Any:
        calls.append(Call(tool=tool, arguments=arguments))
        result = results[len(calls) - 1] if len(calls) <= len(results) else {"content": [], "isError": True}
        return Bindings(str(runner.root)).resolve(result)

    outcome = runner.run_workflow(relay=relay)
    return evolve(outcome, calls=tuple(calls))


def _run_relayed(runner: Workspace, server: Connection, timeout: float) -> Outcome:
    ours, theirs = str(runner.root), server.root
    calls: list[Call] = []

    def relay(tool: str, arguments: dict[str, Any]) -> Any:
        call = server.call(tool, with_texts(arguments, lambda text: text.replace(ours, theirs)))
        calls.append(evolve(call, arguments=arguments))
        result = call.result or {"content": [{"type": "text", "text": call.lost}], "isError": True}
        return with_texts(result, lambda text: text.replace(theirs, ours))

    outcome = runner.run_workflow(timeout=timeout, relay=relay)
    return evolve(outcome, calls=tuple(calls))
