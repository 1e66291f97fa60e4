"""Find the strings and comments of Python text, and make newer syntax readable to this interpreter.

A project may run a newer Python than mcpflow does, and `tokenize` and `ast` know only their own version. Every
rewriting here keeps each character's offset, so positions in the rewritten text hold for the real one.
"""

import re

from attrs import frozen

_TOKEN = re.compile(
    r"""(?P<comment>\#[^\n]*)
      | (?:(?<!\w)(?P<prefix>[rRbBuUfFtT]{1,2}))?(?P<quote>'''|\"\"\"|'|")
      | [][(){}:] | [=!<>]=?""",
    re.VERBOSE,
)
_STRING_REST = {
    "'": re.compile(r"(?:[^'\\\n]++|\\.)*+'?", re.DOTALL),
    '"': re.compile(r'(?:[^"\\\n]++|\\.)*+"?', re.DOTALL),
    "'''": re.compile(r"(?:[^'\\]++|\\.|'(?!''))*+(?:''')?", re.DOTALL),
    '"""': re.compile(r'(?:[^"\\]++|\\.|"(?!""))*+(?:""")?', re.DOTALL),
}
_GAP_IN_BRACKETS = re.compile(r"(?:\s++|\\\n|#[^\n]*+)*+")
_GAP_IN_LINE = re.compile(r"(?:[ \t]++|\\\n)*+")
_NAMED_ESCAPE = re.compile(r"\\N\{[^}\n]*\}")
_NOT_NEWLINE = re.compile(r"[^\n]")

_TYPE_PARAMETERS = re.compile(r"(?:\bdef|\bclass|^[ \t]*+type)[ \t]++\w++[ \t]*+\[", re.MULTILINE)
_TYPE_ALIAS = re.compile(r"^[ \t]*+(type[ \t])[ \t]*+\w++[ \t]*+[=\[]", re.MULTILINE)
_BARE_EXCEPTIONS = re.compile(r"^[ \t]*+except\*?[ \t]++([\w.]++(?:[ \t]*+,[ \t]*+[\w.]++)++)[ \t]*+:", re.MULTILINE)
_LAZY_IMPORT = re.compile(r"^[ \t]*+(lazy[ \t])[ \t]*+(?:import|from)\b", re.MULTILINE)


@frozen
class Text:
    """A string literal, or several that Python joins into one."""

    start: int
    end: int
    parts: tuple[tuple[int, int], ...]
    fields: tuple[tuple[int, int], ...] | None
    """The expressions inside an f-string or a t-string. None for a plain string."""
    in_brackets: bool


@frozen
class Lexed:
    strings: tuple[Text, ...]
    masked: str
    """The text with each comment blanked, and each string filled with quotation marks."""


def lex(text: str) -> Lexed:
    strings: list[Text] = []
    masked: list[str] = []
    position = copied = depth = 0
    while token := _TOKEN.search(text, position):
        position = token.end()
        if token["comment"]:
            masked += [text[copied : token.start()], " " * len(token[0])]
            copied = position
        elif token["quote"]:
            strings.append(_joined_string(text, token, in_brackets=depth > 0))
            position = strings[-1].end
            masked += [text[copied : token.start()], _NOT_NEWLINE.sub('"', text[token.start() : position])]
            copied = position
        else:
            depth = max(0, depth + (token[0] in "([{") - (token[0] in ")]}"))
    return Lexed(tuple(strings), "".join([*masked, text[copied:]]))


def lowered(text: str, lexed: Lexed) -> str:
    """Text of the same length that any supported Python parses, with every name where it was.

    An f-string becomes a list of its expressions, which also gives them true positions on Python 3.11.
    """
    letters = list(text)
    for string in lexed.strings:
        if string.fields is None:
            continue
        letters[string.start : string.end] = _NOT_NEWLINE.sub(" ", text[string.start : string.end])
        letters[string.start], letters[string.end - 1] = "[", "]"
        for start, end in string.fields:
            if end < string.end:
                letters[start - 1 : end + 1] = f"({lowered(text[start:end], lex(text[start:end]))})"
    for match in _TYPE_PARAMETERS.finditer(lexed.masked):
        start, end = match.end() - 1, closing_bracket(lexed.masked, match.end() - 1) + 1
        if end == start + 1:
            break  # never closed, so nothing will parse
        letters[start:end] = re.sub(r".\n", r"\\\n", _NOT_NEWLINE.sub(" ", text[start:end]))
    for match in _TYPE_ALIAS.finditer(lexed.masked):
        letters[match.start(1) : match.end(1)] = "[] = "
    for match in _BARE_EXCEPTIONS.finditer(lexed.masked):
        letters[match.start(1) : match.end(1)] = match[1].replace(",", "|")
    for match in _LAZY_IMPORT.finditer(lexed.masked):
        letters[match.start(1) : match.end(1)] = "pass;"
    return "".join(letters)


def closing_bracket(masked: str, opening: int) -> int:
    """The offset of the bracket that closes the one at `opening`, or `opening` if none does."""
    depth = 0
    for bracket in re.compile(r"[][(){}]").finditer(masked, opening):
        depth += 1 if bracket[0] in "([{" else -1
        if depth == 0:
            return bracket.start()
    return opening


def _joined_string(text: str, first: re.Match[str], *, in_brackets: bool) -> Text:
    parts: list[tuple[int, int]] = []
    fields: list[tuple[int, int]] = []
    formatted = False
    token: re.Match[str] | None = first
    while token and token["quote"]:
        formatted = formatted or _is_formatted(token)
        parts.append((token.start(), _string_end(text, token, fields)))
        gap = (_GAP_IN_BRACKETS if in_brackets else _GAP_IN_LINE).match(text, parts[-1][1])
        token = gap and _TOKEN.match(text, gap.end())
    return Text(first.start(), parts[-1][1], tuple(parts), tuple(fields) if formatted else None, in_brackets)


def _is_formatted(opening: re.Match[str]) -> bool:
    return bool(set(opening["prefix"] or "") & set("fFtT"))


def _string_end(text: str, opening: re.Match[str], fields: list[tuple[int, int]]) -> int:
    """Where the string ends. The spans of its expressions are added to `fields`."""
    quote, position = opening["quote"], opening.end()
    if not _is_formatted(opening):
        rest = _STRING_REST[quote].match(text, position)
        return rest.end() if rest else position
    is_raw = "r" in opening["prefix"].lower()
    open_fields = 0
    while position < len(text):
        letter = text[position]
        if text.startswith(quote, position):
            return position + len(quote)
        if letter == "\n" and len(quote) == 1 and not open_fields:
            break
        if letter == "\\":
            named = None if is_raw else _NAMED_ESCAPE.match(text, position)
            position = named.end() if named else position + (1 if text.startswith(("{", "}"), position + 1) else 2)
        elif letter == "{" and (open_fields or not text.startswith("{{", position)):
            fields.append((position + 1, _expression_end(text, position + 1)))
            position = fields[-1][1]
            open_fields += 1
        else:
            open_fields -= letter == "}" and open_fields > 0
            position += 2 if letter == "{" else 1
    return min(position, len(text))


def _expression_end(text: str, position: int) -> int:
    depth = 0
    while token := _TOKEN.search(text, position):
        if token["quote"]:
            position = _string_end(text, token, [])
            continue
        if depth == 0 and token[0] in ("}", ":", "!", "="):
            return token.start()
        depth += (token[0] in "([{") - (token[0] in ")]}")
        position = token.end()
    return len(text)
