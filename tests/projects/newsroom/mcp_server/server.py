from fastmcp import FastMCP

from tools.digest_tools import build_digest, log_delivery, send_digest
from tools.feed_tools import collect_tags, fetch_articles, filter_articles, score_engagement

mcp = FastMCP("newsroom")
for tool in (fetch_articles, filter_articles, collect_tags, score_engagement, build_digest, send_digest, log_delivery):
    mcp.tool()(tool)

if __name__ == "__main__":
    mcp.run()
