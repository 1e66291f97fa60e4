"""Find out how the workflow's calls can be made again, without its runner if possible."""

import re
import time
from collections.abc import Iterator, Sequence
from typing import Any

from attrs import evolve, frozen

from mcpflow.differential.decode import SCRATCH
from mcpflow.differential.play import NO_FILES, USUAL_FILES, Observation, Setting, play
from mcpflow.differential.refusals import is_error_result
from mcpflow.errors import DatasetError
from mcpflow.oracle.baseline import Baseline
from mcpflow.portable.links import Bindings, names_an_id
from mcpflow.portable.values import decoded, name_of, part_at
from mcpflow.wire.server import ServerStartError
from mcpflow.wire.steps import Step, recorded_steps

DAY = 86_400


@frozen(kw_only=True)
class Replay:
    setting: Setting
    steps: tuple[Step, ...]
    observations: tuple[Observation, ...]
    """What the original does when the steps are played in this setting."""


def replay_of(baseline: Baseline) -> Replay:
    return baseline.once("replay", lambda: _find(baseline))


def noon_today() -> float:
    """Pinning the clock to one time a day keeps verdicts from depending on the hour, and dates true."""
    return time.time() // DAY * DAY + DAY / 2


def _find(baseline: Baseline) -> Replay:
    steps = recorded_steps(baseline.outcome.calls, baseline.root, "workflow")
    portable = Bindings(baseline.root).portable
    recorded = [None if call.is_error else portable(call.data) for call in baseline.outcome.calls]
    # Outside services check the time of a request.
    for clock in (None,) if baseline.runtime.config.sandbox.network else (noon_today(), None):
        faithful = [
            replay
            for replay in _attempts(baseline, steps, clock)
            if all(map(_same_course, steps, recorded, replay.observations))
        ]
        if faithful:
            best = max(faithful, key=lambda replay: sum(map(_same_value, recorded, replay.observations)))
            return evolve(best, steps=tuple(map(_without_constant_links, steps, best.observations)))
    setting = Setting(hosted=True)
    with play(baseline, setting, steps, ignored_files=_ignored(baseline, steps)) as run:
        return Replay(setting=setting, steps=steps, observations=tuple(run))


def _attempts(baseline: Baseline, steps: Sequence[Step], clock: float | None) -> Iterator[Replay]:
    """A plain replay, then one with the files that the runner, and no call, has written."""
    replay, written = _attempt(baseline, steps, Setting(clock=clock))
    yield replay
    forms = {_without_codes(path) for path in written}
    files = {
        path: data
        for path, data in baseline.changed_files.items()
        if data is not None and _without_codes(path) not in forms and not re.search(USUAL_FILES, path)
    }
    if files and not baseline.runtime.config.sandbox.network:
        yield _attempt(baseline, steps, Setting(clock=clock, files=files))[0]


def _attempt(baseline: Baseline, steps: Sequence[Step], setting: Setting) -> tuple[Replay, list[str]]:
    try:
        with play(baseline, setting, steps, ignored_files=_ignored(baseline, steps)) as run:
            replay = Replay(setting=setting, steps=tuple(steps), observations=tuple(run))
            return replay, list(run.workspace.changed_files())
    except ServerStartError as problem:
        message = f"{baseline.project.root}: the untouched server started once, but not again ({problem.reason})."
        raise DatasetError(f"{message} Make its start repeatable.") from None


def _ignored(baseline: Baseline, steps: Sequence[Step]) -> str:
    """Where the calls are not made again, this run is the one that candidates are held to, with its files."""
    return NO_FILES if baseline.may_repeat(step.tool for step in steps) else SCRATCH


def _without_codes(path: str) -> str:
    return re.sub(r"[\da-f-]*\d[\da-f-]*", "0", path)


def _same_course(step: Step, recorded: Any, observation: Observation) -> bool:
    if step.raised or observation.refused:
        return step.raised and bool(observation.failure)
    return not observation.failure and _outline(recorded) == _outline(observation.value)


def _outline(value: Any) -> tuple[bool, bool]:
    value = decoded(value)
    return is_error_result(value), value in (None, [], {})


def _same_value(recorded: Any, observation: Observation) -> bool:
    return bool(recorded == observation.value)


def _without_constant_links(step: Step, observation: Observation) -> Step:
    """A value that came out the same needs no link, unless it is a counted id, which a repeated call moves on."""

    def matters(link: dict[str, Any]) -> bool:
        found, trail = part_at(observation.value, link["trail"]), link["trail"]
        same = found == link["value"] or (link["position"] >= 0 and link["value"] in str(found))
        return not same or (names_an_id(name_of(trail)) and not any(isinstance(key, int) for key in trail))

    return evolve(step, gives=tuple(filter(matters, step.gives)))
