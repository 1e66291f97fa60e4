"""Run test cases against servers."""

import time
from collections.abc import Sequence
from contextlib import AsyncExitStack
from datetime import UTC, datetime
from typing import Any, Self

from attrs import evolve, frozen

from mcpflow.cases.checking import Checker
from mcpflow.cases.end_to_end import Agent
from mcpflow.cases.format import refuse_if_any
from mcpflow.cases.llm_judge import ModelJudge
from mcpflow.cases.prompts import Prompts
from mcpflow.cases.records import Case, CaseResult
from mcpflow.cases.replies import Model
from mcpflow.cases.report import CaseReport, ServerInfo
from mcpflow.cases.servers import Servers
from mcpflow.config import Config, LLMConfig
from mcpflow.errors import ConfigError, ExecutionError, ProviderError
from mcpflow.generation.client import ModelClient
from mcpflow.generation.cost import Budget
from mcpflow.plugins import Plugins
from mcpflow.results.records import StageResult, Status, Usage
from mcpflow.selection import matching
from mcpflow.servers.targets import Target

DEFAULT_MAX_TURNS = 5


@frozen(kw_only=True)
class RunOptions:
    allow_destructive: bool = False
    fresh: bool = False
    e2e: bool = False
    max_turns: int = DEFAULT_MAX_TURNS
    judge_model: str | None = None


def chosen_model(config: Config) -> LLMConfig | None:
    models = config.chosen_models()
    if len(models) > 1:
        raise ConfigError(f"Test cases use one model, and {len(models)} are configured. Choose one with --model.")
    return models[0] if models else None


def select(cases: Sequence[Case], tools: Sequence[str] = (), ids: Sequence[str] = ()) -> tuple[Case, ...]:
    of_tools = matching((case.tool for case in cases), tools, "case for the tool")
    of_ids = matching((case.id for case in cases), ids, "case with the id")
    chosen = tuple(case for case in cases if case.tool in of_tools and case.id in of_ids)
    if not chosen:
        raise ConfigError("No case fits all the filters at once. Drop one of them.")
    return chosen


class Runner:
    """An async context manager that keeps the servers, and any model, open for case after case."""

    def __init__(self, target: Target, config: Config, plugins: Plugins, options: RunOptions) -> None:
        self.servers = Servers(target, config)
        self.config = config
        self.plugins = plugins
        self._options = options
        self.prompts = Prompts(config)
        self._budget = Budget(config.max_cost)
        self._stack = AsyncExitStack()
        self._clients: dict[LLMConfig, ModelClient] = {}
        self._models: dict[LLMConfig, Model] = {}
        self._generating = False
        self.settings = chosen_model(config)
        self._judge_settings = self.settings
        if options.judge_model:
            self._judge_settings = chosen_model(evolve(config, models=(options.judge_model,)))
        if options.e2e and self.settings is None:
            raise ConfigError("--e2e needs a model to call the tools. Give one with --model PROVIDER/NAME.")
        if options.max_turns < 2:
            raise ConfigError("--max-turns must be at least 2: one to call a tool, and one to answer.")
        self._started = time.perf_counter()
        self._started_at = datetime.now(UTC).isoformat(timespec="seconds")

    def check_models(self, cases: Sequence[Case] = (), *, generating: bool = False) -> None:
        """Report a missing key before any server starts. Cases that ask no model need none."""
        self._generating = generating
        judged = any(rule.type == "llm" for case in cases for step in case.steps for rule in step.rules)
        if self._judge_settings and (judged or self._options.e2e):
            self._client(self._judge_settings)
        if self.settings and (generating or self._options.e2e):
            self._client(self.settings)

    async def __aenter__(self) -> Self:
        await self._stack.enter_async_context(self.servers)
        schemas = {(tool.server, tool.name): tool.output_schema for tool in self.servers.tools if tool.output_schema}
        self._checker = Checker(
            self.plugins, self._judge if self._judge_settings else None, self.servers.redactor, schemas
        )
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._stack.__aexit__(*exception)  # type: ignore[arg-type]

    def model(self, settings: LLMConfig) -> Model:
        if settings not in self._models:
            self._models[settings] = Model(
                self._client(settings), self.servers.redactor, gives_verdicts=not self._generating
            )
        return self._models[settings]

    def resolve(self, cases: Sequence[Case], where: str) -> list[Case]:
        """The cases with each step's server named. An unknown tool is refused here, before any case runs."""
        resolved, problems = [], []
        for case in cases:
            steps = []
            for index, step in enumerate(case.steps):
                try:
                    steps.append(evolve(step, server=self.servers.find(step.tool, step.server).server))
                except LookupError as problem:
                    at = f"steps[{index}]." if index < len(case.steps) - 1 else ""
                    problems.append((f"{where}: case {case.id!r}: {at}", problem))
            resolved.append(evolve(case, steps=tuple(steps)))
        refuse_if_any(problems)
        return resolved

    async def run(self, case: Case) -> CaseResult:
        """The verdict on one resolved case."""
        destructive = [step.tool for step in case.steps if self.servers.find(step.tool, step.server).destructive]
        if case.generated and destructive and not self._options.allow_destructive:
            why = (
                f"{destructive[0]} may be destructive, as it has neither readOnlyHint: true nor destructiveHint: "
                "false. Mark it, or pass --allow-destructive to run its generated cases"
            )
            return self._checker.blank(case, Status.SKIPPED, why)
        try:
            if self._options.e2e and self.settings:
                return await self._agent(self.settings).run(case)
            return await self._checker.run(case, self.servers.perform)
        except (ExecutionError, ProviderError) as problem:
            return self._checker.blank(case, Status.ERROR, str(problem))
        finally:
            if self._options.fresh:
                await self.servers.reset()

    def report(self, results: Sequence[CaseResult], stopped: str = "") -> CaseReport:
        mask, protocols = self.servers.redactor, self.servers.protocols
        return CaseReport(
            servers=tuple(
                ServerInfo(name=server.name, address=mask.text(str(server)), protocol=protocols.get(server.name, ""))
                for server in self.servers.target.servers
            ),
            started_at=self._started_at,
            seconds=time.perf_counter() - self._started,
            model=", ".join(model.label for model in self._models.values()),
            usage=self.usage,
            stopped=stopped,
            notes=(*self.plugins.problems, *self.servers.notes),
            cases=tuple(results),
        )

    @property
    def usage(self) -> Usage:
        return sum((model.usage for model in self._models.values()), Usage())

    def _client(self, settings: LLMConfig) -> ModelClient:
        if settings not in self._clients:
            config = self.config
            client = ModelClient(
                settings,
                self.plugins,
                cache=config.cache,
                budget=self._budget,
                seed=config.seed,
                debug=config.debug_mode,
            )
            self._stack.push_async_exit(client)
            self._clients[settings] = client
        return self._clients[settings]

    async def _judge(self, criterion: str, evidence: dict[str, Any]) -> StageResult:
        assert self._judge_settings is not None
        judge = ModelJudge(self.model(self._judge_settings), self.prompts, self.servers.redactor)
        return await judge(criterion, evidence)

    def _agent(self, settings: LLMConfig) -> Agent:
        return Agent(
            servers=self.servers,
            checker=self._checker,
            model=self.model(settings),
            judge=self._judge,
            prompts=self.prompts,
            max_turns=self._options.max_turns,
            allow_destructive=self._options.allow_destructive,
        )
