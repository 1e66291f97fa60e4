"""A Python file of a project: read it, find a tool's function in it, and write it out changed."""

import ast
import re
import tokenize
from bisect import bisect_left
from collections.abc import Iterable
from functools import cached_property, lru_cache
from importlib.util import decode_source

from attrs import frozen

from mcpflow.datasets.records import Project, Source
from mcpflow.errors import DatasetError
from mcpflow.source.code import Code, Definition, Edit, Function, definitions, unix_lines
from mcpflow.source.scopes import Names, names_of, parameters_of

_COOKIE = re.compile(r"\A((?:[^\r\n]*\r?\n)??[ \t\f]*#[^\r\n]*?coding[:=][ \t]*)[-\w.]+")


@frozen(eq=False)
class Place:
    """A function, and the classes and functions that it is written inside, outermost first."""

    function: Function
    owners: tuple[Definition, ...]

    @property
    def enclosing_functions(self) -> list[Function]:
        return [owner for owner in self.owners if isinstance(owner, Function)]

    @cached_property
    def enclosed_names(self) -> set[str]:
        """The variables of the enclosing functions."""
        names: set[str] = set()
        for function in self.enclosing_functions:
            declared = {name for node in function.body if isinstance(node, ast.Global) for name in node.names}
            names |= {parameter.arg for parameter in parameters_of(function)} | (
                names_of(function.body).bound - declared
            )
        return names


class Module:
    def __init__(self, path: str, data: bytes) -> None:
        self.path = path
        self._encoding, _ = tokenize.detect_encoding(iter(data.splitlines(keepends=True)).__next__)
        self._raw = data.decode(self._encoding)
        self.code = Code(unix_lines(self._raw))

    @cached_property
    def names(self) -> Names:
        return names_of(self.code.tree.body)

    @cached_property
    def places(self) -> list[Place]:
        """Every function of the file."""
        return [Place(node, owners) for node, owners in definitions(self.code.tree) if isinstance(node, Function)]

    def find(self, source: Source) -> Place:
        for place in self.places:
            if (place.function.name, place.function.end_lineno) == (source.function, source.last_line):
                return place
        raise DatasetError(
            f"{self.path}, line {source.first_line}: `{source.function}` is no longer here. "
            "The file changed while mcpflow was running: run again."
        )

    def source_of(self, place: Place) -> Source:
        outer = [f"{owner.name}.<locals>" if isinstance(owner, Function) else owner.name for owner in place.owners]
        return Source(
            path=self.path,
            function=place.function.name,
            qualname=".".join([*outer, place.function.name]),
            first_line=self.code.line_of(self.code.start(place.function)),
            last_line=self.code.line_of(self.code.end(place.function)),
        )

    def rewritten(self, edits: Iterable[Edit]) -> bytes:
        """The file after edits that do not overlap. The rest keeps its bytes; new lines end as the first one does."""
        two_letter_ends = [match.start() - count for count, match in enumerate(re.finditer("\r\n", self._raw))]
        first_end = re.search(r"\r\n?|\n", self._raw)
        parts: list[str] = []
        position = 0
        for start, end, text in sorted(edits, key=lambda edit: edit[:2]):
            parts.append(self._raw[position : start + bisect_left(two_letter_ends, start)])
            parts.append(text.replace("\n", first_end[0] if first_end else "\n"))
            position = end + bisect_left(two_letter_ends, end)
        result = "".join([*parts, self._raw[position:]])
        try:
            return result.encode(self._encoding)
        except UnicodeEncodeError:
            return _COOKIE.sub(r"\1utf-8", result).encode("utf-8", "backslashreplace")


def read_module(project: Project, path: str) -> Module:
    try:
        return _module(path, (project.root / path).read_bytes())
    except OSError as problem:
        raise DatasetError(f"{project.root / path}: cannot be read ({problem.strerror}). Restore the file.") from None
    except (SyntaxError, UnicodeError) as problem:
        raise DatasetError(
            f"{project.root / path}: mcpflow cannot read this as Python: {problem}. "
            "Fix the file, or run mcpflow on the Python version that the project uses."
        ) from None


@lru_cache(maxsize=64)
def _module(path: str, data: bytes) -> Module:
    return Module(path, data)


def python_text(data: bytes) -> str:
    """A Python file's text. Empty where Python cannot decode it either, since such a file never runs."""
    try:
        return decode_source(data)
    except (SyntaxError, UnicodeError):
        return ""
