"""A library desk on SQLite."""

import csv
import secrets
import sqlite3
from contextlib import closing
from datetime import date, timedelta

from fastmcp import Context, FastMCP
from fastmcp.exceptions import ToolError

mcp = FastMCP("lending")
FINE_PER_DAY = 0.35
MAX_FINE = 10.0


def connect() -> sqlite3.Connection:
    db = sqlite3.connect("library.db")
    db.row_factory = sqlite3.Row
    db.executescript("""
        CREATE TABLE IF NOT EXISTS books (isbn TEXT PRIMARY KEY, title TEXT, copies INTEGER);
        CREATE TABLE IF NOT EXISTS loans (code TEXT PRIMARY KEY, isbn TEXT, member TEXT, due TEXT,
            returned INTEGER DEFAULT 0, created TEXT DEFAULT CURRENT_TIMESTAMP);
    """)
    return db


@mcp.tool
async def import_books(csv_path: str, ctx: Context) -> str:
    """Load isbn,title,copies rows into books, replacing known ones and skipping rows with no copies.
    Says how many were imported and how many skipped."""
    imported = skipped = 0
    with open(csv_path, newline="") as file, closing(connect()) as db, db:
        for row in csv.DictReader(file):
            if int(row["copies"]) <= 0:
                skipped += 1
                continue
            db.execute("INSERT OR REPLACE INTO books VALUES (?, ?, ?)", (row["isbn"], row["title"], int(row["copies"])))
            imported += 1
    await ctx.info("import finished")
    return f"📚 Imported {imported} books ({skipped} skipped)."


@mcp.tool
def lend_book(isbn: str, member: str, days: int = 14) -> str:
    """Take one copy off the shelf and record a loan that is due in `days` days, with a random code like LN-1A2B3C4D.
    Says the code and the due date. Raises ToolError for an unknown book, no copy left, or days outside 1 to 28."""
    if not 1 <= days <= 28:
        raise ToolError("Loans run from 1 to 28 days")
    with closing(connect()) as db, db:
        book = db.execute("SELECT * FROM books WHERE isbn = ?", (isbn,)).fetchone()
        if book is None or book["copies"] < 1:
            raise ToolError(f"{isbn} is not available")
        code, due = "LN-" + secrets.token_hex(4).upper(), date.today() + timedelta(days=days)
        db.execute("UPDATE books SET copies = copies - 1 WHERE isbn = ?", (isbn,))
        db.execute("INSERT INTO loans (code, isbn, member, due) VALUES (?, ?, ?, ?)", (code, isbn, member, due.isoformat()))
    return f"Loan {code} created, due on {due}."


@mcp.tool
def return_book(code: str, days_late: int = 0) -> dict:
    """Mark an open loan returned and put the copy back. Returns success, member and fine: FINE_PER_DAY for each
    day late, at most MAX_FINE, rounded to cents. For any other code, success is False, with an error."""
    with closing(connect()) as db, db:
        loan = db.execute("SELECT * FROM loans WHERE code = ? AND returned = 0", (code,)).fetchone()
        if not loan:
            return {"success": False, "error": f"No open loan with code {code}"}
        db.execute("UPDATE loans SET returned = 1 WHERE code = ?", (code,))
        db.execute("UPDATE books SET copies = copies + 1 WHERE isbn = ?", (loan["isbn"],))
    return {"success": True, "member": loan["member"], "fine": round(min(max(days_late, 0) * FINE_PER_DAY, MAX_FINE), 2)}


@mcp.tool
def search_books(query: str, available_only: bool = False) -> list[dict]:
    """The books (isbn, title, copies) whose title contains the query, ignoring case, sorted by title."""
    with closing(connect()) as db:
        rows = [dict(row) for row in db.execute("SELECT * FROM books ORDER BY title")]
    return [r for r in rows if query.lower() in r["title"].lower() and (r["copies"] > 0 or not available_only)]


@mcp.tool
def overdue_report(days_ahead: int) -> dict:
    """The open loans that will be past their due date `days_ahead` days from today.
    Returns as_of (that ISO date) and loans: member and days_overdue for each, the most overdue first."""
    as_of = date.today() + timedelta(days=days_ahead)
    with closing(connect()) as db:
        rows = db.execute("SELECT * FROM loans WHERE returned = 0 AND due < ? ORDER BY due, rowid", (as_of.isoformat(),)).fetchall()
    return {"as_of": as_of.isoformat(), "loans": [{"member": r["member"], "days_overdue": (as_of - date.fromisoformat(r["due"])).days} for r in rows]}


if __name__ == "__main__":
    mcp.run()
