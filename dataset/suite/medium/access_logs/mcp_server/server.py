"""Tools for reading a web server's access logs."""

from fastmcp import FastMCP

from tools.parsing import mask_address, parse_log_line
from tools.traffic import busiest_routes, export_failures, latency_percentile, split_visits

mcp = FastMCP("access-logs")

mcp.tool()(parse_log_line)
mcp.tool()(mask_address)
mcp.tool()(busiest_routes)
mcp.tool()(latency_percentile)
mcp.tool()(split_visits)
mcp.tool()(export_failures)

if __name__ == "__main__":
    mcp.run(show_banner=False)
