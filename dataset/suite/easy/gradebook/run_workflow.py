import asyncio
from pathlib import Path

from fastmcp import Client

SCORES = {"s01": [88, 95, 71], "s02": [52, 61, 40], "s03": [79, 64, 90]}
ESSAYS = {"s01": (92, 0), "s02": (70, 3), "s03": (85, 1)}


async def main():
    async with Client(Path("mcp_server/server.py")) as client:

        async def call(tool, **arguments):
            return (await client.call_tool(tool, arguments)).data

        averages = {}
        for student, (score, days) in ESSAYS.items():
            essay = await call("late_penalty", score=score, days_late=days)
            kept = await call("drop_lowest", scores=[*SCORES[student], essay])
            averages[student] = await call("average_score", scores=kept)
            print(student, await call("letter_grade", average=averages[student]))
        print("Passing:", await call("count_passing", averages=list(averages.values())))
        print("Best:", await call("top_students", averages=averages))


if __name__ == "__main__":
    asyncio.run(main())
