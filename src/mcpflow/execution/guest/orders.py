"""What mcpflow asks of a keeper. Named tuples, because they travel as JSON arrays and cost nothing to import."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any, NamedTuple


class Mechanisms(NamedTuple):
    """What the operating system offers for containing a program."""

    namespaces: bool = False
    landlock: int = 0
    """The version of Landlock's interface; 0 without it."""
    seccomp: bool = False
    supervision: bool = False
    """Seccomp can hand a system call over to the keeper."""
    rlimits: bool = False
    process_tree: bool = False
    """Every descendant of a process can be found, also one that detached itself."""


class Limits(NamedTuple):
    memory_mb: int = 2048
    tasks: int = 256
    """Processes and threads together."""
    file_mb: int = 256
    disk_mb: int = 1024
    files: int = 20_000
    output_mb: int = 64


class View(NamedTuple):
    """The part of the file system that a program may read. Paths are real, and a parent precedes its children."""

    mounts: list[tuple[str, bool]]
    """A path, and whether it is shown or covered up."""
    links: list[tuple[str, str]]
    readable: list[str]
    """The shown trees, split around what is covered up: Landlock can only allow."""


class Sandbox(NamedTuple):
    mechanisms: Mechanisms
    view: View
    writable: list[str]
    network: bool


class Script(NamedTuple):
    name: str
    source: str
    payload: Any = None


class Routes(NamedTuple):
    """Where a program's connections go, unless the network is open."""

    folder: str
    """For the job's notes of the ports that it has opened, and of the hosts that it has tried."""
    closed: bool
    """The sandbox keeps it from the machine's own ports."""
    authority: str = ""
    """The certificate to trust. With one, mcpflow takes the connections."""
    local_ports: tuple[int, ...] = ()
    """The ports of this machine that it takes too. 0 is all."""
    port: int = 0
    """Where it listens. The keeper fills this in."""


class Program(NamedTuple):
    role: str
    """`workflow`, `script`, `server`, or for a server whose command is unknown, `found-server`."""
    argv: list[str]
    cwd: str
    env: dict[str, str]
    script: Script | None = None
    """A script's code, or what runs before a server."""
    clock: float | None = None
    random_seed: int | None = None
    paced: bool = False
    configures_fastmcp: bool = False
    """It sets variables that FastMCP reads on import, so nothing may import FastMCP before it does."""
    relayed: bool = False
    """A workflow whose tool calls mcpflow answers, on its standard input."""
    routes: Routes | None = None
    spared: Sequence[str] = ()
    """The tools that a server need not register."""

    @classmethod
    def from_json(cls, fields: list[Any]) -> Program:
        program = cls(*fields)
        return program._replace(
            script=program.script and Script(*program.script), routes=program.routes and Routes(*program.routes)
        )


class Order(NamedTuple):
    program: Program
    server_env: dict[str, str]
    """Reaches each server of a workflow, although MCP clients pass on next to nothing."""
    limits: Limits
    sandbox: Sandbox | None
    warm: bool

    def encode(self) -> bytes:
        return json.dumps(self).encode()

    @classmethod
    def decode(cls, data: bytes) -> Order:
        program, server_env, limits, sandbox, warm = json.loads(data)
        if sandbox:
            mechanisms, view, writable, network = sandbox
            sandbox = Sandbox(Mechanisms(*mechanisms), View(*view), writable, network)
        return cls(Program.from_json(program), server_env, Limits(*limits), sandbox, warm)
