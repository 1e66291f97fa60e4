"""Find the stretches of a reply that may be Python.

Models bend Markdown: they open a fence after a sentence, close it after the last bracket, leave it open, or use
none. A Markdown parser reads all of these as prose, so the fences are found here.
"""

import keyword
import re
from collections.abc import Iterator, Sequence
from itertools import islice

from attrs import evolve, frozen

from mcpflow.source.code import Code, dedent, parse

MAX_BLOCKS = 200
_MAX_ENDINGS_TRIED = 20

_OPENING = re.compile(
    r"^(?P<indent>[ \t]*+(?:>[ \t]*+)*+)(?:[^`\n]*+(?=```[ \t]*+(?i:py)))?"
    r"(?P<fence>`{3,}+|~{3,}+)[ \t]*+(?P<tag>[^`\n]*+)\n",
    re.MULTILINE,
)
_REOPENING = re.compile(r"^[^`\n]*+`{3,}+[ \t]*+(?i:py)\w*+[ \t]*+$", re.MULTILINE)
_DEF = re.compile(r"\bdef\b")
_PYTHON_TAG = re.compile(r"[{.]*(?:i?python[\d.]*|py[\d]*|code|text|plaintext)?(?![\w+-])", re.IGNORECASE)
_CODE_START = re.compile(
    r"^[ \t]*+(?:(?:async[ \t]++)?def[ \t]++\w++[ \t]*+[(\[]|class[ \t]++\w++[ \t]*+[(:\[]|@[\w.]++(?:\(|$)"
    r"|try:$|import[ \t]++[\w.]++(?:$|,| as )|from[ \t]++[\w.]++[ \t]++import[ \t]|\w++(?::[^=\n]++)?[ \t]*+=[^=])",
    re.MULTILINE,
)
# Markdown, or words in a row, or a word and a stop.
_PROSE = re.compile(r"[*>`|-]|\d++[.)][ \t]|(?P<word>[^\W\d][\w'’]*+)(?:,?[ \t]++[\w`*]|[^\w\s=(\[,][^=(]*+$|[.:!]?$)")


@frozen(eq=False)
class Block:
    text: str
    code: Code | None
    """None if the text does not parse."""
    is_closed: bool = True


def code_blocks(parts: Sequence[str]) -> list[Block]:
    """The blocks in the parts of an answer, in order."""
    found = list(islice((one for part in parts for one in _blocks(part)), MAX_BLOCKS))
    # Between fences, a sentence may look like an assignment. Only a function shows that it is code.
    all_bare = not any(is_fenced and _DEF.search(block.text) for block, is_fenced in found)
    all_bare = all_bare and any(_DEF.search(block.text) for block, _ in found)
    wanted = (block for block, is_fenced in found if is_fenced or all_bare or _DEF.search(block.text))
    return [block for block in wanted if block.text.strip()]


def fenced_spans(text: str) -> list[tuple[int, int]]:
    """Where closed fences hold code that parses."""
    spans = []
    position = 0
    for _ in range(MAX_BLOCKS):
        if not (opening := _OPENING.search(text, position)):
            break
        block, end = _fenced(text, opening)
        if block and block.code and block.is_closed:
            spans.append((opening.end(), end))
        position = end if block is None or block.is_closed else opening.end()
    return spans


def _blocks(text: str) -> Iterator[tuple[Block, bool]]:
    """Each block, and whether it was fenced."""
    text = re.sub(r"\A (?=\S)", "", text)  # the space after a tag
    if _DEF.search(text) and (whole := _block(text)).code:
        yield whole, False  # its strings may hold what looks like a fence
        return
    position = 0
    while opening := _OPENING.search(text, position):
        yield from ((block, False) for block in _unfenced(text[position : opening.start()]))
        block, position = _fenced(text, opening)
        if block and not block.code and not block.is_closed:  # the sentences after the code may be in it
            inside = list(islice(_unfenced(block.text), MAX_BLOCKS)) or [block]
            yield from ((evolve(one, is_closed=False), True) for one in inside)
        elif block:
            yield block, True
    yield from ((block, False) for block in _unfenced(text[position:]))


def _fenced(reply: str, opening: re.Match[str]) -> tuple[Block | None, int]:
    """The block that a fence opens, unless it is in another language, and the offset after it."""
    if opening["tag"].strip().lower() in ("markdown", "md"):
        return None, opening.end()  # its own blocks are read as the reply's
    is_python = _PYTHON_TAG.match(opening["tag"]) is not None
    mark, start = opening["fence"][0], opening.end()
    # Of any length, since models do not count their backticks. The next Python block ends one that was left open.
    closing = re.compile(
        rf"(?P<reopening>{_REOPENING.pattern})|(?<!{mark}){mark}{{3,}}+(?=[ \t]*+$|<|\[/)|^{mark}{{3,}}+(?=[ \t])",
        re.MULTILINE,
    )
    # The first closing fence ends the block, unless it stands in a string and a later one gives code that parses.
    first: tuple[Block, int] | None = None
    for end in islice(closing.finditer(reply, start), _MAX_ENDINGS_TRIED):
        after = end.start() if end["reopening"] else end.end()
        if not is_python:
            return None, after
        block = evolve(_block(reply[start : end.start()], opening["indent"]), is_closed=not end["reopening"])
        if block.code:
            return block, after
        first = first or (block, after)
        if not _is_in_a_string(block.text):
            break
    if first or not is_python:
        return first or (None, len(reply))
    return evolve(_block(reply[start:], opening["indent"]), is_closed=False), len(reply)


def _block(text: str, indent: str = "") -> Block:
    lines = text.split("\n")
    if all(line.startswith(indent) or line.strip() in ("", indent.strip()) for line in lines):
        text = "\n".join(line.removeprefix(indent) if line.startswith(indent) else "" for line in lines)
    text = dedent(text)
    return Block(text, parse(text))


def _unfenced(text: str) -> Iterator[Block]:
    """Code between sentences: from each line that looks like Python to the sentence that follows it."""
    position = 0
    while start := _CODE_START.search(text, position):
        first: tuple[Block, int] | None = None
        for end in islice(_possible_ends(text, start.end()), _MAX_ENDINGS_TRIED):
            block = _block(text[start.start() : end])
            first = (block, end) if block.code else first or (block, end)
            if block.code or not (_is_in_a_string(block.text) or _is_in_brackets(block.text)):
                break
        assert first is not None
        yield first[0]
        position = first[1]


def _possible_ends(text: str, start: int) -> Iterator[int]:
    # Only a sentence ends the code: a line of broken Python belongs to it, and is the model's error.
    for line in re.compile(r"^\S.*", re.MULTILINE).finditer(text, start):
        prose = _PROSE.match(line[0])
        if prose and not keyword.iskeyword(prose["word"]) and not _CODE_START.match(line[0]):
            yield line.start()
    yield len(text)


def _is_in_a_string(text: str) -> bool:
    return bool(text.count('"""') % 2 or text.count("'''") % 2)


def _is_in_brackets(text: str) -> bool:
    return sum(map(text.count, "([{")) > sum(map(text.count, ")]}"))
