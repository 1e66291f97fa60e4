"""What `--server` names: an `mcpServers` file, a `server.py`, a URL or a dataset."""

import io
import itertools
import json
import os
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args
from urllib.parse import urlsplit

from attrs import Factory, evolve, field, frozen

from mcpflow.credentials import credentials_in, is_secret_name
from mcpflow.datasets.records import Project
from mcpflow.errors import ConfigError, DatasetError
from mcpflow.locations import the_one_of
from mcpflow.redaction import Redactor, secrets_of
from mcpflow.servers.editors import editor_variables, read_server_file, refuse_prompts, workspace_of
from mcpflow.servers.stray_keys import entry_notes, file_notes
from mcpflow.textfiles import did_you_mean, read_bytes, read_text
from mcpflow.variables import expand

if TYPE_CHECKING:
    from mcpflow.servers.fixture import Fixture

ServerSource = str | os.PathLike[str] | Mapping[str, Any]
ProtocolChoice = Literal["auto", "legacy"]
"""The newest version of MCP that the server has, or the newest with a handshake and a session."""

FIXTURE = "${fixture}"
"""Stays as it is in a server's entry, until the copy of the fixture has a path."""


@frozen(kw_only=True)
class Command:
    """A server that mcpflow starts, and talks to over stdio."""

    name: str
    arguments: tuple[str, ...] = field(repr=False)
    env: dict[str, str] = field(default=Factory(dict), repr=False)
    cwd: Path | None = None
    protocol: ProtocolChoice = "auto"

    def __str__(self) -> str:
        """The program's name alone: an argument may be a secret that nothing marks as one."""
        return os.path.basename(self.arguments[0].partition(" ")[0])


@frozen(kw_only=True)
class Endpoint:
    """A server that is already listening."""

    name: str
    url: str = field(repr=False)
    headers: dict[str, str] = field(default=Factory(dict), repr=False)
    sse: bool = False
    protocol: ProtocolChoice = "auto"

    def __str__(self) -> str:
        """Without the path, in which some services take the key."""
        parts = urlsplit(self.url)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"


@frozen(kw_only=True)
class ProjectTarget:
    """The server of a dataset. It runs on a copy, in the dataset's environment and the sandbox."""

    name: str
    project: Project

    def __str__(self) -> str:
        return str(self.project.root)


ServerTarget = Command | Endpoint | ProjectTarget


@frozen(kw_only=True)
class Guidance:
    """What a user says about the cases to be generated."""

    count: int | None = None
    values: dict[str, Any] = Factory(dict)
    """Values for parameters, by `name` or `tool.name`."""
    rules: tuple[str, ...] = ()
    fields: dict[str, str] = Factory(dict)
    """Further fields for the model to fill in, each with what it is to hold."""

    def values_for(self, tool: str) -> dict[str, Any]:
        own = {key.removeprefix(f"{tool}."): value for key, value in self.values.items() if key.startswith(f"{tool}.")}
        return self.values | own


@frozen(kw_only=True)
class Target:
    fixture: "Fixture | None" = None
    """Its commands work on a copy of this."""
    network: bool = False
    """They keep their network there."""
    servers: tuple[ServerTarget, ...]
    guidance: Guidance = Factory(Guidance)
    redactor: Redactor = Factory(Redactor)
    notes: tuple[str, ...] = ()
    """On settings that have no effect where they stand."""
    partial: bool = False
    """The source has further servers, which were not chosen."""


def read_target(source: ServerSource, names: Sequence[str] = (), protocol: ProtocolChoice = "auto") -> Target:
    """The servers that a source names. `names` chooses among several."""
    if protocol not in get_args(ProtocolChoice):
        raise ConfigError(f"There is no protocol {protocol!r}. {did_you_mean(protocol, get_args(ProtocolChoice))}")
    target = _read(source, names)
    servers = (one if isinstance(one, ProjectTarget) else evolve(one, protocol=protocol) for one in target.servers)
    return evolve(target, servers=tuple(servers))


def _read(source: ServerSource, names: Sequence[str]) -> Target:
    if isinstance(source, Mapping):
        return _from_config(source, "the server configuration", Path(), names)
    if isinstance(source, str) and source.startswith(("http://", "https://")):
        return _from_config({"url": source}, "--server", Path(), names)
    path = Path(source).expanduser()
    if not os.path.isfile(path) and (os.path.isdir(path) or not path.suffix):
        datasets = _datasets(path)
        chosen = _chosen(datasets, names, str(path))
        return Target(servers=tuple(datasets[name] for name in chosen), partial=len(chosen) < len(datasets))
    if path.suffix in (".py", ".js", ".mjs", ".cjs"):
        return Target(servers=(Command(name=path.stem, arguments=_script_command(path)),))
    return _from_config(read_server_file(path), str(path), path.parent, names)


def _script_command(path: Path) -> tuple[str, ...]:
    source, script = read_bytes(path), str(path.absolute())
    if path.suffix != ".py":
        return ("node", script)
    if b"FastMCP(" in source and not re.search(rb"__main__|\.run\w*\(", source):  # it defines a server but starts none
        return (sys.executable, "-m", "fastmcp.cli", "run", script, "--no-banner")
    return (sys.executable, script)


def _datasets(path: Path) -> dict[str, ProjectTarget]:
    from mcpflow.datasets.discovery import discover
    from mcpflow.datasets.project import load_project

    try:
        folders = discover(path)
    except DatasetError as problem:
        raise ConfigError(f"{problem} As a server, give an mcpServers file, a server.py, a URL or a dataset.") from None
    found = {}
    for folder in folders:
        for root in folder.projects:
            name = folder.name if len(folder.projects) == 1 else f"{folder.name}/{root.name}"
            found[name] = ProjectTarget(name=name, project=load_project(root, folder.name))
    return found


def _chosen(available: Mapping[str, Any], names: Sequence[str], where: str) -> list[str]:
    for name in names:
        if name not in available:
            raise ConfigError(f"{where}: has no server {name!r}. {did_you_mean(name, available)}")
    return list(dict.fromkeys(names or available))


def _from_config(data: Any, where: str, folder: Path, names: Sequence[str]) -> Target:
    shape = 'It must read {"mcpServers": {"NAME": {"command": ..., "args": [...]}}}, or give a "url" for HTTP.'
    if not isinstance(data, Mapping):
        raise ConfigError(f"{where}: not a server configuration. {shape}")
    bare = {"server": data} if "command" in data or "url" in data else None
    holder = data["mcp"] if isinstance(data.get("mcp"), Mapping) else data  # as in VS Code's settings.json
    entries = data.get("mcpServers", holder.get("servers", bare))
    if not isinstance(entries, Mapping) or not entries:
        raise ConfigError(f"{where}: names no server under mcpServers. {shape}")
    servers, secrets = [], []
    notes = [] if entries is bare else file_notes(data, where)
    given = editor_variables(folder, holder.get("inputs")) | {FIXTURE: FIXTURE}
    for name in _chosen(entries, names, where):
        reader = _Entry(entries[name], f"{where}: server {name!r}", given)
        if names or entries[name].get("disabled") is not True:
            notes += entry_notes(entries[name], f"{where}: server {name!r}", is_whole_file=entries is bare)
            servers.append(reader.server(name, folder))
            secrets += reader.secrets
    if not servers:
        raise ConfigError(f"{where}: every server is disabled. Enable one.")
    guidance = _guidance(data, where)
    if guidance.count is None and len(servers) == 1:
        guidance = evolve(guidance, count=_guidance(entries[servers[0].name], where).count)
    elif entries is not bare and any("numTestsPerTool" in entries[server.name] for server in servers):
        notes.append(f"{where}: numTestsPerTool has no effect in a server's entry here. Put it beside mcpServers.")
    enabled = {name for name, entry in entries.items() if isinstance(entry, Mapping) and not entry.get("disabled")}
    return Target(
        servers=tuple(servers),
        guidance=guidance,
        redactor=Redactor(secrets),
        notes=tuple(notes),
        partial=bool(enabled - {server.name for server in servers}),
    )


def _guidance(data: Mapping[str, Any], where: str) -> Guidance:
    count = data.get("numTestsPerTool")
    if isinstance(count, str) and count.strip().isdecimal():
        count = int(count)
    if count is not None and (type(count) not in (int, float) or count % 1 != 0 or count < 1):
        raise ConfigError(f"{where}: numTestsPerTool must be a whole number, at least 1.")
    values, rules, fields = (data.get(key) for key in ("parameterValues", "generationRules", "caseFields"))
    if not isinstance(values, Mapping | None):
        raise ConfigError(f'{where}: parameterValues must be an object such as {{"repo_path": "/tmp/scratch"}}.')
    if not isinstance(rules, list | None) or not all(isinstance(rule, str) for rule in rules or ()):
        raise ConfigError(f"{where}: generationRules must be a list of sentences.")
    if not isinstance(fields, Mapping | None) or not all(isinstance(text, str) for text in (fields or {}).values()):
        raise ConfigError(f'{where}: caseFields must be an object such as {{"priority": "high or low"}}.')
    return Guidance(
        count=count and int(count), values=dict(values or {}), rules=tuple(rules or ()), fields=dict(fields or {})
    )


class _Entry:
    """Reads one server's entry. No message quotes a value, since any of them may be a secret."""

    def __init__(self, entry: Any, where: str, given: Mapping[str, str]) -> None:
        if not isinstance(entry, Mapping):
            raise ConfigError(f'{where}: must be an object with a "command" or a "url".')
        self._entry = entry
        self._where = where
        self._given = given
        self.secrets: list[str] = []

    def server(self, name: str, folder: Path) -> Command | Endpoint:
        command = self._entry.get("command")
        url = next(filter(None, map(self._entry.get, ("url", "serverUrl", "httpUrl"))), None)
        if bool(command) == bool(url):
            raise ConfigError(f'{self._where}: needs either a "command" or a "url".')
        return self._endpoint(name, self._text(url, "url")) if url else self._command(name, folder)

    def _endpoint(self, name: str, url: str) -> Endpoint:
        try:
            parts = urlsplit(url)
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            usable = False
        if not usable:
            raise ConfigError(f"{self._where}: url must be an address such as http://localhost:8000/mcp.")
        self.secrets += credentials_in(url)
        headers = {key: value.strip() for key, value in self._pairs("headers").items()}
        for key, value in headers.items():
            if not (key + value).isascii() or not (key + value).isprintable():
                raise ConfigError(f"{self._where}: headers.{key} must be one line of ASCII text.")
        kind = self._entry.get("type", self._entry.get("transport"))
        sse = kind == "sse" or (kind is None and parts.path.rstrip("/").endswith("/sse"))
        return Endpoint(name=name, url=url, headers=headers, sse=sse)

    def _command(self, name: str, folder: Path) -> Command:
        listed = self._entry.get("args") or []
        if not isinstance(listed, list | tuple):
            raise ConfigError(f'{self._where}: args must be a list, such as ["server.py", "--verbose"].')
        program = os.path.expanduser(self._text(self._entry["command"], "command"))
        arguments = (program, *(self._text(item, f"args[{index}]") for index, item in enumerate(listed)))
        for flag, argument in itertools.pairwise(arguments):
            self.secrets += credentials_in(argument)
            if flag.startswith("-") and "=" not in flag and is_secret_name(flag) and not argument.startswith("-"):
                self.secrets.append(argument)
        env = self._env_file(folder) | self._pairs("env")
        return Command(name=name, arguments=arguments, env=env, cwd=self._cwd(folder, arguments))

    def _cwd(self, folder: Path, arguments: Sequence[str]) -> Path | None:
        if not self._entry.get("cwd"):  # its paths may be written from where the file lies
            homes = dict.fromkeys((folder, workspace_of(folder)))
            return next((home.absolute() for home in homes if self._is_written_from(home, arguments)), None)
        cwd = self._path("cwd", folder)
        if FIXTURE in str(cwd):
            return cwd
        if not os.path.isdir(cwd):
            raise ConfigError(f"{self._where}: cwd is not a folder. Create it, or remove the setting.")
        return cwd.absolute()

    def _path(self, key: str, folder: Path) -> Path:
        path = Path(self._text(self._entry[key], key)).expanduser()
        return the_one_of([path, folder / path, workspace_of(folder) / path], f"{self._where}: {key}") or path

    def _env_file(self, folder: Path) -> dict[str, str]:
        if not self._entry.get("envFile"):
            return {}
        from dotenv import dotenv_values

        if not os.path.isfile(path := self._path("envFile", folder)):
            raise ConfigError(f"{self._where}: envFile is not a file. Create it, or remove the setting.")
        written = dotenv_values(stream=io.StringIO(read_text(path)), interpolate=False)
        pairs = {name: value for name, value in written.items() if value is not None}
        for name, value in pairs.items():
            self._keep_secret(name, value)
        return pairs

    def _is_written_from(self, folder: Path, arguments: Sequence[str]) -> bool:
        files = [Path(item) for item in arguments if os.path.isfile(folder / item)]
        return files != [the_one_of([file, folder / file], self._where) for file in files]

    def _pairs(self, key: str) -> dict[str, str]:
        written = self._entry.get(key) or {}
        if not isinstance(written, Mapping):
            raise ConfigError(f'{self._where}: {key} must be an object such as {{"NAME": "value"}}.')
        pairs = {name: self._text(value, f"{key}.{name}") for name, value in written.items() if value is not None}
        for name, value in pairs.items():
            self._keep_secret(name, value)
        return pairs

    def _text(self, value: Any, key: str) -> str:
        if isinstance(value, os.PathLike):
            value = os.fspath(value)
        if isinstance(value, int | float):
            return json.dumps(value)
        if not isinstance(value, str) or "\0" in value:
            raise ConfigError(f"{self._where}: {key} must be text.")
        refuse_prompts(value, self._given, f"{self._where}: {key}")
        return expand(value, f"{self._where}: {key}", self._keep_secret, self._given)

    def _keep_secret(self, name: str, value: str) -> None:
        if FIXTURE not in value:
            self.secrets += secrets_of(name, value)
