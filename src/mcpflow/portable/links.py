"""Arguments that came from earlier results.

A replay cannot send the id that the recorded run was given: the server has never heard of it. Arguments keep the
recorded value, a link says in which result it was first seen, and the value found there now is sent in its place.
"""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Sequence
from typing import Any, TypedDict
from urllib.parse import quote

from mcpflow.portable.values import Trail, leaves, name_of, part_at, replaced, with_texts

ROOT = "<project>"
"""Stands for the folder of a run, which is never the same twice."""

_ID_NAME = re.compile(r"(?:^|[_\W])(?i:id|ids|uuid|key|token|handle|ref|reference|no|port)$|[a-z]I[dD]s?$|_number$")
_CHUNK = re.compile(r"(?:<project>|\w)[\w./:@+-]*\w")
_UNSPACED = re.compile("[\u0e00-\u0e7f\u3000-\u30ff\u3400-\u9fff\uac00-\ud7af]")
_PATH = re.compile(r"<project>(?:/[\w.-]+)+")
_MIN_LENGTH = 4


class Link(TypedDict):
    value: Any
    """As recorded: text or a whole number."""
    trail: list[Any]
    """Where it was in the result."""
    position: int
    """Which of the codes in a longer text it was; -1 when it was the whole value."""


def names_an_id(name: str) -> bool:
    return bool(_ID_NAME.search(name))


def find_links(calls: Sequence[tuple[Any, Any]]) -> list[list[Link]]:
    """For each pair of arguments and result: the values that it is the first to give, and that a later call sends."""
    sent = [list(leaves(arguments)) for arguments, _ in calls]
    texts = ["\n".join(str(leaf) for _, leaf in found) for found in sent]
    numbers = [{leaf for trail, leaf in found if type(leaf) is int and names_an_id(name_of(trail))} for found in sent]

    def first_sent(value: Any) -> int:
        if isinstance(value, int):
            return next((index for index, found in enumerate(numbers) if value in found), -1)
        return next((index for index, text in enumerate(texts) if value in text), -1)

    seen = set()
    links: list[list[Link]] = [[] for _ in calls]
    for index, (_, result) in enumerate(calls):
        for link in _offers(result):
            if link["value"] not in seen and first_sent(link["value"]) > index:
                links[index].append(link)
            seen.add(link["value"])
    return links


def _offers(result: Any) -> Iterator[Link]:
    for trail, leaf in leaves(result):
        named = names_an_id(name_of(trail)) or not trail
        if type(leaf) is int and named:
            yield Link(value=leaf, trail=list(trail), position=-1)
        elif isinstance(leaf, str) and re.search(r"\s", _UNSPACED.sub(" ", leaf)) and (" " in leaf or not named):
            for position, code in enumerate(_codes(leaf)):
                yield Link(value=code, trail=list(trail), position=position)
        elif isinstance(leaf, str) and (_is_code(leaf) or (named and len(leaf) > 1)):
            yield Link(value=leaf, trail=list(trail), position=-1)


def _is_code(text: str) -> bool:
    return len(text) >= _MIN_LENGTH and bool(re.search(r"\d|(?<![a-zA-Z])[a-fA-F]{6,}$", text))


def _codes(text: str) -> list[str]:
    return [chunk for chunk in _CHUNK.findall(_UNSPACED.sub(" ", text)) if _is_code(chunk)]


def _shape(code: str) -> str:
    return re.sub(r"[^\W_]", "x", code)


class Bindings:
    """What the recorded values stand for in one run."""

    def __init__(self, root: str, live: dict[Any, Any] | None = None) -> None:
        self.root = root
        self.live = dict(live or {})
        self._in_a_url = quote(root)

    def learn(self, links: Sequence[Link], arguments: Any, result: Any) -> None:
        """Look the links up in a result. One that is not there keeps its meaning."""
        for link in links:
            found = part_at(result, link["trail"])
            if link["position"] >= 0:
                found = _code_in(found, link, str(arguments)) if isinstance(found, str) else None
            if type(found) is type(link["value"]) and found != "":
                self.live[link["value"]] = found

    def align(self, recorded: Any, live: Any) -> None:
        """Learn from two sets of arguments that a workflow sent at the same point of two runs."""
        for trail, old in leaves(recorded):
            new = part_at(live, trail)
            if type(old) is int and type(new) is int:
                self.live[old] = new
            elif isinstance(old, str) and isinstance(new, str) and old != new:
                pairs = zip(re.findall(r"[\w-]+", old), re.findall(r"[\w-]+", new), strict=False)
                self.live.update(pair for pair in pairs if _is_code(pair[0]))

    def resolve(self, arguments: Any) -> Any:
        """The arguments to send now."""
        return with_texts(_translate(arguments, self.live), lambda text: text.replace(ROOT, self.root))

    def recorded(self, value: Any) -> Any:
        """A value of this run, as a scenario would write it."""
        return _translate(self.portable(value), {new: old for old, new in self.live.items()})

    def portable(self, value: Any) -> Any:
        in_a_url = self._in_a_url
        return with_texts(value, lambda text: _without_detours(text.replace(self.root, ROOT).replace(in_a_url, ROOT)))


def _without_detours(text: str) -> str:
    """`a/tools/../data` and `a/data` are one place."""
    return _PATH.sub(lambda path: posixpath.normpath(path[0]), text) if "/." in text else text


def _code_in(text: str, link: Link, arguments: str) -> str | None:
    """The code that stands where the recorded one stood, in a text that may be worded differently."""
    codes = _codes(text)
    if link["value"] in codes:
        return str(link["value"])
    fresh = [code for code in codes if code not in arguments]
    alike = [code for code in fresh if _shape(code) == _shape(link["value"])] or fresh
    in_place = codes[link["position"] : link["position"] + 1]
    return next((code for code in in_place + alike if code in alike), None)


def _translate(value: Any, table: dict[Any, Any]) -> Any:
    changed = {old: new for old, new in table.items() if old != new}
    if texts := sorted((old for old in changed if isinstance(old, str)), key=len, reverse=True):
        pattern = re.compile(rf"(?<![^\W_])(?:{'|'.join(map(re.escape, texts))})(?![^\W_])")
        value = with_texts(value, lambda text: pattern.sub(lambda match: changed[match[0]], text))
    if len(texts) < len(changed):
        numbers: list[tuple[Trail, Any]] = [(trail, leaf) for trail, leaf in leaves(value) if type(leaf) is int]
        for trail, number in numbers:
            if number in changed and names_an_id(name_of(trail)):
                value = replaced(value, trail, changed[number])
    return value
