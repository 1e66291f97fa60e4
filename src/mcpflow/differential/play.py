"""Make a scenario's calls on a fresh copy of a project, and observe them from outside its process."""

import json
import re
import time
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from attrs import Factory, asdict, frozen

from mcpflow.datasets.records import RUNNER
from mcpflow.differential.decode import LOGS, SCRATCH, read_content
from mcpflow.execution.guest_code import GUEST_PACKAGE, guest_files
from mcpflow.execution.session import Session
from mcpflow.execution.workspace import Workspace
from mcpflow.oracle.baseline import Baseline
from mcpflow.output import one_line
from mcpflow.portable.links import Bindings
from mcpflow.wire.call import Call, why_failed
from mcpflow.wire.server import Conditions
from mcpflow.wire.steps import Step

NO_FILES = "^"
USUAL_FILES = f"{SCRATCH}|{LOGS}"

_HOST = f"__import__('{GUEST_PACKAGE}.servers.guest.hosting', fromlist=['run']).run(globals())\n".encode()


@frozen(kw_only=True)
class Observation:
    """What one call did. The folder of the run is written `<project>`."""

    arguments: dict[str, Any] = Factory(dict)
    """As they were sent."""
    value: Any = None
    typed: bool = False
    """Whether the value came as structured content, and not as text that was read."""
    failure: str = ""
    """Why the call gave no usable result."""
    refused: bool = False
    """The failure was an error that the server reported, and not an exit, a hang or a broken result."""
    files: dict[str, Any] = Factory(dict)
    """The contents of the files that the call changed. None stands for a deleted one."""
    file_sizes: tuple[int, ...] = ()
    """In bytes, of the files that have been written so far."""
    real_time: float = 0.0


@frozen(kw_only=True)
class Setting:
    """What a project's calls need around them in order to work."""

    files: Mapping[str, bytes] = Factory(dict)
    """Files that the runner writes before it calls."""
    hosted: bool = False
    """The calls work only inside the workflow's own run, as when its runner starts a service."""
    clock: float | None = None
    """The time that every run starts at. None is the real time."""


def usual_conditions(baseline: Baseline, setting: Setting) -> Conditions:
    """The conditions under which the original and every candidate are held against each other."""
    seed = baseline.runtime.config.seed
    return Conditions(random_seed=seed, clock=setting.clock, paced=setting.clock is not None)


class Play:
    """One run of a scenario. Iterating it makes the calls, one for each observation."""

    def __init__(
        self, baseline: Baseline, workspace: Workspace, session: Session | None, steps: Sequence[Step], ignored: str
    ) -> None:
        self.workspace = workspace
        self.session = session
        self.calls: list[Call] = []
        self.timeout: float | None = None
        """For each call; None is the configured one."""
        self._baseline = baseline
        self._steps = steps
        self._ignored = re.compile(ignored)
        self._bindings = Bindings(str(workspace.root))
        self._files: dict[str, bytes | None] = {}
        self._stdout = self._stderr = ""
        listing = session.list_tools() if session else baseline.listing
        self._schemas = {entry.get("name"): entry.get("outputSchema") for entry in listing}

    @property
    def stray_output(self) -> str:
        return self.session.stray_output if self.session else self._stdout

    @property
    def stderr(self) -> str:
        return self.session.stderr if self.session else self._stderr

    def __iter__(self) -> Iterator[Observation]:
        if self.session is None:
            yield from self._hosted()
            return
        for step in self._steps:
            call = self.session.call(step.tool, self._bindings.resolve(step.arguments), timeout=self.timeout)
            self.calls.append(call)
            observation = self._observe(call, self._changed_files())
            if not observation.failure:
                self._bindings.learn(step.gives, observation.arguments, observation.value)
            yield observation

    def _hosted(self) -> Iterator[Observation]:
        """The runner makes the workflow's calls, in an order of its own. Files are seen only at the end."""
        timeout = self._baseline.runtime.config.e2e_config.execution_timeout
        outcome = self.workspace.run_workflow(timeout=2 * timeout)
        self.calls, self._stdout, self._stderr = list(outcome.calls), outcome.stray_output, outcome.stderr
        by_tool: dict[str, deque[Call]] = defaultdict(deque)
        for call in outcome.calls:
            by_tool[call.tool].append(call)
        ending = (
            f"the workflow did not get this far: {outcome.stopped or f'it ended with status {outcome.exit_status}'}"
        )
        for number, step in enumerate(self._steps, 1):
            missing = Call(tool=step.tool, arguments=step.arguments, lost=ending)
            call = by_tool[step.tool].popleft() if by_tool[step.tool] else missing
            yield self._observe(call, self._changed_files() if number == len(self._steps) else {})

    def _observe(self, call: Call, files: dict[str, Any]) -> Observation:
        portable = self._bindings.portable
        failure = why_failed(call, self._schemas.get(call.tool))
        try:
            value = None if failure else portable(call.data)
        except RecursionError:
            value, failure = None, "its result nests too deeply to be read"
        return Observation(
            arguments=portable(call.arguments),
            value=value,
            typed=call.structured is not None,
            failure=one_line(portable(failure)),
            refused=call.is_error and call.result is not None,
            files=portable(files),
            file_sizes=tuple({len(data) for data in self._files.values() if data}),
            real_time=time.time(),
        )

    def _changed_files(self) -> dict[str, Any]:
        if self._ignored.pattern == NO_FILES:
            return {}
        before, now = self._files, self.workspace.changed_files()
        self._files = now
        paths = {
            path.removesuffix("-wal") for path in before.keys() | now.keys() if before.get(path, 0) != now.get(path, 0)
        }
        return {
            path: read_content(path, now.get(path, project_file(self._baseline, path)), now.get(f"{path}-wal"))
            for path in sorted(paths)
            if not self._ignored.search(path)
        }


def project_file(baseline: Baseline, path: str) -> bytes | None:
    """A file as the project has it before any call."""
    project = baseline.project
    return baseline.once(("file", path), lambda: (project.root / path).read_bytes()) if path in project.files else None


@contextmanager
def play(
    baseline: Baseline,
    setting: Setting,
    steps: Sequence[Step],
    changes: Mapping[str, bytes] | None = None,
    *,
    conditions: Conditions | None = None,
    ignored_files: str = USUAL_FILES,
) -> Iterator[Play]:
    """Raises ServerStartError if the server does not start with the changes."""
    files = {**setting.files, **(_host_files(baseline, steps) if setting.hosted else {}), **(changes or {})}
    with baseline.runtime.workspace(files, conditions or usual_conditions(baseline, setting)) as workspace:
        if setting.hosted:
            yield Play(baseline, workspace, None, steps, ignored_files)
        else:
            with workspace.session() as session:
                yield Play(baseline, workspace, session, steps, ignored_files)


def _host_files(baseline: Baseline, steps: Sequence[Step]) -> dict[str, bytes]:
    if not (extras := [asdict(step) for step in steps if step.origin != "workflow"]):
        return {}
    orders = {"workflow": [asdict(step) for step in steps if step.origin == "workflow"], "extras": extras}
    return {
        **guest_files("servers/guest"),
        f"{GUEST_PACKAGE}/servers/guest/orders.json": json.dumps(orders).encode(),
        f"{GUEST_PACKAGE}/servers/guest/runner.txt": project_file(baseline, RUNNER) or b"",
        RUNNER: _HOST,
    }
