"""A shop's desk for product reviews. recording.har stands for its language model, and gives LLM_URL and LLM_KEY."""

from fastmcp import FastMCP

from tools import reviews

mcp = FastMCP("review-desk")

mcp.tool(reviews.translate_review)
mcp.tool(reviews.classify_review)
mcp.tool(reviews.estimate_stars)
mcp.tool(reviews.extract_aspects)
mcp.tool(reviews.route_review)
mcp.tool(reviews.summarise_reviews)

if __name__ == "__main__":
    mcp.run(show_banner=False)
