import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from fastmcp import FastMCP

from mcp_server.tools.intake import next_slot, parse_form, score_lead
from mcp_server.tools.outputs import append_row, post_to_chat, render_email, summarize_sheet

mcp = FastMCP("leads")
for tool in (parse_form, score_lead, next_slot, append_row, render_email, post_to_chat, summarize_sheet):
    mcp.tool()(tool)

if __name__ == "__main__":
    mcp.run(transport="stdio")
