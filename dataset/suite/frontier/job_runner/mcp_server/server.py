"""A job runner that works in simulated time."""

from fastmcp import FastMCP

from tools.graphs import retract_results, run_task_tree, run_to_deadlines
from tools.services import run_throttled, run_transactions, serve_requests

mcp = FastMCP("job_runner")

mcp.tool(run_task_tree)
mcp.tool(run_to_deadlines)
mcp.tool(retract_results)
mcp.tool(run_transactions)
mcp.tool(serve_requests)
mcp.tool(run_throttled)

if __name__ == "__main__":
    mcp.run(show_banner=False)
