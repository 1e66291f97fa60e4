"""The projects that a run covers, read from disk."""

from pathlib import Path

from attrs import frozen

from mcpflow.datasets.discovery import discover
from mcpflow.datasets.project import load_project
from mcpflow.datasets.records import Project
from mcpflow.errors import DatasetError
from mcpflow.locations import bundled_datasets


@frozen
class Dataset:
    name: str
    projects: tuple[Project, ...]
    errors: tuple[str, ...]
    """One message for each project that could not be read."""


def read_datasets(path: Path | None) -> list[Dataset]:
    """With no path, the bundled example. One bad project does not keep the others from being read."""
    datasets = []
    for folder in discover(path or bundled_datasets() / "example"):
        projects: dict[str, Project] = {}
        errors = []
        for root in folder.projects:
            try:
                project = load_project(root, folder.name)
            except DatasetError as problem:
                errors.append(str(problem))
                continue
            if (twin := projects.setdefault(project.workflow_id, project)) is not project:
                errors.append(
                    f"{project.root / 'workflow.json'}: the workflow {project.workflow_name!r} has the same id as "
                    f"the one in {twin.root}. Give one of them another name."
                )
        datasets.append(Dataset(folder.name, tuple(projects.values()), tuple(errors)))
    if not any(dataset.projects for dataset in datasets):
        raise DatasetError("\n".join(error for dataset in datasets for error in dataset.errors))
    return datasets


def is_named(project: Project, name: str) -> bool:
    """Whether a user who writes `name` means this workflow."""
    return name in (project.workflow_id, project.workflow_name, project.root.name)
