"""What one version of a server lists and does, as a file that can live in git."""

import json
import os
from pathlib import Path
from typing import Any

from attrs import Factory, field, frozen

from mcpflow.cases.versions.settling import Settled
from mcpflow.differential.contract import Matcher
from mcpflow.errors import ConfigError
from mcpflow.portable.links import Link
from mcpflow.textfiles import read_json, typed, write_atomically
from mcpflow.wire.steps import Step

SCHEMA_VERSION = 1
MAX_FILE_BYTES = 128 * 2**20
_MARK = "mcpflow_snapshot"


@frozen(kw_only=True)
class Snapshot:
    listing: tuple[dict[str, Any], ...] = field(repr=False)
    """The tools, as on the wire."""
    chosen: tuple[str, ...] = ()
    """The patterns of the tools that it covers. With none, all."""
    unexercised: dict[str, str] = Factory(dict)
    """The tools whose work no call reached, each with the reason."""
    fixture: dict[str, str] | None = None
    """A digest of each of its files."""
    scenarios: tuple[Settled, ...] = field(default=(), repr=False)
    notes: tuple[str, ...] = field(default=(), eq=False)
    """About the run that made it. They are not saved."""

    @property
    def tools(self) -> int:
        return len(self.listing)

    @property
    def exercised(self) -> int:
        return self.tools - len(self.unexercised)

    def to_json(self) -> str:
        document = {
            "schema_version": SCHEMA_VERSION,
            _MARK: True,
            "tools": self.tools,
            "exercised": self.exercised,
            "unexercised": self.unexercised,
            "chosen": self.chosen,
            "fixture": self.fixture,
            "listing": self.listing,
            "scenarios": [_scenario_to_json(one) for one in self.scenarios],
        }
        return json.dumps(document, indent=1, ensure_ascii=False) + "\n"

    def save(self, path: str | os.PathLike[str]) -> Path:
        file = check_replaceable(path)
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(file, self.to_json().encode(errors="backslashreplace"))
        except OSError as problem:
            raise ConfigError(f"{file}: cannot be written ({problem.strerror}). Choose another place.") from None
        return file


def check_replaceable(path: str | os.PathLike[str]) -> Path:
    file = Path(path).expanduser()
    file = file / "snapshot.json" if file.is_dir() else file
    if file.is_file() and file.stat().st_size and not is_snapshot(file):
        raise ConfigError(f"{file}: exists, and is no snapshot. Choose another --output.")
    return file


def is_snapshot(path: Path) -> bool:
    """Also if it is damaged, so that it is then not taken for a server's configuration."""
    try:
        with path.open("rb") as file:
            return _MARK.encode() in file.read(MAX_FILE_BYTES).replace(b"\0", b"")
    except OSError:
        return False


def load_snapshot(path: Path) -> Snapshot:
    again = "Restore it, or make it again with `mcpflow snapshot`."
    try:
        document = read_json(path, limit=MAX_FILE_BYTES)
    except ConfigError as problem:
        raise ConfigError(f"{problem}\nThe snapshot is damaged. {again}") from None
    where = "its top"
    try:
        if typed(document["schema_version"], int) > SCHEMA_VERSION:
            raise ConfigError(f"{path}: has schema_version {document['schema_version']}. Upgrade mcpflow.")
        listing = tuple(typed(document["listing"], list))
        names = {typed(tool["name"], str) for tool in listing if typed(tool.get("inputSchema", {}), dict) is not None}
        scenarios = []
        for number, entry in enumerate(typed(document["scenarios"], list)):
            where = f"scenarios[{number}]"
            scenarios.append(_scenario(entry))
        where = "its top"
        return Snapshot(
            listing=listing,
            chosen=tuple(typed(one, str) for one in typed(document["chosen"], list)),
            unexercised={name: typed(why, str) for name, why in document["unexercised"].items() if name in names},
            fixture=None if document["fixture"] is None else typed(document["fixture"], dict),
            scenarios=tuple(scenarios),
        )
    except (KeyError, TypeError, ValueError, AttributeError) as problem:
        cause = f"{problem} is missing" if isinstance(problem, KeyError) else problem
        raise ConfigError(f"{path}: the snapshot is damaged at {where} ({cause}). {again}") from None


def _scenario_to_json(scenario: Settled) -> dict[str, Any]:
    steps = []
    for step, expected, varies in zip(scenario.steps, scenario.expected, scenario.varies, strict=True):
        further = {"gives": step.gives, "changes_state": step.changes_state, "own_case": step.origin == "case"}
        further |= {"varies": dict(sorted(varies.items()))}
        steps.append(
            {
                "tool": step.tool,
                "input": step.arguments,
                "expected": expected,
                **{key: value for key, value in further.items() if value},
            }
        )
    return {"tool": scenario.tool, **({"in_memory": True} if scenario.in_memory else {}), "steps": steps}


def _scenario(entry: Any) -> Settled:
    written = typed(entry["steps"], list)
    steps = (
        Step(
            tool=typed(one["tool"], str),
            arguments=typed(one["input"], dict),
            gives=tuple(
                Link(
                    value=typed(link["value"], str, int),
                    trail=typed(link["trail"], list),
                    position=typed(link["position"], int),
                )
                for link in one.get("gives", ())
            ),
            origin="case" if one.get("own_case") else "generated",
            changes_state=bool(one.get("changes_state")),
        )
        for one in written
    )
    return Settled(
        tool=typed(entry["tool"], str),
        steps=tuple(steps),
        in_memory=bool(entry.get("in_memory")),
        expected=tuple(typed(one["expected"], dict) for one in written),
        varies=tuple({path: Matcher(name) for path, name in one.get("varies", {}).items()} for one in written),
    )
