"""A small exchange: an opening auction, then continuous trading."""

from fastmcp import FastMCP

from tools.book import Exchange
from tools.market_data import auction_price, price_bars

mcp = FastMCP("exchange")
exchange = Exchange()

mcp.tool(exchange.submit_order)
mcp.tool(exchange.amend_order)
mcp.tool(exchange.book_depth)
mcp.tool(exchange.position_report)
mcp.tool(auction_price)
mcp.tool(price_bars)

if __name__ == "__main__":
    mcp.run(show_banner=False)
