"""Find the projects that a path holds, and group them into datasets."""

import os
from pathlib import Path

from attrs import frozen

from mcpflow.datasets.files import is_left_out
from mcpflow.datasets.records import RUNNER, SERVER, WORKFLOW
from mcpflow.errors import DatasetError
from mcpflow.locations import bundled_datasets
from mcpflow.results.replacing import MANIFEST


@frozen
class DatasetFolder:
    name: str
    projects: tuple[Path, ...]
    """Absolute, in the order of their names."""


def discover(path: Path) -> tuple[DatasetFolder, ...]:
    """The datasets at `path`: one project, a folder of projects, or a folder of folders of projects.

    A half-made project is listed too, so that loading it can say what it lacks.
    """
    root = dataset_folder(path)
    if _is_project(root):
        return (DatasetFolder(root.name, (root,)),)
    found = []
    for child in _subfolders(root):
        if _is_project(child):
            found.append(DatasetFolder(child.name, (child,)))
        elif projects := tuple(filter(_is_project, _subfolders(child))):
            found.append(DatasetFolder(child.name, projects))
    if not found:
        raise DatasetError(
            f"{path}: no project here, nor up to two folders down. A project is a folder with {WORKFLOW}, {RUNNER}, "
            f"pyproject.toml and {SERVER}. `mcpflow dataset init SERVER.py --output DIR` makes one from a server."
        )
    return tuple(found)


def dataset_folder(path: Path) -> Path:
    """The absolute folder that a path, or the name of a bundled dataset, means."""
    given = Path(os.path.abspath(os.path.expanduser(path)))
    if os.path.isdir(given):
        return given
    if os.path.exists(given):
        if given.name in (WORKFLOW, RUNNER):
            return given.parent
        raise DatasetError(
            f"{path}: a file, where a dataset's folder was expected. Give the folder that holds {WORKFLOW}, "
            "or make one from a server with `mcpflow dataset init SERVER.py --output DIR`."
        )
    parts = path.parts[1:] if path.parts[:1] == ("dataset",) else path.parts
    bundled = bundled_datasets().joinpath(*parts)
    if parts and not path.is_absolute() and ".." not in parts and os.path.isdir(bundled):
        return bundled
    names = ", ".join(folder.name for folder in _subfolders(bundled_datasets()))
    raise DatasetError(f"{path}: no such folder. Check the path, or name a dataset that ships with mcpflow: {names}.")


def _is_project(folder: Path) -> bool:
    return any(os.path.lexists(folder / name) for name in (WORKFLOW, RUNNER, SERVER))


def _subfolders(folder: Path) -> list[Path]:
    try:
        children = sorted(folder.iterdir())
    except OSError:
        return []  # such as lost+found, which must not stop the datasets beside it
    visible = [child for child in children if not child.name.startswith(".") and os.path.isdir(child)]
    return [
        child for child in visible if _is_project(child) or not (is_left_out(child) or os.path.exists(child / MANIFEST))
    ]
