"""Correcting and tracing the past. The rules and the storage that all tools share are set out in tools/ledger.py."""

import sys
from collections import Counter, defaultdict
from dataclasses import replace
from fractions import Fraction

from tools.ledger import DAYS, LAST_DAY, Day, Ledger, Name, Units, balances, claim, finish, load, transaction


def correct_stock_move(key: Name, move: Name, quantity: Units) -> dict:
    """Establish how many units the move with the key `move` really carried, and carry that through its lot's history.

    The move gets this `quantity` and `stated`, and is confirmed, whether or not it was before. Every move of its SKU
    and lot that is not confirmed, of whatever day, is given a quantity from 0 to its `stated` anew, as if no earlier
    correction had cut it. Its cut is the share (stated - quantity) / stated. Holds of this lot may shrink, but never
    grow. Nothing else changes, and the ledger must be sound. The preferences are:
    1. The cuts are spread as evenly as they can be: the largest cut is as small as possible, then the second largest
       (which may be equal to it), and so on through all those moves.
    2. Each order in turn, by rank, keeps as many units as it can.
    3. Each move in turn, in the plain string order of the keys, carries as many units as it can.

    Refuse as "unknown" if there is no such move, and as "impossible" if the ledger cannot be made sound.
    Return {"status": "done", "moves", "released"}. `moves` maps the key of each move whose quantity is not what it was
    before the call, this one included, to its new quantity. `released` has {"place", "order", "units": how many it
    lost} for each hold that shrank, by the rank of its order.
    """
    with transaction() as db:
        if answer := claim(db, key, "correct_stock_move", move=move, quantity=quantity):
            return answer
        found = db.execute("SELECT sku, lot FROM moves WHERE key = ?", (move,)).fetchone()
        if not found:
            return {"status": "unknown"}
        sku, lot = found
        ledger = load(db, sku)
        moves = {name: replace(old, quantity=old.stated) for name, old in ledger.moves.items() if old.lot == lot}
        moves[move].quantity = quantity
        loose = {name: one for name, one in moves.items() if name != move and not one.confirmed}
        holders = {rank: order for rank, order in ledger.orders.items() if lot in order.holds}
        cuts = {
            name: {n: Fraction(one.stated - n, one.stated) for n in range(one.stated + 1)}
            for name, one in loose.items()
        }
        criteria = [*reversed(loose), *reversed(holders), *sorted(cut for by in cuts.values() for cut in by.values())]
        weight = {criterion: sys.maxsize**power for power, criterion in enumerate(dict.fromkeys(criteria))}

        # A network in which units flow along each place's days, and along moves and holds, to the outside (None).
        # Nothing is cut at first. Each unit that a place lacks is then fetched by the cheapest path.
        amount = {name: one.stated for name, one in loose.items()}
        amount |= {rank: order.holds[lot] for rank, order in holders.items()}
        links, lacking = defaultdict(list), []

        def connect(arc, tail, head, costs):
            links[tail].append((head, arc, 1, costs))
            links[head].append((tail, arc, -1, costs))

        for name, one in loose.items():
            costs = {units: weight[cut] - units * weight[name] for units, cut in cuts[name].items()}
            tail, head = (place and (place, one.day) for place in (one.source, one.target))
            connect(name, tail, head, costs)
        for (place, name), order in holders.items():
            costs = {units: -units * weight[place, name] for units in range(order.holds[lot] + 1)}
            connect((place, name), (place, order.day), None, costs)
        for (place, other_lot), books in balances(Ledger(moves, ledger.counts, holders)).items():
            if other_lot == lot:
                fetched = 0
                for day, book in books.items():
                    needed = max(fetched, -book)
                    lacking += [(place, day)] * (needed - fetched)
                    fetched = needed
                    amount[place, day] = book + fetched
                    if (place, lot, day) in ledger.counts or day == LAST_DAY:
                        connect((place, day), (place, day), None, None)
                        fetched = 0
                    else:
                        connect((place, day), (place, day), (place, day + 1), None)

        for end in lacking:
            spent, paths, queue = Counter(), {None: []}, [None]
            for node in queue:
                for other, arc, step, costs in links[node]:
                    units, total = amount[arc] + step, spent[node]
                    if units in costs if costs else units >= 0:
                        if costs:
                            total += costs[units] - costs[amount[arc]]
                        if other not in paths or total < spent[other]:
                            spent[other], paths[other] = total, [*paths[node], (arc, step)]
                            queue.append(other)
            if end not in paths:
                return {"status": "impossible"}
            for arc, step in paths[end]:
                amount[arc] += step

        db.execute("UPDATE moves SET quantity = ?1, stated = ?1, confirmed = 1 WHERE key = ?2", (quantity, move))
        db.executemany("UPDATE moves SET quantity = ? WHERE key = ?", [(amount[name], name) for name in loose])
        db.execute("DELETE FROM holds WHERE sku = ? AND lot = ?", (sku, lot))
        released = []
        for (place, name), order in holders.items():
            if kept := amount[place, name]:
                db.execute("INSERT INTO holds VALUES (?, ?, ?, ?, ?)", (sku, place, name, lot, kept))
            if lost := order.holds[lot] - kept:
                released.append({"place": place, "order": name, "units": lost})
        now = load(db, sku).moves
        changed = {name: one.quantity for name, one in now.items() if one.quantity != ledger.moves[name].quantity}
        return finish(db, key, moves=changed, released=released)


def redate_stock_move(key: Name, move: Name, day: Day) -> dict:
    """Put the move with the key `move` on another day, earlier or later, and let the rest of its SKU wait as it must.

    The move gets exactly this day. Any other move of the SKU, whatever its quantity and confirmed or not, and any order
    may be put off, as a whole, to a later one of DAYS, but never brought forward. Only days change. Afterwards
    - the ledger is sound, and every order is still suited by each lot that it holds;
    - nothing has been put off past a count of its own: for each other move, every row of `counts` for its lot at its
      source or its target that is on or after the move's old day is on or after its new day too; likewise for each
      order, with the rows at its place for the lots that it holds;
    - no move has overtaken another at a loading bay: of two other moves with the same place as their source, of
      whatever lots, the one that came first before the call, by day and then by key, is not on a later day than the other.
    The preferences are:
    1. Each order in turn, by rank, is as early as it can be.
    2. Each move in turn, by key, is as early as it can be.
    Keys compare in plain string order.

    Refuse as "unknown" if there is no such move, and as "impossible" if no days meet these conditions.
    Return {"status": "done", "moves", "orders"}. `moves` maps the key of each move whose day has changed, this one
    included, to its new day. `orders` has {"place", "order", "day": the new one} for each order put off, by rank.
    """
    with transaction() as db:
        if answer := claim(db, key, "redate_stock_move", move=move, day=day):
            return answer
        found = db.execute("SELECT sku FROM moves WHERE key = ?", (move,)).fetchone()
        if not found:
            return {"status": "unknown"}
        (sku,) = found
        ledger = load(db, sku)
        bays = defaultdict(list)
        for _, name in sorted((one.day, name) for name, one in ledger.moves.items() if name != move):
            bays[ledger.moves[name].source].append(name)

        def deadline(since, places, lots):
            counted = [when for place, lot, when in ledger.counts if place in places and lot in lots and when >= since]
            return min(counted, default=LAST_DAY)

        def earliest(orders):
            """The earliest days of the moves that go with these orders, or None. No move waits unless it has to."""
            moves = {name: replace(one) for name, one in ledger.moves.items()}
            moves[move].day = day
            while short := [
                (place, when)
                for (place, _), books in balances(Ledger(moves, ledger.counts, orders)).items()
                for when, book in books.items()
                if book < 0
            ]:
                # No more can arrive by then, so some move from there must wait, and with it the last one to have left.
                place, when = next(iter(short))
                gone = [name for name in bays[place] if moves[name].day <= when]
                if not gone:
                    return None
                one = moves[gone[-1]]
                one.day = when + 1
                if one.day > deadline(ledger.moves[gone[-1]].day, (place, one.target), (one.lot,)):
                    return None
            return moves

        # An order only takes units away, so it is least in the way of the others on its last possible day.
        orders = {}
        for (place, name), order in ledger.orders.items():
            limits = [deadline(order.day, (place,), order.holds), *(lot - order.shelf_life for lot in order.holds)]
            orders[place, name] = replace(order, day=min(limits))
        if not earliest(orders):
            return {"status": "impossible"}
        put_off = []
        for (place, name), order in orders.items():
            order.day = ledger.orders[place, name].day
            while not earliest(orders):
                order.day += 1
            if order.day != ledger.orders[place, name].day:
                put_off.append({"place": place, "order": name, "day": order.day})
                row = (order.day, sku, place, name)
                db.execute("UPDATE orders SET day = ? WHERE sku = ? AND place = ? AND name = ?", row)
        changed = {name: one.day for name, one in earliest(orders).items() if one.day != ledger.moves[name].day}
        db.executemany("UPDATE moves SET day = ?2 WHERE key = ?1", changed.items())
        return finish(db, key, moves=changed, orders=put_off)


def trace_suspect_units(sku: Name, origin: Name, day: Day, places: list[Name], until: Day = LAST_DAY) -> dict:
    """Bound how many of the units that spent a night in a failed cold store went on to reach certain places.

    The suspect units are those in the closing balances of `origin` on `day`. A unit has reached `places` if it is in a
    closing balance of at least one of them on at least one day that is after `day` and not after `until`. It is one
    unit, however often it does so. `places` may repeat names, and may hold the origin or names that the ledger lacks.

    Units of one lot look alike, so the ledger does not say which went where. A tracing gives every unit one route, such
    that each closing balance, hold and variance has exactly its number of units, and no move carries more than its
    quantity. A unit keeps its lot, and may make several moves in a day. What leaves for the outside never returns. A
    count comes after all of its day's moves and holds. With a negative variance, that many of the units there are
    mislaid, and are in no balance. With a positive one, that many turn up: units of that lot mislaid at that place and
    not found since, any of them, as far as there are such units, and new units for the rest.

    Return {"lots"}: for each lot that has suspect units, by rising lot, {"lot", "suspect": their number, "least",
    "most"}, the last two being the fewest and the most of them that have reached `places` in any tracing.
    This is not a request with a key, and changes no row.
    """
    with transaction() as db:
        ledger = load(db, sku)

    # A place and lot has three nodes a day: the units on its books, those that it closes with, and those mislaid.
    # None is where routes end. A node lists another once for each unit that can go there.
    onward, closings = defaultdict(list), {}
    for move in ledger.moves.values():
        head = move.target and ("book", move.target, move.lot, move.day)
        onward["book", move.source, move.lot, move.day] += [head] * move.quantity
    for (place, _), order in ledger.orders.items():
        for lot, units in order.holds.items():
            onward["book", place, lot, order.day] += [None] * units
    for (place, lot), books in balances(ledger).items():
        mislaid = 0
        for when in DAYS:
            book, closed, lost = ((kind, place, lot, when) for kind in ("book", "closed", "lost"))
            closing = closings[place, lot, when] = ledger.counts.get((place, lot, when), books[when])
            stayed = min(books[when], closing)
            gone, found = books[when] - stayed, min(mislaid, closing - stayed)
            onward[book] += [closed] * stayed + [lost] * gone
            mislaid += gone - found
            for node, kind, units in ((closed, "book", closing), (lost, "lost", mislaid)):
                onward[node] = [None if when == LAST_DAY else (kind, place, lot, when + 1)] * units
            onward[lost] += [closed] * found

    def routes(start, goals, barred):
        """How many units can go from the start to any of the goals at once, keeping off the barred nodes."""
        room = defaultdict(list, {node: heads.copy() for node, heads in onward.items()})
        for sent in range(sys.maxsize):
            paths, queue = {start: []}, [start]
            for node in queue:
                for other in dict.fromkeys(room[node]):
                    if other not in paths and other not in barred:
                        paths[other] = [*paths[node], (node, other)]
                        queue.append(other)
            ends = [node for node in paths if node in goals]
            if not ends:
                return sent
            for node, other in paths[next(iter(ends))]:
                room[node].remove(other)
                room[other].append(node)

    # Whatever routes some units are given, the others can be given the rest. So it is enough to follow a suspect unit
    # until it first reaches a place, and those that must reach one are those that cannot be led past them all.
    watched = [("closed", place, lot, when) for place, lot, when in closings if place in places and day < when <= until]
    lots = []
    for (place, lot, when), suspect in closings.items():
        if (place, when) == (origin, day) and suspect:
            start = ("closed", place, lot, when)
            least = suspect - routes(start, {None}, watched)
            lots.append({"lot": lot, "suspect": suspect, "least": least, "most": routes(start, watched, ())})
    return {"lots": lots}
