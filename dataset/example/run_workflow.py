import asyncio
from pathlib import Path

from fastmcp import Client


async def main():
    async with Client(Path("mcp_server/server.py")) as client:
        a = (await client.call_tool("fetch_data", {"key": "a"})).data
        b = (await client.call_tool("fetch_data", {"key": "b"})).data
        total = (await client.call_tool("add", {"a": a, "b": b})).data
        difference = (await client.call_tool("subtract", {"a": a, "b": b})).data
        product = (await client.call_tool("multiply", {"a": total, "b": difference})).data
        quotient = (await client.call_tool("divide", {"a": product, "b": 5})).data
    print(f"({a} + {b}) * ({a} - {b}) / 5 = {quotient}")


if __name__ == "__main__":
    asyncio.run(main())
