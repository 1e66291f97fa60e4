"""The operator's HTTP service, which the server starts on loopback. tools/stations.py describes its API."""

import json
import re
import threading
from collections import Counter
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingTCPServer
from urllib.parse import parse_qsl, urlsplit

STATIONS_FILE = Path(__file__).resolve().parents[1] / "data" / "stations.json"
PAGE_SIZE = 2


class Operator:
    """The service's state, and its answer to each request as a status and a body."""

    def __init__(self):
        records = json.loads(STATIONS_FILE.read_text(encoding="utf-8"))
        self.meters = {record["id"]: record.pop("meter") for record in records}
        self.stations = {record["id"]: record for record in records}
        self.meter_requests = Counter()
        self.holds = {}
        self.last_hold = 0

    def answer(self, method, path, query, body):
        match = re.fullmatch(r"/(stations|holds)(?:/(\d+))?(/trips)?", path)
        number = int(match[2]) if match and match[2] else None
        match method, *(match.groups() if match else ()):
            case "GET", "stations", None, None:
                return self.list_stations(query)
            case "GET", "stations", _, None if number in self.stations:
                return 200, self.stations[number]
            case "GET", "stations", _, "/trips" if number in self.stations:
                return self.read_meter(number)
            case "POST", "holds", None, None:
                return self.hold(**json.loads(body))
            case "DELETE", "holds", _, None if number in self.holds:
                return self.release(number, query.get("rider", ""))
        return 404, {}

    def list_stations(self, query):
        stations = [s for s in self.stations.values() if query.get("district") in (None, s["district"])]
        start = int(query.get("cursor", 0))
        end = start + PAGE_SIZE
        return 200, {"items": stations[start:end], "next": str(end) if end < len(stations) else None}

    def read_meter(self, number):
        meter = self.meters[number]
        self.meter_requests[number] += 1
        if self.meter_requests[number] % (meter["busy_replies"] + 1):
            return 503, {}
        return 200, {"minutes": meter["minutes"]}

    def hold(self, station, rider, kind):
        if station not in self.stations:
            return 404, {}
        if any(hold["rider"] == rider for hold in self.holds.values()):
            return 409, {"reason": "rider_has_hold"}
        if not self.stations[station]["open"]:
            return 409, {"reason": "closed"}
        if not self.stations[station]["bikes"][kind]:
            return 409, {"reason": "none_left"}
        self.stations[station]["bikes"][kind] -= 1
        self.last_hold += 1
        self.holds[self.last_hold] = {"id": self.last_hold, "station": station, "rider": rider, "kind": kind}
        return 201, self.holds[self.last_hold]

    def release(self, number, rider):
        if self.holds[number]["rider"] != rider:
            return 403, {}
        hold = self.holds.pop(number)
        self.stations[hold["station"]]["bikes"][hold["kind"]] += 1
        return 200, hold


class Handler(BaseHTTPRequestHandler):
    def respond(self):
        url = urlsplit(self.path)
        query = dict(parse_qsl(url.query, keep_blank_values=True))
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with self.server.lock:
            status, answer = self.server.operator.answer(self.command, url.path, query, body)
            content = json.dumps(answer).encode()
        self.send_response_only(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_DELETE = respond


@contextmanager
def running_service():
    """Serve on a free loopback port, and yield the base URL."""
    with ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        server.operator = Operator()
        server.lock = threading.Lock()
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()
