"""The original project, as the standard that candidates are held to."""

import logging
from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Any, TypeVar, cast

from attrs import evolve

from mcpflow.cases.records import Case, CaseResult
from mcpflow.datasets.records import Project, Tool
from mcpflow.differential.scenario import Scenario
from mcpflow.execution.records import Outcome
from mcpflow.memo import Memo
from mcpflow.oracle.baseline import Baseline
from mcpflow.oracle.cache import cached
from mcpflow.oracle.checking import Examiner
from mcpflow.oracle.contracts import ContractBuilder
from mcpflow.oracle.dataset_cases import CheckedCases, check_cases, dataset_cases, run_cases
from mcpflow.oracle.examples import Example, write_examples
from mcpflow.oracle.expectations import Expectations, record_expectations
from mcpflow.oracle.fairness import Fairness
from mcpflow.oracle.files import ignored_files
from mcpflow.oracle.original import Original, WhollyHidden
from mcpflow.oracle.overrides import Overrides, read_overrides
from mcpflow.oracle.proposals import proposed_scenario
from mcpflow.oracle.replay import find_replay, noon_today
from mcpflow.oracle.rerecording import Rerecorder
from mcpflow.oracle.selection import select_scenarios
from mcpflow.oracle.told import Told
from mcpflow.oracle.workflow import Workflow
from mcpflow.portable.values import fingerprint
from mcpflow.servers.sandboxed import ProjectServer
from mcpflow.servers.session import CallResult, ToolSession, open_session
from mcpflow.wire.server import Connection

logger = logging.getLogger("mcpflow")

T = TypeVar("T")


class Reference:
    """One for each project, shared by all threads. The attributes cost nothing. The rest is worked out at first use."""

    def __init__(self, baseline: Baseline, view: str | None = None) -> None:
        self.project: Project = baseline.project
        self.view = view
        """All that solvers are shown of the project, where that holds none of its functions."""
        self.seed = baseline.config.seed
        self.written: dict[str, Tool] = baseline.tools
        """The tools whose functions are written in the project."""
        self.variables: list[str] = sorted(
            {*baseline.config.sandbox.env, *getattr(baseline.runtime.outside, "variables", ())}
        )
        """The names of the environment variables that it is given."""
        self.files: tuple[str, ...] = baseline.project.files
        self.tools: list[dict[str, Any]] = baseline.listing
        """As the original lists them."""
        self.run: Outcome = baseline.outcome
        """Of the untouched workflow."""
        self.offline = not baseline.config.sandbox.network
        """No call can reach a real service, so calls may be repeated freely."""
        self._baseline = baseline
        self._memo = Memo()
        self._of_stages = Memo()

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        """Let a stage work something out once for this project."""
        return self._of_stages.get(key, make)

    def kept(self, key: str, kind: type[T], make: Callable[[], T]) -> T:
        """As `once`, and on disk until the project or mcpflow changes. `kind` is a type that cattrs can store."""
        return self.once(key, lambda: cached(self._baseline, f"kept {key}", kind, make))

    def seen_as(self, view: str) -> "Reference":
        """The standard for solvers who are shown this text, and no function."""
        other = Reference(self._baseline, view)
        other._memo.get("replay", lambda: self.replay)
        return other

    def masked(self, value: T) -> T:
        """A JSON value without secrets, as it must be before any part of it is cut off."""
        return cast(T, self._baseline.runtime.redactor.value(value))

    @property
    def workflow(self) -> Workflow:
        """What is known of the workflow as a whole. Raises NotApplicableError where its calls cannot be played."""
        return self._memo.get(
            "workflow",
            lambda: Workflow(self._baseline, self.replay, list(map(self.original, self.written)), self.overrides()),
        )

    @property
    def calls(self) -> tuple[CallResult, ...]:
        """Those of the untouched workflow."""
        root = self._baseline.root
        return self._memo.get("calls", lambda: tuple(CallResult.of(call, self.tools, root) for call in self.run.calls))

    @property
    def replay(self) -> Scenario:
        """The workflow's calls as a scenario. Finding its setup takes a few runs of the server."""
        return self._memo.get("replay", lambda: find_replay(self._baseline))

    @property
    def server(self) -> ProjectServer:
        return evolve(self._baseline.server, setup=self.replay.setup)

    def session(self) -> AbstractAsyncContextManager[ToolSession]:
        """The original server, in the sandbox, on a fresh copy."""
        return open_session(self.server)

    def overrides(self) -> Overrides:
        """The project's `[tool.mcpflow]`. Raises DatasetError if it is malformed."""
        names = [entry["name"] for entry in self.tools]
        return self._memo.get("overrides", lambda: read_overrides(self._baseline.project, names))

    def cases(self) -> tuple[Case, ...]:
        """The project's `testcases.json`. Raises DatasetError if it is malformed."""
        return self._memo.get("cases", lambda: dataset_cases(self._baseline))

    def checked_cases(self, tool: str) -> CheckedCases:
        """A tool's cases, sorted by whether the original passes them."""
        return self._memo.get(("cases", tool), lambda: check_cases(self._baseline, self.server, self.cases(), tool))

    def run_cases(self, connection: Connection, cases: Sequence[Case]) -> list[CaseResult]:
        return run_cases(self._baseline, connection, cases)

    def expectations(self, tool: str) -> Expectations:
        """A tool's scenarios, each with its contract. Unless the disk cache has them, this takes seconds."""

        def load() -> Expectations:
            key, make = f"tool {tool}\n{self.view or ''}", lambda: self._record(tool)
            found = cached(self._baseline, key, Expectations, make, lambda kept: kept.day in (None, noon_today()))
            for step, seen in (pair for one in found.scenarios for pair in zip(one.steps, one.expected, strict=True)):
                self._baseline.pace.note(step.tool, seen.seconds, seen.requests)
            return found

        return self._memo.get(("expectations", tool), load)

    def examiner(self, tool: str, code: str, prompt: str | None = None, *, brief: bool = False) -> Examiner:
        """Holds a candidate with this code to the original. Only the mark `unsettled` depends on its prompt."""
        builder, expectations = self.builder(tool), self.expectations(tool)
        recorder = (
            self._memo.get(("recorder", tool), lambda: Rerecorder(self._baseline, builder, expectations))
            if self.offline
            else None
        )
        told = (
            self._memo.get(("told", tool), lambda: Told(builder.original))
            if prompt is None
            else Told(builder.original, prompt)
        )
        examples = self._examples(tool) if prompt else ()
        taught = {one for example, text in examples if text in told.text for one in example.shows}

        return Examiner(
            tool=tool,
            expectations=expectations,
            fairness=Fairness(builder, recorder.recorder if recorder else None, told, taught, code),
            rerecorder=recorder,
            proposals=lambda: proposed_scenario(builder.original, expectations, code),
            alone=self.view is None,
            brief=brief,
            shown=lambda: self._shown_inputs(tool),
        )

    def examples(self, tool: str) -> str:
        """Calls of the original that show what only its hidden body knows, for a prompt. Empty where nothing is."""
        return "\n".join(text for _, text in self._examples(tool))

    def _shown_inputs(self, tool: str) -> set[str]:
        examples = (example.scenario.steps[example.index] for example, _ in self._examples(tool))
        return {fingerprint(step.arguments) for step in (*self.replay.steps, *examples) if step.tool == tool}

    def _examples(self, tool: str) -> list[tuple[Example, str]]:
        def write() -> list[tuple[Example, str]]:
            is_told = self.original(tool).is_fully_told
            return [] if is_told else write_examples(self.builder(tool), self.expectations(tool), self.masked)

        return self._memo.get(("examples", tool), write)

    def original(self, tool: str) -> Original:
        def read() -> Original:
            tools, recording = self.written, self._baseline.runtime.recording
            facts = self.project, tools[tool], list(tools.values()), self.overrides().complete, recording
            return Original(*facts) if self.view is None else WhollyHidden(self.view, *facts)

        return self._memo.get(("original", tool), read)

    def builder(self, tool: str) -> ContractBuilder:
        def peer(name: str) -> ContractBuilder | None:
            return self.builder(name) if self.view is not None and name in self.written else None

        return self._memo.get(("builder", tool), lambda: ContractBuilder(self.original(tool), self.overrides(), peer))

    def _record(self, tool: str) -> Expectations:
        logger.info("%s: choosing inputs for %s", self._baseline.project.workflow_id, tool)
        original, builder = self.original(tool), self.builder(tool)
        replay = evolve(self.replay, ignored_files=ignored_files(original, self.overrides()))
        selected = select_scenarios(self._baseline, original, replay, self.cases(), self.checked_cases(tool))
        return record_expectations(self._baseline, builder, replay, selected)
