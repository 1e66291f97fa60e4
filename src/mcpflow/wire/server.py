"""A server is anything that can be started afresh and called. The comparison needs nothing else of it."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

from attrs import Factory, frozen

from mcpflow.errors import MCPFlowError
from mcpflow.wire.call import Call
from mcpflow.wire.requests import Trouble
from mcpflow.wire.steps import Step


class ServerStartError(MCPFlowError):
    """The server exited, hung or refused before it could be used. The doing of its code, and not of mcpflow."""

    def __init__(self, reason: str, stderr: str = "") -> None:
        super().__init__(reason)
        self.reason = reason
        self.stderr = stderr


@frozen(kw_only=True)
class Conditions:
    """The circumstances of a run that a program can notice."""

    hash_seed: int = 0
    random_seed: int | None = None
    """Seeds the `random` module. None seeds it from the system."""
    clock: float | None = None
    """The Unix time at which the wall clock starts, to tick on from there. None is the real clock."""
    paced: bool = False
    """A server's nth tool call meets the time `clock + 2n`, unless it is past, and the seed `random_seed + n`."""
    trouble: Trouble = ""


@frozen(kw_only=True)
class Setup:
    """What a server is started with, the same for the original and for each candidate."""

    files: Mapping[str, bytes] = Factory(dict)
    """Written over the server's own, such as those that a workflow's runner writes before it calls."""
    needs_runner: bool = False
    """The calls work only inside the workflow's own run, as when its runner starts a service."""
    conditions: Conditions = Conditions()
    answers: Mapping[str, Mapping[str, Any]] = Factory(dict)
    """By tool and method: what the client answers when the tool asks it something."""


@frozen
class Effect:
    """Something that a call did besides answering."""

    kind: str
    key: str
    """For the kind `file`, its path. For a `request` that writes, its method and its URL."""
    value: Any
    """What the file now holds, as `differential.decode` reads it. None for a deleted one. Of a request, its content."""
    size: int = 0


class Connection(Protocol):
    """One running server."""

    root: str
    """Its folder, which is never the same twice."""
    calls: list[Call]

    @property
    def stderr(self) -> str: ...

    @property
    def stray_output(self) -> str:
        """What it wrote to stdout that was not MCP."""

    def list_tools(self) -> list[dict[str, Any]]: ...

    def call(self, tool: str, arguments: dict[str, Any], *, timeout: float | None = None) -> Call:
        """Never raises for what the tool does."""

    def effects(self, skip: str = ...) -> list[Effect]:
        """Those since the last look, except where the regular expression `skip` is found in the key."""

    def initial(self, path: str) -> Any:
        """What a file held before any call, or None."""


class Server(Protocol):
    def open(self, setup: Setup | None = None, steps: Sequence[Step] = ()) -> AbstractContextManager[Connection]:
        """Start it afresh, or raise ServerStartError. `steps` are the calls to come, which a runner must be told."""
