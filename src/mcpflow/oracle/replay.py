"""Find out how the workflow's calls can be made again, without its runner if possible."""

import re
import time
from collections.abc import Iterator
from typing import Any

from attrs import evolve

from mcpflow.differential.decode import LOGS, SCRATCH
from mcpflow.differential.play import play
from mcpflow.differential.refusals import USUAL_ERROR_FORMS
from mcpflow.differential.scenario import Observation, Scenario
from mcpflow.errors import DatasetError
from mcpflow.oracle.baseline import Baseline
from mcpflow.portable.links import Bindings, names_an_id
from mcpflow.portable.values import decoded, name_of, part_at
from mcpflow.wire.server import Conditions, ServerStartError, Setup
from mcpflow.wire.steps import Step, recorded_steps

DAY = 86_400


def noon_today() -> float:
    """Pinning the clock to one time a day keeps verdicts from depending on the hour, and dates true."""
    return time.time() // DAY * DAY + DAY / 2


def find_replay(baseline: Baseline) -> Scenario:
    """The workflow's calls, with the simplest setup in which the original does what it did under its runner."""
    steps = recorded_steps(baseline.outcome.calls, baseline.root, "workflow")
    portable = Bindings(baseline.root).portable
    recorded = [None if call.is_error else portable(call.data) for call in baseline.outcome.calls]
    seed = baseline.config.seed
    # Outside services check the time of a request.
    for clock in (None,) if baseline.config.sandbox.network else (noon_today(), None):
        setup = Setup(conditions=Conditions(random_seed=seed, clock=clock, paced=clock is not None))
        attempts = _attempts(baseline, Scenario(steps=steps, setup=setup))
        if faithful := [replay for replay in attempts if all(map(_same_course, steps, recorded, replay.expected))]:
            best = max(faithful, key=lambda replay: sum(map(_same_value, recorded, replay.expected)))
            return evolve(best, steps=tuple(map(_without_constant_links, steps, best.expected)))
    setup = Setup(needs_runner=True, conditions=Conditions(random_seed=seed))
    return _attempt(baseline, Scenario(steps=steps, setup=setup))[0]


def _attempts(baseline: Baseline, scenario: Scenario) -> Iterator[Scenario]:
    """A plain replay, then one with the files that the runner, and no call, has written."""
    replay, written = _attempt(baseline, scenario)
    yield replay
    forms = {_without_codes(path) for path in written}
    files = {
        path: data
        for path, data in baseline.changed_files.items()
        if data is not None and _without_codes(path) not in forms and not re.search(f"{SCRATCH}|{LOGS}", path)
    }
    if files and not baseline.config.sandbox.network:
        yield _attempt(baseline, evolve(scenario, setup=evolve(scenario.setup, files=files)))[0]


def _attempt(baseline: Baseline, scenario: Scenario) -> tuple[Scenario, list[str]]:
    """The scenario with what the original did, and the files that it wrote."""
    # Where the calls are not made again, this run is the one that candidates are held to, with its files.
    once_only = not baseline.may_repeat(step.tool for step in scenario.steps)
    try:
        with play(baseline.server, scenario, effects=once_only) as run:
            return evolve(scenario, expected=tuple(run)), [effect.key for effect in run.connection.effects()]
    except ServerStartError as problem:
        message = f"{baseline.project.root}: the untouched server started once, but not again ({problem.reason})."
        raise DatasetError(f"{message} Make its start repeatable.") from None


def _without_codes(path: str) -> str:
    return re.sub(r"[\da-f-]*\d[\da-f-]*", "0", path)


def _same_course(step: Step, recorded: Any, observation: Observation) -> bool:
    if step.raised or observation.refused:
        return step.raised and bool(observation.failure)
    return not observation.failure and _outline(recorded) == _outline(observation.value)


def _outline(value: Any) -> tuple[bool, bool]:
    value = decoded(value)
    return USUAL_ERROR_FORMS.match(value), value in (None, [], {})


def _same_value(recorded: Any, observation: Observation) -> bool:
    return bool(recorded == observation.value)


def _without_constant_links(step: Step, observation: Observation) -> Step:
    """A value that came out the same needs no link, unless it is a counted id, which a repeated call moves on."""

    def matters(link: dict[str, Any]) -> bool:
        found, trail = part_at(observation.value, link["trail"]), link["trail"]
        same = found == link["value"] or (link["position"] >= 0 and link["value"] in str(found))
        return not same or (names_an_id(name_of(trail)) and not any(isinstance(key, int) for key in trail))

    return evolve(step, gives=tuple(filter(matters, step.gives)))
