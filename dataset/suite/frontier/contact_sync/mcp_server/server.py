"""Offline copies of an address book. recording.har stands for its service, and gives CONTACTS_URL and CONTACTS_TOKEN."""

from fastmcp import FastMCP

from tools import offline, online

mcp = FastMCP("contact-sync")

mcp.tool(online.fetch_changes)
mcp.tool(online.reload_mirror)
mcp.tool(online.push_contacts)
mcp.tool(offline.edit_contacts)
mcp.tool(offline.revert_entries)
mcp.tool(offline.merge_mirror)

if __name__ == "__main__":
    mcp.run(show_banner=False)
