"""A day at the front desk."""

import asyncio
import json
from pathlib import Path

from fastmcp import Client

TODAY = "2025-03-05"


async def call(client, tool, **arguments):
    result = json.loads((await client.call_tool(tool, arguments)).content[0].text)
    print(tool, result)
    return result


async def main():
    async with Client(Path("mcp_server/server.py")) as client:
        await call(client, "add_book", title="The War of the Worlds", author="H. G. Wells", copies=2)
        await call(client, "add_book", title=" germinal", author="ÉMILE ZOLA")
        found = await call(client, "search_books", query="wells the", available_only=True)
        for book in found["books"]:
            await call(client, "lend_book", book_id=book["book_id"], member="m4", day=TODAY)

        wanted = {"book_id": 5, "member": "m3", "day": TODAY}
        if (await call(client, "lend_book", **wanted)).get("error") == "has_overdue":
            for loan in (await call(client, "overdue_loans", day=TODAY))["loans"]:
                await call(client, "return_book", loan_id=loan["loan_id"], day=TODAY)
            await call(client, "lend_book", **wanted)

        await call(client, "search_books", query="")
        await call(client, "overdue_loans", day="2025-04-01")
        await call(client, "popular_books", limit=10)


if __name__ == "__main__":
    asyncio.run(main())
