"""Ask a project's server for its tools, and follow each to the function that gets regenerated."""

import json
from pathlib import Path
from typing import Any

from attrs import evolve, frozen

from mcpflow.datasets.records import SERVER, Project, Source, Tool
from mcpflow.errors import DatasetError
from mcpflow.execution.guest_code import GUEST_PACKAGE, guest_files
from mcpflow.execution.runtime import Runtime
from mcpflow.execution.workspace import Workspace
from mcpflow.output import last_error_line
from mcpflow.source.modules import read_module
from mcpflow.wire.server import ServerStartError

_START = Path(__file__).parent / "guest/locate/start.py"


@frozen
class Located:
    tools: dict[str, Tool]
    """In the server's order."""
    unsupported: dict[str, str]
    """The reason, for each tool that cannot be regenerated."""


def locate_tools(runtime: Runtime, listing: list[dict[str, Any]]) -> Located:
    """Sort the tools of `listing`, as the original server sent it, into those with a source and the rest."""
    project = runtime.project
    entries = {entry["name"]: entry for entry in listing}
    found = _ask_server(runtime, list(entries)) if entries else {}
    tools: dict[str, Tool] = {}
    unsupported: dict[str, str] = {}
    for name, entry in entries.items():
        source = found[name].get("reason") or _source(project, found[name])
        if isinstance(source, str):
            unsupported[name] = source
            continue
        tools[name] = Tool(
            name=name,
            description=entry.get("description") or "",
            input_schema=entry.get("inputSchema") or {},
            output_schema=entry.get("outputSchema"),
            source=source,
        )
    return Located(tools, unsupported)


def _ask_server(runtime: Runtime, names: list[str]) -> dict[str, dict[str, Any]]:
    """Start the server as any session does, with a script that looks into it as it begins to serve."""
    question = {"tools": names, "files": [path for path in runtime.project.files if path.endswith(".py")]}
    package = guest_files("oracle/guest/locate")
    server = runtime.project.root / SERVER
    with Workspace(runtime, {**package, f"{GUEST_PACKAGE}/question.json": json.dumps(question).encode()}) as workspace:
        try:
            with workspace.session(preload=_START) as session:
                session.list_tools()
        except ServerStartError as problem:
            cause = runtime.redactor.text(last_error_line(problem.stderr))
            raise DatasetError(
                f"{server}: started once, but not when asked for the source of its tools: {problem.reason} ({cause})."
            ) from None
        answer = workspace.changed_files().get(f"{GUEST_PACKAGE}/answer.json")
    if answer is None:
        return {
            name: {"reason": "it is served by a low-level server, with one handler for all tools"} for name in names
        }
    found: dict[str, dict[str, Any]] = json.loads(answer)
    return found


def _source(project: Project, found: dict[str, Any]) -> Source | str:
    try:
        module = read_module(project, found["path"])
    except DatasetError as problem:
        return str(problem)
    for place in module.places:
        if (place.function.name, place.function.lineno) == (found["function"], found["line"]):
            return evolve(module.source_of(place), wrapper_path=found["wrapper"])
    return f"its function is not in {found['path']} as the file is stored: the server writes that file as it starts"
