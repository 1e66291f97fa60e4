"""Count the tools whose work a run of cases has really reached."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence

from mcpflow.cases.exercised import nonsense_for, reads_as_refusal, same_answer
from mcpflow.cases.records import Case, CaseResult, ListedTool
from mcpflow.output import one_line
from mcpflow.results.records import Status
from mcpflow.wire.call import Call

_KEPT = 8

ToolKey = tuple[str, str]
Prober = Callable[[ListedTool, dict[str, object]], Awaitable[Call | None]]
"""Makes one further call, or gives None where that might do harm."""


class Coverage:
    def __init__(self) -> None:
        self._accepted: dict[ToolKey, list[Call]] = defaultdict(list)
        self._refusals: dict[ToolKey, str] = {}
        self._writers: set[ToolKey] = set()

    def note(self, server: str, call: Call, *, wrote: bool) -> None:
        key = server, call.tool
        if wrote and not call.is_error:
            self._writers.add(key)
        elif reads_as_refusal(call):
            self._refusals.setdefault(key, call.lost or call.text)
        elif len(self._accepted[key]) < _KEPT:
            self._accepted[key].append(call)

    async def unexercised(
        self, tools: Sequence[ListedTool], runs: Sequence[tuple[Case, CaseResult]], probe: Prober | None
    ) -> dict[str, str]:
        """Each with the reason."""
        several = len({tool.server for tool in tools}) > 1
        reasons = {(f"{tool.server}/" * several) + tool.name: await self._why_not(tool, runs, probe) for tool in tools}
        return {name: reason for name, reason in reasons.items() if reason}

    async def _why_not(self, tool: ListedTool, runs: Sequence[tuple[Case, CaseResult]], probe: Prober | None) -> str:
        key = tool.server, tool.name
        if key in self._writers:
            return ""
        if not (calls := self._accepted[key]):
            if key in self._refusals:
                return f"it turned away every input: {one_line(self._refusals[key], 200)}"
            own = [result for case, result in runs if tool.name in case.tools]
            skipped = all(result.status is Status.SKIPPED for result in own)
            return (
                "no case calls it"
                if not own
                else "its cases were skipped"
                if skipped
                else "no case got as far as its call"
            )
        if any(not same_answer(calls[0], other) for other in calls[1:]):
            return ""
        # What a call has changed may be out of sight. A case that checks it afterwards is the evidence then.
        checked = (case.steps for case, result in runs if result.passed and case.steps[-1].rules)
        if any(step.tool == tool.name for steps in checked for step in steps[:-1]):
            return ""
        nonsense = nonsense_for(calls[0].arguments, tool.input_schema)
        answer = await probe(tool, nonsense) if nonsense and probe else None
        # Without a probe, two inputs that get one answer are each other's nonsense.
        other = answer or next((one for one in calls[1:] if nonsense and one.arguments != calls[0].arguments), None)
        if other and same_answer(calls[0], other):
            return f"any input gets the same answer, and nothing is seen to change: {one_line(calls[0].text, 200)}"
        return ""
