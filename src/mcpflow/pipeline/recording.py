"""Run a project's untouched workflow once against real services, and write down its HTTP."""

import os
import re
import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from attrs import evolve, frozen

from mcpflow.config import Config, load_config
from mcpflow.credentials import credentials_in, is_secret_name
from mcpflow.datasets.project import load_project
from mcpflow.datasets.records import RECORDING, RUNNER, Project
from mcpflow.errors import ConfigError, DatasetError
from mcpflow.execution.executor import Executor
from mcpflow.execution.variables import named_variables, redactor_for
from mcpflow.execution.workspace import Workspace
from mcpflow.oracle.diagnosis import explain, why_not_offline, why_unusable
from mcpflow.recordings import llm
from mcpflow.recordings.forwarding import OUT_OF_SCOPE, Forwarder, Host, not_allowed, read_host, show_host
from mcpflow.recordings.har import write_har
from mcpflow.recordings.messages import Recording
from mcpflow.recordings.outside import Outside, declared_reads, replaying
from mcpflow.recordings.routes import Routes
from mcpflow.recordings.secrets import scrubbed, secret_parts, without_secrets
from mcpflow.redaction import MIN_LENGTH


@frozen(kw_only=True)
class RecordedRequest:
    tool: str
    """Empty for one that was sent before the first call."""
    kind: str
    """`read`, `write` or `prompt`."""
    method: str
    url: str
    status: int


@frozen(kw_only=True)
class Recorded:
    path: Path
    requests: tuple[RecordedRequest, ...]


def record(
    dataset: str | os.PathLike[str],
    *,
    allow_hosts: str | Sequence[str] = (),
    env: str | Sequence[str] = (),
    secrets: str | Sequence[str] = (),
    config: Config | str | os.PathLike[str] | None = None,
) -> Recorded:
    """Run the workflow once, and write `recording.har` into the project. After a failure, nothing is written.

    Args:
        dataset: The folder of one project.
        allow_hosts: The only hosts that are sent anything, each with or without a port.
        env: The names of variables that the project needs. Their values are stored.
        secrets: The same, for values that are stored nowhere.
        config: For its timeout, its runner and its sandbox.
    """
    settings = config if isinstance(config, Config) else load_config(None if config is None else Path(config))
    settings = evolve(settings, sandbox=evolve(settings.sandbox, env=()))
    root = Path(dataset).expanduser()
    project = load_project(root, root.resolve().name)
    hosts, env, secrets = [read_host(one) for one in _listed(allow_hosts)], _listed(env), _listed(secrets)
    variables = _variables(project, env, secrets)
    hidden = {name: variables[name] for name in secrets}
    reads = declared_reads(project)
    if not os.access(project.root, os.W_OK) or (project.root / RECORDING).is_dir():
        raise ConfigError(f"{project.root / RECORDING}: cannot be written. Record in a copy of the project.")
    with Executor(settings) as executor:
        try:
            recording = without_secrets(_run_once(executor, project, settings, hosts, variables), hidden)
        except DatasetError as problem:
            raise DatasetError(f"{scrubbed(str(problem), hidden)}\nNothing was recorded.") from None
        _check_replay(executor, project, recording)
    write_har(project.root / RECORDING, recording)
    routes = Routes(recording, reads)
    requests = (
        RecordedRequest(
            tool="" if one.call is None else recording.calls[one.call].tool,
            kind="prompt" if llm.is_prompt(one.request) else "read" if routes.is_read(one.request) else "write",
            method=one.request.method,
            url=one.request.url,
            status=one.response.status,
        )
        for one in recording.exchanges
    )
    return Recorded(path=project.root / RECORDING, requests=tuple(requests))


def _listed(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _variables(project: Project, env: Sequence[str], secrets: Sequence[str]) -> dict[str, str]:
    if not all(re.fullmatch(r"[A-Za-z_]\w*", name) for name in (*env, *secrets)):
        raise ConfigError("--env and --secret take the name of a variable, such as API_TOKEN, and not its value.")
    variables = named_variables(project, [*env, *secrets])
    parts = {name: secret_parts(variables[name]) for name in secrets}
    for name in (name for name in env if name not in secrets):
        value = variables[name]
        in_a_url = (
            "://" in value
            and re.search("[@=]", value)
            and any(credentials_in(value))
            and not any(variables[one] in value for one in secrets)
        )
        if in_a_url or (is_secret_name(name) and not value.isdigit() and "://" not in value):
            raise ConfigError(f"{name} seems to hold a secret, and --env would store it. Give it as --secret {name}.")
    for name, found in parts.items():
        if len(variables[name]) < MIN_LENGTH:
            raise ConfigError(
                f"The secret {name} has fewer than {MIN_LENGTH} characters, so it cannot be told from other "
                f"text. Record with a longer one."
            )
        for path in (path for path in project.files if path != RECORDING):
            if any(len(part) >= MIN_LENGTH and part.encode() in (project.read(path) or b"") for part in found):
                raise DatasetError(
                    f"{project.root / path}: holds the value of {name}, and generated code can read it. Take it out."
                )
    return variables


def _run_once(
    executor: Executor, project: Project, config: Config, hosts: Sequence[Host], variables: dict[str, str]
) -> Recording:
    with closing(Forwarder(hosts, config.e2e_config.execution_timeout)) as forwarder:
        runtime = executor.runtime(project, Outside(service=lambda *_: forwarder, hosts=hosts, variables=variables))
        runtime.redactor |= redactor_for(variables, {})
        clock = time.time()
        with Workspace(runtime) as workspace:
            outcome, tried = workspace.run_workflow(again=False), workspace.tried_hosts()
    sent = f" The service has seen {len(forwarder.exchanges)} of its requests." * bool(forwarder.exchanges)
    if problem := forwarder.problem or (tried and not_allowed(tried)):
        raise DatasetError(f"{project.root / RUNNER} cannot be recorded: {problem}{sent}")
    reached = {one.request.origin[1] for one in forwarder.exchanges}
    idle = ", ".join(show_host(host) for host in hosts if host[0] not in reached)
    silence = f" No request went to {idle}. {OUT_OF_SCOPE}" * bool(idle)
    if reason := why_unusable(outcome, runtime):
        raise DatasetError(
            f"{explain(runtime, RUNNER, reason, outcome.stderr or outcome.stdout)}\n{silence}{sent}".rstrip()
        )
    if not forwarder.exchanges:
        raise DatasetError(f"{project.root / RUNNER} made no request, so it needs no recording.{silence}")
    if all(one.response.status >= 400 for one in forwarder.exchanges):
        first = forwarder.exchanges[0]
        raise DatasetError(
            f"{project.root / RUNNER}: every request failed, as {first.request.method} "
            f"{first.request.address} did with {first.response.status}. Check the service, and give each "
            f"variable that the project reads as --env or --secret."
        )
    return Recording(
        clock=round(clock), variables=variables, calls=tuple(forwarder.calls), exchanges=tuple(forwarder.exchanges)
    )


def _check_replay(executor: Executor, project: Project, recording: Recording) -> None:
    runtime = executor.runtime(project, replaying(project, recording))
    with Workspace(runtime) as workspace:
        outcome, tried = workspace.run_workflow(), workspace.tried_hosts()
    if reason := why_unusable(outcome, runtime) or why_not_offline(runtime, tried, outcome):
        raise DatasetError(
            f"{project.root / RUNNER} works with the services, but not with their recording: it {reason}. It may check "
            "the form of a secret, or a signature that is made with one. Nothing was recorded."
        )
