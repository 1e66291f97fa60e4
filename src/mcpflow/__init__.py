"""Find out whether a model can write MCP tools that really work."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from mcpflow.errors import MCPFlowError, NotApplicableError, ProviderError
from mcpflow.evaluator import Evaluator
from mcpflow.hookspecs import hookimpl
from mcpflow.results.records import StageResult, Status, ToolResult

if TYPE_CHECKING:
    from mcpflow.cases.protocol import Rule
    from mcpflow.comparing import compare
    from mcpflow.oracle.reference import Reference
    from mcpflow.pipeline.recording import record
    from mcpflow.providers.protocol import Message, Provider, Reply, Request, ToolCall, ToolSpec
    from mcpflow.results.report import Report, load
    from mcpflow.reward import Reward
    from mcpflow.toolkit.candidate import Candidate, WorkflowCandidate
    from mcpflow.toolkit.stage import Stage
    from mcpflow.toolkit.task import Problem, Task

    __version__: str

__all__ = [
    "Candidate",
    "Evaluator",
    "MCPFlowError",
    "Message",
    "NotApplicableError",
    "Problem",
    "Provider",
    "ProviderError",
    "Reference",
    "Reply",
    "Report",
    "Request",
    "Reward",
    "Rule",
    "Stage",
    "StageResult",
    "Status",
    "Task",
    "ToolCall",
    "ToolResult",
    "ToolSpec",
    "WorkflowCandidate",
    "__version__",
    "compare",
    "hookimpl",
    "load",
    "record",
]

_ON_DEMAND = {
    "Candidate": "toolkit.candidate",
    **dict.fromkeys(("Message", "Provider", "Reply", "Request", "ToolCall", "ToolSpec"), "providers.protocol"),
    "Problem": "toolkit.task",
    "Reference": "oracle.reference",
    "Report": "results.report",
    "Reward": "reward",
    "Rule": "cases.protocol",
    "Stage": "toolkit.stage",
    "Task": "toolkit.task",
    "WorkflowCandidate": "toolkit.candidate",
    "compare": "comparing",
    "load": "results.report",
    "record": "pipeline.recording",
}

if not TYPE_CHECKING:  # a type checker would take every misspelt name for one of these

    def __getattr__(name: str) -> Any:
        if name == "__version__":
            return import_module("importlib.metadata").version("mcpflow")
        if name not in _ON_DEMAND:
            raise AttributeError(f"module 'mcpflow' has no attribute {name!r}")
        return getattr(import_module(f"mcpflow.{_ON_DEMAND[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
