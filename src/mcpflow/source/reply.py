"""A model's code for a tool: which function is the tool, and what serves the reply's own server."""

import ast
from collections.abc import Iterator

from attrs import frozen

from mcpflow.datasets.records import Tool
from mcpflow.source.code import Code, Definition, Function, dotted_name, is_text
from mcpflow.source.imports import Import, bound_name

MAX_STATEMENTS = 500
"""Beside the function and its shells. The work of placing them grows with the square of their number."""

_SERVER_CLASSES = ("FastMCP", "MCPServer")


@frozen
class Draft:
    code: Code
    function: Function
    shells: tuple[Definition, ...]
    """The original's enclosing classes and functions, as far as the reply repeats them."""

    def statements(self) -> Iterator[tuple[ast.stmt, Definition | None]]:
        """The function and every statement beside it or a shell, in order, each with the shell that holds it."""

        def inside(body: list[ast.stmt], holder: Definition | None) -> Iterator[tuple[ast.stmt, Definition | None]]:
            for statement in body:
                if isinstance(statement, Definition) and statement in self.shells:
                    yield from inside(statement.body, statement)
                else:
                    yield statement, holder

        return inside(self.code.tree.body, None)

    def is_too_long(self) -> bool:
        return sum(1 for _ in self.statements()) > MAX_STATEMENTS

    def rank(self, tool: Tool) -> tuple[bool, bool, bool]:
        """Of several definitions, a real one beats a stub or a copy of the server's wrapper."""
        function = self.function
        is_wrapper = self.code.masked.count(tool.source.function) > 1 and _calls_a_namesake(function, tool)
        return not is_stub(function), not is_wrapper, function.name == tool.source.function


def find_draft(code: Code, tool: Tool) -> Draft | None:
    """The definition of the tool, named after its function or after the tool. Of equals, the last one counts."""

    def search(body: list[ast.stmt], shells: tuple[Definition, ...]) -> Iterator[Draft]:
        for node in body:
            if isinstance(node, Definition) and node.name in tool.source.owners[len(shells) :]:
                yield from search(node.body, (*shells, node))
            if isinstance(node, Function) and defines(node, tool):
                yield Draft(code, node, shells)

    drafts = list(search(code.tree.body, ()))
    return drafts[0] if len(drafts) == 1 else max(reversed(drafts), key=lambda draft: draft.rank(tool), default=None)


def defines(function: Function, tool: Tool) -> bool:
    given_names = [
        argument.value
        for decorator in function.decorator_list
        if isinstance(decorator, ast.Call) and is_registration(decorator)
        for argument in (*decorator.args[:1], *(word.value for word in decorator.keywords if word.arg == "name"))
        if isinstance(argument, ast.Constant)
    ]
    return function.name in (tool.source.function, tool.name) or tool.name in given_names


def is_registration(node: ast.expr) -> bool:
    """Whether this is `mcp.tool`, `mcp.tool(...)` or the like, on a server of any name."""
    return dotted_name(node).rpartition(".")[2] in ("tool", "add_tool", "mcp_tool")


def makes_server(statement: ast.stmt) -> bool:
    return (
        isinstance(statement, ast.Assign | ast.AnnAssign)
        and isinstance(statement.value, ast.Call)
        and dotted_name(statement.value).rpartition(".")[2] in _SERVER_CLASSES
    )


def is_stub(statement: ast.stmt) -> bool:
    """Whether a statement only holds a place, as `def load(): ...` and `TABLE = {...}` do."""
    match statement:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef(bases=[]):  # an empty subclass is a real one
            return all(is_stub(part) for part in statement.body)
        case ast.Raise(exc=ast.expr() as error):
            return dotted_name(error) == "NotImplementedError"
        case ast.Expr(value=value) | ast.Assign(value=value) | ast.AnnAssign(value=ast.expr() as value):
            items = value.elts if isinstance(value, ast.List | ast.Set | ast.Tuple) else [value]
            return is_text(statement) or any(isinstance(item, ast.Constant) and item.value is ... for item in items)
    return isinstance(statement, ast.Pass)


def _calls_a_namesake(function: Function, tool: Tool) -> bool:
    """Whether it hands over to another function of the implementation's name, as a wrapper does."""
    name = tool.source.function
    for node in ast.walk(function):
        if isinstance(node, Import) and any(name in (alias.name, bound_name(alias)) for alias in node.names):
            return True
        if isinstance(node, ast.Call):
            holder, _, called = dotted_name(node.func).rpartition(".")
            is_another = function.name != name or (holder and any(map(is_registration, function.decorator_list)))
            if called == name and is_another and holder not in ("self", "cls", *tool.source.owners):
                return True
    return False
