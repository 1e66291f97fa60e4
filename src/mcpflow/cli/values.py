"""Flags that several commands read alike."""

from collections.abc import Sequence
from typing import Any

from mcpflow.cases.values import ABSENT, parsed
from mcpflow.errors import ConfigError


def pairs(items: Sequence[str], flag: str) -> dict[str, str]:
    split = [item.partition("=") for item in items]
    for name, equals, _ in split:
        if not name or not equals:
            raise ConfigError(f"{flag} must be written NAME=TEXT, with an equals sign.")
    return {name: text for name, _, text in split}


def given_values(items: Sequence[str]) -> dict[str, Any]:
    """Each as JSON where it is JSON."""
    return {name: text if parsed(text) is ABSENT else parsed(text) for name, text in pairs(items, "--value").items()}


def check_rate(rate: float | None) -> None:
    if rate is not None and not 0 <= rate <= 1:
        raise ConfigError("--min-exercised must be a share from 0 to 1, such as 0.7.")


def too_few(exercised: int, tools: int, rate: float | None) -> bool:
    """Says so, if they are."""
    if short := rate is not None and exercised < rate * tools - 1e-9:
        print(f"Exercised {exercised} of {tools} tools, which is under --min-exercised {rate:g}.")
    return short
