"""Ann and Bob plan the budget of a trip in one sheet, often from a view that is out of date."""

import asyncio
from pathlib import Path

from fastmcp import Client

ITEMS = {"A1": "train", "B1": "240", "A2": "bus", "B2": "35", "A3": "hotel", "B3": "610", "A4": "meals", "B4": "180"}
TOTALS = {"A6": "travel", "B6": "=SUM(B1:B2)", "A7": "stay", "B7": "=SUM(B3:B4)", "A8": "total", "B8": "=B6+B7"}


async def main():
    async with Client(Path("mcp_server/server.py")) as client:

        async def call(tool, **arguments):
            result = (await client.call_tool(tool, {"sheet": "trip", **arguments})).data
            print(tool, result)
            return result["revision"]

        draft = await call("edit_cells", user="ann", base=0, edits=ITEMS | TOTALS)
        wider = await call("splice_rows", user="bob", base=draft, delete=[], insert=[2, 4])
        await call("edit_cells", user="bob", base=wider, edits={"A2": "ferry", "B2": "90", "B1": "260"})
        await call("edit_cells", user="ann", base=draft, edits={"B1": "220", "C8": "=B8/3", "C6": "=B6*100/B8"})
        agreed = await call("calculate_sheet", since=draft)

        by_cost = [{"column": "B", "descending": True}]
        ordered = await call("sort_rows", user="ann", base=agreed, first=1, last=6, keys=by_cost)
        moved = await call("move_rows", user="bob", base=agreed, first=10, last=10, before=1)
        trimmed = await call("splice_rows", user="ann", base=draft, delete=[1, 2, 5], insert=[])
        await call("edit_cells", user="bob", base=moved, edits={"D1": "=IFERROR(D2/B1,0)", "D2": "=D1+B2"})
        await call("calculate_sheet", since=ordered)

        restored = await call("undo_sheet_change", user="ann", revision=trimmed)
        await call("undo_sheet_change", user="ann", revision=ordered)
        latest = await call("undo_sheet_change", user="bob", revision=wider)
        await call("move_rows", user="ann", base=latest, first=2, last=2, before=8)
        await call("calculate_sheet", since=restored)


if __name__ == "__main__":
    asyncio.run(main())
