"""Tell what a reply merely repeats from the project, and so shares with it, from what is the reply's own."""

import ast
from collections.abc import Sequence

from mcpflow.datasets.records import Project
from mcpflow.source.code import Code, Definition, dotted_name, is_text
from mcpflow.source.imports import Import, bound_name, origin
from mcpflow.source.modules import Module, Place
from mcpflow.source.reply import is_stub
from mcpflow.source.statements import Piece

_UNCOMPARED = ("returns", "type_comment", "kind")
_CONTAINERS = ("dict", "list", "set", "defaultdict", "OrderedDict", "Counter", "deque")


def find_repeats(pieces: Sequence[Piece], project: Project, module: Module, place: Place) -> set[Piece]:
    """The pieces that the module already has. Dropping them makes the tool use the module's real state."""
    visible = [*module.code.tree.body, *(node for owner in place.enclosing_functions for node in owner.body)]
    known = module.names.bound | place.enclosed_names
    repeats: set[Piece] = set()
    for piece in pieces:
        if piece.is_tool:
            continue
        if isinstance(piece.node, Import):
            is_repeat = _repeats_import(piece.node, project, module, place, visible)
        elif piece.is_member:
            is_repeat = _is_special(piece) or _repeats(piece.code, piece.node, module.code, place.owners[-1].body)
        else:
            holds_a_place = is_stub(piece.node) and piece.names.bound <= known
            is_repeat = holds_a_place or _repeats(piece.code, piece.node, module.code, visible)
        if is_repeat:
            repeats.add(piece)
    return _still_alike(pieces, repeats, known | module.names.used)


def _still_alike(pieces: Sequence[Piece], repeats: set[Piece], known: frozenset[str]) -> set[Piece]:
    """The same text means something else once the reply has redefined or changed a name in it."""
    data = {name for piece in repeats if not isinstance(piece.node, Import) for name in piece.names.bound}
    while True:
        own = [piece for piece in pieces if piece not in repeats and not piece.is_member and not piece.is_tool]
        changed = {name for piece in own for name in (piece.names.bound & known) | (_mutated(piece.node) & data)}
        unlike = {
            piece
            for piece in repeats
            if changed & (piece.names.used if piece.is_member else piece.names.used | piece.names.bound)
            and not (is_stub(piece.node) or _is_special(piece))
        }
        if not unlike:
            return repeats
        repeats = repeats - unlike


def _mutated(statement: ast.stmt) -> set[str]:
    """The names whose objects a statement visibly changes when it runs."""
    match statement:
        case ast.Expr(value=ast.Call(func=ast.Attribute(value=target))) | ast.AugAssign(target=target):
            return _root(target)
        case ast.Assign(targets=targets) | ast.Delete(targets=targets):
            return {name for target in targets for name in _root(target)}
        case ast.For() | ast.While() | ast.If() | ast.With() | ast.Try():
            return {name for part in statement.body for name in _mutated(part)}
    return set()


def _root(node: ast.expr) -> set[str]:
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return {node.id} if isinstance(node, ast.Name) else set()


def _is_special(piece: Piece) -> bool:
    """A method such as `__init__` cannot be kept private, so the class keeps its own."""
    return piece.is_member and any(name.startswith("__") and name.endswith("__") for name in piece.names.bound)


def _repeats_import(statement: Import, project: Project, module: Module, place: Place, visible: list[ast.stmt]) -> bool:
    alias = statement.names[0]
    source = origin(project, module.path, statement, alias)
    if source == (module.path, bound_name(alias)):
        return bound_name(alias) in module.names.bound
    return any(
        bound_name(other) == bound_name(alias) and origin(project, module.path, node, other) == source
        for outer in visible
        for node in (outer.body if isinstance(outer, ast.Try) else [outer])
        if isinstance(node, Import) and node.lineno < place.function.lineno
        for other in node.names
    )


def _repeats(code: Code, statement: ast.stmt, original: Code, candidates: Sequence[ast.stmt]) -> bool:
    if isinstance(statement, Definition):
        candidates = [node for node in candidates if isinstance(node, Definition) and node.name == statement.name]
        if candidates and is_stub(statement):
            return True
    else:
        candidates = [node for node in candidates if not isinstance(node, Definition)]
    if isinstance(statement, ast.ClassDef):
        return any(isinstance(node, ast.ClassDef) and _abridges(code, statement, original, node) for node in candidates)
    meaning = _meaning(code, statement)
    return any(_meaning(original, node) == meaning for node in candidates)


def _abridges(code: Code, given: ast.ClassDef, original: Code, real: ast.ClassDef) -> bool:
    """Whether a class says nothing that the module's class of that name does not."""
    if [dotted_name(base) for base in given.bases] != [dotted_name(base) for base in real.bases]:
        return False
    members = {_shape(original, node) for node in real.body}
    return all(
        _repeats(code, node, original, real.body)
        if isinstance(node, Definition)
        else is_stub(node) or _shape(code, node) in members
        for node in given.body
    )


def _meaning(code: Code, statement: ast.stmt) -> object:
    """Equal for statements that do the same, whatever their layout, comments, docstrings and type hints."""
    match statement:
        case ast.Assign(targets=[target], value=value) | ast.AnnAssign(target=target, value=ast.expr() as value):
            return _shape(code, target), _value_meaning(code, value)
    return _shape(code, statement)


def _value_meaning(code: Code, value: ast.expr) -> object:
    """A container is the same however it is spelled or ordered."""
    match value:
        case ast.Dict(keys=[]) | ast.List(elts=[]):
            return type(value).__name__.lower(), ()
        case ast.Dict(keys=keys, values=values) if all(keys):
            return frozenset(_shape(code, list(item)) for item in zip(keys, values, strict=True))
        case ast.Call(func=ast.Name(id=kind) | ast.Attribute(attr=kind)) if kind in _CONTAINERS:
            return kind, _shape(code, [*value.args, *value.keywords])
    return _shape(code, value)


def _shape(code: Code, node: object) -> object:
    if isinstance(node, list):
        return tuple(_shape(code, item) for item in node if not (isinstance(item, ast.stmt) and is_text(item)))
    if not isinstance(node, ast.AST):
        return repr(node)
    if written := code.formatted_parts(node):
        return written
    if isinstance(node, ast.arg):
        return node.arg
    return type(node), *(_shape(code, value) for field, value in ast.iter_fields(node) if field not in _UNCOMPARED)
