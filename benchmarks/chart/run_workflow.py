import asyncio
from pathlib import Path

from fastmcp import Client


async def main():
    async with Client(Path("mcp_server/server.py")) as client:
        for tool, arguments in [
            ("bar_chart", {"labels": ["a", "b", "c"], "values": [3, 5, 2], "title": "Sales", "name": "sales"})
        ]:
            print((await client.call_tool(tool, arguments)).content)


asyncio.run(main())
