"""Read a day's reviews of a kettle: translate, judge and route each, and then sum them up."""

import asyncio
import os
from pathlib import Path

from fastmcp import Client
from fastmcp.client.transports import PythonStdioTransport

REVIEWS = [
    "Boils fast, pours cleanly and looks smart.",
    "Der Deckel brach nach einer Woche, und der Karton war nass.",
    "Jolie et silencieuse, mais la poignée chauffe.",
    "Bought it as a gift.",
    "Does the job, though I was charged twice.",
]
QUEUES = ["Quality", "Shipping", "Billing", "Safety"]


async def main():
    settings = {name: os.environ[name] for name in ("LLM_URL", "LLM_KEY")}
    async with Client(PythonStdioTransport(Path("mcp_server/server.py"), env=settings)) as client:

        async def call(tool, **arguments):
            result = await client.call_tool(tool, arguments, raise_on_error=False)
            print(tool, result.content if result.is_error else result.data)
            return result.data

        english = [(await call("translate_review", review=review))["text"] for review in REVIEWS]
        for review in english:
            sentiment = await call("classify_review", review=review)
            await call("estimate_stars", review=review)
            await call("extract_aspects", review=review)
            if sentiment != "positive":
                await call("route_review", review=review, queues=QUEUES)

        await call("summarise_reviews", reviews=english[:2], max_words=8)
        summary = await call("summarise_reviews", reviews=english, max_words=12)
        await call("translate_review", review=summary["summary"], target="German")


if __name__ == "__main__":
    asyncio.run(main())
