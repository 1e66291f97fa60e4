"""Hold a run of a scenario against the original's, call by call: first the outcome, then the result, then the files."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import chain, filterfalse, islice
from typing import Any

from attrs import evolve, frozen

from mcpflow.differential.contract import Matcher, general, progress_of, shape_of
from mcpflow.differential.differences import Comparison, Difference, Kind
from mcpflow.differential.draws import ENOUGH
from mcpflow.differential.fresh import CallContext
from mcpflow.differential.requests import RequestComparer
from mcpflow.differential.scenario import Observation, Scenario, leaves_by_path, sizes
from mcpflow.differential.tokens import chunks, has_several_words, is_code, tokens
from mcpflow.differential.totals import contradiction
from mcpflow.differential.values import Place, ValueComparer
from mcpflow.portable.values import decoded, leaves
from mcpflow.wire.call import json_or_text, show_value
from mcpflow.wire.steps import Step

MAX_DIFFERENCES = 2000
"""That are looked at in one call. Of those at one path, as in the items of a list, the first is kept."""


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
        self._requests = RequestComparer(scenario.contract, self._values)
        self._expected_files: dict[str, Any] = {}
        self._actual_files: dict[str, Any] = {}
        self._successes: set[tuple[str, frozenset[str]]] = set()
        self._drawn: dict[int, dict[str, list[Any]]] = {}

    def compare(self, index: int, actual: Observation) -> CallComparison:
        step, expected = self._scenario.steps[index], self._scenario.expected[index]
        appended = list(self._appended(expected, actual))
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
            actual_sizes=cache(lambda: sizes(actual)),
        )
        if any(index in draws.calls for draws in self._contract.draws):
            self._drawn[index] = leaves_by_path(step.tool, actual, ())
        place = Place(step.tool)
        differences: tuple[Difference, ...] = ()
        if not self._fails_by_chance(expected, actual, place):
            outcome = list(self._outcome(expected, actual, place))
            found = chain(
                outcome,
                self._requests.compare(step.tool, expected, actual),
                self._files(expected, actual),
                appended,
                self._questions(expected, actual),
                () if outcome else self._progress(step.tool, expected, actual),
                self._draws(index),
            )
            first: dict[tuple[Kind, str], Difference] = {}
            for one in islice(found, 2 * MAX_DIFFERENCES):
                first.setdefault((one.kind, one.path), evolve(one, path=one.path or step.tool))
            differences = tuple(first.values())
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
        elif (
            (actual.failure or is_error(given))
            and not actual.crashed
            and (clause := self._values.clause(Matcher.ANY_REFUSAL, place))
        ):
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
        clause, raises = (self._values.clause(matcher, place) for matcher in (Matcher.ANY_MESSAGE, Matcher.RAISES))
        if (
            raises
            and actual.exception
            and (raises.options[0] not in actual.exception if raises.options else actual.crashed)
        ):
            problem = f"raised {actual.exception[0]}, expected {''.join(raises.options) or 'a refusal and no crash'}"
            yield Difference(Kind.OTHER_EXCEPTION, "", f"{problem}: {actual.failure}", _shown(expected), _shown(actual))
        elif clause and all(piece in actual.failure for piece in clause.options):
            self._values.forgives(Matcher.ANY_MESSAGE, _shown(expected), _shown(actual), place)
        elif clause or any(self._values.compare(expected.failure, actual.failure, place)):
            problem = f"raised {show_value(actual.failure)}, expected {show_value(expected.failure)}"
            yield Difference(Kind.WORDING, "", problem, _shown(expected), _shown(actual))

    def _appended(self, expected: Observation, actual: Observation) -> Iterator[Difference]:
        """Wording is free, so a text that should have been replaced could otherwise hide in front of the new one."""
        for path in sorted(expected.files.keys() & actual.files.keys()):
            ours, theirs = (
                (known.get(path, ""), seen.files[path])
                for known, seen in ((self._expected_files, expected), (self._actual_files, actual))
            )
            are_texts = all(isinstance(text, str) and text for text in (*ours, *theirs))
            added = (
                are_texts and theirs[1].startswith(theirs[0]) and theirs[1] != theirs[0] and len(ours[1]) < len(ours[0])
            )
            if added and not self._contract.clause(Matcher.IGNORED, self._place(path).path):
                yield Difference(
                    Kind.VALUE,
                    _in(path, ""),
                    "was added to, expected it to be replaced",
                    ours[1],
                    theirs[1],
                    file=path,
                    path=self._place(path).path,
                )

    def _questions(self, expected: Observation, actual: Observation) -> Iterator[Difference]:
        if expected.questions != actual.questions:
            problem = f"asked its client for {show_value(actual.questions)}, expected {show_value(expected.questions)}"
            yield Difference(Kind.QUESTION, "", problem, expected.questions, actual.questions)

    def _progress(self, tool: str, expected: Observation, actual: Observation) -> Iterator[Difference]:
        place, wanted, given = Place(progress_of(tool)), expected.progress, actual.progress
        if wanted != given and (clause := self._values.clause(Matcher.PROGRESS, place)):
            exact = clause.options and not self._values.clause(Matcher.ANY_OF_TYPE, place)
            if exact or (wanted and not given):
                problem = f"reported the progress {show_value(given)}, expected {show_value(wanted)}"
                yield Difference(Kind.PROGRESS, "", problem, wanted, given, path=place.path)

    def _draws(self, index: int) -> Iterator[Difference]:
        """After the last of the calls that they were learned from."""
        for draws in self._contract.draws:
            if index == max(draws.calls) and not self._contract.clause(Matcher.IGNORED, draws.path):
                rows = [self._drawn[call] for call in sorted(draws.calls)]
                if problem := draws.mismatch(rows):
                    where = f"over {len(rows)} such calls, {draws.path.partition('.')[2] or 'the result'}"
                    given = [value for row in rows for value in row.get(draws.path, ())]
                    yield Difference(
                        Kind.DRAWS, where, problem, list(draws.values[:ENOUGH]), given[:ENOUGH], path=draws.path
                    )

    def _shared_figures(self, wanted: Any, given: Any, keys: Iterable[str], place: Place) -> Iterator[Difference]:
        if isinstance(wanted, dict) and isinstance(given, dict):
            same_form = wanted.keys() == given.keys()
            figures = [key for key in keys if isinstance(wanted[key], int | float | list)]
            shared = list(keys) if same_form else [key for key in figures if type(given.get(key)) is type(wanted[key])]
            yield from self._values.compare(
                {key: wanted[key] for key in shared}, {key: given[key] for key in shared}, place
            )

    def _results(self, wanted: Any, given: Any, place: Place) -> Iterator[Difference]:
        differences = list(islice(self._values.compare(wanted, given, place), MAX_DIFFERENCES))
        refusal, looks_like_one = self._values.call.index in self._contract.refusals, self._contract.error_forms.match
        accepted = refusal and not looks_like_one(given) and (differences or self._reads_as_success(given, place))
        if accepted or (differences and not refusal and looks_like_one(given) and not looks_like_one(wanted)):
            problem = f"gave {show_value(decoded(given))}, expected {show_value(decoded(wanted))}"
            yield Difference(Kind.NOT_REFUSED if refusal else Kind.REFUSED, "", problem, wanted, given)
            return
        if isinstance(given, str) and not refusal:
            self._successes.add((place.path, self._own_words(given)))
        yield from (evolve(one, where=one.where or "the result") for one in differences)
        if not differences and (found := contradiction(place.path, given, self._contract.totals)):
            total, stated, due = found
            where, column = (path.removeprefix(place.path).lstrip(".") for path in (total.place, total.column))
            yield Difference(
                Kind.VALUE,
                where,
                f"is {stated}, but the {total.measure} of {column} is {due}",
                due,
                stated,
                path=total.place,
            )

    def _reads_as_success(self, given: Any, place: Place) -> bool:
        """A refusal may be any message, but not a bare value, nor what the candidate says when it does the job."""
        return isinstance(given, str) and (
            not has_several_words(given) or (place.path, self._own_words(given)) in self._successes
        )

    def _own_words(self, text: str) -> frozenset[str]:
        inputs = set(tokens(" ".join(self._values.call.inputs)))
        return frozenset(
            word
            for word in tokens(" ".join(filterfalse(is_code, chunks(text[:1000]))))
            if word.isalpha() and word not in inputs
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
        elif expected != actual and not any(
            self._values.forgives(one, expected, actual, place) for one in (Matcher.IGNORED, Matcher.NOT_YET_MADE)
        ):
            if actual is None:
                yield Difference(Kind.MISSING_FILE, f"the file {path}", "is missing", expected, actual, path=place.path)
            else:
                yield Difference(
                    Kind.EXTRA_FILE,
                    f"the file {path}",
                    "exists, expected no such file",
                    expected,
                    actual,
                    path=place.path,
                )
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
