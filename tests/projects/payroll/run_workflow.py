"""Record a week's shifts and pay them."""

import asyncio

from fastmcp import Client

from mcp_server.server import mcp

SHIFTS = [("Mina Rao", "09:00", "17:30"), ("Jon Beck", "22:00", "03:15"), ("Mina Rao", "08:10", "12:00")]


async def main():
    async with Client(mcp) as client:
        await client.call_tool("validate_employee", {"record": {"name": "Mina Rao", "email": "mina@example.com", "age": 31}})
        await asyncio.gather(*(client.call_tool("record_shift", {"employee": e, "start": s, "end": t}) for e, s, t in SHIFTS))
        print((await client.call_tool("compute_pay", {"hours": 37.5, "grade": "senior"})).data)
        print((await client.call_tool("export_payslips", {"filename": "week.csv"})).data)


asyncio.run(main())
