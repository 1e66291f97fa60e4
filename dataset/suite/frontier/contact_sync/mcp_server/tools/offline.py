"""Tools that change a replica's local book, and send nothing. store.py has the terms, and the layout of a replica.

The changes from one card to another are: each of FIELDS in which they differ, which is set to the later value; the
phones that are added; and the phones that are removed. A contact that is created is changed from BLANK.
"""

from itertools import product
from typing import Annotated, Literal

from fastmcp.exceptions import ToolError
from pydantic import BaseModel, ConfigDict, Field

from tools.store import Replica, above, book_of, clash, differences, is_sound, load, save

FIELDS = ("email", "manager", "name")
BLANK = {"name": None, "email": None, "manager": None, "phones": []}

NO_NAME = "A new contact needs a name."
UNKNOWN_CONTACT = "Unknown contact."
MANAGER_RING = "The managers form a ring."
FOLD_RING = "The folds form a ring."
EMAIL_TWICE = "Two contacts are given one email."
UNKNOWN_ENTRY = "Unknown journal entry."
IN_DOUBT = "A write is in doubt."
MIRROR_UNSOUND = "The mirror is not sound."

Id = Annotated[str, Field(pattern=r"^[a-z]{1,8}$")]
Phone = Annotated[str, Field(pattern=r"^[0-9]{3,12}$")]


class Patch(BaseModel):
    """A patch gives the fields that the caller wrote: null clears an email or a manager, but a null name is not given.

    The phones in `add` are added, and then those in `drop` are removed.
    """

    model_config = ConfigDict(extra="forbid")

    name: Annotated[str, Field(min_length=1, max_length=40)] | None = None
    email: Annotated[str, Field(pattern=r"^[A-Za-z]{1,12}@[a-z]{1,8}\.org$")] | None = None
    manager: Id | None = None
    add: list[Phone] = []
    drop: list[Phone] = []


def edit_contacts(replica: Replica, patches: dict[Id, Patch], leaving: dict[Id, Id | None]) -> dict:
    """Patch, create, delete and fold contacts in one step, and return {"entry": its number, "changed": its ids}.

    The patched book is `local` with all patches applied, to BLANK where the id is new. Its emails may clash. `leaving`
    maps ids of that book to the contact that each is folded into, or to null to delete it. Whoever is folded into a
    contact that leaves goes where that one goes. A contact that stays and all who end up in it are a group, whose
    members are ranked by the number of folds that lead them there, fewest first, and then by id. The new `local` has
    one card for each group, under the id of the one that stays, made from the members' patched cards:

    name     The first that a member's patch gives, or else that of the one that stays.
    phones   All that the members have, except those in the `drop` of any member's patch.
    email    The first that a member's patch gives, even null: the group is then said to be given it. A group that is
             given none has the first of its members' emails that is not null and clashes with none that a group is
             given, or else null.
    manager  Each member proposes the group of the nearest contact above it in the patched book that ends up in
             another group, or nobody if there is none. A group likes best the proposals of members whose patch gives
             a manager, even null; then the other proposals of a group; then the other proposals of nobody; within
             each kind, by rank. Every group gets one of its proposals, and there is no ring. Of all the ways to
             achieve that (there always is one), take the best for the group with the smallest id, among those the
             best for the next, and so on.

    The step is appended to the journal, even if it changes nothing. Refusals: NO_NAME if a new contact's patch gives
    no name; UNKNOWN_CONTACT if a manager in the patched book, or a key or value of `leaving`, is an id that is not in
    that book; MANAGER_RING if the patched book has a ring; FOLD_RING if folds lead from a contact back to itself;
    EMAIL_TWICE if two groups are given emails that clash.
    """
    state = load(replica)
    book, given = dict(state["local"]), {}
    for who, patch in patches.items():
        given[who] = patch.model_dump(exclude_unset=True)
        if patch.name is None:
            given[who].pop("name", None)
        card = book.get(who, BLANK)
        book[who] = card | given[who] | {"phones": card["phones"] + patch.add}
    if any(card["name"] is None for card in book.values()):
        raise ToolError(NO_NAME)
    if {*leaving, *leaving.values(), *(card["manager"] for card in book.values())} - {None, *book}:
        raise ToolError(UNKNOWN_CONTACT)
    if any(who in above(book, who) for who in book):
        raise ToolError(MANAGER_RING)

    paths = {}
    for who in book:
        path = paths[who] = [who]
        while path[-1] in leaving:
            if leaving[path[-1]] in path:
                raise ToolError(FOLD_RING)
            path.append(leaving[path[-1]])
    ranked = sorted(book, key=lambda who: (len(paths[who]), who))
    groups = {head: [who for who in ranked if paths[who][-1] == head] for head in sorted(book.keys() - leaving.keys())}

    def givers(head, field):
        return [who for who in groups[head] if field in given.get(who, {})]

    emails = {head: book[found[0]]["email"] for head in groups if (found := givers(head, "email"))}
    if any(clash(emails[one], emails[other]) for one in emails for other in emails if one != other):
        raise ToolError(EMAIL_TWICE)

    cards, options = {}, []
    for head, members in groups.items():
        held = (book[who]["email"] for who in members)
        free = (email for email in held if email and not any(clash(email, other) for other in emails.values()))
        phones = {phone for who in members for phone in book[who]["phones"]}
        dropped = {phone for who in members if who in patches for phone in patches[who].drop}
        cards[head] = {
            "name": book[[*givers(head, "name"), head][0]]["name"],
            "email": emails.get(head, next(free, None)),
            "phones": sorted(phones - dropped),
        }
        proposals = {
            who: next((paths[boss][-1] for boss in above(book, who) if paths[boss][-1] not in (None, head)), None)
            for who in members
        }
        liked = [proposals[who] for who in givers(head, "manager")]
        liked += sorted(proposals.values(), key=lambda boss: boss is None)
        options.append([(head, boss) for boss in dict.fromkeys(liked)])
    ways = ({head: cards[head] | {"manager": boss} for head, boss in way} for way in product(*options))
    local = next(filter(is_sound, ways))

    entry = differences(state["local"], local)
    state["journal"].append(entry)
    save(replica, state | {"local": local})
    return {"entry": len(state["journal"]), "changed": list(entry)}


def revert_entries(replica: Replica, entries: list[int]) -> dict:
    """Rewrite history as if these journal entries had never been made, and return {"changed", "altered"}.

    The new history starts from the same book as the old one, which is the one that the journal tells. In it the
    reverted entries do nothing, and each other entry does, all at once, what it did in the old history:

    - Whom it deleted is gone, and whom it created exists. Its changes to a contact who does not then exist are void.
      It makes its other changes again, and leaves the rest of each card alone, also where a contact that it created
      existed already. Below, to exist is to do so just after this entry in the new history.
    - An email that it sets is taken from anyone else who would be left with one that clashes: theirs becomes null.
      But where it set an email to null, it does so again only if the present one clashes with the one that it removed.
    - Where it sets a manager who does not exist, the nearest one who does stands in, of those who were above that
      manager just after this entry in the old history; or else nobody.
    - Where it sets no manager, a contact has the nearest who exists, of those who were above it just before this
      entry in the new history; or else nobody. While there is a ring, everyone on it is treated in that way instead.

    `local` becomes the last book of the new history, and the journal tells the new history, with as many entries as
    before. `changed` lists the ids in which `local` differs from what it was. `altered` lists, in rising order, the
    numbers of the entries that are now different in the journal, without those in `entries`, which may have repeats
    or be empty. Refusal: UNKNOWN_ENTRY if the journal lacks one of the numbers.
    """
    state = load(replica)
    journal = state["journal"]
    if any(not 1 <= number <= len(journal) for number in entries):
        raise ToolError(UNKNOWN_ENTRY)
    book, old_books = state["local"], []
    for entry in reversed(journal):
        old_books.append(book)
        book = {who: card for who, card in (book | {who: was for who, (was, _) in entry.items()}).items() if card}

    def redo(entry, old_book, before):
        created = {who for who, (was, _) in entry.items() if was is None}
        deleted = {who for who, (_, now) in entry.items() if now is None}
        present = (before.keys() | created) - deleted

        def nearest(line):
            return next((who for who in line if who in present), None)

        usual = {who: nearest(above(before, who)) for who in present}
        after = {who: before.get(who, BLANK) | {"manager": usual[who]} for who in present}
        emails = {}
        for who in present & entry.keys():
            was, now, card = entry[who][0] or BLANK, entry[who][1], after[who]
            if now["name"] != was["name"]:
                card["name"] = now["name"]
            if now["manager"] != was["manager"]:
                card["manager"] = nearest(above(old_book, who))
            if now["email"] != was["email"] and (now["email"] or clash(card["email"], was["email"])):
                emails[who] = now["email"]
            added, removed = set(now["phones"]) - set(was["phones"]), set(was["phones"]) - set(now["phones"])
            card["phones"] = sorted(added.union(card["phones"]) - removed)
        for who, card in after.items():
            if who in emails:
                card["email"] = emails[who]
            elif any(clash(card["email"], email) for email in emails.values()):
                card["email"] = None
        while ring := [who for who in after if who in above(after, who)]:
            for who in ring:
                after[who]["manager"] = usual[who]
        return after

    rewritten, altered = [], []
    for number, entry in enumerate(journal, 1):
        if number in entries:
            rewritten.append({})
            continue
        before, book = book, redo(entry, old_books[-number], book)
        rewritten.append(differences(before, book))
        if rewritten[-1] != entry:
            altered.append(number)
    save(replica, state | {"local": book, "journal": rewritten})
    return {"changed": list(differences(state["local"], book)), "altered": altered}


def merge_mirror(replica: Replica, prefer: Literal["local", "remote"] = "local") -> dict:
    """Merge the mirror's book, here called remote, into `local`, and return {"changed", "revived", "lost"}.

    An id is folded if following `into` from record to record leads from it to another id that is in remote: its heir.
    Any other id is its own heir. A folded id is never in the result, and wherever it is a manager in `base` or `local`
    it is read as its heir, before anything is compared. The wishes of a contact in `local` are the changes from its
    card in `base`, or from BLANK if it has none, and they are wishes for its heir.

    Cards. A contact that is not in remote has its local card. One that is has its remote card, without the phones that
    a wish for it removes, but with all that any adds. Each of FIELDS takes the first wish for it that counts: the
    contact's own comes first, and then the others by id. With `prefer` "local", all count. With "remote", a wish
    counts only if the remote card still has the value that the wish replaced.

    Soundness. To fall back in a field is to take the remote card's value for good, or null if there is no such card.
    While there is a ring, the manager of one contact on it falls back: the greatest id for which that makes a
    difference. And as few emails fall back as will leave none that clash in the result.

    Who is in the result. Everyone for whom there is a wish, whatever becomes of it; everyone in remote, except those
    who are missing from `local` and have the same card in `base` as in remote; and the manager of anyone in the result.

    `local` becomes the result, `base` becomes remote, and the journal is emptied. `changed` lists the ids in which
    `local` differs from what was stored. `revived` lists the ids in the result that, before the call, were in `base`
    but not in both `local` and remote. `lost` is the sorted list of "<id>.<field>" for each wish about one of FIELDS
    whose value the heir does not have in the result, with the id of the contact that wished it.
    Refusals: IN_DOUBT if a write is in doubt; MIRROR_UNSOUND if remote is not sound.
    """
    state = load(replica)
    remote = book_of(state["mirror"])
    if state["doubt"]:
        raise ToolError(IN_DOUBT)
    if not is_sound(remote):
        raise ToolError(MIRROR_UNSOUND)

    def heir(who):
        end = who
        while end in state["mirror"] and end not in remote:
            end = state["mirror"][end]["into"]
        return end if end in remote else who

    base, local = (
        {who: card | {"manager": heir(card["manager"])} for who, card in state[side].items()}
        for side in ("base", "local")
    )
    cards = {who: dict(card) for who, card in (local | remote).items()}
    wishers = [who for who in differences(base, local) if who in local]
    wishes = [(who, field) for who in wishers for field in FIELDS if local[who][field] != base.get(who, BLANK)[field]]
    for target, theirs in remote.items():
        own = sorted((who for who in wishers if heir(who) == target), key=lambda who: who != target)
        added, removed = set(), set()
        for who in reversed(own):
            was, now = base.get(who, BLANK), local[who]
            added |= set(now["phones"]) - set(was["phones"])
            removed |= set(was["phones"]) - set(now["phones"])
            for field in FIELDS:
                if (who, field) in wishes and (prefer == "local" or theirs[field] == was[field]):
                    cards[target][field] = now[field]
        cards[target]["phones"] = sorted(set(theirs["phones"]) - removed | added)

    # Rings have no contact in common, so the order in which they are broken does not matter.
    managers = {who: remote.get(who, BLANK)["manager"] for who in cards}
    while ring := [who for who in cards if who in above(cards, who) and cards[who]["manager"] != managers[who]]:
        cards[max(ring)]["manager"] = managers[max(ring)]

    staying = {heir(who) for who in wishers} | {who for who in remote if who in local or remote[who] != base.get(who)}
    result = {one: cards[one] for who in staying for one in (who, *above(cards, who))}

    def is_taken(who):
        return any(clash(cards[who]["email"], cards[other]["email"]) for other in result if other != who)

    while losers := [who for who in result if is_taken(who)]:
        for who in losers:
            cards[who]["email"] = remote.get(who, BLANK)["email"]

    save(replica, state | {"local": result, "base": remote, "journal": []})
    return {
        "changed": list(differences(state["local"], result)),
        "revived": [who for who in sorted(result) if who in base and not (who in local and who in remote)],
        "lost": [f"{who}.{field}" for who, field in wishes if result[heir(who)][field] != local[who][field]],
    }
