"""How a session starts a project's server: as the workflow does, where that is known."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from attrs import Factory, frozen

from mcpflow.datasets.records import RUNNER, SERVER, Project
from mcpflow.execution.guest.commands import names_the_server, parse_python

_SERVER_MODULE = "mcp_server.server"
_IMPORTS_SERVER = re.compile(
    rb"^\s*(from|import)\s+mcp_server(\.server\b|\s+import\s.*\bserver\b)|^\s*(from|import)\s+server\b", re.MULTILINE
)
_RELATIVE_IMPORT = re.compile(rb"^from\s+\.", re.MULTILINE)


@frozen
class Launch:
    argv: list[str]
    cwd: str
    env: dict[str, str] = Factory(dict)

    def moved(self, old: Path, new: Path) -> "Launch":
        """The same launch in another workspace."""

        def move(text: str) -> str:
            return text.replace(str(old), str(new))

        return Launch([*map(move, self.argv)], move(self.cwd), {name: move(value) for name, value in self.env.items()})


def server_among(launches: Sequence[Launch]) -> Launch | None:
    """The launch of the project's server, if a session can repeat it."""
    named = [launch for launch in launches if names_the_server(launch.argv)]
    return next((launch for launch in named if parse_python(launch.argv)), None)


def guess_launch(project: Project, python: str, root: Path) -> Launch:
    """For a `found-server`: a file is run, and a module is imported, as a workflow with an in-memory client does."""
    imported = _IMPORTS_SERVER.search(_source(project.root / RUNNER))
    if imported and b"mcp_server" not in imported[0]:
        return Launch([python, "-m", "server"], str(root), {"PYTHONPATH": os.path.dirname(root / SERVER)})
    if imported or _RELATIVE_IMPORT.search(_source(project.root / SERVER)):
        return Launch([python, "-m", _SERVER_MODULE], str(root), {"PYTHONPATH": os.path.dirname(root / SERVER)})
    return Launch([python, str(root / SERVER)], str(root))


def _source(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError:
        return b""
