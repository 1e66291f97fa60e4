"""The API that the suite's `contact_sync/mcp_server/tools/online.py` describes. `suite_services` records it.

The book's history is scripted, with the workflow's own writes in their places. Any other write is a conflict.
"""

import hashlib
import json
from itertools import cycle


def _new(name, email, manager, *phones):
    return {"name": name, "email": email and f"{email}@acme.org", "manager": manager, "phones": list(phones)}


# For each version from 1, what becomes of each contact: new fields, None for a deletion, or the id it is folded into.
TRANSACTIONS = (
    {
        "ann": _new("Ann Lee", "ann", None, "101"),
        "bob": _new("Bob Ray", "bob", "ann", "201"),
        "cyd": _new("Cyd Fox", "cyd", "ann", "301"),
    },
    {"dan": _new("Dan Orr", "dan", "bob", "401"), "eve": _new("Eve Poe", "eve", "bob")},
    {
        "fay": _new("Fay Wu", "fay", "cyd", "601", "602"),
        "gus": _new("Gus Wu", "Gus", "dan", "602", "701"),
        "hal": _new("Hal", None, None, "801"),
    },
    {"bob": {"phones": ["201", "202"]}},
    {"kim": _new("Kim Day", "kim", "eve", "111"), "lea": _new("Lea Roy", "lea", "kim")},
    {"cyd": {"name": "Cyd Park"}},
    {"ivy": _new("Ivy Chen", "ivy", "cyd", "901")},
    {"dan": {"email": None}},
    {"eve": {"email": "dan@acme.org"}},
    {"dan": {"email": "eve@acme.org"}},
    {"hal": {"phones": ["801", "802"]}},
    {"hal": {"name": "Hal Ito", "email": "hal@acme.org"}},
    {"fay": "gus", "gus": {"phones": ["601", "602", "701"]}},
    {"kim": None, "lea": {"manager": "eve"}, "jon": _new("Jon Day", "Kim", "lea")},
    {"bob": {"manager": "cyd", "phones": ["202", "203"]}, "ann": {"email": "boss@acme.org"}},
    {"gus": "lea", "lea": {"phones": ["601", "701"]}},
    {"max": _new("Max Ott", "ann", "ann"), "zoe": _new("Zoe Day", "zoe", "max", "121")},
    {"cyd": {"phones": ["301", "302"]}},
    {"max": None, "zoe": {"manager": "ann"}},
    {"kim": _new("Kim Daly", None, "hal"), "ivy": "hal"},
    {"jon": "zoe", "eve": {"name": "Eve Stone"}},
    {"zoe": None, "ann": {"phones": ["101", "102"]}},
    {"uma": _new("Uma Rao", None, None)},
    {"dan": {"phones": ["401", "402"]}},
    {"uma": None},
)
SEEN = {7: 5, 8: 5, 9: 5, 10: 8, 11: 5, 23: 5, 24: 23, 25: 23}
"""The `seen` of each write of the workflow, by the version that it makes."""

# By cursor: the changes, `next` and `more`.
FEED = {
    "start": ("1:ann 1:bob 2:dan", "fa", True),
    "fa": ("1:bob 1:cyd 2:dan 3:fay", "fb", True),
    "fb": ("2:eve 4:bob 3:gus", "fc", True),
    "fc": ("", "fd", True),
    "fd": ("3:gus 3:hal 5:lea", "fe", True),
    "fe": ("5:kim 3:hal", "ff", False),
    "ff": ("6:cyd 8:dan 5:kim 7:ivy", "fg", True),
    "fg": ("7:ivy 10:dan 9:eve 12:hal", "fh", True),
    "fh": ("13:fay 11:hal 13:fay 14:kim", "fi", True),
    "fi": ("14:kim 13:gus 14:lea", "fj", True),
    "fj": ("14:jon 8:dan", "fk", False),
    "fk": ("15:bob 16:gus 15:ann", "fl", True),
    "fl": ("16:lea 17:zoe 18:cyd", "fm", True),
    "ga": ("21:jon 20:kim 22:zoe 21:eve", "gb", True),
    "gb": ("23:uma 22:ann 22:zoe", "gc", False),
    "gc": ("25:uma 24:dan", "gd", False),
    "gd": ("", "gd", False),
}
# By server and cursor: `low`, `high`, `as_of`, `feed` and `next`.
LISTINGS = {
    ("east", "start"): ("", "dan", 12, "fh", "ea"),
    ("east", "ea"): ("cyd", "gus", 5, "ff", "eb"),
    ("east", "eb"): ("fay", "kim", 14, "fk", "ec"),
    ("east", "ec"): ("hal", None, 8, "ff", None),
    ("north", "start"): ("gus", "lea", 18, "fm", "na"),
    ("north", "na"): ("lea", None, 18, "fm", "nb"),
    ("north", "nb"): ("", "bob", 22, "gb", "nc"),
    ("north", "nc"): ("bob", "eve", 16, "fl", "nd"),
    ("north", "nd"): ("eve", "fay", 8, "fg", "ne"),
    ("west", "start"): ("", "eve", 22, "gb", "wa"),
    ("west", "wa"): ("bob", "dan", 14, "fk", "wb"),
    ("west", "wb"): ("dan", "ivy", 22, "gb", "wc"),
    ("west", "wc"): ("hal", None, 20, "ga", "wd"),
    ("west", "wd"): ("jon", None, 21, "ga", None),
}
# The status and Retry-After of the failures before each answer, by a read's cursor or a write's id and `seen`.
FAILURES = {
    "fb": ((503, None), (429, 3)),
    "fe": ((429, 0), (503, None)),
    "fi": ((503, None), (503, None), (429, None), (503, 1)),
    "fk": ((429, 2),),
    "eb": ((429, 2),),
    "ec": ((503, None),),
    "na": ((503, None),),
    "nc": ((429, 0), (503, None)),
    "wb": ((503, None), (503, None), (429, None)),
    "wc": ((503, 3),),
    "wd": ((503, None),),
    ("ivy", 5): ((503, None), (503, None)),
    ("dan", 8): ((429, 2),),
    ("hal", 5): ((503, None),),
    ("fay", 5): ((503, None), (429, 4)),
    ("dan", 23): ((429, None),),
    ("uma", 23): ((503, None),),
}


def _key(write):
    return hashlib.sha256(json.dumps(write, sort_keys=True).encode()).hexdigest()[:12]


class AddressBook:
    def __init__(self):
        self.failures = {request: cycle([*failures, None]) for request, failures in FAILURES.items()}
        self.changes = {}
        self.states = [{}]
        """For each version, every contact's last change."""
        for version, transaction in enumerate(TRANSACTIONS, 1):
            state = dict(self.states[-1])
            for who, fate in transaction.items():
                last = state.get(who, {"version": 0, "card": None})
                card = (last["card"] or {}) | fate if isinstance(fate, dict) else None
                state[who] = self.changes[f"{version}:{who}"] = {
                    "id": who,
                    "version": version,
                    "card": card,
                    "into": fate if isinstance(fate, str) else None,
                    "size": len(transaction),
                    "previous": last["version"],
                    "key": _key({"id": who, "seen": SEEN[version], "card": card}) if version in SEEN else None,
                }
            self.states.append(state)

    def answer(self, method, path, query, body):
        request = (body["id"], body["seen"]) if method == "POST" else query["cursor"]
        if request in self.failures and (failure := next(self.failures[request])):
            status, wait = failure
            return status, {"error": "busy"}, {} if wait is None else {"Retry-After": str(wait)}
        match method, path.split("/")[1:]:
            case "POST", ["writes"]:
                made = [change["version"] for change in self.changes.values() if change["key"] == _key(body)]
                return (200, {"version": made[0]}) if made else (409, {"error": "conflict"})
            case "GET", ["changes"] if request in FEED:
                names, following, more = FEED[request]
                return 200, {"changes": [self.changes[name] for name in names.split()], "next": following, "more": more}
            case "GET", ["servers", server, "contacts"] if (server, request) in LISTINGS:
                return 200, self._listing(*LISTINGS[server, request])
        return 410, {"error": "expired"}

    def _listing(self, low, high, as_of, feed, following):
        state = self.states[as_of]

        def heir(who):
            return heir(state[who]["into"]) if state[who]["into"] else who

        contacts = [
            {name: change[name] for name in ("id", "version", "card")}
            | {"aliases": [one for one in sorted(state) if one != who and heir(one) == who]}
            for who, change in sorted(state.items())
            if change["card"] and low <= who and (high is None or who < high)
        ]
        return {"low": low, "high": high, "as_of": as_of, "feed": feed, "contacts": contacts, "next": following}
