"""Writing cells, inserting and deleting rows, and undoing. The terms are those of the workbook module."""

from dataclasses import replace
from itertools import combinations, groupby
from typing import Annotated

from pydantic import Field

from workbook import (
    BROKEN,
    Link,
    Name,
    RevisionNumber,
    RowNumber,
    bind,
    commit,
    history,
    locate,
    parse,
    reading_order,
    row_ids,
    spell,
)

Text = Annotated[str, Field(max_length=200)]


def edit_cells(sheet: Name, user: Name, base: RevisionNumber, edits: dict[str, Text]) -> dict:
    """Write texts, given as {address: text}, into cells; "" empties one. Add the key "outcomes": {that address: outcome}.

    Refuse the whole request if `locate` refuses an address or `parse` a text. An edit's *carried* text is the text
    that would be spelled for it now if revision `base` had written it. Its outcome is the first that applies:
    "gone": its row is not there now.
    "same": the cell has the carried text already.
    "disputed": the cell is disputed.
    "broken": the carried text has BROKEN in place of one of the given text's links.
    "applied" or "circular", as follows. Only applied edits are written, with their carried texts.

    A cell is *on a loop* if the links in the cells' texts lead from it back to it, in whichever branches of formulas
    they are. Nobody is to be surprised by a loop: afterwards a cell may be on one only if that cell is on one now, or
    would be on one in revision `base` with all the given edits made. Of the sets of the remaining edits that could be
    applied together under this rule, apply the best. Of two sets, the better has the first edit that only one of them
    has, in the reading order of `base`. The remaining edits outside the best set are "circular".
    """
    revisions = history(sheet, base)
    seen, now = revisions[base], revisions[-1]
    given = {}
    for where, text in edits.items():
        parse(text, seen.rows)
        given[locate(where, seen.rows)] = text

    def carried(text, number):
        parts = bind(text, revisions[number].rows)
        old = set()
        for later, revision in enumerate(revisions):
            runs = [set(run) if new else list(run) for new, run in groupby(revision.rows, lambda row: row not in old)]
            for above, run, below in zip(runs, runs[1:], runs[2:], strict=False):
                for index, part in enumerate(parts):
                    if later > number and isinstance(run, set) and isinstance(part, Link):
                        if {above[-1], below[0]} <= part.rows:
                            parts[index] = replace(part, rows=part.rows | run)
            old.update(revision.rows)
        return spell(parts, now.rows)

    undone, expected = set(), {}
    for number, revision in reversed(list(enumerate(revisions))):
        if number not in undone and (number <= base or revision.user == user):
            undone.add(revision.undoes)
            for cell in revision.written - expected.keys():
                expected[cell] = revision.cells.get(cell, ""), number

    outcomes, wanted = {}, {}
    for cell in reading_order(given, seen.rows):
        text, held = carried(given[cell], base), now.cells.get(cell, "")
        if cell[0] not in now.rows:
            outcomes[cell] = "gone"
        elif text == held:
            outcomes[cell] = "same"
        elif held != (carried(*expected[cell]) if cell in expected else ""):
            outcomes[cell] = "disputed"
        elif text.count(BROKEN) > given[cell].count(BROKEN):
            outcomes[cell] = "broken"
        else:
            wanted[cell] = text

    def graph(cells, rows):
        return {
            cell: {(row, part.column) for part in bind(text, rows) if isinstance(part, Link) for row in part.rows}
            for cell, text in cells.items()
        }

    def on_loops(links):
        found = set()
        for cell in links:
            reached, edge = set(), links[cell]
            while edge:
                reached |= edge
                edge = {target for source in edge for target in links.get(source, ())} - reached
            found |= reached & {cell}
        return found

    before, after = graph(dict.fromkeys(wanted, "") | now.cells, now.rows), graph(wanted, now.rows)
    allowed = on_loops(before) | on_loops(graph(seen.cells | given, seen.rows))
    at_risk = on_loops({cell: targets | after.get(cell, set()) for cell, targets in before.items()})
    choices = {cell: [targets, after.get(cell, targets)] for cell, targets in before.items()}

    def possible():
        # Peel off cells that can lead only to peeled ones, and allowed cells that can also lead to each other.
        left = set(at_risk)
        while True:
            layer = {cell for cell in left if cell in allowed or any(not one & left for one in choices[cell])}
            while stuck := {cell for cell in layer if all(one & (left - layer) for one in choices[cell])}:
                layer -= stuck
            if not layer:
                return not left
            left -= layer

    applied = {}
    for cell, text in wanted.items():
        choices[cell] = [after[cell]]
        if possible():
            outcomes[cell], applied[cell] = "applied", text
        else:
            outcomes[cell], choices[cell] = "circular", [before[cell]]
    result = commit(sheet, user, now.rows, now.cells | applied, applied)
    return {**result, "outcomes": {where: outcomes[locate(where, seen.rows)] for where in edits}}


def splice_rows(
    sheet: Name,
    user: Name,
    base: RevisionNumber,
    delete: Annotated[list[RowNumber], Field(max_length=10)],
    insert: Annotated[list[RowNumber], Field(max_length=40)],
) -> dict:
    """Delete and create rows in one revision. Add the key "spared": the ids of the named rows that stay, from the top.

    `delete` *names* rows; repeats count once. Of the named rows that are there now, delete as many as can be deleted
    together under these two rules. Of equally large sets, take the one with the topmost row, in `base`, that only one
    of them has.
    - No row with a disputed cell is deleted.
    - In the rows that stay, a link that is not BROKEN now becomes so only if the user could foresee it. That is when
      its cell is not disputed and lies in a row that `base` has and that is not named, and the link means no row that
      `base` has and that is not named.

    Each number in `insert`, repeats too, asks for one new empty row that is below the rows of `base` with lower
    numbers and above the other rows of `base`. Here the number after the last row is allowed too. The rows that stay
    keep their present order, and the new rows stand among them in the order of their numbers, so that the fewest
    pairs of a new row and a staying row of `base` are the other way round than was asked. Within that, each new row
    stands as low as it can. From the top, the new rows take the ids after the highest that the sheet has ever had.
    """
    revisions = history(sheet, base)
    seen, now = revisions[base], revisions[-1]
    named = {row for number in delete for row in row_ids(number, number, seen.rows)}
    if any(number > len(seen.rows) + 1 for number in insert):
        raise ValueError("There is no such place.")

    def grown(parts, rows, old):
        runs = [set(run) if new else list(run) for new, run in groupby(rows, lambda row: row not in old)]
        for above, run, below in zip(runs, runs[1:], runs[2:], strict=False):
            for index, part in enumerate(parts):
                if isinstance(run, set) and isinstance(part, Link) and {above[-1], below[0]} <= part.rows:
                    parts[index] = replace(part, rows=part.rows | run)
        return parts

    def standing(numbers):
        undone, writes = set(), {}
        for number in reversed(numbers):
            revision = revisions[number]
            if number not in undone:
                undone.add(revision.undoes)
                for cell in revision.written - writes.keys():
                    writes[cell] = number
        meanings, old = {}, set()
        for number, revision in enumerate(revisions):
            meanings = {cell: grown(parts, revision.rows, old) for cell, parts in meanings.items()}
            for cell in revision.written:
                if writes.get(cell) == number:
                    meanings[cell] = bind(revision.cells.get(cell, ""), revision.rows)
            old.update(revision.rows)
        return meanings

    actual = standing(range(len(revisions)))
    known = standing([number for number, one in enumerate(revisions) if number <= base or one.user == user])
    disputed = {cell for cell in actual | known if now.cells.get(cell, "") != spell(known.get(cell, []), now.rows)}
    unnamed = set(seen.rows) - named
    needs = [
        (cell[0], part.rows.intersection(now.rows))
        for cell in now.cells
        for part in actual[cell]
        if isinstance(part, Link) and (cell in disputed or cell[0] not in unnamed or part.rows & unnamed)
    ]
    free = named.intersection(now.rows) - {row for row, _ in disputed}
    deleted = max(
        (
            rows
            for size in range(len(free) + 1)
            for rows in combinations(sorted(free, key=seen.rows.index), size)
            if not any(needed and needed.issubset(rows) and row not in rows for row, needed in needs)
        ),
        key=len,
    )
    staying = [row for row in now.rows if row not in deleted]

    def place(number):
        above, below = set(seen.rows[: number - 1]), set(seen.rows[number - 1 :])
        wrong = {
            gap: len(below.intersection(staying[:gap])) + len(above.intersection(staying[gap:]))
            for gap in range(len(staying) + 1)
        }
        return min(reversed(wrong), key=wrong.get)

    ever = {row for revision in revisions for row in revision.rows}
    rows = list(staying)
    for count, number in enumerate(sorted(insert)):
        rows.insert(place(number) + count, max(ever) + count + 1)
    cells = {cell: spell(grown(parts, rows, ever), rows) for cell, parts in actual.items()}
    return {**commit(sheet, user, rows, cells), "spared": [row for row in staying if row in named]}


def undo_sheet_change(sheet: Name, user: Name, revision: RevisionNumber) -> dict:
    """Add a revision that undoes `revision`, the target, and keeps what has been done since. It writes nothing.

    Refuse unless the target is this user's and in force. It may be any of the user's revisions, an undo too.

    Which rows. Only splice_rows *deletes* rows: one that goes in an undo does not count as deleted by it. Afterwards
    the sheet has exactly those of all the rows it has ever had that no revision in force deleted, and that
    - a revision in force created, or
    - have a cell with a write in force, standing or not, or
    - are meant by a reference (not a SUM) in a write in force, standing or not, and in a row that is there or not.

    Their order. The *staying* rows are there now and afterwards. Take the pairs of staying rows that are both in the
    target: an order *turns* such a pair if it has both, the other way round than the target. The new order turns every
    pair that the present order or that of the revision just before the target turns, and as few others as possible.
    Leaving the returning rows aside, a staying row that the target lacks is still directly beneath the staying row
    that is nearest above it now, or at the top if there is none.
    The *returning* rows keep among themselves the order of the latest revision that had them all. They stand among the
    staying rows so that the fewest pairs of a returning and a staying row are the other way round than in the latest
    revision that had both; pairs that no revision had do not count. Within that, each stands as high as it can.
    """
    revisions = history(sheet, revision)
    target, now = revisions[revision], revisions[-1]

    def in_force(undone):
        numbers = set()
        for number in reversed(range(len(revisions))):
            if number not in undone:
                numbers.add(number)
                undone.append(revisions[number].undoes)
        return numbers

    if target.user != user or revision not in in_force([]):
        raise ValueError("That is not a revision of this user that is in force.")
    force = in_force([revision])

    meanings, old, wanted, deleted, previous = {}, set(), set(), set(), set()
    for number, one in enumerate(revisions):
        runs = [set(run) if new else list(run) for new, run in groupby(one.rows, lambda row: row not in old)]
        for above, run, below in zip(runs, runs[1:], runs[2:], strict=False):
            for parts in meanings.values():
                for index, part in enumerate(parts):
                    if isinstance(run, set) and isinstance(part, Link) and {above[-1], below[0]} <= part.rows:
                        parts[index] = replace(part, rows=part.rows | run)
        if number in force and one.undoes is None:
            wanted |= set(one.rows) - old
            deleted |= previous - set(one.rows)
            for cell in one.written:
                meanings[cell] = bind(one.cells.get(cell, ""), one.rows)
                references = [part.rows for part in meanings[cell] if isinstance(part, Link) and not part.summed]
                wanted.update([cell[0]], *references)
        previous = set(one.rows)
        old.update(previous)
    wanted -= deleted
    staying = [row for row in now.rows if row in wanted]

    # If a passes b and b passes c, then a passes c. No other pair has to turn.
    shared = [row for row in target.rows if row in staying]
    pairs = {*combinations(now.rows, 2), *combinations(revisions[revision - 1].rows, 2)}
    passes = {}
    for index, row in enumerate(shared):
        direct = [other for other in shared[:index] if (row, other) in pairs]
        passes[row] = set(direct).union(*(passes[other] for other in direct))
    rows = []
    for row in shared:
        rows.insert(len(rows) - len(passes[row]), row)
    for above, row in zip([None, *staying], staying, strict=False):
        if row not in shared:
            rows.insert(0 if above is None else rows.index(above) + 1, row)

    def latest(some):
        return next((one.rows for one in reversed(revisions) if set(some).issubset(one.rows)), ())

    def wrong(upper, lower):
        return [row for row in latest([upper, lower]) if row in (upper, lower)] == [lower, upper]

    missing = wanted.difference(staying)
    returning = [row for row in latest(missing) if row in missing]
    plans = [(0, [])]
    for row in returning:
        longer = []
        for gap in range(len(rows) + 1):
            cost, gaps = min(plans[: gap + 1])
            cost += sum(wrong(other, row) for other in rows[:gap]) + sum(wrong(row, other) for other in rows[gap:])
            longer.append((cost, [*gaps, gap]))
        plans = longer
    for count, gap in enumerate(min(plans)[1]):
        rows.insert(gap + count, returning[count])
    return commit(sheet, user, rows, {cell: spell(parts, rows) for cell, parts in meanings.items()}, undoes=revision)
