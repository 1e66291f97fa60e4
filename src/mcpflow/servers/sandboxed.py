"""A project's server, with some files changed, on a fresh copy in the sandbox each time."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from attrs import Factory, asdict, evolve, frozen

from mcpflow.datasets.records import RUNNER, Project
from mcpflow.execution.guest_code import GUEST_PACKAGE, guest_files
from mcpflow.execution.records import Outcome
from mcpflow.execution.runtime import Runtime
from mcpflow.execution.workspace import Workspace
from mcpflow.portable.links import Bindings
from mcpflow.portable.values import with_texts
from mcpflow.servers.connections import Direct, ThroughRunner
from mcpflow.servers.pace import Pace
from mcpflow.servers.trial import Trial
from mcpflow.wire.call import Call
from mcpflow.wire.server import Conditions, Connection, Setup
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
    _pace: Pace | None = None
    _trial: Trial | None = None

    def changed(self, changes: Mapping[str, bytes], trial: Trial | None = None) -> "ProjectServer":
        """With `trial` it has one user, and the time limits of a candidate."""
        return evolve(self, changes={**self.changes, **changes}, trial=trial)

    @contextmanager
    def open(self, setup: Setup | None = None, steps: Sequence[Step] = ()) -> Iterator[Connection]:
        """Start it afresh, or raise ServerStartError."""
        setup = setup or self.setup
        connection = self._through_runner(setup, steps) if setup.needs_runner and steps else self._direct(setup)
        try:
            yield connection
        finally:
            if self._trial:
                self._trial.take_back(connection)
            else:
                connection.workspace.close()
                if self._pace and not self.changes:
                    for call in (call for call in connection.calls if not call.lost):
                        self._pace.note(call.tool, call.seconds, call.requests)

    def close(self) -> None:
        if self._trial:
            self._trial.close()

    def use_fresh_ones(self) -> None:
        """From now on, as it takes to show that a few calls alone bring a fault about."""
        if self._trial and self._trial.changes_nothing:
            self._trial.changes_nothing = None
            self.close()

    def time_limit(self, usual: float) -> float | None:
        """For a run that takes the original so many seconds. None is `execution_timeout`."""
        return self._pace.limit(usual) if self._pace and self.changes else None

    def rehearse(
        self, conditions: Conditions, *, until_first_call: bool = False, results: Sequence[Any] | None = None
    ) -> Rehearsal:
        """Run the workflow under other conditions, or only as far as its preparations.

        With `results`, its calls are given those in turn. They write the project's folder as `<project>`.
        """
        files = _runner_files(self._runtime.project, None) if until_first_call else {}
        with Workspace(self._runtime, {**self._left_out, **files, **self.changes}, conditions) as workspace:
            outcome = self._run_in(workspace) if results is None else _run_scripted(workspace, results)
            return Rehearsal(outcome, str(workspace.root), workspace.changed_files())

    def run_workflow(self, *, answered_by: "ProjectServer | None" = None) -> Outcome:
        """Run `run_workflow.py`. With `answered_by`, it is given that server's results, from another sandbox."""
        with Workspace(self._runtime, {**self._left_out, **self.changes}) as workspace:
            if answered_by is None:
                return self._run_in(workspace)
            with answered_by.open(Setup(files=answered_by.setup.files, answers=answered_by.setup.answers)) as server:
                return _run_relayed(workspace, server, 2 * self._timeout)

    def run_script(self, script: Path, payload: Any = None, *, timeout: float | None = None) -> Outcome:
        """Run a Python file on the project's Python, and then its `main(payload, emit)`."""
        with Workspace(self._runtime, {**dict.fromkeys(self._withheld), **self.changes}) as workspace:
            return workspace.run_script(script, payload, timeout=timeout)

    @property
    def _left_out(self) -> dict[str, None]:
        return dict.fromkeys(self._withheld | self._tests)

    @property
    def _timeout(self) -> float:
        return self._runtime.config.e2e_config.execution_timeout

    def _run_in(self, workspace: Workspace) -> Outcome:
        """The original's time includes the runner's start, and so does a limit that follows it."""
        limit = self.time_limit(self._pace.workflow) if self._pace else None
        return workspace.run_workflow(timeout=limit, charge_start=limit is not None and limit < self._timeout)

    def _direct(self, setup: Setup) -> Direct:
        trial = self._trial or Trial(log=[], hung=set(), paced=False)
        if spare := trial.take_spare(setup):
            return spare
        pace = self._pace if trial.paced else None
        startup = pace.limit(pace.start, self._runtime.startup_seconds) if pace else None
        # A start with other files, or on another day, may go otherwise.
        watch = trial.starting(startup) if startup and setup == self.setup else nullcontext()
        with watch, self._workspace(setup, {}) as workspace:
            session = workspace.session(answers=setup.answers, spared=trial.spared, startup=startup)
            hung = trial.hung if pace else None
            return Direct(workspace, self._runtime.project, setup, session, session.list_tools(), pace, hung)

    def _through_runner(self, setup: Setup, steps: Sequence[Step]) -> ThroughRunner:
        with self._workspace(setup, _runner_files(self._runtime.project, steps)) as workspace:
            outcome = workspace.run_workflow(timeout=2 * self._timeout)
            return ThroughRunner(workspace, self._runtime.project, setup, outcome, self._listing, len(steps))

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
