"""On-call rotas for a team that spans time zones."""

from fastmcp import FastMCP

from tools import rotas

mcp = FastMCP("on_call")

mcp.tool(rotas.plan_rotation)
mcp.tool(rotas.revise_rotation)
mcp.tool(rotas.swap_duty)
mcp.tool(rotas.cover_leave)
mcp.tool(rotas.log_incident)
mcp.tool(rotas.settle_pay)

if __name__ == "__main__":
    mcp.run(show_banner=False)
