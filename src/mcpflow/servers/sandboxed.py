"""A project's server, with some files changed, on a fresh copy in the sandbox each time."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from attrs import Factory, asdict, evolve, frozen

from mcpflow.datasets.records import RUNNER, Project
from mcpflow.execution.guest_code import GUEST_PACKAGE, guest_files
from mcpflow.execution.records import Outcome
from mcpflow.execution.runtime import Runtime
from mcpflow.execution.session import TIMED_OUT
from mcpflow.execution.workspace import Workspace
from mcpflow.portable.links import Bindings
from mcpflow.portable.values import with_texts
from mcpflow.servers.connections import AT_START, Direct, ThroughRunner, Trial
from mcpflow.servers.pace import Pace
from mcpflow.wire.call import Call
from mcpflow.wire.server import Conditions, Connection, ServerStartError, Setup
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
        setup, trial = setup or self.setup, self._trial
        connection = self._through_runner(setup, steps) if setup.needs_runner and steps else self._direct(setup)
        try:
            yield connection
        finally:
            if trial:
                trial.log.extend(connection.calls)
            elif self._pace and not self.changes:
                for call in (call for call in connection.calls if not call.lost):
                    self._pace.note(call.tool, call.seconds, call.requests)
            if trial and trial.paced and isinstance(connection, Direct) and connection.is_as_new(trial):
                trial.spare.append(connection)
            else:
                connection.workspace.close()

    def close(self) -> None:
        while self._trial and self._trial.spare:
            self._trial.spare.pop().workspace.close()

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
            outcome = (
                workspace.run_workflow(timeout=self._workflow_limit)
                if results is None
                else _run_scripted(workspace, results)
            )
            return Rehearsal(outcome, str(workspace.root), workspace.changed_files())

    def run_workflow(self, *, answered_by: "ProjectServer | None" = None) -> Outcome:
        """Run `run_workflow.py`. With `answered_by`, it is given that server's results, from another sandbox."""
        with Workspace(self._runtime, {**self._left_out, **self.changes}) as workspace:
            if answered_by is None:
                return workspace.run_workflow(timeout=self._workflow_limit)
            with answered_by.open(Setup(files=answered_by.setup.files, answers=answered_by.setup.answers)) as server:
                return _run_relayed(workspace, server, self._twice_the_timeout)

    def run_script(self, script: Path, payload: Any = None, *, timeout: float | None = None) -> Outcome:
        """Run a Python file on the project's Python, and then its `main(payload, emit)`."""
        with Workspace(self._runtime, {**dict.fromkeys(self._withheld), **self.changes}) as workspace:
            return workspace.run_script(script, payload, timeout=timeout)

    @property
    def _left_out(self) -> dict[str, None]:
        return dict.fromkeys(self._withheld | self._tests)

    @property
    def _workflow_limit(self) -> float | None:
        return self.time_limit(self._pace.workflow) if self._pace else None

    @property
    def _twice_the_timeout(self) -> float:
        return 2 * self._runtime.config.e2e_config.execution_timeout

    def _direct(self, setup: Setup) -> "Direct":
        trial, pace = self._trial, self._pace if self._trial and self._trial.paced else None
        for spare in trial.spare if trial else ():
            if trial and spare.setup == setup:
                trial.spare.remove(spare)
                return spare.again()
        startup = pace.limit(pace.start, self._runtime.startup_seconds) if pace else None
        hung = trial.hung if trial and pace and setup == self.setup else set()
        if AT_START in hung:
            raise ServerStartError(f"{TIMED_OUT} {startup:g} s, in an earlier start")
        with self._workspace(setup, {}) as workspace:
            try:
                session = workspace.session(
                    answers=setup.answers, spared=trial.spared if trial else (), startup=startup
                )
            except ServerStartError as problem:
                if problem.reason.startswith(TIMED_OUT):
                    hung.add(AT_START)
                raise
            return Direct(
                workspace, self._runtime.project, setup, session, pace, trial.hung if trial and pace else None
            )

    def _through_runner(self, setup: Setup, steps: Sequence[Step]) -> "ThroughRunner":
        with self._workspace(setup, _runner_files(self._runtime.project, steps)) as workspace:
            outcome = workspace.run_workflow(timeout=self._twice_the_timeout)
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
