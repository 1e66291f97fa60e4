"""Expand `${NAME}`, `${env:NAME}` and `${NAME:-default}` in the settings that users write."""

import os
import re
from collections.abc import Callable, Mapping

from mcpflow.errors import ConfigError

_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^{}]*))?\}|\$\{(?:/|input:[^{}]+)\}")


def expand(
    text: str, where: str, note: Callable[[str, str], None] | None = None, given: Mapping[str, str] | None = None
) -> str:
    """`where` names the setting in a message. `note` is told the name and the value of each environment variable.

    `given` has the values of further variables, by their whole spelling, such as `${userHome}`.
    """

    def value_of(match: re.Match[str]) -> str:
        if given and match[0] in given:
            return given[match[0]]
        name, default = match.groups()
        if name is None:
            return match[0]
        value = os.environ.get(name) if default is None else os.environ.get(name) or default
        if value is None:
            raise ConfigError(f"{where} uses {match[0]}, which is not set. Set that environment variable.")
        if note:
            note(name, value)
        return value

    return _VARIABLE.sub(value_of, text)
