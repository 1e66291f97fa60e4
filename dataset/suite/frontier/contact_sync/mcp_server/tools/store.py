"""Replicas of an address book that a service keeps. Each is the JSON file DATA / "<replica>.json".

A card is {"name", "email": text or null, "manager": id or null, "phones": [text, ...]}, its phones sorted as text and
without repeats. A book is {id: card}. Ids are ordered as text. Two emails clash if they are equal in lower case, and
null clashes with nothing; everywhere else, values are compared exactly. Above a contact are its manager, that one's
manager, and so on. A book is sound if no two of its emails clash, every manager is in it, and nobody is above
themselves (a ring).

A replica starts as EMPTY, and holds:
"local"    The book that the user sees. It is always sound.
"journal"  The edits of `local` since the last merge, oldest first and numbered from 1. An entry is
           {id: [card before, card after]} for exactly the ids whose cards differ, with null for no card.
"base"     The book that `local` and the service last had in common. It need not be sound.
"mirror"   What is known of the service: {id: {"version", "card", "into"}}. A record whose card is null is a tombstone.
           Its `into` is the id that the contact was folded into, if that is known; every other `into` is null.
           The mirror's book is made of the cards that are not null. It need not be sound.
"horizon"  Steps {"from": text, "version", "cursor"}, by rising `from`, the first from "". A step covers the ids from
           its own `from` up to, but without, the next step's. For these ids the mirror has missed no change up to
           that version, and the feed brings all later ones from that cursor. No two neighbouring steps agree in both
           version and cursor.
"resume"   {server: the cursor at which its unfinished listing goes on}.
"doubt"    The body of the one write that the service may or may not have performed, or null.

The date of an id is the version of the step that covers it, or that of its record if it has one and that is higher.

A refusal is raised as ToolError(constant), and stores nothing; of several that apply, the first that the tool names.
Every other call stores the replica, even an unchanged one, and alters only what its description says. In a result,
lists of ids are sorted unless another order is given.
"""

import copy
import json
from pathlib import Path
from typing import Annotated

from pydantic import Field

DATA = Path(__file__).resolve().parents[2] / "data"
START = "start"
EMPTY = {
    "local": {},
    "journal": [],
    "base": {},
    "mirror": {},
    "horizon": [{"from": "", "version": 0, "cursor": START}],
    "resume": {},
    "doubt": None,
}

Replica = Annotated[str, Field(pattern=r"^[a-z0-9]{1,16}$")]


def load(replica: str) -> dict:
    """The stored replica, or a deep copy of EMPTY if it has no file."""
    path = DATA / f"{replica}.json"
    return json.loads(path.read_text(encoding="utf-8")) if path.exists() else copy.deepcopy(EMPTY)


def save(replica: str, state: dict) -> None:
    """Write the replica's file, making DATA if need be."""
    DATA.mkdir(exist_ok=True)
    (DATA / f"{replica}.json").write_text(json.dumps(state, sort_keys=True), encoding="utf-8")


def book_of(mirror: dict) -> dict:
    """The mirror's book. The cards are not copied."""
    return {who: record["card"] for who, record in mirror.items() if record["card"]}


def differences(before: dict, after: dict) -> dict:
    """{id: [card before, card after]} for the ids in which two books differ, by rising id, with None for no card."""
    pairs = {who: [before.get(who), after.get(who)] for who in sorted(before.keys() | after.keys())}
    return {who: pair for who, pair in pairs.items() if pair[0] != pair[1]}


def above(book: dict, who: str) -> list[str]:
    """The ids above a contact, nearest first and each once. One that is not in the book has nobody above it."""
    line = []
    while who in book and (who := book[who]["manager"]) and who not in line:
        line.append(who)
    return line


def clash(one: str | None, other: str | None) -> bool:
    """Whether two emails clash."""
    return bool(one and other) and one.lower() == other.lower()


def is_sound(book: dict) -> bool:
    """Whether the book is sound."""
    emails = [card["email"].lower() for card in book.values() if card["email"]]
    return len(set(emails)) == len(emails) and all(
        boss in book and boss != who for who in book for boss in above(book, who)
    )
