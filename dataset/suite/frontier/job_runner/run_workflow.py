"""Build a site, deploy it, serve it, and then withdraw a bad source and build again."""

import asyncio
from pathlib import Path

from fastmcp import Client

SETUP = [
    {"name": "setup", "timeout": 14, "cleanup": 1},
    {"name": "fetch", "parent": "setup", "need": 1, "tries": 2, "timeout": 6},
    {"name": "origin", "parent": "fetch", "ticks": 2, "fails": 1},
    {"name": "mirror", "parent": "fetch", "ticks": 3, "cleanup": 1},
    {"name": "tools", "parent": "setup", "ticks": 4, "atomic": True},
]
BUILD = [
    {"name": "pages", "after": ["setup"], "ticks": 3, "fails": 1, "tries": 2, "pause": 1},
    {"name": "images", "after": ["fetch"], "ticks": 2},
    {"name": "site", "after": ["pages", "images"], "deadline": 12},
    {"name": "preview", "after": ["pages"], "ticks": 2, "deadline": 6},
]


async def main():
    async with Client(Path("mcp_server/server.py")) as client:

        async def call(tool, **arguments):
            result = (await client.call_tool(tool, arguments)).data
            print(tool, result)
            return result

        async def deploy(*orders):
            transactions = [
                {"name": "+".join(locks), "steps": [{"lock": lock, "ticks": 2} for lock in locks], "lease": 3}
                for locks in orders
            ]
            await call("run_transactions", transactions=transactions, capacities={})

        async def visit(*writes):
            keys = [{"name": "home", "ticks": 3, "writes": writes}, {"name": "news", "ticks": 2}]
            requests = [{"key": key, "at": at, "patience": 6} for at, key in enumerate(["home", "news", "home"])]
            await call("serve_requests", keys=keys, requests=requests, workers=1)

        async def upload(build):
            jobs = [
                {"name": f"put_{name}", "replies": [{"ticks": 3}, {}], "pause": 1, "abort": 2, "vital": name == "site"}
                for name, job in sorted(build["jobs"].items())
                if job["status"] == "done"
            ]
            await call("run_throttled", jobs=jobs, workers=2, quota=6, window=3)

        setup = await call("run_task_tree", tasks=SETUP)
        await upload(await call("run_to_deadlines", jobs=BUILD, workers=2))
        await visit()
        await deploy(["home", "news"], ["news", "home"])
        await visit(2)

        used = [name for name in ("origin", "mirror") if setup["attempts"][name][-1]["outcome"] == "done"]
        await call("retract_results", targets=used, chores={"pages": {"fails": 1, "tries": 2}}, workers=2)
        await call("retract_results", targets=["put_site"], chores={}, workers=1)
        await call("run_task_tree", tasks=SETUP)
        await upload(await call("run_to_deadlines", jobs=BUILD, workers=1))
        await deploy(["home"])
        await visit()


if __name__ == "__main__":
    asyncio.run(main())
