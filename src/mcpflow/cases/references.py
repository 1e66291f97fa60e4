"""`${step.path}`: how a later step of a case uses the result of an earlier one."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from mcpflow.cases.protocol import Response
from mcpflow.cases.values import ABSENT, at_path, leaves
from mcpflow.servers.targets import FIXTURE
from mcpflow.wire.call import as_text

_REFERENCE = re.compile(r"\$(\$?)\{([\w-]+)(?:\.([^{}]+))?\}")


class MissingValueError(LookupError):
    """An earlier result lacks what a reference asks of it."""

    def __init__(self, reference: str, result: Any) -> None:
        super().__init__(reference)
        self.reference = reference
        self.result = result


def steps_named(value: Any) -> Iterator[str]:
    """The steps that a value refers to."""
    for leaf in leaves(value):
        if isinstance(leaf, str):
            yield from (match[2] for match in _REFERENCE.finditer(leaf) if not match[1] and match[0] != FIXTURE)


def fill(value: Any, earlier: Mapping[str, Response]) -> Any:
    """The value with its references replaced. A string that is one reference takes the type of what it names."""
    if isinstance(value, dict):
        return {key: fill(item, earlier) for key, item in value.items()}
    if isinstance(value, list):
        return [fill(item, earlier) for item in value]
    if not isinstance(value, str):
        return value
    if whole := _REFERENCE.fullmatch(value):
        return _look_up(whole, earlier)
    return _REFERENCE.sub(lambda match: as_text(_look_up(match, earlier)), value)


def _look_up(match: re.Match[str], earlier: Mapping[str, Response]) -> Any:
    escaped, step, path = match.groups()
    if escaped:
        return match[0][1:]
    if match[0] == FIXTURE and step not in earlier:
        return FIXTURE
    if path is None:
        return earlier[step].value
    for reading in earlier[step].readings:
        if (found := at_path(reading, path)) is not ABSENT:
            return found
    raise MissingValueError(match[0], earlier[step].value)
