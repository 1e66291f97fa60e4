"""Sift the morning's news and mail a digest."""

import asyncio
import json

from fastmcp import Client


async def main():
    async with Client("mcp_server/server.py") as client:

        async def call(tool, **arguments):
            return json.loads((await client.call_tool(tool, arguments)).content[0].text)

        feed = await call("fetch_articles", category="tech")
        kept = (await call("filter_articles", articles_json=json.dumps(feed["articles"])))["kept"]
        print(await call("collect_tags", articles=kept))
        print(await call("score_engagement", title=kept[0]["title"], views=kept[0]["views"]))
        digest = await call("build_digest", articles_json=json.dumps(kept))
        sent = await call("send_digest", to="editor@example.com", subject="Your morning digest", body=digest["markdown"])
        print(await call("log_delivery", message_id=sent["message_id"], recipient="editor@example.com"))


asyncio.run(main())
