"""What a stage is given to check."""

from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager
from functools import cached_property

from attrs import Factory, field, frozen

from mcpflow.datasets.records import Tool
from mcpflow.memo import once
from mcpflow.oracle.checking import Check, Examiner
from mcpflow.oracle.reference import Reference
from mcpflow.results.records import ToolResult
from mcpflow.servers.sandboxed import ProjectServer
from mcpflow.servers.session import ToolSession, open_session
from mcpflow.toolkit.task import Problem
from mcpflow.wire.call import Call


@frozen(kw_only=True, eq=False, slots=False)
class Submission:
    """Generated code in its project."""

    dataset: str
    workflow: str
    reference: Reference = field(repr=False)
    calls: list[Call] = field(default=Factory(list), repr=False)
    """Those made on its server so far, by any stage."""
    _apply: Callable[[], dict[str, bytes]] = field(repr=False)

    @cached_property
    def files(self) -> dict[str, bytes]:
        """The project's files that the code changes. Raises SpliceError where it cannot take the original's place."""
        return self._apply()

    @cached_property
    def server(self) -> ProjectServer:
        return self.reference.server.changed(self.files, self.calls)

    def session(self) -> AbstractAsyncContextManager[ToolSession]:
        """The project's server with this code in it, in the sandbox, on a fresh copy."""
        return open_session(self.server)

    def close(self) -> None:
        if "server" in vars(self):
            self.server.close()


@frozen(kw_only=True, eq=False, slots=False)
class Candidate(Submission):
    """One reply to one problem."""

    problem: Problem = field(repr=False)
    reply: str
    code: str
    """The answer taken from the reply. Of one that holds several tools, the part that this tool needs."""
    truncated: bool = False
    prompt: str | None = field(default=None, repr=False)
    """What the solver was first asked, if that is known."""
    compile_error: Callable[[], str | None] = field(repr=False)
    """Why the project's Python refuses the code, or None."""
    siblings: Mapping[str, "Candidate"] = field(default=Factory(dict), repr=False)
    """By tool, all candidates of a reply that holds several. They share their files."""

    @property
    def tool(self) -> Tool:
        """The original: its `name`, `description`, `input_schema` and `output_schema`."""
        return self.problem.tools[0]

    @once
    def examiner(self) -> Examiner:
        """Holds this candidate to the original, and explains how they differ."""
        return self.reference.examiner(self.tool.name, self.code, self.prompt)

    @once
    def check(self) -> Check:
        """How it differs from the original in its tool's scenarios. Raises ServerStartError."""
        return self.examiner.check(self.server)


@frozen(kw_only=True, eq=False, slots=False)
class WorkflowCandidate(Submission):
    """One sample of every regenerated tool of a workflow."""

    tools: tuple[ToolResult, ...]
    """Each tool's code, and its verdicts so far."""
