"""Keep made-up answers in line with each other, by the rules that the recorded ones are seen to follow.

Two right tools may learn one fact in different ways: from the answer to a write, by reading again, or by working it
out; from a filtered list, or by filtering the whole one. They agree only if the answers do.
"""

from collections.abc import Callable, Sequence
from itertools import product
from typing import Any

from attrs import evolve, frozen

from mcpflow.portable.values import Trail, is_number, part_at, parts, replaced
from mcpflow.recordings.improvising import is_same
from mcpflow.recordings.messages import Exchange, Request, Response
from mcpflow.recordings.routes import Routes, spelled, values_of


@frozen
class _Sum:
    """A write adds its `operand` to a `field` of what it is about, and answers with the `result`."""

    field: str
    operand: str
    sign: int
    result: str

    def of(self, thing: dict[str, Any], sent: dict[str, Any]) -> float | None:
        terms = thing.get(self.field), sent.get(self.operand)
        return round(thing[self.field] + self.sign * sent[self.operand], 9) if all(map(is_number, terms)) else None


class Writes:
    """What the writes of one tool call have changed."""

    def __init__(self, routes: Routes, read: Callable[[Request], Any]) -> None:
        """`read` gives the answer to a GET, as it is with no write."""
        self._routes = routes
        self._read = read
        self._changes: dict[str, dict[str, Any]] = {}

    def after_them(self, read: Request, response: Response) -> Response:
        changes, value = self._changes.get(read.address), response.value
        if not changes or not isinstance(value, dict) or response.status >= 400:
            return response
        return _with(response, value | {key: item for key, item in changes.items() if key in value})

    def made(self, write: Request, like: Exchange, alike: Sequence[Exchange], response: Response) -> Response:
        """Note a write. Gives its answer, with what was written in it."""
        if response.status >= 400:
            return response
        sent, before, answer = _fields(write), _fields(like.request), _object(response.value)
        is_recorded, is_edit = write.key == like.request.key, write.method in ("PATCH", "PUT")
        if not is_recorded:
            thing, recorded = self._thing(write) if is_edit else {}, _object(like.response.value)
            # A field that the service was seen to rewrite is left alone.
            kept = {key: item for key, item in sent.items() if key not in before or before[key] == recorded.get(key)}
            answer |= {key: item for key, item in (thing | kept).items() if key in answer}
        if is_edit:
            self._changes.setdefault(write.address, {}).update({key: answer.get(key, sent[key]) for key in sent})
        owner = _parent(write)
        if (rule := self._sum(alike)) and (total := rule.of(self._thing(owner), sent)) is not None:
            answer |= {} if is_recorded else {rule.result: total}
            self._changes.setdefault(owner.address, {})[rule.field] = answer.get(rule.result, total)
        return _with(response, answer) if answer and answer != response.value else response

    def _thing(self, request: Request) -> dict[str, Any]:
        read = evolve(request, method="GET", url=request.url.partition("?")[0], body=b"")
        return _object(self._read(read)) | self._changes.get(read.address, {})

    def _sum(self, alike: Sequence[Exchange]) -> _Sum | None:
        """One that holds wherever a call read a thing, and then wrote to a route below it."""
        reads = {
            (one.call, one.request.address): _object(one.response.value)
            for one in reversed(self._routes.recording.exchanges)
            if one.request.method == "GET"
        }
        seen = [
            (thing, _fields(one.request), _object(one.response.value))
            for one in alike
            if one.response.status < 400 and (thing := reads.get((one.call, _parent(one.request).address)))
        ]
        if not seen:
            return None
        fields, operands, results = ([key for key, item in one.items() if is_number(item) and item] for one in seen[0])
        rules = (_Sum(*one) for one in product(fields, operands, (1, -1), results))
        return next(
            (one for one in rules if all(one.of(thing, sent) == got.get(one.result, "") for thing, sent, got in seen)),
            None,
        )


def filtered(routes: Routes, request: Request, alike: Sequence[Exchange]) -> Response | None:
    """The whole list less some rows, if the recording shows that a parameter of the request only filters it."""
    asked, telling = values_of(request), routes.telling(alike)

    def further(values: dict[Trail, Any], whole: Exchange) -> list[Trail]:
        return [one for one in telling if not is_same(one, routes.values[whole].get(one), values.get(one))]

    for whole, part in product(alike, repeat=2):
        places = further(asked, whole)
        if len(places) != 1 or places[0] in routes.values[whole] or places != further(routes.values[part], whole):
            continue
        for trail, rows in parts(whole.response.value):
            kept = part_at(part.response.value, trail)
            if not kept or kept == rows or not isinstance(rows, list) or not all(type(one) is dict for one in rows):
                continue
            for field in rows[0] if rows else ():
                if _having(rows, field, routes.values[part].get(places[0])) == kept:
                    found = _having(rows, field, asked.get(places[0]))
                    value = replaced(whole.response.value, trail, found)
                    for place, item in parts(whole.response.value):
                        if len(place) <= 2 and (item, part_at(part.response.value, place)) == (len(rows), len(kept)):
                            value = replaced(value, place, len(found))
                    return _with(whole.response, value)
    return None


def _having(rows: list[dict[str, Any]], field: str, value: Any) -> list[dict[str, Any]]:
    def items(row: dict[str, Any]) -> list[Any]:
        return row[field] if isinstance(row.get(field), list) else [row.get(field)]

    # Only a switch is spelled in two ways.
    return [row for row in rows if any(value == (one if type(one) is str else spelled(one)) for one in items(row))]


def _fields(request: Request) -> dict[str, Any]:
    return _object(request.content.get("json"))


def _object(value: Any) -> dict[str, Any]:
    return dict(value) if isinstance(value, dict) else {}


def _parent(request: Request) -> Request:
    return evolve(request, url=request.url.partition("?")[0].removesuffix("/").rpartition("/")[0])


def _with(response: Response, value: Any) -> Response:
    return Response.of(response.status, value, response.headers)
