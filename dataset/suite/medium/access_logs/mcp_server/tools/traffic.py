"""Questions about the requests that a site has served."""

import csv
import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from tools.audit_trail import logged

ROOT = Path(__file__).resolve().parents[2]
REPORTS = ROOT / "reports"


@dataclass(frozen=True)
class Request:
    second: int  # since midnight
    client: str
    path: str  # starts with "/", and has no query
    status: int
    millis: int


def load_requests(site: str) -> list[Request]:
    """A site's requests in the order of its file, which is not that of time. ValueError for an unknown site."""
    files = {path.stem: path for path in (ROOT / "data").glob("*.jsonl")}
    if site not in files:
        raise ValueError("Unknown site.")
    return [Request(**json.loads(line)) for line in files[site].read_text(encoding="utf-8").splitlines()]


@logged
def busiest_routes(site: str, limit: int = 3) -> list[dict]:
    """Return the first `limit` routes of load_requests(site) as {"route", "hits", "failures"}.

    A request's route is its path, with each segment between slashes that consists of digits replaced by ":id", and
    then without a trailing slash, unless the path is just "/". Failures are the hits with a status of 500 or more.
    Order by most hits, then by route. Raise ValueError if limit is less than 1.
    """
    if limit < 1:
        raise ValueError("The limit must be positive.")
    hits, failures = Counter(), Counter()
    for request in load_requests(site):
        route = "/".join(":id" if part.isdigit() else part for part in request.path.split("/"))
        if route != "/":
            route = route.removesuffix("/")
        hits[route] += 1
        failures[route] += request.status >= 500
    ranked = sorted(hits, key=lambda route: (-hits[route], route))
    return [{"route": route, "hits": hits[route], "failures": failures[route]} for route in ranked[:limit]]


@logged
def latency_percentile(site: str, percent: int, prefix: str = "/") -> int | None:
    """Return a percentile of `millis` over those of load_requests(site) whose path starts with prefix.

    It is the smallest of the values such that at least `percent` percent of them are no greater: there is no
    interpolation. Return None if no request matches. Raise ValueError unless percent is from 1 to 100.
    """
    if not 1 <= percent <= 100:
        raise ValueError("The percentile is out of range.")
    values = sorted(request.millis for request in load_requests(site) if request.path.startswith(prefix))
    for rank, value in enumerate(values, 1):
        if rank * 100 >= percent * len(values):
            return value
    return None


@logged
def split_visits(site: str, client: str, idle_seconds: int = 1800) -> list[dict]:
    """Group one client's requests from load_requests(site) into visits, {"start", "seconds", "requests"}, by start.

    Taken in order of time, a request begins a new visit if it comes more than idle_seconds after the one before.
    `start` is the second of a visit's first request, `seconds` the time from there to its last, and `requests`
    their number. An unknown client gives []. Raise ValueError if idle_seconds is negative.
    """
    if idle_seconds < 0:
        raise ValueError("The idle time cannot be negative.")
    visits = []
    previous = None
    for second in sorted(request.second for request in load_requests(site) if request.client == client):
        if previous is None or second - previous > idle_seconds:
            visit = {"start": second, "requests": 0}
            visits.append(visit)
        visit["seconds"] = second - visit["start"]
        visit["requests"] += 1
        previous = second
    return visits


@logged
def export_failures(site: str, min_status: int = 500) -> dict:
    """Write those of load_requests(site) whose status is at least min_status to REPORTS / "<site>.csv".

    Make the folder if it is missing, and replace the file if it exists. The file is UTF-8, in the csv module's
    default dialect, and has the header time,status,path even if no row follows. Rows are in order of time, ties in
    the order loaded, and time is written as HH:MM:SS. Return {"file": "reports/<site>.csv", "rows": their number}.
    Raise ValueError unless min_status is from 400 to 599. Nothing is written if anything is raised.
    """
    if not 400 <= min_status <= 599:
        raise ValueError("This status is not a failure.")
    failures = [request for request in load_requests(site) if request.status >= min_status]
    REPORTS.mkdir(exist_ok=True)
    with (REPORTS / f"{site}.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["time", "status", "path"])
        for request in sorted(failures, key=lambda request: request.second):
            minutes, second = divmod(request.second, 60)
            hour, minute = divmod(minutes, 60)
            writer.writerow([f"{hour:02}:{minute:02}:{second:02}", request.status, request.path])
    return {"file": f"reports/{site}.csv", "rows": len(failures)}
