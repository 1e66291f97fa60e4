"""Show what a server wrote, without letting it command the CI service that reads our output."""

import re

_MAX_SHOWN_CHARS = 3000
_MAX_SHOWN_LINES = 40


def inert(line: str) -> str:
    """CI services obey a line that starts with `::`, and `##[` or `##vso[` anywhere in one."""
    return re.sub(r"##(?=(?:vso)?\[)", "## ", re.sub(r"^(\s*)(?=::)", r"\1| ", line))


def quoted(log: str) -> list[str]:
    return [inert(f"  | {line}") for line in log.strip().splitlines()]


def its_stderr(log: str) -> str:
    """The end of an error message about a server."""
    lines = quoted(log.strip()[-_MAX_SHOWN_CHARS:])[-_MAX_SHOWN_LINES:]
    return "\n".join(["\nIts stderr:", *lines]) if lines else ""
