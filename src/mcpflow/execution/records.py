"""What is asked of a run, and what is observed from outside the process that ran."""

from typing import Any

from attrs import Factory, frozen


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


@frozen(kw_only=True)
class Call:
    """One `tools/call`, as it crossed the wire."""

    tool: str
    arguments: dict[str, Any] = Factory(dict)
    result: dict[str, Any] | None = None
    """`content`, `structuredContent` and `isError`, without `_meta` and `resultType`.

    A JSON-RPC error is given as an `isError` result with its message. None when no answer came.
    """
    lost: str = ""
    """Why no answer came, such as "the server exited with status 3" or "no answer within 30 s"."""
    seconds: float = 0.0

    @property
    def is_error(self) -> bool:
        return self.result is None or bool(self.result.get("isError"))

    @property
    def text(self) -> str:
        """The text blocks of the result, joined."""
        blocks = (self.result or {}).get("content")
        if not isinstance(blocks, list):
            return ""
        return "\n".join(
            block["text"] for block in blocks if isinstance(block, dict) and isinstance(block.get("text"), str)
        )


@frozen(kw_only=True)
class Outcome:
    """How a program ended."""

    exit_status: int | None
    """Negative for a signal. None when mcpflow ended it."""
    stopped: str = ""
    """Why mcpflow ended it, such as "it ran longer than 30 s"."""
    stdout: str = ""
    stderr: str = ""
    seconds: float = 0.0
    calls: tuple[Call, ...] = ()
    """The tool calls of a workflow run, in the order in which they were sent."""
    own_word: bool = False
    """Some of the calls crossed no wire that mcpflow sees, and were reported by the workflow's own process."""
    imported: frozenset[str] = frozenset()
    """The project's files that ran in the workflow's own process."""
    stray_output: str = ""
    """What a workflow's server wrote to its stdout that was not MCP."""
    records: tuple[Any, ...] = ()
    """The JSON values that a guest script emitted."""
