"""Take a tool's code out of a model's reply. Extraction selects: it adds nothing, and repairs nothing."""

import ast
import re
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

from mcpflow.datasets.records import Tool
from mcpflow.source.answer import final_parts
from mcpflow.source.blocks import Block, code_blocks
from mcpflow.source.code import Code, Definition, dedent, dotted_name, parse, unix_lines
from mcpflow.source.reply import MAX_STATEMENTS, Draft, find_draft
from mcpflow.source.scopes import names_of
from mcpflow.source.surplus import without_surplus

MAX_REPLY_CHARS = 1_000_000

_ANY_FUNCTION = re.compile(r"^[ \t]*+(?:async[ \t]++)?def[ \t]++(\w++)", re.MULTILINE)
_BRACKET_TAG = re.compile(r"\s*\[[A-Z]+\]")  # which parses, as a list


def extract_code(reply: str, tool: Tool, others: Iterable[Tool] = ()) -> str:
    """The tool's function with the imports, constants and helpers beside it, and without demos and other tools.

    Empty when the reply holds no code, or is longer than MAX_REPLY_CHARS. Code that does not parse, or that
    lacks the function, is returned as it is, for the stages to report.
    """
    if len(reply) > MAX_REPLY_CHARS:
        return ""
    others = [other for other in others if other.name != tool.name]
    text = unix_lines(reply).removeprefix("\ufeff")
    # Bare code comes first, since its strings may hold what looks like a fence or a thought.
    if not _BRACKET_TAG.match(text) and (whole := parse(dedent(text))) and (draft := find_draft(whole, tool)):
        return _trimmed(without_surplus(draft, tool, others))

    blocks = code_blocks(final_parts(text))
    naming = [block for block in blocks if {tool.name, tool.source.function} & set(_ANY_FUNCTION.findall(block.text))]
    drafts = {block: draft for block in blocks if block.code and (draft := find_draft(block.code, tool))}
    if drafts:
        best = max(reversed(drafts), key=lambda block: (drafts[block].rank(tool), not _is_cut_copy(block, drafts)))
        # An earlier draft, a stub or a wrapper that parses must not hide the syntax error of the real answer.
        later = blocks[blocks.index(best) + 1 :]
        if broken := [one for one in later if one in naming and not one.code and _is_another_try(one, best)]:
            return _trimmed(broken[-1].text)
        if all(drafts[best].rank(tool)[:2]) or all(block in drafts for block in naming):
            draft = _with_support(drafts[best], [block for block in blocks if block is not best], tool, others)
            return _trimmed(without_surplus(draft, tool, others))
    with_functions = [block for block in blocks if _ANY_FUNCTION.search(block.text)]
    left = [block for block in naming if block not in drafts] or with_functions or blocks
    return _trimmed(max(left, key=lambda block: len(block.text)).text) if left else ""


def _is_cut_copy(block: Block, blocks: Iterable[Block]) -> bool:
    """Whether it breaks off in the middle of repeating another, as small models do."""
    text = block.text.strip()
    return not block.is_closed and any(one.is_closed and one.text.strip().startswith(text) for one in blocks)


def _is_another_try(block: Block, earlier: Block) -> bool:
    """As against a signature, a sketch, or lines that are quoted to explain them."""
    lines = [line.strip() for line in block.text.split("\n") if line.strip()]
    has_body = len(lines) > 1 and not re.match(r"\)|.*\) *->", lines[-1])
    is_sketch = any(line.startswith("...") or line.endswith(("...", "…")) or "(...)" in line for line in lines)
    return has_body and not is_sketch and not all(line in earlier.text for line in lines[:MAX_STATEMENTS])


def _with_support(draft: Draft, blocks: Sequence[Block], tool: Tool, others: Sequence[Tool]) -> Draft:
    """The draft with the imports and helpers that it needs and that the reply gives in other blocks."""
    spare: list[tuple[Code, ast.stmt]] = []
    usage: set[Code] = set()
    for block in blocks:
        code = block.code
        if code and (earlier := find_draft(code, tool)):
            code = parse(without_surplus(earlier, tool, others)) if all(earlier.rank(tool)[:2]) else None
        elif code and _shows_usage(code, tool):
            usage.add(code)
        if code and len(spare) + len(code.tree.body) <= MAX_STATEMENTS:
            spare += [(code, statement) for statement in code.tree.body]

    known = names_of(draft.code.tree.body)
    settled = known.bound | {tool.name, tool.source.function, *tool.source.owners}
    wanted = set(known.used - settled)
    names = {statement: names_of([statement]) for _, statement in spare}
    chosen: set[ast.stmt] = set()
    homes = {statement: code for code, statement in spare}

    def is_offered(statement: ast.stmt) -> bool:
        """An example's imports and values are its own, unless it also defines a helper of the tool."""
        return homes[statement] not in usage or isinstance(statement, Definition)

    while found := next((one for one in reversed(names) if names[one].bound & wanted and is_offered(one)), None):
        chosen.add(found)
        usage.discard(homes[found])
        settled |= names[found].bound
        wanted = (wanted | names[found].used) - settled
    if not chosen:
        return draft
    future = re.search(r"^from __future__ import.*\n", draft.code.masked, re.MULTILINE)
    split = future.end() if future else 0
    support = "".join(f"{code.statement(statement)}\n\n" for code, statement in spare if statement in chosen)
    joined = parse(draft.code.text[:split] + support + draft.code.text[split:])
    return (joined and find_draft(joined, tool)) or draft


def _shows_usage(code: Code, tool: Tool) -> bool:
    names = {tool.name, tool.source.function}
    module = PurePosixPath(tool.source.path).stem
    for node in ast.walk(code.tree):
        if isinstance(node, ast.Name) and node.id in names:
            return True
        if isinstance(node, ast.Attribute) and node.attr in names:
            holders = dotted_name(node.value).split(".")
            if tool.source.is_method or module in holders:  # `operator.add` is no use of a tool `add`
                return True
    return False


def _trimmed(code: str) -> str:
    code = re.sub(r"\A(?:[ \t]*+\n)++", "", code).rstrip()
    return f"{code}\n" if code else ""
