"""Generate and run test cases for any MCP server.

suite = cases.generate("mcp-config.json")
report = cases.run("mcp-config.json", suite)
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mcpflow.cases.api import agenerate, arun, generate, run
    from mcpflow.cases.generating import Suite
    from mcpflow.cases.protocol import Response, Rule
    from mcpflow.cases.records import CaseResult
    from mcpflow.cases.report import CaseReport, load
    from mcpflow.cases.testing import pytest_cases
    from mcpflow.cases.versions.changes import Change, DiffReport
    from mcpflow.cases.versions.snapshots import Snapshot
    from mcpflow.diffing import diff, snapshot

__all__ = [
    "CaseReport",
    "CaseResult",
    "Change",
    "DiffReport",
    "Response",
    "Rule",
    "Snapshot",
    "Suite",
    "agenerate",
    "arun",
    "diff",
    "generate",
    "load",
    "pytest_cases",
    "run",
    "snapshot",
]

# Loaded on first use: every evaluation imports this package, and needs none of these.
_HOMES = {
    "CaseReport": "report",
    "CaseResult": "records",
    "Change": "versions.changes",
    "DiffReport": "versions.changes",
    "Snapshot": "versions.snapshots",
    **dict.fromkeys(("diff", "snapshot"), ".diffing"),
    "Response": "protocol",
    "Rule": "protocol",
    "Suite": "generating",
    "load": "report",
    "pytest_cases": "testing",
    **dict.fromkeys(("agenerate", "arun", "generate", "run"), "api"),
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
