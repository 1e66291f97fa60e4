"""Two teams edit one service's settings; merge their work and show what has changed."""

import asyncio
import json
from pathlib import Path

from fastmcp import Client

FLAT = {"db.name": "shop", "db.pool": 4, "label": "${db.name}-${region:-eu}", "tags[1]": "web", "tags[0]": "live"}
OURS = [{"op": "replace", "path": "/db/pool", "value": 8}, {"op": "add", "path": "/tags/-", "value": "blue"}]
THEIRS = [
    {"op": "test", "path": "/db/name", "value": "shop"},
    {"op": "move", "from": "/db/pool", "path": "/workers"},
    {"op": "copy", "from": "/db/name", "path": "/tags/2"},
]


def listing(document):
    return json.dumps(document, indent=1, sort_keys=True).splitlines()


async def main():
    async with Client(Path("mcp_server/server.py")) as client:

        async def call(tool, **arguments):
            return (await client.call_tool(tool, arguments)).data

        base = (await call("nest_keys", flat=FLAT))["document"]
        ours = await call("apply_json_patch", document=base, operations=OURS)
        theirs = await call("apply_json_patch", document=base, operations=THEIRS)
        merge = await call("merge_three_way", base=base, ours=ours["document"], theirs=theirs["document"])
        print("Conflicts:", merge["conflicts"])
        print(await call("make_merge_patch", source=base, target=merge["merged"]))

        final = (await call("expand_references", document=merge["merged"]))["document"]
        for hunk in await call("diff_hunks", old=listing(base), new=listing(final)):
            print(hunk["header"], *hunk["lines"], sep="\n")


if __name__ == "__main__":
    asyncio.run(main())
