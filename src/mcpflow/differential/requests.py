"""Hold the requests of one call against the original's. Writes must agree, and prompts must give the same facts.

Reads are not compared: they show in the result, since each answer depends on its request.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from attrs import evolve

from mcpflow.differential.contract import Contract, Matcher
from mcpflow.differential.differences import Difference, Forgiven, Kind
from mcpflow.differential.scenario import Observation
from mcpflow.differential.tokens import tokens
from mcpflow.differential.values import Place, ValueComparer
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
        yield from self._prompts(tool, expected, actual)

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
        wanted, given = ([one.content for one in seen.requests if one.kind == "prompt"] for seen in (expected, actual))
        if len(wanted) != len(given):
            problem = f"asked the model {len(given)} time{'s' * (len(given) != 1)}, expected {len(wanted)}"
            yield Difference(Kind.REQUEST, "", problem, expected.prompts, actual.prompts, path="prompt")
            return
        for number, (ours, theirs) in enumerate(zip(wanted, given, strict=True), 1):
            place = Place(f"prompt {number}", "its prompt" if len(wanted) == 1 else f"its prompt {number}")
            of_the_model = Place(f"{place.path}.model", f"the model of {place.shown}")
            if not self._values.forgives(Matcher.IGNORED, ours["model"], theirs["model"], of_the_model):
                yield from self._values.compare(ours["model"], theirs["model"], of_the_model)
            if problem := self._lacks(ours["text"], theirs["text"], place) or self._ignores(
                tool, ours["text"], theirs["text"]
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
