"""Rewrite a function so that it reports the way that it takes, and the values that it decides on."""

from __future__ import annotations

import ast
from typing import Any

from mcpflow.oracle.guest.search.mutants import CLEANING, Function, called_name

TRACER = "_mcpflow_tracer"
"""The name under which the rewritten function looks for the object that it reports to."""


def _report(method: str, *arguments: Any) -> ast.Call:
    values = [value if isinstance(value, ast.expr) else ast.Constant(value) for value in arguments]
    return ast.Call(ast.Attribute(ast.Name(TRACER, ast.Load()), method, ast.Load()), values, [])


class Branches(ast.NodeTransformer):
    """Calls `branch(number, test)`, which must return the truth of the test, at each decision."""

    def __init__(self) -> None:
        self.branches: dict[tuple[int, bool], tuple[int, str]] = {}
        """The line of each way to go, and what it means."""

    def rewrite(self, function: Function) -> None:
        body = ast.Module(function.body, [])
        self.generic_visit(body)
        function.body = body.body
        ast.fix_missing_locations(function)

    def _decision(self, test: ast.expr) -> ast.expr:
        if isinstance(test, ast.Constant):
            return test
        number, text = len(self.branches), ast.unparse(test)
        self.branches[number, True] = (test.lineno, f"`{text}` is true")
        self.branches[number, False] = (test.lineno, f"`{text}` is false")
        return _report("branch", number, self.visit(test))

    def _entry(self, line: int, meaning: str) -> ast.stmt:
        number = len(self.branches)
        self.branches[number, True] = (line, meaning)
        return ast.Expr(_report("branch", number, True))

    def visit_If(self, node: Any) -> Any:
        test, node.test = self._decision(node.test), ast.Constant(None)
        self.generic_visit(node)
        node.test = test
        return node

    visit_While = visit_IfExp = visit_If

    def visit_comprehension(self, node: ast.comprehension) -> ast.AST:
        node.iter = self.visit(node.iter)
        node.ifs = [self._decision(test) for test in node.ifs]
        return node

    def visit_For(self, node: Any) -> Any:
        entry = self._entry(node.lineno, f"the loop over `{ast.unparse(node.iter)}` runs")
        self.generic_visit(node)
        node.body.insert(0, entry)
        return node

    visit_AsyncFor = visit_For

    def visit_ExceptHandler(self, node: ast.ExceptHandler) -> ast.AST:
        entry = self._entry(node.lineno, f"`except {ast.unparse(node.type) if node.type else ''}` catches an error")
        self.generic_visit(node)
        node.body.insert(0, entry)
        return node

    def visit_match_case(self, node: ast.match_case) -> ast.AST:
        entry = self._entry(node.pattern.lineno, f"`case {ast.unparse(node.pattern)}` matches")
        node.body = [entry, *(self.visit(statement) for statement in node.body)]
        return node


class Decisions(Branches):
    """Also reports statements, operands and exceptions: see `tracer.Tracer`."""

    def __init__(self) -> None:
        super().__init__()
        self._sites = 0

    def rewrite(self, function: Function) -> None:
        super().rewrite(function)
        escape = ast.ExceptHandler(None, None, [ast.Expr(_report("caught", "nothing")), ast.Raise()])
        function.body = [ast.Try(function.body, [escape], [], [])]
        ast.fix_missing_locations(function)

    def generic_visit(self, node: ast.AST) -> ast.AST:
        super().generic_visit(node)
        for field in ("body", "orelse", "finalbody"):
            if isinstance(block := getattr(node, field, None), list):
                marked = [(ast.Expr(_report("line", statement.lineno)), statement) for statement in block]
                setattr(node, field, [statement for pair in marked for statement in pair])
        return node

    def _operands(self, kind: str, *operands: ast.expr) -> list[ast.expr]:
        self._sites += 1
        return [_report("operand", kind, self._sites, place, operand) for place, operand in enumerate(operands)]

    def visit_ExceptHandler(self, node: ast.ExceptHandler) -> ast.AST:
        broad = node.type is None or ast.unparse(node.type) in ("Exception", "BaseException")
        super().visit_ExceptHandler(node)
        node.body.insert(0, ast.Expr(_report("caught", "anything" if broad else "this")))
        return node

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        self.generic_visit(node)
        kind = "member" if isinstance(node.ops[0], (ast.In, ast.NotIn)) else "compare"
        node.left, *node.comparators = self._operands(kind, node.left, *node.comparators)
        return node

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        self.generic_visit(node)
        node.values = self._operands("logic", *node.values)
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.op, (ast.Div, ast.FloorDiv, ast.Mod)):
            node.left, node.right = self._operands("divide", node.left, node.right)
        return node

    def visit_FormattedValue(self, node: ast.FormattedValue) -> ast.AST:
        node.value = self.visit(node.value)
        if node.format_spec and (digits := ast.unparse(node.format_spec).partition(".")[2][:1]).isdigit():
            percent = "%" in ast.unparse(node.format_spec)
            node.value = _report("rounding", node.value, int(digits) + 2 * percent)
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        name = called_name(node)
        if any(isinstance(argument, ast.Starred) for argument in node.args):
            return node
        if name in ("min", "max", "divmod") and len(node.args) == 2:
            node.args = self._operands("divide" if name == "divmod" else "compare", *node.args)
        elif name in ("int", "floor", "ceil", "trunc") and len(node.args) == 1:
            node.args = [_report("cutting", node.args[0])]
        elif name == "round" and node.args and not node.keywords:
            return _report("rounded", *node.args)
        elif isinstance(node.func, ast.Attribute) and name in ("get", "startswith", "endswith") and node.args:
            node.func.value, node.args[0] = self._operands("lookup", node.func.value, node.args[0])
        elif isinstance(node.func, ast.Attribute) and name in CLEANING:
            node.func.value, cleaned = self._operands("clean", node.func.value, node)
            return cleaned
        return node
