"""The two ways of running a server whose versions are compared: over a client, and as a dataset in the sandbox."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from anyio.from_thread import BlockingPortal, start_blocking_portal
from attrs import evolve, frozen

from mcpflow.config import Config
from mcpflow.datasets.records import Project
from mcpflow.errors import ConfigError
from mcpflow.execution.executor import Executor
from mcpflow.execution.runtime import Runtime
from mcpflow.execution.sandbox import is_contained
from mcpflow.execution.workspace import Workspace
from mcpflow.redaction import Redactor
from mcpflow.servers.client import ClientConnection
from mcpflow.servers.fixture import Fixture, FixtureCopy, can_contain
from mcpflow.servers.launchers import fetched
from mcpflow.servers.targets import FIXTURE, Command, Endpoint, ProjectTarget, Target
from mcpflow.wire.call import Call
from mcpflow.wire.server import Conditions


class Instance(Protocol):
    """A server with files of its own."""

    places: dict[str, str]
    """This machine's folders that it may name, each with what stands for it."""

    def start(self) -> list[dict[str, Any]]:
        """Afresh. Gives its tools."""

    def call(self, tool: str, arguments: dict[str, Any]) -> Call: ...

    def changed_files(self) -> dict[str, bytes | None]: ...

    def folders(self) -> set[str]: ...

    def put_back(self) -> bool:
        """Undo the changes to its files while it runs, if that can be done."""

    def close(self) -> None: ...


@frozen(kw_only=True)
class Host:
    name: str
    instance: Callable[[int], Instance]
    """For a hash seed."""
    files: Fixture | Project | None
    contained: bool
    """Whatever its tools do stays in a copy."""
    redactor: Redactor


@contextmanager
def hosting(target: Target, config: Config) -> Iterator[Host]:
    if len(target.servers) > 1:
        names = ", ".join(server.name for server in target.servers)
        raise ConfigError(f"There are several servers ({names}). Choose one with --server-name.")
    (server,), redactor = target.servers, target.redactor
    fixture, network = target.fixture, target.network
    with ExitStack() as stack:
        if isinstance(server, ProjectTarget):
            sandbox = evolve(config.sandbox, network=config.sandbox.network or network)
            runtime = stack.enter_context(Executor(evolve(config, sandbox=sandbox))).runtime(server.project)
            yield Host(
                name=server.name,
                instance=partial(_Dataset, runtime),
                files=server.project,
                contained=is_contained(runtime.protections),
                redactor=redactor | runtime.redactor,
            )
            return
        if fixture and isinstance(server, Command):
            server = stack.enter_context(fetched(server, redactor))
        portal, timeout = stack.enter_context(start_blocking_portal()), config.e2e_config.execution_timeout
        yield Host(
            name=server.name,
            instance=partial(_Client, portal, server, fixture, network, timeout, redactor),
            files=fixture,
            contained=bool(fixture) and can_contain() and not network,
            redactor=redactor,
        )


class _Client:
    def __init__(
        self,
        portal: BlockingPortal,
        server: Command | Endpoint,
        fixture: Fixture | None,
        network: bool,
        timeout: float,
        redactor: Redactor,
        hash_seed: int,
    ) -> None:
        self._portal = portal
        self._copy = FixtureCopy(fixture) if fixture else None
        self.places = {str(Path.home()): "${userHome}", str(Path.cwd()): "${cwd}"}
        if isinstance(server, Command):
            origin = (server.cwd or Path.cwd()).absolute()
            programs = (origin / word for word in server.arguments if len(word) < 200 and (origin / word).is_file())
            self.places |= {str(path.parents[path.parent.name == "bin"]): "${server}" for path in programs}
            server = evolve(server, env={"PYTHONHASHSEED": str(hash_seed)} | server.env)
            if self._copy:
                server = self._copy.command(server, network=network)
                self.places |= {str(self._copy.root): FIXTURE, str(self._copy.home): "${home}"}
        self._connection = ClientConnection(server, timeout, redactor)

    def start(self) -> list[dict[str, Any]]:
        self._portal.call(partial(self._connection.close, patient=not self._copy))
        if self._copy:
            self._copy.renew()
        listing: list[dict[str, Any]] = self._portal.call(self._connection.list_tools)
        if self._copy:
            self._copy.keep()
        return listing

    def call(self, tool: str, arguments: dict[str, Any]) -> Call:
        call: Call = self._portal.call(self._connection.call, tool, arguments)
        return call

    def changed_files(self) -> dict[str, bytes | None]:
        return self._copy.changed_files() if self._copy else {}

    def folders(self) -> set[str]:
        return self._copy.folders() if self._copy else set()

    def put_back(self) -> bool:
        return self._copy.put_back() if self._copy else True

    def close(self) -> None:
        try:
            self._portal.call(partial(self._connection.close, patient=not self._copy))
        finally:
            if self._copy:
                self._copy.close()


class _Dataset:
    def __init__(self, runtime: Runtime, hash_seed: int) -> None:
        self._fresh = partial(Workspace, runtime, None, Conditions(hash_seed=hash_seed))
        self._workspace = self._fresh()
        self.places: dict[str, str] = {}

    def start(self) -> list[dict[str, Any]]:
        self._workspace.close()
        self._workspace = self._fresh()
        self._session = self._workspace.session()
        self.places = {str(self._workspace.root): FIXTURE, str(self._workspace.root.parent): "${home}"}
        return self._session.list_tools()

    def call(self, tool: str, arguments: dict[str, Any]) -> Call:
        return self._session.call(tool, arguments)

    def changed_files(self) -> dict[str, bytes | None]:
        return self._workspace.changed_files()

    def folders(self) -> set[str]:
        return set()

    def put_back(self) -> bool:
        return False  # a fork of the warm worker is as quick

    def close(self) -> None:
        self._workspace.close()
