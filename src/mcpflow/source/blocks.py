"""Find the stretches of a reply that may be Python.

Models bend Markdown: they open a fence after a sentence, close it after the last bracket, leave it open, or use
none. A Markdown parser reads all of these as prose, so the fences are found here.
"""

import keyword
import re
from collections.abc import Iterator
from itertools import islice

from attrs import evolve, frozen

from mcpflow.source.code import Code, dedent, parse

MAX_BLOCKS = 200
_MAX_ENDINGS_TRIED = 20

_OPENING = re.compile(
    r"^(?P<indent>[ \t]*+)(?:[^`\n]*+(?=```[ \t]*+(?i:py)))?(?P<fence>`{3,}+|~{3,}+)[ \t]*+(?P<tag>[^`\n]*+)\n"
    r"|^(?P<thought>[^\n]*?)</(?:think|thinking|reasoning|thought)>",
    re.MULTILINE,
)
_THOUGHT = re.compile(r"\s*<(think|thinking|reasoning|thought)>")
_PYTHON_TAG = re.compile(r"[{.]*(?:i?python[\d.]*|py[\d]*|code|text|plaintext)?(?![\w+-])", re.IGNORECASE)
_CODE_START = re.compile(
    r"^[ \t]*+(?:(?:async[ \t]++)?def[ \t]++\w++[ \t]*+[(\[]|class[ \t]++\w++[ \t]*+[(:\[]|@[\w.]++(?:\(|$)"
    r"|import[ \t]++[\w.]++(?:$|,| as )|from[ \t]++[\w.]++[ \t]++import[ \t]|\w++(?::[^=\n]++)?[ \t]*+=[^=])",
    re.MULTILINE,
)
_WRAPPING_TAG = re.compile(r"^[ \t]*+(?:<(?:code|pre|python)>){1,2}|(?:</(?:code|pre|python)>){1,2}$", re.MULTILINE)
# Markdown, or words in a row, or a word and a stop.
_PROSE = re.compile(r"[*>`|-]|\d++[.)][ \t]|(?P<word>[^\W\d][\w'’]*+)(?:,?[ \t]++[\w`*]|[^\w\s=(\[,][^=(]*+$|[.:!]?$)")


@frozen(eq=False)
class Block:
    text: str
    code: Code | None
    """None if the text does not parse."""
    is_closed: bool = True


def code_blocks(reply: str) -> list[Block]:
    """The blocks of the answer, in order. Drafts in the model's thinking are no part of the answer."""
    if thought := _THOUGHT.match(reply):
        _, closed, reply = reply.partition(f"</{thought[1]}>")
        if not closed:
            return []
    blocks: list[Block] = []
    prose: list[str] = []
    position = 0
    for _ in range(MAX_BLOCKS):
        if not (opening := _OPENING.search(reply, position)):
            break
        if opening["thought"] is not None:  # some chat templates supply the opening tag themselves
            reply, position, blocks, prose = reply[opening.end() :], 0, [], []
            continue
        prose.append(reply[position : opening.start()])
        block, position = _fenced(reply, opening)
        if block:
            blocks.append(block)
    if not any(re.search(r"\bdef\b", block.text) for block in blocks):
        blocks += filter(None, map(_unfenced, [*prose, reply[position:]]))
    return [block for block in blocks if block.text.strip()]


def _fenced(reply: str, opening: re.Match[str]) -> tuple[Block | None, int]:
    """The block that a fence opens, unless it is in another language, and the offset after it."""
    is_python = _PYTHON_TAG.match(opening["tag"]) is not None
    fence, mark = opening["fence"], opening["fence"][0]
    closing = re.compile(rf"(?<!{mark}){fence}{mark}*+(?=[ \t]*+$)|^{fence}(?=[ \t<])", re.MULTILINE)
    # The first closing fence ends the block, unless it stands in a string and a later one gives code that parses.
    first: tuple[Block, int] | None = None
    for end in islice(closing.finditer(reply, opening.end()), _MAX_ENDINGS_TRIED):
        if not is_python:
            return None, end.end()
        block = _block(reply[opening.end() : end.start()], opening["indent"])
        if block.code:
            return block, end.end()
        first = first or (block, end.end())
        if not (block.text.count('"""') % 2 or block.text.count("'''") % 2):
            break
    if first or not is_python:
        return first or (None, len(reply))
    block = _block(reply[opening.end() :], opening["indent"])
    return evolve(block if block.code else _unfenced(block.text) or block, is_closed=False), len(reply)


def _block(text: str, indent: str = "") -> Block:
    lines = text.split("\n")
    if all(line.startswith(indent) or not line.strip() for line in lines):
        text = "\n".join(line.removeprefix(indent) for line in lines)
    text = dedent(text)
    return Block(text, parse(text))


def _unfenced(text: str) -> Block | None:
    """Code between sentences: from the first line that looks like Python to the sentence that follows it."""
    text = _WRAPPING_TAG.sub("", text)
    start = _CODE_START.search(text)
    if not start or not re.search(r"\bdef\b", text):
        return None
    text = text[start.start() :]
    blocks = [_block(text[:end]) for end in islice(_possible_ends(text), _MAX_ENDINGS_TRIED)]
    return next((block for block in blocks if block.code), blocks[0])


def _possible_ends(text: str) -> Iterator[int]:
    # Only a sentence ends the code: a line of broken Python belongs to it, and is the model's error.
    function = re.search(r"\bdef\b", text)
    for line in re.compile(r"^\S.*", re.MULTILINE).finditer(text, function.end() if function else 0):
        if (prose := _PROSE.match(line[0])) and not keyword.iskeyword(prose["word"]):
            yield line.start()
    yield len(text)
