"""A stage: an `async` function must not make a call that blocks the server's event loop."""

import ast
from collections.abc import Iterator

import mcpflow

BLOCKING = ("time.sleep", "subprocess.run", "subprocess.check_output", "urllib.request.urlopen", "requests")


class NoBlocking:
    name = "no_blocking"
    after = ("syntax",)

    def check(self, candidate: "mcpflow.Candidate") -> mcpflow.StageResult:
        tree = ast.parse(candidate.code)
        imported = dict(_imports(tree))
        for function in ast.walk(tree):
            if not isinstance(function, ast.AsyncFunctionDef):
                continue
            for call in _own_calls(function):
                first, dot, rest = ast.unparse(call.func).partition(".")
                called = imported.get(first, first) + dot + rest
                if any(called == name or called.startswith(f"{name}.") for name in BLOCKING):
                    message = f"line {call.lineno}: {called}() blocks the event loop inside `async def {function.name}`"
                    return mcpflow.StageResult(mcpflow.Status.FAILED, message, feedback=message)
        return mcpflow.StageResult(mcpflow.Status.PASSED)


def _imports(tree: ast.AST) -> Iterator[tuple[str, str]]:
    """Each local name that an import binds, with what it stands for."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((alias.asname, alias.name) for alias in node.names if alias.asname)
        elif isinstance(node, ast.ImportFrom):
            yield from ((alias.asname or alias.name, f"{node.module}.{alias.name}") for alias in node.names)


def _own_calls(node: ast.AST) -> Iterator[ast.Call]:
    """Not those of a nested function, which may well be handed to a thread."""
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda):
            if isinstance(child, ast.Call):
                yield child
            yield from _own_calls(child)
