"""Tools that talk to the address book's service. store.py has the terms, and the layout of a replica.

The service's book is always sound. It changes by transactions, whose versions are 1, 2, 3 and so on without a gap. A
transaction changes one or more contacts, each once. Every body is JSON, and every request needs the bearer token.

GET /changes?cursor=...
    200 {"changes": [change, ...], "next": cursor, "more": true or false}: a page of the feed, which begins at START.
    A change is {"id", "version", "card", "into"}, as in a record of the mirror, with "size": the number of changes in
    its transaction, "previous": the version of the contact's change before it, or 0, and "key": the Idempotency-Key of
    the write that made it, or null. A page may be empty, and may repeat changes of earlier pages. Changes come in no
    order, and a transaction may be spread over any pages. A cursor gives the same page whenever it gives one.
    `more` is false where the feed has caught up; `next` then serves a later call.
GET /servers/<server>/contacts?cursor=...
    200 {"low": text, "high": text or null, "as_of": version, "feed": cursor, "contacts": [{"id", "version", "card",
    "aliases": [id, ...]}, ...], "next": cursor or null}: a page of that server's listing, which begins at START, and
    ends where `next` is null. It has all the contacts that existed at version `as_of` with low <= id < high, each with
    the version of its last change. A `high` of null is no bound. The aliases are the ids, of any range, that had by
    then been folded into the contact, directly or not. From the cursor `feed`, the feed brings every change after
    `as_of`. Servers lag by amounts that differ from page to page, and ranges overlap and come in no order.
POST /writes
    Takes {"id", "seen": version, "card": the whole card, or null to delete it}, with the header Idempotency-Key set
    to key_of(body). 200 {"version": that of the change}. 409 if the contact has changed after version `seen`, or the
    book would not be sound; nothing is then performed. A write that was performed before gets its first answer again.

Either GET gives 410 for a cursor that has expired. Any request may get 429, which means that this try had no effect,
or 503, which leaves that open. It is then tried again after a wait: as many seconds as the answer's Retry-After header
gives, a whole number, or without that header 1 second after the request's first try, 2 after its second, 4 after its
third, and so on. Waits are only counted, never slept. A call's `waited` is the sum of all its waits, and may not exceed
its `patience`: where a wait would make it do so, the call gives up instead, and sends nothing more.
No other status occurs. A tool sends no request beyond those that it describes.
"""

import copy
import hashlib
import json
import os
from itertools import combinations, count
from typing import Annotated, Literal

import httpx2  # FastMCP's own HTTP library, with the interface of httpx
from pydantic import Field

from tools.store import START, Replica, book_of, differences, is_sound, load, save

Server = Literal["east", "north", "west"]
Pages = Annotated[int, Field(ge=1, le=50)]
Patience = Annotated[int, Field(ge=0, le=60)]

api = httpx2.Client(
    base_url=os.environ["CONTACTS_URL"],
    headers={"Authorization": f"Bearer {os.environ['CONTACTS_TOKEN']}"},
    trust_env=False,
    timeout=None,
)


def key_of(body: dict) -> str:
    """The first 12 hexadecimal digits of the SHA-256 of json.dumps(body, sort_keys=True)."""
    return hashlib.sha256(json.dumps(body, sort_keys=True).encode()).hexdigest()[:12]


def fetch_changes(replica: Replica, pages: Pages = 50, patience: Patience = 30) -> dict:
    """Bring the mirror forward along the feed, and return {"stopped", "version", "changed", "settled", "waited"}.

    It reads page after page from the cursor of the horizon's lowest step (by version; of equals, the first).
    Transactions up to that step's version count as taken before. A later one is taken in this call if all its changes
    have been read in this call, and all transactions before it are taken. `version` is the last one taken, now or
    before. Only the changes of transactions taken in this call have any effect, and each becomes its contact's record
    unless the id's date is as high as the change's version already.

    No change is kept for later, and none may be lost. So the checkpoint is the latest cursor, among the first one and
    the `next` of each page read, from which a later call is known to be given again every change that was read and
    belongs to no taken transaction. However the call stops, each step whose version is at most `version` gets that
    version and the checkpoint.

    `stopped` is "caught_up" after a page whose `more` is false; otherwise "paused" as soon as at least `pages` pages
    have been read and the checkpoint is not the first cursor; "expired" on a 410; and "gave_up".

    The doubt is settled, and so becomes null, by its contact's very next change after version `seen`, if that change
    belongs to a transaction taken in this call. If the change carries the key_of the write, `settled` is "performed",
    and `base` gets the written card, or loses the contact for null. If not, it is "lost". Otherwise `settled` is None.
    `changed` lists the ids in which the mirror's book now differs from what it was before the call.
    """
    state = load(replica)
    mirror, horizon = state["mirror"], state["horizon"]
    before = book_of(mirror)
    lowest = min(horizon, key=lambda step: step["version"])
    version = lowest["version"]
    cursors = [lowest["cursor"]]
    transactions, last_page = {}, {}
    checkpoint = waited = tries = 0
    stopped = settled = None

    def take(change):
        nonlocal settled
        who, doubt = change["id"], state["doubt"]
        known = [step["version"] for step in horizon if step["from"] <= who][-1]
        if change["version"] > (max(known, mirror[who]["version"]) if who in mirror else known):
            mirror[who] = {name: change[name] for name in ("version", "card", "into")}
        if doubt and doubt["id"] == who and change["previous"] <= doubt["seen"] < change["version"]:
            state["doubt"], settled = None, "lost"
            if change["key"] == key_of(doubt):
                settled = "performed"
                state["base"] = {one: card for one, card in (state["base"] | {who: doubt["card"]}).items() if card}

    while not stopped:
        response = api.get("/changes", params={"cursor": cursors[-1]})
        if response.status_code == 410:
            stopped = "expired"
        elif response.status_code != 200:
            wait = int(response.headers.get("Retry-After", 2**tries))
            tries += 1
            if waited + wait > patience:
                stopped = "gave_up"
            else:
                waited += wait
        else:
            page, tries = response.json(), 0
            for change in page["changes"]:
                transactions.setdefault(change["version"], {})[change["id"]] = change
                last_page[change["version"], change["id"]] = len(cursors) - 1
            while (parts := list(transactions.get(version + 1, {}).values())) and len(parts) == parts[0]["size"]:
                version += 1
                for change in parts:
                    take(change)
            checkpoint = min((at for (number, _), at in last_page.items() if number > version), default=len(cursors))
            cursors.append(page["next"])
            if not page["more"]:
                stopped = "caught_up"
            elif len(cursors) > pages and checkpoint:
                stopped = "paused"

    steps = []
    for step in horizon:
        if step["version"] <= version:
            step |= {"version": version, "cursor": cursors[checkpoint]}
        if not steps or steps[-1] | {"from": step["from"]} != step:
            steps.append(step)
    save(replica, state | {"horizon": steps})
    changed = list(differences(before, book_of(mirror)))
    return {"stopped": stopped, "version": version, "changed": changed, "settled": settled, "waited": waited}


def reload_mirror(replica: Replica, server: Server, pages: Pages = 50, patience: Patience = 30) -> dict:
    """Refresh the mirror from a server's listing, and return {"stopped", "kept", "version", "changed", "waited"}.

    It reads page after page from the server's cursor in `resume`, or else from START. A page tells how each id of its
    range, and each of its aliases, stood at `as_of`. That is believed for the ids whose date, before this page, is
    lower than `as_of`. A listed contact then gets a record with its own version and card. One that is shown not to
    exist, and that has a card in the mirror, gets a tombstone with the version `as_of`; a tombstone stays as it is.
    Where a contact went is learnt from any page, believed or not: an alias that is left with no record gets a
    tombstone with the version `as_of`, and an alias's tombstone that has no `into` gets the listed contact's id.
    Throughout the page's range, wherever the horizon's version is lower than `as_of`, the horizon gets that version
    and the cursor `feed`. A page is useful if it so alters the horizon.

    `stopped` is "finished" after the listing's last page; otherwise "paused" as soon as at least `pages` useful pages
    have been read and the mirror's book is sound; "expired" on a 410; and "gave_up". A call that finishes keeps all its
    pages. Any other keeps those up to the last one after which the mirror's book was sound, or none if there is no
    such page, and leaves the mirror and the horizon as if it had read no others. `kept` is the number of pages kept.
    After "finished" and "expired", `resume` has nothing for this server. Otherwise it has the cursor of the first page
    not kept, even if that is START.

    `version` is the lowest version of the stored horizon, and `changed` lists the ids in which the stored mirror's
    book differs from what it was before the call.
    """
    state = load(replica)
    before = book_of(state["mirror"])
    mirror, horizon = copy.deepcopy(state["mirror"]), state["horizon"]
    cursor = state["resume"].setdefault(server, START)
    read = kept = useful = waited = tries = 0
    stopped = None

    def step_at(who):
        return [step for step in horizon if step["from"] <= who][-1]

    def learn(page):
        """Put a page into the mirror, and give the horizon after it."""
        as_of = page["as_of"]
        listed = {contact["id"]: contact for contact in page["contacts"]}
        heirs = {alias: contact["id"] for contact in page["contacts"] for alias in contact["aliases"]}

        def in_range(who):
            return page["low"] <= who and (page["high"] is None or who < page["high"])

        for who in listed.keys() | book_of(mirror).keys():
            known = step_at(who)["version"]
            if as_of <= (max(known, mirror[who]["version"]) if who in mirror else known):
                continue
            if who in listed:
                mirror[who] = {"version": listed[who]["version"], "card": listed[who]["card"], "into": None}
            elif in_range(who) or who in heirs:
                mirror[who] = {"version": as_of, "card": None, "into": None}
        for alias, heir in heirs.items():
            record = mirror.setdefault(alias, {"version": as_of, "card": None, "into": None})
            if not record["card"] and not record["into"]:
                record["into"] = heir
        steps = []
        for bound in sorted({page["low"], page["high"], *(step["from"] for step in horizon)} - {None}):
            step = step_at(bound) | {"from": bound}
            if in_range(bound) and step["version"] < as_of:
                step |= {"version": as_of, "cursor": page["feed"]}
            if not steps or steps[-1] | {"from": bound} != step:
                steps.append(step)
        return steps

    while not stopped:
        response = api.get(f"/servers/{server}/contacts", params={"cursor": cursor})
        if response.status_code == 410:
            stopped = "expired"
        elif response.status_code != 200:
            wait = int(response.headers.get("Retry-After", 2**tries))
            tries += 1
            if waited + wait > patience:
                stopped = "gave_up"
            else:
                waited += wait
        else:
            page, tries = response.json(), 0
            steps = learn(page)
            read += 1
            useful += steps != horizon
            horizon, cursor = steps, page["next"]
            if cursor is None or is_sound(book_of(mirror)):
                state |= {"mirror": copy.deepcopy(mirror), "horizon": horizon}
                state["resume"][server], kept = cursor, read
                if cursor is None:
                    stopped = "finished"
                elif useful >= pages:
                    stopped = "paused"

    if stopped in ("finished", "expired"):
        del state["resume"][server]
    save(replica, state)
    return {
        "stopped": stopped,
        "kept": kept,
        "version": min(step["version"] for step in state["horizon"]),
        "changed": list(differences(before, book_of(state["mirror"]))),
        "waited": waited,
    }


def push_contacts(replica: Replica, patience: Patience = 30) -> dict:
    """Send local changes to the service, and return {"stopped", "accepted", "refused", "pending", "waited"}.

    The write in doubt, if there is one, is sent again before anything else. All other writes are new, and have the
    id's date as `seen`. After a 200, `base` has the written card, or lacks the contact for null, and the contact's
    record is that card with the answer's version. A new write replaces the record whatever the versions are; the write
    in doubt only if the answer's version is higher than the id's date. A 409 alters neither. When the call ends,
    `doubt` holds the write of which the answers, in this call and before, leave open whether it was performed, if any.

    A contact is pending while `local` and `base` differ in it. It is open while it is pending, `base` and the mirror's
    book agree in it, and no write for it has got a 409 in this call. Its final write has its local card, or null if
    it has none, and is ready if the contact is open and the mirror's book would be sound after it. Whenever any are
    ready, the one with the smallest id is sent next.

    Contacts can block each other, as when two swap emails. A stopgap is a write of an open contact's card in the
    mirror, which must have an email, with that email set to null. Nobody is to be left without an email for nothing:
    a set of contacts is worth it if, after stopgaps for all of them, ready writes alone, sent as above and all
    accepted, would include the final write of each. Whenever nothing is ready, take the smallest such set that is not
    empty (of equals, the first when each is a sorted list), and send the stopgap of its smallest id only.

    `stopped` is "done" when nothing is ready and there is no such set; "unsound" if, with the doubt out of the way,
    the mirror's book is not sound, in which case no new write is sent; and "gave_up". `accepted` has the id of each
    write that got a 200, and `refused` of each that got a 409, both in the order sent. `pending` lists the contacts
    that are pending at the end.
    """
    state = load(replica)
    mirror, local = state["mirror"], state["local"]
    accepted, refused = [], []
    waited = 0

    def date(who):
        known = [step["version"] for step in state["horizon"] if step["from"] <= who][-1]
        return max(known, mirror[who]["version"]) if who in mirror else known

    def written(book, who, card):
        return {one: value for one, value in (book | {who: card}).items() if value}

    def send(body, is_new):
        """Whether the write got a definite answer."""
        nonlocal waited
        who = body["id"]
        for tries in count():
            response = api.post("/writes", json=body, headers={"Idempotency-Key": key_of(body)})
            if response.status_code in (200, 409):
                break
            if response.status_code == 503:
                state["doubt"] = body
            wait = int(response.headers.get("Retry-After", 2**tries))
            if waited + wait > patience:
                return False
            waited += wait
        state["doubt"] = None
        if response.status_code == 409:
            refused.append(who)
            return True
        accepted.append(who)
        state["base"] = written(state["base"], who, body["card"])
        version = response.json()["version"]
        if is_new or version > date(who):
            mirror[who] = {"version": version, "card": body["card"], "into": None}
        return True

    def first_ready(book, waiting):
        return next((who for who in waiting if is_sound(written(book, who, local.get(who)))), None)

    def is_worth_it(group, book, waiting):
        book = book | {who: book[who] | {"email": None} for who in group}
        while who := first_ready(book, waiting):
            book = written(book, who, local.get(who))
            waiting = [one for one in waiting if one != who]
        return set(group).isdisjoint(waiting)

    def run():
        if state["doubt"] and not send(state["doubt"], False):
            return "gave_up"
        while is_sound(book := book_of(mirror)):
            pending = differences(state["base"], local)
            waiting = [who for who, (old, _) in pending.items() if old == book.get(who) and who not in refused]
            if who := first_ready(book, waiting):
                card = local.get(who)
            else:
                holders = [who for who in waiting if who in book]  # one without an email is in no smallest set
                groups = (group for size, _ in enumerate(holders, 1) for group in combinations(holders, size))
                who = next((group[0] for group in groups if is_worth_it(group, book, waiting)), None)
                if who is None:
                    return "done"
                card = book[who] | {"email": None}
            if not send({"id": who, "seen": date(who), "card": card}, True):
                return "gave_up"
        return "unsound"

    stopped = run()
    save(replica, state)
    pending = list(differences(state["base"], local))
    return {"stopped": stopped, "accepted": accepted, "refused": refused, "pending": pending, "waited": waited}
