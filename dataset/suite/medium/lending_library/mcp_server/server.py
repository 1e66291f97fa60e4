"""The front desk of a lending library."""

from fastmcp import FastMCP

from tools.lending import add_book, lend_book, overdue_loans, popular_books, return_book, search_books

mcp = FastMCP("lending-library")

mcp.tool()(add_book)
mcp.tool()(search_books)
mcp.tool()(lend_book)
mcp.tool()(return_book)
mcp.tool()(overdue_loans)
mcp.tool()(popular_books)

if __name__ == "__main__":
    mcp.run(show_banner=False)
