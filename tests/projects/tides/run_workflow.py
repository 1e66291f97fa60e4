"""Ask a tide service, which this script starts on the loopback interface, about two harbours."""

import asyncio
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from fastmcp import Client

GAUGES = {"/brest": 5.62, "/cork": 3.18}


class Service(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200 if self.path in GAUGES else 404)
        self.end_headers()
        self.wfile.write(json.dumps({"metres": GAUGES.get(self.path)}).encode())

    def log_message(self, *arguments):
        pass


async def main():
    service = HTTPServer(("127.0.0.1", 0), Service)
    threading.Thread(target=service.serve_forever, daemon=True).start()
    async with Client("mcp_server/server.py") as client:
        for harbour in ("brest", "cork"):
            arguments = {"base_url": f"http://127.0.0.1:{service.server_port}", "harbour": harbour}
            print((await client.call_tool("tide_height", arguments)).data)


asyncio.run(main())
