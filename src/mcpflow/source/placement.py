"""Fit one candidate's pieces into a module: under which names, in which scope, and at which line."""

import ast
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property

from mcpflow.datasets.records import SERVER, Project, Tool
from mcpflow.source.code import Code, Edit, Function, reindent
from mcpflow.source.copied import find_repeats
from mcpflow.source.imports import Import
from mcpflow.source.modules import Module, read_module
from mcpflow.source.reply import Draft
from mcpflow.source.scopes import Mention, names_of, renaming
from mcpflow.source.statements import Piece, cut, own_attributes, postpones_annotations

# Code that takes every public name of a module would take the reply's helpers too, and might serve them as tools.
_SWEEP = re.compile(r"\bimport\s*\*|\b(?:getmembers|dir|vars|globals)\(")


class Placement:
    """What one candidate adds to its module."""

    def __init__(self, project: Project, module: Module, tool: Tool, draft: Draft) -> None:
        self._module = module
        self._place = module.find(tool.source)
        self._enclosed = self._place.enclosed_names
        self._is_swept = any(_SWEEP.search(one.code.masked) for one in (module, read_module(project, SERVER)))
        self.draft = draft
        self._is_method = tool.source.is_method
        given = cut(draft, module, self._place)
        repeats = find_repeats(given, project, module, self._place)
        self._defined = {name for piece in given if not piece.is_member for name in piece.names.bound}
        self._pieces = _without_orphans([piece for piece in given if piece not in repeats], draft)
        self._tool = next(piece for piece in self._pieces if piece.is_tool)
        self._helpers = [piece for piece in self._pieces if not piece.is_tool]
        self._own = _bound(piece for piece in self._helpers if not piece.is_member)
        self.own_members = _bound(piece for piece in self._helpers if piece.is_member)
        if not self._is_method:
            self._own.discard(draft.function.name)

    def calls_what_it_replaces(self) -> bool:
        """Whether the draft is a wrapper, under another name, around the very function that was asked for."""
        name = self._place.function.name
        return name not in self._defined and not self._is_method and name in self._tool.names.used

    def edits(self, others: Sequence["Placement"], taken: set[str]) -> Iterator[Edit]:
        """The changes to the module. `taken` holds the words that a private name must avoid, and gains the new ones."""
        names = {name: self._private(name, taken) for name in sorted(self._own) if self._clashes(name, others)}
        members = {name: self._private(name, taken) for name in sorted(self.own_members & self._shared_members(others))}
        (members if self._is_method else names)[self.draft.function.name] = self._place.function.name
        texts = {piece: self._renamed(piece, names, members) for piece in self._pieces}

        code, function = self._module.code, self._place.function
        for piece, (offset, indentation) in self._positions().items():
            text = reindent(texts[piece], add=indentation)
            gap = "\n" if isinstance(piece.node, Import) else "\n\n"
            is_ahead = offset == code.line_start(offset)
            yield offset, offset, f"{text}{gap}" if is_ahead else f"\n\n{text}"
        start = code.line_start(code.keyword(function))
        yield start, code.body_end(function), reindent(texts[self._tool], add=code.indentation(function))

    def _private(self, name: str, taken: set[str]) -> str:
        private = f"_{name.lstrip('_') or 'own'}_{self._place.function.name.lstrip('_')}"
        while private in taken:
            private += "_"
        taken.add(private)
        return private

    def _clashes(self, name: str, others: Sequence["Placement"]) -> bool:
        """Whether the module or another candidate would notice this name, or hide it from the tool."""
        if name in self._module.names.bound or name in self._module.names.used or name in self._enclosed:
            return True
        if name.startswith("__") or (self._is_swept and not name.startswith("_")):
            return True
        return any(
            other.mentions(name) and not (self.import_of(name) and self.import_of(name) == other.import_of(name))
            for other in others
        )

    def mentions(self, name: str) -> bool:
        return any(name in piece.names.bound or name in piece.names.used for piece in self._pieces)

    def import_of(self, name: str) -> str | None:
        binders = [piece for piece in self._pieces if name in piece.names.bound]
        return binders[0].code.text if len(binders) == 1 and isinstance(binders[0].node, Import) else None

    def _shared_members(self, others: Sequence["Placement"]) -> set[str]:
        """The attribute names that other code may mean."""
        owner = self._place.owners[-1] if self.own_members else None
        if not isinstance(owner, ast.ClassDef):
            return set()
        if owner.bases:
            return self.own_members
        trees = [self._module.code.tree, *(other.draft.code.tree for other in others)]
        reached = {node.attr for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Attribute)}
        return reached.union(names_of(owner.body).bound, *(other.own_members for other in others))

    @cached_property
    def _inner(self) -> set[Piece]:
        """The helpers that use a variable of an enclosing function, and so cannot stand at module level."""
        local = self._enclosed - self._own
        if self._enclosed and not self._is_method:
            local.add(self.draft.function.name)
        inner: set[Piece] = set()
        while more := {
            piece
            for piece in self._helpers
            if not piece.is_member and piece not in inner and local & (piece.names.used | piece.names.bound)
        }:
            inner |= more
            local |= _bound(more)
        return inner

    def _renamed(self, piece: Piece, names: Mapping[str, str], members: Mapping[str, str]) -> str:
        code = piece.code
        as_member: list[Mention] = []
        edits: list[Edit] = []
        if self._is_method:
            if piece.is_member:
                as_member = [one for one in piece.names.mentions if not one.deferred and one.name in members]
                as_member = [one for one in as_member if one.binds or one.name not in self._own]
            edits += renaming(code, as_member, members)
            edits += [
                (code.end(node) - len(node.attr), code.end(node), members[node.attr])
                for node in own_attributes(piece, self._place.owners[-1].name)
                if node.attr in members
            ]
        plain = [one for one in piece.names.mentions if not (piece.is_member and one.binds and not one.deferred)]
        edits += renaming(code, [one for one in plain if one not in as_member], names)
        edits += self._declarations(piece, names)
        text = code.edited(edits)
        if postpones_annotations(self.draft.code) and not postpones_annotations(self._module.code):
            text = _with_quoted_annotations(text, self._module.names.bound | self._enclosed)
        return text

    def _declarations(self, piece: Piece, names: Mapping[str, str]) -> Iterator[Edit]:
        """`global` and `nonlocal` follow a variable that the reply defined to the scope where it now lives."""
        local = (self._enclosed - self._own) | _bound(self._inner)
        outer = {(one.node, one.name) for one in piece.names.mentions}
        for node in dict.fromkeys(node for node, _ in outer if isinstance(node, ast.Global | ast.Nonlocal)):
            written = "global" if isinstance(node, ast.Global) else "nonlocal"
            statements = []
            for name in node.names:
                is_outer = (node, name) in outer
                keyword = ("nonlocal" if name in local else "global") if is_outer and name in self._defined else written
                statements.append((keyword, names.get(name, name) if is_outer else name))
            if any(keyword != written for keyword, _ in statements):
                yield piece.code.start(node), piece.code.end(node), "; ".join(map(" ".join, statements))

    def _positions(self) -> dict[Piece, tuple[int, str]]:
        """The offset and indentation of each helper: ahead of the tool, unless it needs something that comes later."""
        code, function = self._module.code, self._place.function
        scopes: list[ast.Module | Function] = [code.tree, *self._place.enclosing_functions]
        ready = {self.draft.function.name: code.body_end(function)} if not self._is_method else {}
        positions: dict[Piece, tuple[int, str]] = {}
        follows_tool = False
        for piece in self._pieces:
            if piece.is_tool:
                follows_tool = True
                continue
            if piece.is_member:
                positions[piece] = code.line_start(code.start(function)), code.indentation(function)
                continue
            body = scopes[-1 if piece in self._inner else 0].body
            anchor = next(node for node in body if code.start(node) <= code.keyword(function) < code.end(node))
            needs = self._needed_at_once(piece) - (set() if follows_tool else {self.draft.function.name})
            waits = [ready.get(name, 0) for name in needs | (piece.names.bound if follows_tool else set())]
            offset = max(
                code.line_start(code.start(anchor)),
                _first_binding(code, body, anchor, (needs - self._own) & (self._module.names.bound | self._enclosed)),
                *(wait for wait in waits if wait <= code.body_end(body[-1])),
            )
            offset = _after_statement(code, body, offset)
            if isinstance(piece.node, ast.Expr | ast.For | ast.Assign):  # it may fill a table that later pieces read
                ready |= dict.fromkeys(piece.names.used_at_once & self._own, offset)
            ready |= dict.fromkeys(piece.names.bound - {self.draft.function.name}, offset)
            positions[piece] = offset, code.indentation(anchor)
        return positions

    def _needed_at_once(self, piece: Piece) -> set[str]:
        """The names that running the piece may read, also by way of the reply's own functions."""
        needs = set(piece.names.used_at_once)
        if isinstance(piece.node, Function | ast.ClassDef):
            return needs
        fresh = needs
        while fresh := {name for one in fresh for name in self._uses.get(one, ())} - needs:
            needs |= fresh
        return needs

    @cached_property
    def _uses(self) -> dict[str, frozenset[str]]:
        return {name: piece.names.used for piece in self._helpers for name in piece.names.bound}


def _bound(pieces: Iterable[Piece]) -> set[str]:
    return {name for piece in pieces for name in piece.names.bound}


def _without_orphans(pieces: list[Piece], draft: Draft) -> list[Piece]:
    """Without the imports that served only what has been dropped, such as the reply's `mcp`."""
    if not any(isinstance(piece.node, Import) for piece in pieces):
        return pieces
    orphans = names_of(draft.code.tree.body).used - {name for piece in pieces for name in piece.names.used}
    return [piece for piece in pieces if not (isinstance(piece.node, Import) and piece.names.bound & orphans)]


def _first_binding(code: Code, body: Sequence[ast.stmt], anchor: ast.stmt, names: set[str]) -> int:
    """The offset by which the body has given each of the names a value. 0 if that is before the anchor."""
    offset = 0
    for statement in body:
        if names and (given := names & names_of([statement]).bound):
            names = names - given
            offset = code.end(statement)
    return offset if offset > code.start(anchor) else 0


def _after_statement(code: Code, body: Sequence[ast.stmt], offset: int) -> int:
    """The offset, moved to the end of the line that finishes the statement that it falls in."""
    for statement in body:
        if code.start(statement) < offset <= code.line_end(code.end(statement)):
            offset = code.body_end(statement)
    return offset


def _with_quoted_annotations(text: str, defined: Iterable[str]) -> str:
    """What `from __future__ import annotations` does, for this code alone: the import would reach the other tools."""
    code = Code(text)
    settled = {*defined, "bool", "bytes", "dict", "float", "int", "list", "set", "str", "tuple"}
    return code.edited(
        (code.start(node), code.end(node), repr(f"({written})" if "\n" in written else written))
        for node in names_of(code.tree.body).annotations
        if not isinstance(node, ast.Constant) and not names_of([node]).used <= settled
        for written in [code.source(node)]
    )
