"""Call the tools of a dataset's server, which runs on a copy, in its own environment and the sandbox."""

import asyncio
from contextlib import ExitStack
from typing import Any

from mcpflow.datasets.records import SERVER
from mcpflow.errors import ExecutionError
from mcpflow.execution.runtime import Runtime
from mcpflow.execution.sandbox import is_contained
from mcpflow.execution.session import Session
from mcpflow.execution.workspace import Workspace
from mcpflow.output import one_line
from mcpflow.servers.logs import its_stderr
from mcpflow.servers.targets import ProjectTarget
from mcpflow.wire.call import Call
from mcpflow.wire.server import ServerStartError


class DatasetConnection:
    """After `close`, the next call gets a fresh copy as well as a fresh server."""

    def __init__(self, dataset: ProjectTarget, runtime: Runtime) -> None:
        self._dataset = dataset
        self._runtime = runtime
        self._stack = ExitStack()
        self._session: Session | None = None
        self.redactor = runtime.redactor
        self.protocol = ""
        self.tools_changed = False
        self.contained = is_contained(runtime.protections)
        self.notes = [*runtime.warnings, *dataset.project.notes]

    async def list_tools(self) -> list[dict[str, Any]]:
        try:
            return await asyncio.to_thread(lambda: self._started().list_tools())
        except ServerStartError as problem:
            raise self._unusable(problem) from None

    async def call(self, tool: str, arguments: dict[str, Any]) -> Call:
        try:
            return await asyncio.to_thread(lambda: self._started().call(tool, arguments))
        except ServerStartError as problem:
            raise self._unusable(problem) from None

    async def read_resource(self, uri: str) -> Call:
        try:
            return await asyncio.to_thread(lambda: self._started().read_resource(uri))
        except ServerStartError as problem:
            raise self._unusable(problem) from None

    async def close(self, *, patient: bool = True) -> None:
        self._session = None
        await asyncio.to_thread(self._stack.close)

    def _started(self) -> Session:
        if self._session is None:
            workspace = self._stack.enter_context(Workspace(self._runtime))
            self._session = self._stack.enter_context(workspace.session())
        return self._session

    def _unusable(self, problem: ServerStartError) -> ExecutionError:
        return ExecutionError(
            f"The server {self._dataset.name!r} did not start: {one_line(self.redactor.text(problem.reason))}.\n"
            f"Command: python {SERVER}, in a copy of {self._dataset}" + its_stderr(self.redactor.text(problem.stderr))
        )
