"""Where a text or a number comes from: the hidden body alone, or something that the solver was shown."""

import ast
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from importlib.util import decode_source
from typing import Any

from mcpflow.differential.tokens import amount, has_several_words, tokens
from mcpflow.differential.wording import SENTENCE_WORDS, TELLING, Template, Wording
from mcpflow.inputs.spec import Topic
from mcpflow.oracle.guest.search.mutants import called_name
from mcpflow.oracle.original import Original
from mcpflow.source.lexing import lex

_HOLE = re.compile(r"\{[\w.\[\]]*(?:![rsa])?(?::[^{}\s]*)?\}|%(?:\(\w+\))?[-+0,]?\d*(?:\.\d+)?[sdfr]|\$\{?[a-z_]+\}?")
_NOT_OUTPUT = re.compile(r"print|debug|info|warning|error|exception|execute\w*|str[fp]time|open|compile")


class Literals:
    def __init__(self, original: Original) -> None:
        self._original = original
        self._visible = " ".join(original.prompt_text.split())
        self._documentation = " ".join(original.spec.text.split())
        found = {fragments: holes for _, fragments, holes in written_texts(original)}
        templates = (Template(parts, self._is_shown(parts), _phrases(parts), holes) for parts, holes in found.items())
        self.templates = tuple(template for template in templates if template.phrases)
        self.hidden = tuple(template for template in self.templates if not template.shown)
        self.wording = Wording(
            templates=self.hidden,
            ordered_rows=not original.spec.is_silent_on(Topic.ORDER),
            exact_decimals=original.spec.mentions(Topic.DECIMAL_PLACES),
            number_words=not original.spec.mentions(Topic.DIGITS),
        )

    @cached_property
    def alternatives(self) -> list[tuple[Template, Template]]:
        """Each pair of hidden texts of which a condition chooses one, both ways round."""
        by_fragments = {template.fragments: template for template in self.hidden}
        written = {id(node): by_fragments.get(fragments) for node, fragments, _ in written_texts(self._original)}

        def text_in(branch: Any) -> list[Template]:
            parts = branch[0].body if isinstance(branch, list) and branch and isinstance(branch[0], ast.If) else branch
            nodes = (node for part in (parts if isinstance(parts, list) else [parts]) for node in ast.walk(part))
            return [template for node in nodes if (template := written.get(id(node)))]

        choices = (
            (text_in(node.body), text_in(node.orelse))
            for node in self._original.rewritten()
            if isinstance(node, ast.If | ast.IfExp)
        )
        return [
            pair
            for one, other in choices
            if len(one) == len(other) == 1
            for pair in ((one[0], other[0]), (other[0], one[0]))
        ]

    def is_worded(self, text: str, inputs: Iterable[str] = ()) -> bool:
        """Whether the words of a text are the hidden body's own, and not a label, an input or data."""
        if not self.hidden or not has_several_words(text):
            return False
        templates = self.wording.read(text).templates
        if not templates or any(text in given for given in inputs) or text in self._original.data:
            return False
        if text in self._original.prompt_text and not any(tokens(text) == list(t.phrases[0]) for t in templates):
            return False
        return any(_is_prose(template, text) for template in templates)

    def shown_template(self, text: str) -> Template | None:
        """The sentence from the prompt that a text follows, if there is one."""
        shown = (
            template
            for template in self.templates
            if template.shown and has_several_words("x".join(template.fragments))
        )
        return next((template for template in shown if _contains_all(text, template.fragments)), None)

    def _is_shown(self, fragments: tuple[str, ...]) -> bool:
        """A long text counts wherever it stands. A short one must be quoted, or it is there by chance."""
        texts = [" ".join(fragment.split()) for fragment in fragments]
        if not any(texts) or not all(text in self._visible or text in self._documentation for text in texts):
            return False
        # Holes that follow each other count as one, or the pattern would try every way to share a text among them.
        pieces = [re.escape(text) for place, text in enumerate(texts) if text or place in (0, len(texts) - 1)]
        pattern = r" ?(?:[{<\[][^{}<>]{1,40}[}>\]]|\S{1,40}?) ?".join(pieces)
        if len(tokens(" ".join(fragments))) >= SENTENCE_WORDS:
            return bool(re.search(pattern, self._visible))
        if len(fragments) == 1 and has_several_words(texts[0]) and self._original.spec.has_word(texts[0]):
            return fragments[0] == texts[0]
        if len(fragments) == 1:
            return bool(re.search(rf"""["'`](?:\\n| )*{pattern}(?:\\n| )*["'`]""", self._visible))
        quoted = re.search(rf"""["'`]{pattern}(?:\\n)?["'`]""", self._documentation)
        spelled_out = r" ?[{<][^{}<>]{1,40}[}>] ?".join(pieces)
        return bool(quoted or re.search(spelled_out, self._documentation))


def _is_prose(template: Template, text: str) -> bool:
    literal = template.fragments[0]
    if template.has_holes:  # a pattern such as "INV-{}" makes a name, wherever that then stands
        words = "x".join(template.fragments)
        return bool(re.search(r"\s|<\w", words) or has_several_words(words)) and _fits(template, text)
    if text.strip().casefold() == literal.strip().casefold():
        # "Order placed" is written as a sentence is, unlike the labels "in stock" and "Senior Engineer".
        return template.is_sentence or (text[0].isupper() and any(word.islower() for word in text.split()))
    joined = literal != literal.strip() or literal.endswith(":") or literal.startswith("<")
    return template.is_sentence or (joined and literal in text) or literal in text.splitlines()


def _fits(template: Template, text: str) -> bool:
    """The words of a short template may be in a text by chance, so its punctuation must be there too."""
    return template.size >= TELLING or _contains_all(text.casefold(), [f.casefold() for f in template.fragments])


def _contains_all(text: str, fragments: Sequence[str]) -> bool:
    position = 0
    for fragment in fragments:
        if (position := text.find(fragment.strip(), position)) < 0:
            return False
        position += len(fragment.strip())
    return True


def _phrases(fragments: tuple[str, ...]) -> tuple[tuple[str, ...], ...]:
    found = (tuple(tokens(fragment)) for fragment in fragments)
    return tuple(phrase for phrase in found if any(amount(token) is None for token in phrase))


def written_texts(original: Original) -> Iterator[tuple[ast.AST | None, tuple[str, ...], tuple[str, ...]]]:
    """Each string of the hidden body that may be output: its node, its fragments, and the source of its holes."""
    if not original.parsed:
        yield from ((None, fragments, ()) for fragments in _lexed_fragments(original))
        return
    passed_over: set[int] = set()
    for node in original.rewritten():
        if isinstance(node, ast.Call) and node.args and _NOT_OUTPUT.fullmatch(called_name(node)):
            passed_over.update(map(id, ast.walk(node.args[0])) if called_name(node) != "open" else ())
        if id(node) in passed_over:
            continue
        if isinstance(node, ast.FormattedValue) and node.format_spec:
            passed_over.update(map(id, ast.walk(node.format_spec)))
        elif isinstance(node, ast.JoinedStr):
            passed_over.update(id(part) for part in node.values if isinstance(part, ast.Constant))
            text = "".join(str(part.value) if isinstance(part, ast.Constant) else "\0" for part in node.values)
            holes = tuple(ast.unparse(part).strip("{}") for part in node.values if isinstance(part, ast.FormattedValue))
            yield node, tuple(text.split("\0")), holes
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield node, tuple(_HOLE.split(node.value)), ()


def _lexed_fragments(original: Original) -> Iterator[tuple[str, ...]]:
    """The same, less exactly, for a function that only a newer Python can parse."""
    lines = decode_source(original.source).split("\n")
    function = original.function
    text = "\n".join(lines[function.body[ast.get_docstring(function) is not None].lineno - 1 : function.end_lineno])
    for string in lex(text).strings:
        written = "".join(re.sub(r"""^\w*["']+|["']+$""", "", text[start:end]) for start, end in string.parts)
        yield tuple(re.split(r"\{[^{}]*\}", written.replace("\\n", "\n")))
