"""The text and numbers that are written in a hidden body, and whether the prompt gives them away."""

import ast
import re
from collections.abc import Iterator
from functools import cached_property
from importlib.util import decode_source

from attrs import frozen

from mcpflow.differential.tokens import amount, tokens
from mcpflow.oracle.guest.search.mutants import called_name
from mcpflow.oracle.original import Original
from mcpflow.source.lexing import lex

_HOLE = re.compile(r"\{[\w.\[\]]*(?:![rsa])?(?::[^{}\s]*)?\}|%(?:\(\w+\))?[-+0,]?\d*(?:\.\d+)?[sdfr]|\$\{?[a-z_]+\}?")
_NOT_OUTPUT = re.compile(r"print|debug|info|warning|error|exception|execute\w*|str[fp]time|open|compile")
_OBVIOUS_NUMBERS = (0, 1, 2, 10, 100, 1000, 24, 60, 3600)
_SENTENCE_WORDS = 4


@frozen
class Template:
    """A string literal, cut at the places where values are filled in."""

    fragments: tuple[str, ...]
    shown: bool
    """The prompt gives it, so a model could have written the same."""
    phrases: tuple[tuple[str, ...], ...]
    """The tokens of each fragment that has a word or an emoji."""

    @property
    def has_holes(self) -> bool:
        return len(self.fragments) > 1

    @property
    def size(self) -> int:
        return sum(map(len, self.phrases))

    @property
    def is_sentence(self) -> bool:
        text = "x".join(self.fragments).strip()
        decorated = any(not token[0].isalnum() for phrase in self.phrases for token in phrase)
        return " " in text and (len(text.split()) >= _SENTENCE_WORDS or text[-1] in ".!?" or decorated)


class Literals:
    def __init__(self, original: Original) -> None:
        self._original = original
        self._visible = " ".join(original.visible.split())
        self._documentation = " ".join(original.documentation.split())
        found = dict.fromkeys(_fragments(original))
        templates = (Template(fragments, self._is_shown(fragments), _phrases(fragments)) for fragments in found)
        self.templates = tuple(template for template in templates if template.phrases)
        self.hidden = tuple(template for template in self.templates if not template.shown)

    def _is_shown(self, fragments: tuple[str, ...]) -> bool:
        """A long text counts wherever it stands. A short one must be quoted, or it is there by chance."""
        texts = [" ".join(fragment.split()) for fragment in fragments]
        if not any(texts) or not all(text in self._visible or text in self._documentation for text in texts):
            return False
        # Holes that follow each other count as one, or the pattern would try every way to share a text among them.
        pieces = [re.escape(text) for place, text in enumerate(texts) if text or place in (0, len(texts) - 1)]
        pattern = r" ?(?:[{<\[][^{}<>]{1,40}[}>\]]|\S{1,40}?) ?".join(pieces)
        if len(tokens(" ".join(fragments))) >= _SENTENCE_WORDS:
            return bool(re.search(pattern, self._visible))
        if len(fragments) == 1:
            return bool(re.search(rf"""["'`](?:\\n| )*{pattern}(?:\\n| )*["'`]""", self._visible))
        quoted = re.search(rf"""["'`]{pattern}(?:\\n)?["'`]""", self._documentation)
        spelled_out = r" ?[{<][^{}<>]{1,40}[}>] ?".join(pieces)
        return bool(quoted or re.search(spelled_out, self._documentation))

    def is_known(self, word: str) -> bool:
        """Whether a key or a label occurs anywhere in the prompt."""
        return bool(re.search(rf"(?<!\w){re.escape(word)}(?!\w)", self._visible))

    def is_secret(self, text: str) -> bool:
        """Whether a key, a label or a name can only have come from the hidden body."""
        parts = (part for template in self.hidden for part in template.fragments)
        return any(len(part) > 1 and part in text and not self.is_known(part.strip(" _-./")) for part in parts)

    def is_literal(self, text: str) -> bool:
        """Whether a text is written out in the hidden body, and nowhere in the prompt."""
        return any(template.fragments == (text,) for template in self.hidden) and not self.is_known(text)

    @cached_property
    def secret_numbers(self) -> tuple[float, ...]:
        """The constants of the hidden body that the prompt does not give, even off by one or as a percentage."""
        shown = {abs(value) for token in tokens(self._visible.replace("_", "")) if (value := amount(token))}
        body = list(self._original.body())
        means = {id(node) for whole in body if (part := _position(whole)) for node in ast.walk(part)}
        written = (node.value for node in body if isinstance(node, ast.Constant) and id(node) not in means)
        numbers = [value for value in written if isinstance(value, int | float) and value not in _OBVIOUS_NUMBERS]
        return tuple(
            number
            for number in dict.fromkeys(numbers)
            if shown.isdisjoint(
                [number, number + 1, number - 1, round(number * 100, 6), round(abs(number - 1) * 100, 6)]
            )
        )


def _position(node: ast.AST) -> ast.AST | None:
    """An index or the width of a shift, which follows from the layout of the data."""
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.LShift | ast.RShift):
        return node.right
    return node.slice if isinstance(node, ast.Subscript) else None


def _phrases(fragments: tuple[str, ...]) -> tuple[tuple[str, ...], ...]:
    found = (tuple(tokens(fragment)) for fragment in fragments)
    return tuple(phrase for phrase in found if any(amount(token) is None for token in phrase))


def _fragments(original: Original) -> Iterator[tuple[str, ...]]:
    if not original.parsed:
        yield from _lexed_fragments(original)
        return
    passed_over: set[int] = set()
    for node in original.body():
        if isinstance(node, ast.Call) and node.args and _NOT_OUTPUT.fullmatch(called_name(node)):
            passed_over.update(map(id, ast.walk(node.args[0])) if called_name(node) != "open" else ())
        if id(node) in passed_over:
            continue
        if isinstance(node, ast.FormattedValue) and node.format_spec:
            passed_over.update(map(id, ast.walk(node.format_spec)))
        elif isinstance(node, ast.JoinedStr):
            passed_over.update(id(part) for part in node.values if isinstance(part, ast.Constant))
            yield tuple("".join(str(p.value) if isinstance(p, ast.Constant) else "\0" for p in node.values).split("\0"))
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield tuple(_HOLE.split(node.value))


def _lexed_fragments(original: Original) -> Iterator[tuple[str, ...]]:
    """The same, less exactly, for a function that only a newer Python can parse."""
    lines = decode_source(original.source).split("\n")
    function = original.function
    text = "\n".join(lines[function.body[ast.get_docstring(function) is not None].lineno - 1 : function.end_lineno])
    for string in lex(text).strings:
        written = "".join(re.sub(r"""^\w*["']+|["']+$""", "", text[start:end]) for start, end in string.parts)
        yield tuple(re.split(r"\{[^{}]*\}", written.replace("\\n", "\n")))
