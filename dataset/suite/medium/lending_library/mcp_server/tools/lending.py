"""A lending library, kept in SQLite.

A refusal is returned, never raised: it is {"error": code}, and it changes nothing. Where a tool lists several
codes, the first that applies is given. A day is a text that parse_day accepts, and is stored as it is given.
Members are matched exactly. A loan is open while its `returned` is NULL, and overdue on the days after `due`.
"""

import re
import sqlite3
from contextlib import contextmanager
from datetime import date, timedelta
from pathlib import Path

DATA = Path(__file__).resolve().parents[2] / "data"
SCHEMA = """
CREATE TABLE books (id INTEGER PRIMARY KEY, title TEXT NOT NULL, author TEXT NOT NULL, copies INTEGER NOT NULL);
CREATE TABLE loans (
    id INTEGER PRIMARY KEY,
    book_id INTEGER NOT NULL REFERENCES books,
    member TEXT NOT NULL,
    lent TEXT NOT NULL,
    due TEXT NOT NULL,
    returned TEXT
);
"""
LOAN_PERIOD = timedelta(days=21)
MAX_OPEN_LOANS = 2
FINE_CENTS_PER_DAY = 25
MAX_FINE_CENTS = 500


@contextmanager
def database():
    """Yield a connection whose rows can be read by column name. It commits when the block ends."""
    path = DATA / "library.db"
    is_new = not path.exists()
    connection = sqlite3.connect(path)
    connection.row_factory = sqlite3.Row
    connection.execute("PRAGMA synchronous = OFF")
    try:
        if is_new:
            connection.executescript(SCHEMA + (DATA / "seed.sql").read_text(encoding="utf-8"))
        with connection:
            yield connection
    finally:
        connection.close()


def parse_day(text: str) -> date | None:
    """The date of a text such as "2025-03-09", from 2000 to 2099, or None for anything else."""
    try:
        return date.fromisoformat(text) if re.fullmatch(r"20\d\d-\d\d-\d\d", text) else None
    except ValueError:
        return None


def add_book(title: str, author: str, copies: int = 1) -> dict:
    """Add copies of a book, and return {"book_id", "copies"}, the latter being all that the library now owns.

    Title and author are stripped first. If a book has the same title and author after str.casefold, only its
    copies grow. Otherwise a row is inserted, with the id that SQLite chooses.
    Errors: "blank_field" if title or author is then empty; "bad_copies" unless copies is from 1 to 20.
    """
    title, author = title.strip(), author.strip()
    if not title or not author:
        return {"error": "blank_field"}
    if not 1 <= copies <= 20:
        return {"error": "bad_copies"}
    with database() as db:
        for book in db.execute("SELECT * FROM books").fetchall():
            if book["title"].casefold() == title.casefold() and book["author"].casefold() == author.casefold():
                db.execute("UPDATE books SET copies = copies + ? WHERE id = ?", (copies, book["id"]))
                return {"book_id": book["id"], "copies": book["copies"] + copies}
        added = db.execute("INSERT INTO books (title, author, copies) VALUES (?, ?, ?)", (title, author, copies))
        return {"book_id": added.lastrowid, "copies": copies}


def search_books(query: str, available_only: bool = False) -> dict:
    """Return {"books": [{"book_id", "title", "available"}, ...]}, in order of id.

    A book matches if each word of query.split() occurs within its title or within its author, all compared after
    str.casefold. No character is a wildcard, and a query without words matches every book. `available` is the
    book's copies minus its open loans; with available_only, books with none available are left out.
    """
    words = query.casefold().split()
    with database() as db:
        books = db.execute(
            "SELECT *, copies - (SELECT COUNT(*) FROM loans WHERE book_id = books.id AND returned IS NULL) AS available"
            " FROM books ORDER BY id"
        ).fetchall()
    found = []
    for book in books:
        matches = all(word in book["title"].casefold() or word in book["author"].casefold() for word in words)
        if matches and (book["available"] or not available_only):
            found.append({"book_id": book["id"], "title": book["title"], "available": book["available"]})
    return {"books": found}


def lend_book(book_id: int, member: str, day: str) -> dict:
    """Insert an open loan, lent on day and due LOAN_PERIOD later, and return {"loan_id", "due"}.

    Any text is a member. The loan's id is the one that SQLite chooses.
    Errors: "bad_day"; "unknown_book"; "has_overdue" if an open loan of the member is overdue on day;
    "already_borrowed" if the member has an open loan of this book; "limit_reached" if the member has
    MAX_OPEN_LOANS open loans; "no_copies" if the book has as many open loans as copies.
    """
    lent = parse_day(day)
    if lent is None:
        return {"error": "bad_day"}
    with database() as db:
        book = db.execute("SELECT copies FROM books WHERE id = ?", (book_id,)).fetchone()
        if book is None:
            return {"error": "unknown_book"}
        open_loans = db.execute("SELECT * FROM loans WHERE returned IS NULL").fetchall()
        own = [loan for loan in open_loans if loan["member"] == member]
        if any(loan["due"] < day for loan in own):
            return {"error": "has_overdue"}
        if any(loan["book_id"] == book_id for loan in own):
            return {"error": "already_borrowed"}
        if len(own) >= MAX_OPEN_LOANS:
            return {"error": "limit_reached"}
        if sum(loan["book_id"] == book_id for loan in open_loans) >= book["copies"]:
            return {"error": "no_copies"}
        due = (lent + LOAN_PERIOD).isoformat()
        added = db.execute(
            "INSERT INTO loans (book_id, member, lent, due) VALUES (?, ?, ?, ?)", (book_id, member, day, due)
        )
        return {"loan_id": added.lastrowid, "due": due}


def return_book(loan_id: int, day: str) -> dict:
    """Set the loan's `returned` to day, and return {"days_late", "fine_cents"}.

    days_late counts the days from `due` to day, and is 0 for a book that is not overdue. The fine is
    FINE_CENTS_PER_DAY for each, up to MAX_FINE_CENTS.
    Errors: "bad_day"; "unknown_loan"; "already_returned"; "before_loan" if day is earlier than `lent`.
    """
    returned = parse_day(day)
    if returned is None:
        return {"error": "bad_day"}
    with database() as db:
        loan = db.execute("SELECT * FROM loans WHERE id = ?", (loan_id,)).fetchone()
        if loan is None:
            return {"error": "unknown_loan"}
        if loan["returned"] is not None:
            return {"error": "already_returned"}
        if day < loan["lent"]:
            return {"error": "before_loan"}
        db.execute("UPDATE loans SET returned = ? WHERE id = ?", (day, loan_id))
    days_late = max((returned - date.fromisoformat(loan["due"])).days, 0)
    return {"days_late": days_late, "fine_cents": min(days_late * FINE_CENTS_PER_DAY, MAX_FINE_CENTS)}


def overdue_loans(day: str) -> dict:
    """Return {"loans": [{"loan_id", "member", "title", "days_late"}, ...]}: the open loans overdue on day.

    days_late counts the days from `due` to day. The most days late come first, ties in order of loan id.
    Error: "bad_day".
    """
    today = parse_day(day)
    if today is None:
        return {"error": "bad_day"}
    with database() as db:
        rows = db.execute(
            "SELECT loans.id, member, title, due FROM loans JOIN books ON books.id = book_id"
            " WHERE returned IS NULL AND due < ? ORDER BY due, loans.id",
            (day,),
        ).fetchall()
    return {
        "loans": [
            {"loan_id": loan_id, "member": member, "title": title, "days_late": (today - date.fromisoformat(due)).days}
            for loan_id, member, title, due in rows
        ]
    }


def popular_books(limit: int = 3) -> dict:
    """Return {"books": [{"book_id", "readers", "loans"}, ...]}: the first `limit` books of a ranking of them all.

    `loans` counts a book's loans, open or not, and `readers` the different members among them; a book that was
    never lent has 0 of both. Rank by most readers, then most loans, then lowest id.
    Error: "bad_limit" unless limit is from 1 to 50.
    """
    if not 1 <= limit <= 50:
        return {"error": "bad_limit"}
    with database() as db:
        rows = db.execute(
            "SELECT books.id AS book_id, COUNT(DISTINCT member) AS readers, COUNT(loans.id) AS loans"
            " FROM books LEFT JOIN loans ON loans.book_id = books.id"
            " GROUP BY books.id ORDER BY readers DESC, loans DESC, books.id LIMIT ?",
            (limit,),
        ).fetchall()
    return {"books": [dict(row) for row in rows]}
