"""Turn a cases file into pytest tests."""

import asyncio
import warnings
from collections.abc import Callable, Iterable
from typing import Any

from mcpflow.cases.api import CaseSource, Names, PathLike, as_names, gather_cases, settings
from mcpflow.cases.explaining import explain
from mcpflow.cases.proof import demand_proof, excused_tools
from mcpflow.cases.records import Case, CaseResult
from mcpflow.cases.running import Runner, RunOptions, select
from mcpflow.config import Config
from mcpflow.errors import MCPFlowError
from mcpflow.plugins import Plugins
from mcpflow.results.records import Status
from mcpflow.servers.fixture import on_fixture
from mcpflow.servers.targets import ProtocolChoice, ServerSource, read_target


def pytest_cases(
    server: ServerSource,
    cases: CaseSource | None = None,
    *,
    model: str | None = None,
    base_url: str | None = None,
    config: Config | PathLike | None = None,
    tools: Names = (),
    ids: Names = (),
    fixture: PathLike | None = None,
    allow_destructive: bool = False,
    fresh: bool = False,
    e2e: bool = False,
    timeout: float | None = None,
    protocol: ProtocolChoice = "auto",
    plugins: Iterable[object] = (),
) -> Callable[..., None]:
    """A test function with one test for each case: `test_server = pytest_cases("mcp-config.json", "testcases.json")`.

    The server starts with the first of these tests that runs. The keywords are those of `run`.
    """
    import pytest

    target, loaded = read_target(server, protocol=protocol), Plugins(plugins)
    target = on_fixture(target, fixture, network=False)
    where, found = gather_cases(cases, target, loaded)
    chosen = select(found, as_names(tools), as_names(ids))
    for note in (*target.notes, *(f"Case {case.id!r}: {note}" for case in chosen for note in case.notes)):
        warnings.warn(note, stacklevel=2)
    options = RunOptions(allow_destructive=allow_destructive, fresh=fresh, e2e=e2e)
    shared = _SharedRunner(Runner(target, settings(config, model, base_url, timeout), loaded, options), chosen, where)

    def test(case: Case, request: Any) -> None:
        if case.skip:  # without starting the server
            pytest.skip(case.skip)
        selected = (
            item.callspec.params["case"].id for item in request.session.items if getattr(item, "function", None) is test
        )
        result = shared.run(case, selected, request.config.add_cleanup)
        if result.xfailed:
            pytest.xfail(result.message)
        if result.status is Status.SKIPPED:
            pytest.skip(result.message)
        if not result.passed:
            pytest.fail("\n".join(explain(result)), pytrace=False)

    marked: Callable[..., None] = pytest.mark.parametrize("case", chosen, ids=[case.id for case in chosen])(test)
    return marked


class _SharedRunner:
    """Keeps one runner, and the event loop that it lives on, from test to test."""

    def __init__(self, runner: Runner, cases: tuple[Case, ...], where: str) -> None:
        self._runner = runner
        self._cases = cases
        self._where = where
        self._loop = asyncio.Runner(loop_factory=asyncio.new_event_loop)  # with a factory, it is not made current
        self._resolved: dict[str, Case] = {}
        self._results: dict[str, CaseResult] = {}
        self._ahead: set[str] = set()
        """The cases that have run before their own test."""
        self._problem = ""

    def run(self, case: Case, selected: Iterable[str], at_exit: Callable[[Callable[[], None]], None]) -> CaseResult:
        if not self._resolved and not self._problem:
            at_exit(self._close)
            try:
                self._runner.check_models(self._cases)
                self._loop.run(self._runner.__aenter__())
                self._resolved = {one.id: one for one in self._runner.resolve(self._cases, self._where)}
            except MCPFlowError as problem:
                self._problem = str(problem)
        if self._problem:
            return CaseResult.of(case, Status.ERROR, self._problem)
        if case.id not in self._ahead:
            self._run(case.id)
        self._ahead.discard(case.id)
        # Whether a refusal passes depends on the tool's other cases, so those still to come may have to run now.
        for name in selected if self._results[case.id].passed else ():
            if self._verdict(case.id).passed:
                break
            if name not in self._results:
                self._ahead.add(name)
                self._run(name)
        return self._verdict(case.id)

    def _run(self, name: str) -> None:
        self._results[name] = self._loop.run(self._runner.run(self._resolved[name]))

    def _verdict(self, name: str) -> CaseResult:
        if not excused_tools(self._resolved[name], self._results[name]):
            return self._results[name]
        verdicts = demand_proof([self._resolved[one] for one in self._results], list(self._results.values()))
        return dict(zip(self._results, verdicts, strict=True))[name]

    def _close(self) -> None:
        with self._loop:
            self._loop.run(self._runner.__aexit__(None, None, None))
