from contextlib import asynccontextmanager

from fastmcp import FastMCP


@asynccontextmanager
async def lifespan(server):
    yield {}


child = FastMCP("child")
grandchild = FastMCP("grandchild")
living = FastMCP("living", lifespan=lifespan)
copied = FastMCP("copied")


@child.tool
def mounted(n: int) -> int:
    return n + 30


@grandchild.tool
def deep(n: int) -> int:
    return n + 31


@living.tool
def with_lifespan(n: int) -> int:
    return n + 32


@copied.tool
def taken_over(n: int) -> int:
    return n + 33
