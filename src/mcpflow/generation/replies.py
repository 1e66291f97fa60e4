"""Read replies that were made elsewhere: JSON Lines of `dataset`, `reply`, and `tool` or `task`."""

import difflib
import itertools
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import cattrs
from attrs import frozen

from mcpflow.errors import ConfigError
from mcpflow.results import documents
from mcpflow.results.records import TOOLS_GENERATION, Origin, Run
from mcpflow.textfiles import did_you_mean, loads, parse_json, read_json_text

MAX_REPLIES_BYTES = 256 * 2**20

_EXAMPLE = '{"dataset": "example", "tool": "add", "reply": "def add(a, b): ..."}'
_KNOWN = ("dataset", "tool", "reply", "workflow", "sample", "mcpflow")


@frozen
class SavedReply:
    dataset: str
    tool: str
    """The problem. It may be "" in a task that has one for each workflow."""
    reply: str
    workflow: str | None
    sample: int | None
    extra: dict[str, Any]
    """The line's further keys."""
    line: int
    origin: Origin | None = None
    """For a line that mcpflow wrote."""
    task: str = TOOLS_GENERATION

    @property
    def run(self) -> tuple[str, str, str]:
        """The model, the prompt and the task."""
        return self.model, self.origin.prompt if self.origin else "default", self.task

    @property
    def model(self) -> str:
        return str(self.extra.get("model") or "").strip()


def read_replies(
    path: Path, tasks: Collection[str] = (TOOLS_GENERATION,), implied: str = TOOLS_GENERATION
) -> tuple[SavedReply, ...]:
    """`tasks` are those that exist, and `implied` is that of a line which names neither a task nor a tool."""
    text = read_json_text(path, limit=MAX_REPLIES_BYTES)
    replies: list[SavedReply] = []
    numbered: dict[tuple[object, ...], int] = {}
    # Not splitlines(): JSON text may hold U+2028 and its like unescaped.
    for number, line in enumerate(text.split("\n"), start=1):
        line = line.lstrip("\ufeff").strip()  # files that were joined may each bring a byte order mark
        if not line:
            continue
        where = f"{path}, line {number}"
        if not replies and (line.startswith("[") or line == "{") and _is_json(text):
            raise ConfigError(f"{path}: one JSON document, not JSON Lines. Write one object a line, as in {_EXAMPLE}")
        reply = _reply(parse_json(line, where), where, number, tasks, implied)
        if reply.sample is not None:
            first = numbered.setdefault((reply.run, reply.dataset, reply.workflow, reply.tool, reply.sample), number)
            if first != number:
                raise ConfigError(
                    f"{where}: sample {reply.sample} of {reply.tool or reply.task!r} is on line {first} already. "
                    "Remove one, or give it another `sample`."
                )
        replies.append(reply)
    if not replies:
        raise ConfigError(f"{path}: holds no replies. Write one object a line, as in {_EXAMPLE}")
    return tuple(replies)


def replies_of(runs: Sequence[Run]) -> list[list[SavedReply]]:
    """For each run, numbered as the lines of the folder's `replies.jsonl` are."""
    numbers = itertools.count(1)
    return [
        [_reply(line, run.model, next(numbers), [run.task], run.task) for line in documents.replies(run)]
        for run in runs
    ]


def _is_json(text: str) -> bool:
    try:
        return isinstance(loads(text), list | dict)
    except ValueError:
        return False


def _reply(record: Any, where: str, line: int, tasks: Collection[str], implied: str) -> SavedReply:
    if not isinstance(record, dict):
        raise ConfigError(f"{where}: not a JSON object. Write each line as in {_EXAMPLE}")
    task = _task(record, where, tasks, implied)
    has_tool = task == TOOLS_GENERATION or record.get("tool") not in (None, "")
    for key in ("dataset", "tool", "reply") if has_tool else ("dataset", "reply"):
        if key not in record:
            found = ", ".join(map(repr, list(record)[:10])) or "no keys"
            raise ConfigError(f"{where}: the key {key!r} is missing (the line has {found}). Write it as in {_EXAMPLE}")
    if not isinstance(record["reply"], str):
        raise ConfigError(f'{where}: `reply` must be text. Write "" for a model that gave an empty reply.')
    workflow, sample = record.get("workflow"), record.get("sample")
    if isinstance(sample, float) and sample.is_integer():  # pandas writes 1.0 in a column that has gaps
        sample = int(sample)
    if sample is not None and (type(sample) is not int or sample < 0):
        raise ConfigError(f"{where}: `sample` must be a whole number from 0 up, without quotes. Fix it, or remove it.")
    return SavedReply(
        dataset=_name(record, "dataset", where),
        tool=_name(record, "tool", where) if has_tool else "",
        reply=record["reply"],
        workflow=None if workflow in (None, "") else _name(record, "workflow", where),
        sample=sample,
        extra={key: value for key, value in record.items() if key not in _KNOWN and (key, value) != ("task", task)},
        line=line,
        origin=_origin(record.get("mcpflow"), where),
        task=task,
    )


def _task(record: dict[str, Any], where: str, tasks: Collection[str], implied: str) -> str:
    name, has_tool = record.get("task"), record.get("tool") not in (None, "")
    if name in (None, ""):
        return TOOLS_GENERATION if has_tool else implied
    if isinstance(name, str) and name.strip() in tasks:
        return name.strip()
    # A line for a tool may have any further keys, and so a `task` of the user's own, such as "HumanEval/3".
    if has_tool and not difflib.get_close_matches(str(name), tasks):
        return TOOLS_GENERATION
    raise ConfigError(f"{where}: there is no task {name!r}. {did_you_mean(name, tasks)}")


def _origin(value: Any, where: str) -> Origin | None:
    try:
        return None if value is None else documents.converter.structure({**value}, Origin)
    except (cattrs.BaseValidationError, TypeError):
        raise ConfigError(f"{where}: `mcpflow` is not as a run wrote it. Remove that key from the line.") from None


def _name(record: dict[str, Any], key: str, where: str) -> str:
    name = record[key]
    if not isinstance(name, str) or not name.strip():
        raise ConfigError(f"{where}: `{key}` must be a name in double quotes. Write the line as in {_EXAMPLE}")
    return name.strip()
