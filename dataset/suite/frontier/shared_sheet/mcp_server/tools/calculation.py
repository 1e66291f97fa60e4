"""Working out values. The terms are those of the workbook module. Arithmetic is on whole numbers, and exact."""

from dataclasses import dataclass
from fractions import Fraction

from workbook import BROKEN, Cell, Link, Name, RevisionNumber, address, bind, history, parse, reading_order

LARGEST = 10**18


@dataclass(frozen=True)
class Error:
    code: str
    origin: Cell  # the cell in which it arose


def calculate_sheet(sheet: Name, since: RevisionNumber = 0) -> dict:
    """Work out the value of every cell now, and tell which formulas are affected by the changes after revision `since`.

    A value is a number, a label or an error; an empty cell has none. An error has a code, and an origin: the cell in
    whose formula it arose, which it keeps when it is passed on. In a formula:
    - BROKEN gives the error "#REF!".
    - A reference *reads* its cell and gives its value, or 0 if it is empty.
    - A SUM reads all its cells. It gives the topmost error among them, or else the total of the numbers among them.
    - An operator evaluates both sides, whatever they give. It gives the left one's error, or else the right one's, or
      else "#VALUE!" if either is a label. Division rounds towards zero, and by zero gives "#DIV/0!".
    - An operator or a SUM whose result would be further from zero than LARGEST gives "#NUM!".
    - IF(x,y,z) evaluates x. An error is passed on, and a label gives "#VALUE!". Otherwise it evaluates and gives z if
      x is 0, and y if not.
    - IFERROR(x,y) evaluates x and gives it, unless it is an error of any code: then it evaluates and gives y.
    Nothing else is evaluated, and what is not evaluated reads nothing.

    A cell is *circular* if reads lead from it back to it. Its value is then the error "#CYCLE!" with itself as the
    origin, whatever its formula gives. Any other formula's cell has the value that the formula gives. What a formula
    reads, in a circular cell too, is what it reads when evaluated with the final values of all cells. Exactly one
    assignment of values agrees with all this.

    Return {"revision": the number of the last one, "values": {address: number, label or error code} for each cell
    that is not empty, "origins": {address: its origin's address} for each error, "circles", "affected"}.
    `circles` has a list of addresses for each largest group of circular cells that all lead to each other by reads.
    Each list is in reading order, and the lists are in that of their first cells.
    `affected` has the addresses, in reading order, of the cells with a formula now for which `bind` gives something
    else now than in revision `since`, or which now read a cell whose value is not the one that it had there. The cells
    of a row that `since` lacks were empty there. Two errors are the same value if code and origin are the same.
    """
    revisions = history(sheet, since)
    now, then = revisions[-1], revisions[since]

    def solve(revision):
        values, reads, circles = {}, {}, []

        def evaluate(tree, cell):
            """Yield each cell that is read, whose value is settled on resuming, and return what the tree gives."""
            if isinstance(tree, Link):
                targets = [(row, tree.column) for row in revision.rows if row in tree.rows]
                yield from targets
                operands = [values[target] or 0 for target in targets]
                if not tree.summed:
                    return operands.pop()
                name, operands = "+", [one for one in operands if not isinstance(one, str)]
            elif not isinstance(tree, tuple):
                return tree
            elif tree == (BROKEN,):
                return Error(BROKEN, cell)
            else:
                name, first = tree[0], (yield from evaluate(tree[1], cell))
                if name == "IFERROR":
                    return (yield from evaluate(tree[2], cell)) if isinstance(first, Error) else first
                operands = [first] if name == "IF" else [first, (yield from evaluate(tree[2], cell))]
            for one in operands:
                if isinstance(one, Error):
                    return one
            if any(isinstance(one, str) for one in operands):
                return Error("#VALUE!", cell)
            if name == "IF":
                return (yield from evaluate(tree[2] if first else tree[3], cell))
            if name == "+":
                result = sum(operands)
            else:
                left, right = operands
                if name == "-":
                    result = left - right
                elif name == "*":
                    result = left * right
                elif right:
                    result = int(Fraction(left, right))
                else:
                    return Error("#DIV/0!", cell)
            return Error("#NUM!", cell) if abs(result) > LARGEST else result

        # `groups` holds the cells that may yet turn out to lead to each other. Reading one of them closes a circle.
        calls, groups = [], []

        def visit(cell):
            if cell not in reads:
                reads[cell] = set()
                groups.append([cell])
                calls.append((cell, evaluate(parse(revision.cells.get(cell, ""), revision.rows), cell)))
            elif any(cell in group for group in groups):
                while cell not in groups[-1]:
                    members = groups.pop()
                    groups[-1] += members
                values.update({member: Error("#CYCLE!", member) for member in groups[-1]})

        for start in revision.cells:
            visit(start)
            while calls:
                cell, run = calls[-1]
                try:
                    target = next(run)
                except StopIteration as done:
                    calls.pop()
                    if groups[-1][0] == cell:
                        group = groups.pop()
                        if cell in values:
                            circles.append(reading_order(group, revision.rows))
                    values.setdefault(cell, done.value)
                else:
                    reads[cell].add(target)
                    visit(target)
        return values, reads, circles

    values, reads, circles = solve(now)
    earlier, _, _ = solve(then)
    result = {"revision": len(revisions) - 1, "values": {}, "origins": {}, "circles": [], "affected": []}
    for cell in reading_order(now.cells, now.rows):
        where, value, text = address(cell, now.rows), values[cell], now.cells[cell]
        if isinstance(value, Error):
            value, result["origins"][where] = value.code, address(value.origin, now.rows)
        result["values"][where] = value
        result["circles"] += [[address(one, now.rows) for one in group] for group in circles if group[0] == cell]
        rewritten = bind(text, now.rows) != bind(then.cells.get(cell, ""), then.rows)
        if text.startswith("=") and (rewritten or any(values[one] != earlier.get(one) for one in reads[cell])):
            result["affected"].append(where)
    return result
