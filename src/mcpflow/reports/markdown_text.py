"""Markdown in which users' and models' text stays text."""

import re
from collections.abc import Iterable, Sequence

from mcpflow.reports.terminal import one_line


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> list[str]:
    body = list(rows)
    return [*(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *body]), ""] if body else []


def code(text: str) -> str:
    """The text as a code span: escapes alone would not keep a service from linking addresses and @names."""
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    padding = " " if "`" in text or not text else ""
    return f"{fence}{padding}{one_line(text)}{padding}{fence}"


def cell(text: str) -> str:
    # A table is split into cells before code spans are read. Renderers disagree on a backslash before an escaped bar.
    return code(text).replace("\\|", "\\ |").replace("|", "\\|")
