"""What differs between two versions of a server."""

import os
from enum import StrEnum
from pathlib import Path
from typing import Any

from attrs import Factory, asdict, field, frozen

from mcpflow.results import strict_json
from mcpflow.results.outputs import retire_outputs

SCHEMA_VERSION = 1
FILES = {"json": "diff.json", "markdown": "diff.md", "junit": "diff_junit.xml", "html": "diff.html"}


class Level(StrEnum):
    BREAKING = "breaking"
    """A call that fitted the old listing no longer fits, or a promised output is gone."""
    BEHAVIOR = "behavior"
    """A result, a refusal or an effect differs."""
    ADDITIVE = "additive"
    DESCRIPTION = "description"

    @property
    def fails(self) -> bool:
        return self in (Level.BREAKING, Level.BEHAVIOR)


@frozen(kw_only=True)
class Change:
    level: Level
    tool: str
    message: str
    input: dict[str, Any] | None = None
    """The smallest that was found to show it."""
    old: Any = None
    new: Any = None
    steps: tuple[dict[str, Any], ...] = ()
    """The `tool` and the `input` of each call that it takes, the one that differs last."""


@frozen(kw_only=True)
class DiffReport:
    changes: tuple[Change, ...] = ()
    names: tuple[str, ...] = field(default=(), repr=False)
    """Of the tools that either version lists."""
    unexercised: dict[str, str] = Factory(dict)
    """Those whose work was not compared, each with the reason."""
    calls: int = 0
    """That were compared."""
    notes: tuple[str, ...] = ()

    @property
    def tools(self) -> int:
        return len(self.names)

    @property
    def exercised(self) -> int:
        return self.tools - len(self.unexercised)

    @property
    def ok(self) -> bool:
        """No change is `breaking` or one of `behavior`."""
        return not any(change.level.fails for change in self.changes)

    def to_json(self) -> str:
        document = {
            "schema_version": SCHEMA_VERSION,
            "changes": [asdict(change) for change in self.changes],
            "tools": self.tools,
            "exercised": self.exercised,
            "unexercised": self.unexercised,
            "calls": self.calls,
            "notes": self.notes,
        }
        return strict_json.dumps(document) + "\n"


def retire(folder: str | os.PathLike[str] | None) -> Path | None:
    """Move the reports in the folder, if there are any, to its archive."""
    return retire_outputs(folder, FILES.values())
