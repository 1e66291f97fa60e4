"""Put a model's code in the place of a tool's function, and leave the rest of the project as it is."""

import re
from collections.abc import Sequence

from mcpflow.datasets.records import Project, Tool
from mcpflow.errors import MCPFlowError
from mcpflow.source.code import Code, Function, dedent, definitions, reindent, unix_lines
from mcpflow.source.modules import Module, read_module
from mcpflow.source.placement import Placement
from mcpflow.source.reply import MAX_STATEMENTS, Draft, find_draft


class SpliceError(MCPFlowError):
    """The candidate's code cannot take the tool's place. This is the candidate's doing."""


def splice(project: Project, code: Sequence[tuple[Tool, str]]) -> dict[str, bytes]:
    """The files that change when each tool's function is replaced by its code, by their paths in the project."""
    changes = {}
    for path in dict.fromkeys(tool.source.path for tool, _ in code):
        module = read_module(project, path)
        given = [(tool, text) for tool, text in code if tool.source.path == path]
        try:
            placements = [_placement(project, module, tool, text) for tool, text in given]
            taken = set(re.findall(r"\b_\w+", "\n".join([module.code.text, *(text for _, text in given)])))
            edits = [
                edit
                for placement in placements
                for edit in placement.edits([one for one in placements if one is not placement], taken)
            ]
        except SyntaxError as problem:
            raise SpliceError(f"the code is not valid Python: {problem.msg}") from None
        except RecursionError:
            raise SpliceError("the code is nested too deeply") from None
        changes[path] = module.rewritten(edits)
    return changes


def original_source(project: Project, tool: Tool) -> str:
    """The tool's function at the left margin, without its decorators: valid as its own candidate."""
    module = read_module(project, tool.source.path)
    code, function = module.code, module.find(tool.source).function
    return (
        reindent(code.text[code.keyword(function) : code.body_end(function)], remove=code.indentation(function)) + "\n"
    )


def standalone(tool: Tool, code: str) -> str:
    """The code as it can be compiled outside its module, line for line: there, `nonlocal` finds nothing."""
    return re.sub(r"\bnonlocal\b", "global  ", code) if "<locals>" in tool.source.qualname else code


def _placement(project: Project, module: Module, tool: Tool, text: str) -> Placement:
    draft = _draft(Code(dedent(unix_lines(text).removeprefix("\ufeff"))), tool)
    if draft.is_too_long():
        raise SpliceError(f"the code has more than {MAX_STATEMENTS} statements outside its functions")
    placement = Placement(project, module, tool, draft)
    if placement.calls_what_it_replaces():
        raise SpliceError(f"the code calls `{tool.source.function}`, which is the function that it was to define")
    return placement


def _draft(code: Code, tool: Tool) -> Draft:
    if draft := find_draft(code, tool):
        return draft
    wanted = tool.source.function
    found = [(node.name, owners) for node, owners in definitions(code.tree) if isinstance(node, Function)]
    for name, owners in found:
        if name in (wanted, tool.name):
            holder = f"`{owners[-1].name}`" if owners else "another statement"
            raise SpliceError(f"the code defines `{name}` inside {holder}, where the server does not look for it")
    if not found:
        raise SpliceError(f"the code defines no function, where `{wanted}` was asked for")
    raise SpliceError(f"the code defines {', '.join(f'`{name}`' for name, _ in found[:5])}, not `{wanted}`")
