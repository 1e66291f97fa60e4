"""What a stage is given to check."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager

from attrs import Factory, evolve, field, frozen

from mcpflow.datasets.records import Tool
from mcpflow.execution.session import TIMED_OUT
from mcpflow.memo import once
from mcpflow.oracle.bystanders import FEW, may_be_spared
from mcpflow.oracle.checking import Check, Examiner
from mcpflow.oracle.reference import Reference
from mcpflow.results.records import ToolResult
from mcpflow.servers.sandboxed import ProjectServer
from mcpflow.servers.session import ToolSession, open_session
from mcpflow.servers.trial import Trial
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
    hung: set[str] = field(default=Factory(set), repr=False)
    """The tools that have given no answer in time."""
    _apply: Callable[[], dict[str, bytes]] = field(repr=False)
    _servers: list[ProjectServer] = field(factory=list, init=False, repr=False)

    @once
    def files(self) -> dict[str, bytes]:
        """The project's files that the code changes. Raises SpliceError where it cannot take the original's place."""
        return self._apply()

    @once
    def server(self) -> ProjectServer:
        self._servers.append(self.reference.server.changed(self.files, self._trial()))
        return self._servers[-1]

    def _trial(self) -> Trial:
        hangs_too = any(seen.failure.startswith(TIMED_OUT) for seen in self.reference.replay.expected)
        return Trial(log=self.calls, hung=self.hung, paced=not hangs_too)

    def session(self) -> AbstractAsyncContextManager[ToolSession]:
        """The project's server with this code in it, in the sandbox, on a fresh copy."""
        return open_session(self.reference.server.changed(self.files, Trial(log=self.calls, hung=set(), paced=False)))

    def close(self) -> None:
        for server in self._servers:
            server.close()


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
    shortcuts: bool = field(default=False, repr=False)
    """Its tool's expectations may be used to save time: to leave out bystanders, and to use a server again."""
    brief: bool = field(default=False, repr=False)
    """Nobody will read why it fails, so no time is spent on the shortest way to show that."""

    @property
    def tool(self) -> Tool:
        """The original: its `name`, `description`, `input_schema` and `output_schema`."""
        return self.problem.tools[0]

    @once
    def spared(self) -> frozenset[str]:
        """The tools that `server` does not register, since none of its tool's scenarios calls them."""
        if not self.shortcuts or self.siblings or len(self.reference.written) <= FEW:
            return frozenset()
        bystanders = self.reference.expectations(self.tool.name).bystanders
        return bystanders if may_be_spared(bystanders, self.code) else frozenset()

    def _trial(self) -> Trial:
        def changes_nothing(calls: Sequence[Call]) -> bool:
            return self.reference.expectations(self.tool.name).pure >= {call.tool for call in calls}

        again = changes_nothing if self.shortcuts else None
        return evolve(super()._trial(), spared=tuple(sorted(self.spared)), changes_nothing=again)

    @once
    def examiner(self) -> Examiner:
        """Holds this candidate to the original, and explains how they differ."""
        return self.reference.examiner(self.tool.name, self.code, self.prompt, brief=self.brief)

    @once
    def check(self) -> Check:
        """How it differs from the original in its tool's scenarios. Raises ServerStartError."""
        return self.examiner.check(self.server)


@frozen(kw_only=True, eq=False, slots=False)
class WorkflowCandidate(Submission):
    """One sample of every regenerated tool of a workflow."""

    tools: tuple[ToolResult, ...]
    """Each tool's code, and its verdicts so far."""
