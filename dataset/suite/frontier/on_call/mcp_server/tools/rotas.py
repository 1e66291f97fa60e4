"""On-call rotas across time zones. Rotas have nothing to do with each other.

Time. It passes in slots of 15 real minutes, numbered from 1970-01-01T00:00Z. An instant stands for the slot that starts
then, and a span includes its start and excludes its end. Arguments and results have instants and minutes; what is
stored has slots. What a zone's clock shows in a slot is given by clock, and what a person's own shows by own_clock. A
person's *date* is all the slots in which their clock shows that date. Their *night* of a date is all the slots in which
it shows a time from 22:00 on that date up to, but not including, 06:00 on the next.

Rules. A rule is a zone, a local time `first`, a period (whole hours, from 1 to MAX_PERIOD_HOURS) and a length (whole
quarter hours, from one up to MAX_LENGTH_MINUTES, and at most the period). Its turn k = 0, 1, 2... is due to start at
the local time first + k * period, and to end one length after that, all reckoned on the face of the clock. What is due
at a local time happens at the first slot in which the zone's clock shows that time or a later one. The rule's *shifts*
are those of its turns that have at least one slot. A rota keeps only shifts, not the rules that they came from.

Duty. Each tier has layers of shifts; those of one layer never overlap. A slot of a tier is *planned* by the shift of
the highest layer that has one there, and starts out with that shift's person. Then the deals apply, in their order. A
deal's move *takes effect* if its giver has that slot of that tier at that point, and then passes it to its taker;
otherwise it does nothing. Whoever has the slot in the end *holds* it, as holders tells. A person is *on duty* while
they hold a tier.

Rest. A person's slots on duty fall into *spells*: REST or more slots in a row off duty separate two spells, and fewer
do not. A person is *overdue* in a slot on duty that comes LONGEST_SPELL or more slots after the first of its spell, and
such a spell is *too long*. They are *doubled* in a slot in which they hold both tiers. A rota may have all of this. A
call brings a *new breach* if afterwards somebody is overdue in a slot in which they were not overdue before the call,
or doubled in one in which they were not doubled.

Storage. A rota is the JSON file ROTAS/<rota>.json, handled by load and save:
    {"shifts": [{"tier", "layer", "start", "end", "person"}],
     "deals": [{"offers": [{"person", "tier", "start", "end"}], "limit": slots, "moves": [[tier, slot, giver, taker]]}],
     "incidents": {name: {"raised", "severity", "needs": slots, "work": [[slot, person]]}},
     "paid": {"<person> <YYYY-MM-DD> <kind>": cents}}
Shifts that touch stay apart. A deal is a *swap*, with two offers in the order of their persons' names, or a *cover*,
with no offers and a limit of 0. It has at most one move for a slot of a tier.

Each tool first reads its instants, local times and dates with read_instant, read_local and read_date, whose ValueError
passes on. A refusal is returned as {"error": code}, with the first listed code that applies, and saves nothing. Every
other call saves the rota, in which it changes only what it says. `changes` in a result is what list_changes gives for
the holders before and after the call, and instants are written by write_instant.
"""

import json
import zoneinfo
from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import islice, permutations, product
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field

# Use the pinned tzdata package, so that no result depends on the system's own database.
zoneinfo.reset_tzpath([])

ROTAS = Path(__file__).resolve().parents[2] / "data" / "rotas"
EPOCH = datetime(1970, 1, 1)
SLOT_MINUTES = 15
QUARTER = timedelta(minutes=SLOT_MINUTES)
HOMES = {
    "ana": "Europe/Berlin",
    "ben": "America/New_York",
    "chandra": "Asia/Kathmandu",
    "dee": "Australia/Lord_Howe",
    "eli": "Pacific/Apia",
    "fay": "Pacific/Auckland",
}
TRIPS = [("fay", "2025-03-31T12:00Z", "2025-04-06T09:00Z", "Pacific/Honolulu")]  # person, start, end, zone
NIGHT_STARTS = timedelta(hours=22)  # after midnight
NIGHT_LASTS = timedelta(hours=8)
MAX_PERIOD_HOURS = 48
MAX_LENGTH_MINUTES = 720

# In slots.
DAY = 96
REST = 32
LONGEST_SPELL = 56
ESCALATION = 2
WINDOW = 16
NIGHT_WORK = 8
CALLOUT_GAP = 4
CALLOUT_MINIMUM = 8
SLEEP = 20

# In cents.
STANDBY_RATE = 6000
STANDBY_CAP = 2500
CALLOUT_RATE = 1100
STRAIN_BONUS = 4000
NIGHT_BONUS = 3000

Name = Annotated[str, Field(pattern=r"^[a-z0-9_]{1,24}$")]
Date = Annotated[str, Field(pattern=r"^20[1-3][0-9]-[0-9]{2}-[0-9]{2}$")]
Local = Annotated[str, Field(pattern=r"^20[1-3][0-9]-[0-9]{2}-[0-9]{2}T([01][0-9]|2[0-3]):(00|15|30|45)$")]
Instant = Annotated[str, Field(pattern=r"^20[1-3][0-9]-[0-9]{2}-[0-9]{2}T([01][0-9]|2[0-3]):(00|15|30|45)Z$")]
Tier = Annotated[int, Field(ge=1, le=2)]
Layer = Annotated[int, Field(ge=1, le=3)]
Person = Literal["ana", "ben", "chandra", "dee", "eli", "fay"]
People = Annotated[list[Person], Field(min_length=1, max_length=4)]
Zone = Literal[
    "UTC",
    "Europe/Berlin",
    "America/New_York",
    "America/Santiago",
    "Asia/Kathmandu",
    "Australia/Lord_Howe",
    "Pacific/Apia",
    "Pacific/Auckland",
]


class Offer(BaseModel):
    person: Person
    tier: Tier
    start: Instant
    end: Instant


def read_local(text: str) -> datetime:
    """The naive datetime of a local time. Raises ValueError if the calendar has no such date."""
    return datetime.fromisoformat(text)


def read_date(text: str) -> datetime:
    """The naive datetime of 00:00 on a date. Raises ValueError if the calendar has no such date."""
    return read_local(f"{text}T00:00")


def read_instant(text: str) -> int:
    """The slot of an instant. Raises ValueError if the calendar has no such date."""
    return (read_local(text.removesuffix("Z")) - EPOCH) // QUARTER


def write_instant(slot: int) -> str:
    """The instant of a slot, as in "2025-03-30T01:00Z"."""
    return (EPOCH + slot * QUARTER).strftime("%Y-%m-%dT%H:%MZ")


@cache
def clock(zone: str, slot: int) -> datetime:
    """What the zone's clock shows as the slot starts, as a naive datetime. It is always a whole quarter hour."""
    moment = (EPOCH + slot * QUARTER).replace(tzinfo=UTC)
    return moment.astimezone(zoneinfo.ZoneInfo(zone)).replace(tzinfo=None, fold=0)


def own_clock(person: str, slot: int) -> datetime:
    """As clock, in the zone of a trip of theirs in TRIPS whose span has the slot, and else in their zone in HOMES."""
    for traveller, start, end, zone in TRIPS:
        if traveller == person and read_instant(start) <= slot < read_instant(end):
            return clock(zone, slot)
    return clock(HOMES[person], slot)


def load(rota: str) -> dict:
    """A fresh copy of the stored rota. One that has no file yet has its four parts empty."""
    path = ROTAS / f"{rota}.json"
    if not path.exists():
        return {"shifts": [], "deals": [], "incidents": {}, "paid": {}}
    return json.loads(path.read_text(encoding="utf-8"))


def save(rota: str, data: dict) -> None:
    """Write the rota, with its shifts sorted by tier, layer and start, and each list of moves or of work sorted."""
    data["shifts"].sort(key=lambda shift: (shift["tier"], shift["layer"], shift["start"]))
    for deal in data["deals"]:
        deal["moves"] = sorted(map(list, deal["moves"]))
    for incident in data["incidents"].values():
        incident["work"] = sorted(map(list, incident["work"]))
    ROTAS.mkdir(parents=True, exist_ok=True)
    (ROTAS / f"{rota}.json").write_text(json.dumps(data, sort_keys=True), encoding="utf-8")


def holders(shifts: list[dict], deals: list[dict]) -> dict[tuple[int, int], str]:
    """{(tier, slot): the person who holds it}, for each slot of a tier that some shift plans."""
    held = {}
    for shift in sorted(shifts, key=lambda shift: shift["layer"]):
        for slot in range(shift["start"], shift["end"]):
            held[shift["tier"], slot] = shift["person"]
    for deal in deals:
        for tier, slot, giver, taker in deal["moves"]:
            if held.get((tier, slot)) == giver:
                held[tier, slot] = taker
    return held


def list_spans(people: dict[int, str | None]) -> list[dict]:
    """Turn {slot: person or None} into {"start", "end", "person"}, with instants, in order of time.

    There is one for each longest run of consecutive slots that are in the dictionary with the same value.
    """
    runs = []
    for slot in sorted(people):
        if runs and runs[-1][1:] == [slot, people[slot]]:
            runs[-1][1] += 1
        else:
            runs.append([slot, slot + 1, people[slot]])
    return [{"start": write_instant(start), "end": write_instant(end), "person": person} for start, end, person in runs]


def list_shifts(shifts: list[dict]) -> list[dict]:
    """{"start", "end", "person"}, with instants, for each of these shifts, in the order given."""
    return [{"start": write_instant(s["start"]), "end": write_instant(s["end"]), "person": s["person"]} for s in shifts]


def list_changes(before: dict, after: dict) -> list[dict]:
    """Where two results of holders differ, as {"tier", "start", "end", "person"}, by tier and then by time.

    These are the list_spans of each tier's slots that differ, with the holder in `after`, or None if there is none.
    """
    places = [place for place in before.keys() | after.keys() if before.get(place) != after.get(place)]
    return [
        {"tier": tier, **span}
        for tier in (1, 2)
        for span in list_spans({place[1]: after.get(place) for place in places if place[0] == tier})
    ]


def plan_rotation(
    rota: Name,
    tier: Tier,
    layer: Layer,
    zone: Zone,
    first: Local,
    period_hours: Annotated[int, Field(ge=1, le=MAX_PERIOD_HOURS)],
    length_minutes: Annotated[int, Field(ge=15, le=MAX_LENGTH_MINUTES, multiple_of=15)],
    count: Annotated[int, Field(ge=1, le=8)],
    members: People,
) -> dict:
    """Put the first `count` shifts of a rule into a layer, and share them among the members.

    The layer's old shifts lose every slot from the start of the first new one on, and one with none left is removed.
    The new shifts are taken, in order, in rounds of as many as there are members; the last round may be short. No
    member has two shifts of one round.

    Deals can be called off, in whole or in part, so the plan must be safe whichever of the rota's moves are struck out
    (none, all, or any selection of single moves): whoever would then hold a slot that a new shift plans must not be
    doubled in that slot, nor have it in a spell that is too long. Nothing else is asked of anybody's rest.

    Of the safe plans, take the one in which the most slots of the new shifts have the person that this layer's old
    shifts had there, whatever higher layers and deals make of them. Of equals, take the one that gives the first shift
    in which they differ to the member listed earlier.

    Return {"shifts": the list_shifts of the new shifts in order of time, "changes"}.
    Errors: "bad_rule" if the length exceeds the period; "bad_people" if a member is listed twice; "no_rest" if no plan
    is safe.
    """
    due = read_local(first)
    period, length = timedelta(hours=period_hours), timedelta(minutes=length_minutes)
    if length > period:
        return {"error": "bad_rule"}
    if len(set(members)) < len(members):
        return {"error": "bad_people"}
    data = load(rota)
    before = holders(data["shifts"], data["deals"])

    def happens(local):
        slot = (local - EPOCH) // QUARTER - DAY
        while clock(zone, slot) < local:
            slot += 1
        return slot

    # Until the plan is chosen, a new shift has its own index for a person.
    new = []
    while len(new) < count:
        start, end = happens(due), happens(due + length)
        if start < end:
            new.append({"tier": tier, "layer": layer, "start": start, "end": end, "person": len(new)})
        due += period
    cut = new[0]["start"]
    old = [shift for shift in data["shifts"] if (shift["tier"], shift["layer"]) == (tier, layer)]
    kept = [shift for shift in data["shifts"] if shift not in old]
    kept += [{**shift, "end": min(shift["end"], cut)} for shift in old if shift["start"] < cut]

    moves = defaultdict(list)
    for deal in data["deals"]:
        for moved_tier, slot, giver, taker in deal["moves"]:
            moves[moved_tier, slot].append((giver, taker))

    def could_hold(place, person):
        people = {person}
        for giver, taker in moves[place]:
            if giver in people:
                people.add(taker)
        return people

    # Moves are struck out slot by slot, so at worst a person holds all that they could hold.
    liable, gained = defaultdict(set), defaultdict(set)
    for place, planned in holders(kept + new, []).items():
        if planned in HOMES:
            for person in could_hold(place, planned):
                liable[person].add(place[1])
        else:
            for member in members:
                for person in could_hold(place, member):
                    gained[person, planned, member].add(place[1])

    def rested(person, plan):
        extra = {slot for index, member in enumerate(plan) for slot in gained[person, index, member]}
        if extra & liable[person]:
            return False
        spells = []
        for slot in sorted(extra | liable[person]):
            if not spells or slot - spells[-1][-1] > REST:
                spells.append([])
            spells[-1].append(slot)
        return all(extra.isdisjoint(spell) for spell in spells if max(spell) - min(spell) >= LONGEST_SPELL)

    plans = [[]]
    for index in range(count):
        opening = index - index % len(members)
        plans = [[*plan, member] for plan in plans for member in members if member not in plan[opening:]]
    had = holders(old, [])
    same = Counter((s["person"], had.get((tier, slot))) for s in new for slot in range(s["start"], s["end"]))
    plans.sort(key=lambda plan: -sum(same[pair] for pair in enumerate(plan)))
    chosen = next((plan for plan in plans if all(rested(person, plan) for person in HOMES)), None)
    if chosen is None:
        return {"error": "no_rest"}
    for shift in new:
        shift["person"] = chosen[shift["person"]]
    data["shifts"] = kept + new
    save(rota, data)
    return {"shifts": list_shifts(new), "changes": list_changes(before, holders(data["shifts"], data["deals"]))}


def revise_rotation(
    rota: Name,
    tier: Tier,
    layer: Layer,
    at: Instant,
    zone: Zone,
    count: Annotated[int, Field(ge=1, le=20)],
    move_minutes: Annotated[int, Field(ge=-1440, le=1440, multiple_of=15)] = 0,
    new_zone: Zone | None = None,
) -> dict:
    """Edit "this and all later" shifts of a layer: move them on the clock or to another zone, or change their number.

    The shifts to be replaced are those of the layer that end after `at`. A rule in `zone` *fits* if its turn 0 is the
    first of them, and its next shifts are the others, in order, each with exactly the same start and end. Revising a
    rule adds move_minutes to its `first`, on the face of the clock, and gives it new_zone if there is one. The new
    shifts are the first `count` of the revised rule. Several rules may fit; that does no harm if all of them lead to
    the same new shifts.

    The new shifts' persons, in order, repeat a list over and over: the shortest list that, so repeated, begins with
    the persons of all the replaced shifts. The layer's other shifts lose every slot from the start of the first new
    one on, and one with none left is removed. But a hand-over leaves no hole: a shift that ended just where the first
    replaced one started is lengthened, if need be, to end where the first new one starts. Rest is not checked.

    Return {"shifts": the list_shifts of the new shifts in order of time, "changes"}.
    Errors: "no_shifts" if there is none to replace; "no_rule" if no rule fits; "ambiguous" if two that fit lead to
    different new shifts.
    """
    moment = read_instant(at)
    data = load(rota)
    before = holders(data["shifts"], data["deals"])
    own = [shift for shift in data["shifts"] if (shift["tier"], shift["layer"]) == (tier, layer)]
    replaced = [shift for shift in own if shift["end"] > moment]
    if not replaced:
        return {"error": "no_shifts"}
    spans = [(shift["start"], shift["end"]) for shift in replaced]
    opens, closes = spans[0]

    @cache
    def happens(where, local):
        slot = (local - EPOCH) // QUARTER - DAY
        while clock(where, slot) < local:
            slot += 1
        return slot

    def shifts_of(where, due, period, length):
        while True:
            start, end = happens(where, due), happens(where, due + length)
            if start < end:
                yield start, end
            due += period

    def due_times(slot):
        local = clock(zone, slot)
        while happens(zone, local) == slot:
            yield local
            local -= QUARTER

    outcomes = set()
    for first, last, hours in product(due_times(opens), due_times(closes), range(1, MAX_PERIOD_HOURS + 1)):
        period, length = timedelta(hours=hours), last - first
        if length > min(period, timedelta(minutes=MAX_LENGTH_MINUTES)):
            continue
        shifts = shifts_of(zone, first, period, length)
        if all(span == next(shifts) for span in spans):
            revised = shifts_of(new_zone or zone, first + timedelta(minutes=move_minutes), period, length)
            outcomes.add(tuple(islice(revised, count)))
    if not outcomes:
        return {"error": "no_rule"}
    if len(outcomes) > 1:
        return {"error": "ambiguous"}

    people = [shift["person"] for shift in replaced]
    cycle = []
    while (cycle * len(people))[: len(people)] != people:
        cycle.append(people[len(cycle)])
    new = [
        {"tier": tier, "layer": layer, "start": start, "end": end, "person": cycle[index % len(cycle)]}
        for index, (start, end) in enumerate(outcomes.pop())
    ]
    cut = new[0]["start"]
    data["shifts"] = [shift for shift in data["shifts"] if shift not in own] + new
    for shift in own:
        if shift not in replaced and shift["start"] < cut:
            data["shifts"].append({**shift, "end": cut if shift["end"] == opens else min(shift["end"], cut)})
    save(rota, data)
    return {"shifts": list_shifts(new), "changes": list_changes(before, holders(data["shifts"], data["deals"]))}


def swap_duty(
    rota: Name, one: Offer, other: Offer, minutes: Annotated[int, Field(ge=0, le=1440, multiple_of=15)], now: Instant
) -> dict:
    """Have two people exchange up to `minutes` of duty each, or change the size of their swap; 0 calls it off.

    If the rota has a swap with these two offers, it keeps its place among the deals and gets a new limit. Otherwise a
    new swap becomes the last deal. A swap is kept even if it has no moves.

    Then all the rota's swaps are settled anew, so that the following holds of each. Its moves of slots before `now`
    stay as they are. Its other moves are replaced: from each offer, some number of slots go to the other offer's
    person, and these are the earliest ones of the offer's tier and span, from `now` on, that the offer's person has
    when the deals before this swap have applied. What a person *gives* in a swap is the number of its moves, past ones
    included, that take effect with them as the giver. The numbers are chosen so that what the two give is as nearly
    equal as it can be; and, subject to that, so that its sum is as near as it can be to twice the swap's limit. Covers
    stay as they are.

    The limit that this call's swap gets is the greatest, from 0 up to `minutes`, with which the call as a whole brings
    no new breach.

    Return {"minutes": that limit in minutes, "given": for each swap of the rota in order {each of its two persons: the
    minutes that they give}, "changes"}.
    Errors: "bad_people" if both offers are one person's; "bad_span" unless each offer spans from 1 to DAY slots;
    "no_rest" if every such limit brings a new breach.
    """
    moment = read_instant(now)
    offers = [
        {"person": offer.person, "tier": offer.tier, "start": read_instant(offer.start), "end": read_instant(offer.end)}
        for offer in sorted((one, other), key=lambda offer: offer.person)
    ]
    if one.person == other.person:
        return {"error": "bad_people"}
    if not all(0 < offer["end"] - offer["start"] <= DAY for offer in offers):
        return {"error": "bad_span"}
    data = load(rota)
    before = holders(data["shifts"], data["deals"])
    swap = next((deal for deal in data["deals"] if deal["offers"] == offers), None)
    if swap is None:
        swap = {"offers": offers, "moves": []}
        data["deals"].append(swap)

    def breaches(held):
        found, began, last = set(), {}, {}
        for (slot, person), tiers in sorted(Counter((slot, person) for (_, slot), person in held.items()).items()):
            if person not in last or slot - last[person] > REST:
                began[person] = slot
            last[person] = slot
            if slot - began[person] >= LONGEST_SPELL:
                found.add((person, slot, "overdue"))
            if tiers > 1:
                found.add((person, slot, "doubled"))
        return found

    def settle(deal, held):
        moves = [move for move in deal["moves"] if move[1] < moment]
        served = Counter(giver for tier, slot, giver, _ in moves if held.get((tier, slot)) == giver)
        spare = {
            offer["person"]: [
                (offer["tier"], slot)
                for slot in range(max(offer["start"], moment), offer["end"])
                if held.get((offer["tier"], slot)) == offer["person"]
            ]
            for offer in deal["offers"]
        }
        possible = min(served[person] + len(places) for person, places in spare.items())
        target = max([min(possible, deal["limit"]), *served.values()])
        gives = {}
        for giver, taker in permutations(spare):
            places = spare[giver][: target - served[giver]]
            moves += [[tier, slot, giver, taker] for tier, slot in places]
            gives[giver] = (served[giver] + len(places)) * SLOT_MINUTES
        deal["moves"] = moves
        return gives

    known, planned = breaches(before), holders(data["shifts"], [])
    for limit in reversed(range(minutes // SLOT_MINUTES + 1)):
        swap["limit"] = limit
        held, given = dict(planned), []
        for deal in data["deals"]:
            if deal["offers"]:
                given.append(settle(deal, held))
            for tier, slot, giver, taker in deal["moves"]:
                if held.get((tier, slot)) == giver:
                    held[tier, slot] = taker
        if breaches(held) <= known:
            save(rota, data)
            return {"minutes": limit * SLOT_MINUTES, "given": given, "changes": list_changes(before, held)}
    return {"error": "no_rest"}


def cover_leave(rota: Name, person: Person, tier: Tier, start: Instant, end: Instant, volunteers: People) -> dict:
    """Have volunteers stand in for a person, as far as their rest allows.

    The *wanted* slots are those of the tier that the person holds in the span. Each volunteer takes one share or none.
    A share is all the wanted slots from one of them to the same or a later one, and no two shares have a slot in
    common. A share can begin only where its volunteer's own clock shows a full hour, or where the slot just before is
    not wanted. It can end anywhere. What nobody takes stays with the person. The call must bring no new breach.

    Of all such arrangements take, in this order of importance, the one:
    1. that covers the most slots;
    2. whose largest share has the fewest slots;
    3. with the fewest slots that lie in a night of the volunteer who takes them;
    4. that gives the first slot in which two of them differ to the volunteer listed earlier, nobody ranking last.

    If anything is covered, a cover becomes the last deal, with a move from the person for each slot that is taken.
    Return {"cover": the list_spans of all the wanted slots, each with its volunteer or None, "night_minutes": the
    minutes that 3 counts}.
    Errors: "bad_people" if a volunteer is listed twice or is the person; "bad_span" unless the span has from 1 to DAY
    slots; "no_duty" if no slot is wanted.
    """
    begin, finish = read_instant(start), read_instant(end)
    if len({person, *volunteers}) <= len(volunteers):
        return {"error": "bad_people"}
    if not 0 < finish - begin <= DAY:
        return {"error": "bad_span"}
    data = load(rota)
    held = holders(data["shifts"], data["deals"])
    wanted = [slot for slot in range(begin, finish) if held.get((tier, slot)) == person]
    if not wanted:
        return {"error": "no_duty"}

    def overdue(duty):
        found, last = set(), None
        for slot in sorted(duty):
            if last is None or slot - last > REST:
                began = slot
            last = slot
            if slot - began >= LONGEST_SPELL:
                found.add(slot)
        return found

    # The shares that can begin at each wanted slot. Each is (its volunteer's rank, its size).
    shares, nights = defaultdict(list), set()
    for rank, volunteer in enumerate(volunteers):
        duty = {slot for (_, slot), holder in held.items() if holder == volunteer}
        known = overdue(duty)
        for index, opening in enumerate(wanted):
            shown = own_clock(volunteer, opening)
            if (shown - EPOCH - NIGHT_STARTS) % (DAY * QUARTER) < NIGHT_LASTS:
                nights.add((index, rank))
            if shown.minute and opening - 1 in wanted:
                continue
            taken = set()
            for slot in wanted[index:]:
                taken.add(slot)
                if slot in duty or overdue(duty | taken) != known:
                    break
                shares[index].append((rank, len(taken)))

    # An arrangement has a rank for each wanted slot from some index on.
    nobody = len(volunteers)

    def largest(ranks):
        return max(ranks.count(rank) for rank in range(nobody))

    def at_night(ranks):
        return len(nights.intersection(enumerate(ranks, len(wanted) - len(ranks))))

    @cache
    def best(measure, ceiling, index=0, used=frozenset()):
        if index == len(wanted):
            return ()
        options = [(nobody, *best(measure, ceiling, index + 1, used))]
        for rank, size in shares[index]:
            if rank not in used and size <= ceiling:
                options.append((rank,) * size + best(measure, ceiling, index + size, used | {rank}))
        return min(options, key=lambda ranks: (ranks.count(nobody), measure(ranks), ranks))

    # The largest share is fixed first: below it, the size of a share no longer matters.
    ranks = best(at_night, largest(best(largest, DAY)))
    takers = {slot: [*volunteers, None][ranks[index]] for index, slot in enumerate(wanted)}
    moves = [[tier, slot, person, taker] for slot, taker in takers.items() if taker]
    if moves:
        data["deals"].append({"offers": [], "limit": 0, "moves": moves})
    save(rota, data)
    return {"cover": list_spans(takers), "night_minutes": at_night(ranks) * SLOT_MINUTES}


def log_incident(
    rota: Name,
    name: Name,
    raised: Instant,
    severity: Annotated[int, Field(ge=1, le=3)],
    minutes: Annotated[int, Field(ge=15, le=120, multiple_of=15)],
) -> dict:
    """Log an incident that needs `minutes` of progress, in place of any of that name, and say who works on it.

    Incidents may be logged in any order. The work on all the rota's incidents becomes what it would have been, with the
    holders as they are at this call, if the team had learnt of each at the moment when it was raised, and no sooner.

    An incident pages tier 1 when it is raised. It pages tier 2 ESCALATION slots later, or, if that is sooner, in the
    first slot from its raising on in which nobody holds tier 1. A person can work on it in a slot if they then hold a
    tier that it has paged by then, and only in the WINDOW slots that start with its raising. In one slot, a person
    works on at most one incident, and an incident has at most one person. Nobody works more than NIGHT_WORK slots of
    one of their nights, all incidents together. A slot of work is progress only if the same person worked on the same
    incident in the slot just before; otherwise it goes on catching up. An incident is finished, and has no more work,
    once it has the progress that it needs.

    Whenever incidents are raised, the team drops what it had planned for that slot and later ones, plans those slots
    anew for all the unfinished incidents that it knows of, and keeps to that plan until the next is raised. Work that
    is done stays done. In a plan, no incident gives way to what is planned for a less pressing one; the more pressing
    has the lower severity number, then the earlier raising, then the name that sorts first. Within what those before it
    leave, an incident gets the work that finishes it soonest; of equals, that with the fewest slots; and then that
    which, in the first slot in which two differ, has the holder of tier 1 rather than anybody else, or somebody rather
    than nobody. An incident that cannot be finished gets no work in that plan.

    Return {name: {"work": its list_spans, "finished": the instant at which its last slot of work ends, or None if it is
    never finished}} for this incident, and for each other one whose stored work has changed.
    """
    moment = read_instant(raised)
    data = load(rota)
    held = holders(data["shifts"], data["deals"])
    incidents = data["incidents"]
    incidents[name] = {"raised": moment, "severity": severity, "needs": minutes // SLOT_MINUTES}
    work = {key: {} for key in incidents}

    def missing(key):
        done = work[key]
        return incidents[key]["needs"] - sum(done.get(slot - 1) == person for slot, person in done.items())

    def night(person, slot):
        days, since = divmod(own_clock(person, slot) - EPOCH - NIGHT_STARTS, DAY * QUARTER)
        return (person, days) if since < NIGHT_LASTS else None

    def merit(way):
        ranks, done = way
        return len(done), ranks

    def plan(key, now):
        opened = incidents[key]["raised"]
        busy = {pair for done in work.values() for pair in done.items()}
        spent = Counter(night(person, slot) for slot, person in busy)
        # For each (last slot's person, progress missing, nights worked in), the best (ranks, work) to get there.
        states = {(work[key].get(now - 1), missing(key), ()): ((), ())}
        for slot in range(now, opened + WINDOW):
            first = held.get((1, slot))
            choices = [first]
            if slot >= opened + ESCALATION or any((1, past) not in held for past in range(opened, slot + 1)):
                choices.append(held.get((2, slot)))
            choices = [(person, night(person, slot)) for person in choices if person and (slot, person) not in busy]
            options = defaultdict(list)
            for (previous, left, nights), (ranks, done) in states.items():
                options[None, left, nights].append(((*ranks, len(choices)), done))
                for rank, (person, dark) in enumerate(choices):
                    if dark and spent[dark] + nights.count(dark) >= NIGHT_WORK:
                        continue
                    state = (person, left - (person == previous), tuple(sorted(filter(None, (*nights, dark)))))
                    options[state].append(((*ranks, rank), (*done, (slot, person))))
            states = {state: min(ways, key=merit) for state, ways in options.items()}
            finished = [way for (_, left, _), way in states.items() if not left]
            if finished:
                _, done = min(finished, key=merit)
                return dict(done)
        return {}

    order = sorted(incidents, key=lambda key: (incidents[key]["severity"], incidents[key]["raised"], key))
    for now in sorted({incident["raised"] for incident in incidents.values()}):
        for key in order:
            work[key] = {slot: person for slot, person in work[key].items() if slot < now}
        for key in order:
            if incidents[key]["raised"] <= now:
                work[key].update(plan(key, now))

    result = {}
    for key, incident in incidents.items():
        done = [list(pair) for pair in work[key].items()]
        if done != incident.get("work"):
            finished = None if missing(key) else write_instant(max(work[key]) + 1)
            result[key] = {"work": list_spans(work[key]), "finished": finished}
        incident["work"] = done
    save(rota, data)
    return result


def settle_pay(rota: Name, person: Person, first: Date, days: Annotated[int, Field(ge=1, le=7)], now: Instant) -> dict:
    """Pay a person what is certain at `now`, for `days` calendar dates from `first` on, and correct earlier payments.

    The person's work is what the rota's incidents have stored, whoever holds those slots by now. Each date has four
    lines, in cents, whose kinds are, in order:
    - "standby": STANDBY_RATE times the fraction of the date's slots in which the person is on duty but not at work,
      rounded to the nearest cent, halves up, and at most STANDBY_CAP. It is 0 if the date has no slots.
    - "callout": CALLOUT_RATE for each slot of work of each call-out whose first slot is in the date, a call-out
      counting as at least CALLOUT_MINIMUM slots. CALLOUT_GAP or more slots in a row without work separate two
      call-outs, and fewer do not, whatever the incidents.
    - "strain": STRAIN_BONUS if the person is on duty in any slot of the date in a spell that is too long, else 0.
    - "night": NIGHT_BONUS if the person works in their night of that date, and it has no SLEEP consecutive slots that
      are all without work; else 0.

    The slots before `now` are as the rota has them. What it has for the others counts for nothing: in each of those the
    person may yet be off duty, on duty, or on duty and at work, without regard to any limit on rest or work. A line is
    *certain* if its amount is the same however they all turn out, and otherwise *open*.

    For a certain line, `paid` comes to hold its amount, or no entry if that is 0. An open line's entry is left as it
    is.
    Return {"payments": {"date", "kind", "cents": the amount less what had been paid} for each certain line where that
    is not 0, in order of date and kind; "total": the sum of these; "open": {date: the kinds of its open lines, in
    order} for each date that has any}. Dates are written as `first` is.
    """
    midnight, moment = read_date(first), read_instant(now)
    data = load(rota)
    held = holders(data["shifts"], data["deals"])
    duty = {slot for (_, slot), holder in held.items() if holder == person and slot < moment}
    work = {
        slot
        for incident in data["incidents"].values()
        for slot, worker in incident["work"]
        if worker == person and slot < moment
    }

    def group(slots, gap):
        groups = []
        for slot in sorted(slots):
            if not groups or slot - groups[-1][-1] > gap:
                groups.append([])
            groups[-1].append(slot)
        return groups

    def standby(date, slots):
        waiting = len(date & slots)
        return waiting and min(STANDBY_CAP, (2 * STANDBY_RATE * waiting + len(date)) // (2 * len(date)))

    def broken(night, slots):
        return NIGHT_BONUS * (bool(night & slots) and all(len(run) < SLEEP for run in group(night - slots, 1)))

    spells, callouts = group(duty, REST), group(work, CALLOUT_GAP)
    strained = {slot for spell in spells if max(spell) - min(spell) >= LONGEST_SPELL for slot in spell}
    growing = {slot for spell in spells if moment - max(spell) <= REST for slot in spell}
    payments, still_open = [], {}
    for _ in range(days):
        middle = (midnight - EPOCH) // QUARTER
        shown = {slot: own_clock(person, slot) - midnight for slot in range(middle - DAY, middle + DAY + DAY)}
        date = {slot for slot, since in shown.items() if not since.days}
        night = {slot for slot, since in shown.items() if NIGHT_STARTS <= since < NIGHT_STARTS + NIGHT_LASTS}
        ahead = {slot for slot in shown if slot >= moment}

        # Each line as (its amount if nothing more happens, whether anything can still change that).
        waited, woken = standby(date, duty - work), broken(night, work)
        begun = [callout for callout in callouts if callout[0] in date]
        can_go_on = any(moment - max(callout) <= CALLOUT_GAP for callout in begun)
        can_begin = any(all(slot - past > CALLOUT_GAP for past in work) for slot in date & ahead)
        lines = {
            "standby": (waited, waited != standby(date, (duty - work) | ahead)),
            "callout": (CALLOUT_RATE * sum(max(len(c), CALLOUT_MINIMUM) for c in begun), can_go_on or can_begin),
            "strain": (STRAIN_BONUS, False) if date & strained else (0, date & (growing | ahead)),
            "night": (woken, woken != broken(night, work | ahead)),
        }
        day = midnight.date().isoformat()
        for kind, (amount, is_open) in lines.items():
            if is_open:
                still_open.setdefault(day, []).append(kind)
                continue
            key = f"{person} {day} {kind}"
            cents = amount - data["paid"].pop(key, 0)
            if amount:
                data["paid"][key] = amount
            if cents:
                payments.append({"date": day, "kind": kind, "cents": cents})
        midnight += DAY * QUARTER
    save(rota, data)
    return {"payments": payments, "total": sum(payment["cents"] for payment in payments), "open": still_open}
