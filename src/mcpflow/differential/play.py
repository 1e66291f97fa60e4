"""Make a scenario's calls on a fresh server, and observe them from outside its process."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, pairwise
from typing import Any

from attrs import evolve

from mcpflow.differential.decode import read_blocks
from mcpflow.differential.scenario import Observation, Scenario
from mcpflow.output import one_line
from mcpflow.portable.links import Bindings
from mcpflow.wire.call import Call, why_failed
from mcpflow.wire.server import Connection, Effect, Server
from mcpflow.wire.steps import Step
from mcpflow.wire.tracebacks import exception_of, raised_on_purpose


class Play:
    """One run of a scenario. Iterating it makes the calls, one for each observation."""

    def __init__(self, connection: Connection, scenario: Scenario, *, effects: bool, timeout: float | None) -> None:
        self.connection = connection
        self.calls: list[Call] = []
        """One for each step so far."""
        self._scenario = scenario
        self._sees_effects = effects
        self._timeout = timeout
        self._bindings = Bindings(connection.root)
        self.portable = self._bindings.portable
        self._sizes: dict[str, int] = {}
        self._schemas = {entry.get("name"): entry.get("outputSchema") for entry in connection.list_tools()}

    def __iter__(self) -> Iterator[Observation]:
        return self.make(self._scenario.steps)

    def make(self, steps: Iterable[Step], *, ahead: bool = False) -> Iterator[Observation]:
        """Also for further steps, after the scenario's. With `ahead`, a call may be sent before its turn to be read."""
        send = getattr(self.connection, "send_ahead", None) if ahead else None
        for step, following in pairwise(chain(steps, [None])):
            assert step is not None
            call = self.connection.call(step.tool, self._bindings.resolve(step.arguments), timeout=self._timeout)
            self.calls.append(call)
            effects = self.connection.effects(self._scenario.ignored_files) if self._sees_effects else []
            if send and following and not step.gives and not call.lost:
                send(following.tool, self._bindings.resolve(following.arguments))
            observation = self._observe(call, effects)
            if not observation.failure:
                self._bindings.learn(step.gives, observation.arguments, observation.value)
            yield observation

    def _observe(self, call: Call, effects: list[Effect]) -> Observation:
        self._sizes |= {effect.key: effect.size for effect in effects}
        return evolve(
            observe(call, self._schemas.get(call.tool), self.portable),
            files=self.portable({effect.key: effect.value for effect in effects if effect.kind == "file"}),
            file_sizes=tuple(set(self._sizes.values()) - {0}),
        )


def observe(call: Call, output_schema: dict[str, Any] | None, portable: Callable[[Any], Any]) -> Observation:
    """All that a call did but for its files."""
    failure = why_failed(call, output_schema)
    try:
        value = None if failure else portable(call.data if call.structured is not None else read_blocks(call.data))
    except RecursionError:
        value, failure = None, "its result nests too deeply to be read"
    return Observation(
        arguments=portable(call.arguments),
        value=value,
        typed=call.structured is not None,
        failure=one_line(portable(failure)),
        refused=call.is_error and call.result is not None,
        exception=exception_of(call) if call.is_error else (),
        on_purpose=call.is_error and raised_on_purpose(call),
        questions=tuple(method for method, _ in call.questions),
        progress=call.progress,
        requests=tuple(evolve(one, content=portable(one.content)) for one in call.requests),
        real_time=time.time(),
        seconds=call.seconds,
    )


@contextmanager
def play(server: Server, scenario: Scenario, *, effects: bool = True, timeout: float | None = None) -> Iterator[Play]:
    """Raises ServerStartError. Leaving out `effects` saves a look at the files after each call."""
    with server.open(scenario.setup, scenario.steps) as connection:
        yield Play(connection, scenario, effects=effects, timeout=timeout)
