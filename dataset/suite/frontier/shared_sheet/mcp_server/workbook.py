"""The sheets, kept in memory as lists of revisions, and the terms that all tools use.

Revisions. `history` gives a sheet's revisions, each a Revision; "now" is the last of them. They are never altered.
A tool that changes a sheet ends with `commit`, and returns what that returns, with any further keys that it names.
Every refusal is a ValueError, and changes nothing. A request's `base` is the revision that its user was looking at:
all its row numbers, addresses and formulas are as of that revision. A revision that does not exist is refused, and
so is a row number that `base` does not have.

Rows and cells. A sheet has the columns A to D, and up to MAX_ROWS rows, numbered from 1. A row keeps its id for
ever, wherever it stands, and also if it goes and comes back. A cell is a row's id and a column. Reading order is row
by row from the top, and from A to D in each. A cell is empty or has a text: a number, a label or a formula, as
`parse` describes.

Writes. Only edit_cells writes, and emptying a cell is a write too. A revision, with its writes, is *in force* unless
a revision in force undoes it. The write that *stands* in a cell is the latest one in force.

Formulas follow their rows. A formula's *links* are its references and its SUMs. What they *mean* is fixed by the text
that the writing revision stores: the rows that they name there (see `bind`). A SUM also comes to mean each row that
is created later between two rows that it means by then. Those two are the nearest rows above and below, in the
creating revision, that this revision did not create. It makes no difference whether that revision stays in force,
nor whether the write stood or its row was there at the time. A link never ceases to mean a row.
In every revision, each cell of its rows has the text of the write that stands then, with each link spelled from
those of the rows it means that the revision has (see `spell`). A cell in which no write stands is empty.

Disputes. The user of a request *knows* the revisions up to `base`, and the user's own later ones. A cell is
*disputed* if its text now differs from the text that it would have now if only the known revisions counted in
deciding what is in force and which write stands. An empty cell has the text "" for this.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

MAX_ROWS = 60
FIRST_ROWS = (1, 2, 3, 4, 5, 6, 7, 8)  # the row ids of revision 0
BROKEN = "#REF!"

Name = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]{0,39}$")]  # of a sheet or a user
RevisionNumber = Annotated[int, Field(ge=0)]
RowNumber = Annotated[int, Field(ge=1)]
Cell = tuple[int, str]  # a row's id, and a column

ADDRESS = re.compile(r"([A-D])([1-9][0-9]*)")
RANGE = re.compile(r"[A-D]([1-9][0-9]*):[A-D]([1-9][0-9]*)")
LINK = re.compile(r"(SUM\([^()]*\)|[A-D][0-9]+)")
NUMBER = re.compile(r"0|-?[1-9][0-9]{0,8}")
LABEL = re.compile(r"[a-z][a-z ]*")


@dataclass(frozen=True)
class Revision:
    user: str
    rows: tuple[int, ...]  # ids, from the top
    cells: dict[Cell, str]  # the text of each cell of these rows that is not empty
    written: frozenset[Cell]  # the cells that this revision wrote
    undoes: int | None  # the number of the revision that this one undoes


@dataclass(frozen=True)
class Link:
    column: str
    rows: frozenset[int]  # ids; a reference has exactly one
    summed: bool  # True for a SUM, False for a reference


SHEETS: dict[str, list[Revision]] = {}


def history(sheet: str, *needed: int) -> list[Revision]:
    """Return a sheet's revisions, by number. Raise ValueError if it lacks one of those needed.

    Every name is a sheet. It starts with revision 0, whose user is "", and which creates the empty FIRST_ROWS.
    """
    revisions = SHEETS.setdefault(sheet, [Revision("", FIRST_ROWS, {}, frozenset(), None)])
    if any(number >= len(revisions) for number in needed):
        raise ValueError("There is no such revision.")
    return revisions


def commit(
    sheet: str,
    user: str,
    rows: Sequence[int],
    cells: dict[Cell, str],
    written: Iterable[Cell] = (),
    undoes: int | None = None,
) -> dict:
    """Add a revision, unless it would have the rows of the last one in the same order, write nothing and undo nothing.

    Empty texts, and cells of other rows than these, are left out. Raise ValueError for more than MAX_ROWS rows.
    Either way, describe the revision that is then the last: {"revision": its number, "user", "undoes", "rows": its
    row ids from the top, "cells": {address: text}, "written": addresses in reading order}.
    """
    if len(rows) > MAX_ROWS:
        raise ValueError("The sheet is full.")
    revisions = history(sheet)
    kept = {cell: text for cell, text in cells.items() if text and cell[0] in rows}
    new = Revision(user, tuple(rows), kept, frozenset(written), undoes)
    if new.rows != revisions[-1].rows or new.written or undoes is not None:
        revisions.append(new)
    last = revisions[-1]
    return {
        "revision": len(revisions) - 1,
        "user": last.user,
        "undoes": last.undoes,
        "rows": list(last.rows),
        "cells": {address(cell, last.rows): last.cells[cell] for cell in reading_order(last.cells, last.rows)},
        "written": [address(cell, last.rows) for cell in reading_order(last.written, last.rows)],
    }


def row_ids(first: int, last: int, rows: Sequence[int]) -> Sequence[int]:
    """Return the ids of the rows numbered first to last. Raise ValueError unless 1 <= first <= last <= len(rows)."""
    if not 1 <= first <= last <= len(rows):
        raise ValueError("There are no such rows.")
    return rows[first - 1 : last]


def locate(text: str, rows: Sequence[int]) -> Cell:
    """Return the cell at an address such as "B12". Raise ValueError unless it is all an ADDRESS, within the rows."""
    match = ADDRESS.fullmatch(text)
    if not match:
        raise ValueError("That is not an address.")
    return row_ids(int(match[2]), int(match[2]), rows)[0], match[1]


def address(cell: Cell, rows: Sequence[int]) -> str:
    """Return the address of a cell of these rows."""
    return f"{cell[1]}{rows.index(cell[0]) + 1}"


def reading_order(cells: Iterable[Cell], rows: Sequence[int]) -> list[Cell]:
    """Sort cells of these rows into reading order."""
    return sorted(cells, key=lambda cell: (rows.index(cell[0]), cell[1]))


def bind(text: str, rows: Sequence[int]) -> list[str | Link]:
    """Split a cell's text into a Link for each reference and SUM, and the strings around them, among them any BROKEN.

    Raise ValueError for a row number beyond the rows, a range that runs upwards, or a SUM over several columns.
    """
    parts = LINK.split(text)
    for index in range(1, len(parts), 2):
        summed = parts[index].startswith("SUM")
        ranges = [one.split(":") for one in parts[index][4:-1].split(",")] if summed else [[parts[index]] * 2]
        columns = {locate(end, rows)[1] for ends in ranges for end in ends}
        if len(columns) > 1:
            raise ValueError("A SUM takes one column.")
        named = frozenset(row for top, bottom in ranges for row in row_ids(int(top[1:]), int(bottom[1:]), rows))
        parts[index] = Link(columns.pop(), named, summed)
    return parts


def spell(parts: Iterable[str | Link], rows: Sequence[int]) -> str:
    """Join such parts as `bind` gives into a text, in which each link names those of its rows that are among these.

    A SUM has the fewest ranges that name exactly those, from the top: "SUM(B2:B4,B7:B7)". A link with none of its
    rows, be it a reference or a whole SUM, is spelled BROKEN.
    """
    text = ""
    for part in parts:
        if isinstance(part, str):
            text += part
            continue
        numbers = [number for number, row in enumerate(rows, 1) if row in part.rows]
        tops = [number for number in numbers if number - 1 not in numbers]
        bottoms = [number for number in numbers if number + 1 not in numbers]
        ranges = [f"{part.column}{top}:{part.column}{bottom}" for top, bottom in zip(tops, bottoms, strict=True)]
        if not numbers:
            text += BROKEN
        else:
            text += f"SUM({','.join(ranges)})" if part.summed else f"{part.column}{numbers[0]}"
    return text


def parse(text: str, rows: Sequence[int]) -> int | str | Link | tuple | None:
    """Return None for "", an int for a NUMBER, the text for a LABEL, and a tree for a formula: "=" and an expression.

    An expression has no spaces. It is operands joined by + - * and /, of which * and / bind tighter, and equals
    group from the left. An operand is a NUMBER without a sign, a reference (B2), a SUM of one or more ranges
    (SUM(B2:B4,B7:B7)), BROKEN, IF(x,y,z), IFERROR(x,y) or (x), where x, y and z are expressions.
    A tree is an int, a Link, or a tuple: (BROKEN,), ("IF", x, y, z), ("IFERROR", x, y), or one such as ("+", x, y).
    Raise ValueError for any other text, and for what `bind` refuses.
    """
    if not text or LABEL.fullmatch(text):
        return text or None
    if NUMBER.fullmatch(text):
        return int(text)
    tokens = []
    for part in bind(text, rows):
        tokens += re.findall(r"(?s)#REF!|IFERROR|IF|[0-9]+|.", part) if isinstance(part, str) else [part]
    tokens.append(None)

    def take(*expected):
        if tokens[0] not in expected:
            raise ValueError("That is not a number, a label or a formula.")
        return tokens.pop(0)

    def expression(levels=(("+", "-"), ("*", "/"))):
        if not levels:
            return operand()
        tree = expression(levels[1:])
        while tokens[0] in levels[0]:
            tree = (tokens.pop(0), tree, expression(levels[1:]))
        return tree

    def operand():
        if isinstance(tokens[0], Link):
            return tokens.pop(0)
        if NUMBER.fullmatch(tokens[0] or ""):
            return int(tokens.pop(0))
        name = "" if tokens[0] == "(" else take(BROKEN, "IF", "IFERROR")
        if name == BROKEN:
            return (BROKEN,)
        arguments = []
        for mark in {"": "(", "IFERROR": "(,", "IF": "(,,"}[name]:
            take(mark)
            arguments.append(expression())
        take(")")
        return (name, *arguments) if name else arguments[0]

    take("=")
    tree = expression()
    take(None)
    return tree
