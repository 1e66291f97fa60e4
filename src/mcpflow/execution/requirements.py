"""What a project asks of its environment. Projects that ask the same share one."""

import hashlib
import json
import platform
import re
import sys
from pathlib import Path
from typing import Any

from attrs import frozen
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from mcpflow.datasets.records import Project
from mcpflow.errors import DatasetError
from mcpflow.execution.requirement_files import RequirementFiles
from mcpflow.textfiles import read_bytes

HELPERS = ("pytest", "pytest-asyncio", "time-machine")
"""Added to every environment, for the project's tests and for setting the clock."""

OLDEST_PYTHON = ">=3.10"
MAX_LOCK_BYTES = 100 * 2**20
_EXACT = re.compile(r"^[^;]*==[^*;]*(;|$)")
_LOCATIONS = ("path", "workspace")
_NAMES_A_PLACE = re.compile(r"^[^#\n]*(?:[/$]|\.whl|\.tar|find-links)|^\s*(?:\.|-[ef])", re.MULTILINE)


@frozen(kw_only=True)
class Requirements:
    project: Project
    python: str | None
    """The versions that the project allows. None where this interpreter is among them."""
    locked: bool
    can_relock: bool
    """False where the dependencies are dynamic: checking the lock would then build the project."""
    pinned: bool
    """Each package that it names has an exact version."""
    listed_in: str
    """The file that names the packages, where there is no lock."""
    with_dev_group: bool
    key: str

    @property
    def root(self) -> Path:
        return self.project.root


def read_requirements(project: Project) -> Requirements:
    table, settings = _table(project.pyproject, "project"), _table(_table(project.pyproject, "tool"), "uv")
    python = other_python(project)
    has_tests = any(path.startswith("tests/") for path in project.files)
    groups = _table(project.pyproject, "dependency-groups") if has_tests else {}
    listed_apart = "dependencies" not in table and "requirements.txt" in project.files
    dependencies = sorted({_normalised(line, project) for line in table.get("dependencies", ())})
    files = {
        name: read_bytes(project.root / name, DatasetError, limit=MAX_LOCK_BYTES)
        for name in ("uv.lock", "uv.toml")
        if (project.root / name).is_file()
    }
    if "dependencies" in table.get("dynamic", ()) and not listed_apart and "uv.lock" not in files:
        raise DatasetError(
            f"{project.root / 'pyproject.toml'}: the dependencies are dynamic, and mcpflow never builds the project. "
            "List them under [project], or add a uv.lock or a requirements.txt."
        )
    listed = list(RequirementFiles(project.root / "requirements.txt").texts.values()) if listed_apart else []
    # Beyond names and versions, the same words can mean other packages in another project.
    is_local = _uses_local_packages(settings, dependencies) or any(
        map(_NAMES_A_PLACE.search, [*listed, str(files.get("uv.toml", ""))])
    )
    identity = [
        python or [sys.base_prefix, sys.version_info[:2]],
        [dependencies, groups, HELPERS, files, listed],
        {name: value for name, value in settings.items() if name != "package"},
        project.digest if is_local else None,
    ]
    return Requirements(
        project=project,
        python=python,
        locked="uv.lock" in files,
        can_relock="dependencies" in table,
        pinned=bool(dependencies) and all(_EXACT.search(line) for line in dependencies),
        listed_in="requirements.txt" if listed_apart else "pyproject.toml",
        with_dev_group="dev" in groups,
        key=hashlib.sha256(json.dumps(identity, sort_keys=True, default=str).encode()).hexdigest()[:20],
    )


def other_python(project: Project) -> str | None:
    """The project's `requires-python`, if this interpreter does not satisfy it."""
    wanted = _table(project.pyproject, "project").get("requires-python", "")
    try:
        allowed = SpecifierSet(str(wanted))
    except InvalidSpecifier:
        raise DatasetError(
            f"{project.root / 'pyproject.toml'}: requires-python is {wanted!r}. Write it like '>=3.11'."
        ) from None
    return None if allowed.contains(platform.python_version().rstrip("+"), prereleases=True) else str(allowed)


def _table(parent: dict[str, Any], name: str) -> dict[str, Any]:
    table = parent.get(name)
    return table if isinstance(table, dict) else {}


def _normalised(line: object, project: Project) -> str:
    try:
        requirement = Requirement(str(line))
    except InvalidRequirement:
        raise DatasetError(
            f"{project.root / 'pyproject.toml'}: {line!r} is not a requirement. Write it like 'fastmcp>=2.11'."
        ) from None
    requirement.name = canonicalize_name(requirement.name)
    return str(requirement)


def _uses_local_packages(settings: dict[str, Any], dependencies: list[str]) -> bool:
    """The same words then mean other packages in another project."""
    sources = json.dumps(settings.get("sources", {}), default=str)
    is_local = any(f'"{kind}":' in sources for kind in _LOCATIONS)
    return is_local or "find-links" in settings or any("file:" in line for line in dependencies)
