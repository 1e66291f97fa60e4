"""Drop what a reply adds around the tool: demos, tests, earlier drafts, its own server, and the other tools."""

import ast
from collections.abc import Iterable, Iterator, Mapping, Sequence

from mcpflow.datasets.records import Tool
from mcpflow.source.code import Code, Definition, Edit, Function, dotted_name
from mcpflow.source.imports import Import, bound_name, only
from mcpflow.source.reply import Draft, defines, is_registration, makes_server
from mcpflow.source.scopes import Names, names_of

_SERVING = ("run", "run_async", "run_stdio_async", "mount")


def without_surplus(draft: Draft, tool: Tool, others: Sequence[Tool]) -> str:
    """The draft's text with only what the tool may need."""
    if draft.is_too_long():
        return draft.code.text
    names = {statement: names_of([statement]) for statement, _ in draft.statements()}
    surplus = {one for one, holder in draft.statements() if _never_belongs(one, holder, draft, tool, others)}
    needed = _needed(draft.function, {one: found for one, found in names.items() if one not in surplus}, tool)
    spare = [statement for statement in names if statement not in needed and statement not in surplus]
    surplus.update(one for one in spare if isinstance(one, Function) and _is_served(one, [tool, *others]))
    surplus |= _demos(draft, tool, spare, names, surplus)
    surplus |= _stage_props(draft, needed, spare, names, surplus)

    kept = [statement for statement in names if statement not in surplus]
    orphans = _used(names, surplus) - _used(names, kept)
    edits = [_removal(draft.code, statement) for statement in surplus]
    edits += [edit for one in kept if isinstance(one, Import) for edit in _without_names(draft.code, one, orphans)]
    return draft.code.edited(edits)


def _never_belongs(
    statement: ast.stmt, holder: Definition | None, draft: Draft, tool: Tool, others: Sequence[Tool]
) -> bool:
    match statement:
        case ast.FunctionDef() | ast.AsyncFunctionDef() if statement is not draft.function:
            # A tool of the same scope is at hand in the module. One from elsewhere may serve as a helper.
            neighbours = {
                other.source.function
                for other in others
                if (other.source.path, other.source.owners) == (tool.source.path, tool.source.owners)
            }
            takes_instance = [parameter.arg for parameter in statement.args.args[:1]] in (["self"], ["cls"])
            is_beside = holder is not None or takes_instance or not tool.source.is_method
            return is_beside and statement.name in (draft.function.name, *neighbours)
        case ast.Expr(value=ast.Name()) | ast.AnnAssign(value=None) if holder is None:
            return True  # a word of prose that happens to parse
        case ast.If(
            test=ast.Compare(left=ast.Name(id="__name__")) | ast.Compare(comparators=[ast.Name(id="__name__")])
        ):
            return True
        case ast.Expr(value=ast.Call() as call):
            receiver, _, method = dotted_name(call).rpartition(".")
            serves = method in _SERVING and receiver in ("mcp", "server", "app", *_servers(draft))
            return serves or is_registration(call) or dotted_name(call) == "print"
        case ast.Assign(value=ast.Call() as call):
            return is_registration(call)
        case ast.Return():
            return isinstance(holder, Function)
    return False


def _servers(draft: Draft) -> frozenset[str]:
    return names_of(statement for statement, _ in draft.statements() if makes_server(statement)).bound


def _is_served(function: Function, tools: Iterable[Tool]) -> bool:
    served_as = {dotted_name(decorator).partition(".")[2] for decorator in function.decorator_list}
    is_registered = any(map(is_registration, function.decorator_list)) or served_as & {"resource", "prompt"}
    return bool(is_registered) or any(defines(function, tool) for tool in tools)


def _needed(function: Function, names: Mapping[ast.stmt, Names], tool: Tool) -> set[ast.stmt]:
    """The function, and the statements that give it names, directly or through one another."""
    needed: set[ast.stmt] = set()
    fresh: set[ast.stmt] = {function}
    while fresh:
        needed |= fresh
        wanted = _used(names, fresh) | {function.name}
        if tool.source.is_method:
            wanted |= {name for statement in fresh for name in _attributes(statement)}
        fresh = {statement for statement, found in names.items() if found.bound & wanted} - needed
    return needed


def _demos(
    draft: Draft, tool: Tool, spare: Sequence[ast.stmt], names: Mapping[ast.stmt, Names], surplus: set[ast.stmt]
) -> set[ast.stmt]:
    """The statements that exercise the tool, or something else that has been dropped."""
    subjects = {draft.function.name, tool.name, *tool.source.owners}
    subjects.update(*(names[one].bound for one in surplus if isinstance(one, Function)))
    demos: set[ast.stmt] = set()
    while more := [
        statement
        for statement in spare
        if statement not in demos
        and not _sets_attribute(statement, draft.function.name)
        and (
            names[statement].used & subjects
            or (tool.source.is_method and tool.source.function in _attributes(statement))
        )
    ]:
        demos.update(more)
        subjects.update(*(names[statement].bound for statement in more))
    return demos


def _stage_props(
    draft: Draft,
    needed: set[ast.stmt],
    spare: Sequence[ast.stmt],
    names: Mapping[ast.stmt, Names],
    surplus: set[ast.stmt],
) -> set[ast.stmt]:
    """What follows the function only to set up a demo, such as sample data written to the project's files."""
    start = draft.function.lineno
    if not any(one.lineno > start and not isinstance(one, Definition) and _is_call(one) for one in surplus):
        return set()
    late_tables = {name for one in needed if one.lineno > start for name in names[one].bound}
    rest = {one: names[one] for one in spare if one not in surplus}
    wanted = {one for one in rest if names[one].used & late_tables or _sets_attribute(one, draft.function.name)}
    wanted.update(one for one in rest if isinstance(one, Definition))
    while more := {one for one in rest if names[one].bound & _used(names, wanted)} - wanted:
        wanted |= more
    return {one for one in rest if one.lineno > start and one not in wanted and not isinstance(one, Import)}


def _is_call(statement: ast.stmt) -> bool:
    is_registering = isinstance(statement, ast.Expr) and is_registration(statement.value)
    return not is_registering and any(isinstance(node, ast.Call) for node in ast.walk(statement))


def _sets_attribute(statement: ast.stmt, function: str) -> bool:
    """As in `lookup.cache = {}`, which is state that the function keeps on itself."""
    return isinstance(statement, ast.Assign) and dotted_name(statement.targets[0]).startswith(f"{function}.")


def _attributes(statement: ast.stmt) -> set[str]:
    return {node.attr for node in ast.walk(statement) if isinstance(node, ast.Attribute)}


def _used(names: Mapping[ast.stmt, Names], statements: Iterable[ast.stmt]) -> set[str]:
    return {name for statement in statements for name in names[statement].used}


def _without_names(code: Code, statement: Import, orphans: set[str]) -> Iterator[Edit]:
    left = [alias for alias in statement.names if bound_name(alias) not in orphans]
    if not left:
        yield _removal(code, statement)
    elif len(left) < len(statement.names):
        yield code.start(statement), code.end(statement), only(statement, left)


def _removal(code: Code, statement: ast.stmt) -> Edit:
    """Takes out the statement's lines, with the comments and blank lines that lead up to it."""
    start, end = code.start(statement), code.end(statement)
    if code.masked[code.line_start(start) : start].strip() or code.masked[end : code.line_end(end)].strip():
        return start, end, "pass"  # it shares a line
    start = code.line_start(start)
    while start and not code.masked[(above := code.line_start(start - 1)) : start].strip():
        if "TOOL_METADATA" in code.text[above:start]:
            break
        start = above
    return start, min(code.line_end(end) + 1, len(code.text)), ""
