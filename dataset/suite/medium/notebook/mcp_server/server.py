"""A personal notebook of linked Markdown files."""

from fastmcp import FastMCP

from tools.notes import register_note_tools

mcp = FastMCP("notebook")
register_note_tools(mcp)

if __name__ == "__main__":
    mcp.run(show_banner=False)
