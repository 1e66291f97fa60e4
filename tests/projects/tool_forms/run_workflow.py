import asyncio
from pathlib import Path

from fastmcp import Client


async def main():
    async with Client(Path("mcp_server/server.py")) as client:
        for tool in await client.list_tools():
            print(tool.name, (await client.call_tool(tool.name, {"n": 3})).content)


asyncio.run(main())
