"""Make up an answer to a request that was never recorded, from the nearest one that was.

The answer need not be true, since the original and the candidate both get it. It must only depend on the request, so
that a candidate which asks for something else is seen to. If `GET /tickets/7` gave `{"id": 7, "title": "No sound"}`,
then `GET /tickets/8` gives `{"id": 8, "title": "No sound kd"}`.
"""

import math
import re
import zlib
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from attrs import evolve

from mcpflow.differential.tokens import moment
from mcpflow.portable.values import Trail, fingerprint, is_number, name_of, parts
from mcpflow.recordings.messages import Exchange, Request, Response
from mcpflow.recordings.routes import Routes, counts_pages, spelled, values_of

# Changing these would break the links between answers, or their paging.
_STRUCTURE = re.compile(
    r"(?i)(^|_)ids?$|[a-z]Ids?$|page|next|prev|cursor|offset|limit|^total(_?(count|items|results))?$|code|status|version|number$"
)


def number_for(value: Any) -> int:
    return zlib.crc32(fingerprint(value).encode())


def improvised(routes: Routes, request: Request, like: Exchange, alike: Sequence[Exchange]) -> Response:
    old, new = routes.values[like], values_of(request)
    changed = {
        trail: new.get(trail) for trail in routes.telling(alike) if not is_same(trail, old.get(trail), new.get(trail))
    }
    if not changed or like.response.status >= 400:
        return like.response
    names = [str(value) for trail, value in changed.items() if trail[0] == "path"]
    if any(_is_taken_for_unknown(routes, name, alike) for name in names):
        return _not_found(routes, request)
    value = like.response.value
    is_json = isinstance(value, dict | list)
    if any(counts_pages(trail) and _is_past_the_end(routes, trail, page, alike) for trail, page in changed.items()):
        return Response.of(like.response.status, _emptied(value)) if is_json else like.response
    echoes = {trail: (old[trail], item) for trail, item in changed.items() if trail in old and item is not None}
    stored = [one for name in names[-1:] for one in routes.answered.get(spelled(name), ())]
    # A write is compared by itself, and may hold words and ids that are the sender's own.
    salt = number_for([(trail, _steady(item)) for trail, item in changed.items()]) if routes.is_read(request) else None
    if not is_json:
        for before, after in echoes.values() if like.response.body == str(value).encode() else ():
            value = re.sub(rf"(?<!\w){re.escape(str(before))}(?!\w)", str(after).replace("\\", r"\\"), str(value))
        return (
            evolve(like.response, body=str(value).encode(errors="replace"))
            if value != like.response.value
            else like.response
        )
    if isinstance(value, dict) and (twins := [one for one in stored if _is_the_same_thing(one, value, echoes)]):
        names_alone = len(names) == len(changed)
        value, salt = (
            value | {key: item for key, item in twins[0].items() if key in value},
            None if names_alone else salt,
        )
    return Response.of(like.response.status, varied(value, salt, echoes), like.response.headers)


def is_same(trail: Trail, recorded: Any, asked: Any) -> bool:
    """To ask for no page is to ask for the first."""
    if counts_pages(trail) and None in (recorded, asked):
        first = "1" if "page" in str(trail[-1]).lower() else "0"
        return {spelled(recorded), spelled(asked)} <= {"none", first}
    with suppress(ValueError, TypeError):
        if trail[0] == "query" and float(recorded) == float(asked):
            return True
    return bool(_steady(recorded) == _steady(asked))


def varied(value: Any, salt: int | None, echoes: dict[Trail, tuple[Any, Any]] | None = None) -> Any:
    """With the new request's values in place of the old one's.

    With a salt, the other figures and phrases change too.
    """
    sizes = {len(part) for _, part in parts(value) if isinstance(part, list)}

    def change(part: Any, key: str) -> Any:
        if isinstance(part, dict):
            return {name: change(item, name) for name, item in part.items()}
        if isinstance(part, list):
            # Whole numbers in a list are likelier to be ids than figures.
            return [item if type(item) is int else change(item, key) for item in part]
        for trail, (before, after) in (echoes or {}).items():
            if spelled(part) == spelled(before) and (_is_telling(part) or _names_agree(key, trail)):
                return _like(part, after)
        if salt is None or _STRUCTURE.search(key):
            return part
        step = number_for([salt, part])
        if is_number(part) and part not in sizes and part:
            return part + 1 + step % 9 if isinstance(part, int) else round(part * (0.7 + step % 29 / 100), 2)
        if isinstance(part, str) and re.search(r"\w \w", part) and moment(part) is None and part[0] not in "{[":
            return re.sub(r"(?<=\w)(?=\W*$)", f" {chr(97 + step % 26)}{chr(97 + step // 26 % 26)}", part, count=1)
        return part

    return change(value, "")


def _is_telling(value: Any) -> bool:
    """A small number or a switch may equal a value of the request by chance."""
    return isinstance(value, str) or (is_number(value) and abs(value) > 20)


def _names_agree(key: str, trail: Trail) -> bool:
    return key == name_of(trail) or (trail[0] == "path" and bool(re.search(r"(?i)id$|number$", key)))


def _like(recorded: Any, text: Any) -> Any:
    """A URL holds every value as text."""
    with suppress(ValueError):
        if is_number(recorded) and isinstance(text, str) and math.isfinite(float(text)):
            return int(text) if text.lstrip("-").isdigit() else float(text)
    return text.lower() == "true" if isinstance(recorded, bool) and isinstance(text, str) else text


def _steady(value: Any) -> Any:
    """The clock ticks on between the original's run and a candidate's."""
    text = str(value)
    return text[:13] if moment(text) else text[:7] if re.fullmatch(r"1[6-9]\d{8}(\d{3}|\.\d+)?", text) else value


def _is_taken_for_unknown(routes: Routes, name: str, alike: Sequence[Exchange]) -> bool:
    if any(name in one.request.segments for one in routes.recording.exchanges if one.response.status == 404):
        return not any(name in one.request.segments for one in routes.recording.exchanges if one.response.status < 400)
    if spelled(name) in routes.answered or any(name in one.request.segments for one in routes.recording.exchanges):
        return False
    digits = max((len(part) for one in alike for part in one.request.segments if part.isdigit()), default=len(name))
    return name == "0" or len(name) > digits + 1 or number_for(name) % 2 == 0


def _not_found(routes: Routes, request: Request) -> Response:
    seen = (
        one for one in routes.recording.exchanges if one.response.status == 404 and one.request.origin == request.origin
    )
    return next((one.response for one in seen), Response.of(404, {"error": "not found"}))


def _is_past_the_end(routes: Routes, trail: Trail, page: Any, alike: Sequence[Exchange]) -> bool:
    pages = [spelled(routes.values[one].get(trail)) for one in alike]
    return spelled(page).isdigit() and int(spelled(page)) > max((int(one) for one in pages if one.isdigit()), default=0)


def _emptied(value: Any) -> Any:
    """A last page with nothing on it."""
    if isinstance(value, dict):
        onward = {
            key: False if item is True else None
            for key, item in value.items()
            if re.search("(?i)next|more", key) and item
        }
        return {key: _emptied(item) for key, item in value.items()} | onward
    return [] if isinstance(value, list) else value


def _is_the_same_thing(stored: dict[str, Any], answer: dict[str, Any], echoes: dict[Trail, tuple[Any, Any]]) -> bool:
    """Whether an object from another answer, such as a list, is the one that is now asked for."""
    pairs = {(spelled(before), spelled(after)) for trail, (before, after) in echoes.items() if trail[0] == "path"}
    shared = stored.keys() & answer.keys()
    return 2 * len(shared) > len(stored) and any(
        (spelled(answer[key]), spelled(stored[key])) in pairs for key in shared
    )
