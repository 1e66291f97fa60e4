"""A help desk's API with state and a language model, on loopback, and a project whose tools use them."""

import contextlib
import json
import os
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest import mock
from urllib.parse import parse_qsl, urlsplit

import mcpflow
from support.projects import write_project

TOKEN = "tok/3f9a+c41d=7e20b6"

SERVER = """
import json
import os

import httpx2
from fastmcp import FastMCP

mcp = FastMCP("desk")
MODEL = "small-1"


def client() -> httpx2.Client:
    headers = {"Authorization": f"Bearer {os.environ['DESK_TOKEN']}"}
    url = os.environ["DESK_URL"]
    return httpx2.Client(base_url=url, headers=headers, verify=url.startswith("https"))  # authorities are slow to load


@mcp.tool
def ticket_title(ticket_id: int) -> str:
    '''The title of GET /tickets/ID. Raises ValueError if there is no such ticket. Other HTTP errors propagate.'''
    reply = client().get(f"/tickets/{ticket_id}")
    if reply.status_code == 404:
        raise ValueError("no such ticket")
    return reply.raise_for_status().json()["title"]


@mcp.tool
def open_ids() -> list[int]:
    '''The id of each of the items of GET /tickets?page=N whose state is "open", while next_page is set.'''
    found, page = [], 1
    while page:
        data = client().get("/tickets", params={"page": page}).json()
        found += [one["id"] for one in data["items"] if one["state"] == "open"]
        page = data["next_page"]
    return found


@mcp.tool
def close_ticket(ticket_id: int, note: str) -> bool:
    '''PATCH /tickets/ID with the state "closed" and the note. True if that worked.'''
    return client().patch(f"/tickets/{ticket_id}", json={"state": "closed", "note": note}).is_success


@mcp.tool
def summarise(text: str, language: str) -> dict:
    '''Ask MODEL at /v1/chat/completions for a summary in a language. Gives {"summary": its reply, stripped}.'''
    messages = [{"role": "user", "content": f"Sum this up in {language}, briefly: {text}"}]
    reply = client().post("/v1/chat/completions", json={"model": MODEL, "messages": messages}).json()
    return {"summary": reply["choices"][0]["message"]["content"].strip()}


if __name__ == "__main__":
    mcp.run(show_banner=False)
"""
CALLS = [
    ("ticket_title", {"ticket_id": 41}),
    ("open_ids", {}),
    ("close_ticket", {"ticket_id": 42, "note": "Cable replaced"}),
    ("summarise", {"text": "The printer on floor two jams on thick paper", "language": "French"}),
]
REQUESTS = ["GET /tickets/41", "GET /tickets", "GET /tickets", "PATCH /tickets/42", "POST /v1/chat/completions"]
SAID = " Le papier épais bloque la machine du deuxième étage. "


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def respond(self):
        url, body = urlsplit(self.path), self.rfile.read(int(self.headers.get("content-length", 0)))
        self.server.seen.append(f"{self.command} {url.path}")
        status, value = self.answer(url.path, dict(parse_qsl(url.query)), body)
        data = json.dumps(value).encode()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(data)))
        self.end_headers()
        with contextlib.suppress(OSError):
            self.wfile.write(data)

    do_GET = do_POST = do_PATCH = respond

    def answer(self, path, query, body):
        tickets = self.server.tickets
        if path == "/echo":
            return 200, {"query": query, "url": self.path, "headers": dict(self.headers), "body": body.decode()}
        if path == "/large":
            return 200, "x" * 9 * 2**20
        if TOKEN not in self.headers.get("authorization", "") + self.headers.get("x-api-key", ""):
            return 401, {"error": "who are you?"}
        if path.endswith("/completions"):
            choice = {"index": 0, "message": {"role": "assistant", "content": SAID}, "finish_reason": "stop"}
            return 200, {"id": "c1", "object": "chat.completion", "created": 1, "model": "small-1", "choices": [choice]}
        if path.endswith("/messages"):
            head = {"id": "m1", "type": "message", "role": "assistant", "model": "small-1", "stop_reason": "end_turn"}
            usage = {"input_tokens": 1, "output_tokens": 1}
            return 200, head | {"content": [{"type": "text", "text": SAID}], "usage": usage}
        if path == "/tickets":
            page = int(query.get("page", 1))
            return 200, {"items": [*tickets.values()][2 * page - 2 : 2 * page], "next_page": 2 if page == 1 else None}
        if not (ticket := tickets.get(int(re.sub(r"\D", "", path) or 0))):
            return 404, {"error": "not found"}
        ticket |= json.loads(body or "{}")
        return 200, ticket

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def serving(context=None):
    """Gives the server, with its `host` and the requests that it has `seen`. The project's variables are set."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        if context:
            server.socket = context.wrap_socket(server.socket, server_side=True)
        rows = [(41, "No sound at all", "open"), (42, "Screen goes dark", "open"), (43, "Lost badge", "closed")]
        rows.append((44, "Slow login page", "open"))
        server.tickets = {id: {"id": id, "title": title, "state": state} for id, title, state in rows}
        server.seen, server.host = [], f"localhost:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        with mock.patch.dict(os.environ, DESK_URL=f"http{'s' * bool(context)}://{server.host}", DESK_TOKEN=TOKEN):
            yield server
        server.shutdown()


def desk_project(root, server=SERVER, calls=CALLS, **options):
    return write_project(root, server, calls, **options)


def with_tool(body):
    """The server, with a tool `probe` of these lines."""
    lines = "".join(f"    {line}\n" for line in body.strip().splitlines())
    return SERVER.replace("if __name__", f"@mcp.tool\ndef probe() -> str:\n{lines}\n\nif __name__")


def record(root, service, **options):
    return mcpflow.record(root, **{"allow_hosts": service.host, "env": "DESK_URL", "secrets": "DESK_TOKEN"} | options)
