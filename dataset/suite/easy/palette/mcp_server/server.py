import sys
from pathlib import Path

from fastmcp import FastMCP

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from mcp_server.tools import colours

mcp = FastMCP("palette")

mcp.tool(colours.hex_to_rgb)
mcp.tool(colours.rgb_to_hex)
mcp.tool(colours.invert_colour)
mcp.tool(colours.mix_colours)
mcp.tool(colours.colour_brightness)
mcp.tool(colours.pick_text_colour)

if __name__ == "__main__":
    mcp.run(show_banner=False)
