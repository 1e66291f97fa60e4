"""The public functions of `mcpflow.cases`."""

import asyncio
import logging
import os
from collections.abc import Callable, Coroutine, Iterable, Mapping, Sequence
from contextlib import AsyncExitStack
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from attrs import evolve

from mcpflow.cases.format import case_to_json, parse_cases, read_cases
from mcpflow.cases.generating import CASES_FILE, Suite, earlier_entries, make_suite
from mcpflow.cases.proof import demand_proof
from mcpflow.cases.records import Case, CaseResult
from mcpflow.cases.report import CaseReport, retire
from mcpflow.cases.running import DEFAULT_MAX_TURNS, Runner, RunOptions, select
from mcpflow.config import Config, load_config, override
from mcpflow.errors import ConfigError
from mcpflow.loops import run_sync
from mcpflow.plugins import Plugins
from mcpflow.results.outputs import on_failure
from mcpflow.results.storage import check_writable
from mcpflow.servers.fixture import on_fixture
from mcpflow.servers.targets import ProjectTarget, ProtocolChoice, ServerSource, Target, read_target

P = ParamSpec("P")
T = TypeVar("T")

PathLike = str | os.PathLike[str]
CaseSource = PathLike | Suite | Iterable[Case | Mapping[str, Any]]
Names = str | Sequence[str]


async def agenerate(
    server: ServerSource,
    *,
    output: PathLike | None = None,
    model: str | None = None,
    base_url: str | None = None,
    config: Config | PathLike | None = None,
    tools: Names = (),
    servers: Names = (),
    count: int | None = None,
    values: Mapping[str, Any] | None = None,
    rules: Names = (),
    fields: Mapping[str, str] | None = None,
    source: bool = True,
    verify: bool = False,
    fixture: PathLike | None = None,
    network: bool = False,
    allow_destructive: bool = False,
    timeout: float | None = None,
    protocol: ProtocolChoice = "auto",
    plugins: Iterable[object] = (),
) -> Suite:
    """Generate test cases: from the schemas alone, or with a model if one is given or configured.

    Args:
        server: An `mcpServers` file or its content, a `server.py`, a URL or a dataset.
        output: The folder for `testcases.json`. By default nothing is written.
        tools: The tools to cover, by name or pattern. By default all.
        servers: The servers to use, where there are several.
        count: Cases a tool, in place of `numTestsPerTool`.
        values: Real values for parameters, by `name` or `tool.name`.
        rules: Further instructions for the model.
        fields: Further fields for the model to fill in, each with what it is to hold.
        source: Whether the model is shown the server's source code.
        verify: Try each case, and set apart those that the server contradicts.
        fixture: A folder. The server is explored on a copy of it, for inputs that work.
    """
    if count is not None and (type(count) is not int or count < 1):
        raise ConfigError(f"The number of cases a tool must be a whole number, at least 1, not {count!r}.")
    target = on_fixture(read_target(server, as_names(servers), protocol), fixture, network, output)
    guidance = evolve(
        target.guidance,
        count=count or target.guidance.count,
        values=target.guidance.values | dict(values or {}),
        rules=(*target.guidance.rules, *as_names(rules)),
        fields=target.guidance.fields | dict(fields or {}),
    )
    options = RunOptions(allow_destructive=allow_destructive)
    runner = Runner(target, settings(config, model, base_url, timeout), Plugins(plugins), options)
    runner.check_models(generating=True)
    if output is not None:
        check_writable(output)
    # A file that cannot be merged shows here, before a model is paid.
    earlier = [] if output is None else earlier_entries(Path(output).expanduser())
    async with runner:
        suite = await make_suite(
            runner, guidance, tools=as_names(tools), verify=verify, with_source=source, earlier=earlier
        )
    suite = evolve(suite, partial=bool(tools or servers))
    if output is not None and (archive := suite.save(output)):
        suite = evolve(suite, notes=(*suite.notes, f"The earlier files are kept in {archive}."))
    return suite


async def arun(
    server: ServerSource,
    cases: CaseSource | None = None,
    *,
    output: PathLike | None = None,
    model: str | None = None,
    base_url: str | None = None,
    config: Config | PathLike | None = None,
    tools: Names = (),
    ids: Names = (),
    servers: Names = (),
    fixture: PathLike | None = None,
    network: bool = False,
    allow_destructive: bool = False,
    fresh: bool = False,
    e2e: bool = False,
    max_turns: int = DEFAULT_MAX_TURNS,
    judge_model: str | None = None,
    timeout: float | None = None,
    protocol: ProtocolChoice = "auto",
    plugins: Iterable[object] = (),
) -> CaseReport:
    """Run test cases in order. Bad input raises ConfigError before any of them runs.

    Args:
        server: An `mcpServers` file or its content, a `server.py`, a URL or a dataset.
        cases: A file, a generated suite, or a list of cases. By default, a dataset's own `testcases.json`.
        output: The folder for `validation_results.json`, which an interrupted run writes too.
        model: Judges `llm` rules, and calls the tools under `e2e`.
        tools: Run only the cases of these tools, by name or pattern.
        ids: Run only these cases, by id or pattern.
        fixture: A folder. The server is contained, and works on a copy of it, which is put back for each case.
        network: Leave such a server its network.
        allow_destructive: Also run the generated cases of tools that are not marked harmless.
        fresh: Give each case a server of its own.
        e2e: Give each case's query to the model, and check what it does with the tools.
        timeout: Seconds for one call, in place of `e2e_config.execution_timeout`.
        protocol: `legacy` shakes hands and keeps a session, even with a server that has a newer protocol.
    """
    results: list[CaseResult] = []
    async with AsyncExitStack() as stack:
        stack.enter_context(on_failure(lambda: None if results else retire(output)))
        target, loaded = read_target(server, as_names(servers), protocol), Plugins(plugins)
        target = on_fixture(target, fixture, network, output)
        where, found = gather_cases(cases, target, loaded)
        if servers:
            found = tuple(case for case in found if all(step.server in ("", *as_names(servers)) for step in case.steps))
        chosen = select(found, as_names(tools), as_names(ids))
        options = RunOptions(
            allow_destructive=allow_destructive, fresh=fresh, e2e=e2e, max_turns=max_turns, judge_model=judge_model
        )
        runner = Runner(target, settings(config, model, base_url, timeout), loaded, options)
        runner.check_models(chosen)
        if output is not None:
            check_writable(output)
        await stack.enter_async_context(runner)
        resolved = runner.resolve(chosen, where)
        try:
            for case in resolved:
                results.append(await runner.run(case))
        except asyncio.CancelledError:
            if output is not None and results:
                await runner.measure(resolved, results, as_names(tools), probing=False)
                runner.report(results, f"interrupted after {len(results)} of {len(chosen)} cases").save(output)
                logging.getLogger("mcpflow").warning("The cases that were finished are in %s.", output)
            raise
        await runner.measure(resolved, results, as_names(tools))
    report = runner.report(demand_proof(resolved, results))
    if output is not None:
        report.save(output)
    return report


def _blocking(function: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, T]:
    @wraps(function)
    def call(*arguments: P.args, **keywords: P.kwargs) -> T:
        return run_sync(function(*arguments, **keywords))

    call.__name__ = call.__qualname__ = function.__name__.removeprefix("a")
    return call


generate = _blocking(agenerate)
run = _blocking(arun)


def gather_cases(source: CaseSource | None, target: Target, plugins: Plugins) -> tuple[str, tuple[Case, ...]]:
    """The cases, and what to call their place in a message."""
    if source is None:
        if len(target.servers) > 1 or not isinstance(target.servers[0], ProjectTarget):
            raise ConfigError(f"No cases are given. Name a {CASES_FILE} with --cases, or generate one first.")
        source = target.servers[0].project.root
    if isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        path = path / CASES_FILE if os.path.isdir(path) else path
        where, cases = str(path), read_cases(path, plugins)
    else:
        listed = source.cases if isinstance(source, Suite) else source
        data = listed if isinstance(listed, dict) else [case_to_json(c) if isinstance(c, Case) else c for c in listed]
        where, cases = "cases", parse_cases(data, "cases", plugins)
    if not cases:
        raise ConfigError(f"{where}: holds no cases, so nothing would be tested. Add some, or generate them.")
    return where, cases


def settings(
    config: Config | PathLike | None, model: str | None, base_url: str | None, timeout: float | None
) -> Config:
    base = config if isinstance(config, Config) else load_config(config)
    limits = None if timeout is None else {"execution_timeout": timeout}
    return override(base, model=model, base_url=base_url, e2e_config=limits)


def as_names(names: Names) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)
