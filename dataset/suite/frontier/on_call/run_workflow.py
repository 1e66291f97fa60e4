"""Run a team's rota over the weekend on which Europe's clocks go forward, and pay for it."""

import asyncio
from pathlib import Path

from fastmcp import Client

BERLIN = "Europe/Berlin"


async def main():
    async with Client(Path("mcp_server/server.py")) as client:

        async def call(tool, **arguments):
            result = (await client.call_tool(tool, {"rota": "platform", **arguments})).data
            print(tool, result)
            return result

        rule = {"layer": 1, "zone": BERLIN, "first": "2025-03-29T02:30", "period_hours": 8, "length_minutes": 480}
        front = (await call("plan_rotation", tier=1, **rule, count=6, members=["ben", "chandra", "ana"]))["shifts"]
        halves = {**rule, "period_hours": 12, "length_minutes": 720}
        await call("plan_rotation", tier=2, **halves, count=6, members=["dee", "fay"])
        evenings = {"zone": "Pacific/Apia", "first": "2025-03-29T19:00", "period_hours": 24, "length_minutes": 120}
        await call("plan_rotation", tier=1, layer=2, **evenings, count=2, members=["eli"])

        offers = {"one": {"tier": 1, **front[1]}, "other": {"tier": 1, **front[2]}}
        await call("swap_duty", **offers, minutes=240, now="2025-03-28T12:00Z")
        await call("log_incident", name="disk_full", raised="2025-03-29T02:00Z", severity=3, minutes=90)
        await call("log_incident", name="api_down", raised="2025-03-29T02:30Z", severity=1, minutes=60)
        pay = {"first": "2025-03-28", "days": 3}
        await call("settle_pay", person="ben", **pay, now="2025-03-29T05:00Z")

        await call("swap_duty", **offers, minutes=0, now="2025-03-29T10:30Z")
        await call("cover_leave", tier=1, **front[3], volunteers=["eli", "dee", "chandra"])
        later = {"tier": 1, "layer": 1, "at": front[3]["start"], "zone": BERLIN}
        await call("revise_rotation", **later, count=6, move_minutes=60)
        await call("log_incident", name="api_down", raised="2025-03-29T01:45Z", severity=1, minutes=30)
        await call("log_incident", name="slow_queue", raised=front[4]["start"], severity=2, minutes=120)
        await call("settle_pay", person="ben", **pay, now="2025-03-31T12:00Z")
        await call("settle_pay", person="fay", first="2025-03-30", days=3, now="2025-03-31T11:30Z")


if __name__ == "__main__":
    asyncio.run(main())
