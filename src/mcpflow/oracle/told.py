"""Which of the hidden body's keys, labels, file names and numbers a prompt gives away."""

import ast
import json
import re
from collections.abc import Iterator
from functools import cached_property

from mcpflow.datasets.records import PYPROJECT, RUNNER, WORKFLOW
from mcpflow.differential.tokens import amount, tokens
from mcpflow.oracle.guest.search.mutants import called_name
from mcpflow.oracle.original import Original
from mcpflow.portable.values import is_number
from mcpflow.source.hiding import shown_file

_OBVIOUS_NUMBERS = (0, 1, 2, 10, 100, 1000, 24, 60, 1440, 3600, 86_400, 365, 255, 1024, 180, 360)
_LABEL = re.compile(r"[^\W\d][\w ./-]{1,60}|[./_-][\w./-]{2,60}")
# A text that is handed to anything else, such as an encoding or a pattern, is Python's word and not the project's.
_TAKES_LABELS = {"get", "pop", "setdefault", "append", "add", "Path", "join", "joinpath", "with_name", "open"}


class Told:
    """What a solver knew of one tool. Without a prompt, that is the default one with no examples."""

    def __init__(self, original: Original, prompt: str | None = None) -> None:
        self._original = original
        self.text = prompt or original.prompt_text

    def is_secret_key(self, key: str) -> bool:
        """That the runner sends such a key, or that a manifest has one, does not tell of it."""
        read = re.search(rf"""(\[|get\(|\bif |not )["']{re.escape(key)}["']|\.data\.{re.escape(key)}\b""", self._runner)
        return key in self._written and not read and not self._gives(key, self._outside_the_runner)

    def is_secret_label(self, text: str) -> bool:
        """Whether a text is written out in the hidden body, or made from a pattern there, that the prompt lacks."""
        if text in self._written:
            return bool(re.search(r"\w", text)) and not self._gives(text, self._outside_the_runner + self._runner)
        return False

    def is_secret_name(self, name: str) -> bool:
        """Whether a path or a code has a part that only the hidden body has."""
        parts = (part for part in self._written if len(part) > 1 and part in name and " " not in part)
        return any(not self.mentions(part.strip("_-./")) for part in parts if re.search(r"[^\W\d_]", part))

    def mentions(self, word: str) -> bool:
        return bool(re.search(rf"(?<![^\W_]){re.escape(word)}(?![^\W_])", self.text, re.ASCII))

    @cached_property
    def secrets(self) -> list[ast.Constant]:
        """The numbers and labels of the hidden body that occur nowhere in the prompt."""
        body = list(self._original.body())
        aside = {id(node) for whole in body for part in _set_aside(whole) for node in ast.walk(part)}
        aside |= {
            id(part) for whole in body if isinstance(whole, ast.Call) for part in _library_words(whole, self._original)
        }
        constants = (node for node in body if isinstance(node, ast.Constant) and id(node) not in aside)
        return [node for node in constants if self._is_secret(node.value)]

    @cached_property
    def unshown_state(self) -> set[str]:
        """The module's variables that the body uses and the prompt leaves out."""
        if not self._original.shows_functions:  # the solver keeps its state as it likes
            return set()
        statements = (node for node in self._original.module.body if isinstance(node, ast.Assign | ast.AnnAssign))
        assigned = {
            node.id
            for one in statements
            for node in ast.walk(one)
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
        }
        used = {node.id for node in self._original.body() if isinstance(node, ast.Name)}
        return {name for name in assigned & used if not self.mentions(name) and "log" not in name.lower()}

    def _is_secret(self, value: object) -> bool:
        if isinstance(value, str):
            return bool(_LABEL.fullmatch(value)) and value.count(" ") < 3 and not self.mentions(value.strip(" _-./"))
        if not isinstance(value, int | float) or not is_number(value) or value in _OBVIOUS_NUMBERS:
            return False
        if value in (7, 12) and re.search("weekday|month", ast.unparse(self._original.function)):  # the calendar's
            return False
        return self._numbers.isdisjoint(spellings(value))

    def _gives(self, text: str, code: str) -> bool:
        return self._original.spec.has_word(text) or bool(re.search(rf"""["'`]{re.escape(text)}\\?["'`]""", code))

    @cached_property
    def _written(self) -> set[str]:
        body = list(self._original.body())
        calls = (node for node in body if isinstance(node, ast.Call) and called_name(node) == "dict")
        texts = {node.value for node in body if isinstance(node, ast.Constant) and isinstance(node.value, str)}
        return texts | {keyword.arg for call in calls for keyword in call.keywords if keyword.arg}

    @cached_property
    def _numbers(self) -> set[float]:
        """Those of the manifests number steps and versions."""
        return numbers_in(self._outside_the_runner + self._runner) | set(self._original.spec.numbers())

    @cached_property
    def _runner(self) -> str:
        return "\n".join(line for line in self._lines(RUNNER) if line in self.text)

    @cached_property
    def _outside_the_runner(self) -> str:
        others = {line for path in (RUNNER, WORKFLOW, PYPROJECT) for line in self._lines(path)}
        steps = "\n".join(re.findall(r'"description":\s*("(?:[^"\\]|\\.)*")', self.text))
        lines = (line for line in self.text.splitlines() if line not in others)
        return "\n".join([*lines, steps, json.dumps(self._original.tool.output_schema or {}).replace('"type"', "")])

    def _lines(self, path: str) -> list[str]:
        return shown_file(self._original.project, path, [self._original.tool]).text.splitlines()


def numbers_in(text: str) -> set[float]:
    return {abs(value) for token in tokens(re.sub(r"(?<=\d)_(?=\d)", "", text)) if (value := amount(token))}


def spellings(number: float) -> list[float]:
    """The numbers by which a description may give one: itself, off by one for a bound, or as a percentage."""
    bounds = [number + 1, number - 1] if isinstance(number, int) and number > 10 else []
    return [number, *bounds, round(number * 100, 6), round(abs(number - 1) * 100, 6), round(number / 100, 6)]


def _set_aside(node: ast.AST) -> Iterator[ast.AST]:
    """An index or the width of a shift follows from the layout of the data, and messages are free."""
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.LShift | ast.RShift):
        yield node.right
    elif (
        isinstance(node, ast.Subscript)
        and isinstance(node.slice, ast.Slice)
        and isinstance(node.slice.lower, ast.Constant)
    ) or (isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Constant) and is_number(node.slice.value)):
        yield node.slice
    elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.FloorDiv) and isinstance(node.left, ast.BinOp):
        if isinstance(node.left.op, ast.Add):  # `(x + 50) // 100` rounds
            yield node.left.right
    elif isinstance(node, ast.Raise):
        yield node
    elif isinstance(node, ast.FormattedValue) and node.format_spec:
        yield node.format_spec
    elif isinstance(node, ast.JoinedStr):
        yield from (part for part in node.values if isinstance(part, ast.Constant) and " " in str(part.value))
    elif (
        isinstance(node, ast.Call)
        and re.fullmatch(r"print|sleep|debug|info|warning|error|exception", called_name(node))
    ) or (
        isinstance(node, ast.keyword) and node.arg in ("indent", "encoding", "errors", "mode", "timeout", "timespec")
    ):
        yield node


def _library_words(call: ast.Call, original: Original) -> list[ast.expr]:
    name = called_name(call)
    if name in _TAKES_LABELS or re.search(rf"\b(def|class) {re.escape(name)}\b", original.code):
        return call.args[1:] if name == "open" else []
    return [one for one in call.args if isinstance(one, ast.Constant) and isinstance(one.value, str)]
