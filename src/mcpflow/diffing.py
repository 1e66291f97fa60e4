"""`mcpflow.cases.snapshot` and `mcpflow.cases.diff`."""

import logging
import os
import re
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from attrs import evolve

from mcpflow.cases.api import CaseSource, Names, PathLike, as_names, gather_cases, settings
from mcpflow.cases.versions.changes import DiffReport, retire
from mcpflow.cases.versions.comparing import Comparer
from mcpflow.cases.versions.hosts import hosting
from mcpflow.cases.versions.recording import Plan, take_snapshot
from mcpflow.cases.versions.snapshots import Snapshot, check_replaceable, is_snapshot, load_snapshot
from mcpflow.cases.versions.subject import Subject
from mcpflow.config import Config
from mcpflow.errors import ConfigError
from mcpflow.plugins import Plugins
from mcpflow.portable.values import fingerprint
from mcpflow.reports.changes import render_files
from mcpflow.results.outputs import on_failure, write_outputs
from mcpflow.results.phrases import listed
from mcpflow.results.storage import check_writable
from mcpflow.servers.fixture import Fixture, on_fixture
from mcpflow.servers.targets import ProtocolChoice, ServerSource, Target, read_target

logger = logging.getLogger("mcpflow.diff")


def snapshot(
    server: ServerSource,
    *,
    fixture: PathLike | None = None,
    output: PathLike | None = None,
    cases: CaseSource | None = None,
    values: Mapping[str, Any] | None = None,
    tools: Names = (),
    servers: Names = (),
    seed: int | None = None,
    allow_destructive: bool = False,
    network: bool = False,
    timeout: float | None = None,
    protocol: ProtocolChoice = "auto",
    config: Config | PathLike | None = None,
    plugins: Iterable[object] = (),
) -> Snapshot:
    """Record what a server lists and does.

    Args:
        server: An `mcpServers` file or its content, a `server.py`, a URL or a dataset.
        fixture: A folder. The server works on a copy of it, and is contained.
        output: The file to write. By default nothing is written.
        cases: Cases whose calls are made too. Their rules are not checked.
        values: Real values for parameters, by `name` or `tool.name`.
        tools: The tools to cover, by name or pattern. By default all.
        servers: The server to use, where there are several.
        allow_destructive: Call tools that are not marked harmless, though the server is not contained.
        network: Leave a server with a fixture its network.
    """
    target, loaded = read_target(server, as_names(servers), protocol), settings(config, None, None, timeout)
    target = on_fixture(target, fixture, network, output)
    if output is not None:
        check_writable(check_replaceable(output).parent)
    plan = _plan(target, loaded, cases, values, tools, seed, allow_destructive, plugins)
    with hosting(target, loaded) as host:
        made = take_snapshot(host, plan)
    if output is not None:
        made.save(output)
    return made


def diff(
    old: ServerSource | Snapshot,
    new: ServerSource,
    *,
    fixture: PathLike | None = None,
    output: PathLike | None = None,
    cases: CaseSource | None = None,
    values: Mapping[str, Any] | None = None,
    tools: Names = (),
    servers: Names = (),
    seed: int | None = None,
    allow_destructive: bool = False,
    network: bool = False,
    timeout: float | None = None,
    protocol: ProtocolChoice = "auto",
    config: Config | PathLike | None = None,
    plugins: Iterable[object] = (),
) -> DiffReport:
    """What has changed from one version of a server to another. `old` may be a snapshot, or its file.

    `output` is a folder for the reports. The other keywords are those of `snapshot`.
    """
    with ExitStack() as stack:
        stack.enter_context(on_failure(lambda: retire(output)))
        if isinstance(new, Snapshot) or _names_a_snapshot(new):
            raise ConfigError("Only the old version can be a snapshot. Give the new one as a server.")
        target, loaded = read_target(new, as_names(servers), protocol), settings(config, None, None, timeout)
        target = on_fixture(target, fixture, network, output)
        if output is not None:
            check_writable(output)
        plan = _plan(target, loaded, cases, values, tools, seed, allow_destructive, plugins)
        old = load_snapshot(Path(str(old)).expanduser()) if _names_a_snapshot(old) else old
        if isinstance(old, Snapshot):
            old_host, notes = None, _fit(old, target.fixture, plan)
        else:
            old_target = on_fixture(read_target(old, as_names(servers), protocol), fixture, network)
            plan = evolve(plan, values={**old_target.guidance.values, **plan.values})
            old_host, notes = stack.enter_context(hosting(old_target, loaded)), []
        host = stack.enter_context(hosting(target, loaded))
        # The new one starts first, so that its trouble shows at once. It is closed since the two may share a port.
        with Subject(host, 0, plan.secrets) as subject:
            names = [tool["name"] for tool in subject.listing]
        recorded = old if isinstance(old, Snapshot) else take_snapshot(old_host or host, plan, names)
        subject = stack.enter_context(Subject(host, 0, plan.secrets))
        report = Comparer(stack, subject, plan, old_host).report(recorded)
    report = evolve(report, notes=(*notes, *report.notes))
    if output is not None:
        write_outputs(Path(output).expanduser(), render_files(report))
    return report


def _names_a_snapshot(source: object) -> bool:
    return (
        isinstance(source, str | os.PathLike)
        and is_snapshot(Path(source).expanduser())
        and Path(source).suffix != ".py"
    )


def _plan(
    target: Target,
    config: Config,
    cases: CaseSource | None,
    values: Mapping[str, Any] | None,
    tools: Names,
    seed: int | None,
    allow_destructive: bool,
    plugins: Iterable[object],
) -> Plan:
    return Plan(
        tools=as_names(tools),
        cases=() if cases is None else gather_cases(cases, target, Plugins(plugins))[1],
        values=target.guidance.values | dict(values or {}),
        seed=config.seed if seed is None else seed,
        allow_destructive=allow_destructive,
        progress=logger.info,
    )


def _fit(recorded: Snapshot, fixture: Fixture | None, plan: Plan) -> list[str]:
    """Raises ConfigError where the new version could not be given what the old one had."""
    if (recorded.fixture is None) != (fixture is None):
        advice = "Leave out --fixture" if fixture else "Give the same folder with --fixture DIR"
        raise ConfigError(f"The snapshot was made with {'no' if fixture else 'a'} fixture. {advice}, or make it again.")
    then, now = recorded.fixture or {}, fixture.digests if fixture else {}
    if changed := sorted(path for path in {*then, *now} if then.get(path) != now.get(path)):
        raise ConfigError(
            f"The fixture has changed since the snapshot, in {listed(changed)}. Restore it, or make the snapshot again."
        )
    inputs = fingerprint([step.arguments for one in recorded.scenarios for step in one.steps])
    for name in re.findall(r"\[redacted:([^\]]+)\]", inputs):
        if f"[redacted:{name}]" not in plan.secrets.values():
            raise ConfigError(f"The snapshot leaves out the secret {name}. Give it again, as --value {name}=VALUE.")
    return ["A snapshot has its own calls, so --cases had no effect. Give it to `mcpflow snapshot`."] * bool(plan.cases)
