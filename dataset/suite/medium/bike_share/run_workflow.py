"""Hold bikes for two riders, one of whom then changes plans."""

import asyncio
from pathlib import Path

from fastmcp import Client


async def main():
    async with Client(Path("mcp_server/server.py")) as client:

        async def call(tool, **arguments):
            result = (await client.call_tool(tool, arguments)).data
            print(tool, result)
            return result

        for station in await call("list_stations", district="Mill & Quay"):
            status = await call("station_status", station_id=station["id"])
            if status["state"] != "closed":
                await call("trip_summary", station_id=station["id"])

        nearest = (await call("nearest_bike", x=50, y=120, kind="electric"))["station_id"]
        first = await call("hold_bike", station_id=nearest, rider="r1", kind="electric")
        second = await call("hold_bike", station_id=nearest, rider="r2", kind="electric")
        if not second["held"]:
            await call("hold_bike", station_id=1, rider="r2", kind="electric", accept_other=True)
        await call("release_hold", hold_id=first["hold_id"], rider="r1")
        await call("list_stations")


if __name__ == "__main__":
    asyncio.run(main())
