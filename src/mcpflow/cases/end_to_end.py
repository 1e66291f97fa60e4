"""End to end: a model gets a case's query and the tools, and what it does with them is checked."""

import time
from collections import Counter
from collections.abc import Sequence

from attrs import evolve, frozen

from mcpflow.cases.checking import MAX_STORED_CHARS, Checker, filled, worst
from mcpflow.cases.prompts import Prompts
from mcpflow.cases.protocol import LlmJudge, Response
from mcpflow.cases.records import Case, CaseResult, CaseStep, Conversation, ListedTool, RuleOutcome
from mcpflow.cases.references import MissingValueError, fill
from mcpflow.cases.replies import Model
from mcpflow.cases.servers import Servers
from mcpflow.cases.values import clip, same
from mcpflow.providers.protocol import Message, ToolCall, ToolSpec
from mcpflow.results.records import Status
from mcpflow.source.answer import without_thinking
from mcpflow.wire.call import as_text
from mcpflow.wire.schemas import SchemaError, violation

MAX_OUTPUT_CHARS = 20_000
MAX_CALLS_A_TURN = 10

_CRITERION = (
    "The final answer responds to the user's query and agrees with the tool outputs. It invents nothing, and if a "
    "tool failed, it says so."
)


@frozen
class _Transcript:
    calls: list[tuple[ListedTool, Response]]
    turns: int
    answer: str
    unfinished: str = ""


@frozen(kw_only=True)
class Agent:
    servers: Servers
    checker: Checker
    model: Model
    judge: LlmJudge
    prompts: Prompts
    max_turns: int
    allow_destructive: bool

    async def run(self, case: Case) -> CaseResult:
        """Earlier steps run directly. The model's call stands in for the last one."""
        started = time.perf_counter()
        if reason := self._unsuited(case):
            return self.checker.blank(case, Status.SKIPPED, reason)
        result, earlier = await self.checker.run_steps(case, len(case.steps) - 1, self.servers.perform)
        if not result.passed:
            return result
        try:
            step, query = case.steps[-1], case.query
            if earlier:
                step, query = filled(step, earlier), as_text(fill(query, earlier))
        except MissingValueError as missing:
            return result.decided_by(self.checker.lacking(missing))
        if objection := await self.checker.objection(case, step):
            return result.decided_by(objection)
        wanted = self.servers.find(step.tool, step.server)
        # The model chooses its own arguments, so even a case that a user wrote unlocks no destructive tool.
        tools = [tool for tool in self.servers.tools if self.allow_destructive or not tool.destructive]
        transcript = await self._converse(query, tools)
        result = await self._assess(evolve(result, message=""), case, step, wanted, query, transcript)
        return evolve(result, seconds=time.perf_counter() - started)

    def _unsuited(self, case: Case) -> str:
        step = case.steps[-1]
        tool = self.servers.listed(step)
        if not case.query.strip():
            return "it has no query to give the model"
        if tool is None:
            return "it ends by reading a resource, which the model cannot do" if step.is_read else ""
        if tool.destructive and not self.allow_destructive:
            return f"{tool.name} may be destructive, as it is not marked otherwise. Pass --allow-destructive"
        try:
            if step.status == "error" and len(case.steps) == 1 and violation(tool.input_schema, step.input):
                return "its input breaks the tool's schema, so a good model would not make the call"
        except SchemaError:
            pass
        return ""

    async def _converse(self, query: str, tools: Sequence[ListedTool]) -> _Transcript:
        offered = _by_unique_name(tools)
        shown = {name: self.servers.masked(tool) for name, tool in offered.items()}
        specs = [ToolSpec(name, tool.description, tool.input_schema) for name, tool in shown.items()]
        messages = [Message("system", self.prompts.render("cases_agent")), Message("user", query)]
        calls: list[tuple[ListedTool, Response]] = []
        for turn in range(1, self.max_turns + 1):
            reply = await self.model.ask(messages, specs)
            if not reply.tool_calls:
                cut = "the model's answer was cut off at the token limit" if reply.truncated else ""
                return _Transcript(calls, turn, without_thinking(reply.text), cut)
            wishes = reply.tool_calls[:MAX_CALLS_A_TURN]
            messages.append(Message("assistant", reply.text, tool_calls=wishes, native=reply.native))
            for wish in wishes:
                messages.append(await self._serve(wish, offered, calls))
        return _Transcript(calls, self.max_turns, "", f"the model gave no final answer in {self.max_turns} turns")

    async def _serve(
        self, wish: ToolCall, offered: dict[str, ListedTool], calls: list[tuple[ListedTool, Response]]
    ) -> Message:
        if wish.name not in offered or wish.arguments is None:
            why = "Its arguments must be a JSON object." if wish.name in offered else "There is no such tool."
            return Message("tool", f"{wish.name} was not called. {why}", tool_call_id=wish.id, is_error=True)
        tool = offered[wish.name]
        response = await self.servers.perform(CaseStep(tool=tool.name, server=tool.server, input=wish.arguments))
        calls.append((tool, response))
        return Message("tool", self._output(response), tool_call_id=wish.id, is_error=response.is_error)

    def _output(self, response: Response) -> str:
        return clip(self.servers.redactor.text(response.call.lost or response.text), MAX_OUTPUT_CHARS) or "(empty)"

    async def _assess(
        self, result: CaseResult, case: Case, step: CaseStep, wanted: ListedTool, query: str, transcript: _Transcript
    ) -> CaseResult:
        checker, mask = self.checker, self.servers.redactor
        to_tool = [response for tool, response in transcript.calls if tool is wanted]
        matching = next((one for one in to_tool if _same_arguments(step.input, one.arguments, wanted)), None)
        findings: list[RuleOutcome] = []
        if not to_tool:
            called = [tool.name for tool, _ in transcript.calls]
            why = f"the model called {', '.join(dict.fromkeys(called)) or 'no tool'}, where {wanted.name} was expected"
            findings.append(checker.finding("e2e", Status.FAILED, why, wanted.name, called))
        elif matching is None:
            why = f"the model called {wanted.name} with other arguments"
            findings.append(checker.finding("e2e", Status.FAILED, why, step.input, to_tool[0].arguments))
        else:
            checked = await checker.check(case, step, matching)
            result = evolve(result, steps=(*result.steps, checked))
            findings += checked.findings
        for _, response in transcript.calls:
            if response.call.lost:
                findings.insert(0, checker.finding("status", Status.FAILED, f"{response.tool}: {response.call.lost}"))
        conversation = Conversation(
            right_tool=bool(to_tool),
            right_arguments=matching is not None,
            calls=tuple(checker.record(response) for _, response in transcript.calls),
            turns=transcript.turns,
            answer=clip(mask.text(transcript.answer), MAX_STORED_CHARS),
        )
        if transcript.unfinished or not transcript.answer:
            findings.append(
                checker.finding("e2e", Status.FAILED, transcript.unfinished or "the model's answer is empty")
            )
        else:
            outputs = [
                {"tool": one.tool, "arguments": one.arguments, "is_error": one.is_error, "output": self._output(one)}
                for _, one in transcript.calls
            ]
            evidence = {"query": query, "tool_calls": outputs, "final_answer": transcript.answer}
            verdict = await self.judge(_CRITERION, evidence)
            conversation = evolve(conversation, judge=verdict.status, judge_reason=mask.text(verdict.message))
            findings.append(
                checker.finding("judge", verdict.status, f"judge: {verdict.message}", _CRITERION, transcript.answer)
            )
        result = evolve(result, e2e=conversation)
        return result.decided_by(decisive) if (decisive := worst(tuple(findings))) else result


def _by_unique_name(tools: Sequence[ListedTool]) -> dict[str, ListedTool]:
    """Two servers may each have a tool of one name."""
    counts = Counter(tool.name for tool in tools)
    return {f"{tool.server}_{tool.name}" if counts[tool.name] > 1 else tool.name: tool for tool in tools}


def _same_arguments(expected: dict[str, object], actual: dict[str, object], tool: ListedTool) -> bool:
    """Leaving a parameter out is the same as giving its default."""
    properties = tool.input_schema.get("properties") or {}
    defaults = {name: part.get("default") for name, part in properties.items() if isinstance(part, dict)}
    return same(defaults | expected, defaults | actual)
