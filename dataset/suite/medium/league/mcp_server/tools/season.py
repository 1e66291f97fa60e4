"""One season of a football league, held in memory. A tool that raises changes nothing."""

from typing import Literal

from pydantic import BaseModel, Field

TEAMS: list[str] = ["Athletic", "Rovers", "United"]  # in order of entry


class Match(BaseModel):
    round: int = Field(ge=1, le=99)
    home: str
    away: str
    home_goals: int = Field(ge=0, le=99)
    away_goals: int = Field(ge=0, le=99)


MATCHES: list[Match] = []  # in the order recorded, which need not be that of the rounds


class Entry(BaseModel):
    name: str
    number: int


class Fixture(BaseModel):
    home: str
    away: str


class Round(BaseModel):
    fixtures: list[Fixture]
    resting: str | None


class Receipt(BaseModel):
    outcome: Literal["home", "draw", "away"]
    corrected: bool
    matches: int


class Standing(BaseModel):
    position: int
    team: str
    played: int
    goals_for: int
    goals_against: int
    points: int


class Form(BaseModel):
    recent: str
    unbeaten_run: int
    longest_winning_run: int


def enter_team(name: str) -> Entry:
    """Append a team to TEAMS, and return its name and its number there, counted from 1.

    The name is first tidied: whitespace is stripped, and each run of it inside becomes one space. Raise ValueError
    if it then has fewer than 2 or more than 20 characters, if it equals a team's name after str.casefold, or if
    a match has been recorded.
    """
    name = " ".join(name.split())
    if not 2 <= len(name) <= 20:
        raise ValueError("The name is too short or too long.")
    if any(team.casefold() == name.casefold() for team in TEAMS):
        raise ValueError("This team has already entered.")
    if MATCHES:
        raise ValueError("The season has begun.")
    TEAMS.append(name)
    return Entry(name=name, number=len(TEAMS))


def draw_round(number: int) -> Round:
    """Return the fixtures of one round of a double round-robin. Nothing is stored.

    Seat TEAMS in a row, with an empty seat at the end if their number is odd: that makes n seats, and is the
    seating of round 1. For each later round, whoever is in the last seat moves to the second, and all but the first
    move along by one. The first seat plays the last, the second the last but one, and so on, listed in that order,
    the earlier seat at home. The team that meets the empty seat is `resting` (else None), and has no fixture.
    Rounds n to 2n - 2 repeat rounds 1 to n - 1 with home and away swapped. Raise ValueError for any other number.
    """
    seats = [*TEAMS, None] if len(TEAMS) % 2 else list(TEAMS)
    if not 1 <= number <= 2 * len(seats) - 2:
        raise ValueError("There is no such round.")
    second_half, turns = divmod(number - 1, len(seats) - 1)
    for _ in range(turns):
        seats.insert(1, seats.pop())
    drawn = Round(fixtures=[], resting=None)
    while seats:
        home, away = seats.pop(0), seats.pop()
        if home is None or away is None:
            drawn.resting = home or away
        else:
            drawn.fixtures.append(Fixture(home=away, away=home) if second_half else Fixture(home=home, away=away))
    return drawn


def record_match(match: Match) -> Receipt:
    """Append a result to MATCHES. If one with the same round, home and away is there, replace that in its place.

    The receipt says who won, whether a result was replaced (`corrected`), and the new length of MATCHES.
    Raise ValueError if a team is not exactly in TEAMS, if it plays itself, or if either team already has any other
    match in that round. The match need not be one that draw_round gives.
    """
    teams = {match.home, match.away}
    if len(teams) != 2 or not teams.issubset(TEAMS):
        raise ValueError("A match needs two teams of the league.")
    corrected = False
    for index, other in enumerate(MATCHES):
        if other.round == match.round and teams & {other.home, other.away}:
            if (other.home, other.away) != (match.home, match.away):
                raise ValueError("A team has already played in this round.")
            MATCHES[index] = match
            corrected = True
    if not corrected:
        MATCHES.append(match)
    lead = match.home_goals - match.away_goals
    outcome = "home" if lead > 0 else "draw" if lead == 0 else "away"
    return Receipt(outcome=outcome, corrected=corrected, matches=len(MATCHES))


def league_table(up_to_round: int | None = None) -> list[Standing]:
    """Return a Standing for each of TEAMS, from the MATCHES whose round is at most up_to_round (all, if None).

    A win gives 3 points and a draw 1. Order by points, then goal difference, then goals for, highest first. Teams
    level on all three keep the order of TEAMS and share a position, and the next is skipped: 1, 2, 2, 4.
    """
    rows = {team: Standing(position=1, team=team, played=0, goals_for=0, goals_against=0, points=0) for team in TEAMS}
    for match in MATCHES:
        if up_to_round is not None and match.round > up_to_round:
            continue
        sides = (match.home, match.home_goals, match.away_goals), (match.away, match.away_goals, match.home_goals)
        for team, scored, conceded in sides:
            row = rows[team]
            row.played += 1
            row.goals_for += scored
            row.goals_against += conceded
            row.points += 3 if scored > conceded else 1 if scored == conceded else 0

    def merit(row):
        return row.points, row.goals_for - row.goals_against, row.goals_for

    for row in rows.values():
        row.position += sum(merit(other) > merit(row) for other in rows.values())
    return sorted(rows.values(), key=lambda row: row.position)


def team_form(team: str, last: int = 5) -> Form:
    """Describe a team's MATCHES, taken in order of round.

    `recent` has a letter W, D or L for each of its `last` latest matches, the latest first. The other two look at
    all its matches: unbeaten_run counts those since its latest loss (all, if it has none), and longest_winning_run
    is the most wins in a row. Raise ValueError if team is not exactly in TEAMS, or if last is negative.
    """
    if team not in TEAMS:
        raise ValueError("Unknown team.")
    if last < 0:
        raise ValueError("The number of matches cannot be negative.")
    letters = ""
    unbeaten = winning = longest = 0
    for match in sorted(MATCHES, key=lambda match: match.round):
        if team not in (match.home, match.away):
            continue
        lead = match.home_goals - match.away_goals if team == match.home else match.away_goals - match.home_goals
        letters = ("W" if lead > 0 else "D" if lead == 0 else "L") + letters
        unbeaten = unbeaten + 1 if lead >= 0 else 0
        winning = winning + 1 if lead > 0 else 0
        longest = max(longest, winning)
    return Form(recent=letters[:last], unbeaten_run=unbeaten, longest_winning_run=longest)
