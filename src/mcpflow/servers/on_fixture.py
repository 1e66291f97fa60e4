"""A server that works on a copy of a fixture, for test cases."""

from typing import Any

from attrs import evolve

from mcpflow.portable.values import with_texts
from mcpflow.redaction import Redactor
from mcpflow.servers.client import ClientConnection
from mcpflow.servers.fixture import FixtureCopy, can_contain
from mcpflow.servers.targets import FIXTURE, Command
from mcpflow.wire.call import Call


class FixtureConnection(ClientConnection):
    """`${fixture}` in an input is the copy's path, and stands for it in a result. A new server gets a new copy."""

    def __init__(
        self, server: Command, timeout: float, redactor: Redactor, copy: FixtureCopy, *, network: bool
    ) -> None:
        super().__init__(copy.command(server, network=network), timeout, redactor)
        self.contained = can_contain() and not network
        self.copy = copy
        self.is_fresh = True
        """No call has been made since it started."""
        self.wrote = False
        """The last call changed a file."""

    async def call(self, tool: str, arguments: dict[str, Any]) -> Call:
        if self.is_fresh:
            await self._connected()
            self.copy.keep()
        root, before, self.is_fresh = str(self.copy.root), self._state(), False
        call = await super().call(tool, with_texts(arguments, lambda text: text.replace(FIXTURE, root)))
        self.wrote = self._state() != before
        return evolve(
            call, arguments=arguments, result=with_texts(call.result, lambda text: text.replace(root, FIXTURE))
        )

    async def put_back(self, *, restart: bool) -> None:
        if not self.is_fresh and (restart or not self.copy.put_back()):
            await self.close()

    async def close(self, *, patient: bool = True) -> None:
        await super().close(patient=False)  # whatever it would still save is thrown away
        self.copy.renew()
        self.is_fresh = True

    def _state(self) -> object:
        return self.copy.changed_files(), self.copy.folders()
