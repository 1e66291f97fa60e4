"""Find the project that a tool's name refers to."""

from collections.abc import Collection, Sequence

from mcpflow.datasets.records import Project
from mcpflow.errors import ConfigError, DatasetError, NotApplicableError
from mcpflow.pipeline.catalog import Dataset, is_named
from mcpflow.pipeline.survey import Survey
from mcpflow.selection import is_chosen
from mcpflow.textfiles import did_you_mean


def projects_named(datasets: Sequence[Dataset], workflow: str | None) -> list[Project]:
    """Every project, or those that `workflow` names by id, name, folder or dataset."""
    projects = [project for dataset in datasets for project in dataset.projects]
    if workflow is None:
        return projects
    named = [project for project in projects if is_named(project, workflow) or project.dataset == workflow]
    if not named:
        choices = did_you_mean(workflow, {project.workflow_id for project in projects})
        raise ConfigError(f"There is no workflow {workflow!r}. {choices}")
    return named


def project_of(tool: str, surveys: dict[Project, Survey], errors: Sequence[str]) -> Project:
    """The one project that has the tool. `errors` are those of the projects that could not be surveyed."""
    homes = [project for project, survey in surveys.items() if tool in survey.problems]
    if len(homes) == 1:
        return homes[0]
    if homes:
        names = ", ".join(f"{project.workflow_id} (in {project.root.name})" for project in homes)
        raise ConfigError(f"Several workflows have a tool {tool!r}: {names}. Choose one with workflow=.")
    for survey in surveys.values():
        if tool in survey.unsupported:
            raise DatasetError(f"The tool {tool!r} cannot be regenerated: {survey.unsupported[tool]}")
    if errors:
        raise DatasetError("\n".join(errors))
    if surveys and all(survey.unsuitable for survey in surveys.values()):
        raise NotApplicableError("\n".join(survey.unsuitable for survey in surveys.values()))
    choices = did_you_mean(tool, {name for survey in surveys.values() for name in survey.problems})
    raise ConfigError(f"There is no tool {tool!r}. {choices}")


def check_tool_patterns(patterns: Sequence[str], surveys: Collection[Survey], errors: Sequence[str]) -> None:
    """Raise ConfigError for a pattern that chooses no tool that can be regenerated."""
    names = {name for survey in surveys for name in (*survey.problems, *survey.tools)}
    unsupported = {name: reason for survey in surveys for name, reason in survey.unsupported.items()}
    for pattern in patterns:
        if any(is_chosen(name, [pattern]) for name in names):
            continue
        if name := next((name for name in unsupported if is_chosen(name, [pattern])), None):
            raise ConfigError(f"The tool {name!r} cannot be regenerated: {unsupported[name]}")
        raise ConfigError("\n".join([f"There is no tool {pattern!r}. {did_you_mean(pattern, names)}", *errors]))
