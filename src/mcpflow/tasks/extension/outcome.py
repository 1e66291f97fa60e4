"""Tell whether some calls reach the workflow's outcome: its writing calls and its final state.

A runner is the model's code, so nothing in its own sandbox is believed. Its calls are made again on an untouched
server, and the files there are compared. Memory is compared through probes: further calls that both sides get.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

from attrs import evolve, frozen

from mcpflow.toolkit import (
    Bindings,
    Clause,
    FailureKind,
    Matcher,
    Observation,
    Reference,
    Scenario,
    Step,
    at_the_end,
    compare,
    fingerprint,
    leaves,
    play,
    show_call,
)

_MAX_PROBES = 80


@frozen
class Miss:
    message: str
    kind: FailureKind
    feedback: str = ""
    """For the model, where the message holds a result of the original."""


@frozen(kw_only=True)
class Verdict:
    miss: Miss | None
    matched: dict[int, int]
    """The place among the given calls of each demanded step that was made."""
    seen: list[Observation]


class Standard:
    """Steps are numbered in the order of the recorded run."""

    def __init__(self, reference: Reference) -> None:
        self._reference = reference
        self._workflow = workflow = reference.workflow
        self._steps = workflow.steps
        self._properties = {one["name"]: one["inputSchema"].get("properties", {}) for one in reference.tools}
        self._ending = workflow.ending(self._probes(self._steps[n] for n in sorted(workflow.remembering)))
        self.writes = frozenset(n for n in workflow.writes if not self._only_sets_up(n))

    @classmethod
    def of(cls, reference: Reference) -> "Standard":
        return reference.once(__name__, lambda: cls(reference))

    def judge(self, steps: Sequence[Step], demanded: Collection[int]) -> Verdict:
        """A demanded step that writes must be made with its arguments, and one that reads must get its result."""
        with play(self._reference.server, evolve(self._ending, steps=tuple(steps))) as run:
            seen, bindings = list(run), Bindings("<project>")
            matched = self._matched(steps, seen, bindings, demanded)
            extras = [place for place in range(len(steps)) if place not in matched.values()]
            matched = {step: place for step, place in matched.items() if step in demanded}
            if miss := next(chain(self._lacking(matched, demanded), self._surplus(steps, seen, matched)), None):
                return Verdict(miss=miss, matched=matched, seen=seen)
            ending, end = self._ending_for([steps[place] for place in extras]), len(self._steps)
            probes = (evolve(one, arguments=bindings.resolve(one.arguments)) for one in ending.steps[end + 1 :])
            actual = [*(seen[place] for place in matched.values()), at_the_end(seen), *run.make(probes)]
            actual = [one if place == len(matched) else evolve(one, files={}) for place, one in enumerate(actual)]
            scenario = self._but_for_results_of_writes(ending).only([*matched, *range(end, len(ending.steps))])
            return Verdict(
                miss=_first_miss(scenario, actual, len(matched), run.connection.initial), matched=matched, seen=seen
            )

    def _only_sets_up(self, step: int) -> bool:
        """Whether it only made files that any later call would have made, as a read does that finds no database."""
        expected = self._workflow.scenario.expected
        there = {
            *self._reference.files,
            *self._ending.setup.files,
            *(path for one in expected[:step] for path in one.files),
        }
        if step in self._workflow.remembering or expected[step].writes or not there.isdisjoint(expected[step].files):
            return False
        others = [n for n in range(len(self._steps)) if n != step]
        scenario = self._ending.only([*others, len(self._steps)])
        with play(self._reference.server, scenario) as run:
            seen = list(run)[:-1]
            actual = [*(evolve(one, files={}) for one in seen), at_the_end(seen)]
            return not any(call.differences for call in compare(scenario, actual, run.connection.initial))

    def _matched(
        self, steps: Sequence[Step], seen: Sequence[Observation], bindings: Bindings, demanded: Collection[int]
    ) -> dict[int, int]:
        """The call that stands for each of the workflow's steps. `bindings` learns which ids stand for which."""
        matched: dict[int, int] = {}
        for n, (step, expected) in enumerate(zip(self._steps, self._ending.expected, strict=False)):
            wanted = self._meaning(step.tool, bindings.resolve(step.arguments), n)
            free = [place for place, one in enumerate(steps) if one.tool == step.tool and place not in matched.values()]
            free = [place for place in free if bool(seen[place].failure) == bool(expected.failure)]
            alike = [place for place in free if self._meaning(step.tool, seen[place].arguments, n) == wanted]
            agreeing = [place for place in free if seen[place].value == expected.value]
            if n in self.writes:
                acting = [place for place in alike if seen[place].files or seen[place].writes]
                options = [*(place for place in acting or alike if place in agreeing), *(acting or alike)]
            else:  # a read must not use up the call that a later write needs
                same = [place for place in alike if place in agreeing]
                later = any(m > n and self._steps[m].arguments == step.arguments for m in demanded)
                options = [] if later and n not in demanded else [*same, *(agreeing if n in demanded else ()), *alike]
            if options:
                matched[n] = options[0]
                bindings.learn(step.gives, seen[options[0]].arguments, seen[options[0]].value)
        return matched

    def _meaning(self, tool: str, arguments: dict[str, Any], step: int) -> dict[str, Any]:
        """With defaults filled in, and without what the workflow itself sends otherwise in each run."""
        schemas = self._properties.get(tool, {}).items()
        defaults = {name: one["default"] for name, one in schemas if isinstance(one, dict) and "default" in one}
        return {
            name: value for name, value in (defaults | arguments).items() if name not in self._workflow.varying[step]
        }

    def _lacking(self, matched: dict[int, int], demanded: Collection[int]) -> Iterator[Miss]:
        missing = [self._steps[n] for n in sorted(demanded) if n not in matched]
        for step in missing[:1]:
            count = f" and {len(missing) - 1} more" if missing[1:] else ""
            yield Miss(
                f"it never brings about {show_call(step.tool, step.arguments)}{count}",
                FailureKind.WRONG_EFFECT,
                f"A call of {step.tool} that the goal needs is missing, or has other arguments.",
            )
        for earlier, later in self._workflow.conflicts():
            if {earlier, later} <= self.writes and matched[earlier] > matched[later]:
                first, second = (show_call(self._steps[n].tool, self._steps[n].arguments) for n in (earlier, later))
                yield Miss(
                    f"it makes {second} before {first}, and both write to one resource", FailureKind.WRONG_EFFECT
                )

    def _surplus(self, steps: Sequence[Step], seen: Sequence[Observation], matched: dict[int, int]) -> Iterator[Miss]:
        """A file that is new may be a database that a read sets up. It is judged with the final state."""
        there = {*self._reference.files, *self._ending.setup.files}
        for place, (step, one) in enumerate(zip(steps, seen, strict=True)):
            if place not in matched.values() and (changed := [*one.writes, *sorted(there.intersection(one.files))]):
                message = f"{show_call(step.tool, one.arguments)} writes to {changed[0]}, and is no part of the outcome"
                yield Miss(message, FailureKind.WRONG_EFFECT)
            there |= one.files.keys()

    def _ending_for(self, extras: Sequence[Step]) -> Scenario:
        """The probes must also look where further calls may have changed the memory."""
        known = {fingerprint([step.tool, step.arguments]) for step in self._ending.steps}
        new = [one for one in self._probes(extras) if fingerprint([one.tool, one.arguments]) not in known]
        usual = self._ending.steps[len(self._steps) + 1 :]
        return self._workflow.ending([*new, *usual]) if new else self._ending

    def _probes(self, calls: Iterable[Step]) -> list[Step]:
        """The workflow's calls again, also about the things that `calls` are about. Those that write come last."""
        workflow = self._workflow
        online = {
            step.tool for step, seen in zip(self._steps, workflow.scenario.expected, strict=True) if seen.requests
        }
        usable = [(n, step) for n, step in enumerate(self._steps) if step.tool not in online]
        readers = {step.tool: step.arguments for n, step in usable if n not in workflow.writes}
        uncalled = self._properties.keys() - {step.tool for step in self._steps}
        aimed: list[tuple[str, dict[str, Any]]] = []
        for about in ({str(trail[-1]): leaf for trail, leaf in leaves(one.arguments) if trail} for one in calls):
            aimed += (
                (tool, {name: about.get(name, value) for name, value in usual.items()})
                for tool, usual in readers.items()
            )
            aimed += (
                (tool, {name: about[name] for name in self._properties[tool] if name in about})
                for tool in sorted(uncalled)
            )
        again = [(step.tool, step.arguments) for n, step in sorted(usable, key=lambda pair: pair[0] in workflow.writes)]
        found = {fingerprint(one): one for one in (*aimed[:_MAX_PROBES], *again)}
        return [Step(tool=tool, arguments=arguments, origin="follow-up") for tool, arguments in found.values()]

    def _but_for_results_of_writes(self, scenario: Scenario) -> Scenario:
        """What a write answers, such as a count, may change when independent writes are swapped."""
        tools = {self._steps[n].tool for n in self.writes}
        free = (Clause(tool, Matcher.NOT_JUDGED, "format", "it writes", calls=self.writes) for tool in tools)
        return evolve(scenario, contract=evolve(scenario.contract, clauses=(*scenario.contract.clauses, *free)))


def _first_miss(scenario: Scenario, actual: Sequence[Observation], end: int, initial: Any) -> Miss | None:
    for call in compare(scenario, actual, initial):
        for one in call.differences[:1]:
            shown = show_call(call.step.tool, call.actual.arguments)
            if call.index < end:
                where, kind = shown, FailureKind.WRONG_EFFECT if one.file else FailureKind.WRONG_VALUE
            else:
                where, kind = "at the end" if call.index == end else f"afterwards, {shown}", FailureKind.WRONG_STATE
            return Miss(
                " ".join(filter(None, [f"{where}:", one.where, one.problem])),
                kind,
                f"{where}: that is not the outcome of the goal's calls.",
            )
    return None
