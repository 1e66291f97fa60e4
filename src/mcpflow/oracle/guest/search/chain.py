"""A chain of calls that grows by one kept input at a time, on the instrumented original.

An input is kept if it takes the original a new way or exposes one of its mutants. Each is tried from the state that
the chain has reached, and one that changes the state is followed by the calls that show the change.
"""

from __future__ import annotations

import ast
import functools
import importlib
import random
import types
from collections import Counter, deque
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from mcpflow.oracle.guest.search.boundaries import edits_towards
from mcpflow.oracle.guest.search.budget import Budget, cost_of
from mcpflow.oracle.guest.search.in_process import InProcessServer
from mcpflow.oracle.guest.search.instrumenting import Decisions
from mcpflow.oracle.guest.search.mutants import Mutant, find_function, mutants_by, split_mutants
from mcpflow.oracle.guest.search.slips import slips
from mcpflow.oracle.guest.search.tracer import Goal, Tracer
from mcpflow.oracle.guest.search.trials import EACH_COUNTS, NOT_TRIED, Trial
from mcpflow.oracle.guest.search.unique_names import UniqueNames
from mcpflow.portable.values import fingerprint, leads_outside, leaves, replaced

Step = dict[str, Any]
"""`tool`, `arguments`, and the other fields of `wire.steps.Step`."""

MAX_MUTANTS = 60
MAX_TRIALS = 900
MAX_DERIVED = 260
_MAX_REQUESTS = 1200
"""A request takes as long as many calls, so no mutant is tried after this many."""
MAX_GENERATED_STEPS = 100
LARGE_RESULT = 30_000
"""In characters. Such results are slow to make and to compare, so few are kept."""
MAX_LARGE_RESULTS = 5
MAX_SLEEP = 3.0
_MAX_OF_A_KIND = 16
MAX_PAIRS = 6
_MAX_REPEATED = 3
USUAL = 3


class Chain:
    def __init__(self, payload: dict[str, Any], emit: Callable[[Any], None]) -> None:
        self.emit = emit
        self.budget = Budget()
        self.calls = self.kept = 0
        self.tool: str = payload["tool"]
        self.inputs: list[Step] = payload["inputs"]
        self.others: list[Step] = payload["others"]
        self.workflow: list[Step] = payload["workflow"]
        self.random = random.Random(payload["seed"])
        self.server = InProcessServer(payload["clock"], payload["ignored_files"])
        self.tracer = Tracer(self.server.root, payload["documented"])
        self.parameters = {name for step in self.inputs for name in step["arguments"]}
        self.unique_names = UniqueNames()
        self.reached: set[Goal] = set()
        self.results: Counter[str] = Counter()
        self.kinds: Counter[str] = Counter()
        self.chain: list[Step] = []
        self.lines: set[int] = set()
        """Those of the original that the kept calls reach."""
        self.telling: set[str] = set()
        """The tools that show what this one does in memory."""
        self.documented: dict[str, Any] = payload["documented"]
        self.stateful = self.entered = False
        self.trials = self.derived = self.generated = self.last_gain = self.large = self.repeated = 0
        self.slept = 0.0
        self._compile(payload)
        self.start = self.state = self.server.save()

    def _compile(self, payload: dict[str, Any]) -> None:
        source = Path(payload["path"]).read_bytes()
        tree = ast.parse(source)
        function = find_function(tree, payload["function"], payload["first_line"])
        statement = next(node for node in tree.body if node.lineno <= function.lineno <= (node.end_lineno or 0))
        self.server.survey(payload["path"], function, self.tracer)
        if self.server.compile(statement) is None:
            self._import_late_modules()
            self.server.survey(payload["path"], function, self.tracer)
        halves = split_mutants(function, payload["seed"])
        self.mutants, self.held_out = (list(self._compiled(half, statement)) for half in halves)
        self.mutants += self._compiled(mutants_by(function, slips), statement)
        Decisions().rewrite(function)
        if (original := self.server.compile(statement)) is None:
            raise LookupError(f"{payload['function']} is not among the functions of the loaded server")
        self.original = original
        self.server.use(original)

    def _compiled(self, mutants: list[Mutant], statement: ast.stmt) -> Iterator[tuple[int, types.CodeType]]:
        for mutant in mutants[:MAX_MUTANTS]:
            with mutant.applied():
                code = self.server.compile(statement)
            if code:
                yield mutant.line, code

    def _import_late_modules(self) -> None:
        """A wrapper may import its implementation only when it is called."""
        before, state = self.server.modules(), self.server.save()
        for step in self.inputs[:1]:
            self.server.call(step, 0)
        self.server.restore(state)
        for name, module in self.server.modules().items():
            if name not in before:
                importlib.reload(module)

    def reproduces(self, workflow: list[Step]) -> bool:
        """Whether the tools work in this process as they do behind the wire."""
        same = all((self.server.call(step, seed) is None) == step["raised"] for seed, step in enumerate(workflow))
        self.server.restore(self.start)
        if same:
            self._set_budget(workflow)
        self.server.cpu_limit = 10.0 if self.budget.is_tight else 0.5
        return same

    def _set_budget(self, workflow: list[Step]) -> None:
        """By the tool's first call that works, now that libraries have filled their caches."""
        steps = [*workflow, *({**step, "raised": False} for step in self.inputs[:1])]
        self.server.cpu_limit = 30.0
        for seed, step in enumerate(steps):
            call = functools.partial(self.server.call, step, seed)
            if step["tool"] == self.tool and not step["raised"]:
                requests, cost = self.server.requests, cost_of(call)
                self.budget = Budget(cost if requests == self.server.requests else 0)  # requests have their own limit
                break
            call()
        self.server.restore(self.start)

    def _call(self, step: Step, seed: int) -> str | None:
        text = self.server.call(step, seed)
        self.calls += 1
        if step["tool"] == self.tool and text is not None:  # a refusal costs next to nothing
            self.budget.spend()
        if self.calls % (10 if self.budget.is_tight else 500) == 0:
            self.emit({"calls": self.calls, "kept": self.kept})
        return text

    def _try(self, step: Step) -> Trial:
        return self._tried(step) if self.budget.allows() or step["tool"] != self.tool else NOT_TRIED

    def _tried(self, step: Step) -> Trial:
        tracer, slept, requests = self.tracer, self.server.slept, self.server.requests
        tracer.reset()
        text = self._call(step, len(self.chain))
        self.entered |= bool(tracer.lines)
        self.trials += 30 * (len(text or "") // LARGE_RESULT) + 2 * (self.server.requests - requests)
        answered = text is not None or tracer.refused
        against_its_schema = step.get("kind") == "breach" and text is None and not tracer.lines
        changes_files = self.server.files.save() != self.state.files
        return Trial(
            text=text,
            lines=tracer.lines,
            branches=tracer.branches,
            details=tracer.details,
            pairs=tracer.pairs,
            fair=against_its_schema or (bool(tracer.lines) and answered and not tracer.crashed and not tracer.fragile),
            changes_files=changes_files,
            changes_memory=self.server.restore(self.state),
            slept=self.server.slept - slept,
            sent=self.server.sent,
        )

    def _play(self, steps: list[Step]) -> list[Any]:
        """All that a verdict would see of some steps, from the current state."""
        self.tracer.reset()
        seen: list[Any] = []
        sent = []
        for place, step in enumerate(steps):
            seen.append(self._call(step, len(self.chain) + place))
            sent.append(self.server.sent)
        seen += [self.server.files.save(), sent]
        self.server.restore(self.state)
        return seen

    def _commit(self, steps: list[Step]) -> bool:
        """Add steps to the scenario, and say whether they changed the state."""
        self.tracer.reset()
        for step in steps:
            raised = self._call(step, len(self.chain)) is None
            self.chain.append({**step, "raised": raised})
        self.kept += len(steps)
        if steps:
            self.budget.found()
        self.lines |= self.tracer.lines
        after = self.server.save()
        changed = self.server.restore(self.state) or after.files != self.state.files
        if not changed and steps:
            self.chain[-len(steps) :] = [{**step, "changes_state": False} for step in self.chain[-len(steps) :]]
        self.server.restore(after)
        self.state = after
        return changed

    def _visit(self, inputs: list[Step], *, may_change: bool) -> None:
        """Try inputs, and those that they lead to, from the current state. Doubtful ones come last."""
        waiting = deque((step, 0) for step in inputs if not step.get("unspecified"))
        doubtful = deque((step, 2) for step in inputs if step.get("unspecified"))
        tried: set[str] = set()
        followed: Counter[Goal] = Counter()
        while (waiting or doubtful) and self.trials < MAX_TRIALS:
            step, depth = (waiting or doubtful).popleft()
            if (key := fingerprint(step["arguments"])) in tried or not self.budget.allows(step["kind"]):
                continue
            tried.add(key)
            self.trials += 1
            trial = self._try(step)
            if may_change and (renamed := self._renamed(step)) is not step:
                waiting.appendleft((renamed, depth))
            if depth < 2 and self.derived < MAX_DERIVED:
                waiting.extendleft((derived, depth + 1) for derived in self._derive(step, trial, followed)[::-1])
            self.stateful |= trial.fair and trial.changes_state
            kept, may_keep = self.kept, may_change or not trial.changes_state
            if trial.fair and may_keep and self._consider(step, trial):
                followed.clear()
            if trial.text is not None:
                self.budget.note(step["kind"], found=self.kept > kept)

    def _renamed(self, step: Step) -> Step:
        arguments = self.unique_names.renamed(step["arguments"], self._earlier())
        return step if arguments is None else {**step, "arguments": arguments, "origin": "generated", "gives": []}

    def _derive(self, step: Step, trial: Trial, followed: Counter[Goal]) -> list[Step]:
        found: dict[str, Step] = {}
        for site, left, right in trial.pairs:
            # A comparison with something new is worth following, and the same one over again is not.
            against = (*site, right if isinstance(right, (str, int, float)) else None)
            constant = (*site, "left", left if isinstance(left, (str, int, float)) else None)
            if followed[site] >= 12 or (followed[site] >= 2 and (followed[against] or followed[constant])):
                continue
            followed.update([site, against, constant])
            for trail, value in edits_towards(step["arguments"], left, right):
                if leads_outside(value):
                    continue
                new = self.server.bindings.recorded(value)
                arguments = replaced(step["arguments"], trail, new) if trail else {**step["arguments"], **new}
                found[fingerprint(arguments)] = {
                    **step,
                    "arguments": arguments,
                    "kind": "boundary" if trail else "span",
                }
        chosen = list(found.values())[:48]
        self.derived += len(chosen)
        return chosen

    def _consider(self, step: Step, trial: Trial, *, spread: bool = False) -> bool:
        """Keep an input if it is worth its time, and say whether that changed the state."""
        if self.generated >= MAX_GENERATED_STEPS and trial.branches <= self.reached:
            return False
        large = len(trial.text or "") > LARGE_RESULT
        if self.slept + trial.slept > MAX_SLEEP or (large and self.large >= MAX_LARGE_RESULTS):
            return False
        if (
            self.kinds[step["kind"]] >= (MAX_PAIRS if step["kind"] == "span" else _MAX_OF_A_KIND)
            and step["kind"] in EACH_COUNTS
        ):
            step = {**step, "kind": "boundary"}  # from here on, it must show something
        episode = [step if trial.changes_state else {**step, "gives": []}]
        if trial.changes_memory:
            episode += self._witnesses(episode[0])
            self.telling |= {one["tool"] for one in episode[1:] if not self._try(one).changes_state}
        elif not trial.branches <= self.reached:  # a candidate may change its memory before it refuses
            episode += [one for one in self._observers(step["arguments"]) if one["tool"] in self.telling][:1]
        if not self._gains(step, trial, episode) and not spread:
            return False
        self.generated += len(episode)
        self.large += large
        self.slept += trial.slept
        self.results[trial.outcome] += 1
        self.kinds[step["kind"]] += 1
        changed = self._commit(episode)
        if changed and (not self.budget.is_tight or self.repeated < 1):
            self.repeated += self.budget.is_tight
            self._repeat(step)
            self._replenish(step, trial)
            self._probe_limits()
        return changed

    def _repeat(self, step: Step) -> None:
        """A call that is refused the second time shows what the first one left behind."""
        if self.repeated < _MAX_REPEATED and (again := self._try(step)).fair and not again.changes_state:
            self.repeated += 1
            self._commit([{**step, "origin": "generated", "gives": []}])

    def _probe_limits(self) -> None:
        """A usual call may be refused in just this state, as at a quota, and the next change would pass it by."""
        for step in self.inputs[:USUAL]:
            if (trial := self._try(step)).fair and not trial.changes_state:
                self._consider(step, trial)

    def _gains(self, step: Step, trial: Trial, episode: list[Step]) -> bool:
        reached, reasons = trial.goals(step, self.parameters)
        killed = 0 if step.get("unspecified") or not trial.fair else self._kill(trial, episode)
        if reasons <= self.reached and not killed:
            return False
        self.reached |= reached
        self.last_gain = len(self.chain) + len(episode)
        return True

    def _kill(self, trial: Trial, episode: list[Step]) -> int:
        suspects = [mutant for mutant in self.mutants if mutant[0] in trial.lines and self.budget.allows(mutant)]
        if not suspects or self.server.requests > _MAX_REQUESTS:
            return 0
        expected = self._play(episode) if trial.changes_state else [trial.text, self.state.files, [trial.sent]]
        killed = []
        for mutant in suspects:
            self.server.use(mutant[1])
            if self._play(episode) != expected:
                killed.append(mutant)
            elif trial.text is not None:
                self.budget.note(mutant, found=False)
        self.server.use(self.original)
        if not killed or self._play(episode) != expected:  # the original does not even agree with itself
            return 0
        self.mutants = [mutant for mutant in self.mutants if mutant not in killed]
        return len(killed)

    def _observers(self, arguments: dict[str, Any]) -> list[Step]:
        """One workflow call of each other tool, about the same things as these arguments where it can be."""
        about = {trail[-1]: leaf for trail, leaf in leaves(arguments) if trail}
        found: dict[str, Step] = {}
        for step in [*self.workflow[::-1], *(other for other in self.others if other["kind"] == "invented")]:
            if step["tool"] != self.tool and not step["raised"]:
                shared = {name: about[name] for name in step["arguments"] if name in about}
                observer = {"tool": step["tool"], "arguments": {**step["arguments"], **shared}, "origin": "follow-up"}
                found.setdefault(step["tool"], observer)
        return list(found.values())

    def _witnesses(self, step: Step) -> list[Step]:
        """Calls whose results depend on what a step did in memory."""
        again = {"tool": self.tool, "arguments": step["arguments"], "origin": "follow-up"}
        passive: list[Step] = []
        active: list[Step] = []
        for observer in [*self._observers(step["arguments"])[:6], again]:
            before, after = self._try(observer), self._play([step, observer])[1]
            if after != before.text and not self.tracer.crashed and not self.tracer.fragile:
                (active if before.changes_state else passive).append(observer)
        return passive[:2] or active[:1]

    def _replenish(self, step: Step, trial: Trial) -> None:
        """If an input used up what it worked on, repeat the workflow's call that made that, or find another name."""
        if self._try(step).branches == trial.branches:
            return
        used = [leaf for _, leaf in leaves(step["arguments"])]
        for maker in self.workflow:
            if maker["tool"] != self.tool and any(link["value"] in used for link in maker["gives"]):
                self._commit([step] if self._try(step).fair else [])
                self._commit([{**maker, "origin": "follow-up"}])
                self.generated += 2
                return
        for maker in self.workflow if self.unique_names.renamed(step["arguments"], self._earlier()) is None else ():
            if maker["tool"] != self.tool and not maker["raised"] and self._restores(maker, step, trial):
                self._commit([{**maker, "origin": "follow-up"}])
                self.generated += 1
                return
        self._learn_name(step, trial)

    def _restores(self, maker: Step, step: Step, trial: Trial) -> bool:
        self.server.call(maker, len(self.chain))
        self.tracer.reset()
        self.server.call(step, len(self.chain) + 1)
        self.server.restore(self.state)
        return self.tracer.branches == trial.branches

    def _learn_name(self, step: Step, trial: Trial) -> None:
        """If a step that has been made cannot be made again, find the argument that must be new each time."""

        def works(arguments: dict[str, Any]) -> bool:
            again = self._try({**step, "arguments": arguments})
            return again.changes_state and again.branches == trial.branches

        if trial.changes_state and not works(step["arguments"]):
            self.unique_names.learn(step["arguments"], self._earlier(), works)

    def _earlier(self) -> list[dict[str, Any]]:
        return [step["arguments"] for step in self.chain if step["tool"] == self.tool]
