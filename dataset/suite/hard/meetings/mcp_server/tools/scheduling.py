"""Scheduling across time zones.

An instant is written "2025-03-30T01:00Z", a local time "2025-03-30T02:00", a date "2025-03-30" and a time of day
"09:30". Each tool reads all such arguments, and every zone, with the functions below, and writes instants with
write_instant; their ValueError passes on. Minutes are always real, elapsed minutes. Spans include their start and
exclude their end. Unless a tool says otherwise, a local time stands for the instant that to_instant gives.
"""

import calendar
import re
import zoneinfo
from datetime import UTC, date, datetime, time, timedelta
from importlib import resources
from typing import Literal

from pydantic import BaseModel

# Use the pinned tzdata package, so that no result depends on the system's own database.
zoneinfo.reset_tzpath([])
ZONES = frozenset(resources.files("tzdata").joinpath("zones").read_text(encoding="utf-8").split())
MINUTE = timedelta(minutes=1)


def read_zone(name: str) -> zoneinfo.ZoneInfo:
    if name not in ZONES:
        raise ValueError("Unknown time zone.")
    return zoneinfo.ZoneInfo(name)


def read_local(text: str) -> datetime:
    if not re.fullmatch(r"20\d\d-\d\d-\d\dT([01]\d|2[0-3]):\d\d", text):
        raise ValueError("Write YYYY-MM-DDTHH:MM, from 2000 to 2099.")
    return datetime.fromisoformat(text)


def read_date(text: str) -> date:
    return read_local(f"{text}T00:00").date()


def read_time(text: str) -> time:
    return read_local(f"2000-01-01T{text}").time()


def read_instant(text: str) -> datetime:
    if not text.endswith("Z"):
        raise ValueError("An instant ends with Z.")
    return read_local(text[:-1]).replace(tzinfo=UTC)


def write_instant(moment: datetime) -> str:
    moment = moment.astimezone(UTC)
    if not 2000 <= moment.year <= 2099:
        raise ValueError("The result is outside the years 2000 to 2099.")
    return moment.strftime("%Y-%m-%dT%H:%MZ")


def to_instant(local: datetime, zone: zoneinfo.ZoneInfo) -> datetime:
    """In UTC. A local time that the clocks repeat or skip is read with the offset from before they changed."""
    return local.replace(tzinfo=zone, fold=0).astimezone(UTC)


class Span(BaseModel):
    start: str
    end: str


class Person(BaseModel):
    zone: str
    opens: str
    closes: str
    busy: list[Span] = []


def resolve_local_time(local: str, zone: str, prefer: Literal["earlier", "later", "reject"] = "reject") -> dict:
    """Find the instant of a local time, and return {"kind", "instant", "local", "offset"}.

    The kind is "unique", or "repeated" if the zone's clocks show that time twice, or "skipped" if they jump over it.
    The last two have two readings, with the offsets from before and from after the change: `prefer` chooses the
    earlier or the later of these instants, and "reject" raises ValueError. A unique time ignores `prefer`.
    `local` is what the zone's clocks show at the chosen instant, and `offset` is the zone's offset from UTC at that
    instant, as in "+05:45", "-03:30" or "+00:00".
    """
    wall, tz = read_local(local), read_zone(zone)
    before, after = to_instant(wall, tz), wall.replace(tzinfo=tz, fold=1).astimezone(UTC)
    kind = "unique" if before == after else "repeated" if before < after else "skipped"
    if kind != "unique" and prefer == "reject":
        raise ValueError("The clocks repeat or skip this time.")
    instant = min(before, after) if prefer == "earlier" else max(before, after)
    shown = instant.astimezone(tz).isoformat(timespec="minutes")
    return {"kind": kind, "instant": write_instant(instant), "local": shown[:16], "offset": shown[16:]}


def shift_by_duration(start: str, zone: str, duration: str) -> str:
    """Move the instant `start` by a duration such as "P1Y2M3W4DT5H6M", and return the new instant.

    A duration is an optional "-", which reverses every part; "P"; years Y, months M, weeks W and days D; and then,
    only if an hour or minute part follows, "T", hours H and minutes M. Each part is 1 to 3 ASCII digits and its
    capital letter. Any part may be missing, but not all, and their order is fixed. Raise ValueError otherwise.

    First, years and months together move the date that the zone's clocks show at start; a day that the new month
    lacks becomes its last. Then weeks and days move that date. The time of day stays, and only now is the local
    time turned into an instant. But if years, months, weeks and days are all zero, the instant is start itself.
    Last, hours and minutes are added as elapsed time.
    """
    moment, tz = read_instant(start), read_zone(zone)
    dates, times = ("".join(f"(?:([0-9]{{1,3}}){letter})?" for letter in letters) for letters in ("YMWD", "HM"))
    match = re.fullmatch(f"-?P(?=.){dates}(?:T(?=.){times})?", duration)
    if match is None:
        raise ValueError("This is not a duration.")
    sign = -1 if duration.startswith("-") else 1
    years, months, weeks, days, hours, minutes = (sign * int(part or 0) for part in match.groups())
    if years or months or weeks or days:
        wall = moment.astimezone(tz).replace(tzinfo=None)
        carry, month = divmod(wall.month - 1 + months, 12)
        year = wall.year + years + carry
        _, last_day = calendar.monthrange(year, month + 1)
        wall = wall.replace(year=year, month=month + 1, day=min(wall.day, last_day))
        moment = to_instant(wall + timedelta(weeks=weeks, days=days), tz)
    return write_instant(moment + timedelta(hours=hours, minutes=minutes))


def monthly_meetings(first: str, zone: str, weekday: int, nth: int, count: int, every: int = 1) -> list[str]:
    """Return, in order, the first `count` instants of a meeting on the nth weekday of every `every`th month.

    `first` is a local time. It gives the time of day, and the first month; only the 36 months that start with that
    one are searched, so the list may come out short. Weekday 0 is Monday. nth counts from the start of the month
    if positive, and from its end if negative, -1 being the last. No meeting is held, or counted, in a month without
    such a day, on a date before that of `first`, or at a local time that the clocks skip.
    Raise ValueError unless weekday is from 0 to 6, nth from -5 to 5 but not 0, and count and every are positive.
    """
    start, tz = read_local(first), read_zone(zone)
    if not 0 <= weekday <= 6 or not 1 <= abs(nth) <= 5 or count < 1 or every < 1:
        raise ValueError("This is not a valid rule.")
    meetings = []
    for step in range(0, 36, every):
        carry, month = divmod(start.month - 1 + step, 12)
        weeks = calendar.monthcalendar(start.year + carry, month + 1)
        days = [week[weekday] for week in weeks if week[weekday]]
        if abs(nth) > len(days):
            continue
        wall = start.replace(year=start.year + carry, month=month + 1, day=days[nth if nth < 0 else nth - 1])
        instant = to_instant(wall, tz)
        if wall >= start and instant.astimezone(tz).replace(tzinfo=None) == wall:
            meetings.append(instant)
    return [write_instant(instant) for instant in meetings[:count]]


def split_by_local_day(start: str, end: str, zone: str) -> list[dict]:
    """Divide the span between two instants among the zone's days, as {"date", "minutes", "whole"}, in order.

    A day runs from its local time 00:00 to that of the next date. `minutes` is how much of the span lies in it, and
    `whole` says whether that is all of the day. Days with no minutes are left out, so an empty span gives [].
    Raise ValueError if end is before start, or more than 31 times 24 hours after it.
    """
    begin, finish, tz = read_instant(start), read_instant(end), read_zone(zone)
    if not begin <= finish <= begin + timedelta(days=31):
        raise ValueError("The span is reversed or too long.")
    days = []
    midnight = datetime.combine(begin.astimezone(tz).date(), time())
    while (opens := to_instant(midnight, tz)) < finish:
        following = midnight + timedelta(days=1)
        closes = to_instant(following, tz)
        covered = min(closes, finish) - max(opens, begin)
        if covered >= MINUTE:
            days.append(
                {"date": midnight.date().isoformat(), "minutes": covered // MINUTE, "whole": covered == closes - opens}
            )
        midnight = following
    return days


def common_free_slots(people: list[Person], start: str, end: str, min_minutes: int = 30) -> list[Span]:
    """Return, in order, the spans between two instants in which everyone is at work and nobody is busy.

    A person has a shift for each date from Monday to Friday in their own zone, from the local time `opens` on that
    date to `closes`: on the same date if closes is later than opens, and otherwise on the next date, whatever its
    weekday. Busy spans are instants; they may overlap, or reach outside the search. Free spans that touch are one.
    Each is cut to the search, and then left out if it is shorter than min_minutes. With no people, the whole search
    is free. Raise ValueError if min_minutes is less than 1, if the search is longer than 7 times 24 hours, or if the
    search or any busy span does not end after it starts.
    """
    begin, finish = read_instant(start), read_instant(end)
    if min_minutes < 1 or not begin < finish <= begin + timedelta(days=7):
        raise ValueError("This is not a valid search.")
    absences = []
    for person in people:
        tz, opens, closes = read_zone(person.zone), read_time(person.opens), read_time(person.closes)
        for span in person.busy:
            busy_from, busy_to = read_instant(span.start), read_instant(span.end)
            if busy_to <= busy_from:
                raise ValueError("A busy span must end after it starts.")
            absences.append((busy_from, busy_to))
        day = begin.astimezone(tz).date() - timedelta(days=1)
        off_since = begin
        while off_since < finish:
            if day.weekday() < 5:
                absences.append((off_since, to_instant(datetime.combine(day, opens), tz)))
                last_day = day if closes > opens else day + timedelta(days=1)
                off_since = to_instant(datetime.combine(last_day, closes), tz)
            day += timedelta(days=1)
    slots = []
    free_since = begin
    for gone, back in [*sorted(span for span in absences if span[0] < span[1]), (finish, finish)]:
        until = min(gone, finish)
        if (until - free_since) // MINUTE >= min_minutes:
            slots.append(Span(start=write_instant(free_since), end=write_instant(until)))
        free_since = max(free_since, back)
    return slots


def response_deadline(start: str, zone: str, minutes: int, opens: str, closes: str, holidays: list[str]) -> dict:
    """Find the earliest instant by which an office has been open for `minutes` minutes since the instant `start`.

    The office is open from the local time `opens` to `closes` on each date from Monday to Friday that is not among
    the holidays. A day on which the instant of closing is not after that of opening counts as closed.
    Return {"deadline", "days"}, where `days` is the number of dates that gave at least one of the minutes.
    Raise ValueError unless minutes is from 1 to 6000 and opens is before closes.
    """
    moment, tz = read_instant(start), read_zone(zone)
    opening, closing = read_time(opens), read_time(closes)
    closed = {read_date(holiday) for holiday in holidays}
    if not 1 <= minutes <= 6000 or opening >= closing:
        raise ValueError("The minutes or the opening hours are out of range.")
    left, days = minutes * MINUTE, 0
    day = moment.astimezone(tz).date()
    while True:
        begin = max(moment, to_instant(datetime.combine(day, opening), tz))
        available = to_instant(datetime.combine(day, closing), tz) - begin
        if day.weekday() < 5 and day not in closed and available >= MINUTE:
            days += 1
            if left <= available:
                return {"deadline": write_instant(begin + left), "days": days}
            left -= available
        day += timedelta(days=1)
