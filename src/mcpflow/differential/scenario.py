"""A scenario is a run of calls for one fresh server, with what the original did in each."""

from collections import defaultdict, deque
from collections.abc import Container, Iterator, Sequence
from typing import Any

from attrs import Factory, evolve, field, frozen

from mcpflow.differential.contract import Contract, general
from mcpflow.differential.decode import SCRATCH
from mcpflow.portable.values import decoded, leaves
from mcpflow.wire.requests import Sent
from mcpflow.wire.server import Setup
from mcpflow.wire.steps import Step

_MISTAKES = {"ArithmeticError", "AttributeError", "LookupError", "NameError", "StopIteration", "TypeError"}

Part = tuple[str, str, Any]
"""The path, the key and the value of a part of a result or of a file."""


@frozen(kw_only=True)
class Observation:
    """What one call did. The folder of the run is written `<project>`."""

    arguments: dict[str, Any] = Factory(dict)
    """As they were sent."""
    value: Any = None
    typed: bool = False
    """Whether the value came as structured content, and not as text that was read."""
    failure: str = ""
    """Why the call gave no usable result."""
    refused: bool = False
    """The failure was an error that the server reported, and not an exit, a hang or a broken result."""
    exception: tuple[str, ...] = ()
    """The name of what it raised, then those of its bases, as far as the server's log shows them."""
    on_purpose: bool = False
    """A `raise` made that exception."""
    questions: tuple[str, ...] = ()
    """The methods of the requests that it made of its client."""
    progress: tuple[tuple[Any, Any], ...] = ()
    files: dict[str, Any] = Factory(dict)
    """The contents of the files that the call changed. None stands for a deleted one."""
    requests: tuple[Sent, ...] = ()
    file_sizes: tuple[int, ...] = ()
    """In bytes, of the files that have been written so far."""
    real_time: float = 0.0
    seconds: float = field(default=0.0, eq=False)

    @property
    def writes(self) -> dict[str, list[dict[str, Any]]]:
        """By route."""
        found = defaultdict(list)
        for one in (one for one in self.requests if one.takes_effect):
            found[one.route].append({"request": f"{one.method} {one.url}", **one.content})
        return dict(found)

    @property
    def prompts(self) -> list[str]:
        return [one.content["text"] for one in self.requests if one.is_answered_prompt]

    @property
    def crashed(self) -> bool:
        """Whether it ended in one of the exceptions by which Python reports a mistake in the code."""
        return not self.on_purpose and not _MISTAKES.isdisjoint(self.exception)


@frozen(kw_only=True)
class Scenario:
    steps: tuple[Step, ...]
    setup: Setup = Factory(Setup)
    ignored_files: str = SCRATCH
    """A regular expression."""
    note: str = ""
    """How its setup differs from the project's own, such as "with other numbers in data/prices.json"."""
    expected: tuple[Observation, ...] = ()
    contract: Contract = Factory(Contract)

    def only(self, indices: Sequence[int]) -> "Scenario":
        """Some of the steps, with what is expected of them. That holds if those left out change nothing."""
        places = {old: new for new, old in enumerate(indices)}

        def moved(calls: frozenset[int]) -> frozenset[int]:
            return frozenset(places[call] for call in calls if call in places)

        clauses = tuple(
            one if one.calls is None else evolve(one, calls=moved(one.calls)) for one in self.contract.clauses
        )
        contract = evolve(self.contract, clauses=clauses, refusals=moved(self.contract.refusals), draws=())
        steps, expected = (tuple(items[index] for index in indices) for items in (self.steps, self.expected))
        return evolve(self, steps=steps, expected=expected, contract=contract)  # type: ignore[arg-type]


def result_parts(path: str, value: Any, fresh: Container[str]) -> Iterator[Part]:
    """Outermost first."""
    waiting = deque([(path, "", value)])
    while waiting:
        path, key, value = waiting.popleft()
        value = decoded(value)
        yield path, key, value
        if isinstance(value, dict):
            waiting += ((f"{path}.{general(name, fresh)}", name, item) for name, item in value.items())
        elif isinstance(value, list):
            waiting += ((f"{path}[]", key, item) for item in value)


def leaves_by_path(tool: str, seen: Observation, fresh: Container[str]) -> dict[str, list[Any]]:
    found = defaultdict(list)
    for path, _, part in result_parts(tool, seen.value, fresh):
        if not isinstance(part, dict | list) and part not in fresh:
            found[path].append(part)
    return dict(found)


def sizes(seen: Observation) -> dict[str, set[float]]:
    """By each measure, the sizes of the texts and files of a call. A tool may report one of them."""
    texts = [leaf for _, leaf in leaves([seen.value, list(seen.files.values())]) if isinstance(leaf, str)]
    return {
        "characters": {len(text) + end for text in texts for end in (0, 1)},  # a file's last line feed is not kept
        "bytes": {len(text.encode(errors="replace")) for text in texts},
        "words": {len(text.split()) for text in texts},
        "lines": {len(text.splitlines()) for text in texts},
        "file": set(seen.file_sizes),
        "file in KiB": {round(size / 1024, places) for size in seen.file_sizes for places in (1, 2)},
    }


def file_parts(seen: Observation, fresh: Container[str]) -> Iterator[Part]:
    """A route that is written to has a path as a file does, with a slash in front."""
    for name, content in (seen.files | seen.writes).items():
        yield from result_parts(f"{general(name, fresh)}:", content, fresh)
