"""Stock a small library, lend three books and take one back."""

import asyncio
import re
from pathlib import Path

from fastmcp import Client

BOOKS = "isbn,title,copies\n978-01,Tides and Harbours,9\n978-02,A Field Guide to Moss,1\n978-03,Lost Maps,0\n978-04,Harbour Lights,4\n"


async def main():
    Path("incoming").mkdir(exist_ok=True)
    Path("incoming/books.csv").write_text(BOOKS)
    async with Client("mcp_server/server.py") as client:
        print((await client.call_tool("import_books", {"csv_path": str(Path("incoming/books.csv").resolve())})).data)
        codes = []
        for isbn, member, days in [("978-01", "Ada", 14), ("978-02", "Bo", 7), ("978-04", "Cy", 21)]:
            said = (await client.call_tool("lend_book", {"isbn": isbn, "member": member, "days": days})).data
            codes.append(re.search(r"LN-\w+", said)[0])
        print((await client.call_tool("return_book", {"code": codes[2], "days_late": 3})).data)
        print((await client.call_tool("search_books", {"query": "harbour"})).data)
        print((await client.call_tool("overdue_report", {"days_ahead": 20})).data)


asyncio.run(main())
