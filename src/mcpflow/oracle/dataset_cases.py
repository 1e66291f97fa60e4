"""A dataset's own `testcases.json`. A case counts only once the original has passed it."""

import asyncio
from collections.abc import Sequence
from typing import Any

from attrs import frozen

from mcpflow.cases.checking import run_case
from mcpflow.cases.format import read_cases
from mcpflow.cases.records import Case, CaseResult
from mcpflow.differential.play import NO_FILES, Play, Setting, play
from mcpflow.errors import ConfigError, DatasetError
from mcpflow.oracle.baseline import Baseline
from mcpflow.oracle.replay import replay_of
from mcpflow.textfiles import did_you_mean
from mcpflow.wire.call import Call
from mcpflow.wire.steps import Step, recorded_steps

CASES = "testcases.json"


@frozen(kw_only=True)
class Batch:
    """Cases that are run in this order on one fresh server."""

    cases: tuple[Case, ...]
    judged: frozenset[int]
    """The places of those that count. The others only leave the state that these were checked in."""
    steps: tuple[Step, ...]
    """The calls that they make."""


@frozen(kw_only=True)
class CheckedCases:
    batches: tuple[Batch, ...] = ()
    rejected: tuple[CaseResult, ...] = ()
    """The verdicts on the cases that the original does not pass."""


def cases_of(baseline: Baseline) -> tuple[Case, ...]:
    """Raises DatasetError if the file is malformed."""
    return baseline.once("cases", lambda: _read(baseline))


def checked_cases(baseline: Baseline, tool: str) -> CheckedCases:
    return baseline.once(("checked cases", tool), lambda: _check(baseline, tool))


def case_setting(baseline: Baseline) -> Setting:
    """Cases always talk to a server of their own."""
    setting = replay_of(baseline).setting
    return Setting(files=setting.files, clock=setting.clock)


def run_cases(baseline: Baseline, run: Play, cases: Sequence[Case]) -> list[CaseResult]:
    """The verdicts, up to the first call that gets no answer. The calls are added to `run.calls`."""

    async def call(tool: str, arguments: dict[str, Any]) -> Call:
        assert run.session is not None
        run.calls.append(run.session.call(tool, arguments))
        return run.calls[-1]

    async def each() -> list[CaseResult]:
        results = []
        for case in cases:
            results.append(await run_case(case, call, baseline.plugins, redactor=baseline.runtime.redactor))
            if run.calls and run.calls[-1].lost:
                break
        return results

    return asyncio.run(each())


def _read(baseline: Baseline) -> tuple[Case, ...]:
    if CASES not in baseline.project.files:
        return ()
    path = baseline.project.root / CASES
    try:
        cases = read_cases(path, baseline.plugins)
    except ConfigError as problem:
        raise DatasetError(str(problem)) from None
    listed = [entry["name"] for entry in baseline.listing]
    for case in cases:
        if unknown := next((name for name in case.tools if name not in listed), None):
            advice = did_you_mean(unknown, listed)
            raise DatasetError(f"{path}: case {case.id!r} calls {unknown!r}, which the server does not list. {advice}")
    return cases


def _check(baseline: Baseline, tool: str) -> CheckedCases:
    """A case may expect a fresh server, or the state that the cases before it leave. Each way is tried."""
    everything = cases_of(baseline)
    own = [number for number, case in enumerate(everything) if case.tool == tool]
    if not own:
        return CheckedCases()
    arrangements = dict.fromkeys([tuple(own), *((number,) for number in own), tuple(range(own[-1] + 1))])
    failures: dict[int, CaseResult] = {}
    waiting = set(own)
    batches = []
    for numbers in arrangements:
        if waiting.isdisjoint(numbers):
            continue
        cases = tuple(everything[number] for number in numbers)
        results, calls, root = _on_the_original(baseline, cases)
        verdicts = {number: result for number, result in zip(numbers, results, strict=False) if number in waiting}
        passed = {number for number, result in verdicts.items() if result.passed}
        failures = verdicts | failures
        waiting -= passed
        if passed:
            judged = frozenset(map(numbers.index, passed))
            steps = recorded_steps([call for call in calls if not call.lost], root, "case")
            batches.append(Batch(cases=cases[: max(judged) + 1], judged=judged, steps=steps))
    return CheckedCases(batches=tuple(batches), rejected=tuple(failures[number] for number in sorted(waiting)))


def _on_the_original(baseline: Baseline, cases: Sequence[Case]) -> tuple[list[CaseResult], list[Call], str]:
    with play(baseline, case_setting(baseline), (), ignored_files=NO_FILES) as run:
        return run_cases(baseline, run, cases), run.calls, str(run.workspace.root)
