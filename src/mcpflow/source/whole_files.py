"""Take a whole file out of a reply, and find the part of a file that one function needs."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from mcpflow.datasets.records import Tool
from mcpflow.source.answer import final_parts, without_thinking
from mcpflow.source.blocks import code_blocks
from mcpflow.source.code import Function, dedent, definitions, parse, unix_lines
from mcpflow.source.extraction import MAX_REPLY_CHARS
from mcpflow.source.reply import defines, is_registration
from mcpflow.source.scopes import names_of

_FENCED = re.compile(r"^[ \t]*+(`{3,}+)[^`\n]*+\n(.*?)(?:^[ \t]*+\1|\Z)", re.MULTILINE | re.DOTALL)


def final_answer(reply: str) -> str:
    """A reply without its thinking. Empty if it is longer than MAX_REPLY_CHARS."""
    return without_thinking(unix_lines(reply).removeprefix("\ufeff")) if len(reply) <= MAX_REPLY_CHARS else ""


def last_block(reply: str) -> str:
    """The last code block, in any language. With none, all of the final answer."""
    text = final_answer(reply)
    return next((block.strip("\n") for _, block in reversed(_FENCED.findall(text)) if block.strip()), text)


def python_file(reply: str, mark: str) -> str:
    """The last block in which the pattern `mark` is found, unless that only quotes a longer one. Else the longest."""
    if len(reply) > MAX_REPLY_CHARS:
        return ""
    text = unix_lines(reply).removeprefix("\ufeff")
    # Bare code comes first, since its strings may hold what looks like a fence or a thought.
    if (whole := parse(dedent(text))) and re.search(mark, whole.masked):
        return whole.text
    blocks = [block.text for block in code_blocks(final_parts(text))]
    marked = [block for block in blocks if re.search(mark, block)]
    longest = max(marked or blocks, key=len, default=whole.text if whole and "(" in whole.masked else "")
    return next((block for block in reversed(marked) if 2 * len(block) >= len(longest)), longest)


def code_for(tool: Tool, text: str) -> str:
    """Of a whole server, the tool's function with all that it names. All of it where that function is not found."""
    code = parse(text)
    found = (
        [node for node, _ in definitions(code.tree) if isinstance(node, Function) and defines(node, tool)]
        if code
        else []
    )
    if not code or not found:
        return text
    needed = sorted(reachable(found[-1], [code.tree]), key=code.start)
    outermost = (one for one in needed if not any(code.start(it) < code.start(one) < code.end(it) for it in needed))
    return "\n\n".join(map(code.statement, outermost)) + "\n"


def reachable(function: Function, trees: Iterable[ast.Module]) -> list[ast.stmt]:
    """The function, and each definition or assignment that it leads to by a name."""
    by_name: dict[str, list[ast.stmt]] = defaultdict(list)
    for tree in trees:
        for node, _ in definitions(tree):
            by_name[node.name].append(node)
        for assignment in (one for one in tree.body if isinstance(one, ast.Assign | ast.AnnAssign)):
            for name in names_of([assignment]).bound:
                by_name[name].append(assignment)
    found: list[ast.stmt] = [function]
    for statement in found:  # it grows as it is read
        found += (one for name in _names_in(statement) for one in by_name.pop(name, ()) if one is not function)
    return list(dict.fromkeys(found))


def _names_in(statement: ast.stmt) -> Iterator[str]:
    """But for the server that it registers with, which leads to every tool."""
    registrations = list(filter(is_registration, getattr(statement, "decorator_list", ())))
    for part in (one for one in ast.iter_child_nodes(statement) if one not in registrations):
        nodes = (node for node in ast.walk(part) if isinstance(node, ast.Name | ast.Attribute))
        yield from (node.id if isinstance(node, ast.Name) else node.attr for node in nodes)
