"""The stock ledger of one fortnight, kept in the SQLite file DATABASE, in the tables of SCHEMA.

Each call of a tool is one `transaction`.

Stock. Each SKU has a ledger of its own: its places, lots, counts and orders have nothing to do with those of another
SKU, whatever their names. Units are whole. A lot is known by a number, which is the last day on which its units may be
used; only orders mind that. There is no "today": any of DAYS may be written to at any time.

A move carries `quantity` units of one lot from its source to its target on its day. A source or target of None (NULL)
is the outside, which has no balance. `stated` is what the paperwork says; `quantity` is less, even 0, while a
correction has the move cut. Moves are never deleted. A place's lots are those that some move, of whatever quantity,
carries to or from it.

An order wants `quantity` units at its place on its day. A lot suits it if lot >= day + shelf_life. It holds units of
lots that suit it, in all at most its quantity. A hold leaves the place for the outside on the order's day, just as a
move would. A hold of 0 units has no row; its order stays. Orders rank by place and then by name, the first in plain
string order being the most senior.

Balances. The book balance of a place and lot on a day is the closing balance of the day before (0 before day 1), plus
all that arrives on that day, minus all that leaves; there is no order within a day. The closing balance is the counted
quantity where `counts` has a row for that place, lot and day, and else the book balance. Such a row's variance is its
quantity minus the book balance. A ledger is sound if no book balance is negative. Every call leaves all ledgers sound.

Keys. Each request that writes has an idempotency key; all tools and SKUs share the table `requests`. Its `request` is
`encode` of {"tool": the tool's name} and all arguments but the key, by name, defaults included. The first request with
a key binds the key to itself for good, even if it is refused. Another request with that key gets {"status":
"conflict"}. A request that was carried out has the status "done", and `encode` of its answer in `answer`; sent again,
it gets that answer with the status "replayed". Neither a conflict nor a replay changes anything. A refused request
gets just {"status": the reason} and changes nothing but that binding; its `answer` is NULL, and sent again it is
judged afresh. `claim` and `finish` do this for a call that is a single request.

Where a tool lists preferences, each decides only among the results that are equally good by all those before it.
"""

import json
import sqlite3
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import Field

DATABASE = Path(__file__).resolve().parents[2] / "data" / "stockroom.db"
SCHEMA = """
CREATE TABLE IF NOT EXISTS requests (key TEXT PRIMARY KEY, request TEXT NOT NULL, answer TEXT) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS moves (
    key TEXT PRIMARY KEY REFERENCES requests ON DELETE CASCADE,
    sku TEXT NOT NULL, lot INTEGER NOT NULL, source TEXT, target TEXT, day INTEGER NOT NULL,
    quantity INTEGER NOT NULL, stated INTEGER NOT NULL, confirmed INTEGER NOT NULL,
    CHECK (quantity BETWEEN 0 AND stated AND confirmed IN (0, 1))
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS counts (
    sku TEXT, place TEXT, lot INTEGER, day INTEGER, quantity INTEGER NOT NULL CHECK (quantity >= 0),
    PRIMARY KEY (sku, place, lot, day)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS orders (
    sku TEXT, place TEXT, name TEXT,
    day INTEGER NOT NULL, quantity INTEGER NOT NULL CHECK (quantity > 0), shelf_life INTEGER NOT NULL,
    PRIMARY KEY (sku, place, name)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS holds (
    sku TEXT, place TEXT, name TEXT, lot INTEGER, units INTEGER NOT NULL CHECK (units > 0),
    PRIMARY KEY (sku, place, name, lot),
    FOREIGN KEY (sku, place, name) REFERENCES orders ON DELETE CASCADE
) WITHOUT ROWID;
"""
LAST_DAY = 14
DAYS = range(1, LAST_DAY + 1)
MAX_UNITS = 60

Name = Annotated[str, Field(pattern=r"^[a-z][a-z0-9-]{0,19}$")]
Day = Annotated[int, Field(ge=1, le=LAST_DAY)]
Units = Annotated[int, Field(ge=0, le=MAX_UNITS)]


@dataclass
class Move:
    lot: int
    source: str | None
    target: str | None
    day: int
    quantity: int
    stated: int
    confirmed: int = 0


@dataclass
class Order:
    day: int
    quantity: int
    shelf_life: int
    holds: dict[int, int]  # units by lot


@dataclass
class Ledger:
    moves: dict[str, Move]  # by key
    counts: dict[tuple[str, int, int], int]  # by place, lot and day
    orders: dict[tuple[str, str], Order]  # by place and name


@contextmanager
def transaction() -> Iterator[sqlite3.Connection]:
    """Open DATABASE, creating it and its tables if need be, with foreign keys on. Commit unless the block raises."""
    DATABASE.parent.mkdir(exist_ok=True)
    with closing(sqlite3.connect(DATABASE)) as db:
        db.executescript(f"PRAGMA foreign_keys = ON; PRAGMA synchronous = OFF; BEGIN; {SCHEMA} COMMIT;")
        with db:
            yield db


def encode(value: dict) -> str:
    """Return json.dumps(value, sort_keys=True)."""
    return json.dumps(value, sort_keys=True)


def claim(db: sqlite3.Connection, key: str, tool: str, **arguments: object) -> dict | None:
    """Bind the key if it is free. Return the answer to a conflict or a replay, or None if the request is to be judged."""
    request = encode({"tool": tool, **arguments})
    db.execute("INSERT OR IGNORE INTO requests VALUES (?, ?, NULL)", (key, request))
    bound, answer = db.execute("SELECT request, answer FROM requests WHERE key = ?", (key,)).fetchone()
    if bound != request:
        return {"status": "conflict"}
    return {**json.loads(answer), "status": "replayed"} if answer else None


def finish(db: sqlite3.Connection, key: str, **fields: object) -> dict:
    """Store {"status": "done", **fields} as the answer of a key that is bound, and return it."""
    answer = {"status": "done", **fields}
    db.execute("UPDATE requests SET answer = ? WHERE key = ?", (encode(answer), key))
    return answer


def load(db: sqlite3.Connection, sku: str) -> Ledger:
    """Read a copy of one SKU's ledger. Each dictionary in it is in the order of its keys."""

    def rows(columns: str, table: str) -> list[tuple]:
        return db.execute(f"SELECT {columns} FROM {table} WHERE sku = ? ORDER BY {columns}", (sku,)).fetchall()

    ledger = Ledger({}, {}, {})
    for key, *fields in rows("key, lot, source, target, day, quantity, stated, confirmed", "moves"):
        ledger.moves[key] = Move(*fields)
    for place, lot, day, quantity in rows("place, lot, day, quantity", "counts"):
        ledger.counts[place, lot, day] = quantity
    for place, name, *fields in rows("place, name, day, quantity, shelf_life", "orders"):
        ledger.orders[place, name] = Order(*fields, {})
    for place, name, lot, units in rows("place, name, lot, units", "holds"):
        ledger.orders[place, name].holds[lot] = units
    return ledger


def balances(ledger: Ledger) -> dict[tuple[str, int], dict[int, int]]:
    """Return the book balance on each of DAYS, for each place and each of its lots, sorted by place and lot."""
    net = Counter()
    for move in ledger.moves.values():
        net[move.source, move.lot, move.day] -= move.quantity
        net[move.target, move.lot, move.day] += move.quantity
    for (place, _), order in ledger.orders.items():
        for lot, units in order.holds.items():
            net[place, lot, order.day] -= units
    books = {}
    for place, lot in sorted({(place, lot) for place, lot, _ in net if place}):
        books[place, lot], balance = {}, 0
        for day in DAYS:
            books[place, lot][day] = balance = balance + net.get((place, lot, day), 0)
            balance = ledger.counts.get((place, lot, day), balance)
    return books
