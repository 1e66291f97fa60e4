"""A stage that calls the original: where that gives one answer twice, the candidate must give one answer twice."""

from typing import Any

import mcpflow


class Repeatable:
    name = "repeatable"
    after = ("registration",)

    async def check(self, candidate: "mcpflow.Candidate") -> mcpflow.StageResult | None:
        calls = candidate.reference.calls
        if all(call.tool != candidate.tool.name for call in calls):
            return None
        async with candidate.reference.session() as original, candidate.session() as generated:
            for call in calls:
                if call.tool != candidate.tool.name:  # it builds the state, on both servers
                    await original.call_tool(call.tool, call.arguments)
                    await generated.call_tool(call.tool, call.arguments)
                elif await _repeats(original, call) > await _repeats(generated, call):
                    message = f"the same call, with {call.arguments}, gives another answer the second time"
                    return mcpflow.StageResult(mcpflow.Status.FAILED, message, feedback=message)
        return mcpflow.StageResult(mcpflow.Status.PASSED)


async def _repeats(session: Any, call: Any) -> bool:
    first, second = [await session.call_tool(call.tool, call.arguments) for _ in range(2)]
    return bool((first.is_error, first.data) == (second.is_error, second.data))
