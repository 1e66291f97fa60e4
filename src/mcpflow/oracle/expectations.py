"""Run the original on a tool's scenarios, several times, and write down what its candidates must do in them."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from attrs import evolve, frozen

from mcpflow.differential.decode import read_content
from mcpflow.differential.learn import Cause, Rerun, learn
from mcpflow.differential.play import play
from mcpflow.differential.scenario import Observation, Scenario
from mcpflow.differential.tokens import tokens
from mcpflow.errors import DatasetError
from mcpflow.inputs.spec import Topic
from mcpflow.oracle.baseline import Baseline
from mcpflow.oracle.contracts import ContractBuilder
from mcpflow.oracle.original import Original
from mcpflow.oracle.perturb import perturbed_sources
from mcpflow.oracle.replay import DAY, noon_today
from mcpflow.oracle.selection import SelectedScenarios
from mcpflow.portable.links import Bindings
from mcpflow.wire.server import Conditions, ServerStartError
from mcpflow.wire.steps import Step

_LATER = 3600 + 23 * 60 + 17.31
_ANOTHER_DATE = 403 * DAY + 5 * 3600
_CHANCE_RUNS = 4
_TELLS_TIME = re.compile(r"\b(now|utcnow|today|time|time_ns|strftime|localtime|gmtime|ctime)\(")
_UNSET_CLOCK = re.compile(r"'now'|CURRENT_(DATE|TIME)|st_[mc]time|get[mc]time")
_DRAWS = re.compile(r"(import|from) (\w+, )*(random|secrets|faker)\b|\.random\b")
_PYTHON_ERROR = re.compile(r"^Error \w+ tool \S+ ?")


@frozen(kw_only=True)
class Expectations:
    scenarios: tuple[Scenario, ...]
    limit: str = ""
    """Why the inputs are fewer or blinder than usual."""
    obstacle: str = ""
    """Where no call of the original works: how a likely one ends."""
    day: float | None = None
    """Noon of the one day that these hold for, where the date matters."""

    def calls_of(self, tool: str) -> list[tuple[Step, Observation]]:
        """The judged calls of one tool, each with what the original does."""
        pairs = (pair for one in self.scenarios for pair in zip(one.steps, one.expected, strict=True))
        return [(step, expected) for step, expected in pairs if step.tool == tool]


def record_expectations(
    baseline: Baseline, original: Original, replay: Scenario, selected: SelectedScenarios, builder: ContractBuilder
) -> Expectations:
    try:
        scenarios = [
            _record(baseline, original, evolve(replay, steps=steps), selected.guided)
            if baseline.may_repeat(step.tool for step in steps)
            else _without_repeating(baseline, original, replay)
            for steps in selected.scenarios
            if steps
        ]
    except ServerStartError as problem:
        where = baseline.project.root
        raise DatasetError(f"{where}: the untouched server does not always start ({problem.reason}).") from None
    dated = any(scenario.contract.dated for scenario in scenarios) or _UNSET_CLOCK.search(original.code)
    found = Expectations(
        scenarios=tuple(map(builder.completed, scenarios)),
        limit=selected.limit,
        day=noon_today() if dated or replay.setup.conditions.clock is None else None,
    )
    never_works = all(seen.failure for _, seen in found.calls_of(original.tool.name))
    if never_works and selected.likeliest and not replay.setup.needs_runner:
        with play(baseline.server, evolve(replay, steps=selected.likeliest), effects=False) as run:
            return evolve(found, obstacle=next(iter(run)).failure)
    return found


def _record(baseline: Baseline, original: Original, scenario: Scenario, guided: bool) -> Scenario:
    # An input that is not judged is not sent either: a candidate that accepts it would be in another state afterwards.
    scenario = evolve(scenario, steps=tuple(step for step in scenario.steps if not step.crashes_original))
    steps, usual = scenario.steps, scenario.setup.conditions

    def run(conditions: Conditions, changes: Mapping[str, bytes]) -> tuple[Observation, ...]:
        setup = evolve(scenario.setup, conditions=conditions)
        with play(baseline.server.changed(changes), evolve(scenario, setup=setup)) as played:
            return tuple(played)

    first = run(usual, {})
    fair = [step for step, seen in zip(steps, first, strict=True) if not _is_unfit(original, step, seen, guided)]
    if len(fair) < len(steps):
        return _record(baseline, original, evolve(scenario, steps=tuple(fair)), guided)
    reruns = []
    for cause, conditions, changes in _other_conditions(original, usual, baseline.config.sandbox.network):
        shift = (conditions.clock or 0) - (usual.clock or 0)
        with suppress(ServerStartError):  # a server may refuse to start on another date
            reruns.append(Rerun(cause, run(conditions, changes), shift))
    contract = learn([step.tool for step in steps], first, reruns, usual.clock, original.project_text)
    return evolve(scenario, expected=first, contract=contract)


def _without_repeating(baseline: Baseline, original: Original, replay: Scenario) -> Scenario:
    """The workflow's scenario from the two runs that every tool shares: the replay, held against the baseline."""
    portable = Bindings(baseline.root).portable

    def compared(files: Mapping[str, Any]) -> dict[str, Any]:
        return {path: content for path, content in files.items() if not re.search(replay.ignored_files, path)}

    first = [evolve(seen, files=compared(seen.files)) for seen in replay.expected]
    other = [
        seen if call.is_error else evolve(seen, value=portable(call.data))
        for seen, call in zip(first, baseline.outcome.calls, strict=True)
    ]
    # The baseline's files were seen only at its end, so they are compared there, and what varies is free in each call.
    at_the_end = {path: content for seen in first for path, content in seen.files.items()}
    in_the_baseline = portable(
        {path: read_content(path, data) for path, data in compared(baseline.changed_files).items()}
    )
    ends = [Observation(files=files, real_time=first[-1].real_time) for files in (at_the_end, in_the_baseline)]
    tools = [*(step.tool for step in replay.steps), ""]
    learned = learn(tools, [*first, ends[0]], [Rerun("chance", [*other, ends[1]])], None, original.project_text)
    clauses = tuple(evolve(one, calls=None) if len(first) in (one.calls or ()) else one for one in learned.clauses)
    return evolve(replay, expected=tuple(first), contract=evolve(learned, clauses=clauses))


def _other_conditions(
    original: Original, usual: Conditions, network: bool
) -> Iterator[tuple[Cause, Conditions, dict[str, bytes]]]:
    """Each run has a folder of its own, too."""
    seed, clock = usual.random_seed or 0, usual.clock
    later = evolve(usual, random_seed=seed + 1000, clock=clock and clock + _LATER)
    yield "rerun", later, perturbed_sources(original.project)
    if clock is not None and _TELLS_TIME.search(original.code):
        yield "date", evolve(usual, clock=clock + _ANOTHER_DATE), {}
    if _returns_a_set(original):
        yield "rerun", evolve(usual, hash_seed=1), {}
    if network or _DRAWS.search(original.code):
        for number in range(2, 2 + (1 if network else _CHANCE_RUNS)):
            yield "chance", evolve(usual, random_seed=seed + 1000 * number), {}


def _returns_a_set(original: Original) -> bool:
    """A set that a library turns into a list is out of reach of `perturb`, and needs another hash seed."""
    return "uniqueItems" in json.dumps(original.tool.output_schema) or original.hands_on_a_set()


def _is_unfit(original: Original, step: Step, seen: Observation, guided: bool) -> bool:
    """Whether an added input hangs the original, ends its server, or crashes it by accident."""
    if seen.failure and not seen.refused:
        return step.origin != "workflow"
    # The search has already told accidents from refusals, for the errors that it saw.
    return not (guided and step.raised) and _is_accident(original, step, seen)


def _is_accident(original: Original, step: Step, seen: Observation) -> bool:
    """Seen from outside, an error is deliberate if its words are written in the project."""
    if not seen.failure or step.origin != "generated":
        return False
    words = [word for word in tokens(_PYTHON_ERROR.sub("", seen.failure)) if word.isalpha()]
    if not words:  # the server masks its errors, so the docstring has to decide
        return not original.spec.mentions(Topic.BAD_INPUT)
    written = " ".join(tokens(original.code))
    return not any(" ".join(words[start : start + 3]) in written for start in range(len(words) - 2))
