"""Tell which of the original's results are refusals, from what it does and not from the names of its keys.

`{"problem": "No such order"}` is one if the tool otherwise gives `{"id": 7, "total": 12}`. A stored job whose status is
`"failed"` is not: that word comes from data.
"""

import ast
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from attrs import frozen

from mcpflow.differential.refusals import ERROR_OPENING, ERROR_WORD, unwrapped
from mcpflow.differential.scenario import Observation
from mcpflow.differential.tokens import has_several_words
from mcpflow.oracle.original import Original, server_sources, syntax_tree
from mcpflow.portable.values import fingerprint, leaves
from mcpflow.source.code import Function
from mcpflow.wire.steps import Step


@frozen
class Refusal:
    messages: tuple[str, ...] = ()
    """The keys under which it says what is wrong."""
    flags: tuple[tuple[str, str], ...] = ()
    """The keys whose values mark it, such as `ok` with `False`."""


class Outcomes:
    def __init__(self, original: Original) -> None:
        self._original = original

    def usual_results(self, calls: Iterable[tuple[Step, Observation]]) -> dict[str, Any]:
        """For each tool, a result of the form that it gives when it does its job."""
        forms: dict[str, dict[str, list[tuple[Step, Observation]]]] = defaultdict(lambda: defaultdict(list))
        for step, seen in calls:
            if not seen.failure:
                value = unwrapped(seen.value)
                form = [sorted(value), self._flags(value)] if isinstance(value, dict) else ""
                forms[step.tool][fingerprint(form)].append((step, seen))
        return {
            tool: unwrapped(max(found.values(), key=self._evidence_of_work)[0][1].value)
            for tool, found in forms.items()
        }

    def refusal(self, seen: Observation, usual: Any) -> Refusal | None:
        value = unwrapped(seen.value)
        if isinstance(value, str):
            opening = re.match(ERROR_OPENING, value)
            return (
                Refusal() if opening and opening[0].strip() in self._written and self.is_message(value, seen) else None
            )
        if not isinstance(value, dict):
            return None
        messages = tuple(
            key
            for key, item in value.items()
            if any(self.is_message(leaf, seen) for _, leaf in leaves(item)) and not isinstance(item, list)
        )
        flags, usual = self._flags(value), usual if isinstance(usual, dict) else {"": True}
        if not messages or any(word != "False" for _, word in flags):
            return Refusal(messages, flags) if messages else None
        flags = tuple((key, word) for key, word in flags if usual.get(key) is not False)
        if any(set() < self._phrases_in(value[key]) <= self._phrases_in(usual.get(key)) for key in messages):
            return None  # it says what it says when it works
        lacks_something = any(value.get(key) is None for key, item in usual.items() if item is not None)
        # Another label than the usual one marks it too, in whatever language.
        labels = (
            (key, item)
            for key, item in value.items()
            if all(map(self._is_label, (item, usual.get(key)))) and item != usual[key]
        )
        flags += tuple(labels) if lacks_something else ()
        in_its_place = lacks_something and any(not usual.get(key) for key in messages)
        return Refusal(messages, flags) if (flags or in_its_place) and not seen.files else None

    def is_message(self, text: Any, seen: Observation) -> bool:
        """Whether a text is one that the code made up, and did not take from its input or its data."""
        if (
            not isinstance(text, str)
            or ERROR_WORD.fullmatch(text)
            or any(text == leaf for _, leaf in leaves(seen.arguments))
        ):
            return False
        is_stored = text in self._original.data or (text in self._original.code and text not in self._written)
        if is_stored or text.istitle():
            return False
        if not has_several_words(text):
            return f"\0{text}\0" in self._written
        return bool(self._phrases_in(text)) or bool(re.search(r"except\b.* as \w+:", self._original.code))

    def _phrases_in(self, text: Any) -> set[str]:
        return {part for part in self._phrases if part in text} if isinstance(text, str) else set()

    @cached_property
    def _phrases(self) -> list[str]:
        parts = (part for text in self._written.split("\0") for part in re.split(r"\{[^{}]*\}|%[sdr]", text))
        return [part for part in parts if len(part) > 3 and (" " in part or has_several_words(part))]

    def _is_label(self, value: Any) -> bool:
        return isinstance(value, str) and value.isidentifier() and f"\0{value}\0" in self._written

    def _flags(self, value: dict[str, Any]) -> tuple[tuple[str, str], ...]:
        return tuple(
            (key, str(item))
            for key, item in value.items()
            if item is False
            or (isinstance(item, str) and ERROR_WORD.fullmatch(item) and f"\0{item}\0" in self._written)
        )

    def _evidence_of_work(self, calls: list[tuple[Step, Observation]]) -> tuple[bool, bool, bool, int, int]:
        value = unwrapped(calls[0][1].value)
        flags = self._flags(value) if isinstance(value, dict) else ()
        return (
            all(word == "False" for _, word in flags),
            any(not self._only_talks(seen) for _, seen in calls),
            any(seen.files or step.changes_state for step, seen in calls),
            Counter(step.origin for step, _ in calls)["workflow"],
            -len(flags),
        )

    def _only_talks(self, seen: Observation) -> bool:
        inputs = [leaf for _, leaf in leaves(seen.arguments)]
        found = [leaf for _, leaf in leaves(seen.value)]
        rest = [leaf for leaf in found if not self.is_message(leaf, seen)]
        return rest != found and all(
            leaf is None or leaf is False or leaf in inputs or self._is_label(leaf) for leaf in rest
        )

    @cached_property
    def _written(self) -> str:
        """The strings inside the project's functions, unlike those of its tables."""
        trees = filter(None, map(syntax_tree, server_sources(self._original.project).values()))
        functions = [
            self._original.function,
            *(node for tree in trees for node in ast.walk(tree) if isinstance(node, Function)),
        ]
        constants = (node.value for one in functions for node in ast.walk(one) if isinstance(node, ast.Constant))
        return "\0" + "\0".join({value for value in constants if isinstance(value, str)}) + "\0"
