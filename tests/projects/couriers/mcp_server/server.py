import csv
import math
import random
import re
import secrets
import sqlite3
from collections import Counter
from datetime import datetime, timedelta
from enum import Enum
from pathlib import Path
from typing import Annotated, Optional

from fastmcp import FastMCP
from fastmcp.exceptions import ToolError
from pydantic import BaseModel, Field

mcp = FastMCP("Couriers")
with open(Path(__file__).parents[1] / "data" / "depots.csv", newline="") as file:
    DEPOTS = {row["code"]: row for row in csv.DictReader(file)}
DB = sqlite3.connect(":memory:", check_same_thread=False)
DB.row_factory = sqlite3.Row
DB.executescript(
    """
    CREATE TABLE couriers (id INTEGER PRIMARY KEY, email TEXT UNIQUE, name TEXT, depot TEXT, token TEXT);
    CREATE TABLE jobs (id INTEGER PRIMARY KEY, courier INTEGER, note TEXT, priority TEXT, status TEXT, made TEXT);
    """
)
NEXT = {"open": ["picked_up", "cancelled"], "picked_up": ["delivered", "lost"]}


class Priority(str, Enum):
    low = "low"
    normal = "normal"
    urgent = "urgent"


class Page(BaseModel):
    items: list[dict]
    total: int
    next_page: Optional[int]


@mcp.tool
def hire(email: str, name: str, depot: str = "LIS") -> dict:
    """Add a courier, with the email in lower case and a fresh secret token. Returns id, email, depot and token.

    Raises ToolError if the email is taken (in any letter case) or the depot is unknown."""
    if depot not in DEPOTS:
        raise ToolError("no such depot")
    token = secrets.token_urlsafe(12)
    try:
        cursor = DB.execute("INSERT INTO couriers VALUES (NULL, ?, ?, ?, ?)", (email.lower(), name, depot, token))
    except sqlite3.IntegrityError:
        raise ToolError("that email is taken")
    return {"id": cursor.lastrowid, "email": email.lower(), "depot": depot, "token": token}


@mcp.tool
def assign(courier_id: int, note: str, priority: Priority = Priority.normal) -> dict:
    """Give a courier an open job, stamped with the time. Returns job_id and open_jobs, the courier's number of open jobs.

    Raises ToolError for an unknown courier, or one who has three open jobs, unless this one is urgent."""
    if not DB.execute("SELECT 1 FROM couriers WHERE id = ?", (courier_id,)).fetchone():
        raise ToolError("no such courier")
    busy = DB.execute("SELECT count(*) FROM jobs WHERE courier = ? AND status = 'open'", (courier_id,)).fetchone()[0]
    if busy >= 3 and priority != Priority.urgent:
        raise ToolError("too busy")
    row = (courier_id, note, priority.value, datetime.now().isoformat())
    return {"job_id": DB.execute("INSERT INTO jobs VALUES (NULL, ?, ?, ?, 'open', ?)", row).lastrowid, "open_jobs": busy + 1}


@mcp.tool
def advance(job_id: int, status: str) -> str:
    """Move a job to a status that NEXT allows after its current one, and confirm it. Otherwise raises ToolError."""
    row = DB.execute("SELECT status FROM jobs WHERE id = ?", (job_id,)).fetchone()
    if row is None or status not in NEXT.get(row["status"], []):
        raise ToolError("that move is not allowed")
    DB.execute("UPDATE jobs SET status = ? WHERE id = ?", (status, job_id))
    return f"Job {job_id} is now {status}."


@mcp.tool
def find_jobs(text: str = "", status: Optional[str] = None, page: Annotated[int, Field(ge=1)] = 1, per_page: Annotated[int, Field(ge=1)] = 2) -> Page:
    """Jobs whose note contains the text (ignoring case), highest id first. Items have id, note, priority and status.

    total counts all matches; next_page is None on the last page."""
    rows = DB.execute("SELECT id, note, priority, status FROM jobs ORDER BY id DESC").fetchall()
    found = [dict(row) for row in rows if text.lower() in row["note"].lower() and status in (None, row["status"])]
    end = page * per_page
    return Page(items=found[end - per_page : end], total=len(found), next_page=page + 1 if end < len(found) else None)


@mcp.tool
def nearest_open(lat: float, lon: float, at: str) -> Optional[dict]:
    """The nearest depot that is open at HH:MM (open_from included, open_to not; hours may pass midnight), or None.

    Returns its code and km: haversine with a radius of 6371, rounded to one decimal."""
    best = None
    for depot in DEPOTS.values():
        start, end = depot["open_from"], depot["open_to"]
        if not (start <= at < end if start < end else at >= start or at < end):
            continue
        p1, p2 = math.radians(lat), math.radians(float(depot["lat"]))
        h = math.sin((p2 - p1) / 2) ** 2 + math.cos(p1) * math.cos(p2) * math.sin(math.radians(float(depot["lon"]) - lon) / 2) ** 2
        km = 2 * 6371 * math.asin(math.sqrt(h))
        if best is None or km < best[0]:
            best = km, depot["code"]
    return best and {"code": best[1], "km": round(best[0], 1)}


@mcp.tool
def promise_date(ordered_at: str, working_days: int) -> str:
    """The date (YYYY-MM-DD) that many working days (Monday to Friday) after an ISO timestamp. From 16:00 on, one more."""
    moment = datetime.fromisoformat(ordered_at)
    left, day = working_days + (moment.hour >= 16), moment.date()
    while left > 0:
        day += timedelta(days=1)
        left -= day.weekday() < 5
    return day.isoformat()


@mcp.tool
def redact(message: str) -> dict:
    """Replace each email address with [email], and each run of nine or more digits with [phone].

    Returns the "text" and "counts", which has only the kinds that were found ("email", "phone")."""
    counts = Counter()
    for kind, pattern in (("email", r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+"), ("phone", r"\d{9,}")):
        message, found = re.subn(pattern, f"[{kind}]", message)
        if found:
            counts[kind] = found
    return {"text": message, "counts": dict(counts)}


@mcp.tool
def roll_shifts(couriers: int, days: int = 5) -> dict:
    """Draw at random how many couriers (0 to `couriers`) work on each day. Returns "per_day" and its sum, "shifts"."""
    per_day = [random.randint(0, couriers) for _ in range(days)]
    return {"per_day": per_day, "shifts": sum(per_day)}


@mcp.tool
def merge_stops(stops: list[dict]) -> list[dict]:
    """Merge stops with the same postcode (ignoring spaces and case), in order of first appearance.

    A merged stop has the first one's postcode as written, the sum of parcels, and the sorted distinct tags of all."""
    merged = {}
    for stop in stops:
        entry = merged.setdefault(stop["postcode"].replace(" ", "").upper(), {"postcode": stop["postcode"], "parcels": 0, "tags": []})
        entry["parcels"] += stop["parcels"]
        entry["tags"] = sorted({*entry["tags"], *stop["tags"]})
    return list(merged.values())


if __name__ == "__main__":
    mcp.run()
