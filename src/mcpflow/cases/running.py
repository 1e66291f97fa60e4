"""Run test cases against servers."""

import time
from collections.abc import Sequence
from contextlib import AsyncExitStack
from datetime import UTC, datetime
from typing import Any, Self

from attrs import evolve, frozen

from mcpflow.cases.checking import Checker
from mcpflow.cases.conformance import Conformance
from mcpflow.cases.end_to_end import Agent
from mcpflow.cases.format import refuse_if_any
from mcpflow.cases.llm_judge import ModelJudge
from mcpflow.cases.prompts import Prompts
from mcpflow.cases.records import Case, CaseResult, CaseStep, ListedTool
from mcpflow.cases.replies import Model
from mcpflow.cases.report import CaseReport, ServerInfo
from mcpflow.cases.servers import Servers
from mcpflow.config import Config, LLMConfig
from mcpflow.errors import ConfigError, ExecutionError, ProviderError
from mcpflow.generation.client import ModelClient
from mcpflow.generation.cost import Budget
from mcpflow.plugins import Plugins
from mcpflow.results.records import StageResult, Status, Usage
from mcpflow.selection import is_covered, matching
from mcpflow.servers.targets import Target

DEFAULT_MAX_TURNS = 5

_MOST_NOTES = 20
_FIRST_WITHOUT_SESSIONS = "2026-07-28"
_NO_SESSION = (
    "A case with steps failed under a protocol that has no sessions. If the server keeps state in its session, "
    "as with ctx.set_state, run with --protocol legacy."
)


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
        self.allow_destructive = options.allow_destructive
        self.prompts = Prompts(config)
        self._budget = Budget(config.max_cost)
        self._stack = AsyncExitStack()
        self._clients: dict[LLMConfig, ModelClient] = {}
        self._models: dict[LLMConfig, Model] = {}
        self._generating = False
        self._notes: list[str] = []
        self._tools: list[ListedTool] = []
        self._unexercised: dict[str, str] = {}
        self._gate = Conformance(self.servers, allow_destructive=options.allow_destructive)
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
        rules = (rule for case in cases if not case.skip for step in case.steps for rule in step.rules)
        judged = any(rule.type in ("llm", "not_llm") for rule in rules)
        if self._judge_settings and (judged or self._options.e2e):
            self._client(self._judge_settings)
        if self.settings and (generating or self._options.e2e):
            self._client(self.settings)

    async def __aenter__(self) -> Self:
        await self._stack.enter_async_context(self.servers)
        self._checker = Checker(
            self.plugins, self._judge if self._judge_settings else None, self.servers.redactor, self._gate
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
        """The cases with each step's server named. A tool that no server lists is left for its case to fail on."""
        resolved, problems = [], []
        for case in cases:
            steps: list[CaseStep] = []
            for index, step in enumerate(() if case.skip else case.steps):
                try:
                    steps.append(evolve(step, server=self.servers.server_of(step, steps[-1].server if steps else "")))
                except LookupError as problem:
                    at = f"steps[{index}]." if index < len(case.steps) - 1 else ""
                    problems.append((f"{where}: case {case.id!r}: {at}", problem))
            resolved.append(evolve(case, steps=tuple(steps) or case.steps))
            self._notes += [f"Case {case.id!r}: {note}" for note in case.notes]
        refuse_if_any(problems)
        return resolved

    async def run(self, case: Case) -> CaseResult:
        """The verdict on one resolved case."""
        if case.skip:
            return self._checker.blank(case, Status.SKIPPED, case.skip)
        if case.flaws:
            return self._checker.blank(case, Status.ERROR, "\n".join(case.flaws))
        if why := next(filter(None, (self._gate.spared(case, step) for step in case.steps)), ""):
            return self._checker.blank(case, Status.SKIPPED, why)
        result = await self._run(case)
        why = self.servers.redactor.text(case.xfail)
        if case.xfail and result.status is Status.FAILED:
            message = f"expected to fail ({why}): {result.message}"
            return evolve(result, status=Status.SKIPPED, xfailed=True, message=message)
        if case.xfail and result.passed:
            return evolve(
                result, status=Status.FAILED, message=f"it passes, but is marked xfail ({why}). Remove the mark"
            )
        if result.status is Status.FAILED and len(result.steps) > 1 and self._has_no_session(case):
            self._notes.insert(0, _NO_SESSION)
        return result

    def _has_no_session(self, case: Case) -> bool:
        return self.servers.protocols.get(case.steps[-1].server, "") >= _FIRST_WITHOUT_SESSIONS

    async def _run(self, case: Case) -> CaseResult:
        was_used, result = self.servers.has_a_used_fixture, await self._once(case)
        # Putting the files back may have confused a server that keeps them in its memory too.
        if was_used and result.status is Status.FAILED and self.servers.has_a_used_fixture and not result.e2e:
            await self.servers.reset()
            return await self._once(case)
        return result

    async def _once(self, case: Case) -> CaseResult:
        try:
            if self._options.e2e and self.settings:
                return await self._agent(self.settings).run(case)
            return await self._checker.run(case, self.servers.perform)
        except (ExecutionError, ProviderError) as problem:
            return self._checker.blank(case, Status.ERROR, str(problem))
        finally:
            if self._options.fresh:
                await self.servers.reset()
            await self.servers.put_back()

    async def measure(
        self, cases: Sequence[Case], results: Sequence[CaseResult], patterns: Sequence[str], *, probing: bool = True
    ) -> None:
        """Count the exercised tools among those that fit the patterns, while the servers still run."""
        self._tools = [tool for tool in self.servers.tools if is_covered(tool.name, patterns)]
        runs, probe = list(zip(cases, results, strict=False)), self.servers.probe if probing else None
        self._unexercised = await self.servers.coverage.unexercised(self._tools, runs, probe)

    def report(self, results: Sequence[CaseResult], stopped: str = "") -> CaseReport:
        mask, protocols = self.servers.redactor, self.servers.protocols
        own = [*map(mask.text, dict.fromkeys(self._notes))]
        if len(own) > _MOST_NOTES:
            own[_MOST_NOTES:] = [f"... and {len(own) - _MOST_NOTES} more such notes."]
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
            notes=(*self.plugins.problems, *self.servers.notes, *own),
            tools=len(self._tools),
            unexercised=mask.value(self._unexercised),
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
