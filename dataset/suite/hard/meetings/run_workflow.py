"""Plan a team's maintenance nights, and the on-call duty and review that follow the first."""

import asyncio
from pathlib import Path

from fastmcp import Client

BERLIN = "Europe/Berlin"
TEAM = [
    {"zone": BERLIN, "opens": "09:00", "closes": "18:00"},
    {
        "zone": "America/New_York",
        "opens": "08:30",
        "closes": "17:00",
        "busy": [{"start": "2025-10-27T14:00Z", "end": "2025-10-27T14:45Z"}],
    },
]


async def main():
    async with Client(Path("mcp_server/server.py")) as client:

        async def call(tool, **arguments):
            result = (await client.call_tool(tool, arguments)).data
            print(tool, result)
            return result

        await call("monthly_meetings", first="2025-10-01T02:30", zone=BERLIN, weekday=6, nth=-1, count=6)
        start = (await call("resolve_local_time", local="2025-10-26T02:30", zone=BERLIN, prefer="earlier"))["instant"]
        end = await call("shift_by_duration", start=start, zone=BERLIN, duration="P2DT12H")
        await call("split_by_local_day", start=start, end=end, zone=BERLIN)
        if await call("common_free_slots", people=TEAM, start=start, end=end, min_minutes=45):
            office = {"opens": "09:00", "closes": "17:00", "holidays": ["2025-10-31"]}
            await call("response_deadline", start=end, zone=BERLIN, minutes=1440, **office)


if __name__ == "__main__":
    asyncio.run(main())
