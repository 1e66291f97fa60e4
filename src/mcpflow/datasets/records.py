"""A project as read from disk, and its tools as found in the running server."""

from pathlib import Path
from typing import Any

from attrs import Factory, frozen

from mcpflow.results.phrases import listed
from mcpflow.results.records import WorkflowStep

SERVER = "mcp_server/server.py"
RUNNER = "run_workflow.py"
WORKFLOW = "workflow.json"
PYPROJECT = "pyproject.toml"
CASES = "testcases.json"
RECORDING = "recording.har"


@frozen(kw_only=True, eq=False)
class Project:
    """One workflow project. mcpflow never writes into its folder."""

    root: Path
    """Absolute."""
    dataset: str
    workflow_id: str
    workflow_name: str
    description: str
    steps: tuple[WorkflowStep, ...]
    files: tuple[str, ...]
    """What a copy holds, as sorted relative POSIX paths: no `.git`, `.venv`, `.env` or bytecode."""
    empty_folders: tuple[str, ...] = ()
    """Folders that a copy has although no file lies in them, such as a `logs` that the server expects."""
    digest: str
    """SHA-256 over the paths and contents of `files`."""
    withheld: tuple[str, ...] = ()
    """The files that seem to hold keys, and that no copy has."""
    pyproject: dict[str, Any]
    """`pyproject.toml`, parsed."""

    def read(self, path: str) -> bytes | None:
        """One of `files`, else None."""
        return (self.root / path).read_bytes() if path in self.files else None

    @property
    def notes(self) -> list[str]:
        if not self.withheld:
            return []
        return [
            f"{self.root.name}: kept from its tools, as they seem to hold keys: {listed(self.withheld)}. "
            "List any that the tools need under [tool.mcpflow] include, in pyproject.toml."
        ]


@frozen(kw_only=True)
class Source:
    """Where the function that gets regenerated is written."""

    path: str
    """Relative to the project, POSIX."""
    function: str
    """The name after `def`, which may differ from the tool's."""
    qualname: str
    """As `__qualname__` gives it, such as `register.<locals>.open_ticket`."""
    first_line: int
    """Of its first decorator, or of `def`; from 1."""
    last_line: int
    wrapper_path: str = ""
    """The file of the thin wrapper that the server registers in its place, if there is one."""

    @property
    def owners(self) -> tuple[str, ...]:
        """The classes and functions that it is written inside, outermost first."""
        return tuple(part for part in self.qualname.split(".")[:-1] if part != "<locals>")

    @property
    def is_method(self) -> bool:
        return bool(self.owners) and self.qualname.split(".")[-2] != "<locals>"


@frozen(kw_only=True)
class Tool:
    """A tool as the original server lists it."""

    name: str
    description: str = ""
    input_schema: dict[str, Any] = Factory(dict)
    output_schema: dict[str, Any] | None = None
    source: Source
