"""Triage for an issue tracker. recording.har stands for its service, and gives TRACKER_URL and TRACKER_TOKEN."""

from fastmcp import FastMCP

from tools import issues

mcp = FastMCP("issue-tracker")

mcp.tool(issues.find_issues)
mcp.tool(issues.issue_digest)
mcp.tool(issues.open_issue)
mcp.tool(issues.relabel_issue)
mcp.tool(issues.assign_issue)
mcp.tool(issues.close_issue)

if __name__ == "__main__":
    mcp.run(show_banner=False)
