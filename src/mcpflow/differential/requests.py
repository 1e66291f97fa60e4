"""Hold the requests of one call against the original's. Writes must agree, and prompts must give the same facts.

Reads are not compared: they show in the result, since each answer depends on its request.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator
from itertools import combinations, product
from typing import Any

from attrs import evolve

from mcpflow.differential.contract import Contract, Matcher
from mcpflow.differential.differences import Difference, Forgiven, Kind
from mcpflow.differential.scenario import Observation
from mcpflow.differential.tokens import has_several_words, tokens
from mcpflow.differential.values import Place, ValueComparer
from mcpflow.portable.values import parts
from mcpflow.wire.call import show_value


class RequestComparer:
    """For one run of one scenario."""

    def __init__(self, contract: Contract, values: ValueComparer) -> None:
        self._contract = contract
        self._values = values
        self._prompted: dict[tuple[str, str], list[str]] = {}
        """For each tool and each prompt of the candidate's, the words of the original's in that call."""

    def compare(self, tool: str, expected: Observation, actual: Observation) -> Iterator[Difference]:
        wanted, given = expected.writes, actual.writes
        for route in dict.fromkeys([*wanted, *given]):
            found = self._writes(route, wanted.get(route, []), given.get(route, []))
            yield from (evolve(one, file=route) for one in found)
        yield from self._sequence(expected, actual)
        yield from self._prompts(tool, expected, actual)

    def _sequence(self, expected: Observation, actual: Observation) -> Iterator[Difference]:
        """Only the first write to each route counts, so that a loop may be split in two. Nothing follows a deletion."""
        wanted, given = list(expected.writes), list(actual.writes)
        too_late = _follows_a_deletion(actual) and not _follows_a_deletion(expected)
        ordered = too_late or self._values.clause(Matcher.IN_SEQUENCE, Place("writes"))
        if ordered and wanted != given and sorted(wanted) == sorted(given):
            problem = f"wrote to {', then '.join(given)}, expected {', then '.join(wanted)}"
            yield Difference(Kind.REQUEST, "", problem, wanted, given, path="writes")

    def _writes(self, route: str, wanted: list[dict[str, Any]], given: list[dict[str, Any]]) -> Iterator[Difference]:
        place = Place(f"{route}:")
        if self._values.forgives(Matcher.IGNORED, wanted, given, place):
            return
        if len(wanted) != len(given):
            yield Difference(
                Kind.REQUEST, "", f"sent {_listed(given)}, expected {_listed(wanted)}", wanted, given, path=place.path
            )
            return
        named = {name for one in wanted for name in one["headers"]}
        trimmed = [
            one | {"headers": {name: one["headers"][name] for name in named & one["headers"].keys()}} for one in given
        ]
        if trimmed != given:
            self._values.forgiven.append(
                Forgiven(f"the request to {route}", "format", "a further header", wanted, given)
            )
        for one in self._values.compare(wanted, trimmed, place):
            where = one.where.removeprefix("[0].") if len(wanted) == 1 else one.where
            yield evolve(one, where=f"{where} of what it sent to {route}")

    def _prompts(self, tool: str, expected: Observation, actual: Observation) -> Iterator[Difference]:
        wanted, given = (
            [one.content for one in seen.requests if one.is_answered_prompt] for seen in (expected, actual)
        )
        if len(wanted) != len(given):
            problem = f"asked the model {len(given)} time{'s' * (len(given) != 1)}, expected {len(wanted)}"
            yield Difference(Kind.REQUEST, "", problem, expected.prompts, actual.prompts, path="prompt")
            return
        for number, (ours, theirs) in enumerate(zip(wanted, given, strict=True), 1):
            place = Place(f"prompt {number}", "its prompt" if len(wanted) == 1 else f"its prompt {number}")
            of_the_model = Place(f"{place.path}.model", f"the model of {place.shown}")
            if not self._values.forgives(Matcher.IGNORED, ours["model"], theirs["model"], of_the_model):
                yield from self._values.compare(ours["model"], theirs["model"], of_the_model)
            if problem := (
                self._lacks(ours["text"], theirs["text"], place)
                or _misplaces(ours["text"], theirs["text"], expected)
                or _adds(ours["text"], theirs["text"], expected.arguments)
                or self._ignores(tool, ours["text"], theirs["text"])
            ):
                yield Difference(
                    Kind.PROMPT,
                    place.shown,
                    f"{problem}: it is {show_value(theirs['text'])}",
                    ours["text"],
                    theirs["text"],
                    path=place.path,
                )
            else:
                self._values.forgives(Matcher.PROMPTED, ours["text"], theirs["text"], place)

    def _lacks(self, expected: str, actual: str, place: Place) -> str:
        clause, present = self._values.clause(Matcher.PROMPTED, place), tokens(unescaped(actual))
        excused = self._contract.varying_tokens.get(expected, frozenset())
        for fact in clause.options if clause and expected != actual else ():
            if not all(one in excused or self._contract.wording.is_among(one, present) for one in tokens(fact)):
                return f"lacks {show_value(fact, 80)}"
        return ""

    def _ignores(self, tool: str, expected: str, actual: str) -> str:
        """A switch may choose between two sentences, neither of which holds a value."""
        varying = self._contract.varying_tokens.get(expected, frozenset())
        words = [one for one in tokens(expected) if one not in varying]
        if self._prompted.setdefault((tool, actual), words) != words and not varying:
            return "is the same as in an earlier call, where the original asks for something else"
        return ""


def _follows_a_deletion(seen: Observation) -> bool:
    writes = [one for one in seen.requests if one.takes_effect]
    return any(one.method == "DELETE" and later.url.startswith(f"{one.url}/") for one, later in combinations(writes, 2))


def _misplaces(expected: str, actual: str, seen: Observation) -> str:
    """In a sentence that both prompts have, each argument and earlier reply must stand where the original's does."""
    replies = (" ".join(tokens(one.answer or "")) for one in seen.requests if one.is_answered_prompt)
    values = {str(one) for one in (*seen.arguments.values(), *replies) if type(one) in (str, int, float)} - {""}
    pattern = re.compile(rf"(?i)(?<!\w)({'|'.join(map(re.escape, sorted(values, key=len, reverse=True)))})(?!\w)")
    ours, theirs = (
        {(tuple(pieces[::2]), tuple(pieces[1::2])) for pieces in map(pattern.split, text.splitlines())}
        for text in (expected, actual)
    )
    for (words, wanted), (same, given) in product(sorted(ours - theirs), sorted(theirs - ours)) if values else ():
        if words == same and sorted(wanted) == sorted(given) and any(map(tokens, words)):
            return f"has {show_value(given, 80)} where {show_value(wanted, 80)} belong"
    return ""


def _adds(expected: str, actual: str, arguments: dict[str, Any]) -> str:
    """Where the original passes on only some items of a list, the others must be left out."""
    ours, theirs = (" ".join(tokens(unescaped(text))) for text in (expected, actual))
    for items in (part for _, part in parts(arguments) if isinstance(part, list)):
        # A single word may be the candidate's own.
        texts = {" ".join(tokens(one)): one for one in items if isinstance(one, str) and has_several_words(one)}
        listed = Counter(" ".join(tokens(one)) for one in items if isinstance(one, str))
        extra = [one for words, one in texts.items() if ours.count(words) < min(listed[words], theirs.count(words))]
        if extra and any(words in ours for words in texts):
            return f"also holds {show_value(extra[0], 80)}"
    return ""


def unescaped(text: str) -> str:
    """Data is often put into a prompt as JSON."""
    text = re.sub(r"(\\u[\da-fA-F]{4})+", lambda found: json.loads(f'"{found[0]}"'), text)
    return re.sub(r"\\[nrt]", " ", text)


def _listed(writes: list[dict[str, Any]]) -> str:
    bodies = ({key: part for key, part in one.items() if part and key not in ("request", "headers")} for one in writes)
    shown = [
        f"{one['request']} {show_value(body, 120) if body else ''}".strip()
        for one, body in zip(writes, bodies, strict=True)
    ]
    return " and ".join([*shown[:2], *[f"{len(shown) - 2} more"] * (len(shown) > 2)]) or "no such request"
