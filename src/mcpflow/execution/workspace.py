"""A fresh copy of a project, and the ways of running code in it."""

import os
import sys
import tempfile
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from attrs import evolve

from mcpflow.datasets.records import RUNNER
from mcpflow.errors import ExecutionError
from mcpflow.execution import copies
from mcpflow.execution.guest.commands import server_environment
from mcpflow.execution.guest.compiling import first_error
from mcpflow.execution.guest.orders import Program, Script
from mcpflow.execution.guest.routing import TRIED
from mcpflow.execution.interpreters import GUEST
from mcpflow.execution.jobs import Job, WorkerLostError
from mcpflow.execution.launches import Launch, guess_launch, server_among
from mcpflow.execution.monitor import Relay, RunMonitor, Watch
from mcpflow.execution.records import Outcome
from mcpflow.execution.runtime import Runtime
from mcpflow.execution.session import Answers, Session
from mcpflow.recordings.messages import plain_host
from mcpflow.wire.server import Conditions

# Stands for the workspace's folder in a launch that is kept for later workspaces.
_ANY_FOLDER = Path("/\0")
_ORDINARY = Conditions()
_NOTES = ".routes"


class Workspace:
    def __init__(
        self, runtime: Runtime, changes: Mapping[str, bytes | None] | None = None, conditions: Conditions = _ORDINARY
    ) -> None:
        """`changes` (relative path to content) are written over the copy. None leaves a file out."""
        if runtime.recording and conditions.clock is None:  # its answers are of that day
            conditions = evolve(conditions, clock=runtime.recording.clock)
        if conditions.clock is not None and "time-machine" not in runtime.versions:
            raise ExecutionError(f"Setting the clock needs time-machine. Install it for {runtime.interpreter.python}.")
        parent = runtime.scratch
        self._runtime = runtime
        self._changes = dict(changes or {})
        self._conditions = conditions
        self._sessions: list[Session] = []
        self._used = False
        try:
            self._folder = Path(tempfile.mkdtemp(prefix="run-", dir=parent))
        except OSError as problem:
            raise ExecutionError(f"{parent}: cannot be written ({problem.strerror}). Free some space.") from None
        self.root = self._folder / (runtime.project.root.name.lstrip(".").replace(os.pathsep, "_") or "project")
        """The same path inside and outside the sandbox."""
        self._home = self._folder / ".home"
        self._copy = self._fill()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        while self._sessions:
            self._sessions.pop().close()
        copies.remove(self._folder)

    def changed_files(self) -> dict[str, bytes | None]:
        """The files that differ from the copy as it was made; None for one that is gone."""
        return self._copy.changed_files()

    def tried_hosts(self) -> list[tuple[str, int]]:
        """Where a connection could not be made. Only for the untouched project, since this is the job's own word."""
        notes = self._home / _NOTES
        lines = (notes / TRIED).read_text(errors="replace").splitlines() if (notes / TRIED).is_file() else []
        tried = (
            (host, int(port) if port.isdigit() else 0) for host, _, port in (line.rpartition(" ") for line in lines)
        )
        # A port of its own may have been tried before it was open. A name in `.invalid` is meant to fail.
        return list(
            dict.fromkeys(
                ("localhost" if host == "::1" else host, port)
                for host, port in tried
                if not host.endswith(".invalid")
                and not (plain_host(host) == "localhost" and (notes / str(port)).exists())
            )
        )

    def run_workflow(
        self,
        *,
        timeout: float | None = None,
        relay: Relay | None = None,
        again: bool = True,
        charge_start: bool = False,
    ) -> Outcome:
        """Run `run_workflow.py`, unmodified, and record its tool calls. With `relay`, it gets those results instead.

        Unless `again`, it is not started a second time after its worker has died. With `charge_start`, the timeout
        also covers what the runner does before it starts a server.
        """
        self._used |= not again

        def follow(monitor: RunMonitor) -> Outcome:
            outcome = monitor.workflow(relay, charge_start=charge_start)
            # Only the untouched project is believed about how its server starts.
            if not self._changes and (launch := server_among(monitor.launches)):
                own = {name: value for name, value in launch.env.items() if value != self._variables().get(name)}
                self._runtime.launch = Launch(launch.argv, launch.cwd, own).moved(self._folder, _ANY_FOLDER)
            return outcome

        return self._run(self._program("workflow", self._python(RUNNER))._replace(relayed=bool(relay)), follow, timeout)

    def run_script(
        self, script: Path, payload: Any = None, *, timeout: float | None = None, watch: Watch | None = None
    ) -> Outcome:
        """Run a guest script as a module, and then its `main(payload, emit)`. `watch` gets each record as it comes."""
        program = self._program("script", self._python(script.name), _read_script(script, payload))
        return self._run(program, lambda monitor: monitor.script(watch), timeout)

    def session(
        self,
        *,
        preload: Path | None = None,
        answers: Answers | None = None,
        spared: Sequence[str] = (),
        startup: float | None = None,
    ) -> Session:
        """The project's server alone, without the `spared` tools. `preload` is a guest script that runs in it first."""
        runtime, script = self._runtime, _read_script(preload) if preload else None
        if runtime.launch:
            program = self._program("server", runtime.launch.moved(_ANY_FOLDER, self._folder), script)
        else:
            launch = guess_launch(runtime.project, runtime.interpreter.python, self.root)
            program = self._program("found-server", launch, script)
        timeout, program = runtime.config.e2e_config.execution_timeout, program._replace(spared=spared)
        startup = startup or runtime.startup_seconds
        self._sessions.append(Session(lambda: self._start(program), timeout, startup, answers or {}))
        return self._sessions[-1]

    def _fill(self) -> copies.Copy:
        try:
            (self._home / "tmp").mkdir(parents=True)
            return copies.Copy(self._runtime.project, self._changes, self.root)
        except OSError as problem:
            copies.remove(self._folder)
            raise ExecutionError(
                f"{self._runtime.project.root} cannot be copied ({problem}). "
                "Free some space, and leave the dataset unchanged during a run."
            ) from None

    def _python(self, file: str) -> Launch:
        return Launch([self._runtime.interpreter.python, file], str(self.root))

    def _variables(self) -> dict[str, str]:
        # The project is not installed, so its copy takes the place on the path that an installation would have.
        importable = [self.root, *([self.root / "src"] if self._runtime.has_src_layout else [])]
        return {
            "HOME": str(self._home),
            "TMPDIR": str(self._home / "tmp"),
            **self._runtime.variables,
            "PYTHONPATH": os.pathsep.join(map(str, importable)),
            "PYTHONHASHSEED": str(self._conditions.hash_seed),
            "PYTHONDONTWRITEBYTECODE": "1",
        }

    def _program(self, role: str, launch: Launch, script: Script | None = None) -> Program:
        conditions, env = self._conditions, server_environment(launch.env, self._variables())
        return Program(
            role,
            launch.argv,
            launch.cwd,
            env,
            script,
            conditions.clock,
            conditions.random_seed,
            conditions.paced,
            self._runtime.configures_fastmcp,
            routes=self._runtime.routes(self._home / _NOTES),
        )

    def _start(self, program: Program) -> Job:
        self._used = True
        # One mount for the copy and the home, or a temporary file could not be renamed into the project.
        return self._runtime.start(program, self._variables(), self._conditions, [self._folder], self._copy)

    def _run(self, program: Program, follow: Callable[[RunMonitor], Outcome], timeout: float | None) -> Outcome:
        timeout = timeout or self._runtime.config.e2e_config.execution_timeout
        was_fresh = not self._used
        try:
            return follow(RunMonitor(self._start(program), timeout, self._runtime.startup_seconds))
        except WorkerLostError:
            # A second try is the same run only where the copy can be put back as it was.
            if not was_fresh:
                raise
        copies.remove(self._folder)
        self._copy = self._fill()
        return follow(RunMonitor(self._start(program), timeout, self._runtime.startup_seconds))


def compile_error(runtime: Runtime, code: str) -> str | None:
    """Why the project's Python refuses the code, such as "line 3: invalid syntax". None if it does not."""
    if runtime.versions["python"].split(".")[:2] == [str(part) for part in sys.version_info[:2]]:
        warnings.filterwarnings("ignore", module="<candidate>")
        return first_error(code)
    with Workspace(runtime) as workspace:
        outcome = workspace.run_script(GUEST / "compiling.py", code)
    if outcome.exit_status == 0:
        return str(outcome.records[0]) if outcome.records else None
    return f"Python cannot compile it: {outcome.stopped or 'the compiler crashed'}"


def _read_script(path: Path, payload: Any = None) -> Script:
    return Script(path.stem, path.read_text(encoding="utf-8"), payload)
