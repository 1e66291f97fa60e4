from fastmcp import FastMCP

from tools.add import add
from tools.divide import divide
from tools.fetch_data import fetch_data
from tools.multiply import multiply
from tools.subtract import subtract

mcp = FastMCP("simple-math")

mcp.tool(add)
mcp.tool(subtract)
mcp.tool(multiply)
mcp.tool(divide)
mcp.tool(fetch_data)

if __name__ == "__main__":
    mcp.run(show_banner=False)
