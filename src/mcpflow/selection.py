"""Choose tools or cases by name, or by a pattern such as `git_*`."""

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from mcpflow.errors import ConfigError
from mcpflow.textfiles import did_you_mean


def is_covered(name: str, patterns: Sequence[str]) -> bool:
    """With no pattern, all are."""
    return not patterns or is_chosen(name, patterns)


def is_chosen(name: str, patterns: Iterable[str]) -> bool:
    return any(name == pattern or fnmatchcase(name, pattern) for pattern in patterns)


def matching(names: Iterable[str], patterns: Sequence[str], what: str) -> set[str]:
    """The names that the patterns choose; all of them with no pattern. A pattern that matches nothing is refused."""
    available = set(names)
    chosen = set() if patterns else available
    for pattern in patterns:
        found = {pattern} & available or {name for name in available if is_chosen(name, [pattern])}
        if not found:
            raise ConfigError(f"There is no {what} {pattern!r}. {did_you_mean(pattern, available)}")
        chosen |= found
    return chosen


def check_values(keys: Iterable[str], parameters: Sequence[tuple[str, str]]) -> None:
    """A misspelt name would leave a tool working on a guess, where the user meant to point it at a scratch folder.

    `parameters` pairs each tool with each of its own. A key is `name` or `tool.name`.
    """
    plain = {name for _, name in parameters}
    for key in set(keys) - plain - {f"{tool}.{name}" for tool, name in parameters}:
        raise ConfigError(f"A value is given for {key!r}, but no tool has that parameter. {did_you_mean(key, plain)}")
