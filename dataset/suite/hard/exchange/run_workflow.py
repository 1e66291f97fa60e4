"""Open with an auction, quote around its price, trade, and report on the session."""

import asyncio
from pathlib import Path

from fastmcp import Client

OPENING = [
    {"side": "buy", "quantity": 30, "limit": 102},
    {"side": "sell", "quantity": 25, "limit": 98},
    {"side": "buy", "quantity": 5},
    {"side": "sell", "quantity": 10, "limit": 99},
]


async def main():
    async with Client(Path("mcp_server/server.py")) as client:
        ticks = []

        async def call(tool, **arguments):
            return (await client.call_tool(tool, arguments)).data

        async def submit(trader, side, price, quantity, **options):
            result = await call("submit_order", trader=trader, side=side, price=price, quantity=quantity, **options)
            for fill in result["fills"]:
                ticks.append(
                    {
                        "id": len(ticks),
                        "time": 25 * result["order_id"],
                        "price": fill["price"],
                        "quantity": fill["quantity"],
                    }
                )
            return result["order_id"]

        mid = (await call("auction_price", orders=OPENING, reference=100))["price"]
        await submit("t1", "sell", mid + 1, 25, peak=10)
        await submit("t2", "sell", mid + 1, 5)
        await submit("t2", "sell", mid + 4, 20)
        bid = await submit("t1", "buy", mid - 3, 20)
        await submit("t2", "buy", mid - 2, 12, peak=4)
        await submit("t3", "buy", mid + 2, 18)
        await call("amend_order", order_id=bid, price=mid - 2)
        await submit("t3", "sell", mid - 2, 7, policy="immediate")
        await submit("t3", "sell", mid - 2, 100, policy="all_or_none")

        print(await call("book_depth", levels=3))
        for trader in ("t1", "t2", "t3"):
            print(trader, await call("position_report", trader=trader))
        print(await call("price_bars", ticks=ticks, width=20))


if __name__ == "__main__":
    asyncio.run(main())
