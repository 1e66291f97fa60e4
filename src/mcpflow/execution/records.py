"""What is asked of a run, and what is observed from outside the process that ran."""

from typing import Any

from attrs import frozen

from mcpflow.wire.call import Call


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
