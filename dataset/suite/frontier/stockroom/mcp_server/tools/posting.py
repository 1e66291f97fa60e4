"""Moves, reservations and counts. The rules and the storage that all tools share are set out in tools/ledger.py."""

import itertools
import math
import sys
from collections import Counter, defaultdict
from typing import Annotated

from pydantic import BaseModel, Field, model_validator

from tools.ledger import (
    LAST_DAY,
    MAX_UNITS,
    Day,
    Ledger,
    Move,
    Name,
    Order,
    Units,
    balances,
    claim,
    encode,
    finish,
    load,
    transaction,
)


class Line(BaseModel):
    """A move to post. Its source and target must differ."""

    key: Name
    sku: Name
    lot: Annotated[int, Field(ge=1, le=99)]
    source: Name | None = None
    target: Name | None = None
    day: Day
    quantity: Annotated[int, Field(ge=1, le=MAX_UNITS)]
    block: Annotated[str, Field(pattern=r"^([a-z]+(/[a-z]+)*)?$")] = ""

    @model_validator(mode="after")
    def goes_somewhere(self) -> "Line":
        if self.source == self.target:
            raise ValueError("The source and the target must differ.")
        return self


def post_stock_moves(lines: Annotated[list[Line], Field(max_length=10)]) -> dict:
    """Post as much of a batch as can stand, and return {"lines", "missing", "released"}.

    Each line is a request of its own, whose arguments are its fields other than `key` and `block`. Carrying it out
    stores a move under its key, with `stated` equal to its quantity and not confirmed, and the answer
    {"status": "done"}. No request is ever carried out twice.

    The batch's blocks are those that its lines name. They nest like savepoints, by their paths: "a" encloses "a/b" and
    "a/b/c", and "" encloses every other. An outcome lets each block stand or fall, with all its lines. It is possible if
    - no block stands while one that encloses it falls;
    - no standing line has a key that was bound to another request before the call, or that a standing line with
      another request has too; and
    - once the standing lines are all carried out, the ledgers would be sound if there were no holds.
    Of two possible outcomes, the better is the one in which the first line that they treat differently stands. The best
    takes effect. A key that was free is bound to the standing line that has it, or if there is none, to the first line
    that has it. Holds give way to moves: they may shrink but never grow, the ledgers end sound, and each order in turn,
    by rank, keeps as many units as it can.

    `lines` has a status for each line: "done" if this call carried out its request and it is the first standing line
    with its key. For any other line, standing or not, it goes by how the call leaves its key: "conflict" if bound to
    another request, else "replayed" if it has an answer, else "refused".
    `missing` maps each fallen block to the fewest further units that would have had to arrive from the outside before
    this call (of any SKUs and lots, at any places, on any days; counts staying as they are) for some outcome to be
    possible in which this block stands and so do all that stand now. It maps to None if no number would do.
    `released` has {"sku", "place", "order", "lot", "units": how many it lost} for each hold that shrank, sorted by
    those fields in that order.
    """
    with transaction() as db:
        requests = [encode({"tool": "post_stock_moves", **line.model_dump(exclude={"key", "block"})}) for line in lines]
        bound = dict(db.execute("SELECT key, request FROM requests"))
        answered = {key for (key,) in db.execute("SELECT key FROM requests WHERE answer IS NOT NULL")}
        ledgers = {sku: load(db, sku) for sku in sorted(line.sku for line in lines)}
        blocks = list(dict.fromkeys(line.block for line in lines))

        def shortfall(fresh):
            total = 0
            for sku, ledger in ledgers.items():
                added = {
                    line.key: Move(line.lot, line.source, line.target, line.day, line.quantity, line.quantity)
                    for line in fresh
                    if line.sku == sku
                }
                for (place, lot), books in balances(Ledger(ledger.moves | added, ledger.counts, {})).items():
                    # What arrives is of use only until the next count.
                    lowest = 0
                    for day, book in books.items():
                        lowest = min(lowest, book)
                        if (place, lot, day) in ledger.counts or day == LAST_DAY:
                            total -= lowest
                            lowest = 0
            return total

        outcomes = []  # the best first, whether sound or not
        for choice in itertools.product((True, False), repeat=len(blocks)):
            standing = set(itertools.compress(blocks, choice))
            fallen = set(blocks) - standing
            if any(not outer or inner.startswith(outer + "/") for outer in fallen for inner in standing):
                continue
            owners = dict(bound)
            chosen = [index for index, line in enumerate(lines) if line.block in standing]
            if all(owners.setdefault(lines[index].key, requests[index]) == requests[index] for index in chosen):
                fresh = [lines[index] for index in chosen if lines[index].key not in answered]
                outcomes.append((standing, shortfall(fresh), owners))
        best, owners = next((standing, owners) for standing, lack, owners in outcomes if not lack)
        missing = {
            block: min((lack for standing, lack, _ in outcomes if standing >= best | {block}), default=None)
            for block in blocks
            if block not in best
        }

        answered |= {line.key for line in lines if line.block in best}
        statuses = []
        for index, line in enumerate(lines):
            request = requests[index]
            if owners.setdefault(line.key, request) != request:
                statuses.append("conflict")
                continue
            db.execute("INSERT OR IGNORE INTO requests VALUES (?, ?, NULL)", (line.key, request))
            posted = db.execute("SELECT key FROM moves WHERE key = ?", (line.key,)).fetchone()
            if line.block in best and not posted:
                db.execute(
                    "INSERT INTO moves VALUES (:key, :sku, :lot, :source, :target, :day, :quantity, :quantity, 0)",
                    line.model_dump(),
                )
                statuses.append(finish(db, line.key)["status"])
            else:
                statuses.append("replayed" if line.key in answered else "refused")

        released = []
        for sku in ledgers:
            ledger = load(db, sku)
            served = Ledger(ledger.moves, ledger.counts, {})
            db.execute("DELETE FROM holds WHERE sku = ?", (sku,))
            for (place, name), order in ledger.orders.items():
                served.orders[place, name] = order
                for lot in order.holds:
                    lost = -min(balances(served)[place, lot].values())
                    if lost > 0:
                        order.holds[lot] -= lost
                        released.append({"sku": sku, "place": place, "order": name, "lot": lot, "units": lost})
                    if order.holds[lot]:
                        db.execute(
                            "INSERT INTO holds VALUES (?, ?, ?, ?, ?)", (sku, place, name, lot, order.holds[lot])
                        )
        return {"lines": statuses, "missing": missing, "released": released}


def reserve_lots(
    key: Name,
    sku: Name,
    place: Name,
    order: Name,
    day: Day,
    quantity: Units,
    shelf_life: Units = 0,
    whole: bool = False,
) -> dict:
    """Place, replace or cancel the order of this name, and share out the place's stock among all its orders again.

    The order is stored with the `day`, `quantity` and `shelf_life` given, even if it comes to hold nothing. With a
    quantity of 0 it is removed, if it exists. Then the holds of all orders at this place are chosen anew, such that
    - the ledger is sound;
    - no other order holds fewer units in all than before the call, and with `whole` this one holds its full quantity;
    - no row of `counts` has a variance further from 0 than it had before the call.
    If that cannot be done, the request is refused as "impossible". Otherwise the preferences are:
    1. Each order in turn, by rank, holds as many units as it can.
    2. The fewest units are taken out of holds: the sum, over every order name (this one too) and lot, of how many fewer
       units it holds of that lot than before the call.
    3. Each order in turn, by rank, holds as few units as it can of the highest lot, then of the next highest, and so on.

    Return {"status": "done", "holds"}. `holds` maps the name of each order that the place now has to a list of its
    holds as [lot, units], by rising lot.
    """
    with transaction() as db:
        answer = claim(
            db,
            key,
            "reserve_lots",
            sku=sku,
            place=place,
            order=order,
            day=day,
            quantity=quantity,
            shelf_life=shelf_life,
            whole=whole,
        )
        if answer:
            return answer
        ledger = load(db, sku)
        stock = {lot: books for (at, lot), books in balances(ledger).items() if at == place}
        before = {name: old for (at, name), old in ledger.orders.items() if at == place}
        held = Counter({(name, lot): units for name, old in before.items() for lot, units in old.holds.items()})
        orders = dict(sorted({**before, order: Order(day, quantity, shelf_life, {})}.items()))
        criteria = [*orders, None, *itertools.product(orders, reversed(stock))]
        weight = {criterion: sys.maxsize**power for power, criterion in enumerate(reversed(criteria))}

        # A network in which units flow along each lot's days, and through orders, to the outside (None). Every arc
        # starts at its cheapest amount, and what that leaves over at a node is then sent along cheapest paths.
        amount, links, excess = {}, defaultdict(list), Counter()

        def connect(tail, head, start, low, high, cost):
            amount[tail, head] = start
            links[tail].append((head, (tail, head), 1, low, high, cost))
            links[head].append((tail, (tail, head), -1, low, high, cost))

        def send(tail, head, units):
            excess[tail] -= units
            excess[head] += units

        for lot, books in stock.items():
            for when, book in books.items():
                following, low, high = (lot, when + 1), 0, math.inf
                if (place, lot, when) in ledger.counts:
                    counted = ledger.counts[place, lot, when]
                    variance = abs(counted - book)
                    following, low, high = None, max(0, counted - variance), counted + variance
                connect((lot, when), None if when == LAST_DAY else following, book, low, high, None)
        for (name, lot), units in held.items():
            send(None, (lot, before[name].day), units)
        for name, wanted in orders.items():
            least = quantity * whole if name == order else sum(wanted.holds.values())
            connect(name, None, wanted.quantity, least, wanted.quantity, lambda units, name=name: -units * weight[name])
            send(name, None, wanted.quantity)
            for lot in stock:
                if lot >= wanted.day + wanted.shelf_life:

                    def cost(units, hold=(name, lot)):
                        return max(0, held[hold] - units) * weight[None] + units * weight[hold]

                    connect((lot, wanted.day), name, held[name, lot], 0, math.inf, cost)
                    send((lot, wanted.day), name, held[name, lot])

        for start in list(excess.elements()):
            spent, paths, queue = Counter(), {start: []}, [start]
            for node in queue:
                for other, arc, step, low, high, price in links[node]:
                    if low <= amount[arc] + step <= high:
                        total = spent[node]
                        if price:
                            total += price(amount[arc] + step) - price(amount[arc])
                        if other not in paths or total < spent[other]:
                            spent[other], paths[other] = total, [*paths[node], (arc, step)]
                            queue.append(other)
            ends = [node for node in paths if excess[node] < 0]
            if not ends:
                return {"status": "impossible"}
            end = ends.pop()
            excess[end] += 1
            for arc, step in paths[end]:
                amount[arc] += step

        db.execute("DELETE FROM orders WHERE sku = ? AND place = ?", (sku, place))
        holds = {}
        for name, wanted in orders.items():
            if wanted.quantity:
                row = (sku, place, name, wanted.day, wanted.quantity, wanted.shelf_life)
                db.execute("INSERT INTO orders VALUES (?, ?, ?, ?, ?, ?)", row)
                holds[name] = [[lot, units] for lot in stock if (units := amount.get(((lot, wanted.day), name)))]
                db.executemany(
                    "INSERT INTO holds VALUES (?, ?, ?, ?, ?)", [(sku, place, name, *h) for h in holds[name]]
                )
        return finish(db, key, holds=holds)


def record_stock_count(key: Name, sku: Name, place: Name, day: Day, total: Annotated[int, Field(ge=0, le=200)]) -> dict:
    """Record that the place closed the day with `total` units of the SKU, and work out which lots they were.

    Those who count do not read lot numbers, so a count's split into lots is only the best guess so far. This count
    replaces any of the same place and day. It and every later count of the place (a later day on which the place has
    rows in `counts`, whose total is their sum) are split anew: each keeps its total, and gets one row for each of the
    place's lots, be it 0. Any lot may be given units, even before its first move. Earlier counts, moves and holds stay
    as they are, and the ledger must be sound. The preferences are:
    1. The sum of the absolute variances of all those rows is least.
    2. The later counts change least: the sum, over their rows, of the absolute difference from the quantity that the
       row had before the call, or from 0 if it is new.
    3. Each row in turn, by day and then by rising lot, is as small as it can be.

    Refuse as "unknown" if the place has no lots, and as "impossible" if no splits leave the ledger sound.
    Return {"status": "done", "counts"}: those rows as {"day", "lot", "quantity", "variance"}, by day and then by lot.
    """
    with transaction() as db:
        if answer := claim(db, key, "record_stock_count", sku=sku, place=place, day=day, total=total):
            return answer
        ledger = load(db, sku)
        later = Counter({(when, lot): n for (at, lot, when), n in ledger.counts.items() if at == place and when > day})
        totals = Counter({day: total})
        for (when, _), units in later.items():
            totals[when] += units
        ledger.counts = {(at, lot, when): n for (at, lot, when), n in ledger.counts.items() if when < day}
        stock = {lot: books for (at, lot), books in balances(ledger).items() if at == place}
        if not stock:
            return {"status": "unknown"}
        rows = list(itertools.product(sorted(totals), stock))
        criteria = ["variance", "change", *rows]
        weight = {criterion: sys.maxsize**power for power, criterion in enumerate(reversed(criteria))}

        # The variances of one count add up to a known number, which its node hands out to the lots. From one count to
        # the next, each lot carries the sum of its variances so far. Every arc starts at its cheapest amount, and what
        # that leaves over at a node is then sent along cheapest paths.
        amount, links, excess, carried = Counter(), defaultdict(list), Counter(), {}

        def connect(tail, head, low, cost):
            links[tail].append((head, (tail, head), 1, low, cost))
            links[head].append((tail, (tail, head), -1, low, cost))

        for when, until in itertools.pairwise([*sorted(totals), math.inf]):
            drift = totals[when] - sum(books[when] for books in stock.values())
            excess[when] += drift
            excess[until] -= drift
            for lot, books in stock.items():

                def cost(units, row=(when, lot), book=books[when]):
                    return max(0, book + units - later[row]) * weight["change"] + units * weight[row]

                tail, head = carried[when, lot] = (when, lot), (until, lot) if until in totals else until
                low = amount[tail, head] = -min(book for at, book in books.items() if when <= at <= until)
                excess[tail] -= low
                excess[head] += low
                connect(tail, head, low, cost)
                connect(when, tail, -math.inf, lambda units: abs(units) * weight["variance"])

        for start in list(excess.elements()):
            spent, paths, queue = Counter(), {start: []}, [start]
            for node in queue:
                for other, arc, step, low, price in links[node]:
                    if amount[arc] + step >= low:
                        reached = spent[node] + price(amount[arc] + step) - price(amount[arc])
                        if other not in paths or reached < spent[other]:
                            spent[other], paths[other] = reached, [*paths[node], (arc, step)]
                            queue.append(other)
            ends = [node for node in paths if excess[node] < 0]
            if not ends:
                return {"status": "impossible"}
            end = ends.pop()
            excess[end] += 1
            for arc, step in paths[end]:
                amount[arc] += step

        counts = []
        for when, lot in rows:
            quantity = stock[lot][when] + amount[carried[when, lot]]
            db.execute("INSERT OR REPLACE INTO counts VALUES (?, ?, ?, ?, ?)", (sku, place, lot, when, quantity))
            counts.append({"day": when, "lot": lot, "quantity": quantity, "variance": amount[when, (when, lot)]})
        return finish(db, key, counts=counts)
