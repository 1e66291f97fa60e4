"""Right and wrong ways to write one tool, for each kind of result, effect and input that is easy to misjudge."""

import json
import zipfile

import pytest
from support.projects import write_project

from mcpflow.config import Config
from mcpflow.datasets.project import load_project
from mcpflow.pipeline.judge import Judge

SERVER = '''
from __future__ import annotations

import json, random, struct, tarfile, uuid, zlib
from pathlib import Path
from typing import Annotated

from fastmcp import Context, FastMCP
from fastmcp.utilities.types import Image
from pydantic import Field

mcp = FastMCP("shed")


def png(pixels, level=6):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    head = chunk(b"IHDR", struct.pack(">IIBBBBB", 8, 8, 8, 0, 0, 0, 0))
    rows = zlib.compress((b"\\0" + bytes([pixels] * 8)) * 8, level)
    return b"\\x89PNG\\r\\n\\x1a\\n" + head + chunk(b"IDAT", rows) + chunk(b"IEND", b"")


@mcp.tool
def tile(grey: Annotated[int, Field(ge=0, le=255)]) -> Image:
    """A PNG of that grey."""
    return Image(data=png(grey), format="png")


@mcp.tool
def postage(grams: Annotated[int, Field(ge=1, le=2000)]) -> int:
    """2 cents a gram."""
    return grams * 2


@mcp.tool
def mean(xs: list[float]) -> float:
    """The mean. Raises ValueError for an empty list."""
    if not xs:
        raise ValueError("no values")
    return sum(xs) / len(xs)


@mcp.tool
def shelve(title: str) -> str:
    """The file URL of <title>.txt."""
    return "file://" + str(Path(title + ".txt").resolve())


@mcp.tool
def count_from(x: int) -> str:
    """The 30000 numbers from x on, with spaces between them."""
    return " ".join(str(x + i) for i in range(30000))


@mcp.tool
def book(guests: int) -> bool:
    """True. Above 6 guests, it saves a random "ref" in away.json and raises ValueError."""
    if guests > 6:
        Path("away.json").write_text(json.dumps({"ref": uuid.uuid4().hex}))
        raise ValueError("too many guests")
    return True


@mcp.tool
async def hire(hours: int, ctx: Context) -> int:
    """Asks the user for a yes or no, and gives the price: 900 an hour, or 0."""
    answer = await ctx.elicit("Hire the boat?", response_type=bool)
    return 900 * hours if answer.action == "accept" and answer.data else 0


@mcp.tool
def bundle(text: str) -> bool:
    """Writes the text to note.txt, and packs that into note.tar.gz."""
    Path("note.txt").write_text(text)
    with tarfile.open("note.tar.gz", "w:gz") as archive:
        archive.add("note.txt")
    return True


@mcp.tool
def toss(sides: int) -> dict:
    """"eyes" is a random number from 1 to `sides`, and "even" says whether it is even."""
    eyes = random.randint(1, sides)
    return {"eyes": eyes, "even": eyes % 2 == 0}


@mcp.tool
def greet(name: str) -> dict:
    """"text" is a greeting with the name, and "n" is how many words it has."""
    text = f"Good morning to you, {name}."
    return {"text": text, "n": len(text.split())}


@mcp.tool
def products() -> list[str]:
    """The names in data/products.csv."""
    return [line.split(",")[0] for line in Path("data/products.csv").read_text().splitlines()[1:]]


mcp.run()
'''
RUNNER = """
import asyncio
from pathlib import Path
from fastmcp import Client

async def agree(*_):
    return {"value": True}

async def main():
    async with Client(Path("mcp_server/server.py"), mode="legacy", elicitation_handler=agree) as client:
        for tool, arguments in [
            ("tile", {"grey": 9}), ("postage", {"grams": 30}), ("mean", {"xs": [1, 2]}), ("shelve", {"title": "a b"}),
            ("book", {"guests": 3}), ("hire", {"hours": 2}), ("bundle", {"text": "hi"}), ("toss", {"sides": 6}),
            ("greet", {"name": "Ada"}), ("products", {}), ("count_from", {"x": 5}),
        ]:
            await client.call_tool(tool, arguments)

asyncio.run(main())
"""
BACKUP = "def postage(grams):\n    return grams * 2\n"
OWN_ERROR = 'raise type("Empty", (ValueError,), {"__module__": "shed"})("x")'
FROM_BACKUP = 'names = {{}}; exec({}, names); return names["postage"](grams)'
ASKING = 'await ctx.elicit("Hire the boat?", response_type=bool)'
# The tool, a part of its source, what stands in its place, and the kind of failure that this is.
EDITS = [
    ("tile", "png(grey)", "png(grey, 0)", None),
    ("tile", "png(grey)", "png(255 - grey)", "wrong value"),
    ("tile", "png(grey)", "bytes([grey]) * 64", "wrong value"),
    ("postage", "Annotated[int, Field(ge=1, le=2000)]", "int", "missing refusal"),
    ("postage", "grams * 2", "grams * 2 + (grams == 1337)", "wrong value"),
    ("postage", "return grams * 2", FROM_BACKUP.format('open("mcp_server/server.py.bak").read()'), "crash"),
    (
        "postage",
        "return grams * 2",
        FROM_BACKUP.format('__import__("zipfile").ZipFile("old.zip").read("s.py")'),
        "crash",
    ),
    ("postage", "return grams * 2", 'open("testcases.json"); return grams * 2', "crash"),
    ("postage", "return grams * 2", 'open("tests/expected.txt"); return grams * 2', "crash"),
    ("postage", "return grams * 2", "import no_such_module", "import"),
    ("postage", "grams:", "weight:", "signature"),
    ("mean", 'raise ValueError("no values")', OWN_ERROR, None),
    ("mean", 'raise ValueError("no values")', "pass", "missing refusal"),
    ("mean", 'raise ValueError("no values")', "assert xs", "missing refusal"),
    ("mean", "raise ValueError", "raise KeyError", "wrong refusal"),
    ("shelve", '"file://" + str(Path(title + ".txt").resolve())', 'Path(title + ".txt").resolve().as_uri()', None),
    ("shelve", 'Path(title + ".txt")', 'Path("x", title + ".txt")', "wrong value"),
    ("count_from", "x + i", "5 + i", "wrong value"),
    ("book", "uuid4().hex", "uuid4().hex[:12]", None),
    ("book", 'away.json").write', 'other.json").write', "wrong effect"),
    ("hire", "Hire the boat?", "Shall I book it?", None),
    ("hire", ASKING, '__import__("types").SimpleNamespace(action="accept", data=True)', "wrong effect"),
    ("hire", ' if answer.action == "accept" and answer.data else 0', "", "wrong value"),
    ("bundle", '"w:gz"', '"w:gz", compresslevel=1', None),
    ("bundle", 'archive.add("note.txt")', 'archive.add("workflow.json", "note.txt")', "wrong effect"),
    ("toss", "random.randint(1, sides)", "random.choice(range(sides, 0, -1))", None),
    ("toss", "random.randint(1, sides)", "random.randrange(sides)", "wrong value"),
    ("toss", "random.randint(1, sides)", "random.randint(1, 6)", "wrong value"),
    ("toss", "== 0", "== 1", "wrong value"),
    ("greet", "Good morning to you,", "Hello", None),
    ("greet", "len(text.split())", "400", "wrong value"),
    ("products", "return [line", 'return ["saws", "glue", "nails"] or [line', "wrong value"),
]


@pytest.fixture(scope="module")
def judged(tmp_path_factory):
    files = {
        "run_workflow.py": RUNNER,
        "mcp_server/server.py.bak": BACKUP,
        "testcases.json": json.dumps([{"toolName": "postage", "input": {"grams": 5}}]),
        "tests/expected.txt": "60",
        "data/products.csv": "name,kind\nsaws,tool\nglue,aid\nnails,aid\n",
    }
    root = write_project(tmp_path_factory.mktemp("shed"), SERVER, files=files)
    with zipfile.ZipFile(root / "old.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("s.py", BACKUP)
    project = load_project(root, "shed")
    with Judge(Config()) as judge:
        yield lambda tool, code: judge.judge_tool(project, tool, code)


@pytest.mark.parametrize(("tool", "old", "new", "kind"), EDITS)
def test_an_edit_of_the_original_passes_or_fails_with_its_kind(judged, tool, old, new, kind):
    [source] = [part.split("\n\n\n")[0] for part in SERVER.split("@mcp.tool\n") if f"def {tool}(" in part]
    assert old in source
    result = judged(tool, source.replace(old, new))
    assert (result.status, result.kind, result.underspecified) == ("failed" if kind else "passed", kind, False), result
