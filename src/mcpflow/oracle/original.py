"""What can be read off the source of an original tool, and off what the prompt shows of it."""

import ast
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from importlib.util import decode_source
from typing import Any

from mcpflow.datasets.records import CASES, RUNNER, WORKFLOW, Project, Tool
from mcpflow.differential.decode import read_content
from mcpflow.differential.requests import unescaped
from mcpflow.differential.tokens import tokens
from mcpflow.inputs.spec import Spec
from mcpflow.oracle.guest.search.mutants import called_name, find_function
from mcpflow.recordings.messages import Recording
from mcpflow.source.code import PARSING, Function, definitions, docstring_of, parse
from mcpflow.source.hiding import metadata, visible_text
from mcpflow.source.modules import python_text
from mcpflow.source.whole_files import reachable

MAX_DATA_BYTES = 2**20
_DATA = re.compile(r".*\.(json|jsonl|csv|tsv|txt|ya?ml|xml|html|md|sql|db|sqlite3?|srt|vtt|ics|vcf|ini|eml|rst)")


def syntax_tree(source: bytes) -> ast.Module | None:
    """None for source that only a newer Python can parse."""
    try:
        with PARSING:
            return ast.parse(source, "<code read by mcpflow>")
    except (SyntaxError, ValueError, RecursionError):
        return None


def server_sources(project: Project) -> dict[str, bytes]:
    """The Python files that the server may run."""
    paths = [path for path in project.files if path.endswith(".py") and not path.startswith("tests/")]
    return {path: project.read(path) or b"" for path in paths if path != RUNNER}


def data_files(project: Project) -> dict[str, bytes]:
    """The files that the tools may read, as far as they are small."""
    paths = [
        path
        for path in project.files
        if _DATA.fullmatch(path) and path != CASES and not re.match(r"tests/|docs/|logs/|workflow|README", path)
    ]
    small = [path for path in paths if (project.root / path).stat().st_size <= MAX_DATA_BYTES]
    return {path: project.read(path) or b"" for path in small[:50]}


class Original:
    """For a prompt that hides only the bodies of tools."""

    shows_functions = True

    def __init__(
        self,
        project: Project,
        tool: Tool,
        tools: Sequence[Tool],
        complete: bool = False,
        recording: Recording | None = None,
    ) -> None:
        """`tools` are all those whose bodies a prompt hides."""
        self.project = project
        self._tools = tools
        self.variables = list(recording.variables.values()) if recording else []
        self._answers = (
            [one.response.value for one in recording.exchanges if one.response.status < 400] if recording else []
        )
        self._complete = complete
        self.tool = tool
        self.source = project.read(tool.source.path) or b""
        tree = syntax_tree(self.source)
        self.parsed = tree is not None
        """False if `module` has its f-strings as lists of their fields, and so cannot be written out again."""
        readable = None if tree else parse(decode_source(self.source))
        self.module: ast.Module = tree or (readable.tree if readable else ast.Module([], []))
        self.function: Function = find_function(self.module, tool.source.function, tool.source.first_line)

    @cached_property
    def prompt_text(self) -> str:
        """All that the default prompt shows."""
        return visible_text(self.project, self.tool, self._tools)

    @cached_property
    def spec(self) -> Spec:
        """What is said about this tool in particular."""
        parameters = self.tool.input_schema.get("properties", {}).values()
        texts = [
            ast.get_docstring(self.function) or "" if self.shows_functions else self.tool.description,
            self.tool.description,
            metadata(self.project, self.tool) if self.shows_functions else "",
            *(str(schema.get("description", "")) for schema in parameters if isinstance(schema, dict)),
        ]
        docstring = " ".join(texts[0].split())
        others = (text for text in texts[1:] if " ".join(text.split()) not in docstring)
        return Spec("\n".join(dict.fromkeys(filter(None, [texts[0], *others]))), self._complete)

    @cached_property
    def data(self) -> str:
        return "\n".join(data.decode(errors="replace") for data in data_files(self.project).values())

    @cached_property
    def tables(self) -> list[Any]:
        """The values in the data files and in the literal tables of the code."""
        return [*_data(self.project), *self._answers, *_tables(server_sources(self.project).values())]

    @cached_property
    def code(self) -> str:
        return "\n".join(map(python_text, server_sources(self.project).values()))

    @cached_property
    def project_text(self) -> str:
        """All text of the project, shown or not."""
        others = (self.project.read(path) or b"" for path in (WORKFLOW, RUNNER))
        return "\n".join(
            [
                self.data,
                self.code,
                *(json.dumps(one, ensure_ascii=False) for one in self._answers),
                *(text.decode(errors="replace") for text in others),
            ]
        )

    def body(self) -> Iterator[ast.AST]:
        """Every node of the hidden statements that the tool runs."""
        return nodes_of(self.function)

    def rewritten(self) -> Iterator[ast.AST]:
        """Every node of all that the solver writes in its own words."""
        return self.body()

    @cached_property
    def modules(self) -> dict[str, ast.Module]:
        """By path, those that hold these nodes."""
        return {self.tool.source.path: self.module}

    @property
    def is_fully_told(self) -> bool:
        """A complete docstring may still leave things to the helpers beside it."""
        return self._complete and self.shows_functions

    @cached_property
    def own_words(self) -> set[str]:
        """The pieces of text that the project's functions write, as against the constants at the top of its modules."""
        trees = [self.module, *filter(None, map(syntax_tree, server_sources(self.project).values()))]
        nodes = (node for tree in trees for node in ast.walk(tree) if isinstance(node, Function))
        inside = {
            node.value
            for one in nodes
            for part in one.body
            for node in ast.walk(part)
            if isinstance(node, ast.Constant)
        }
        everywhere = {node.value for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Constant)}
        shown = set(tokens(self.prompt_text))
        unseen = {
            text for text in everywhere if isinstance(text, str) and not shown.issuperset(tokens(unescaped(text)))
        }
        texts = (text for text in inside | unseen if isinstance(text, str))
        return {
            piece
            for text in texts
            for piece in re.split(r"\{\w*(?:[:!][^{}\s]*)?\}|%[sd]|\n", text.replace("{{", "{").replace("}}", "}"))
        }

    def hands_on_a_set(self) -> bool:
        """Whether a set seems to be returned as it is, alone or inside a dict."""
        body = list(self.body())
        assignments = (node for node in body if isinstance(node, ast.Assign) and _makes_a_set(node.value))
        names = {ast.unparse(target) for node in assignments for target in node.targets}
        values = [node.value for node in body if isinstance(node, ast.Return)]
        values += [value for node in body if isinstance(node, ast.Dict) for value in node.values]
        return any(_makes_a_set(value) or (isinstance(value, ast.Name) and value.id in names) for value in values)

    @cached_property
    def reads_structured_results(self) -> bool:
        runner = self.project.read(RUNNER) or b""
        return bool(re.search(rb"\.data\b|structured_?[cC]ontent", runner))


class WhollyHidden(Original):
    """For a prompt that shows no function at all, and only the text `view`."""

    shows_functions = False

    def __init__(self, view: str, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.prompt_text = view

    @cached_property
    def modules(self) -> dict[str, ast.Module]:
        trees = {path: syntax_tree(source) for path, source in server_sources(self.project).items()}
        return {path: tree for path, tree in trees.items() if tree} | {self.tool.source.path: self.module}

    def body(self) -> Iterator[ast.AST]:
        return iter(self._reached)

    def rewritten(self) -> Iterator[ast.AST]:
        return _in_functions(self.modules.values())

    @cached_property
    def _reached(self) -> list[ast.AST]:
        owners = next(owners for node, owners in definitions(self.module) if node is self.function)
        enclosed = (one for owner in owners if isinstance(owner, Function) for one in owner.body)
        assigned = (node for one in enclosed if isinstance(one, ast.Assign | ast.AnnAssign) for node in ast.walk(one))
        return [*_in_functions(reachable(self.function, self.modules.values())), *assigned]


def nodes_of(function: Function) -> Iterator[ast.AST]:
    """Those of its statements, without the docstring."""
    statements = function.body[ast.get_docstring(function) is not None :]
    return (node for statement in statements for node in ast.walk(statement))


def _in_functions(holders: Iterable[ast.AST]) -> Iterator[ast.AST]:
    functions = [node for holder in holders for node in ast.walk(holder) if isinstance(node, Function)]
    docstrings = {part for one in functions if (text := docstring_of(one)) for part in ast.walk(text)}
    return iter(dict.fromkeys(node for one in functions for node in nodes_of(one) if node not in docstrings))


def _makes_a_set(node: ast.AST | None) -> bool:
    return isinstance(node, ast.Set | ast.SetComp) or (isinstance(node, ast.Call) and called_name(node) == "set")


def _data(project: Project) -> Iterator[Any]:
    for path, data in data_files(project).items():
        content = read_content(path, data)
        if path.endswith((".csv", ".tsv")) and isinstance(content, list) and content:
            names = list(content[0].values())
            yield [dict(zip(names, row.values(), strict=False)) for row in content[1:]]
        elif not isinstance(content, str):
            yield content


def _tables(sources: Iterable[bytes]) -> Iterator[Any]:
    """The literal dicts, lists and sets of the project's code."""
    waiting: list[ast.AST] = [tree for source in sources if (tree := syntax_tree(source))]
    while waiting:
        node = waiting.pop()
        if isinstance(node, ast.Dict | ast.List | ast.Set | ast.Tuple):
            with suppress(ValueError, TypeError, RecursionError):
                yield _as_json(ast.literal_eval(node))
                continue
        waiting.extend(ast.iter_child_nodes(node))


def _as_json(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set):
        return [_as_json(item) for item in (sorted(value, key=repr) if isinstance(value, set) else value)]
    return value if isinstance(value, str | int | float) else None
