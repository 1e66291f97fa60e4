"""Make one scenario that holds for every run of a server, out of several runs that differ in their ids and accidents.

What varies is written as a stand-in, so a snapshot is the same each time: `__id_1__` is any id that is then used
consistently, and `__any__` any one word or number.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from attrs import Factory, evolve, frozen

from mcpflow.cases.versions.moves import Trial
from mcpflow.differential.compare import CallComparison, compare
from mcpflow.differential.contract import Clause, Contract, Fresh, Matcher, general
from mcpflow.differential.learn import Rerun, learn
from mcpflow.differential.scenario import Observation, Scenario
from mcpflow.differential.tokens import chunks, is_time_of_day, with_chunks
from mcpflow.portable.links import ROOT, Bindings
from mcpflow.portable.values import fingerprint, leaves, with_texts
from mcpflow.wire.steps import Step

ANY = "__any__"
_ID = re.compile(r"__id_\d+__")
_FIRST_NUMBERED_ID = 900_001

Outcome = dict[str, Any]


@frozen(kw_only=True)
class Settled:
    tool: str
    steps: tuple[Step, ...]
    in_memory: bool = False
    expected: tuple[Outcome, ...]
    varies: tuple[Mapping[str, Matcher], ...] = Factory(tuple)
    """For each step, the paths in its outcome that are not compared exactly."""

    def compare(self, outcomes: Sequence[Outcome]) -> Iterator[CallComparison]:
        fresh = {one: Fresh("id") for one in _ID.findall(fingerprint(self.expected))} | {ANY: Fresh("time-based name")}
        clauses = (
            Clause(step.tool + path, matcher, "observed", "it changes between runs", calls=frozenset([index]))
            for index, (step, varies) in enumerate(zip(self.steps, self.varies, strict=True))
            for path, matcher in varies.items()
        )
        contract = Contract(clauses=tuple(clauses), fresh=fresh)
        scenario = Scenario(steps=self.steps, expected=_observed(self.steps, self.expected), contract=contract)
        return compare(scenario, _observed(self.steps, outcomes))

    def only(self, indices: Sequence[int]) -> "Settled":
        steps, expected, varies = (
            tuple(items[n] for n in indices) for items in (self.steps, self.expected, self.varies)
        )
        return evolve(self, steps=steps, expected=expected, varies=varies)  # type: ignore[arg-type]


def settle(trial: Trial, runs: Sequence[Sequence[Outcome]]) -> Settled:
    """It ends where the runs part ways, as when one of them gets no answer."""
    rows = list(zip(*runs, strict=False))
    count = next((n for n, row in enumerate(rows) if len({"error" in one for one in row}) > 1), len(rows))
    steps, runs = trial.steps[:count], [run[:count] for run in runs]
    first, *others = (_observed(steps, run) for run in runs)
    learned = learn([step.tool for step in steps], first, [Rerun("rerun", run) for run in others])
    varies: list[dict[str, Matcher]] = [{} for _ in steps]
    for clause in (one for one in learned.clauses if one.matcher is Matcher.ANY_ORDER):
        for index in clause.calls or ():
            varies[index][clause.path.removeprefix(steps[index].tool)] = clause.matcher
    while True:
        writer = _Writer(learned)
        expected = tuple(writer.outcome([run[n] for run in runs], varies[n]) for n in range(count))
        settled = Settled(
            tool=trial.tool, steps=steps, in_memory=trial.in_memory, expected=expected, varies=tuple(varies)
        )
        left = [(call.index, one) for run in runs for call in settled.compare(run) for one in call.differences]
        if not left:
            return evolve(settled, steps=_with_steady_links(steps))
        known = [dict(one) for one in varies]
        for index, difference in left:
            path = difference.path.removeprefix(steps[index].tool)
            path = path.rpartition(".")[0] if difference.key else path
            same_type = type(difference.expected) is type(difference.actual) and not isinstance(
                difference.actual, dict | list
            )
            varies[index][path] = Matcher.ANY_OF_TYPE if same_type and path not in known[index] else Matcher.IGNORED
        if known == varies:
            varies[left[0][0]] = {"": Matcher.IGNORED}


def _observed(steps: Sequence[Step], outcomes: Sequence[Outcome]) -> tuple[Observation, ...]:
    pairs = zip(steps, outcomes, strict=False)
    return tuple(Observation(arguments=step.arguments, value=outcome, typed=True) for step, outcome in pairs)


class _Writer:
    def __init__(self, learned: Contract) -> None:
        self._learned = learned
        self._ids: dict[str, str] = defaultdict(lambda: f"__id_{len(self._ids) + 1}__")

    def outcome(self, runs: Sequence[Outcome], varies: Mapping[str, Matcher]) -> Any:
        texts = ({one for _, leaf in leaves(run) if isinstance(leaf, str) for one in chunks(leaf)} for run in runs)
        self._in_every_run = set.intersection(*texts)
        return self.value(runs[0], "", varies)

    def value(self, value: Any, path: str, varies: Mapping[str, Matcher]) -> Any:
        matcher = varies.get(path)
        if matcher is Matcher.IGNORED:
            return ANY if path else {}
        if matcher is Matcher.ANY_OF_TYPE and not isinstance(value, dict | list):
            return f"{ANY} {ANY}" if isinstance(value, str) else value and type(value)()
        if isinstance(value, dict):
            inside = ((key, f"{path}.{general(key, self._learned.fresh)}") for key in value)
            ordered = sorted(inside, key=lambda one: ("*" in one[1] and self._blurred(value[one[0]])) or "")
            return {self._text(key): self.value(value[key], below, varies) for key, below in ordered}
        if isinstance(value, list):
            items = sorted(value, key=self._blurred) if matcher is Matcher.ANY_ORDER else value
            return [self.value(item, f"{path}[]", varies) for item in items]
        if isinstance(value, str):
            return " ".join(sorted(chunks(value))) if matcher is Matcher.ANY_ORDER else self._text(value)
        return value

    def _text(self, text: str) -> str:
        fresh, varying = self._learned.fresh, text in self._learned.varying_tokens

        def stand_in(chunk: str) -> str:
            if chunk in fresh and fresh[chunk].kind in ("id", "time-based name") and not is_time_of_day(chunk):
                return self._ids[chunk]
            return ANY if chunk in fresh or (varying and chunk not in self._in_every_run) else chunk

        return with_chunks(text, stand_in)

    def _blurred(self, value: Any) -> str:
        fresh = self._learned.fresh
        return fingerprint(with_texts(value, lambda text: with_chunks(text, lambda one: "" if one in fresh else one)))


def _with_steady_links(steps: Sequence[Step]) -> tuple[Step, ...]:
    values = dict.fromkeys(link["value"] for step in steps for link in step.gives)
    names = {
        one: _FIRST_NUMBERED_ID + n if isinstance(one, int) else f"__given_{n + 1}__" for n, one in enumerate(values)
    }
    return tuple(
        evolve(
            step,
            arguments=Bindings(ROOT, names).resolve(step.arguments),
            gives=tuple({**link, "value": names[link["value"]]} for link in step.gives),
        )
        for step in steps
    )
