"""Choose a few calls of the original that show the model what only the hidden body knows, and write them down."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import urlsplit

from attrs import frozen

from mcpflow.differential.contract import Matcher, general
from mcpflow.differential.scenario import Scenario, result_parts
from mcpflow.differential.tokens import chunks
from mcpflow.oracle.contracts import ContractBuilder
from mcpflow.oracle.expectations import Expectations
from mcpflow.oracle.hidden import Hidden, hidden_in
from mcpflow.oracle.told import Told, numbers_in
from mcpflow.output import shortened
from mcpflow.portable.values import decoded, embedded, fingerprint, is_number

MAX_EXAMPLES = 8
_MAX_CHARS = 1500
_MAX_TEXT = 500
_MAX_ITEMS = 4
_FORMS_FOR_NUMBERS = 4


@frozen
class Example:
    scenario: Scenario
    index: int
    shows: frozenset[Hidden]

    @property
    def follows_changes(self) -> int:
        return sum(step.changes_state and step.origin != "workflow" for step in self.scenario.steps[: self.index])


def choose_examples(builder: ContractBuilder, expectations: Expectations) -> list[Example]:
    """Few that cover all that is hidden, the plainest first. None where nothing is."""
    told, tool = Told(builder.original), builder.original.tool.name
    numbers = {node.value for node in told.secrets if is_number(node.value)}
    calls = [
        Example(
            one,
            index,
            frozenset(
                [*hidden_in(one, index, builder.original, builder.literals, told), *_numbers(one, index, numbers)]
            ),
        )
        for one in expectations.scenarios
        for index, step in enumerate(one.steps)
        if step.tool == tool and not one.note and (one.expected[index].refused or not one.expected[index].failure)
    ]
    calls.sort(
        key=lambda call: (
            _is_made_up(call),
            call.follows_changes > 0,
            len(fingerprint(_seen(call).arguments)) > _MAX_TEXT,
        )
    )
    chosen: list[Example] = []
    shown: set[Hidden] = set()
    while calls and len(chosen) < MAX_EXAMPLES:
        best = max(calls, key=lambda call: _worth(call.shows - shown, shown))
        if not _worth(best.shows - shown, shown):
            break
        chosen.append(best)
        shown |= best.shows
    return sorted(chosen, key=lambda call: (bool(_seen(call).failure), calls.index(call)))


def write_examples(
    builder: ContractBuilder, expectations: Expectations, mask: Callable[[Any], Any]
) -> list[tuple[Example, str]]:
    """`mask` takes the secrets out of a value, which must happen before it is cut short."""
    chosen = choose_examples(builder, expectations)
    table = {fingerprint([_seen(call).arguments, _seen(call).value]) for call in chosen}
    judged = {
        fingerprint([seen.arguments, seen.value]) for _, seen in expectations.calls_of(builder.original.tool.name)
    }
    # Values are left out where they hold for one day only, or where a table of them would pass.
    forms_only = expectations.day is not None or judged <= table
    return [(call, _Writer(call, mask, forms_only).text()) for call in chosen]


def _worth(new: frozenset[Hidden], shown: set[Hidden]) -> int:
    enough_forms = sum(one.kind == "form" for one in shown) >= _FORMS_FOR_NUMBERS
    return sum(3 if one.kind != "form" else not enough_forms for one in new)


def _is_made_up(call: Example) -> bool:
    """A service's answers are real only in the calls that were recorded."""
    step = call.scenario.steps[call.index]
    return bool(_seen(call).requests) and step.origin != "workflow"


def _seen(call: Example) -> Any:
    return call.scenario.expected[call.index]


def _numbers(scenario: Scenario, index: int, secret: set[Any]) -> Iterator[Hidden]:
    """No call states a rate or a threshold, but a few of each form of result let a reader work it out."""
    seen = scenario.expected[index]
    if secret and not seen.failure:
        yield from (
            Hidden("number", str(one))
            for one in secret & numbers_in(fingerprint(seen.value)) - numbers_in(fingerprint(seen.arguments))
        )
        parts = result_parts("", seen.value, scenario.contract.fresh)
        form = {
            (path, part if isinstance(part, bool) else len(str(part)) if is_number(part) else bool(part))
            for path, _, part in parts
        }
        yield Hidden("form", fingerprint(sorted(form)))


class _Writer:
    def __init__(self, call: Example, mask: Callable[[Any], Any], forms_only: bool) -> None:
        self._call = call
        self._contract = call.scenario.contract
        self._mask = mask
        self._forms_only = forms_only
        self._labels = {one.name for one in call.shows if one.kind == "label"}

    def text(self) -> str:
        step, seen = self._call.scenario.steps[self._call.index], _seen(self._call)
        arguments = ", ".join(f"{name}={self._json(value, name)}" for name, value in seen.arguments.items())
        earlier = [one for one in self._call.scenario.steps[: self._call.index] if one.changes_state]
        lines = [f"{step.tool}({arguments})" + ("  # after other calls" if earlier else "")]
        for sent in seen.requests[:_MAX_ITEMS]:
            content = {key: part for key, part in sent.content.items() if part}
            what = (
                "asks the model"
                if sent.kind == "prompt"
                else f"sends {sent.method} {self._plain(urlsplit(sent.url).path, '')}"
            )
            body = f" with {self._json(content, f'{sent.route}:[]')}" if content and sent.kind != "prompt" else ""
            lines.append(f"{what}{body}, and gets {sent.status} {self._json(sent.answer, '')}")
        if seen.failure:
            message = seen.failure.partition(f"{step.tool}': ")[2] or seen.failure
            lines.append(f"raises {''.join(seen.exception[:1]) or 'an error'}: {self._json(message, step.tool)}")
        else:
            as_text = " the JSON text of" if embedded(seen.value) is not None else ""
            lines.append(f"returns{as_text} {self._json(seen.value, step.tool)}")
        for path, content in list(seen.files.items())[:_MAX_ITEMS]:
            name = general(path, self._contract.fresh)
            lines.append(
                f"deletes {name}" if content is None else f"leaves in {name}: {self._json(content, f'{name}:')}"
            )
        return "\n  ".join(lines)

    def _json(self, value: Any, path: str) -> str:
        return shortened(json.dumps(self._plain(self._mask(value), path), ensure_ascii=False), _MAX_CHARS)

    def _plain(self, value: Any, path: str) -> Any:
        value, fresh = decoded(value), self._contract.fresh
        if isinstance(value, dict):
            if value and all(key.startswith("column ") for key in value):  # a row of a CSV file
                return ",".join(str(self._plain(cell, f"{path}.{key}")) for key, cell in value.items())
            return {
                general(key, fresh): self._plain(item, f"{path}.{general(key, fresh)}") for key, item in value.items()
            }
        if isinstance(value, list):
            items = value if len(value) <= _MAX_ITEMS + 1 else [*value[: _MAX_ITEMS - 1], ..., value[-1]]
            return ["…" if item is ... else self._plain(item, f"{path}[]") for item in items]
        varies = any(self._contract.clause(one, path, self._call.index) for one in (Matcher.ANY_OF_TYPE, Matcher.NOW))
        if is_number(value):
            return "<number>" if varies or self._forms_only else value
        if not isinstance(value, str) or value in self._labels:
            return value
        if self._forms_only or (varies and not self._contract.clause(Matcher.WORDED, path, self._call.index, value)):
            return "<text>"
        for chunk in (chunk for chunk in (value, *chunks(value)) if chunk in fresh):
            prefix = "".join(re.findall(r"^[A-Za-z]{2,}[-_]", chunk))
            value = value.replace(chunk, f"{prefix}<{fresh[chunk].kind}>{general(chunk, {chunk}).partition('*')[2]}")
        return shortened(re.sub(r"\d+(\.\d+)?", "<number>", value) if varies else value, _MAX_TEXT)
