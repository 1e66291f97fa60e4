"""A project for the whole-workflow tasks, with random ids, a file, memory, a cache and plain numbers."""

import re
import textwrap

from support.projects import write_project

TOOLS = """
import json
import uuid
from pathlib import Path

RACK = Path("data/rack.json")
RATE = 3  # coins an hour
notes = {}
cache = {}


def _rack():
    "Gives the coats by ticket."
    return json.loads(RACK.read_text())


def _refuse(ticket):
    return {"problem": f"Nothing hangs under {ticket} today."}


def leave(owner: str) -> dict:
    "Stores the owner under a new ticket in RACK, and returns it as `ticket`."
    ticket = uuid.uuid4().hex
    RACK.write_text(json.dumps({**_rack(), ticket: owner}))
    return {"ticket": ticket}


def collect(ticket: str) -> dict:
    "Takes the coat off RACK, and returns its `owner`. An unknown ticket gives a `problem`."
    rack = _rack()
    if ticket not in rack:
        return _refuse(ticket)
    owner = rack.pop(ticket)
    RACK.write_text(json.dumps(rack))
    return {"owner": owner}


def count() -> int:
    "The number of coats that _rack gives."
    return len(_rack())


def fee(hours: int, tip: int = 0) -> int:
    "RATE for each hour, plus the tip."
    return cache.setdefault((hours, tip), hours * RATE + tip)


def note(topic: str, text: str) -> bool:
    "Remembers the text under the topic, and returns true."
    notes[topic] = text
    return True


def recall(topic: str) -> str:
    "The text under the topic, or an empty one."
    return notes.get(topic, "")
"""
SERVER = """
from fastmcp import FastMCP
from tools import desk

mcp = FastMCP("cloakroom", tools=[desk.leave, desk.collect, desk.count, desk.fee, desk.note, desk.recall])

if __name__ == "__main__":
    mcp.run(show_banner=False)
"""
ONE_FILE = TOOLS + SERVER.replace("from tools import desk", "").replace("desk.", "")
"""A right answer to `server_generation`."""

HEAD = """
import asyncio
from pathlib import Path

from fastmcp import Client


async def main():
    async with Client(Path("mcp_server/server.py")) as client:

        async def call(tool, **arguments):
            return (await client.call_tool(tool, arguments)).data

"""
BODY = """\
ada = (await call("leave", owner="Ada"))["ticket"]
coats = await call("count")
await call("fee", hours=coats)
await call("fee", hours=1, tip=5)
await call("recall", topic="lost")
await call("leave", owner="Bo")
await call("collect", ticket=ada)
await call("note", topic="found", text="a glove")
"""


def runner(body=BODY):
    return HEAD + textwrap.indent(body, " " * 8) + "\n\nasyncio.run(main())\n"


def write_cloakroom(root):
    files = {"mcp_server/tools/desk.py": TOOLS, "run_workflow.py": runner(), "data/rack.json": "{}"}
    return write_project(root, SERVER, files=files, name="Cloakroom")


def ids_in(prompt, *starts):
    """The id of the step whose line starts with each of these texts."""
    return [re.search(rf"^(s\d+): {re.escape(start)}", prompt, re.MULTILINE)[1] for start in starts]


def shown_half(prompt):
    return re.search(r"so far:\n```python\n(.*?)\n```", prompt, re.DOTALL)[1]
