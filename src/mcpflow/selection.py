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
