"""Which requests are of one kind: the fixed and the variable parts of the recorded paths, and the values that count."""

import fnmatch
import glob
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from mcpflow.portable.values import Trail, fingerprint, leaves, parts
from mcpflow.recordings.messages import Exchange, Recording, Request

_READING = ("GET", "HEAD", "OPTIONS")
_AN_ID = re.compile(r"(?!v\d+([a-z]+\d*|\.\d+)?$|oauth2$).*\d.*")
_PAGE_SIZE = re.compile(r"(?i)limit|per.?page|page.?size|size|count|max.?results")
_PAGE = re.compile(r"(?i)page(.?(no|number))?|offset|start(.?at)?|skip")
_CURSOR = re.compile(r"(?i)cursor|page.?token|after$|continuation|marker")

Values = dict[Trail, Any]


def spelled(value: Any) -> str:
    """As a URL would hold it."""
    return (str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)).strip().casefold()


def values_of(request: Request) -> Values:
    return {("path", place): part for place, part in enumerate(request.segments)} | dict(leaves(request.content))


def counts_pages(trail: Trail) -> bool:
    return trail[0] in ("query", "json") and bool(_PAGE.fullmatch(str(trail[-1])))


def is_paging(trail: Trail) -> bool:
    return counts_pages(trail) or (trail[0] != "path" and bool(_CURSOR.search(str(trail[-1]))))


class Routes:
    def __init__(self, recording: Recording, reads: Sequence[str] = ()) -> None:
        """`reads` are patterns such as `POST /search`, for requests that change nothing."""
        self.recording = recording
        self._reads = reads
        self.answered: dict[str, list[dict[str, Any]]] = defaultdict(list)
        """For each value in a recorded answer, the objects that hold it."""
        self.patterns: dict[Exchange, tuple[str, ...]] = {}
        self.values = {exchange: values_of(exchange.request) for exchange in recording.exchanges}
        for exchange in recording.exchanges:
            self.patterns[exchange] = self._pattern(exchange)
            self._index(exchange)

    def is_read(self, request: Request) -> bool:
        line = f"{request.method} /{'/'.join(request.segments)}"
        return request.method in _READING or any(fnmatch.fnmatchcase(line, pattern) for pattern in self._reads)

    def alike(self, request: Request) -> list[Exchange]:
        """The recorded requests of its method and route. A fixed part fits better than a variable one."""
        fitting = [
            exchange
            for exchange, pattern in self.patterns.items()
            if (exchange.request.method, exchange.request.origin, len(pattern))
            == (request.method, request.origin, len(request.segments))
            and all(map(fnmatch.fnmatchcase, request.segments, pattern))
        ]
        fewest = min((_wildcards(self.patterns[one]) for one in fitting), default=0)
        return [
            one for one in fitting if _wildcards(self.patterns[one]) == fewest or one.request.address == request.address
        ]

    def name(self, request: Request, like: Exchange | None) -> str:
        parts = self.patterns[like] if like else ("*" if _AN_ID.fullmatch(part) else part for part in request.segments)
        return "/" + "/".join(parts)

    def telling(self, alike: Sequence[Exchange]) -> list[Trail]:
        """The places of a route that its answers depend on.

        The size of a page or a constant header is the caller's choice.
        """
        found = []
        for trail in dict.fromkeys(trail for one in alike for trail in self.values[one]):
            seen = {fingerprint(self.values[one].get(trail)) for one in alike}
            given = any(spelled(self.values[one].get(trail)) in self._arguments(one) for one in alike)
            if len(seen) > 1 or given or not (trail[0] == "headers" or _PAGE_SIZE.fullmatch(str(trail[-1]))):
                found.append(trail)
        return found

    def _arguments(self, exchange: Exchange) -> set[str]:
        arguments = {} if exchange.call is None else self.recording.calls[exchange.call].arguments
        return {spelled(leaf) for _, leaf in leaves(arguments)}

    def _pattern(self, exchange: Exchange) -> tuple[str, ...]:
        """A part is variable if the call or an earlier answer gave it, or if it looks like an id."""
        given = self._arguments(exchange)
        given |= {slug for text in given for slug in (text.replace(" ", "-"), text.replace(" ", "_"), *text.split("/"))}

        def pattern(part: str) -> str:
            stem, suffix = _split(part)
            known = any(spelled(one) in given or spelled(one) in self.answered for one in (part, stem))
            return f"*{suffix}" if known or _AN_ID.fullmatch(stem) else glob.escape(part)

        return tuple(map(pattern, exchange.request.segments))

    def _index(self, exchange: Exchange) -> None:
        for _, part in parts(exchange.response.value) if exchange.response.status < 400 else ():
            for item in part.values() if isinstance(part, dict) else part if isinstance(part, list) else ():
                if type(item) in (str, int):
                    self.answered[spelled(item)] += [part] if isinstance(part, dict) else []


def _split(part: str) -> tuple[str, str]:
    """Into a name and what says the format or the action, as in `7.json` and `7:cancel`."""
    suffix = "".join(re.findall(r"(?:\.(?:json|xml|csv|txt|html)|:[a-zA-Z]+)$", part))
    return part.removesuffix(suffix), suffix


def _wildcards(pattern: Iterable[str]) -> int:
    return sum(part.startswith("*") for part in pattern)
