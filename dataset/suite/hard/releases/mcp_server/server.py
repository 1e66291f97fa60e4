"""A release manager's tools."""

from fastmcp import FastMCP

from tools.building import packaged_files, schedule_builds
from tools.versions import bump_version, matching_versions, plan_release, resolve_dependencies

mcp = FastMCP("releases")

mcp.tool()(plan_release)
mcp.tool()(bump_version)
mcp.tool()(matching_versions)
mcp.tool()(resolve_dependencies)
mcp.tool()(packaged_files)
mcp.tool()(schedule_builds)

if __name__ == "__main__":
    mcp.run(show_banner=False)
