"""Tidy a gardener's notebook: mend broken links, tick off a task and rename a note."""

import asyncio
from pathlib import Path

from fastmcp import Client


async def main():
    async with Client(Path("mcp_server/server.py")) as client:

        async def call(tool, **arguments):
            result = (await client.call_tool(tool, arguments)).data
            print(tool, result)
            return result

        for name in (await call("note_links", name="garden"))["broken"]:
            await call("save_note", name=name, text=f"# {name.title()}\n\nPart of the [[garden]].  \n\n")
        await call("save_note", name="garden", text="## Summer\n- [ ] Water the [[seeds]]", append=True)
        await call("note_outline", name="garden")
        await call("toggle_task", name="garden", number=1)
        await call("rename_note", name="seeds", new_name="seed-list")
        await call("search_notes", phrase="SEED", limit=4)
        await call("note_links", name="seed-list")


if __name__ == "__main__":
    asyncio.run(main())
