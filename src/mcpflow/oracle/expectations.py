"""All that a tool's candidates must do: the chosen scenarios, and some more that vary what an input cannot."""

import ast
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress

from attrs import asdict, evolve, frozen

from mcpflow.differential.compare import compare
from mcpflow.differential.contract import Matcher
from mcpflow.differential.play import play
from mcpflow.differential.scenario import Observation, Scenario
from mcpflow.errors import DatasetError
from mcpflow.inputs.data import varied_data
from mcpflow.inputs.spec import Topic
from mcpflow.oracle.baseline import Baseline
from mcpflow.oracle.bystanders import FEW
from mcpflow.oracle.contracts import ContractBuilder
from mcpflow.oracle.original import Original, data_files
from mcpflow.oracle.recording import ANOTHER_DATE, Recorder, without_repeating
from mcpflow.oracle.replay import DRAWS, TELLS_TIME, UNSET_CLOCK, noon_today
from mcpflow.oracle.selection import SelectedScenarios
from mcpflow.oracle.weaknesses import weak_evidence
from mcpflow.portable.values import fingerprint
from mcpflow.servers.trial import Trial
from mcpflow.wire.requests import Trouble
from mcpflow.wire.server import ServerStartError
from mcpflow.wire.steps import Step

_FEW = 8
_DRAWS = 60
_SMALL_RESULT = 3000


@frozen(kw_only=True)
class Expectations:
    scenarios: tuple[Scenario, ...]
    limit: str = ""
    """Why the inputs are fewer or blinder than usual."""
    weak_evidence: tuple[str, ...] = ()
    """Why a pass says less than usual."""
    obstacle: str = ""
    """Where no call of the original works: how a likely one ends."""
    day: float | None = None
    """Noon of the one day that these hold for, where the date matters."""
    pure: frozenset[str] = frozenset()
    """The tools that were never seen to change anything, where results depend on neither the time nor chance."""
    bystanders: frozenset[str] = frozenset()
    """The tools that no scenario calls, and that the original was seen to do without."""

    def calls_of(self, tool: str) -> list[tuple[Step, Observation]]:
        """The judged calls of one tool, each with what the original does."""
        pairs = (pair for one in self.scenarios for pair in zip(one.steps, one.expected, strict=True))
        return [(step, expected) for step, expected in pairs if step.tool == tool]


def record_expectations(
    baseline: Baseline, builder: ContractBuilder, replay: Scenario, selected: SelectedScenarios
) -> Expectations:
    original, recorder = builder.original, Recorder(baseline, builder.original, builder.literals)
    tool = original.tool.name
    try:
        scenarios = [
            recorder.with_reruns(recorder.once(evolve(replay, steps=steps), guided=selected.guided))
            if baseline.may_repeat(step.tool for step in steps)
            else without_repeating(baseline, original, replay)
            for steps in selected.scenarios
            if steps
        ]
        if not baseline.config.sandbox.network and not replay.setup.needs_runner:
            extras = [
                *_in_other_circumstances(recorder, baseline.fixed_day, scenarios[0]),
                *_many_draws(recorder, tool, scenarios[0]),
                *_with_trouble(recorder, scenarios[0]),
            ]
            scenarios += map(recorder.with_reruns, extras)
    except ServerStartError as problem:
        where = baseline.project.root
        raise DatasetError(f"{where}: the untouched server does not always start ({problem.reason}).") from None
    completed = builder.all_completed([scenario for scenario in scenarios if scenario.steps])
    clock = replay.setup.conditions.clock
    dated = clock != baseline.fixed_day and (
        any(one.contract.dated for one in scenarios) or UNSET_CLOCK.search(original.code)
    )
    found = Expectations(
        scenarios=tuple(completed), limit=selected.limit, day=noon_today() if dated or not clock else None
    )
    never_works = all(seen.failure for _, seen in found.calls_of(tool))
    if never_works and selected.likeliest and not replay.setup.needs_runner:
        return evolve(found, obstacle=recorder.run(evolve(replay, steps=selected.likeliest))[0].failure)
    return evolve(
        found,
        weak_evidence=(*selected.unreached, *weak_evidence(tool, completed)),
        pure=_pure(original, selected),
        bystanders=_bystanders(baseline, completed, selected),
    )


def _pure(original: Original, selected: SelectedScenarios) -> frozenset[str]:
    """The clock and the seed go by the number of a server's call, so they would differ on one that is used again."""
    if not selected.guided or TELLS_TIME.search(original.code) or DRAWS.search(original.code):
        return frozenset()
    steps = [step for one in selected.scenarios for step in one]
    changing = {step.tool for step in steps if step.changes_state} | (
        {original.tool.name} if selected.stateful else set()
    )
    return frozenset(step.tool for step in steps) - changing


def _bystanders(baseline: Baseline, scenarios: Sequence[Scenario], selected: SelectedScenarios) -> frozenset[str]:
    names = baseline.tools.keys() - {step.tool for one in scenarios for step in one.steps} - selected.needed
    if not selected.guided or len(names) < FEW:
        return frozenset()
    lean = baseline.server.changed({}, Trial(log=[], hung=set(), spared=tuple(names)))
    with suppress(ServerStartError), closing(lean):
        for scenario in scenarios:
            with play(lean, scenario) as run:
                if any(call.differences for call in compare(scenario, run, run.connection.initial)):
                    return frozenset()
        return frozenset(names)
    return frozenset()


def _in_other_circumstances(recorder: Recorder, day: float, main: Scenario) -> Iterator[Scenario]:
    """The workflow and a few inputs with other data, on another day and with other answers, as far as each matters."""
    original, setup = recorder.original, main.setup
    tool = original.tool.name
    own = [step for step in main.steps if step.tool == tool and step.origin != "workflow" and not step.raised]
    steps = [*(step for step in main.steps if step.origin == "workflow"), *own[:: max(1, len(own) // _FEW)][:_FEW]]
    while steps and steps[-1].tool != tool:
        steps.pop()
    usual = found = evolve(main, steps=tuple(evolve(step, origin="generated") for step in steps))
    data = {path: content for path, content in data_files(original.project).items() if path not in setup.files}
    options = [
        [
            (f"with {what} in {', '.join(files)}", evolve(setup, files={**setup.files, **files}))
            for what, files in varied_data(data)
        ]
    ]
    if main.contract.dated and setup.conditions.clock == day:
        later = evolve(setup.conditions, clock=day + ANOTHER_DATE)
        options.append([(f"on {time.strftime('%Y-%m-%d', time.gmtime(later.clock))}", evolve(setup, conditions=later))])
    if "elicitation/create" in setup.answers.get(tool, {}):
        declining = {**setup.answers, tool: {**setup.answers[tool], "elicitation/create": {"action": "decline"}}}
        options.append([("when the user declines", evolve(setup, answers=declining))])
    before = _own_results(recorder.run(usual), usual, tool) if steps and any(options) else None
    for alternatives in options if before else ():
        for note, other in alternatives:
            with suppress(ServerStartError):
                if _own_results(recorder.run(evolve(usual, setup=other)), usual, tool) != before:
                    changed = {
                        name: new for name, new in asdict(other, recurse=False).items() if new != getattr(setup, name)
                    }
                    found = evolve(found, setup=evolve(found.setup, **changed), note=f"{found.note} {note}".strip())
                    break
    if found.note:
        with suppress(ServerStartError):
            yield recorder.once(found)


def _with_trouble(recorder: Recorder, main: Scenario) -> Iterator[Scenario]:
    """A recording seldom shows a service misbehave. So it is made to, where the docstring says what then happens."""
    spec, tool = recorder.original.spec, recorder.original.tool.name
    pairs = zip(main.steps, main.expected, strict=True)
    own = [seen for step, seen in pairs if step.tool == tool and step.origin == "workflow" and seen.requests]
    kinds = {sent.kind for seen in own for sent in seen.requests}
    troubles: list[tuple[Trouble, str, bool]] = [
        ("down", "while the service answers 503", spec.mentions(Topic.SERVICE_ERRORS) and bool(kinds - {"write"})),
        ("read-only", "while writes get a 503", spec.mentions(Topic.SERVICE_ERRORS) and "write" in kinds),
        ("out of range", "with the model's figures far off", spec.mentions(Topic.CLAMPING) and "prompt" in kinds),
    ]
    steps = tuple(Step(tool=tool, arguments=seen.arguments, origin="generated") for seen in (own * 2)[:2])
    for trouble, note in (one[:2] for one in troubles if one[2]):
        setup = evolve(main.setup, conditions=evolve(main.setup.conditions, trouble=trouble))
        troubled = evolve(main, steps=steps, setup=setup, note=note)
        run = recorder.run(troubled)
        if not any(seen.crashed or (seen.failure and not seen.refused) for seen in run):
            yield evolve(troubled, expected=run)


def _own_results(run: Sequence[Observation], scenario: Scenario, tool: str) -> list[str]:
    """Without what looks like a random id, which would differ in any case."""
    own = (seen for step, seen in zip(scenario.steps, run, strict=True) if step.tool == tool)
    return [
        re.sub(
            r"(?i)(?=[\d-]*[a-f])[\da-f-]{6,}|\d\d:\d\d:[\d.]+",
            "",
            fingerprint([seen.value, seen.failure, seen.writes, seen.prompts]),
        )
        for seen in own
    ]


def _many_draws(recorder: Recorder, tool: str, main: Scenario) -> Iterator[Scenario]:
    """Where the tool's results are random, one call many times over, and another with other arguments."""
    free = (one for one in main.contract.clauses if one.matcher is Matcher.ANY_OF_TYPE and one.path.startswith(tool))
    calls = sorted({index for one in free for index in one.calls or () if main.steps[index].tool == tool})
    calls = [
        index
        for index in calls
        if not main.expected[index].failure and len(fingerprint(main.expected[index].value)) < _SMALL_RESULT
    ]
    if calls and DRAWS.search(recorder.original.code) and "sleep" not in ast.unparse(recorder.original.function):
        first = main.steps[calls[0]]
        others = [
            main.steps[index]
            for index in calls
            if main.steps[index].arguments != first.arguments and not main.steps[index].unspecified
        ]
        unlike = sorted(
            others, key=lambda step: -sum(first.arguments.get(name) != value for name, value in step.arguments.items())
        )
        repeats = [*[first] * _DRAWS, *unlike[:1] * (_DRAWS // 2)]
        before = [step for step in main.steps[: calls[0]] if step.changes_state or step.gives]
        yield recorder.once(
            evolve(main, steps=(*before, *(evolve(step, origin="generated", gives=()) for step in repeats)))
        )
