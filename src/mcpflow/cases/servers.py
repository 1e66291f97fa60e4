"""The servers under test, as one: their tools, and which of them a call goes to."""

import asyncio
from collections import defaultdict
from contextlib import ExitStack, closing, suppress
from typing import TYPE_CHECKING, Any, Protocol, Self

from attrs import evolve

from mcpflow.cases.coverage import Coverage
from mcpflow.cases.exercised import Role, reads_as_refusal, role_by_name
from mcpflow.cases.protocol import Response
from mcpflow.cases.records import CaseStep, ListedTool
from mcpflow.config import Config
from mcpflow.errors import ConfigError, ExecutionError
from mcpflow.redaction import Redactor
from mcpflow.servers.targets import Command, ProjectTarget, ServerTarget, Target
from mcpflow.textfiles import did_you_mean
from mcpflow.wire.call import Call
from mcpflow.wire.schemas import without_foreign_patterns

if TYPE_CHECKING:
    from mcpflow.servers.on_fixture import FixtureConnection


class Connection(Protocol):
    redactor: Redactor
    protocol: str
    contained: bool
    """Whatever its tools do stays in a copy."""
    tools_changed: bool
    """The server has said so since it last listed them."""
    notes: list[str]

    async def list_tools(self) -> list[dict[str, Any]]: ...

    async def call(self, tool: str, arguments: dict[str, Any]) -> Call: ...

    async def read_resource(self, uri: str) -> Call: ...

    async def close(self, *, patient: bool = True) -> None: ...


class UnknownNameError(LookupError):
    """Looks for a likely name only when it is shown: that is slow, and of many problems only the first are."""

    @property
    def hint(self) -> str:
        return did_you_mean(*self.args[1:])

    def __str__(self) -> str:
        return f"{self.args[0]} {self.args[1]!r}. {self.hint}"


class UnknownToolError(UnknownNameError):
    pass


class Servers:
    """An async context manager. A server that does not start is the user's to fix, so it raises ConfigError."""

    def __init__(self, target: Target, config: Config) -> None:
        self.target = target
        self._config = config
        self._connections: dict[str, Connection] = {}
        self._executor: Any = None
        self._stack = ExitStack()
        self._on_fixture: FixtureConnection | None = None
        self._may_remember = False
        """A call may have left something in the memory of the server on the fixture."""
        self.coverage = Coverage()
        self._by_name: dict[str, list[ListedTool]] = defaultdict(list)
        self._listings: dict[str, list[ListedTool]] = {}
        self._called: set[str] = set()
        """The servers that have been called since they last listed their tools."""
        self._changeable: set[str] = set()
        """Those whose tools have been seen to change."""
        self.tools: list[ListedTool] = []
        self.redactor = target.redactor

    async def __aenter__(self) -> Self:
        try:
            for server in self.target.servers:
                connection = self._connections[server.name] = await self._connection(server)
                self.redactor |= connection.redactor
                await self._list(server.name)
        except BaseException as problem:
            await self._close(patient=False)
            if isinstance(problem, ExecutionError):
                raise ConfigError(str(problem)) from None
            raise
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        await self._close(patient=kind is None)

    def find(self, name: str, server: str = "") -> ListedTool:
        """The tool that a step means, or LookupError with a message."""
        if server and server not in self._connections:
            raise UnknownNameError("server: there is no server", server, self._connections)
        found = [tool for tool in self._by_name.get(name, ()) if server in ("", tool.server)]
        if not found:
            offered = {tool.name for tool in self.tools if server in ("", tool.server)}
            raise UnknownToolError("toolName: unknown tool", name, offered)
        if len(owners := dict.fromkeys(tool.server for tool in found)) > 1:
            raise LookupError(f'toolName: {" and ".join(owners)} each have {name!r}. Add "server": "NAME" to the case.')
        return found[0]

    def listed(self, step: CaseStep) -> ListedTool | None:
        with suppress(LookupError):
            return None if step.is_read else self.find(step.tool, step.server)
        return None

    def server_of(self, step: CaseStep, previous: str = "") -> str:
        """The server that a step goes to, or "" for a tool that none lists now. Raises LookupError with a message."""
        if not step.is_read:
            try:
                return self.find(step.tool, step.server).server
            except UnknownToolError:
                return step.server
        name = step.server or (next(iter(self._connections)) if len(self._connections) == 1 else previous)
        if not name:
            raise LookupError('resource: there are several servers. Add "server": "NAME" to the step.')
        if name not in self._connections:
            raise UnknownNameError("server: there is no server", name, self._connections)
        return name

    async def refresh(self, *, in_doubt: bool = False) -> bool:
        """List again the tools of each server that is known to change them or, in doubt, that may have."""
        stale = [
            name
            for name, connection in self._connections.items()
            if connection.tools_changed or (name in self._called and (in_doubt or name in self._changeable))
        ]
        for name in stale:
            await self._list(name)
        return bool(stale)

    async def _list(self, name: str) -> None:
        connection = self._connections[name]
        listed = (
            ListedTool.from_wire(without_foreign_patterns(entry), name) for entry in await connection.list_tools()
        )
        tools = [evolve(tool, destructive=tool.destructive and not connection.contained) for tool in listed]
        self._called.discard(name)
        if self._listings.get(name, tools) != tools:
            self._changeable.add(name)
        self._listings[name] = tools
        self.tools = [tool for listing in self._listings.values() for tool in listing]
        self._by_name.clear()
        for tool in self.tools:
            self._by_name[tool.name].append(tool)

    def masked(self, tool: ListedTool) -> ListedTool:
        """The tool as a model may see it."""
        mask = self.redactor
        return evolve(
            tool,
            description=mask.text(tool.description),
            input_schema=mask.value(tool.input_schema),
            output_schema=mask.value(tool.output_schema),
        )

    async def perform(self, step: CaseStep) -> Response:
        name = step.server or self.server_of(step)
        self._called.add(name)
        if step.is_read:
            return Response(await self._connections[name].read_resource(step.input["uri"]))
        call = await self._connections[name].call(step.tool, step.input)
        wrote, tool = bool(self._on_fixture and self._on_fixture.wrote), self.listed(step)
        self.coverage.note(name, call, wrote=wrote)
        reads = (tool and tool.read_only) or role_by_name(step.tool) is Role.READS
        self._may_remember |= not (wrote or reads or reads_as_refusal(call))
        return Response(call)

    async def probe(self, tool: ListedTool, arguments: dict[str, Any]) -> Call | None:
        """A call that no case has asked for, where it can do no harm."""
        connection = self._connections[tool.server]
        with suppress(ExecutionError):
            return await connection.call(tool.name, arguments) if tool.read_only or connection.contained else None
        return None

    @property
    def has_a_used_fixture(self) -> bool:
        return bool(self._on_fixture and not self._on_fixture.is_fresh)

    async def put_back(self) -> None:
        """Undo what a case has done to the fixture, if there is one."""
        if self._on_fixture:
            await self._on_fixture.put_back(restart=self._may_remember)
        self._may_remember = False

    async def reset(self) -> None:
        """The next call to each server gets a fresh one."""
        self._called |= self._changeable
        for connection in self._connections.values():
            await connection.close()

    @property
    def notes(self) -> list[str]:
        several = len(self._connections) > 1
        return [*map(self.redactor.text, self.target.notes)] + [
            self.redactor.text(f"{name}: {note}" if several else note)
            for name, connection in self._connections.items()
            for note in list(dict.fromkeys(connection.notes))[:5]
        ]

    @property
    def protocols(self) -> dict[str, str]:
        return {name: connection.protocol for name, connection in self._connections.items()}

    async def _connection(self, server: ServerTarget) -> Connection:
        # Imported here, because each kind of server needs libraries that take seconds to load.
        if isinstance(server, ProjectTarget):
            from mcpflow.execution.executor import Executor
            from mcpflow.servers.dataset import DatasetConnection

            self._executor = self._executor or Executor(self._config)
            return DatasetConnection(server, await asyncio.to_thread(self._executor.runtime, server.project))
        from mcpflow.servers.client import ClientConnection
        from mcpflow.servers.fixture import FixtureCopy
        from mcpflow.servers.launchers import fetched
        from mcpflow.servers.on_fixture import FixtureConnection

        timeout = self._config.e2e_config.execution_timeout
        if not (self.target.fixture and isinstance(server, Command)):
            return ClientConnection(server, timeout, self.redactor)
        command = await asyncio.to_thread(self._stack.enter_context, fetched(server, self.redactor))
        copy = self._stack.enter_context(closing(FixtureCopy(self.target.fixture)))
        self._on_fixture = FixtureConnection(command, timeout, self.redactor, copy, network=self.target.network)
        return self._on_fixture

    async def _close(self, *, patient: bool) -> None:
        try:
            if self._executor and not patient:
                self._executor.close()  # a thread may still be waiting for a call
            await asyncio.gather(*(connection.close(patient=patient) for connection in self._connections.values()))
        finally:
            self._stack.close()
            if self._executor:
                self._executor.close()
