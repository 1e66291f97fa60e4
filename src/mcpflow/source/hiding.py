"""The project as a model may see it: without the body of any tool under test."""

import re
from collections.abc import Sequence
from typing import Any

from attrs import frozen

from mcpflow.datasets.records import PYPROJECT, RUNNER, SERVER, WORKFLOW, Project, Tool
from mcpflow.errors import DatasetError
from mcpflow.source.code import Code, Edit, Function, definitions, docstring_of, reindent
from mcpflow.source.modules import read_module
from mcpflow.source.support import supporting_files
from mcpflow.textfiles import read_json_text, read_text

MAX_SUPPORT_CHARS = 24_000
"""For all the modules that a tool's module imports. Those that do not fit are cut down to outlines, or left out."""

_METADATA = re.compile(r"^[ \t]*#[ \t]*TOOL_METADATA\b.*(?:\n[ \t]*#(?=.*[\"{}\[\]]).*)*", re.MULTILINE)
# It tells a model nothing, and declaring it must not make cached replies miss.
_COMPLETE = re.compile(r"\n\[tool\.mcpflow\]\ncomplete *= *\w+\s*\Z|^complete *= *\w+ *\n", re.MULTILINE)
_LANGUAGES = {"py": "python", "json": "json", "toml": "toml"}
_PASSWORD_IN_URL = re.compile(r"(?<=://)[^/\s@\"']+:[^/\s@\"']+@")


@frozen
class ShownFile:
    path: str
    text: str

    @property
    def fenced(self) -> str:
        """The text as a Markdown code block, which no backtick in it can close."""
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", self.text))])
        return f"{fence}{_LANGUAGES.get(self.path.rpartition('.')[2], '')}\n{self.text.rstrip()}\n{fence}"


@frozen(kw_only=True)
class ToolView:
    """What a template knows of the tool. Its body is not among it."""

    name: str
    description: str
    function: str
    path: str
    heading: ShownFile
    metadata: str
    owner: str
    """The class or function that it is written inside, if any."""
    is_method: bool


def tool_prompt(project: Project, tool: Tool, tools: Sequence[Tool]) -> dict[str, Any]:
    """The values for a template that asks for `tool`. The body of every one of `tools` is hidden."""
    source = tool.source
    return {
        "workflow_name": project.workflow_name,
        "workflow_description": project.description,
        "shared_files": shared_files(project, [tool, *tools]),
        "tool_files": tool_files(project, tool, tools),
        "tool": ToolView(
            name=tool.name,
            description=tool.description,
            function=source.function,
            path=source.path,
            heading=ShownFile(source.path, heading(project, tool)),
            metadata=metadata(project, tool),
            owner=source.owners[-1] if source.owners else "",
            is_method=source.is_method,
        ),
    }


def shared_files(project: Project, tools: Sequence[Tool]) -> tuple[ShownFile, ...]:
    """The files that are the same for every tool of a workflow."""
    return tuple(shown_file(project, path, tools) for path in (WORKFLOW, PYPROJECT, RUNNER, SERVER))


def tool_files(project: Project, tool: Tool, tools: Sequence[Tool]) -> tuple[ShownFile, ...]:
    """What the tool's module needs from the project, and then that module, unless they are shared files."""
    hidden = [tool, *tools]
    files: list[ShownFile] = []
    room = MAX_SUPPORT_CHARS
    for path in supporting_files(project, tool):
        if path in (RUNNER, SERVER):
            continue
        file = shown_file(project, path, hidden)
        if len(file.text) > room:
            file = ShownFile(path, _outline(Code(file.text)))
        if file.text.strip() and len(file.text) <= room:
            files.append(file)
            room -= len(file.text)
    files.append(shown_file(project, tool.source.path, hidden))
    return tuple(file for file in files if file.path not in (RUNNER, SERVER))


def visible_text(project: Project, tool: Tool, tools: Sequence[Tool]) -> str:
    """All the text of the project that the default prompt shows for this tool."""
    files = (*shared_files(project, [tool, *tools]), *tool_files(project, tool, tools))
    return "\n".join([*(file.text for file in files), tool.description])


def shown_file(project: Project, path: str, tools: Sequence[Tool]) -> ShownFile:
    if not path.endswith(".py"):
        read = read_json_text if path == WORKFLOW else read_text
        return ShownFile(path, _COMPLETE.sub("", _PASSWORD_IN_URL.sub("", read(project.root / path, DatasetError))))
    module = read_module(project, path)
    functions = {module.find(tool.source).function for tool in tools if tool.source.path == path}
    return ShownFile(path, module.code.edited(_hiding(module.code, function) for function in functions))


def heading(project: Project, tool: Tool) -> str:
    """The function's signature and docstring, at the left margin."""
    module = read_module(project, tool.source.path)
    code, function = module.code, module.find(tool.source).function
    text = code.text[code.keyword(function) : code.header_end(function)] + _docstring(code, function)
    return reindent(text, remove=code.indentation(function))


def metadata(project: Project, tool: Tool) -> str:
    """The `# TOOL_METADATA:` comment of the tool's module that names the tool. Empty if there is none."""
    code = read_module(project, tool.source.path).code
    names = "|".join(re.escape(name) for name in (tool.name, tool.source.function))
    comments = _metadata_between(code, 0, len(code.text))
    return next((one.strip() for one in comments if re.search(rf"""name["']?\s*:\s*["']({names})["']""", one)), "")


def _metadata_between(code: Code, start: int, end: int) -> list[str]:
    found = _METADATA.finditer(code.text, start, end)
    return [match[0] for match in found if not code.masked[match.start() : match.end()].strip()]


def _hiding(code: Code, function: Function) -> Edit:
    """Everything after the signature goes, comments too, except the docstring and the metadata."""
    start, end = code.header_end(function), code.body_end(function)
    placeholder = f"{_body_indentation(code, function)}...  # hidden"
    return start, end, "\n".join([_docstring(code, function), placeholder, *_metadata_between(code, start, end)])


def _docstring(code: Code, function: Function) -> str:
    docstring = docstring_of(function)
    return f"\n{_body_indentation(code, function)}{code.source(docstring)}" if docstring else ""


def _body_indentation(code: Code, function: Function) -> str:
    is_one_line = code.line_of(code.start(function.body[0])) == code.line_of(code.header_end(function))
    return f"{code.indentation(function)}    " if is_one_line else code.indentation(function.body[0])


def _outline(code: Code) -> str:
    return code.edited(_hiding(code, node) for node, _ in definitions(code.tree) if isinstance(node, Function))
