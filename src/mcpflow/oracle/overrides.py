"""A dataset's say in how results are compared: `[tool.mcpflow]` in its `pyproject.toml`."""

import fnmatch
import math
import re
from collections.abc import Iterator
from typing import Any

import attrs
from attrs import frozen

from mcpflow.datasets.records import PYPROJECT, Project
from mcpflow.differential.contract import DEFAULT_TOLERANCE, Clause, Matcher
from mcpflow.errors import DatasetError
from mcpflow.textfiles import did_you_mean


@frozen(kw_only=True)
class Overrides:
    """Each path names a part of a result, as `tool.key[].key`, or of a file, as `data/file.json:key`."""

    ignore: tuple[str, ...] = ()
    exact: tuple[str, ...] = ()
    unordered: tuple[str, ...] = ()
    tolerance: float = DEFAULT_TOLERANCE
    complete: bool = False
    """The docstrings settle every input."""

    def clauses(self) -> Iterator[Clause]:
        declared = {Matcher.IGNORED: self.ignore, Matcher.EXACT: self.exact, Matcher.ANY_ORDER: self.unordered}
        for matcher, paths in declared.items():
            yield from (Clause(path, matcher, "declared", "[tool.mcpflow] says so", pattern=True) for path in paths)

    def exact_files(self) -> list[str]:
        """Regular expressions for the files that are compared even if they look like logs."""
        return [fnmatch.translate(path.partition(":")[0]) for path in self.exact if _names_a_file(path)]


def read_overrides(project: Project, names: list[str]) -> Overrides:
    """`names` are those of its tools. Raises DatasetError for a key or a value that is not understood."""
    where = f"{project.root / PYPROJECT}: [tool.mcpflow]"
    tools = project.pyproject.get("tool")
    table = tools.get("mcpflow", {}) if isinstance(tools, dict) else {}
    if not isinstance(table, dict):
        raise DatasetError(f"{where} must be a table. Write the heading on a line of its own, with keys under it.")
    known = [*attrs.fields_dict(Overrides), "include", "reads"]
    values: dict[str, Any] = {}
    for key, value in table.items():
        if key not in known:
            raise DatasetError(f"{where} has the unknown key {key!r}. {did_you_mean(key, known)}")
        if key in ("include", "reads"):  # read with the project's files, and with its recording
            continue
        if key == "complete":
            if not isinstance(value, bool):
                raise DatasetError(f"{where} complete must be true or false, with no quotes, not {value!r}.")
            values[key] = value
        elif key != "tolerance":
            values[key] = _paths(value, f"{where} {key}", names)
        elif type(value) in (int, float) and math.isfinite(value) and 0 <= value < 1:
            values[key] = float(value)
        else:
            raise DatasetError(f"{where} tolerance must be a number from 0 to below 1, such as 1e-6, not {value!r}.")
    overrides = Overrides(**values)
    if both := set(overrides.ignore) & set(overrides.exact):
        raise DatasetError(f"{where} has {min(both)!r} under both ignore and exact. Remove one.")
    return overrides


def _paths(value: object, where: str, tools: list[str]) -> tuple[str, ...]:
    if not isinstance(value, list) or not all(isinstance(path, str) and path for path in value):
        raise DatasetError(f'{where} must be a list of paths, such as ["{tools[0]}.id"].')
    for path in value:
        if not _names_a_file(path) and not any(_could_start_with(path, tool) for tool in tools):
            raise DatasetError(
                f"{where} holds {path!r}, which starts with no tool's name. "
                f"{did_you_mean(_first_name(path), tools)} A file's path has a / or ends in a colon."
            )
    return tuple(path.removeprefix("./").replace("[*]", "[]") + _colon_for(path) for path in value)


def _colon_for(path: str) -> str:
    return ":" if "/" in path and ":" not in path else ""


def _names_a_file(path: str) -> bool:
    return "/" in path or ":" in path


def _could_start_with(path: str, tool: str) -> bool:
    return fnmatch.fnmatchcase(tool, _first_name(path)) or path == tool or path.startswith(f"{tool}.")


def _first_name(path: str) -> str:
    return re.split(r"[.\[]", path)[0]
