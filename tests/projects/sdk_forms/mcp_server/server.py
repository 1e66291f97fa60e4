"""A server on the official SDK, of either major version, that is made inside a function."""

from contextlib import asynccontextmanager

try:
    from mcp.server.mcpserver import Context
    from mcp.server.mcpserver import MCPServer as Server
except ImportError:
    from mcp.server.fastmcp import Context
    from mcp.server.fastmcp import FastMCP as Server

import work


def late(n: int) -> int:
    return n - 1


@asynccontextmanager
async def lifespan(server):
    server.add_tool(late)
    yield {}


def main():
    app = Server("sdk", lifespan=lifespan)
    app.add_tool(work.square, name="squared")

    @app.tool()
    async def negate(n: int, ctx: Context) -> int:
        return -n

    @app.tool()
    def cube_tool(n: int) -> str:
        return str(work.cube(n))

    app.run()


if __name__ == "__main__":
    main()
