"""`extra_body`: fields of the user's own for a request, which mcpflow passes on unread."""

import itertools
import math
from collections.abc import Iterator, Mapping
from typing import Any

from mcpflow.credentials import credentials_in, is_secret_name
from mcpflow.errors import ConfigError
from mcpflow.textfiles import MAX_NESTING
from mcpflow.variables import expand

MAX_VALUES = 100_000

_OURS = ("messages", "input", "tools", "stream", "n", "background")
# Prices, the cost cap and comparisons read these from the settings, so a request must not say otherwise.
_SETTINGS = {
    "model": "model_name",
    "temperature": "temperature",
    "reasoning_effort": "reasoning_effort",
    **dict.fromkeys(("max_tokens", "max_completion_tokens", "max_output_tokens", "max_new_tokens"), "max_tokens"),
}


def read_extra_body(body: object, key: str, *, from_file: bool) -> dict[str, Any] | None:
    """The mapping as JSON will carry it. None for an empty one."""
    if not isinstance(body, Mapping):
        raise ConfigError(f"{key} must hold `key: value` pairs, as in {{top_k: 20}}.")
    for name in body:
        if name in _OURS:
            raise ConfigError(f"{key} cannot hold {name!r}, which is for mcpflow to decide. Remove it.")
        if name in _SETTINGS:
            raise ConfigError(f"{key} cannot hold {name!r}. Give it as {_SETTINGS[name]}, beside extra_body.")
    seen = itertools.count(1)

    def plain(value: object, where: str, depth: int) -> Any:
        if next(seen) > MAX_VALUES or depth > MAX_NESTING:
            raise ConfigError(f"{key} has over {MAX_VALUES:,} values or {MAX_NESTING} levels. Make it smaller.")
        if isinstance(value, Mapping) and all(type(name) in (str, int) for name in value):  # as in logit_bias
            return {str(name): plain(item, f"{where}.{name}", depth + 1) for name, item in value.items()}
        if isinstance(value, list | tuple):
            return [plain(item, where, depth + 1) for item in value]
        if isinstance(value, str):
            return expand(value, where) if from_file else value
        if value is None or isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
            return value
        raise ConfigError(f"{where} has a key or a value that JSON cannot hold, such as a date. Put it in quotes.")

    return plain(body, key, 0) or None


def secrets_in(value: Any, name: str = "") -> Iterator[str]:
    """Some gateways take a key in the body."""
    if isinstance(value, dict):
        for inner, item in value.items():
            yield from secrets_in(item, inner)
    elif isinstance(value, list):
        for item in value:
            yield from secrets_in(item, name)
    elif isinstance(value, str):
        if is_secret_name(name) and not value.startswith(("<", "[")):  # not so an `eos_token`
            yield from (value, *credentials_in(value))
        elif value.startswith(("sk-", "http://", "https://")):
            yield from credentials_in(value)
