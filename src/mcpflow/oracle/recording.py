"""Run the original on a scenario, several times, and write down what it does and what varies."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from attrs import evolve

from mcpflow.differential.contract import Contract
from mcpflow.differential.decode import read_content
from mcpflow.differential.learn import Cause, Rerun, learn
from mcpflow.differential.play import play
from mcpflow.differential.scenario import Observation, Scenario
from mcpflow.differential.tokens import tokens
from mcpflow.inputs.spec import Topic
from mcpflow.oracle.baseline import Baseline
from mcpflow.oracle.literals import Literals
from mcpflow.oracle.original import Original
from mcpflow.oracle.perturb import padded_source, perturbed_sources
from mcpflow.oracle.replay import DAY, DRAWS, TELLS_TIME
from mcpflow.oracle.requests import reshapes_a_url
from mcpflow.portable.links import Bindings
from mcpflow.portable.values import leaves
from mcpflow.wire.server import Conditions, ServerStartError
from mcpflow.wire.steps import Step

_LATER = 3600 + 23 * 60 + 17.31
ANOTHER_DATE = 403 * DAY + 5 * 3600
_CHANCE_RUNS = 4
_PYTHON_ERROR = re.compile(r"^Error \w+ tool \S+ ?")


class Recorder:
    def __init__(self, baseline: Baseline, original: Original, literals: Literals) -> None:
        self._baseline = baseline
        self.original = original
        self._literals = literals

    def run(
        self, scenario: Scenario, changes: Mapping[str, bytes] | None = None, conditions: Conditions | None = None
    ) -> tuple[Observation, ...]:
        setup = evolve(scenario.setup, conditions=conditions or scenario.setup.conditions)
        with play(self._baseline.server.changed(changes or {}), evolve(scenario, setup=setup)) as played:
            return tuple(played)

    def once(self, scenario: Scenario, *, guided: bool = False) -> Scenario:
        """The scenario with one run of the original, and without the inputs that it cannot take."""
        # An input that is not judged is not sent either: a candidate that accepts it would then be in another state.
        steps = tuple(step for step in scenario.steps if not step.crashes_original)
        while True:
            first = self.run(evolve(scenario, steps=steps))
            fair = tuple(
                step
                for step, seen in zip(steps, first, strict=True)
                if not _is_unfit(self.original, step, seen, guided)
            )
            if fair == steps:
                return evolve(scenario, steps=steps, expected=first, contract=Contract())
            steps = fair

    def with_reruns(self, scenario: Scenario, at_most: int | None = None) -> Scenario:
        """Add, to what `once` gave, the contract that further runs teach."""
        original, usual, reruns = self.original, scenario.setup.conditions, []
        others = list(_other_conditions(original, usual, self._baseline.config.sandbox.network))
        texts = (
            leaf
            for seen in scenario.expected
            for _, leaf in leaves([seen.value, list(seen.files.values()), seen.writes])
        )
        worded = (text for text in set(texts) if isinstance(text, str) and self._literals.is_worded(text))
        sentences = {template for text in worded for template in self._literals.wording.read(text).templates}
        if not self._baseline.config.sandbox.network and (padded := padded_source(original, sentences)):
            others.append(("wording", usual, padded))
        for cause, conditions, changes in others[:at_most]:
            shift = (conditions.clock or 0) - (usual.clock or 0)
            with suppress(ServerStartError):  # a server may refuse to start on another date
                reruns.append(Rerun(cause, self.run(scenario, changes, conditions), shift))
        tools = [step.tool for step in scenario.steps]
        return evolve(scenario, contract=learn(tools, scenario.expected, reruns, usual.clock, original.project_text))


def without_repeating(baseline: Baseline, original: Original, replay: Scenario) -> Scenario:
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
    if clock is not None and TELLS_TIME.search(original.code):
        yield "date", evolve(usual, clock=clock + ANOTHER_DATE), {}
    if _returns_a_set(original):
        yield "rerun", evolve(usual, hash_seed=1), {}
    if network or DRAWS.search(original.code):
        for number in range(2, 2 + (1 if network else _CHANCE_RUNS)):
            yield "chance", evolve(usual, random_seed=seed + 1000 * number), {}


def _returns_a_set(original: Original) -> bool:
    """A set that a library turns into a list is out of reach of `perturb`, and needs another hash seed."""
    return "uniqueItems" in json.dumps(original.tool.output_schema) or original.hands_on_a_set()


def _is_unfit(original: Original, step: Step, seen: Observation, guided: bool) -> bool:
    """Whether an added input hangs the original, ends its server, or crashes it by accident."""
    if seen.failure and not seen.refused:
        return step.origin != "workflow"
    if reshapes_a_url(step, seen):
        return True
    # The search has already told accidents from refusals, for the errors that it saw.
    return not (guided and step.raised) and _is_accident(original, step, seen)


def _is_accident(original: Original, step: Step, seen: Observation) -> bool:
    """Seen from outside, an error is deliberate if its words are written in the project."""
    if not seen.failure or step.origin != "generated" or step.kind == "breach" or seen.on_purpose:
        return False
    words = [word for word in tokens(_PYTHON_ERROR.sub("", seen.failure)) if word.isalpha()]
    if not words:  # the server masks its errors, so the docstring has to decide
        return not original.spec.mentions(Topic.BAD_INPUT)
    written = " ".join(tokens(original.code))
    return not any(" ".join(words[start : start + 3]) in written for start in range(len(words) - 2))
