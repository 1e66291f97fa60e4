"""Play a snapshot's scenarios on another version, and keep the differences that show again on a fresh server."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import cached_property
from typing import Any

from attrs import evolve, frozen

from mcpflow.cases.versions.changes import Change, DiffReport, Level
from mcpflow.cases.versions.hosts import Host
from mcpflow.cases.versions.listings import listing_changes
from mcpflow.cases.versions.moves import Trial
from mcpflow.cases.versions.recording import SPARED, Plan, spared_note
from mcpflow.cases.versions.settling import Outcome, Settled, settle
from mcpflow.cases.versions.snapshots import Snapshot
from mcpflow.cases.versions.subject import Subject
from mcpflow.differential.compare import CallComparison
from mcpflow.differential.shrinking import shortest_run
from mcpflow.differential.tokens import tokens
from mcpflow.portable.values import fingerprint
from mcpflow.selection import is_covered, matching
from mcpflow.wire.call import show_call, show_value

MAX_CHANGES = 3
"""Of behavior, for one tool."""
_MAX_CONFIRMATIONS = 6
_MAX_LOST = 2


@frozen
class _Suspect:
    scenario: Settled
    call: CallComparison

    @property
    def earlier(self) -> list[int]:
        steps = self.scenario.steps[: self.call.index]
        return [n for n, step in enumerate(steps) if step.changes_state or step.gives]

    @property
    def writers(self) -> set[str]:
        return {step.tool for step in self.scenario.steps[: self.call.index] if step.changes_state}

    @property
    def size(self) -> tuple[int, int]:
        return len(self.earlier), len(fingerprint(self.call.step.arguments))

    @property
    def place(self) -> str:
        """Two differences at one place are taken for one change."""
        return ".".join(
            self.call.differences[0]
            .path.removeprefix(self.call.step.tool)
            .split(".")[: 3 if "result" in self.call.differences[0].path else 2]
        )


class Comparer:
    def __init__(self, stack: ExitStack, new: Subject, plan: Plan, old: Host | None) -> None:
        """With the `old` version at hand, it is asked again before a difference counts."""
        self._stack = stack
        self._new = new
        self._plan = plan
        self._old_host = old
        self._agreed: dict[str, list[set[str]]] = defaultdict(list)
        """For each tool and each call that agreed, the tools that had changed something before it."""

    def report(self, snapshot: Snapshot) -> DiffReport:
        plan, new = self._plan, self._new
        matching((tool["name"] for tool in (*snapshot.listing, *new.listing)), plan.tools, "tool")
        old, now = (
            [one for one in listing if is_covered(one["name"], plan.tools) and is_covered(one["name"], snapshot.chosen)]
            for listing in (snapshot.listing, new.listing)
        )
        changes = list(listing_changes(old, now))
        names, shared = (
            sorted({one["name"] for one in (*old, *now)}),
            {one["name"] for one in old} & {one["name"] for one in now},
        )
        listed = {tool["name"] for tool in new.listing}
        allowed = {tool["name"] for tool in new.listing if plan.may_call(new.host, tool)}
        scenarios = [
            usable
            for one in snapshot.scenarios
            if (not one.tool or one.tool in shared) and (usable := _playable(one, listed, allowed)).steps
        ]
        plan.progress(f"Playing {len(scenarios)} scenarios on the new version.")
        suspects, compared = self._play(scenarios)
        for tool in (tool for tool in suspects if tool in shared):
            changes = self._with_behavior(changes, tool, suspects[tool])
        unexercised = {}
        for name in names:
            if name not in shared:
                unexercised[name] = f"only the {'new' if name in listed else 'old'} version has it"
            elif name in snapshot.unexercised or not compared[name]:
                missed = "the calls that must come before it no longer work" if name in allowed else SPARED
                unexercised[name] = snapshot.unexercised.get(name, missed)
        spared = [name for name, why in unexercised.items() if why == SPARED]
        return DiffReport(
            changes=tuple(sorted(changes, key=lambda one: (list(Level).index(one.level), one.tool))),
            names=tuple(names),
            unexercised=unexercised,
            calls=compared.total(),
            notes=tuple(spared_note(spared, new.host)) if self._old_host or not new.host.contained else (),
        )

    def _play(self, scenarios: Sequence[Settled]) -> tuple[dict[str, list[_Suspect]], Counter[str]]:
        suspects, compared, lost = defaultdict(list), Counter[str](), Counter[str]()
        for scenario in scenarios:
            if any(lost[step.tool] >= _MAX_LOST for step in scenario.steps):
                continue
            made = list(self._new.play(scenario.steps, in_memory=scenario.in_memory))
            lost[made[-1].call.tool] += made[-1].call.result is None
            for call in _evidence(scenario, [seen.outcome for seen in made]):
                suspect = _Suspect(scenario, call)
                compared[call.step.tool] += 1
                if call.differences:
                    suspects[call.step.tool].append(suspect)
                else:
                    self._agreed[call.step.tool].append(suspect.writers)
        return suspects, compared

    def _with_behavior(self, changes: list[Change], tool: str, suspects: list[_Suspect]) -> list[Change]:
        """A change in the listing gets the input that shows it, and is not reported twice."""
        places: set[str] = set()
        tries = 0
        for suspect in sorted(suspects, key=lambda one: one.size):
            if suspect.place in places or len(places) >= MAX_CHANGES or (tries := tries + 1) > _MAX_CONFIRMATIONS:
                continue
            if not (shown := self._confirmed(suspect)):
                continue
            change = _change(self._shortened(shown) if not places else shown, self._cause(tool, suspects))
            places.add(suspect.place)
            breaking = [n for n, one in enumerate(changes) if (one.tool, one.level) == (tool, Level.BREAKING)]
            if breaking and "error" in shown.call.actual.value:
                changes[breaking[0]] = evolve(changes[breaking[0]], input=change.input, steps=change.steps)
            elif change not in changes:
                changes.append(change)
        return changes

    def _confirmed(self, suspect: _Suspect) -> _Suspect | None:
        """Twice on a fresh server, with only the calls that can matter if those are enough."""
        index = suspect.call.index
        for kept in dict.fromkeys([(*suspect.earlier, index), tuple(range(index + 1))]):
            short = suspect.scenario.only(kept)
            self._new.spend()
            if call := _last_differs(self._new, short):
                hangs = "no answer within" in str(call.actual.value.get("error"))
                again = hangs or _last_differs(self._new, short)
                if again and not (self._old_host and any(_last_differs(self._old, short) for _ in range(2))):
                    return _Suspect(short, call)
        return None

    def _shortened(self, suspect: _Suspect) -> _Suspect:
        steps, index, best = suspect.scenario.steps, suspect.call.index, suspect

        def reproduces(kept: Sequence[int]) -> bool:
            nonlocal best
            trial = Trial(tool="", steps=tuple(steps[n] for n in (*kept, index)), in_memory=suspect.scenario.in_memory)
            runs = [[seen.outcome for seen in self._old.play(trial.steps, in_memory=trial.in_memory)] for _ in range(2)]
            short = settle(trial, runs)
            call = _last_differs(self._new, short) if len(short.steps) == len(trial.steps) else None
            if holds := bool(call and _Suspect(short, call).place == suspect.place):
                best = _Suspect(short, call or suspect.call)
            return holds

        if self._old_host and len(suspect.earlier) > 1:
            shortest_run(steps, index, suspect.call.step.tool, reproduces)
        return best

    def _cause(self, tool: str, suspects: Sequence[_Suspect]) -> str:
        """A read that differs only after one tool, and agrees after others, shows what that tool left in memory."""
        if any(one.call.step.changes_state or not one.scenario.in_memory for one in suspects) or not any(
            self._agreed[tool]
        ):
            return tool
        always = set.intersection(*(one.writers for one in suspects)) - set().union(*self._agreed[tool])
        return always.pop() if len(always) == 1 else tool

    @cached_property
    def _old(self) -> Subject:
        assert self._old_host
        return self._stack.enter_context(Subject(self._old_host, 0, self._plan.secrets))


def _playable(scenario: Settled, listed: set[str], allowed: set[str]) -> Settled:
    """Up to the first call that cannot be made and that later ones may need."""
    kept = []
    for index, step in enumerate(scenario.steps):
        if step.tool in (listed if step.origin == "case" else allowed):
            kept.append(index)
        elif step.changes_state or step.gives:
            break
    return scenario.only(kept)


def _evidence(scenario: Settled, outcomes: Sequence[Outcome]) -> Iterator[CallComparison]:
    """The calls that are no mere consequence of an earlier difference."""
    astray: set[str] | None = None
    for call in scenario.compare(outcomes):
        old, new = (Counter(tokens(fingerprint(one.value))) for one in (call.expected, call.actual))
        words = {word for word in (old - new) + (new - old) if word.isalpha()}
        if astray is None or not call.differences or words - astray:
            yield call
        if call.differences and (call.step.changes_state or "files" in call.actual.value):
            if ("error" in call.expected.value) != ("error" in call.actual.value):
                return
            astray = (astray or set()) | words


def _last_differs(subject: Subject, scenario: Settled) -> CallComparison | None:
    outcomes = [seen.outcome for seen in subject.play(scenario.steps, in_memory=scenario.in_memory)]
    last = list(scenario.compare(outcomes))[-1]
    return last if last.differences and last.index == len(scenario.steps) - 1 else None


def _change(suspect: _Suspect, cause: str) -> Change:
    call, steps = suspect.call, suspect.scenario.steps
    old, new, difference = call.expected.value, call.actual.value, call.differences[0]
    if ("error" in old) != ("error" in new):
        what = f"now {_told(new)}, and before {_told(old)}"
    elif difference.where.startswith("files"):
        what = f"its effect differs: {_edit(old.get('files'), new.get('files'))}"
    else:
        what = f"{difference.where} {difference.problem.replace(', expected ', ', and was ')}"
    before = f"after {' and '.join(show_call(one.tool, one.arguments) for one in steps[:-1][-3:])}, " * (len(steps) > 1)
    return Change(
        level=Level.BEHAVIOR,
        tool=cause,
        message=f"{before}{show_call(call.step.tool, call.step.arguments)}: {what}",
        input=next((step.arguments for step in reversed(steps) if step.tool == cause), call.step.arguments),
        old=old,
        new=new,
        steps=tuple({"tool": step.tool, "input": step.arguments} for step in steps),
    )


def _told(outcome: Outcome) -> str:
    return (
        f"it fails with {show_value(outcome['error'])}"
        if "error" in outcome
        else f"it gives {show_value(outcome.get('result'))}"
    )


def _edit(old: Any, new: Any, place: str = "") -> str:
    """The first lines in which two sets of edits differ."""
    if isinstance(old or {}, dict) and isinstance(new or {}, dict):
        old, new = old or {}, new or {}
        steady = (
            key
            for key in {**old, **new}
            if old.get(key) != new.get(key) and not re.search(r"__(id_\d+|any)__", fingerprint([key, old.get(key)]))
        )
        key = next(steady, None) or next(key for key in {**old, **new} if old.get(key) != new.get(key))
        return _edit(old.get(key), new.get(key), f"{place}: {key}" if place else key)
    ours, theirs = ([one] if isinstance(one, str) else list(one or ()) for one in (old, new))
    lacking = [[line for line in one if line not in other] for one, other in ((theirs, ours), (ours, theirs))]
    now, before = (show_value(one, 200) if one else "nothing" for one in (lacking if any(lacking) else (theirs, ours)))
    return f"in {place}, now {now}, and before {before}"
