"""A dataset's say in how results are compared: `[tool.mcpflow]` in its `pyproject.toml`."""

import fnmatch
import math
import re
from functools import lru_cache
from typing import Any

import attrs
from attrs import frozen

from mcpflow.datasets.records import PYPROJECT
from mcpflow.errors import DatasetError
from mcpflow.oracle.baseline import Baseline
from mcpflow.textfiles import did_you_mean

DEFAULT_TOLERANCE = 1e-9


@frozen(kw_only=True)
class Overrides:
    """Each path names a part of a result, as `tool.key[].key`, or of a file, as `data/file.json:key`."""

    ignore: tuple[str, ...] = ()
    exact: tuple[str, ...] = ()
    unordered: tuple[str, ...] = ()
    tolerance: float = DEFAULT_TOLERANCE

    def ignores(self, place: str) -> bool:
        return _matches(self.ignore, place, below=True)

    def demands_exactly(self, place: str) -> bool:
        return _matches(self.exact, place, below=True)

    def frees_order(self, place: str) -> bool:
        return _matches(self.unordered, place, below=False)

    def exact_files(self) -> list[str]:
        """Regular expressions for the files that are compared even if they look like logs."""
        return [fnmatch.translate(path.partition(":")[0]) for path in self.exact if _names_a_file(path)]


def overrides_of(baseline: Baseline) -> Overrides:
    """Raises DatasetError for a key or a value that is not understood."""
    return baseline.once("overrides", lambda: _read(baseline))


def _read(baseline: Baseline) -> Overrides:
    where = f"{baseline.project.root / PYPROJECT}: [tool.mcpflow]"
    tools = baseline.project.pyproject.get("tool")
    table = tools.get("mcpflow", {}) if isinstance(tools, dict) else {}
    if not isinstance(table, dict):
        raise DatasetError(f"{where} must be a table. Write the heading on a line of its own, with keys under it.")
    known = [*attrs.fields_dict(Overrides), "include"]
    values: dict[str, Any] = {}
    for key, value in table.items():
        if key not in known:
            raise DatasetError(f"{where} has the unknown key {key!r}. {did_you_mean(key, known)}")
        if key == "include":  # read with the project's files
            continue
        if key != "tolerance":
            values[key] = _paths(value, f"{where} {key}", [entry["name"] for entry in baseline.listing])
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


def _matches(paths: tuple[str, ...], place: str, *, below: bool) -> bool:
    return bool(paths) and bool(_pattern(paths, below).fullmatch(place))


@lru_cache(maxsize=256)
def _pattern(paths: tuple[str, ...], below: bool) -> re.Pattern[str]:
    """A file's place is its path and a colon, after which its parts follow as a result's do."""
    patterns = (re.escape(path).replace(":", r":\.?", 1).replace(r"\*", "[^:]*") for path in paths)
    return re.compile(f"(?:{'|'.join(patterns)})" + (r"(?:[.\[].*)?" if below else ""), re.DOTALL)


def _first_name(path: str) -> str:
    return re.split(r"[.\[]", path)[0]
