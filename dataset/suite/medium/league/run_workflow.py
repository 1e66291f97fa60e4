"""Play three rounds, then a play-off between the two best teams."""

import asyncio
from pathlib import Path

from fastmcp import Client

SCORES = [(2, 0), (1, 1), (0, 1), (3, 2), (2, 2), (4, 1)]


async def main():
    scores = iter(SCORES)
    async with Client(Path("mcp_server/server.py")) as client:

        async def call(tool, **arguments):
            return (await client.call_tool(tool, arguments)).data

        for name in ("  Harbour   Town ", "Wanderers"):
            print("Entered", (await call("enter_team", name=name)).name)

        for number in (1, 3, 2):
            for fixture in (await call("draw_round", number=number)).fixtures:
                home_goals, away_goals = next(scores)
                result = {"round": number, "home": fixture.home, "away": fixture.away}
                await call("record_match", match={**result, "home_goals": home_goals, "away_goals": away_goals})

        table = await call("league_table")
        for row in table:
            print(row.position, row.team, row.points, (await call("team_form", team=row.team)).recent)

        legs = {"first": {"home_goals": 2, "away_goals": 1}, "second": {"home_goals": 1, "away_goals": 0}}
        verdict = await call("decide_playoff", **legs)
        print("Champions:", table[0 if verdict.winner == "a" else 1].team, verdict.aggregate)


if __name__ == "__main__":
    asyncio.run(main())
