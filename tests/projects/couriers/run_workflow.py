"""Hire a courier, hand out jobs and plan a round."""

import asyncio

from fastmcp import Client


async def main():
    async with Client("mcp_server/server.py") as client:

        async def call(tool, **arguments):
            return (await client.call_tool(tool, arguments)).structured_content

        await call("hire", email="rui@post.example", name="Rui", depot="OPO")
        ana = await call("hire", email="Ana@post.example", name="Ana")
        first = await call("assign", courier_id=ana["id"], note="Books for the library")
        await call("assign", courier_id=ana["id"], note="Lab samples", priority="urgent")
        await call("advance", job_id=first["job_id"], status="picked_up")
        print(await call("find_jobs", text="l"))
        await call("nearest_open", lat=39.5, lon=-8.0, at="11:00")
        await call("promise_date", ordered_at="2026-03-04T10:30:00", working_days=2)
        await call("redact", message="Ring 912345678 or write to ana@post.example about door 12")
        await call("roll_shifts", couriers=4)
        stops = [{"postcode": "N1 9GU", "parcels": 2, "tags": ["cold"]}, {"postcode": "E2 7DG", "parcels": 1, "tags": []}]
        await call("merge_stops", stops=stops)


asyncio.run(main())
