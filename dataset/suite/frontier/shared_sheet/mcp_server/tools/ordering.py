"""Moving and sorting rows. The terms are those of the workbook module.

Neither tool tears a range. Each single RANGE in the text of any cell now names some rows, and afterwards those rows
still stand together, in whatever order, with no other row between them.
"""

from functools import cmp_to_key
from itertools import combinations
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from workbook import LABEL, NUMBER, RANGE, Name, RevisionNumber, RowNumber, bind, commit, history, row_ids, spell


class SortKey(BaseModel):
    column: Literal["A", "B", "C", "D"]
    descending: bool = False


def move_rows(
    sheet: Name, user: Name, base: RevisionNumber, first: RowNumber, last: RowNumber, before: RowNumber
) -> dict:
    """Move the rows `first` to `last` towards the gap above the row `before`, taking along whatever has to go too.

    `before` may also be the number after the last row. Refuse a `first` that is greater than `last`. The *passed*
    rows are those of `base` between the moved rows and that gap: none, if it touches them or lies among them.
    Afterwards each moved row that is there now is on the other side of each passed row that is there now than it was
    in `base`, and no range is torn. Any row of the sheet may shift for this. Refuse if no order of the rows does it.
    Of those that do, take the one in which the fewest pairs of rows are the other way round than now. Of equals, take
    the one that, at the first place from the top where they differ, has the row that is now higher.
    """
    revisions = history(sheet, base)
    seen, now = revisions[base], revisions[-1]
    moved = row_ids(first, last, seen.rows)
    if before > len(seen.rows) + 1:
        raise ValueError("There is no such place.")
    up, down = seen.rows[before - 1 : first - 1], seen.rows[last : before - 1]
    upper, lower = (moved, up) if up else (down, moved)
    spans = {
        frozenset(row_ids(int(top), int(bottom), now.rows))
        for text in now.cells.values()
        for top, bottom in RANGE.findall(text)
    }

    def chain(start, inner):
        found = [start]
        for span in found:
            found += [other for other in inner if other not in found and other & span and other - span]
        return found

    def side(block, otherwise):
        rises, sinks = any(row in upper for row in block), any(row in lower for row in block)
        return sinks - rises if rises or sinks else otherwise

    def merit(order):
        places = [now.rows.index(row) for row in order]
        return sum(a > b for a, b in combinations(places, 2)), places

    def arrange(rows):
        if side(rows, None) != 0:
            return list(rows)
        inner = [span for span in spans if span < set(rows)]
        blocks = {}
        for row in rows:
            blocks.setdefault(frozenset().union(*chain({row}, inner)), []).append(row)
        if len(blocks) > 1:
            # Blocks that share no range go in any order. Those that may go either way part at one cut.
            parts = list(enumerate(map(arrange, blocks.values())))
            options = [
                [block for _, block in sorted(parts, key=lambda one, cut=cut: side(one[1], -1 if one[0] < cut else 1))]
                for cut in range(len(parts))
            ]
        else:
            # Ranges that overlap each other fix the order of their pieces, but for its direction.
            frame = chain(max(inner, key=len), inner)
            pieces = {}
            for row in rows:
                pieces.setdefault(tuple(map({row}.issubset, frame)), []).append(row)
            parts = [arrange(piece) for piece in pieces.values()]
            options = [parts, parts[::-1]]
        orders = [[row for block in option for row in block] for option in options]
        orders = [order for order in orders if not any(a in lower and b in upper for a, b in combinations(order, 2))]
        if not orders:
            raise ValueError("The move would tear a range.")
        return min(orders, key=merit)

    rows = arrange(now.rows)
    return commit(sheet, user, rows, {cell: spell(bind(text, now.rows), rows) for cell, text in now.cells.items()})


def sort_rows(
    sheet: Name,
    user: Name,
    base: RevisionNumber,
    first: RowNumber,
    last: RowNumber,
    keys: Annotated[list[SortKey], Field(min_length=1, max_length=3)],
) -> dict:
    """Sort a stretch of rows by the texts that they have now, as far as that can be done without tearing a range.

    Refuse a `first` that is greater than `last`. Of the rows `first` to `last`, take those that are there now: the
    stretch runs from the one that is now highest to the one that is now lowest, with all rows between them. If there
    is none, nothing changes. Every row outside the stretch keeps its place.

    Under one key, numbers come first, from the least, and then labels, by code points; `descending` reverses all of
    this. Formulas and empty cells come after both in either direction, and all tie. One row *precedes* another if it
    comes first under the first key under which they do not tie.
    Of the orders that tear no range, take the best. Of two, find the first place from the top at which the row of one
    precedes the row of the other: that one is better. Only if there is no such place, the better is the one that, at
    the first place where they differ at all, has the row that is now higher.
    """
    revisions = history(sheet, base)
    now = revisions[-1]
    chosen = row_ids(first, last, revisions[base].rows)
    places = [place for place, row in enumerate(now.rows) if row in chosen]
    if not places:
        return commit(sheet, user, now.rows, now.cells)
    stretch = range(places[0], places[-1] + 1)

    # The places just outside the stretch stand for all rows beyond it. The upper one ranks before the lower.
    top, bottom = stretch.start - 1, stretch.stop
    ranks = {place: [place == bottom] for place in range(top, bottom + 1)}
    for key in keys:
        texts = {place: now.cells.get((now.rows[place], key.column), "") for place in stretch}
        scale = sorted(filter(NUMBER.fullmatch, texts.values()), key=int) + sorted(
            filter(LABEL.fullmatch, texts.values())
        )
        if key.descending:
            scale.reverse()
        for place, text in texts.items():
            ranks[place].append([*scale, text].index(text))
    spans = {frozenset([top, *stretch]), frozenset([*stretch, bottom])}
    for text in now.cells.values():
        spans |= {frozenset(range(int(a) - 1, int(b))).intersection(ranks) for a, b in RANGE.findall(text)}

    def merit(order):
        return [ranks[place] for place in order], order

    def chain(start, inner):
        found = [start]
        for span in found:
            found += [other for other in inner if other not in found and other & span and other - span]
        return found

    def arrange(group):
        if len(group) == 1:
            return group
        inner = [span for span in spans if span < set(group)]
        blocks = {}
        for place in group:
            blocks.setdefault(frozenset().union(*chain({place}, inner)), []).append(place)
        if len(blocks) > 1:
            # Blocks that share no range go in any order: one goes first if the two read better that way.
            ahead = cmp_to_key(lambda a, b: -(merit(a + b) < merit(b + a)))
            return [place for block in sorted(map(arrange, blocks.values()), key=ahead) for place in block]
        # Ranges that overlap each other fix the order of their pieces, but for its direction.
        frame = chain(max(inner, key=len), inner)
        pieces = {}
        for place in group:
            pieces.setdefault(tuple(map({place}.issubset, frame)), []).append(place)
        parts = [arrange(piece) for piece in pieces.values()]
        return min(([place for part in option for place in part] for option in (parts, parts[::-1])), key=merit)

    rows = list(now.rows)
    rows[stretch.start : stretch.stop] = [now.rows[place] for place in arrange(list(ranks)) if place in stretch]
    return commit(sheet, user, rows, {cell: spell(bind(text, now.rows), rows) for cell, text in now.cells.items()})
