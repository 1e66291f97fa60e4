"""Run a dairy's stockroom for a fortnight: receive, reserve, count, put the past right, and trace a failed cold store."""

import asyncio
from pathlib import Path

from fastmcp import Client


def line(key, lot, source, target, day, quantity, block="", sku="milk"):
    return dict(key=key, sku=sku, lot=lot, source=source, target=target, day=day, quantity=quantity, block=block)


DELIVERIES = [
    line("grn-1", 12, None, "depot", 1, 20),
    line("grn-2", 18, None, "depot", 3, 12),
    line("grn-3", 12, None, "shop", 2, 6, sku="cream"),
]
ROUNDS = [
    line("van-1", 12, "depot", "shop", 2, 9, "town"),
    line("sale-1", 12, "shop", None, 4, 4, "town/till"),
    line("van-2", 12, "depot", "cafe", 3, 6, "cafe"),
    line("van-3", 18, "depot", "shop", 5, 8, "town"),
    line("van-4", 18, "depot", "cafe", 6, 7, "cafe/extra"),
    line("back-1", 12, "cafe", "depot", 7, 2, "cafe"),
]


async def main():
    async with Client(Path("mcp_server/server.py")) as client:

        async def call(tool, **arguments):
            result = (await client.call_tool(tool, arguments)).data
            print(tool, result)
            return result

        shop = {"sku": "milk", "place": "shop"}
        await call("post_stock_moves", lines=DELIVERIES)
        rounds = await call("post_stock_moves", lines=ROUNDS)
        await call("reserve_lots", key="res-1", **shop, order="bakery", day=6, quantity=6)
        await call("reserve_lots", key="res-2", sku="cream", place="shop", order="bakery", day=6, quantity=4)
        await call("reserve_lots", key="res-3", **shop, order="school", day=8, quantity=9, shelf_life=5)

        # Buy in what the fallen blocks lacked, and send the whole batch again.
        lacking = sum(units or 0 for units in rounds["missing"].values())
        await call("post_stock_moves", lines=[*ROUNDS, line("grn-4", 18, None, "depot", 4, lacking + 2)])
        await call("record_stock_count", key="count-1", sku="milk", place="depot", day=10, total=8)
        await call("record_stock_count", key="count-2", sku="milk", place="depot", day=4, total=19)
        await call("trace_suspect_units", sku="milk", origin="depot", day=1, places=["cafe"])

        # The first delivery note was wrong, and a van left later than was booked.
        corrected = await call("correct_stock_move", key="fix-1", move="grn-1", quantity=11)
        await call("redate_stock_move", key="fix-2", move="van-3", day=7)
        await call("correct_stock_move", key="fix-1", move="grn-1", quantity=11)
        await call("correct_stock_move", key="fix-3", move="grn-1", quantity=17)
        released = sum(hold["units"] for hold in corrected["released"])
        await call("reserve_lots", key="res-4", **shop, order="hotel", day=9, quantity=released + 1)
        await call("redate_stock_move", key="fix-4", move="grn-1", day=3)
        await call("record_stock_count", key="count-3", **shop, day=7, total=9)
        await call("trace_suspect_units", sku="milk", origin="depot", day=4, places=["shop", "cafe"], until=9)


if __name__ == "__main__":
    asyncio.run(main())
