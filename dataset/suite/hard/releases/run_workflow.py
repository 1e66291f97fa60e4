"""Prepare a release candidate: its number, its dependencies, its files and its build."""

import asyncio
from pathlib import Path

from fastmcp import Client

CURRENT = "1.4.2"
COMMITS = [
    {"id": "a1", "message": "feat(cli): add a quiet flag"},
    {"id": "b2", "message": "feat!: drop the old format"},
    {"id": "c3", "message": "fix: close the file\n\nIt leaked."},
    {"id": "d4", "message": "revert: b2"},
]
INDEX = {
    "codec": {"2.0.0": {"text": "^2"}, "1.9.1": {"text": "~1.2"}},
    "text": {"1.2.7": {}, "1.3.0": {}, "2.1.0": {}},
}
FILES = ["src/app.py", "src/app.log", "build/keep.log", "docs/keep.log", "docs/api/draft/a.md"]
JOBS = {
    "compile": {"minutes": 4},
    "docs": {"minutes": 6},
    "lint": {"minutes": 2},
    "test": {"minutes": 5, "after": ["compile"]},
    "upload": {"minutes": 1, "after": ["test", "docs"]},
}


async def main():
    async with Client(Path("mcp_server/server.py")) as client:

        async def call(tool, **arguments):
            result = (await client.call_tool(tool, arguments)).data
            print(tool, result)
            return result

        plan = await call("plan_release", version=CURRENT, commits=COMMITS)
        if plan["part"] is None:
            return
        candidate = await call("bump_version", version=CURRENT, part=plan["part"], label="rc")
        for wanted in ("^1.4", ">=1.5.0-rc.0 <2 || 1.3"):
            await call("matching_versions", versions=["1.3.9", CURRENT, candidate, "2.0.0"], wanted=wanted)
        await call("resolve_dependencies", index=INDEX, requires={"codec": "*", "text": "<2"})
        await call("packaged_files", paths=FILES, ignore=["*.log", "/build/", "!keep.log", "docs/**/draft"])
        await call("schedule_builds", jobs=JOBS, workers=2)


if __name__ == "__main__":
    asyncio.run(main())
