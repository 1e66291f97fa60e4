"""Python text with its syntax tree: positions, edits and indentation."""

import ast
import re
import threading
import warnings
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import accumulate

from mcpflow.source.lexing import Text, closing_bracket, lex, lowered

Function = ast.FunctionDef | ast.AsyncFunctionDef
Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
Edit = tuple[int, int, str]
"""Replaces the text between two offsets."""

# Warnings about other people's code, such as an invalid escape, are not for mcpflow's user.
_FILE_NAME = "<code read by mcpflow>"
warnings.filterwarnings("ignore", module=re.escape(_FILE_NAME))
# Some releases of Python 3.11 and 3.12 keep the depth of a tree under construction in a shared variable.
PARSING = threading.Lock()


class Code:
    """Parsed text, whose lines end in line feeds. Raises SyntaxError for whatever cannot be parsed."""

    def __init__(self, text: str) -> None:
        self.text = text
        try:
            lexed = lex(text)
            readable = lowered(text, lexed)
            with PARSING:
                self.tree = ast.parse(readable, _FILE_NAME)
        except (ValueError, RecursionError, MemoryError) as problem:
            raise SyntaxError(str(problem) or "too deeply nested") from None
        self.masked = lexed.masked
        self._formatted = {string.start: string for string in lexed.strings if string.fields is not None}
        self._lines = readable.split("\n")
        self._line_starts = [0, *accumulate(len(line) + 1 for line in self._lines)]

    def start(self, node: ast.AST) -> int:
        """The offset at which a node starts. A definition starts at the `@` of its first decorator."""
        if isinstance(node, Definition) and node.decorator_list:
            return self.masked.rindex("@", 0, self.start(node.decorator_list[0]))
        return self._offset(node.lineno, node.col_offset)  # type: ignore[attr-defined]

    def end(self, node: ast.AST) -> int:
        return self._offset(node.end_lineno, node.end_col_offset)  # type: ignore[attr-defined]

    def keyword(self, node: Definition) -> int:
        """The offset of `def`, `async def` or `class`."""
        return self._offset(node.lineno, node.col_offset)

    def header_end(self, function: Function) -> int:
        """The offset after the colon that ends a signature."""
        position = self.keyword(function)
        while (mark := re.compile(r"[(\[{:]").search(self.masked, position)) and mark[0] != ":":
            position = closing_bracket(self.masked, mark.start()) + 1
        return mark.end() if mark else position

    def body_end(self, node: ast.stmt) -> int:
        """The offset at which a statement's last line ends, counting the comments indented under it."""
        depth = len(self.indentation(node))
        end = position = self.line_end(self.end(node))
        while position < len(self.text):
            line = self.text[position + 1 : (following := self.line_end(position + 1))]
            if line.strip():
                if not line.lstrip().startswith("#") or len(line) - len(line.lstrip()) <= depth:
                    break
                end = following
            position = following
        return end

    def line_of(self, offset: int) -> int:
        return bisect_right(self._line_starts, offset)

    def line_start(self, offset: int) -> int:
        return self._line_starts[self.line_of(offset) - 1]

    def line_end(self, offset: int) -> int:
        return self._line_starts[self.line_of(offset)] - 1

    def indentation(self, node: ast.AST) -> str:
        line = self.text[self.line_start(self.start(node)) : self.start(node)]
        return line[: len(line) - len(line.lstrip())]

    def source(self, node: ast.AST) -> str:
        return self.text[self.start(node) : self.end(node)]

    def statement(self, node: ast.stmt) -> str:
        """A statement as text of its own, at the left margin."""
        end = self.body_end(node) if isinstance(node, Definition) else self.end(node)
        return reindent(self.text[self.start(node) : end], remove=self.indentation(node))

    def formatted_parts(self, node: ast.AST) -> tuple[str, ...]:
        """The f-string, as written, that a node stands for. Empty for any other node."""
        string = self._formatted.get(self.start(node)) if isinstance(node, ast.List) else None
        return tuple(self.text[start:end] for start, end in string.parts) if string else ()

    def edited(self, edits: Iterable[Edit]) -> str:
        """The text after the edits. One that falls inside another is passed over."""
        parts: list[str] = []
        position = 0
        for start, end, text in sorted(edits, key=lambda edit: (edit[0], edit[0] != edit[1], -edit[1])):
            if start >= position:
                parts += [self.text[position:start], text]
                position = end
        return "".join([*parts, self.text[position:]])

    def _offset(self, line: int, column: int) -> int:
        text = self._lines[line - 1]
        return self._line_starts[line - 1] + (column if text.isascii() else len(text.encode()[:column].decode()))


def parse(text: str) -> Code | None:
    try:
        return Code(text)
    except SyntaxError:
        return None


def unix_lines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def reindent(text: str, *, remove: str = "", add: str = "") -> str:
    """Move code sideways. Lines inside a string are its value and stay as they are, except in a docstring."""
    if not remove and not add:
        return text
    lexed = lex(text)
    fixed = {
        start + newline.end()
        for string in lexed.strings
        if not _is_docstring(lexed.masked, string)
        for start, end in string.parts
        for newline in re.finditer("\n", text[start:end])
    }
    lines = text.split("\n")
    starts = accumulate((len(line) + 1 for line in lines), initial=0)
    return "\n".join(
        line if start in fixed or not line.strip() else add + line.removeprefix(remove)
        for line, start in zip(lines, starts, strict=False)
    )


def dedent(text: str) -> str:
    """Move code left until its first statement is at the margin."""
    try:
        first = re.search(r"^([ \t]*+)\S", lex(text).masked, re.MULTILINE)
    except RecursionError:
        return text
    return reindent(text, remove=first[1]) if first else text


def _is_docstring(masked: str, string: Text) -> bool:
    if string.in_brackets or string.fields is not None:
        return False
    before = masked[max(0, string.start - 400) : string.start]
    return before.rstrip().endswith(":") and before.rstrip(" \t").endswith("\n")


def docstring_of(node: Definition) -> ast.stmt | None:
    return node.body[0] if is_text(node.body[0]) else None


def is_text(node: ast.AST) -> bool:
    """Whether a statement is nothing but a string."""
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant) and isinstance(node.value.value, str)


def definitions(
    node: ast.AST, owners: tuple[Definition, ...] = ()
) -> Iterator[tuple[Definition, tuple[Definition, ...]]]:
    """Every class and function under `node`, with those that it is written inside."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, Definition):
            yield child, owners
            yield from definitions(child, (*owners, child))
        elif not isinstance(child, ast.expr):
            yield from definitions(child, owners)


def dotted_name(node: ast.AST) -> str:
    """`a.b` for `a.b`, `a.b(1)` and `a.b()(f)`. Empty for what has no such name."""
    while isinstance(node, ast.Call):
        node = node.func
    if isinstance(node, ast.Attribute):
        return f"{dotted_name(node.value)}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""
