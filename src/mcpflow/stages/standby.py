"""Hand the server that `registration` has started, and only listed, to `individual`."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Self

from mcpflow.differential.play import NO_FILES, Play, Setting, play, usual_conditions
from mcpflow.execution.session import Session
from mcpflow.execution.workspace import Workspace
from mcpflow.oracle.baseline import Baseline
from mcpflow.wire.steps import Step


class Standby:
    """At most one server with a candidate's changes, on which no tool has been called."""

    def __init__(self) -> None:
        self._open = ExitStack()
        self._waiting: tuple[Setting, Workspace, Session] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._dismiss()

    def start(self, baseline: Baseline, setting: Setting, changes: Mapping[str, bytes]) -> Session:
        """Raises ServerStartError. The caller must call no tool."""
        self._dismiss()
        conditions = usual_conditions(baseline, setting)
        workspace = self._open.enter_context(baseline.runtime.workspace({**setting.files, **changes}, conditions))
        session = workspace.session()
        self._waiting = setting, workspace, session
        return session

    @contextmanager
    def play(
        self, baseline: Baseline, setting: Setting, steps: Sequence[Step], changes: Mapping[str, bytes]
    ) -> Iterator[Play]:
        """Uses up the waiting server if it was started in this setting, and otherwise starts another."""
        if self._waiting and self._waiting[0] == setting:
            with self:
                yield Play(baseline, *self._waiting[1:], steps, NO_FILES)
        else:
            with play(baseline, setting, steps, changes, ignored_files=NO_FILES) as run:
                yield run

    def _dismiss(self) -> None:
        self._waiting = None
        self._open.close()
