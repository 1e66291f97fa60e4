import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from fastmcp import FastMCP

from mcp_server.tools import beds, readings, reports

mcp = FastMCP("Greenhouse")
for tool in (
    beds.plant_bed,
    beds.water_bed,
    beds.list_beds,
    readings.parse_readings,
    readings.check_alerts,
    readings.sample_probe,
    reports.daily_digest,
    reports.export_xml,
    reports.build_webhook,
):
    mcp.tool(tool)

if __name__ == "__main__":
    mcp.run()
