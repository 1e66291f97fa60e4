"""Cut a model's code into statements that can be placed, dropped and renamed one by one."""

import ast
from collections.abc import Iterator

from attrs import evolve, frozen

from mcpflow.source.code import Code, Definition, Edit, Function, dotted_name, is_text
from mcpflow.source.imports import Import, only
from mcpflow.source.modules import Module, Place
from mcpflow.source.reply import Draft, is_registration, makes_server
from mcpflow.source.scopes import Names, names_of, parameters_of

_WITHOUT_EFFECT = ast.Pass | ast.Global | ast.Nonlocal


@frozen(eq=False)
class Piece:
    code: Code
    names: Names
    is_tool: bool = False
    is_member: bool = False
    """It belongs in the body of the tool's class."""

    @classmethod
    def of(cls, text: str, *, is_tool: bool = False, is_member: bool = False) -> "Piece":
        code = Code(text)
        return cls(code, names_of(code.tree.body), is_tool, is_member)

    @property
    def node(self) -> ast.stmt:
        return self.code.tree.body[0]


def cut(draft: Draft, module: Module, place: Place) -> list[Piece]:
    """The draft's statements, one name to an import, without the draft's own server and registrations."""
    pieces: list[Piece] = []
    for statement, holder in draft.statements():
        if isinstance(statement, Import):
            pieces += [Piece.of(only(statement, [alias])) for alias in statement.names if not _is_future(statement)]
        elif not (makes_server(statement) or is_text(statement) or isinstance(statement, _WITHOUT_EFFECT)):
            is_tool = statement is draft.function
            text = _without_decorators(draft.code.statement(statement), place.function if is_tool else None)
            pieces.append(Piece.of(text, is_tool=is_tool, is_member=isinstance(holder, ast.ClassDef)))
    if place.owners and isinstance(place.owners[-1], ast.ClassDef):
        pieces = _with_members_marked(pieces, place.owners[-1])
    return list(_with_stars_expanded(pieces, module, place.enclosed_names))


def postpones_annotations(code: Code) -> bool:
    imports = [statement for statement in code.tree.body if isinstance(statement, Import) and _is_future(statement)]
    return any(alias.name == "annotations" for statement in imports for alias in statement.names)


def own_attributes(piece: Piece, class_name: str) -> list[ast.Attribute]:
    """Where the piece reaches into the tool's class or its instance."""
    holders = {"self", "cls", "type", "self.__class__", class_name}
    if isinstance(piece.node, Function):
        holders.update(parameter.arg for parameter in parameters_of(piece.node)[:1] if not parameter.annotation)
    found = ast.walk(piece.code.tree)
    return [node for node in found if isinstance(node, ast.Attribute) and dotted_name(node.value) in holders]


def _is_future(statement: Import) -> bool:
    return isinstance(statement, ast.ImportFrom) and statement.module == "__future__"


def _without_decorators(text: str, original: Function | None) -> str:
    """Without registrations, and without copies of the original's decorators, which stay in the module."""
    if not text.startswith("@"):
        return text
    code = Code(text)
    node = code.tree.body[0]
    assert isinstance(node, Definition)
    copies = {dotted_name(one).rpartition(".")[2] for one in original.decorator_list} if original else set()
    starts = [code.masked.rindex("@", 0, code.start(one)) for one in node.decorator_list] + [code.keyword(node)]
    edits: list[Edit] = [
        (start, end, "")
        for one, start, end in zip(node.decorator_list, starts, starts[1:], strict=False)
        if is_registration(one) or dotted_name(one).rpartition(".")[2] in copies
    ]
    return code.edited(edits)


def _with_members_marked(pieces: list[Piece], owner: ast.ClassDef) -> list[Piece]:
    """A reply may give methods with no class around them: they are told from functions by how they are reached."""
    reached = {node.attr for piece in pieces for node in own_attributes(piece, owner.name)} | names_of(owner.body).bound
    reached -= {name for piece in pieces for name in piece.names.used}
    return [
        evolve(piece, is_member=True)
        if piece.is_tool or (piece.names.bound & reached and not isinstance(piece.node, Import))
        else piece
        for piece in pieces
    ]


def _with_stars_expanded(pieces: list[Piece], module: Module, enclosed: set[str]) -> Iterator[Piece]:
    """A star import would overwrite the module's names, so it runs apart and hands over just the names in use."""
    present = {ast.unparse(statement) for statement in module.code.tree.body if isinstance(statement, Import)}
    own = {name for piece in pieces for name in piece.names.bound}
    used = {name for piece in pieces for name in piece.names.used if not name.startswith("_")}
    wanted = sorted(used - own - module.names.bound - enclosed - {"super"})
    is_first = True
    for piece in pieces:
        if not (isinstance(piece.node, ast.ImportFrom) and piece.node.names[0].name == "*"):
            yield piece
        elif piece.code.text not in present:
            if is_first:
                yield Piece.of("_starred = dict(vars(__import__('builtins')), **globals())")
                is_first = False
            handovers = [f"if {name!r} in _starred: {name} = _starred[{name!r}]" for name in wanted]
            yield Piece.of("\n".join([f"exec({piece.code.text!r}, _starred)", *handovers]))
