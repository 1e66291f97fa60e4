"""A play-off over two legs."""

from typing import Literal

from pydantic import BaseModel, Field


class Leg(BaseModel):
    home_goals: int = Field(ge=0, le=99)
    away_goals: int = Field(ge=0, le=99)


class Verdict(BaseModel):
    winner: Literal["a", "b"] | None
    decided_by: Literal["aggregate", "away_goals", "penalties"] | None
    aggregate: str


def decide_playoff(first: Leg, second: Leg, away_goals_rule: bool = True, penalties: Leg | None = None) -> Verdict:
    """Decide a play-off in which team "a" is at home in the first leg, and "b" in the second and in the penalties.

    The winner has more goals over both legs; failing that, more away goals, if that rule applies; failing that, more
    penalties, if they are given. If nothing separates the teams, winner and decided_by are None. Penalties that
    are not needed are ignored. `aggregate` gives the goals of "a" and then of "b" over both legs, as in "3-2".
    """
    a, b = first.home_goals + second.away_goals, first.away_goals + second.home_goals
    leads = [("aggregate", a - b)]
    if away_goals_rule:
        leads.append(("away_goals", second.away_goals - first.away_goals))
    if penalties is not None:
        leads.append(("penalties", penalties.away_goals - penalties.home_goals))
    for reason, lead in leads:
        if lead:
            return Verdict(winner="a" if lead > 0 else "b", decided_by=reason, aggregate=f"{a}-{b}")
    return Verdict(winner=None, decided_by=None, aggregate=f"{a}-{b}")
