"""500 test cases on one server, against a bare FastMCP client loop that makes the same calls.

Both sides start the same server. mcpflow also reads the cases file, checks three rules a case and writes its results.
Start-up would hide much of the difference, so the calls alone are held to the same limit. Exits with 1 on a miss.
"""

import asyncio
import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

from fastmcp import Client
from fastmcp.client.transports import StdioTransport

from mcpflow import cases

COUNT = 500
ROUNDS = 3
LIMIT = 1.5

SERVER = """
from fastmcp import FastMCP

mcp = FastMCP("words")


@mcp.tool
def word_stats(text: str) -> dict:
    return {"word_count": len(text.split())}


mcp.run(show_banner=False)
"""


def case(number: int) -> dict:
    words = number % 20
    rules = [
        "contains_key:word_count",
        {"type": "equals", "value": {"word_count": words}},
        {"type": "schema", "value": {"type": "object", "required": ["word_count"]}},
    ]
    return {"toolName": "word_stats", "input": {"text": "word " * words}, "expect": {"validation_rules": rules}}


async def bare(folder: Path) -> tuple[float, float]:
    """Seconds in all, and for the calls alone."""
    started = time.perf_counter()
    transport = StdioTransport(sys.executable, [str(folder / "server.py")], keep_alive=False, log_file=folder / "log")
    async with Client(transport) as client:
        await client.list_tools()
        calling = time.perf_counter()
        for number in range(COUNT):
            await client.call_tool("word_stats", {"text": "word " * (number % 20)})
        calls = time.perf_counter() - calling
    return time.perf_counter() - started, calls


def ours(folder: Path) -> tuple[float, float]:
    started = time.perf_counter()
    report = cases.run(folder / "server.py", folder / "testcases.json", output=folder / "results")
    if report.tally.passed != COUNT:
        sys.exit(f"Only {report.tally.passed} of {COUNT} cases passed.")
    return time.perf_counter() - started, sum(result.seconds for result in report.cases)


def main() -> int:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "server.py").write_text(SERVER)
        (folder / "testcases.json").write_text(json.dumps([case(number) for number in range(COUNT)]))
        rounds = [(asyncio.run(bare(folder)), ours(folder)) for _ in range(ROUNDS)]
    missed = False
    for index, label in enumerate(("whole run", "calls alone")):
        theirs, mine = (statistics.median(one[side][index] for one in rounds) for side in (0, 1))
        ratio = statistics.median(one[1][index] / one[0][index] for one in rounds)
        missed |= ratio > LIMIT
        print(f"{label}: mcpflow {mine:.2f} s, bare client {theirs:.2f} s, ratio {ratio:.2f} (at most {LIMIT})")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
