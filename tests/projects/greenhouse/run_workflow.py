"""Plant three beds, read their sensors, water the dry ones and report."""

import asyncio

from fastmcp import Client

LOG = """# morning round
A1 temp=21.5C moisture=35%
B2 temp=80F moisture=65%
probe offline
C3 temp=22C moisture=50%
"""


async def main():
    async with Client("mcp_server/server.py") as client:

        async def call(tool, **arguments):
            found = (await client.call_tool(tool, arguments)).structured_content
            return found.get("result", found)

        for bed, crop, area in [("B2", "lettuce", 4), ("A1", "Basil", 2.5), ("C3", "thyme", 1)]:
            await call("plant_bed", bed=bed, crop=crop, planted_on="2026-03-01", area_m2=area)
        await call("sample_probe", bed="A1")
        parsed = await call("parse_readings", text=LOG)
        alerts = await call("check_alerts", readings=parsed["readings"])
        for alert in alerts:
            if alert["kind"] == "dry":
                await call("water_bed", bed=alert["bed"], litres_per_m2=4)
        await call("list_beds")
        print(await call("daily_digest", alerts=alerts))
        await call("export_xml", filename="beds.xml")
        await call("build_webhook", event="digest", payload={"kind": "daily", "alerts": len(alerts)})


asyncio.run(main())
