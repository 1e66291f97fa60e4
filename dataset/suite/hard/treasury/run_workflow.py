"""Fund a purchase from the quarter's receipts, interest and gains; borrow the rest and share out the instalment."""

import asyncio
from pathlib import Path

from fastmcp import Client

PRICE = 2500000
RECEIPTS = [("USD 12,345.67", "en"), ("(1.200,5 EUR)", "de"), ("INR 1,23,456", "in")]
DEALS = [
    {"day": "2024-02-29", "side": "buy", "units": 30, "price": 1250, "fee": 499},
    {"day": "2025-03-03", "side": "sell", "units": 41, "price": 1610, "fee": 750},
    {"day": "2024-09-10", "side": "buy", "units": 25, "price": 1400, "fee": 499},
]


async def main():
    async with Client(Path("mcp_server/server.py")) as client:

        async def call(tool, **arguments):
            return (await client.call_tool(tool, arguments)).data

        cash = 0
        for text, style in RECEIPTS:
            money = await call("parse_money", text=text, style=style)
            euros = await call(
                "convert_money", amount=money["amount"], source=money["currency"], target="EUR", day="2025-03-10"
            )
            cash += euros["amount"]

        period = {"start": "2024-11-30", "end": "2025-03-31", "basis": "ACT/ACT"}
        cash += (await call("accrued_interest", principal=5000000, rate=275, **period))["interest"]
        gains = await call("realised_gains", deals=DEALS)
        cash += gains["short_term"] + gains["long_term"]

        if cash < PRICE:
            loan = await call("loan_schedule", principal=PRICE - cash, rate=690, months=6, skip=[1, 4])
            shares = await call(
                "allocate_capped", total=loan["instalment"], weights=[5, 3, 3, 1], caps=[100000, None, 90000, None]
            )
            print("Each month, the departments pay", shares)


if __name__ == "__main__":
    asyncio.run(main())
