"""A server as mcpflow sees it."""

from attrs import frozen

from mcpflow.errors import MCPFlowError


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
