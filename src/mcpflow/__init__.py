"""Find out whether a model can write MCP tools that really work."""

from mcpflow.errors import MCPFlowError, ProviderError
from mcpflow.hookspecs import hookimpl
from mcpflow.providers.protocol import Provider, Reply, Request
from mcpflow.results.records import StageResult, Status, ToolResult
from mcpflow.stages.protocol import Stage

__all__ = [
    "MCPFlowError",
    "Provider",
    "ProviderError",
    "Reply",
    "Request",
    "Stage",
    "StageResult",
    "Status",
    "ToolResult",
    "hookimpl",
]
