"""A spreadsheet that several people edit at once."""

from fastmcp import FastMCP

from tools.calculation import calculate_sheet
from tools.editing import edit_cells, splice_rows, undo_sheet_change
from tools.ordering import move_rows, sort_rows

mcp = FastMCP("shared_sheet")

mcp.tool(edit_cells)
mcp.tool(splice_rows)
mcp.tool(undo_sheet_change)
mcp.tool(move_rows)
mcp.tool(sort_rows)
mcp.tool(calculate_sheet)

if __name__ == "__main__":
    mcp.run(show_banner=False)
