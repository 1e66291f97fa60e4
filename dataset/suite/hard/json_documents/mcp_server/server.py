"""Tools for settings that are kept as JSON."""

from fastmcp import FastMCP

from tools import patches, settings

mcp = FastMCP("json-documents")

mcp.tool(settings.nest_keys)
mcp.tool(settings.expand_references)
mcp.tool(settings.diff_hunks)
mcp.tool(patches.apply_json_patch)
mcp.tool(patches.make_merge_patch)
mcp.tool(patches.merge_three_way)

if __name__ == "__main__":
    mcp.run(show_banner=False)
