"""MCP servers that a test scripts in a few lines. They use no SDK, so they start at once and can break any rule."""

import contextlib
import json
import runpy
import sys
import textwrap
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.case_servers import FIXTURES

tool = runpy.run_path(str(FIXTURES / "bare.py"))["tool"]


def scripted(source):
    """The entry of a server that runs the source, with the names of `fixtures/bare.py` at hand."""
    head = f"import os, sys, time; sys.path.insert(0, {str(FIXTURES)!r}); from bare import *\n"
    return {"command": sys.executable, "args": ["-S", "-B", "-c", head + textwrap.dedent(source)]}


def listing(*tools):
    return scripted(f"serve({list(tools)!r})")


@contextlib.contextmanager
def over_http(tools, call):
    """Gives a URL on loopback. `call(name, session)` gives a status and a JSON-RPC body, or the body's chunks."""
    sessions = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["content-length"])))
            status, body = 200, {"error": {"code": -32601, "message": "Method not found"}}
            if "id" not in request:
                status, body = 202, []
            elif request["method"] == "initialize":
                sessions.append(str(len(sessions) + 1))
                about = {"capabilities": {}, "serverInfo": {"name": "s", "version": "1"}}
                body = {"result": {"protocolVersion": "2025-11-25", **about}}
            elif request["method"] == "tools/list":
                body = {"result": {"tools": [{"name": name, "inputSchema": {"type": "object"}} for name in tools]}}
            elif request["method"] == "tools/call":
                status, body = call(request["params"]["name"], self.headers["mcp-session-id"])
            self.send_response(status)
            self.send_header("content-type", "application/json")
            if request["method"] == "initialize":
                self.send_header("mcp-session-id", sessions[-1])
            self.end_headers()
            if isinstance(body, dict):
                body = [json.dumps({"jsonrpc": "2.0", "id": request["id"], **body}).encode()]
            with contextlib.suppress(OSError):
                self.wfile.writelines(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/mcp"
        finally:
            server.shutdown()
