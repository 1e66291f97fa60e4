"""Put newly generated cases into a file that may hold the user's own, and generated ones from earlier.

A case that is generated again keeps its id, its `skip` and its `xfail`. It is the same case if it has the same purpose
("limit is missing") or, from a model, the same calls. An id is never handed to another case.
"""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from attrs import evolve

from mcpflow.cases.format import case_to_json, reason_of
from mcpflow.cases.from_schema import purpose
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


def purposes_in(entries: Sequence[Entry], server: str, tool: str) -> set[str]:
    return {
        _identity(entry)
        for entry in entries
        if entry.get("generated") and subject(entry) in ((server, tool), ("", tool))
    }


def continued(new: Sequence[Case], earlier: Sequence[Entry]) -> list[Case]:
    """The new cases under the ids, and with the marks, that they have among the earlier entries."""
    waiting: dict[tuple[str, str], list[Entry]] = defaultdict(list)
    for entry in earlier:
        if entry.get("generated") and entry.get("id"):
            waiting[subject(entry)[1], _identity(entry)].append(entry)
    taken = {str(entry.get("id")) for entry in earlier}
    cases = []
    for case in new:
        alike, server = waiting[case.tool, _identity(case_to_json(case))], case.steps[-1].server
        if found := next((one for one in alike if not server or subject(one)[0] in ("", server)), None):
            alike.remove(found)
            marks: dict[str, Any] = {key: reason_of(found.get(key)) for key in ("skip", "xfail")}
            cases.append(evolve(case, id=str(found["id"]), **marks))
        else:
            cases.append(evolve(case, id=_free_id(case, taken)))
        taken.add(cases[-1].id)
    return cases


def merged(path: Path, new: Sequence[Case], is_replaced: Callable[[str, str], bool]) -> str | None:
    """The new text of the file, or None if it would hold no case. `is_replaced` takes a server and a tool.

    Cases run in order, so a tool's new cases stand where its earlier ones stood.
    """
    entries, holder = read_entries(path)
    by_tool: dict[tuple[str, str], list[Entry]] = defaultdict(list)
    for entry in map(case_to_json, new):
        by_tool[subject(entry)].append(entry)
    kept = []
    for entry in entries:
        is_old = entry.get("generated") and is_replaced(*subject(entry))
        kept += by_tool.pop(subject(entry), []) if is_old else [entry]
    kept += [entry for group in by_tool.values() for entry in group]
    document = kept if holder is None else holder | {"test_cases": kept}
    return json.dumps(document, indent=2, ensure_ascii=False) + "\n" if kept else None


def subject(entry: Entry) -> tuple[str, str]:
    """The server and the tool that an entry tests."""
    last = _steps(entry)[-1]
    return str(entry.get("server") or last.get("server") or ""), str(entry.get("toolName") or last.get("toolName"))


def _steps(entry: Entry) -> list[Entry]:
    listed = entry.get("steps")
    steps = [step for step in listed if isinstance(step, dict)] if isinstance(listed, list) else []
    return [*steps, entry] if "input" in entry or not steps else steps


def _identity(entry: Entry) -> str:
    if entry.get("generated") == "schema":
        return purpose(str(entry.get("description")))
    return json.dumps([(step.get("toolName"), step.get("input") or {}) for step in _steps(entry)], sort_keys=True)


def _free_id(case: Case, taken: set[str]) -> str:
    name = case.id
    if case.generated != "schema" and (stem := re.sub(r"\d+$", "", name)) != name:
        # After the highest, since a gap may be where another case once was.
        ends = (one.removeprefix(stem) for one in taken if one.startswith(stem))
        highest = max((int(end) for end in ends if end.isdecimal() and len(end) < 10), default=0)
        name = f"{stem}{max(highest + 1, int(name.removeprefix(stem)))}"
    while name in taken:  # the user has adopted the case that had this id
        name += "_"
    return name
