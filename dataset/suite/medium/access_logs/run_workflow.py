"""Follow up an alert: who was hit, which routes fail, and how slow they are."""

import asyncio
from pathlib import Path

from fastmcp import Client

ALERT = '192.0.2.7 - "POST /cart?item=17" 503 -'


async def main():
    async with Client(Path("mcp_server/server.py")) as client:

        async def call(tool, **arguments):
            return (await client.call_tool(tool, arguments)).data

        request = await call("parse_log_line", line=ALERT)
        visits = await call("split_visits", site="shop", client=request["client"])
        print(await call("mask_address", address=request["client"]), "made", len(visits), "visits")

        for site in ("shop", "blog"):
            routes = await call("busiest_routes", site=site, limit=4)
            print(site, "p90:", await call("latency_percentile", site=site, percent=90), "ms")
            if any(route["failures"] for route in routes):
                print(await call("export_failures", site=site))


if __name__ == "__main__":
    asyncio.run(main())
