"""Judge the calls of one scenario, one after another: errors, results and files."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from attrs import evolve, frozen

from mcpflow.differential.decode import read_content
from mcpflow.differential.learn import Variation, place_of, shape_of
from mcpflow.differential.play import Observation, Setting, project_file
from mcpflow.differential.refusals import ERROR_WORDS, is_error_result
from mcpflow.differential.totals import contradiction, totals
from mcpflow.differential.values import Comparison, Difference, Rules, Scene, Spot
from mcpflow.portable.values import embedded, leaves, name_of
from mcpflow.wire.call import json_or_text, show_value
from mcpflow.wire.steps import Step


@frozen(kw_only=True)
class Scenario:
    """Calls for one fresh server, and what the original does in them."""

    steps: tuple[Step, ...]
    expected: tuple[Observation, ...]
    variation: Variation


@frozen(kw_only=True)
class Finding:
    index: int
    step: Step
    expected: Observation
    actual: Observation
    difference: Difference

    @property
    def in_files(self) -> bool:
        return self.difference.file != ""


def findings(rules: Rules, setting: Setting, scenario: Scenario, run: Iterable[Observation]) -> Iterator[Finding]:
    """The calls in which a run differs from the original's."""
    referee = _Referee(rules, setting, scenario)
    for index, actual in enumerate(run):
        step, expected = scenario.steps[index], scenario.expected[index]
        if difference := referee.judge(index, actual):
            yield Finding(index=index, step=step, expected=expected, actual=actual, difference=difference)


class _Referee:
    def __init__(self, rules: Rules, setting: Setting, scenario: Scenario) -> None:
        self._rules = rules
        self._setting = setting
        self._scenario = scenario
        self._says = rules.original.says
        self._comparison = Comparison(rules, scenario.variation)
        self._expected_files: dict[str, Any] = {}
        self._actual_files: dict[str, Any] = {}
        tool = rules.original.tool.name
        own = [index for index, step in enumerate(scenario.steps) if step.tool == tool]
        free = {place for index in own for place in scenario.variation.marks[index].free}
        compared = {place for place in free if not rules.overrides.ignores(place)}
        self._totals = totals(tool, (scenario.expected[index].value for index in own), compared)

    def judge(self, index: int, actual: Observation) -> Difference | None:
        step, expected = self._scenario.steps[index], self._scenario.expected[index]
        self._expected_files |= expected.files
        self._actual_files |= actual.files
        own = step.tool == self._rules.original.tool.name
        self._set_scene(index, expected, actual)
        # In a hosted run the runner hands the candidate's wording on, so what other tools make of it may differ.
        if own or not self._setting.hosted:
            if difference := self._outcome(step, expected, actual, own):
                return difference
            if bool(expected.failure) != bool(actual.failure) and step.tool in self._comparison.scene.marks.shapes:
                return None
        self._comparison.scene.refusal = False
        return self._files(expected, actual)

    def _set_scene(self, index: int, expected: Observation, actual: Observation) -> None:
        clock = [] if self._setting.clock is None else [self._setting.clock]
        scene = self._comparison.scene = Scene(
            marks=self._scenario.variation.marks[index],
            inputs=[str(leaf) for _, leaf in leaves(expected.arguments)],
            refusal=is_error_result(expected.value),
            expected_now=[*clock, expected.real_time],
            actual_now=[*clock, actual.real_time],
        )
        if expected.value != actual.value:
            scene.sizes, scene.rows = set(self._sizes(expected)), _columns(expected.arguments)

    def _sizes(self, expected: Observation) -> Iterator[float]:
        for size in expected.file_sizes:
            yield from (size, round(size / 1024, 1), round(size / 1024, 2))
        for trail, leaf in leaves([expected.value, list(expected.files.values())]):
            if isinstance(leaf, str) and self._comparison.is_worded(leaf, name_of(trail)):
                lines = len(leaf.splitlines())
                yield from (len(leaf), len(leaf) + 1, len(leaf.encode(errors="replace")), len(leaf.split()), lines)

    def _outcome(self, step: Step, expected: Observation, actual: Observation, own: bool) -> Difference | None:
        if expected.failure and not expected.refused:  # the original gave nothing to hold a candidate to
            return None
        if actual.failure and not actual.refused:
            return Difference("", f"failed: {actual.failure}", _shown(expected), _shown(actual))
        shapes = self._comparison.scene.marks.shapes.get(step.tool, set())
        by_chance = {"error" if seen.failure else shape_of(seen.value) for seen in (expected, actual)}
        if "error" in by_chance and len(by_chance) > 1 and by_chance <= shapes:
            return None
        if expected.failure:
            return self._refusal(expected, actual, own)
        error_result = own and self._comparison.scene.refusal and not self._describes_error_result(expected.value)
        if actual.failure:
            problem = f"raised {show_value(actual.failure)}, expected {show_value(_read(expected.value))}"
            return None if error_result else Difference("", problem, expected.value, _shown(actual))
        if error_result and is_error_result(actual.value):
            return self._shared_values(_read(expected.value), _read(actual.value), step.tool)
        wanted, given = self._aligned(expected, actual)
        difference = self._comparison.compare(wanted, given, Spot(step.tool))
        if difference and is_error_result(wanted) != is_error_result(given):
            problem = f"gave {show_value(_read(given))}, expected {show_value(_read(wanted))}"
            return Difference("", problem, wanted, given, error_result)
        if difference is None and own and (found := contradiction(step.tool, given, self._totals)):
            total, stated, due = found
            where, column = (place.removeprefix(step.tool).lstrip(".") for place in (total.place, total.column))
            return Difference(where, f"is {stated}, but the {total.measure} of {column} is {due}", due, stated)
        return difference and evolve(difference, where=difference.where or "the result")

    def _shared_values(self, expected: Any, actual: Any, tool: str) -> Difference | None:
        """Two error results of different forms must still agree on the figures that both give."""
        if not isinstance(expected, dict) or not isinstance(actual, dict):
            return None
        shared = [key for key, value in expected.items() if type(actual.get(key)) is type(value) and key != "error"]
        figures = [key for key in shared if isinstance(expected[key], int | float | list)]
        wanted, given = ({key: value[key] for key in figures} for value in (expected, actual))
        return self._comparison.compare(wanted, given, Spot(tool))

    def _refusal(self, expected: Observation, actual: Observation, own: bool) -> Difference | None:
        """The original raised on purpose. Its words are demanded only where the prompt gives them."""
        if actual.failure:
            template = self._rules.wording.shown_template(expected.failure) if own else None
            pieces = [piece.strip() for piece in template.fragments] if template else []
            if all(piece in actual.failure or piece not in self._rules.original.documentation for piece in pieces):
                return None
            problem = f"raised {show_value(actual.failure)}, expected {show_value(expected.failure)}"
            return Difference("", problem, _shown(expected), _shown(actual))
        if is_error_result(actual.value) and not self._says("raise"):
            return None
        problem = f"gave {show_value(_read(actual.value))}, expected an error"
        unstated = own and not self._says(f"raise|must|{ERROR_WORDS}")
        return Difference("", problem, _shown(expected), actual.value, unstated)

    def _describes_error_result(self, value: Any) -> bool:
        """Whether the prompt says in what form the tool reports an error. If not, any form will do."""
        value = _read(value)
        if not isinstance(value, dict):
            return self._says(r"returns?\b[^.]*\berror|error (message|string|text)")
        visible, documentation = self._rules.original.visible, self._rules.original.documentation
        named = (re.search(rf"\b{re.escape(key)}\b", documentation) or f'"{key}"' in visible for key in value)
        return self._says(ERROR_WORDS) and all(named)

    def _aligned(self, expected: Observation, actual: Observation) -> tuple[Any, Any]:
        """The two values, in the same form where a client could not tell the forms apart."""
        wanted, given = expected.value, actual.value
        if expected.typed != actual.typed:
            wanted, given = (json_or_text(value) if isinstance(value, str) else value for value in (wanted, given))
            return (wanted, wanted) if wanted in (None, []) and given in (None, []) else (wanted, given)
        if self._rules.original.reads_structured_results or isinstance(wanted, str) == isinstance(given, str):
            return wanted, given
        return _read(wanted), _read(given)

    def _files(self, expected: Observation, actual: Observation) -> Difference | None:
        """Each file that either side has just changed must now hold the same on both."""
        if not expected.files and not actual.files:
            return None
        wanted, given = self._expected_files, self._actual_files
        pairs = self._comparison.pair_keys(wanted, given, self._spot)
        unpaired = [path for path in actual.files if path not in pairs.values()]
        for path in [
            *(path for path in wanted if path in expected.files or pairs.get(path) in actual.files),
            *unpaired,
        ]:
            other = pairs.get(path, path)
            ours = wanted[path] if path in wanted else self._initial(path)
            theirs = given[other] if other in given else self._initial(other)
            if difference := self._file(path, ours, theirs):
                return evolve(difference, file=path)
        return None

    def _file(self, path: str, expected: Any, actual: Any) -> Difference | None:
        spot = self._spot(path)
        if self._rules.overrides.ignores(spot.place) or (expected is None and actual is None):
            return None
        if expected is None or actual is None:
            problem = "is missing" if actual is None else "exists, expected no such file"
            secret = actual is None and self._rules.literals.is_secret(path)
            return Difference(f"the file {path}", problem, expected, actual, secret)
        difference = self._comparison.compare(expected, actual, spot)
        return difference and evolve(difference, where=f"{difference.where or 'the content'} in {path}")

    def _spot(self, path: str) -> Spot:
        return Spot(f"{place_of(path, self._scenario.variation.codes)}:", "", "content")

    def _initial(self, path: str) -> Any:
        data = self._setting.files.get(path) or project_file(self._rules.original.baseline, path)
        return read_content(path, data)


def _columns(arguments: dict[str, Any]) -> list[list[str]]:
    columns = defaultdict(list)
    for trail, leaf in leaves(arguments):
        if isinstance(leaf, str) and any(isinstance(key, int) for key in trail):
            columns[tuple(key for key in trail if isinstance(key, str))].append(leaf)
    return list(columns.values())


def _read(value: Any) -> Any:
    return value if (inner := embedded(value)) is None else inner


def _shown(observation: Observation) -> Any:
    return f"an error: {observation.failure}" if observation.failure else observation.value
