"""Put newly generated cases into a file that may hold the user's own, and generated ones for other tools."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from mcpflow.cases.format import case_to_json
from mcpflow.cases.records import Case
from mcpflow.errors import ConfigError
from mcpflow.textfiles import read_json

Entry = dict[str, Any]


def read_entries(path: Path) -> tuple[list[Entry], dict[str, Any] | None]:
    """The cases of a file just as they are written, and the object that holds them under `test_cases`, if any."""
    data = read_json(path) if path.is_file() and path.stat().st_size else []
    entries = data.get("test_cases", [data]) if isinstance(data, dict) else data
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise ConfigError(f"{path}: not a list of cases, so new ones cannot join it. Fix it, or move it away.")
    return entries, data if isinstance(data, dict) and "test_cases" in data else None


def merged(path: Path, new: Sequence[Case], is_replaced: Callable[[str, str], bool]) -> str | None:
    """The new text of the file, or None if it would hold no case. `is_replaced` takes a server and a tool."""
    entries, holder = read_entries(path)
    kept = [entry for entry in entries if not (entry.get("generated") and is_replaced(*_subject(entry)))]
    taken = {str(entry.get("id")) for entry in kept}
    for entry in map(case_to_json, new):
        while entry["id"] in taken:  # the user has adopted the case that had this id
            entry["id"] += "_"
        taken.add(entry["id"])
        kept.append(entry)
    document = kept if holder is None else holder | {"test_cases": kept}
    return json.dumps(document, indent=2, ensure_ascii=False) + "\n" if kept else None


def _subject(entry: Entry) -> tuple[str, str]:
    steps = entry.get("steps")
    last = steps[-1] if isinstance(steps, list) and steps and isinstance(steps[-1], dict) else {}
    return str(entry.get("server") or last.get("server") or ""), str(entry.get("toolName") or last.get("toolName"))
