"""How much of a wrong tool is right, on a scale where an answer that ignores its input gets nothing.

The share of calls that agree will not do: `return False` agrees with most calls of many a tool. So this is informedness
(Youden's J). Calls are grouped by what the original does, and each group weighs the same. One group's worth is taken
off, or more if one and the same answer of the candidate's earns more. A guess at random expects nothing as well.

It is worked out for whole calls, and for each place in a result, so that one wrong field does not cost everything.
"""

from collections import Counter, defaultdict
from collections.abc import Container, Hashable, Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

from mcpflow.differential.compare import CallComparison
from mcpflow.differential.contract import Matcher
from mcpflow.differential.scenario import Observation, Scenario, leaves_by_path
from mcpflow.portable.values import fingerprint

_REFUSED, _EFFECTS, _WHOLE = "(refused)", "(effects)", "(whole)"
_FOR_VARIETY = 0.04
"""The part that is earned by merely answering different inputs differently."""

Facts = dict[str, Hashable]
"""What a call did, by place."""


class _Answer(NamedTuple):
    expected: tuple[Facts, Facts]
    """As they are, and with an argument's name for a value that only repeats it."""
    actual: tuple[Facts, Facts]
    wrong: frozenset[str]


def credit(tool: str, runs: Sequence[tuple[Scenario, Sequence[CallComparison]]], shown: Container[str]) -> float:
    """From 0 to 1. `shown` has the fingerprints of the inputs that a prompt gives away, which earn nothing."""
    found = [one for scenario, calls in runs for one in _answers(tool, scenario, calls)]
    answers = [answer for arguments, answer in found if arguments not in shown] or [answer for _, answer in found]
    places = dict.fromkeys(place for answer in answers for place in answer.expected[0])
    scores = {place: score for place in places if (score := _at(place, answers)) is not None}
    whole = scores.pop(_WHOLE, 0.0)
    share = (whole + fmean(scores.values())) / 2 if scores else whole
    wanted, given = (
        (len({facts[0][_WHOLE] for facts in side}) for side in zip(*(one[:2] for one in answers), strict=True))
        if answers
        else (0, 0)
    )
    variety = min(1.0, (given - 1) / (wanted - 1)) if wanted > 1 else 0.0
    # Squared, since a few calls can agree by luck.
    return round((1 - _FOR_VARIETY) * share**2 + _FOR_VARIETY * variety, 4)


def _answers(tool: str, scenario: Scenario, calls: Sequence[CallComparison]) -> Iterator[tuple[str, _Answer]]:
    """The calls of other tools that follow a change show it, and so count as its effects."""
    steps = scenario.steps
    own = [index for index, step in enumerate(steps) if step.tool == tool]
    for index, following in zip(own, [*own[1:], len(steps)], strict=False):
        step, seen = steps[index], scenario.expected[index]
        actual = calls[index].actual if index < len(calls) else Observation(failure="not made")
        differences = calls[index].differences if index < len(calls) else ()
        wrong = {_EFFECTS if one.file or not one.path.startswith(tool) else one.path for one in differences}
        wrong |= {tool} if index >= len(calls) else set()
        witnessed = step.changes_state and following > index + 1 and steps[index + 1].origin == "follow-up"
        if step.changes_state and any(call.differences for call in calls[index + 1 : following]):
            wrong.add(_EFFECTS)
        memory = fingerprint(step.arguments) if witnessed else ""
        refuses = bool(seen.failure) or index in scenario.contract.refusals
        refused = (
            refuses if tool not in wrong else bool(actual.failure) or scenario.contract.error_forms.match(actual.value)
        )
        yield (
            fingerprint(step.arguments),
            _Answer(
                _facts(tool, scenario, index, seen, refuses, memory),
                _facts(tool, scenario, index, actual, refused, "" if _EFFECTS in wrong else memory),
                frozenset(wrong | ({_REFUSED} if refused != refuses or actual.crashed else set())),
            ),
        )


def _facts(
    tool: str, scenario: Scenario, index: int, seen: Observation, refused: bool, memory: str
) -> tuple[Facts, Facts]:
    contract = scenario.contract
    values = {} if refused else leaves_by_path(tool, seen, contract.fresh)
    plain: Facts = {
        path: fingerprint(leaves)
        for path, leaves in values.items()
        if not any(contract.clause(one, path, index) for one in (Matcher.ANY_OF_TYPE, Matcher.NOW, Matcher.IGNORED))
    }
    plain |= {_REFUSED: refused, _EFFECTS: hash(fingerprint([seen.files, seen.writes, seen.prompts, memory]))}
    sent = leaves_by_path("", Observation(value=seen.arguments), contract.fresh)
    inputs: dict[Hashable, str] = {fingerprint(leaves): path for path, leaves in reversed(sent.items())}
    echoed: Facts = {place: ("echo", inputs[fact]) if fact in inputs else fact for place, fact in plain.items()}
    return plain | {_WHOLE: frozenset(plain.items())}, echoed | {_WHOLE: frozenset(echoed.items())}


def _at(place: str, answers: Sequence[_Answer]) -> float | None:
    """None where the original always gives the same there, or only repeats an argument."""

    def is_right(answer: _Answer) -> bool:
        if place in (_WHOLE, _REFUSED, _EFFECTS):
            return not answer.wrong if place == _WHOLE else place not in answer.wrong
        return not any(place == path or place.startswith((f"{path}.", f"{path}[")) for path in answer.wrong)

    counted = [one for one in answers if place in (_WHOLE, _REFUSED) or not one.expected[0][_REFUSED]]
    scores = [
        _informedness([(one.expected[way].get(place), one.actual[way].get(place), is_right(one)) for one in counted])
        for way in (0, 1)
    ]
    return None if None in scores else min(score for score in scores if score is not None)


def _informedness(items: Sequence[tuple[Hashable, Hashable, bool]]) -> float | None:
    """Each item is what was expected, what was given, and whether that was right."""
    sizes = Counter(expected for expected, _, _ in items)
    if len(sizes) < 2:
        return None
    earned: dict[Hashable, float] = defaultdict(float)
    for expected, given, right in items:
        earned[given] += right / sizes[expected]
    return max(0.0, sum(earned.values()) - max(1.0, *earned.values())) / (len(sizes) - 1)
