"""What a model is shown of a server that it must write: the listing, the runner, the constants and the data."""

import ast
import json
import re
from collections.abc import Iterable, Iterator, Sequence

from attrs import frozen

from mcpflow.tasks.showing import listing
from mcpflow.toolkit import (
    PYPROJECT,
    RUNNER,
    WORKFLOW,
    Code,
    DatasetError,
    Definition,
    Function,
    Project,
    Reference,
    ShownFile,
    data_files,
    definitions,
    is_text,
    makes_server,
    read_content,
    read_module,
    shortened,
    shown_file,
)

MAX_CONSTANT_CHARS = 60_000
"""For all modules together."""
MAX_DATA_CHARS = 24_000
"""Shared among the data files. A reply can read them whole, so a prompt need only show their form."""


@frozen(kw_only=True)
class View:
    files: tuple[ShownFile, ...]
    """The workflow, the requirements and the runner."""
    tools: str
    constants: tuple[ShownFile, ...]
    terms: dict[str, str]
    """The docstring of each helper that the rest names."""
    data: tuple[ShownFile, ...]
    variables: tuple[str, ...]

    @property
    def text(self) -> str:
        files = (file.text for file in (*self.files, *self.constants, *self.data))
        return "\n".join(
            [*files, *(file.path for file in self.data), self.tools, *self.terms.values(), *self.variables]
        )


def view_of(reference: Reference, paths: Sequence[str]) -> View:
    """`paths` are the server's modules."""
    project, tools = reference.project, list(reference.written.values())
    holders = {tool.source.path for tool in tools}
    modules = dict(sorted(_readable(project, paths), key=lambda module: module[0] not in holders))
    constants, room = [], MAX_CONSTANT_CHARS
    for path, code in modules.items():
        if text := "\n".join(one for one in _without_functions(code, code.tree.body) if len(one) <= room)[:room]:
            constants.append(ShownFile(path, text))
            room -= len(text)
    shown = listing(reference)
    return View(
        files=tuple(shown_file(project, path, tools) for path in (WORKFLOW, PYPROJECT, RUNNER)),
        tools=shown,
        constants=tuple(constants),
        terms=_terms(
            modules.values(),
            "\n".join([shown, *(one.text for one in constants)]),
            {tool.source.function for tool in tools},
        ),
        data=tuple(_data(reference)),
        variables=tuple(reference.variables),
    )


def _readable(project: Project, paths: Sequence[str]) -> Iterator[tuple[str, Code]]:
    for path in paths:
        try:
            yield path, read_module(project, path).code
        except DatasetError:
            continue  # it never runs


def _without_functions(code: Code, statements: Sequence[ast.stmt]) -> Iterator[str]:
    """Docstrings, assignments, and classes as far as they are made of those."""
    for statement in statements:
        if isinstance(statement, ast.ClassDef):
            members = list(_without_functions(code, statement.body))
            has_methods = any(isinstance(one, Function) for one in statement.body)
            if members or not has_methods:
                bases = ", ".join(map(code.source, statement.bases))
                body = "\n".join(members or ["pass"]).replace("\n", "\n    ")
                yield f"class {statement.name}{f'({bases})' if bases else ''}:\n    {body}"
        elif is_text(statement) or _is_a_constant(statement):
            comment = code.text[code.end(statement) : code.line_end(code.end(statement))]
            yield code.statement(statement) + (comment if comment.lstrip().startswith("#") else "")


def _is_a_constant(statement: ast.stmt) -> bool:
    has_a_function = any(isinstance(node, ast.Lambda) for node in ast.walk(statement))
    return isinstance(statement, ast.Assign | ast.AnnAssign) and not has_a_function and not makes_server(statement)


def _terms(modules: Iterable[Code], text: str, tools: set[str]) -> dict[str, str]:
    """A description may say "a day that parse_day accepts". That is no use without what `parse_day` says of itself."""
    helpers: dict[str, Definition] = {
        node.name: node for code in modules for node, _ in definitions(code.tree) if isinstance(node, Function)
    }
    waiting = {name: told for name, node in helpers.items() if name not in tools and (told := ast.get_docstring(node))}
    found: dict[str, str] = {}
    while named := [name for name in waiting if re.search(rf"\b{re.escape(name)}\b", text)]:
        found |= {name: waiting.pop(name) for name in named}
        text = "\n".join(found[name] for name in named)
    return found


def _data(reference: Reference) -> Iterator[ShownFile]:
    files = data_files(reference.project)
    room = MAX_DATA_CHARS
    for place, (path, data) in enumerate(sorted(files.items(), key=lambda file: len(file[1]))):
        text = (
            json.dumps(read_content(path, data), ensure_ascii=False) if b"\0" in data else data.decode(errors="replace")
        )
        text = shortened(reference.masked(text), room // (len(files) - place))
        room -= len(text)
        yield ShownFile(path, text)
