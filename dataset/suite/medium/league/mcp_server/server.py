"""The secretary of an amateur football league."""

from fastmcp import FastMCP

from tools.playoff import decide_playoff
from tools.season import draw_round, enter_team, league_table, record_match, team_form

mcp = FastMCP("league", tools=[enter_team, draw_round, record_match, league_table, team_form, decide_playoff])

if __name__ == "__main__":
    mcp.run(show_banner=False)
