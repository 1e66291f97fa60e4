"""The environment variables that a project's code gets, and which of their values are masked."""

import io
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from mcpflow.config import Config
from mcpflow.credentials import credentials_in, is_secret_name
from mcpflow.datasets.discovery import discover
from mcpflow.datasets.records import Project
from mcpflow.errors import ConfigError, DatasetError
from mcpflow.execution.interpreters import base_variables
from mcpflow.redaction import Redactor, secrets_of
from mcpflow.textfiles import read_text


def granted_variables(project: Project, config: Config) -> dict[str, str]:
    """Those of `sandbox.env`. As with python-dotenv, the caller's environment comes before the project's `.env`."""
    names = config.sandbox.env
    available = (_from_file(project.root) if names else {}) | dict(os.environ)
    if unset := [name for name in names if name not in available and not _is_for_another_project(name, config)]:
        raise ConfigError(
            f"sandbox.env lists {', '.join(unset)}, set neither in the environment nor in {project.root / '.env'}. "
            "Set each, or take it off the list."
        )
    return {name: available[name] for name in names if name in available}


def named_variables(project: Project, names: Sequence[str]) -> dict[str, str]:
    """For a recording, from the same two places."""
    available = (_from_file(project.root) if names else {}) | dict(os.environ)
    if unset := [name for name in names if not available.get(name)]:
        raise ConfigError(
            f"{', '.join(unset)}: set neither in the environment nor in {project.root / '.env'}. Set each, "
            f"or leave its flag out."
        )
    return {name: available[name] for name in names}


def callers_variables(python: str) -> dict[str, str]:
    """For a run with no sandbox: all, less those that would make it differ from a sandboxed one by accident."""
    callers = {name: text for name, text in os.environ.items() if not name.startswith(("PYTHON", "FASTMCP_", "TMPDIR"))}
    return callers | base_variables(python) | {"PATH": os.pathsep.join([os.path.dirname(python), *os.get_exec_path()])}


def redactor_for(variables: dict[str, str], granted: dict[str, str]) -> Redactor:
    """Masks whatever is granted, and of the other variables whatever looks like a secret."""
    secrets: list[str] = []
    for name, value in variables.items():
        if name in granted or is_secret_name(name):
            secrets += secrets_of(name, value)
        elif "://" in value:
            secrets += credentials_in(value)
    return Redactor(secrets)


def _from_file(root: Path) -> dict[str, str]:
    if not (root / ".env").is_file():
        return {}
    from dotenv import dotenv_values

    # Without interpolation, or a dataset could name any variable of the caller's.
    values = dotenv_values(stream=io.StringIO(read_text(root / ".env", DatasetError)), interpolate=False)
    return {name: value for name, value in values.items() if value is not None}


def _is_for_another_project(name: str, config: Config) -> bool:
    """One list serves every project of a run, and each may keep its own variables in its own `.env`."""
    with suppress(DatasetError):
        folders = discover(config.dataset_path) if config.dataset_path else ()
        return any(name in _from_file(root) for folder in folders for root in folder.projects)
    return False
