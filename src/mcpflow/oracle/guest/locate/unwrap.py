"""Follow what a server calls, through partials, methods and decorators, to a function of the project."""

from __future__ import annotations

import ast
import contextlib
import functools
import inspect
import os
import sys
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any

_MAX_HOPS = 20
_MAX_DECORATORS = 6
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_RUNS_ITS_ARGUMENT = {"to_thread": 0, "run_sync": 0, "partial": 0, "run_in_threadpool": 0, "run_in_executor": 1}


class Sources:
    """The project's Python files."""

    def __init__(self, root: str, files: list[str]) -> None:
        self._root = root
        self._paths = {os.path.realpath(os.path.join(root, path)): path for path in files}
        self._trees: dict[str, ast.Module] = {}

    def path_of(self, code: CodeType) -> str | None:
        return self._paths.get(os.path.realpath(code.co_filename))

    def tree(self, path: str) -> ast.Module:
        if path not in self._trees:
            with open(os.path.join(self._root, path), "rb") as file:
                self._trees[path] = ast.parse(file.read(), path)
        return self._trees[path]

    def node_of(self, code: CodeType) -> ast.FunctionDef | ast.AsyncFunctionDef | None:
        path = self.path_of(code)
        for node in ast.walk(self.tree(path)) if path else ():
            if isinstance(node, _DEFINITIONS) and node.name == code.co_name:
                first = min(part.lineno for part in (node, *node.decorator_list))
                if first <= code.co_firstlineno <= node.lineno:
                    return node
        return None

    def mentions(self, name: str) -> int:
        """How often the loaded modules of the project read a name or an attribute that is spelled so."""
        files = {getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values())}
        paths = {self._paths.get(os.path.realpath(file)) for file in files if isinstance(file, str)}
        return sum(count_mentions(self.tree(path), name) for path in paths if path)


class Hop:
    """A Python function on the way from the server to a tool's work."""

    def __init__(self, function: FunctionType, instance: Any, sources: Sources) -> None:
        self.function = function
        self.instance = instance
        self.path = sources.path_of(function.__code__)
        self.node = sources.node_of(function.__code__)
        self.name = function.__code__.co_name
        # One file can be loaded under two module names, so a function is known by where it is written.
        self.key = (self.path, function.__code__.co_firstlineno, self.name)
        self._sources = sources

    def calls(self) -> Iterator[tuple[ast.Call, list[ast.expr], Hop]]:
        """Each call of a function of the project in this one's body, with its arguments."""
        for call in _body_nodes(self.node) if self.node else ():
            if isinstance(call, ast.Call):
                callee, arguments = call.func, call.args
                position = _RUNS_ITS_ARGUMENT.get(last_name(callee), len(arguments))
                if position < len(arguments):
                    callee, arguments = arguments[position], arguments[position + 1 :]
                step = unwrapped(self._value(callee), self._sources)
                if step and step.node and step.key != self.key:
                    yield call, [*arguments, *(word.value for word in call.keywords)], step

    def parameters(self) -> set[str]:
        """Those that a caller of the tool gives: neither the instance nor FastMCP's context."""
        assert self.node
        given = [*self.node.args.posonlyargs, *self.node.args.args, *self.node.args.kwonlyargs]
        given = given[1:] if self.instance is not None else given
        return {one.arg for one in given if "Context" not in ast.dump(one.annotation or ast.Pass())}

    def enclosed(self) -> dict[str, Any]:
        values = {}
        for name, cell in zip(self.function.__code__.co_freevars, self.function.__closure__ or (), strict=True):
            with contextlib.suppress(ValueError):
                values[name] = cell.cell_contents
        return values

    def _value(self, node: ast.expr, depth: int = 0) -> Any:
        """What a name, or a chain of attributes, stands for. Nothing is called to find out."""
        if depth > _MAX_HOPS:
            return None
        if isinstance(node, ast.Attribute):
            return _attribute(self._value(node.value, depth + 1), node.attr)
        if isinstance(node, ast.Call):  # `Service().work(...)`, or `service().work(...)` with a return annotation
            maker = self._value(node.func, depth + 1)
            if inspect.isfunction(maker := inspect.unwrap(maker) if callable(maker) else None):
                made = maker.__annotations__.get("return")
                maker = maker.__globals__.get(made) if isinstance(made, str) else made
            return maker if inspect.isclass(maker) else None
        return self._variable(node.id, depth) if isinstance(node, ast.Name) else None

    def _variable(self, name: str, depth: int) -> Any:
        assert self.node
        code = self.function.__code__
        for node in _body_nodes(self.node):
            if isinstance(node, (ast.Import, ast.ImportFrom)):
                if name in [alias.asname or alias.name.partition(".")[0] for alias in node.names]:
                    return self._imported(node).get(name)
            elif isinstance(node, ast.Assign) and [getattr(one, "id", None) for one in node.targets] == [name]:
                return self._value(node.value, depth + 1)
        if self.instance is not None and code.co_varnames[:1] == (name,):
            return self.instance
        if name in code.co_varnames or name in code.co_cellvars:
            return None
        return self.enclosed().get(name) if name in code.co_freevars else self.function.__globals__.get(name)

    def _imported(self, statement: ast.stmt) -> dict[str, Any]:
        names: dict[str, Any] = {}
        with contextlib.suppress(Exception):  # then the tool fails in the same way, and is no wrapper
            exec(compile(ast.Module([statement], []), "<import>", "exec"), dict(self.function.__globals__), names)
        return names


def unwrapped(target: Any, sources: Sources, seen: tuple[FunctionType, ...] = ()) -> Hop | None:
    """The function inside partials, bound methods, callable objects and decorators."""
    instance = None
    for _ in range(_MAX_HOPS):
        if isinstance(target, functools.partial):
            target = target.func
        elif inspect.ismethod(target):
            instance, target = target.__self__, target.__func__
        elif (inner := _attribute(target, "__wrapped__")) is not None:
            target = inner
        elif type(target).__name__ == "FunctionTool":  # what FastMCP 2's decorator leaves in a function's place
            target = target.fn
        elif callable(target) and not inspect.isroutine(target) and not inspect.isclass(target):
            target = target.__call__
        else:
            break
    if not inspect.isfunction(target) or target in seen:
        return None
    step = Hop(target, instance, sources)
    return (len(seen) < _MAX_DECORATORS and _decorated_by(step, sources, seen)) or step


def _decorated_by(step: Hop, sources: Sources, seen: tuple[FunctionType, ...]) -> Hop | None:
    """The function that `step` wraps, if `step` is the product of a decorator that did not use `functools.wraps`."""
    makers = _enclosing_names(sources.tree(step.path), step.node) if step.path and step.node else set()
    held = list(step.enclosed().values())
    if step.name == "__call__":
        held += getattr(step.instance, "__dict__", {}).values()
    inner = [unwrapped(value, sources, (*seen, step.function)) for value in held if _is_function(value)]
    inner_steps = [one for one in inner if one and one.node and one.key != step.key]
    if step.node is None:  # a library's decorator
        return inner_steps[0] if len(inner_steps) == 1 and step.path is None else None
    found = [one for one in inner_steps if one.node and makers & set(map(last_name, one.node.decorator_list))]
    found += [one for one in inner_steps if one.name == step.function.__name__ != step.name]  # it copied the name
    if not found and (step.node.args.vararg or step.node.args.kwarg):  # a tool's own function has neither
        found = sorted(inner_steps, key=lambda one: one.path == step.path)
    if found and found[0].instance is None and step.name != "__call__":
        found[0].instance = step.instance
    return found[0] if found else None


def _is_function(value: Any) -> bool:
    return callable(value) and not inspect.isclass(value)


def _attribute(holder: Any, name: str) -> Any:
    if holder is None:
        return None
    try:
        return None if isinstance(inspect.getattr_static(holder, name), property) else getattr(holder, name)
    except Exception:
        return None


def _body_nodes(function: Any) -> Iterator[ast.AST]:
    return (node for statement in function.body for node in ast.walk(statement))


def last_name(node: ast.AST) -> str:
    while isinstance(node, ast.Call):
        node = node.func
    return str(getattr(node, "attr", None) or getattr(node, "id", ""))


def count_mentions(tree: ast.AST, name: str) -> int:
    return sum(isinstance(node, (ast.Name, ast.Attribute)) and last_name(node) == name for node in ast.walk(tree))


def _enclosing_names(tree: ast.Module, inner: ast.stmt) -> set[str]:
    holders = [node for node in ast.walk(tree) if isinstance(node, (*_DEFINITIONS, ast.ClassDef)) and node is not inner]
    return {node.name for node in holders if node.lineno <= inner.lineno <= (node.end_lineno or 0)}
