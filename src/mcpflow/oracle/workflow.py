"""What is known of a workflow as a whole, for the tasks in which the server stays and the calls change.

Here both sides are the original, so a contract holds only what reruns teach and what the dataset declares.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from attrs import evolve

from mcpflow.differential.contract import Clause, Matcher
from mcpflow.differential.scenario import Observation, Scenario
from mcpflow.errors import NotApplicableError
from mcpflow.memo import once
from mcpflow.oracle.baseline import Baseline
from mcpflow.oracle.cache import cached
from mcpflow.oracle.files import ignored_files
from mcpflow.oracle.literals import Literals
from mcpflow.oracle.original import Original
from mcpflow.oracle.overrides import Overrides
from mcpflow.oracle.recording import Recorder
from mcpflow.oracle.selection import in_process
from mcpflow.oracle.sources import Source, find_sources
from mcpflow.portable.links import Bindings
from mcpflow.servers.sandboxed import Rehearsal
from mcpflow.wire.steps import Step

MAX_CALLS = 200

END = Step(tool="(the end)", raised=True)
"""No tool. In a scenario it stands for the moment at which the files are compared."""


class Workflow:
    def __init__(
        self, baseline: Baseline, replay: Scenario, originals: Sequence[Original], overrides: Overrides
    ) -> None:
        if baseline.config.sandbox.network:
            raise NotApplicableError(
                "the network is open, so a wrong answer could make real writes. Record its HTTP with `mcpflow record`."
            )
        if replay.setup.needs_runner:
            raise NotApplicableError(
                "its calls work only inside its own runner, as when that starts a service, so no others can be played."
            )
        if len(replay.steps) > MAX_CALLS:
            raise NotApplicableError(f"it makes {len(replay.steps)} calls, and the limit is {MAX_CALLS}. Shorten it.")
        ignored = "".join(f"(?={one})" for one in dict.fromkeys(ignored_files(one, overrides) for one in originals))
        self._baseline, self._overrides = baseline, overrides
        self._replay = evolve(replay, ignored_files=ignored)
        self._recorder = Recorder(baseline, originals[0], Literals(originals[0]))
        self.steps = replay.steps
        self.scenario = self.learn(self.steps)
        """Its steps, with what each does."""

    def learn(self, steps: Sequence[Step]) -> Scenario:
        """Run steps on the original several times. A follow-up that hangs it is left out."""
        scenario = self._recorder.with_reruns(self._recorder.once(evolve(self._replay, steps=tuple(steps))))
        clauses = (*self._overrides.clauses(), *scenario.contract.clauses)
        return evolve(
            scenario, contract=evolve(scenario.contract, clauses=clauses, tolerance=self._overrides.tolerance)
        )

    def ending(self, probes: Sequence[Step] = ()) -> Scenario:
        """Its steps, END, and probes of the state. Files are expected only at END, and there with rows in any order."""
        scenario, end = self.learn([*self.steps, END, *probes]), len(self.steps)
        expected = [evolve(seen, files={}) for seen in scenario.expected]
        expected[end] = at_the_end(scenario.expected[:end])
        clauses = [evolve(one, calls=None) if ":" in one.path else one for one in scenario.contract.clauses]
        clauses.append(
            Clause(
                "*:*",
                Matcher.ANY_ORDER,
                "format",
                "independent writes may come in any order",
                pattern=True,
                calls=frozenset([end]),
            )
        )
        return evolve(scenario, expected=tuple(expected), contract=evolve(scenario.contract, clauses=tuple(clauses)))

    @once
    def sources(self) -> tuple[Source, ...]:
        return cached(
            self._baseline, "sources", tuple[Source, ...], lambda: tuple(find_sources(self._baseline, self._replay))
        )

    @once
    def remembering(self) -> frozenset[int]:
        """The steps that change the server's memory. Where that cannot be watched, all that may."""
        watched = in_process(self._baseline, self._replay, "remembering", {})
        hints = {one["name"]: one.get("annotations") or {} for one in self._baseline.listing}
        found = [n for n, step in enumerate(self.steps) if not step.raised] if watched is None else watched
        return frozenset(n for n in found if hints.get(self.steps[n].tool, {}).get("readOnlyHint") is not True)

    @once
    def writes(self) -> frozenset[int]:
        """The steps that change files, a service or memory."""
        return self.remembering | {n for n, seen in enumerate(self.scenario.expected) if seen.files or seen.writes}

    @once
    def varying(self) -> list[set[str]]:
        """For each step, the parameters that the runner fills otherwise in each run, apart from ids of the server's."""
        conditions = self._replay.setup.conditions
        other = evolve(
            conditions, random_seed=(conditions.random_seed or 0) + 1, clock=conditions.clock and conditions.clock + 61
        )
        found = self.deviations(self._baseline.server.rehearse(other))
        return found if found and len(found) == len(self.steps) else [set() for _ in self.steps]

    def deviations(self, run: Rehearsal) -> list[set[str]] | None:
        """For each call of a run, the parameters that are not its step's. None unless it calls the same tools."""
        calls, bindings = run.outcome.calls, Bindings(run.root)
        if [call.tool for call in calls] != [step.tool for step in self.steps[: len(calls)]]:
            return None
        found = []
        for step, call in zip(self.steps, calls, strict=False):
            sent, wanted = bindings.portable(call.arguments), bindings.portable(bindings.resolve(step.arguments))
            found.append({name for name in sent | wanted if sent.get(name) != wanted.get(name)})
            bindings.learn(step.gives, sent, None if call.is_error else bindings.portable(call.data))
        return found

    def conflicts(self) -> Iterator[tuple[int, int]]:
        """The pairs of steps of which one writes to a recorded resource, and the other reads or writes it too.

        A recording answers each call by itself, so it cannot show what another order of these would do.
        """
        sent = [[one for one in seen.requests if one.kind != "prompt"] for seen in self.scenario.expected]
        for later, requests in enumerate(sent):
            for earlier in range(later):
                pairs = ((one, other) for one in sent[earlier] for other in requests)
                if any(
                    (one.takes_effect and _touches(other.url, one.url))
                    or (other.takes_effect and _touches(one.url, other.url))
                    for one, other in pairs
                ):
                    yield earlier, later


def at_the_end(run: Iterable[Observation]) -> Observation:
    """The observation of END."""
    files, now = dict[str, Any](), 0.0
    for seen in run:
        files |= seen.files
        now = seen.real_time
    return Observation(files=files, real_time=now)


def _touches(url: str, written: str) -> bool:
    """Whether a URL names what was written to, or something that holds it."""
    return bool(re.match(rf"{re.escape(url.rstrip('/'))}(/|$)", written))
