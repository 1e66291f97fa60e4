"""Keep a laptop and a phone in step with a shared address book, over a service that is often busy."""

import asyncio
import os
from pathlib import Path

from fastmcp import Client
from fastmcp.client.transports import PythonStdioTransport


async def main():
    settings = {name: os.environ[name] for name in ("CONTACTS_URL", "CONTACTS_TOKEN")}
    async with Client(PythonStdioTransport(Path("mcp_server/server.py"), env=settings)) as client:

        async def call(tool, replica, **arguments):
            result = await client.call_tool(tool, {"replica": replica, **arguments})
            print(tool, result.data)
            return result.data

        # Both devices get the book.
        await call("fetch_changes", "laptop", pages=1)
        await call("fetch_changes", "laptop")
        await call("merge_mirror", "laptop")
        await call("fetch_changes", "phone")
        await call("merge_mirror", "phone")

        # The laptop deletes a contact by mistake, swaps two emails, and takes the mistake back.
        mistake = await call("edit_contacts", "laptop", patches={}, leaving={"gus": None})
        patches = {
            "cyd": {"name": "Cyd Moss"},
            "dan": {"email": "eve@acme.org"},
            "eve": {"email": "dan@acme.org"},
            "ivy": {"name": "Ivy Chen", "email": "ivy@acme.org", "manager": "cyd", "add": ["901"]},
        }
        await call("edit_contacts", "laptop", patches=patches, leaving={})
        await call("revert_entries", "laptop", entries=[mistake["entry"]])
        await call("push_contacts", "laptop")

        # A hurried push, after which the feed has to tell what became of it.
        await call("edit_contacts", "laptop", patches={"hal": {"add": ["802"]}}, leaving={})
        await call("push_contacts", "laptop", patience=0)
        await call("fetch_changes", "laptop")
        await call("merge_mirror", "laptop", prefer="remote")

        # Weeks later the feed's cursor has expired, and the listings have to fill the gap.
        await call("edit_contacts", "laptop", patches={"dan": {"add": ["402"]}}, leaving={})
        await call("fetch_changes", "laptop")
        await call("reload_mirror", "laptop", server="east")
        await call("reload_mirror", "laptop", server="north")
        await call("reload_mirror", "laptop", server="west", pages=1)
        await call("reload_mirror", "laptop", server="west")

        # The phone has been offline all along.
        patches = {
            "bob": {"email": "cyd@acme.org"},
            "cyd": {"email": "bob@acme.org"},
            "hal": {"name": "Hal Jr"},
            "uma": {"name": "Uma Rao"},
        }
        await call("edit_contacts", "phone", patches=patches, leaving={"fay": None, "lea": "kim"})
        await call("push_contacts", "phone", patience=20)

        await call("fetch_changes", "laptop")
        await call("merge_mirror", "laptop")
        await call("edit_contacts", "laptop", patches={}, leaving={"uma": None})
        await call("push_contacts", "laptop", patience=10)
        await call("fetch_changes", "laptop")
        await call("fetch_changes", "laptop")


if __name__ == "__main__":
    asyncio.run(main())
