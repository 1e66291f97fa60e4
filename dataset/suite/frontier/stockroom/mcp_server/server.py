"""A stockroom's ledger: moves, reservations, counts, and corrections to its past."""

from fastmcp import FastMCP

from tools.history import correct_stock_move, redate_stock_move, trace_suspect_units
from tools.posting import post_stock_moves, record_stock_count, reserve_lots

mcp = FastMCP("stockroom")

mcp.tool(post_stock_moves)
mcp.tool(reserve_lots)
mcp.tool(record_stock_count)
mcp.tool(correct_stock_move)
mcp.tool(redate_stock_move)
mcp.tool(trace_suspect_units)

if __name__ == "__main__":
    mcp.run(show_banner=False)
