"""Who is being judged: on one task, one model with one prompt, or a file of saved replies."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Protocol

from mcpflow.datasets.records import Project
from mcpflow.pipeline.catalog import Dataset
from mcpflow.pipeline.pending import PendingWorkflow
from mcpflow.pipeline.survey import Survey
from mcpflow.redaction import Redactor
from mcpflow.results.records import Provenance, ToolResult


class Judging(Protocol):
    """The judge of one problem, wherever it runs."""

    async def examples(self) -> str:
        """For the prompt. Raises an MCPFlowError where the original cannot be run."""

    async def verdict(self, reply: str, truncated: bool, prompt: str | None = None) -> ToolResult: ...


class Solver(ABC):
    """A source of replies, and what has become of them so far. It ends up as one `Run`."""

    def __init__(self, model: str, prompt_name: str, task: str) -> None:
        self.task = task
        self.model = model
        self.prompt_name = prompt_name
        self.workflows: dict[str, list[PendingWorkflow]] = {}
        self.errors: dict[str, list[str]] = {}
        """Both by dataset."""
        self.notes: list[str] = []
        self.stopped = ""
        self.unanswered: list[str] = []
        self.redactor = Redactor()
        """For the keys of its model, which a judge never learns but a project may hold too."""

    def projects_in(self, dataset: Dataset) -> Sequence[Project]:
        """The projects that there will be replies for."""
        return dataset.projects

    def known_replies(self) -> list[str] | None:
        """Its replies, if they may all be the example's recorded ones. Others are not worth sending to a judge."""
        return None

    @abstractmethod
    def provenance(self) -> Provenance:
        """The fields that say how its replies came about."""

    @abstractmethod
    def lay_out(self, dataset: Dataset, surveys: dict[Project, Survey]) -> list[PendingWorkflow]:
        """The work to do on the projects of a dataset whose baselines ran."""

    @abstractmethod
    async def produce(self, pending: PendingWorkflow, tool: str, judge: Judging) -> ToolResult:
        """Get a reply and its verdict."""
