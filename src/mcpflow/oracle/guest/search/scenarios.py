"""Choose, from hundreds of inputs, the few that a candidate is tried on. Each round aims at one kind of fault."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import combinations, islice
from typing import Any

from mcpflow.oracle.guest.search.chain import MAX_DERIVED, MAX_PAIRS, USUAL, Chain, Step
from mcpflow.oracle.guest.search.in_process import State
from mcpflow.oracle.guest.search.tracer import Goal
from mcpflow.oracle.guest.search.unique_names import UniqueNames
from mcpflow.portable.values import is_number, leaves, replaced

SPREAD = 36
_REPEATS = 6
CHANGING_SPREAD = 8
_MAX_GLANCES = 30
_CROSSINGS = 300
_MAX_STOPS = 6
_GLANCE = 40
_BURST = 6
_MAX_IDLE = 12
_MAX_RESTYLED = 4
_MAX_APPROACHES = 250


def main(payload: dict[str, Any], emit: Callable[[Any], None]) -> None:
    search = Search(payload, emit)
    workflow, cases = payload["workflow"], payload["cases"]
    if not search.reproduces(workflow):
        return
    search.budget.grant(0.55)
    scenarios = [search.scenario(workflow, first=True)]
    end_of_first = search.state
    search.budget.grant(0.15)
    for base in [workflow] * search.stateful * (1 if search.budget.is_tight else 2) + cases:
        scenarios.append(search.scenario(base, first=False))
    search.finish(scenarios[0], end_of_first)
    if search.stateful and search.budget.allows():
        scenarios.append(search.burst())
    if search.entered:  # or else something other than the watched function has been answering
        kept = [scenario for scenario in scenarios if scenario]
        emit({"scenarios": kept, "lines": sorted(search.lines), "stateful": search.stateful})


class Search(Chain):
    def scenario(self, base: list[Step], *, first: bool) -> list[Step]:
        """The calls of `base` with inputs in between. The first scenario leaves their course as it is."""
        self.server.restore(self.start)
        self.state, self.chain, self.last_gain = self.start, [], 0
        self.trials, self.derived = self.trials // 2, self.derived // 2
        own = [index for index, step in enumerate(base) if step["tool"] == self.tool]
        stops, fresh = 0, True
        for index, step in enumerate(base):
            close = index in own or (first and index == 0)
            if (
                self.budget.is_tight and first
            ):  # an input that writes could not be kept here, and would be paid for twice
                fresh = False
            elif fresh and close and stops < _MAX_STOPS and base is self.workflow:
                stops, fresh = stops + 1, False
                self._visit(self.inputs if index in own[:1] else self.inputs[:_GLANCE], may_change=not first)
            elif fresh and first and index < _MAX_GLANCES:
                fresh = False
                self._visit(
                    [one for one in self.inputs if one["kind"] in ("repeated", "seen")][: USUAL * 3], may_change=False
                )
            if index in own:
                trial = self._tried(step)
                if first and index == own[0] and trial.changes_state and not self.budget.is_tight:
                    self._before_it_is_used_up()
                    trial = self._tried(step)
                self._gains(step, trial, [step])
                step = {**step, "crashes_original": not trial.fair and trial.text is None}
            fresh |= self._commit([step])
            if index in own:
                self._learn_name(step, trial)
        if fresh or self.stateful or self.budget.is_tight:
            self._visit(self.inputs, may_change=True)
        if not first:
            # Cases that build a state are their author's way to reach it, whatever they seem to add.
            builds_state = base is not self.workflow and (self.stateful or len(own) < len(base))
            return self.chain[: max(self.last_gain, len(base) * builds_state)]
        self._close_gaps()
        self.budget.grant(0.2)
        self._spread()
        self.budget.grant(0.1)
        self._restyle()
        self._cross()
        self._combine_refusals()
        self._stir()
        self._commit([observer for observer in self._observers({}) if not self._try(observer).changes_state][:3])
        return self.chain

    def finish(self, scenario: list[Step], end: State) -> None:
        """Add inputs for the other half of the mutants. They are marked, so that an audit can measure without them."""
        self.server.restore(end)
        self.state, self.chain, self.mutants = end, scenario, self.held_out
        self.trials = self.generated = 0
        self.derived = MAX_DERIVED
        length = len(scenario)
        for step in [step for step in scenario if step["tool"] == self.tool and self.mutants]:
            if (trial := self._try(step)).fair:
                self._kill(trial, [step])
        if self.mutants:
            self._visit(self.inputs, may_change=True)
        scenario[length:] = [{**step, "for_held_out_mutant": True} for step in scenario[length:]]

    def burst(self) -> list[Step]:
        """The workflow up to the tool's first call, and then one call many times over, to use up what it draws on."""
        place = next((n for n, step in enumerate(self.workflow) if step["tool"] == self.tool), None)
        if place is None:
            return []
        self.server.restore(self.start)
        self.state, self.chain, self.generated = self.start, [], 0
        self._commit(self.workflow[: place + 1])
        own = self.workflow[place]
        for step in [step for step in self.inputs if step["kind"] == "span"]:
            self._keep_if_fair(step)
        self._close_gaps()
        related = {
            step["tool"]: step
            for step in self.workflow[::-1]
            if step["tool"] != self.tool and not step["raised"] and step["arguments"].keys() & own["arguments"].keys()
        }
        for maker in (own, *list(related.values())[:USUAL]):
            made = self._many_times(maker)
            # What was made last is the likeliest to have got what was left over.
            for arguments in made[: -USUAL - 1 : -1]:
                for reader in related.values() if maker is own else (own,):
                    shared = {
                        name: new
                        for name, new in arguments.items()
                        if name in reader["arguments"] and new != maker["arguments"][name]
                    }
                    self._keep_if_fair({**reader, "arguments": {**reader["arguments"], **shared}})
        return self.chain if len(self.chain) > place + 1 else []

    def _many_times(self, step: Step) -> list[dict[str, Any]]:
        """Under new names, where the step works only once. Gives the arguments of the calls that were kept."""
        names, used = UniqueNames(), [step["arguments"]]

        def works(arguments: dict[str, Any]) -> bool:
            trial = self._try({**step, "arguments": arguments})
            return trial.changes_state and trial.text is not None

        if not works(step["arguments"]):
            names.learn(step["arguments"], used, works)
        else:
            self._keep_if_fair(step)
            names.learn(step["arguments"], used, lambda other: not works(step["arguments"]) and works(other))
        while len(used) <= _BURST and (arguments := names.renamed(step["arguments"], used)):
            used.append(arguments)
            if not self._keep_if_fair({**step, "arguments": arguments}):
                break
        return used[1:]

    def _keep_if_fair(self, step: Step) -> bool:
        """Says whether the state changed."""
        own = step["tool"] == self.tool
        step = {**step, "origin": "generated" if own else "follow-up", "gives": [], "raised": False}
        trial = self._try(step)
        return bool(not trial.slept and (trial.fair if own else trial.text is not None)) and self._commit([step])

    def _before_it_is_used_up(self) -> None:
        """Near misses, while the workflow's call would still find its work. A lax candidate acts on them."""
        near = [step for step in self.inputs if step["kind"] in ("part", "restyled") and not step.get("unspecified")]
        idle = (step for step in near if (trial := self._try(step)).fair and not trial.changes_state)
        self._commit(list(islice(idle, _MAX_IDLE)))

    def _close_gaps(self) -> None:
        """Look once more, with a budget of its own, for inputs that make two compared values equal."""
        budget = _MAX_APPROACHES
        for seed in [step for step in self.inputs if step["kind"] in ("repeated", "seen", "choice")][:_GLANCE]:
            trial = self._try(seed := self._renamed(seed))
            apart = [pair for pair in trial.pairs if (*pair[0], False, False, True) not in self.reached]
            apart = [pair for pair in apart if is_number(pair[1]) and is_number(pair[2])]
            for pair in apart[:_GLANCE]:
                goal = (*pair[0], False, False, True)
                for step in self._derive(seed, replace(trial, pairs=[pair]), Counter()):
                    if goal in self.reached or budget <= 0:
                        break
                    budget -= 1
                    if goal in (near := self._try(step)).details and near.fair:
                        self._consider(step, near, spread=True)

    def _restyle(self) -> None:
        """Another letter case shows something only in a value that is found, such as a name that is taken."""
        courses: dict[frozenset[Goal], Step] = {}
        for step in [step for step in self.chain if step["tool"] == self.tool and not step.get("unspecified")]:
            if (trial := self._try(step)).fair and any(goal[0] == "clean" for goal in trial.details):
                courses.setdefault(frozenset(trial.branches), step)
        kept = 0
        for course, step in courses.items():
            for trail, text in leaves(step["arguments"]):
                if not isinstance(text, str) or text == text.swapcase() or kept >= _MAX_RESTYLED:
                    continue
                other = {
                    **step,
                    "arguments": replaced(step["arguments"], trail, text.swapcase()),
                    "origin": "generated",
                    "kind": "restyled",
                    "unspecified": not self.documented["letter_case"],
                    "gives": [],
                }
                # It counts as found if a text that nobody knows takes another course.
                unknown = {**other, "arguments": replaced(step["arguments"], trail, f"zq{text}")}
                trial = self._try(other)
                if trial.fair and trial.branches == course != self._try(unknown).branches:
                    kept += 1
                    self._consider(other, trial, spread=True)

    def _spread(self) -> None:
        """Fill up with inputs of every kind: a candidate's faults are not only those of the mutants."""
        waiting = [step for step in self.inputs if not step.get("unspecified") and step["origin"] != "case"]
        self.random.shuffle(waiting)
        places: Counter[str] = Counter(self.kinds)
        ranked: list[tuple[float, int, Step]] = []
        for step in waiting:
            places[step["kind"]] += 1
            ranked.append((places[step["kind"]] / (4 if step["kind"] in ("mixed", "seen") else 1), len(ranked), step))
        cases = [step for step in self.inputs if step["origin"] == "case"]
        kept = changing = 0
        for step in cases + [step for _, _, step in sorted(ranked)]:
            if kept >= SPREAD + len(cases):
                break
            step = step if step["origin"] == "case" else self._renamed(step)
            trial = self._try(step)
            dull = self.results[trial.outcome] >= _REPEATS and self.kinds[step["kind"]]
            wanted = step["origin"] == "case" or not dull
            if trial.fair and wanted and (changing < CHANGING_SPREAD + len(cases) or not self.kinds[step["kind"]]):
                kept += 1
                changing += self._consider(step, trial, spread=True)

    def _cross(self) -> None:
        """A mutant that is still alive may need two special values at once, so mix the inputs that reach it."""
        plain = [
            step for step in self.inputs if not step.get("unspecified") and step["kind"] not in ("breach", "control")
        ]
        usual = dict(leaves(plain[0]["arguments"])) if plain else {}
        changes = [
            pair for step in plain for pair in leaves(step["arguments"]) if usual.get(pair[0], pair[1]) != pair[1]
        ]
        kept = [
            step
            for step in self.chain
            if step["tool"] == self.tool and not step["raised"] and not step.get("unspecified")
        ]
        start = self.trials
        while changes and self.mutants and self.trials < start + _CROSSINGS:
            self.trials += 1
            step = self.random.choice(kept if kept and self.random.random() < 0.5 else plain)
            trail, value = self.random.choice(changes)
            if type(dict(leaves(step["arguments"])).get(trail, ...)) is not type(value):
                continue
            step = {
                **step,
                "arguments": replaced(step["arguments"], trail, value),
                "origin": "generated",
                "kind": "mixed",
                "gives": [],
            }
            trial = self._try(step)
            if trial.fair and not self._consider(step, trial) and (derived := self._derive(step, trial, Counter())):
                step = self.random.choice(derived)
                if (trial := self._try(step)).fair:
                    self._consider(step, trial)

    def _combine_refusals(self) -> None:
        """Two faults at once, where the description says which is found first."""
        usual = self.inputs[0]["arguments"] if self.inputs and self.documented["order"] else {}
        faults: dict[frozenset[Goal], dict[str, Any]] = {}
        last = max(self.lines, default=0)
        for step in [
            step for step in self.chain if step["tool"] == self.tool and usual and not step.get("unspecified")
        ]:
            changed = {name: value for name, value in step["arguments"].items() if usual.get(name) != value}
            if (
                len(changed) == 1
                and (trial := self._try(step)).fair
                and trial.lines
                and last not in trial.lines
                and not trial.changes_state
            ):
                faults.setdefault(frozenset(trial.branches), changed)
        pairs = [{**one, **other} for one, other in combinations(faults.values(), 2) if one.keys() != other.keys()]
        for changed in pairs[:MAX_PAIRS]:
            step = {**self.inputs[0], "arguments": {**usual, **changed}, "origin": "generated", "kind": "mixed"}
            if (trial := self._try(step)).fair:
                self._consider(step, trial, spread=True)

    def _stir(self) -> None:
        """Let the other tools change the state in ways that the workflow does not, where this tool notices."""
        noticed = 0
        for other in self._others():
            if noticed >= self.documented["growth"] or not self.inputs:
                break
            trial = self._try(other)
            if trial.text is None or not trial.changes_state or trial.slept:
                continue
            about = {trail[-1]: leaf for trail, leaf in leaves(other["arguments"]) if trail}
            usual = self.inputs[0]
            step = {**usual, "arguments": {key: about.get(key, value) for key, value in usual["arguments"].items()}}
            if self._is_noticed(other, step):
                noticed += 1
                self._commit([other])
                if (trial := self._try(step)).fair:
                    self._consider(step, trial, spread=True)
                self._visit(self.inputs[: _GLANCE // 2], may_change=False)

    def _others(self) -> Iterator[Step]:
        """A tool that nothing calls is also given what this one has been seen to work on."""
        working = [
            step["arguments"]
            for step in self.chain
            if step["tool"] == self.tool and step.get("kind") in ("seen", "boundary")
        ]
        for other in self.others:
            yield other
            for arguments in working[:USUAL] if other["kind"] == "invented" else ():
                if arguments.keys() & other["arguments"].keys():
                    yield {
                        **other,
                        "arguments": {key: arguments.get(key, value) for key, value in other["arguments"].items()},
                    }

    def _is_noticed(self, other: Step, step: Step) -> bool:
        """Whether a call changes what the step answers, or gives it something to do."""
        before, state = self._try(step), self.state
        self.server.call(other, len(self.chain))
        self.state = self.server.save()
        after = self._try(step)
        self.state = state
        self.server.restore(state)
        return (
            after.branches != before.branches
            or after.changes_state > before.changes_state
            or (after.text != before.text and not before.changes_state)
        )
