"""Work out, once for each tool, which calls its candidates get and what they must do in them."""

import hashlib
import json
import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from attrs import evolve, frozen
from cattrs import BaseValidationError
from cattrs.preconf.json import JsonConverter, make_converter

from mcpflow.datasets.records import Tool
from mcpflow.differential.compare import Scenario
from mcpflow.differential.decode import read_content
from mcpflow.differential.learn import Cause, Rerun, learn
from mcpflow.differential.play import Observation, Setting, play, usual_conditions
from mcpflow.differential.tokens import tokens
from mcpflow.differential.values import Rules
from mcpflow.differential.wording import Wording
from mcpflow.errors import DatasetError, StorageError
from mcpflow.locations import cache_dir
from mcpflow.oracle.baseline import Baseline
from mcpflow.oracle.dataset_cases import CASES
from mcpflow.oracle.literals import Literals
from mcpflow.oracle.original import Original, original_of
from mcpflow.oracle.overrides import overrides_of
from mcpflow.oracle.perturb import perturbed_sources
from mcpflow.oracle.replay import DAY, Replay, noon_today, replay_of
from mcpflow.oracle.selection import ignored_files, select_scenarios
from mcpflow.portable.links import Bindings
from mcpflow.textfiles import write_atomically
from mcpflow.wire.server import Conditions, ServerStartError
from mcpflow.wire.steps import Step

logger = logging.getLogger("mcpflow")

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
    runner_files: dict[str, bytes]
    hosted: bool
    clock: float | None

    @property
    def setting(self) -> Setting:
        return Setting(files=self.runner_files, hosted=self.hosted, clock=self.clock)

    def calls_of(self, tool: str) -> list[tuple[Step, Observation]]:
        """The judged calls of one tool, each with what the original does."""
        pairs = (pair for one in self.scenarios for pair in zip(one.steps, one.expected, strict=True))
        return [(step, expected) for step, expected in pairs if step.tool == tool]


def expectations_of(baseline: Baseline, tool: Tool) -> Expectations:
    return baseline.once(("expectations", tool.name), lambda: _cached(original_of(baseline, tool)))


def rules_of(baseline: Baseline, tool: Tool) -> Rules:
    def make() -> Rules:
        original = original_of(baseline, tool)
        literals = Literals(original)
        return Rules(original, literals, Wording(original, literals), overrides_of(baseline))

    return baseline.once(("rules", tool.name), make)


def _cached(original: Original) -> Expectations:
    sandbox = original.baseline.runtime.config.sandbox
    # What a tool does with a secret or the network is not the dataset's alone, and must not be written down.
    if sandbox.env or sandbox.network:
        return _prepare(original)
    path = cache_dir("oracle") / f"{_key(original)}.json"
    with suppress(OSError, ValueError, TypeError, RecursionError, BaseValidationError):
        kept = _converter().loads(path.read_bytes(), Expectations)
        if kept.day in (None, noon_today()):
            return kept
    expectations = _prepare(original)
    try:
        write_atomically(path, _converter().dumps(expectations))
    except StorageError as problem:
        logger.debug("The inputs were not cached: %s", problem)
    return expectations


@cache
def _converter() -> JsonConverter:
    return make_converter()


def _key(original: Original) -> str:
    runtime = original.baseline.runtime
    config = runtime.config
    settings = [config.seed, config.sandbox.mode, config.sandbox.memory_mb, config.e2e_config.execution_timeout]
    # A plugin's rules decide which of the dataset's cases the original passes.
    plugins = original.baseline.plugins
    rules = plugins.offers("rules").values() if CASES in runtime.project.files else ()
    code = [code_digest(), sorted({plugins.version_of(offer.plugin) for offer in rules})]
    parts = [runtime.project.digest, runtime.key, original.tool.name, settings, code]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:40]


@cache
def code_digest() -> str:
    """Of all of mcpflow: the sandbox, the cases and the inputs each shape what is expected."""
    return hashlib.sha256(b"".join(map(Path.read_bytes, sorted(Path(__file__).parents[1].rglob("*.py"))))).hexdigest()


def _prepare(original: Original) -> Expectations:
    baseline = original.baseline
    logger.info("%s: choosing inputs for %s", baseline.project.workflow_id, original.tool.name)
    replay = replay_of(baseline)
    choice = select_scenarios(original, replay)
    try:
        scenarios = tuple(
            _record(original, replay.setting, steps, choice.guided)
            if baseline.may_repeat(step.tool for step in steps)
            else _without_repeating(original, replay)
            for steps in choice.scenarios
            if steps
        )
    except ServerStartError as problem:
        where = baseline.project.root
        raise DatasetError(f"{where}: the untouched server does not always start ({problem.reason}).") from None
    dated = any(scenario.variation.dated for scenario in scenarios) or _UNSET_CLOCK.search(original.code)
    return Expectations(
        scenarios=scenarios,
        limit=choice.limit,
        obstacle=_obstacle(original, replay.setting, scenarios, choice.likeliest),
        day=noon_today() if dated or replay.setting.clock is None else None,
        runner_files=dict(replay.setting.files),
        hosted=replay.setting.hosted,
        clock=replay.setting.clock,
    )


def _obstacle(original: Original, setting: Setting, scenarios: Sequence[Scenario], steps: Sequence[Step]) -> str:
    seen = (pair for one in scenarios for pair in zip(one.steps, one.expected, strict=True))
    if not steps or setting.hosted or any(step.tool == original.tool.name and not one.failure for step, one in seen):
        return ""
    with play(original.baseline, setting, steps) as run:
        return next(iter(run)).failure


def _record(original: Original, setting: Setting, steps: Sequence[Step], guided: bool) -> Scenario:
    baseline = original.baseline

    def run(conditions: Conditions, changes: Mapping[str, bytes] | None = None) -> tuple[Observation, ...]:
        ignored = ignored_files(original)
        with play(baseline, setting, steps, changes, conditions=conditions, ignored_files=ignored) as played:
            return tuple(played)

    usual = usual_conditions(baseline, setting)
    # An input that is not judged is not sent either: a candidate that accepts it would be in another state afterwards.
    steps = [step for step in steps if not step.crashes_original]
    first = run(usual)
    fair = [step for step, seen in zip(steps, first, strict=True) if not _is_unfit(original, step, seen, guided)]
    if len(fair) < len(steps):
        return _record(original, setting, fair, guided)
    reruns = []
    for cause, conditions, changes in _other_conditions(original, usual):
        shift = (conditions.clock or 0) - (usual.clock or 0)
        with suppress(ServerStartError):  # a server may refuse to start on another date
            reruns.append(Rerun(cause, run(conditions, changes), shift))
    variation = learn([step.tool for step in steps], first, reruns, setting.clock, original.everything)
    return Scenario(steps=tuple(steps), expected=first, variation=variation)


def _without_repeating(original: Original, replay: Replay) -> Scenario:
    """The workflow's scenario from the two runs that every tool shares: the replay, held against the baseline."""
    baseline, ignored = original.baseline, re.compile(ignored_files(original))
    portable = Bindings(baseline.root).portable

    def compared(files: Mapping[str, Any]) -> dict[str, Any]:
        return {path: content for path, content in files.items() if not ignored.search(path)}

    first = [evolve(seen, files=compared(seen.files)) for seen in replay.observations]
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
    variation = learn(tools, [*first, ends[0]], [Rerun("chance", [*other, ends[1]])], None, original.everything)
    in_files = variation.marks.pop()
    for marks in variation.marks:
        marks.add(in_files)
    return Scenario(steps=replay.steps, expected=tuple(first), variation=variation)


def _other_conditions(original: Original, usual: Conditions) -> Iterator[tuple[Cause, Conditions, dict[str, bytes]]]:
    """Each run has a folder of its own, too."""
    seed, clock = usual.random_seed or 0, usual.clock
    network = original.baseline.runtime.config.sandbox.network
    yield (
        "rerun",
        evolve(usual, random_seed=seed + 1000, clock=clock and clock + _LATER),
        perturbed_sources(original.baseline),
    )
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
        return not original.says("raise|error")
    written = " ".join(tokens(original.code))
    return not any(" ".join(words[start : start + 3]) in written for start in range(len(words) - 2))
