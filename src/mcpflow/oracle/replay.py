"""Find out how the workflow's calls can be made again, without its runner if possible."""

import re
import time
from collections.abc import Iterator
from typing import Any

from attrs import evolve

from mcpflow.datasets.records import RUNNER
from mcpflow.differential.decode import LOGS, SCRATCH
from mcpflow.differential.play import play
from mcpflow.differential.refusals import USUAL_ERROR_FORMS
from mcpflow.differential.scenario import Observation, Scenario
from mcpflow.errors import DatasetError
from mcpflow.oracle.baseline import Baseline
from mcpflow.portable.links import Bindings, names_an_id
from mcpflow.portable.values import decoded, name_of, part_at
from mcpflow.servers.sandboxed import Rehearsal
from mcpflow.source.modules import python_text
from mcpflow.wire.server import Conditions, ServerStartError, Setup
from mcpflow.wire.steps import Step, recorded_steps

DAY = 86_400

TELLS_TIME = re.compile(r"\b(now|utcnow|today|time|time_ns|strftime|localtime|gmtime|ctime)\(")
UNSET_CLOCK = re.compile(r"'now'|CURRENT_(DATE|TIME)|st_[mc]time|get[mc]time")
DRAWS = re.compile(r"(import|from) (\w+, )*(random|secrets|faker)\b|\.random\b")
_WRITES = re.compile(r"write|dump\(|copy|connect\(|(reset|seed|setup|prepare|init)\w*\(")


def noon_today() -> float:
    """For a project that needs the real date. Its verdicts at least do not depend on the hour."""
    return time.time() // DAY * DAY + DAY / 2


def find_replay(baseline: Baseline) -> Scenario:
    """The workflow's calls, with the simplest setup in which the original does what it did under its runner."""
    seed, run = baseline.config.seed, Rehearsal(baseline.outcome, baseline.root, baseline.changed_files)
    answers: dict[str, dict[str, Any]] = {}
    for call in baseline.outcome.calls[::-1]:
        answers.setdefault(call.tool, {}).update((method, answer) for method, answer in call.questions if answer)
    # Outside services check the time of a request.
    for clock in (None,) if baseline.config.sandbox.network else (baseline.fixed_day, noon_today(), None):
        conditions = Conditions(random_seed=seed, clock=clock, paced=clock is not None)
        if (recorded := _on_the_fixed_day(baseline, conditions) if clock == baseline.fixed_day else run) is None:
            continue
        steps, portable = (
            recorded_steps(recorded.outcome.calls, recorded.root, "workflow"),
            Bindings(recorded.root).portable,
        )
        values = [None if call.is_error else portable(call.data) for call in recorded.outcome.calls]
        attempts = _attempts(
            baseline, Scenario(steps=steps, setup=Setup(conditions=conditions, answers=answers)), recorded
        )
        if faithful := [replay for replay in attempts if all(map(_same_course, steps, values, replay.expected))]:
            best = max(faithful, key=lambda replay: sum(map(_same_value, values, replay.expected)))
            return evolve(best, steps=tuple(map(_without_constant_links, steps, best.expected)))
    setup = Setup(needs_runner=True, conditions=Conditions(random_seed=seed))
    return _attempt(baseline, Scenario(steps=recorded_steps(run.outcome.calls, run.root, "workflow"), setup=setup))[0]


def _on_the_fixed_day(baseline: Baseline, conditions: Conditions) -> Rehearsal | None:
    """The workflow's run on that day, unless it does less then, or the project has a clock that cannot be set."""
    project = baseline.project
    code = "\n".join(python_text(project.read(path) or b"") for path in project.files if path.endswith(".py"))
    if UNSET_CLOCK.search(code) or (TELLS_TIME.search(code) and "sqlite3" in code):  # a candidate may ask SQLite
        return None
    if not TELLS_TIME.search(code) and not DRAWS.search(code):
        return Rehearsal(baseline.outcome, baseline.root, baseline.changed_files)
    run = baseline.server.rehearse(conditions)
    worked, before = ({call.tool for call in one.calls if not call.is_error} for one in (run.outcome, baseline.outcome))
    return run if run.outcome.exit_status == 0 and worked >= before else None


def _attempts(baseline: Baseline, scenario: Scenario, recorded: Rehearsal) -> Iterator[Scenario]:
    """A plain replay; then with the files that only the runner wrote; then with those that it had written at first."""
    replay, written = _attempt(baseline, scenario)
    yield replay
    changed = {
        path: data
        for path, data in recorded.changed_files.items()
        if data is not None and not re.search(f"{SCRATCH}|{LOGS}", path) and not baseline.config.sandbox.network
    }
    forms = {_without_codes(path) for path in written}
    files = {path: data for path, data in changed.items() if _without_codes(path) not in forms}
    if files:
        yield _attempt(baseline, evolve(scenario, setup=evolve(scenario.setup, files=files)))[0]
    if changed and _WRITES.search(python_text(baseline.project.read(RUNNER) or b"")):
        early = baseline.server.rehearse(scenario.setup.conditions, until_first_call=True).changed_files
        prepared = files | {
            path: data for path, data in early.items() if data is not None and not re.search(f"{SCRATCH}|{LOGS}", path)
        }
        if prepared != files:
            yield _attempt(baseline, evolve(scenario, setup=evolve(scenario.setup, files=prepared)))[0]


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
