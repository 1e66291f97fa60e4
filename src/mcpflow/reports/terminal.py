"""Keep users' and models' text from acting on a terminal."""

import re
from collections.abc import Sequence

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """The text with its control characters, other than tabs and line feeds, written as escapes."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode("ascii"), text)


def one_line(text: str) -> str:
    """As `printable`, with line breaks written as escapes too."""
    return printable(text).replace("\n", "\\n").replace("\u2028", "\\u2028").replace("\u2029", "\\u2029")


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """The lines of a table whose rows have equally many cells."""
    from rich.cells import cell_len, set_cell_size

    cells = [[one_line(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(set_cell_size, row, widths)).rstrip() for row in cells]


def fitted(text: str, width: int) -> str:
    """At most `width` cells. The middle goes, since names that start alike differ at their ends."""
    from rich.cells import cell_len, set_cell_size

    if cell_len(text) <= width:
        return text
    end = width // 2
    return f"{set_cell_size(text, width - end - 1).rstrip()}…{set_cell_size(text[::-1], end).rstrip()[::-1]}"
