"""Triage a tracker: read the backlog, file and sort new reports, and close what is done."""

import asyncio
import os
from pathlib import Path

from fastmcp import Client
from fastmcp.client.transports import PythonStdioTransport


async def main():
    settings = {name: os.environ[name] for name in ("TRACKER_URL", "TRACKER_TOKEN")}
    async with Client(PythonStdioTransport(Path("mcp_server/server.py"), env=settings)) as client:

        async def call(tool, **arguments):
            result = await client.call_tool(tool, arguments, raise_on_error=False)
            print(tool, result.content if result.is_error else result.data)
            return result.data

        await call("find_issues", state="closed")
        for issue in await call("find_issues", label="bug"):
            await call("issue_digest", issue_id=issue["id"])
        await call("issue_digest", issue_id=11, with_internal=True)
        await call("issue_digest", issue_id=13)
        await call("issue_digest", issue_id=99)

        await call("open_issue", title="search  ignores ACCENTS ")
        new = await call("open_issue", title=" Export drops the  last row", priority="high")

        await call("relabel_issue", issue_id=new["id"], add=["Export", " bug"], remove=[])
        await call("relabel_issue", issue_id=12, add=["search"], remove=["docs"])
        await call("relabel_issue", issue_id=14, add=["ui"], remove=["Idea"])

        await call("assign_issue", issue_id=11, teams=["web", "core"])
        await call("assign_issue", issue_id=new["id"], teams=["core", "web", "apps"])

        await call("close_issue", issue_id=15, note="Ready to ship.")
        await call("close_issue", issue_id=12, note=" Fixed by folding accents. ")
        await call("close_issue", issue_id=17)
        await call("find_issues")


if __name__ == "__main__":
    asyncio.run(main())
