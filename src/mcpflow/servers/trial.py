"""What the servers of one candidate share, so that no stage starts one needlessly or waits for a hang twice."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from attrs import define, field

from mcpflow.execution.session import TIMED_OUT
from mcpflow.servers.connections import Direct, ThroughRunner
from mcpflow.wire.call import Call
from mcpflow.wire.server import ServerStartError, Setup

_AT_START = "(start)"


@define(kw_only=True, eq=False)
class Trial:
    """The use of a server by one candidate's stages, one after another."""

    log: list[Call]
    hung: set[str]
    """The tools that gave no answer in time, and the start if that did not. Nobody waits for them again."""
    paced: bool = True
    """The original has made these calls too, and has answered them, so its times can set their limits."""
    spared: tuple[str, ...] = ()
    """The tools that will not be called."""
    changes_nothing: Callable[[Sequence[Call]], bool] | None = None
    """Whether the original is as good as new after these calls. If so, the server is used again."""
    _spare: list[Direct] = field(factory=list, init=False)

    @contextmanager
    def starting(self, limit: float) -> Iterator[None]:
        """Raises ServerStartError at once if an earlier start ran out of time."""
        if _AT_START in self.hung:
            raise ServerStartError(f"{TIMED_OUT} {limit:g} s, in an earlier start")
        try:
            yield
        except ServerStartError as problem:
            if problem.reason.startswith(TIMED_OUT):
                self.hung.add(_AT_START)
            raise

    def take_spare(self, setup: Setup) -> Direct | None:
        for spare in self._spare:
            if spare.setup == setup:
                self._spare.remove(spare)
                return spare.again()
        return None

    def take_back(self, connection: Direct | ThroughRunner) -> None:
        """Log its calls, and end its server unless that is as good as new."""
        self.log.extend(connection.calls)
        if self.paced and isinstance(connection, Direct) and self._is_as_new(connection):
            self._spare.append(connection)
        else:
            connection.workspace.close()

    def close(self) -> None:
        while self._spare:
            self._spare.pop().workspace.close()

    def _is_as_new(self, connection: Direct) -> bool:
        if not connection.calls:
            return True
        return (
            bool(self.changes_nothing and self.changes_nothing(connection.calls)) and not connection.has_left_traces()
        )
