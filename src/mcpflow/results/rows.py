"""A tool's result as one row: of a data frame, or of a report."""

from collections.abc import Sequence
from typing import Any

from mcpflow.results.metrics import Metrics, problems
from mcpflow.results.records import Run, Status, ToolResult, Usage, WorkflowResult


def reason(tool: ToolResult) -> str:
    """Why the tool did not pass, in one line; empty if nothing went wrong."""
    return tool.error or next((f"{name}: {one.message}" for name, one in problems(tool.stages).items()), "")


def remarks(tool: ToolResult) -> list[str]:
    """What there is to say about the tool besides its stages' messages."""
    found = [f"error: {tool.error}"] if tool.error else []
    if tool.truncated:
        found.append("The reply was truncated at the token limit. Raise llm_config.max_tokens.")
    if tool.underspecified:
        found.append("The failure is underspecified: only the hidden body could have told what was expected.")
    weak = (one.details.get("weak_evidence") for one in tool.stages.values())
    return found + [f"Weak evidence: {reason}." for reasons in weak if isinstance(reasons, list) for reason in reasons]


def tool_rows(runs: Sequence[Run]) -> list[dict[str, Any]]:
    """One row for each sample of each tool. All rows have the same keys."""
    stages = list(dict.fromkeys(stage for run in runs for stage in Metrics(run).tool_stages))
    return [
        {
            "model": run.model,
            "prompt": run.prompt,
            "task": run.task,
            "dataset": dataset.name,
            "workflow": workflow.workflow_id,
            "tool": tool.name,
            "sample": tool.sample,
            "status": tool.status.value,
            "passed": tool.passed,
            # None where there is no verdict, so that a mean leaves the row out as the rates do.
            "score": {Status.PASSED: 1.0, Status.FAILED: 0.0}.get(tool.status),
            "reward": tool.reward,
            **{f"stage_{name}": tool.stages[name].status.value if name in tool.stages else None for name in stages},
            "workflow_status": workflow.status.value,
            "reason": reason(tool),
            "attempts": len(tool.earlier_attempts) + 1,
            "truncated": tool.truncated,
            "kind": tool.kind and tool.kind.value,
            "underspecified": tool.underspecified,
            "input_tokens": usage.input_tokens,
            "output_tokens": usage.output_tokens,
            "reasoning_tokens": usage.reasoning_tokens,
            "latency": usage.seconds,
            "cost": usage.cost,
            "answered_by": tool.answered_by.model or None,
            "code": tool.code,
        }
        for run in runs
        for dataset in run.datasets
        for workflow in dataset.workflows
        for tool, usage in zip(workflow.tools, _usages(workflow), strict=True)
    ]


def _usages(workflow: WorkflowResult) -> list[Usage]:
    """A reply that held several tools is charged to the first, so that a column adds up."""
    paid = [one.usage for one in workflow.answers]
    return paid + [Usage()] * (len(workflow.tools) - len(paid))
