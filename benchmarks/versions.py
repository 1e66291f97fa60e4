"""Time `cases.diff` of a 50-tool server against a bare client that makes the same calls and restarts."""

import asyncio
import os
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

from fastmcp import Client
from fastmcp.client.transports import StdioTransport

from mcpflow import cases
from mcpflow.cases.versions.hosts import _Client

TARGET = 2.0
SERVER = """
import json
from pathlib import Path
from fastmcp import FastMCP

mcp, FILE = FastMCP("lists"), Path("lists.json")


def register(kind):
    def add(title: str, rank: int = 1, pinned: bool = False) -> str:
        lists = json.loads(FILE.read_text())
        lists.setdefault(kind, []).append({"title": title, "rank": rank, "pinned": pinned})
        FILE.write_text(json.dumps(lists))
        return f"Added {title}"

    def find(query: str, limit: int = 5) -> list[dict]:
        return [one for one in json.loads(FILE.read_text()).get(kind, []) if query in one["title"]][:limit]

    mcp.tool(add, name=f"add_{kind}")
    mcp.tool(find, name=f"find_{kind}")


for letter in "abcdefghijklmnopqrstuvwxy":
    register(f"kind{letter}")
mcp.run(show_banner=False)
"""


async def bare(script: Path, folder: Path, lives: list[list[tuple[str, dict]]]) -> None:
    env = {"FASTMCP_CHECK_FOR_UPDATES": "off", "FASTMCP_LOG_LEVEL": "CRITICAL"}
    for calls in lives:
        async with Client(StdioTransport(sys.executable, [str(script)], env, str(folder), keep_alive=False)) as client:
            await client.list_tools()
            for tool, arguments in calls:
                (folder / "lists.json").write_text("{}")
                await client.call_tool(tool, arguments, raise_on_error=False)


def main() -> int:
    os.environ["FASTMCP_CHECK_FOR_UPDATES"] = "off"
    lives: list[list[tuple[str, dict]]] = []
    start, call = _Client.start, _Client.call

    def noting_start(self):
        lives.append(calls := [])
        self.noted = calls
        return start(self)

    def noting_call(self, tool, arguments):
        self.noted.append((tool, arguments))
        return call(self, tool, arguments)

    with tempfile.TemporaryDirectory() as name:
        script, folder = Path(name, "server.py"), Path(name, "files")
        script.write_text(SERVER)
        folder.mkdir()
        (folder / "lists.json").write_text("{}")
        started = time.perf_counter()
        with mock.patch.multiple(_Client, start=noting_start, call=noting_call):
            report = cases.diff(script, script, fixture=folder)
        ours, started = time.perf_counter() - started, time.perf_counter()
        if report.changes or report.exercised < 50:
            sys.exit(f"The diff went wrong: {report}")
        asyncio.run(bare(script, folder, lives))
        theirs = time.perf_counter() - started
    detail = f"{ours:.1f} s and {theirs:.1f} s for {sum(map(len, lives))} calls and {len(lives)} starts"
    met = ours <= TARGET * theirs
    print(f"{'met' if met else 'MISSED'}  diff / bare client {ours / theirs:.2f}, at most {TARGET:g}: {detail}")
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
