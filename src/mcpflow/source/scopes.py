"""Which names a statement takes from, and gives to, the scope that it stands in."""

import ast
import re
from collections.abc import Iterable, Mapping
from typing import Literal

from attrs import Factory, define, frozen

from mcpflow.source.code import Code, Definition, Edit, Function


@frozen
class Mention:
    """One place where a name of the outer scope is written."""

    name: str
    node: ast.AST
    binds: bool
    deferred: bool
    """It stands in a function's body, and so is not reached until that is called."""


@frozen
class Names:
    mentions: tuple[Mention, ...]
    annotations: tuple[ast.expr, ...]
    bound: frozenset[str]
    """Given a value when the statements run."""
    used: frozenset[str]
    """Read anywhere, or assigned inside a function through `global` or `nonlocal`."""
    used_at_once: frozenset[str]
    """Read when the statements run."""


def names_of(statements: Iterable[ast.AST]) -> Names:
    """The names of the scope that holds `statements`. A `nonlocal` that nothing nearer answers belongs to it."""
    reader = _Reader()
    for statement in statements:
        reader.read(statement, reader.outer)
    mentions = tuple(mention for mention, scope in reader.found if scope.reaches_outside(mention.name))
    return Names(
        mentions,
        tuple(reader.annotations),
        frozenset(one.name for one in mentions if one.binds and not one.deferred),
        frozenset(one.name for one in mentions if one.deferred or not one.binds),
        frozenset(one.name for one in mentions if not one.binds and not one.deferred),
    )


def parameters_of(function: Function | ast.Lambda) -> list[ast.arg]:
    given = function.args
    return [*given.posonlyargs, *given.args, *given.kwonlyargs, *filter(None, (given.vararg, given.kwarg))]


def renaming(code: Code, mentions: Iterable[Mention], new_names: Mapping[str, str]) -> list[Edit]:
    """The edits that give the mentioned names their new ones."""
    edits: list[Edit] = []
    for mention in mentions:
        old, node = mention.name, mention.node
        if (new := new_names.get(old)) is None:
            continue
        start, end = code.start(node), code.end(node)
        if isinstance(node, ast.Name):
            edits.append((start, end, new))
        elif isinstance(node, ast.alias):
            # `import a.b` binds `a`, which only a second import can give another name.
            imported = f"{node.name} as {new}, {old}" if "." in node.name and not node.asname else node.name
            edits.append((start, end, f"{imported} as {new}"))
        else:
            text = code.text if isinstance(node, ast.Constant) else code.masked
            start = code.keyword(node) if isinstance(node, Definition) else start
            words = list(re.compile(rf"(?<![\w.]){re.escape(old)}(?!\w)").finditer(text, start, end))
            if isinstance(node, Definition | ast.ExceptHandler):
                words = words[:1]
            elif isinstance(node, ast.pattern):
                words = words[-1:]
            edits += [(word.start(), word.end(), new) for word in words]
    return edits


@define(eq=False)
class _Scope:
    kind: Literal["outer", "function", "class", "comprehension"]
    parent: "_Scope | None" = None
    bound: set[str] = Factory(set)
    globals: set[str] = Factory(set)
    nonlocals: set[str] = Factory(set)

    @property
    def deferred(self) -> bool:
        return self.kind == "function" or (self.parent is not None and self.parent.deferred)

    def reaches_outside(self, name: str, *, from_within: bool = False) -> bool:
        if self.parent is None:
            return True
        if not (from_within and self.kind == "class"):
            if name in self.globals:
                return True
            if name in self.bound and name not in self.nonlocals:
                return False
        return self.parent.reaches_outside(name, from_within=True)


class _Reader:
    def __init__(self) -> None:
        self.outer = _Scope("outer")
        self.found: list[tuple[Mention, _Scope]] = []
        self.annotations: list[ast.expr] = []

    def read(self, root: ast.AST, root_scope: _Scope) -> None:
        # A list of pending nodes, not recursion: a long chain of `+` or `elif` is a very deep tree.
        pending = [(root, root_scope)]
        while pending:
            node, scope = pending.pop()
            pending += reversed(self._visit(node, scope))

    def _note(self, name: str, node: ast.AST, scope: _Scope, *, binds: bool) -> None:
        if binds:
            scope.bound.add(name)
        self.found.append((Mention(name, node, binds, scope.deferred), scope))

    def _visit(self, node: ast.AST, scope: _Scope) -> list[tuple[ast.AST, _Scope]]:
        """Note the node's own names, and return its children, each with the scope that it is evaluated in."""
        match node:
            case ast.Name():
                is_read = isinstance(node.ctx, ast.Load)
                # In a class, `size = size` reads the outer name before it binds its own.
                if is_read and scope.kind == "class" and scope.parent and node.id not in scope.bound:
                    scope = _Scope("comprehension", scope)
                self._note(node.id, node, scope, binds=not is_read)
                return []
            case ast.Constant():
                return []
            case ast.Attribute():
                return [(node.value, scope)]
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.Lambda():
                return self._function(node, scope)
            case ast.ClassDef():
                self._note(node.name, node, scope, binds=True)
                inner = _Scope("class", scope)
                heading: list[ast.AST] = [*node.decorator_list, *node.bases, *node.keywords]
                return [(part, scope) for part in heading] + [(part, inner) for part in node.body]
            case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
                first, inner = node.generators[0], _Scope("comprehension", scope)
                parts = [first.target, *first.ifs, *(part for part in ast.iter_child_nodes(node) if part is not first)]
                return [(first.iter, scope)] + [(part, inner) for part in parts]
            case ast.NamedExpr():
                owner = scope
                while owner.kind == "comprehension" and owner.parent:
                    owner = owner.parent
                return [(node.value, scope), (node.target, owner)]
            case ast.Assign():
                return [(part, scope) for part in (node.value, *node.targets)]
            case ast.AnnAssign():
                self._annotation(node.annotation, scope)
                return [(part, scope) for part in (node.annotation, node.value, node.target) if part]
            case ast.AugAssign(target=ast.Name(id=name)):
                self._note(name, node.target, scope, binds=False)
            case ast.Global() | ast.Nonlocal():
                (scope.globals if isinstance(node, ast.Global) else scope.nonlocals).update(node.names)
                for name in node.names:
                    self._note(name, node, scope, binds=False)
            case ast.alias() if node.name != "*":
                self._note(node.asname or node.name.partition(".")[0], node, scope, binds=True)
            case (
                ast.ExceptHandler(name=str(name))
                | ast.MatchAs(name=str(name))
                | ast.MatchStar(name=str(name))
                | ast.MatchMapping(rest=str(name))
            ):
                self._note(name, node, scope, binds=True)
        return [(child, scope) for child in ast.iter_child_nodes(node)]

    def _function(self, node: Function | ast.Lambda, scope: _Scope) -> list[tuple[ast.AST, _Scope]]:
        parameters = parameters_of(node)
        inner = _Scope("function", scope, {parameter.arg for parameter in parameters})
        heading: list[ast.AST] = [*node.args.defaults, *filter(None, node.args.kw_defaults)]
        if isinstance(node, ast.Lambda):
            return [*((part, scope) for part in heading), (node.body, inner)]
        self._note(node.name, node, scope, binds=True)
        for annotation in filter(None, (*(parameter.annotation for parameter in parameters), node.returns)):
            self._annotation(annotation, scope)
            heading.append(annotation)
        return [(part, scope) for part in (*node.decorator_list, *heading)] + [(part, inner) for part in node.body]

    def _annotation(self, annotation: ast.expr, scope: _Scope) -> None:
        """Note the names inside quoted types, which are looked up later."""
        self.annotations.append(annotation)
        pending = [annotation]
        while pending:
            match pending.pop():
                case ast.Constant(value=str(text)) as node:
                    for name in dict.fromkeys(re.findall(r"(?<![\w.'\"])[^\W\d]\w*", text)):
                        self._note(name, node, _Scope("function", scope), binds=False)
                case ast.Subscript(value=ast.Name(id=kind) | ast.Attribute(attr=kind), slice=inside):
                    if kind == "Annotated" and isinstance(inside, ast.Tuple):
                        pending += inside.elts[:1]
                    elif kind != "Literal":
                        pending.append(inside)
                case ast.Tuple(elts=items):
                    pending += items
                case ast.BinOp(left=left, right=right):
                    pending += [left, right]
