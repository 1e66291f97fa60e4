"""Read one project from its folder."""

import os
import tomllib
from pathlib import Path, PurePosixPath
from typing import Any

from mcpflow.datasets.files import list_contents
from mcpflow.datasets.records import PYPROJECT, RUNNER, SERVER, WORKFLOW, Project
from mcpflow.datasets.workflow import read_workflow
from mcpflow.errors import DatasetError
from mcpflow.textfiles import MAX_FILE_BYTES, NestingError, odd_space, read_text, shallow

_REQUIRED = {
    WORKFLOW: "names the workflow and describes its steps",
    RUNNER: "runs the workflow against the server",
    PYPROJECT: "lists the packages that the project needs",
    SERVER: "serves the tools",
}


def load_project(root: Path, dataset: str) -> Project:
    """The project in the folder `root`, as a member of the dataset of that name."""
    root = Path(os.path.abspath(root))
    if missing := [f"{name} (which {job})" for name, job in _REQUIRED.items() if not os.path.isfile(root / name)]:
        raise DatasetError(f"{root}: not a whole project. Add {' and '.join(missing)}.")
    workflow = read_workflow(root / WORKFLOW)
    pyproject = read_pyproject(root / PYPROJECT)
    contents = list_contents(root, _included(pyproject, root / PYPROJECT))
    for name in contents.files:
        if name.endswith(".py") and (root / name).stat().st_size > MAX_FILE_BYTES:
            raise DatasetError(
                f"{root / name}: larger than the limit of {MAX_FILE_BYTES // 2**20} MiB for a Python file. Split it."
            )
    return Project(
        root=root,
        dataset=dataset,
        workflow_id=workflow.id,
        workflow_name=workflow.name,
        description=workflow.description,
        steps=workflow.steps,
        files=contents.files,
        empty_folders=contents.empty_folders,
        digest=contents.digest,
        withheld=contents.withheld,
        pyproject=pyproject,
    )


def _included(pyproject: dict[str, Any], path: Path) -> list[str]:
    table = pyproject
    for key in ("tool", "mcpflow"):
        table = table[key] if isinstance(table.get(key), dict) else {}
    patterns = table.get("include", [])
    if not isinstance(patterns, list) or not all(isinstance(pattern, str) for pattern in patterns):
        raise DatasetError(f'{path}: [tool.mcpflow] include must be a list of paths, such as ["data/tokens.json"].')
    return [PurePosixPath(pattern.replace("\\", "/")).as_posix() for pattern in patterns]


def read_pyproject(path: Path) -> dict[str, Any]:
    """The parsed file, with the parts that decide the environment checked for their types."""
    text = read_text(path, DatasetError)
    try:
        document: dict[str, Any] = shallow(tomllib.loads(text))
    except (NestingError, RecursionError):
        raise DatasetError(f"{path}: {NestingError()}. Flatten it.") from None
    except ValueError as problem:
        raise DatasetError(f"{path}: not valid TOML: {problem}. Fix the syntax.{odd_space(text)}") from None
    table = document.get("project", {})
    if not isinstance(table, dict):
        raise DatasetError(f"{path}: `project` must be a table. Write [project] on a line of its own.")
    needs = table.get("dependencies", [])
    if not isinstance(needs, list) or not all(isinstance(need, str) for need in needs):
        raise DatasetError(f'{path}: project.dependencies must be a list of texts, such as ["fastmcp>=2.11.3"].')
    if not isinstance(table.get("requires-python", ""), str):
        raise DatasetError(f'{path}: project.requires-python must be text in quotes, such as ">=3.11".')
    return document
