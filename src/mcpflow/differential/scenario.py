"""A scenario is a run of calls for one fresh server, with what the original did in each."""

from collections import deque
from collections.abc import Container, Iterator
from typing import Any

from attrs import Factory, frozen

from mcpflow.differential.contract import Contract, general
from mcpflow.differential.decode import SCRATCH
from mcpflow.portable.values import decoded
from mcpflow.wire.server import Setup
from mcpflow.wire.steps import Step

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
    files: dict[str, Any] = Factory(dict)
    """The contents of the files that the call changed. None stands for a deleted one."""
    file_sizes: tuple[int, ...] = ()
    """In bytes, of the files that have been written so far."""
    real_time: float = 0.0


@frozen(kw_only=True)
class Scenario:
    steps: tuple[Step, ...]
    setup: Setup = Factory(Setup)
    ignored_files: str = SCRATCH
    """A regular expression."""
    expected: tuple[Observation, ...] = ()
    contract: Contract = Factory(Contract)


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


def file_parts(seen: Observation, fresh: Container[str]) -> Iterator[Part]:
    for name, content in seen.files.items():
        yield from result_parts(f"{general(name, fresh)}:", content, fresh)
