"""A tool of every form. Each takes one integer, `n`."""

import asyncio
import calendar
import json
import logging
import sys
from functools import partial
from pathlib import Path
from types import MethodType

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import fastmcp
from fastmcp import Context, FastMCP
from fastmcp.tools import Tool
from fastmcp.tools.tool_transform import ArgTransform

from mcp_server.tools.functions import two_names
from tools import children, functions, work
from tools.decorators import checked
from tools.objects import Tally, setup_tools
from tools.work import by_alias as _by_alias
from tools.work import compute_unrelated, read_table, suffixed

mcp = FastMCP("forms")
tally = Tally()

for function in (functions.imported, functions.with_wraps, functions.without_wraps, functions.hand_signed):
    mcp.tool()(function)
mcp.tool(functions.with_context)
mcp.tool(name="imported_again")(functions.imported)
mcp.tool(name="new_name")(functions.old_name)
mcp.tool(two_names)
mcp.tool(checked(functions.checked_late))
mcp.tool(tally.bound)
mcp.tool(Tally.of_class)
mcp.tool(Tally.static)
mcp.add_tool(Tool.from_function(tally, name="callable_object"))
mcp.add_tool(Tool.from_function(functions.counted, name="counted"))
setup_tools(mcp, abs)


def fixed(function, value):
    if fastmcp.__version__.startswith("2."):  # it takes no partial
        return MethodType(function, value)
    tool = partial(function, value)
    tool.__name__, tool.__annotations__, tool.__module__ = function.__name__, {"n": int}, __name__
    return tool


mcp.add_tool(Tool.from_function(fixed(functions.shift, 9), name="shifted"))
mcp.add_tool(Tool.from_function(fixed(functions.scale, 2), name="doubled"))
mcp.add_tool(Tool.from_function(fixed(functions.scale, 3), name="tripled"))
mcp.tool(name="anonymous")(lambda n: n)
mcp.add_tool(Tool.from_tool(Tool.from_function(calendar.isleap), name="leap", transform_args={"year": ArgTransform(name="n")}))


def plain(n: int) -> int:
    return n + 40


mcp.add_tool(Tool.from_tool(Tool.from_function(plain), name="transformed"))


@mcp.tool()
def in_server(n: int) -> int:
    return n + 41


@mcp.tool()
def by_attribute(n: int) -> str:
    return json.dumps(work.by_attribute(n))


@mcp.tool()
async def by_local_import(n: int, ctx: Context) -> dict:
    """With logging and error handling around the call."""
    from tools.work import by_local_import

    await ctx.debug(f"starting on {n}")
    try:
        result = by_local_import(n=n)
    except ValueError as error:
        return {"error": str(error)}
    return {"status": "ok", **result}


@mcp.tool()
def by_alias(n: int) -> dict:
    return _by_alias(n)


@mcp.tool()
def suffixed_tool(n: int) -> dict:
    return suffixed(n)


@mcp.tool()
def unrelated_name(n: int) -> str:
    logging.info("computing")
    result = compute_unrelated(n)
    return json.dumps(result, indent=2)


@mcp.tool()
async def in_thread(n: int) -> int:
    return await asyncio.to_thread(work.in_thread, n)


@mcp.tool()
def with_default(n: int, extra: list[int] | None = None) -> int:
    if extra is None:
        extra = []
    return work.with_default(n, extra)


@mcp.tool()
def deposit(n: int) -> int:
    return tally.deposit(n)


@mcp.tool()
def find(n: int) -> int:
    record = tally.find(n)
    return record["n"]


@mcp.tool()
def reset(n: int) -> str:
    tally.reset(n)
    return "done"


@mcp.tool()
def rows(n: int) -> list[int]:
    return read_table(n)


@mcp.tool()
def row_sum(n: int) -> int:
    return sum(read_table(n))


@mcp.tool()
def outweighed(n: int) -> int:
    if n < 0:
        raise ValueError("negative")
    return sum(work.outweighed(i) * 2 for i in range(n % 100))


children.child.mount(children.grandchild, "inner")
mcp.mount(children.child, "child")
mcp.mount(children.living, "living")
if hasattr(mcp, "import_server"):
    asyncio.run(mcp.import_server(children.copied, "copied"))
else:
    mcp.mount(children.copied, "copied")

if __name__ == "__main__":
    mcp.run(show_banner=False)
