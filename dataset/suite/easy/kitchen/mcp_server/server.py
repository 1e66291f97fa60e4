from fastmcp import FastMCP

from tools.measures import convert_volume, format_minutes, roasting_minutes
from tools.recipes import find_allergens, scale_recipe, shopping_list

mcp = FastMCP("kitchen")

for tool in (scale_recipe, shopping_list, find_allergens, convert_volume, roasting_minutes, format_minutes):
    mcp.tool(tool)

if __name__ == "__main__":
    mcp.run(show_banner=False)
