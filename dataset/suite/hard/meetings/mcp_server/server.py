"""A scheduler for a team that spans time zones."""

from fastmcp import FastMCP

from tools import scheduling

mcp = FastMCP("meetings")

mcp.tool(scheduling.resolve_local_time)
mcp.tool(scheduling.shift_by_duration)
mcp.tool(scheduling.monthly_meetings)
mcp.tool(scheduling.split_by_local_day)
mcp.tool(scheduling.common_free_slots)
mcp.tool(scheduling.response_deadline)

if __name__ == "__main__":
    mcp.run(show_banner=False)
