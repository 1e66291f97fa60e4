"""Which other files of a project one must read to write a tool."""

import ast
from collections.abc import Iterable, Iterator

from mcpflow.datasets.records import SERVER, Project, Tool
from mcpflow.errors import DatasetError
from mcpflow.source.imports import Import, bound_name, imported_file
from mcpflow.source.modules import Module, read_module
from mcpflow.source.scopes import names_of

_MAX_HOPS = 3


def supporting_files(project: Project, tool: Tool) -> list[str]:
    """The project's modules that the tool relies on, through its own module or theirs. The nearest come first."""
    module = read_module(project, tool.source.path)
    place = module.find(tool.source)
    function = place.function
    own_parts: list[ast.AST] = [function.args, *function.body, *filter(None, [function.returns])]
    for owner in place.owners:
        own_parts += owner.bases if isinstance(owner, ast.ClassDef) else [owner.args]
        own_parts += [node for node in owner.body if node is not function and node not in place.owners]
    needs = list(_needs(project, module, own_parts))
    if place.owners:  # the server makes the objects that a closure or a method is given
        server = read_module(project, SERVER)
        needs += _needs(project, server, _arguments_to(server, place.owners[0].name))

    found = dict.fromkeys(filter(None, [tool.source.wrapper_path]))
    seen: set[tuple[str, str | None]] = set()
    for _ in range(_MAX_HOPS):
        fresh, needs = [need for need in dict.fromkeys(needs) if need not in seen], []
        seen.update(fresh)
        for path, name in fresh:
            try:
                other = read_module(project, path)
            except DatasetError:
                continue  # behind an import that never runs
            found[path] = None
            needs += _needs(project, other, [ast.Name(name, ast.Load())] if name else other.code.tree.body)
    return [path for path in found if path != module.path]


def _arguments_to(module: Module, name: str) -> list[ast.AST]:
    calls = [node for node in ast.walk(module.code.tree) if isinstance(node, ast.Call)]
    given = [call for call in calls if name in (getattr(call.func, "id", None), getattr(call.func, "attr", None))]
    return [argument for call in given for argument in (*call.args, *call.keywords)]


def _needs(project: Project, module: Module, parts: Iterable[ast.AST]) -> Iterator[tuple[str, str | None]]:
    """The files, each with a name in it or None for all of it, that these parts of a module lead to."""
    unread = {statement: names_of([statement]).bound for statement in module.code.tree.body}
    wanted: set[str] = set()
    reached = list(parts)
    for part in reached:  # it grows as it is read
        nodes = [node for node in ast.walk(part) if isinstance(node, ast.Name | ast.Constant)]
        words = {node.id if isinstance(node, ast.Name) else str(node.value) for node in nodes}
        if fresh := words - wanted:
            wanted |= fresh
            for statement in [statement for statement, bound in unread.items() if bound & fresh]:
                del unread[statement]
                reached.append(statement)

    stars = [one for one in unread if isinstance(one, ast.ImportFrom) and one.names[0].name == "*"]
    for statement in (node for part in (*reached, *stars) for node in ast.walk(part) if isinstance(node, Import)):
        for alias in statement.names:
            if bound_name(alias) in wanted or alias.name == "*":
                yield from _source_of(project, module.path, statement, alias)


def _source_of(
    project: Project, importer: str, statement: Import, alias: ast.alias
) -> Iterator[tuple[str, str | None]]:
    if isinstance(statement, ast.Import):
        whole, holder = imported_file(project, importer, alias.name), None
    else:
        package = statement.module or ""
        whole = imported_file(project, importer, f"{package}.{alias.name}", statement.level)
        holder = imported_file(project, importer, package, statement.level)
    if whole:
        yield whole, None
    elif holder:
        yield holder, None if alias.name == "*" else alias.name
