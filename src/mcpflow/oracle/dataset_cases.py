"""A dataset's own `testcases.json`. A case counts only once the original has passed it."""

import asyncio
from collections.abc import Sequence
from typing import Any

from attrs import frozen

from mcpflow.cases.checking import run_case
from mcpflow.cases.format import read_cases
from mcpflow.cases.records import Case, CaseResult
from mcpflow.datasets.records import CASES
from mcpflow.errors import ConfigError, DatasetError
from mcpflow.oracle.baseline import Baseline
from mcpflow.textfiles import did_you_mean
from mcpflow.wire.call import Call
from mcpflow.wire.server import Connection, Server
from mcpflow.wire.steps import Step, recorded_steps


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


def run_cases(baseline: Baseline, connection: Connection, cases: Sequence[Case]) -> list[CaseResult]:
    """The verdicts, up to the first call that gets no answer."""

    async def call(tool: str, arguments: dict[str, Any]) -> Call:
        return connection.call(tool, arguments)

    async def each() -> list[CaseResult]:
        results = []
        for case in cases:
            results.append(await run_case(case, call, baseline.plugins, redactor=baseline.runtime.redactor))
            if connection.calls and connection.calls[-1].lost:
                break
        return results

    return asyncio.run(each())


def dataset_cases(baseline: Baseline) -> tuple[Case, ...]:
    """Raises DatasetError if the file is malformed."""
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


def check_cases(baseline: Baseline, original: Server, everything: Sequence[Case], tool: str) -> CheckedCases:
    """A case may expect a fresh server, or the state that the cases before it leave. Each way is tried."""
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
        with original.open() as connection:
            results = run_cases(baseline, connection, cases)
        verdicts = {number: result for number, result in zip(numbers, results, strict=False) if number in waiting}
        passed = {number for number, result in verdicts.items() if result.passed}
        failures = verdicts | failures
        waiting -= passed
        if passed:
            judged = frozenset(map(numbers.index, passed))
            steps = recorded_steps([call for call in connection.calls if not call.lost], connection.root, "case")
            batches.append(Batch(cases=cases[: max(judged) + 1], judged=judged, steps=steps))
    return CheckedCases(batches=tuple(batches), rejected=tuple(failures[number] for number in sorted(waiting)))
