"""Keep a verdict's cost from growing with the tools that have nothing to do with the one under test.

A bystander changes nothing, gives no value to a later call, and names none of the variables that the tool names. A few
are still called, in case a candidate touches what the original does not. The rest need not even be registered.
"""

import ast
import re
from collections.abc import Collection, Mapping, Sequence

from mcpflow.datasets.records import Tool
from mcpflow.oracle.original import Original, server_sources, syntax_tree
from mcpflow.source.code import Function, definitions
from mcpflow.source.scopes import names_of
from mcpflow.source.whole_files import reachable
from mcpflow.wire.steps import Step

FEW = 6
"""Bystanders that are called. No server is spared fewer tools than this."""

_LOOKS_AT_TOOLS = re.compile(r"\.\w*tools?\b|_tool_manager|\.fastmcp\b")


def without_bystanders(
    original: Original, tools: Mapping[str, Tool], scenarios: Sequence[tuple[Step, ...]]
) -> tuple[tuple[Step, ...], ...]:
    steps, own = [step for one in scenarios for step in one], original.tool
    active = {step.tool for step in steps if step.changes_state or step.gives or step.origin in ("case", "follow-up")}
    idle = [name for name in dict.fromkeys(step.tool for step in steps) if name in tools.keys() - active - {own.name}]
    if len(idle) > FEW:
        variables = _variables(original, [own, *map(tools.__getitem__, idle)])
        apart = [name for name in idle if variables[name].isdisjoint(variables[own.name])]
        dropped = sorted(apart, key=lambda name: tools[name].source.path != own.source.path)[FEW:]
        return tuple(tuple(step for step in one if step.tool not in dropped) for one in scenarios)
    return tuple(scenarios)


def may_be_spared(names: Collection[str], code: str) -> bool:
    """Not where the code may reach them through the server."""
    return len(names) >= FEW and not _LOOKS_AT_TOOLS.search(code) and set(re.findall(r"\w+", code)).isdisjoint(names)


def _variables(original: Original, tools: Sequence[Tool]) -> dict[str, set[str]]:
    """Those of modules and of enclosing functions, and `self`, that each tool reaches, also through helpers."""
    trees = {path: tree for path, source in server_sources(original.project).items() if (tree := syntax_tree(source))}
    found: dict[str, set[str]] = {}
    for tool in tools:
        found[tool.name] = {*tool.source.owners}
        tree = trees.get(tool.source.path, ast.Module([], []))
        for node, _ in definitions(tree):
            if isinstance(node, Function) and node.name == tool.source.function:
                assigned = (
                    one for one in reachable(node, trees.values()) if isinstance(one, ast.Assign | ast.AnnAssign)
                )
                found[tool.name] |= names_of(assigned).bound
    return found
