"""Hold a run of a scenario against the original's, call by call: first the outcome, then the result, then the files."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Any

from attrs import evolve, frozen

from mcpflow.differential.contract import Matcher, general, shape_of
from mcpflow.differential.differences import Comparison, Difference, Kind
from mcpflow.differential.fresh import CallContext
from mcpflow.differential.scenario import Observation, Scenario
from mcpflow.differential.totals import contradiction
from mcpflow.differential.values import Place, ValueComparer
from mcpflow.portable.values import decoded, leaves
from mcpflow.wire.call import json_or_text, show_value
from mcpflow.wire.steps import Step

MAX_DIFFERENCES = 20
"""For one call."""


@frozen(kw_only=True)
class CallComparison(Comparison):
    index: int
    step: Step
    expected: Observation
    actual: Observation


def compare(
    scenario: Scenario, run: Iterable[Observation], initial: Callable[[str], Any] = lambda _: None
) -> Iterator[CallComparison]:
    """One comparison for each call, as the run makes it. `initial` gives what a file held before any call."""
    comparer = _ScenarioComparer(scenario, initial)
    return (comparer.compare(index, actual) for index, actual in enumerate(run))


class _ScenarioComparer:
    def __init__(self, scenario: Scenario, initial: Callable[[str], Any]) -> None:
        self._scenario = scenario
        self._contract = scenario.contract
        self._initial = initial
        self._values = ValueComparer(scenario.contract)
        self._expected_files: dict[str, Any] = {}
        self._actual_files: dict[str, Any] = {}

    def compare(self, index: int, actual: Observation) -> CallComparison:
        step, expected = self._scenario.steps[index], self._scenario.expected[index]
        self._expected_files |= expected.files
        self._actual_files |= actual.files
        clock = self._scenario.setup.conditions.clock
        self._values.forgiven = []
        self._values.call = CallContext(
            index=index,
            inputs=[str(leaf) for _, leaf in leaves(expected.arguments)],
            columns=_columns(expected.arguments),
            expected_now=[*filter(None, [clock]), expected.real_time],
            actual_now=[*filter(None, [clock]), actual.real_time],
        )
        place = Place(step.tool)
        differences: tuple[Difference, ...] = ()
        if not self._fails_by_chance(expected, actual, place):
            found = chain(self._outcome(expected, actual, place), self._files(expected, actual))
            differences = tuple(islice(found, MAX_DIFFERENCES))
        forgiven = tuple(self._values.forgiven)
        return CallComparison(
            index=index, step=step, expected=expected, actual=actual, differences=differences, forgiven=forgiven
        )

    def _fails_by_chance(self, expected: Observation, actual: Observation, place: Place) -> bool:
        """Whether just one side raised, in a call where the original does so in some runs and not in others."""
        if expected.refused == actual.refused or (actual.failure and not actual.refused):
            return False
        clause = self._values.clause(Matcher.ANY_SHAPE, place)
        seen = {"error" if one.failure else shape_of(one.value) for one in (expected, actual)}
        fits = clause is not None and seen <= set(clause.options)
        return fits and self._values.forgives(Matcher.ANY_SHAPE, _shown(expected), _shown(actual), place)

    def _outcome(self, expected: Observation, actual: Observation, place: Place) -> Iterator[Difference]:
        wanted, given = _shown(expected), _shown(actual)
        if self._values.forgives(Matcher.NOT_JUDGED, wanted, given, place):
            return
        is_error = self._contract.error_forms.match
        if actual.failure and not actual.refused:
            yield Difference(Kind.NO_ANSWER, "", f"failed: {actual.failure}", wanted, given)
        elif expected.failure and actual.failure:
            yield from self._both_raised(expected, actual, place)
        elif (actual.failure or is_error(given)) and (clause := self._values.clause(Matcher.ANY_REFUSAL, place)):
            self._values.forgives(Matcher.ANY_REFUSAL, wanted, given, place)
            yield from self._shared_figures(decoded(wanted), decoded(given), clause.options, place)
        elif expected.failure:
            yield Difference(
                Kind.NOT_REFUSED, "", f"gave {show_value(decoded(given))}, expected an error", wanted, given
            )
        elif actual.failure:
            problem = f"raised {show_value(actual.failure)}, expected {show_value(decoded(wanted))}"
            yield Difference(Kind.REFUSED, "", problem, wanted, given)
        else:
            yield from self._results(*self._in_one_form(expected, actual, place), place)

    def _both_raised(self, expected: Observation, actual: Observation, place: Place) -> Iterator[Difference]:
        clause = self._values.clause(Matcher.ANY_MESSAGE, place)
        if clause and all(piece in actual.failure for piece in clause.options):
            self._values.forgives(Matcher.ANY_MESSAGE, _shown(expected), _shown(actual), place)
        elif clause or any(self._values.compare(expected.failure, actual.failure, place)):
            problem = f"raised {show_value(actual.failure)}, expected {show_value(expected.failure)}"
            yield Difference(Kind.WORDING, "", problem, _shown(expected), _shown(actual))

    def _shared_figures(self, wanted: Any, given: Any, keys: Iterable[str], place: Place) -> Iterator[Difference]:
        if isinstance(wanted, dict) and isinstance(given, dict):
            shared = [key for key in keys if type(given.get(key)) is type(wanted[key])]
            yield from self._values.compare(
                {key: wanted[key] for key in shared}, {key: given[key] for key in shared}, place
            )

    def _results(self, wanted: Any, given: Any, place: Place) -> Iterator[Difference]:
        differences = list(islice(self._values.compare(wanted, given, place), MAX_DIFFERENCES))
        is_error = self._contract.error_forms.match
        if differences and is_error(wanted) != is_error(given):
            problem = f"gave {show_value(decoded(given))}, expected {show_value(decoded(wanted))}"
            yield Difference(Kind.REFUSED if is_error(given) else Kind.NOT_REFUSED, "", problem, wanted, given)
            return
        yield from (evolve(one, where=one.where or "the result") for one in differences)
        if not differences and (found := contradiction(place.path, given, self._contract.totals)):
            total, stated, due = found
            where, column = (path.removeprefix(place.path).lstrip(".") for path in (total.place, total.column))
            yield Difference(
                Kind.VALUE, where, f"is {stated}, but the {total.measure} of {column} is {due}", due, stated
            )

    def _in_one_form(self, expected: Observation, actual: Observation, place: Place) -> tuple[Any, Any]:
        """The two values, in the same form where a client could not tell the forms apart."""
        wanted, given = expected.value, actual.value
        if expected.typed != actual.typed:
            wanted, given = (json_or_text(value) if isinstance(value, str) else value for value in (wanted, given))
            return (wanted, wanted) if wanted in (None, []) and given in (None, []) else (wanted, given)
        if isinstance(wanted, str) != isinstance(given, str) and self._values.clause(Matcher.JSON_AS_TEXT, place):
            return decoded(wanted), decoded(given)
        return wanted, given

    def _files(self, expected: Observation, actual: Observation) -> Iterator[Difference]:
        """Each file that either side has just changed must now hold the same on both."""
        if not expected.files and not actual.files:
            return
        wanted, given = self._expected_files, self._actual_files
        pairs = self._values.pair_keys(wanted, given, self._place)
        touched = [path for path in wanted if path in expected.files or pairs.get(path) in actual.files]
        for path in [*touched, *(path for path in actual.files if path not in pairs.values())]:
            other = pairs.get(path, path)
            ours = wanted[path] if path in wanted else self._initial(path)
            theirs = given[other] if other in given else self._initial(other)
            yield from (evolve(difference, file=path) for difference in self._file(path, ours, theirs))

    def _file(self, path: str, expected: Any, actual: Any) -> Iterator[Difference]:
        place, earlier = self._place(path), len(self._values.forgiven)
        if expected is not None and actual is not None:
            yield from (
                evolve(one, where=_in(path, one.where)) for one in self._values.compare(expected, actual, place)
            )
        elif expected != actual and not self._values.forgives(Matcher.IGNORED, expected, actual, place):
            if actual is None:
                yield Difference(Kind.MISSING_FILE, f"the file {path}", "is missing", expected, actual)
            else:
                yield Difference(Kind.EXTRA_FILE, f"the file {path}", "exists, expected no such file", expected, actual)
        forgiven = self._values.forgiven
        forgiven[earlier:] = [evolve(one, where=_in(path, one.where)) for one in forgiven[earlier:]]

    def _place(self, path: str) -> Place:
        return Place(f"{general(path, self._contract.fresh)}:")


def _in(path: str, where: str) -> str:
    return f"{where or 'the content'} in {path}"


def _columns(arguments: dict[str, Any]) -> list[list[str]]:
    columns = defaultdict(list)
    for trail, leaf in leaves(arguments):
        if isinstance(leaf, str) and any(isinstance(key, int) for key in trail):
            columns[tuple(key for key in trail if isinstance(key, str))].append(leaf)
    return list(columns.values())


def _shown(observation: Observation) -> Any:
    return f"an error: {observation.failure}" if observation.failure else observation.value
