"""A rider's assistant for a bike-share scheme."""

from contextlib import asynccontextmanager

import httpx2  # FastMCP's own HTTP library
from fastmcp import FastMCP

from service import running_service
from tools import stations


@asynccontextmanager
async def lifespan(server):
    with running_service() as url:
        async with httpx2.AsyncClient(base_url=url, trust_env=False, timeout=None) as client:
            yield {"client": client}


mcp = FastMCP("bike-share", lifespan=lifespan)

mcp.tool(stations.list_stations)
mcp.tool(stations.station_status)
mcp.tool(stations.nearest_bike)
mcp.tool(stations.hold_bike)
mcp.tool(stations.release_hold)
mcp.tool(stations.trip_summary)

if __name__ == "__main__":
    mcp.run(show_banner=False)
