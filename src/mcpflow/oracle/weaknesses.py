"""What a tool's verdicts do not look at, and what they demand although the prompt does not give it."""

from collections.abc import Iterator
from typing import Any

from mcpflow.differential.learn import Variation, place_of
from mcpflow.differential.play import Observation
from mcpflow.differential.refusals import ERROR_WORDS, is_error_result
from mcpflow.differential.values import Rules
from mcpflow.oracle.expectations import Expectations
from mcpflow.portable.links import ROOT
from mcpflow.portable.values import decoded
from mcpflow.wire.call import show_value

MAX_LISTED = 20


def varying(tool: str, expectations: Expectations) -> tuple[str, ...]:
    """The places, in its results and files, whose values change between runs of the original."""
    found: set[str] = set()
    for scenario in expectations.scenarios:
        variation = scenario.variation
        for step, seen, marks in zip(scenario.steps, scenario.expected, variation.marks, strict=True):
            if step.tool == tool:
                found |= marks.free | marks.shapes.keys() | {f"{place} (order)" for place in marks.unordered}
                texts = ((place, part) for place, _, part in _parts(tool, seen, variation) if isinstance(part, str))
                found |= {place for place, text in texts if text in variation.drifting or ROOT in text}
                found |= {
                    f"{place_of(path, variation.codes)} (name)" for path in seen.files if _changes(path, variation)
                }
    return tuple(sorted(found))[:MAX_LISTED]


def unspecified(rules: Rules, expectations: Expectations) -> tuple[str, ...]:
    """The keys, labels, file names, numbers and refusals that only the hidden body knows."""
    tool, literals = rules.original.tool.name, rules.literals
    found = [f"the number {number}" for number in literals.secret_numbers]
    for scenario in expectations.scenarios:
        variation = scenario.variation
        for step, seen in zip(scenario.steps, scenario.expected, strict=True):
            if step.tool != tool:
                continue
            if seen.failure or is_error_result(seen.value):
                if not rules.original.says(f"raise|must|{ERROR_WORDS}"):
                    found.append("that it refuses some inputs")
                continue
            given = show_value(seen.arguments, 10**6)
            names = (path for path in seen.files if not _changes(path, variation) and literals.is_secret(path))
            found += (f"the file {path}" for path in list(names)[:1])
            for _, key, part in _parts(tool, seen, variation):
                if key and key not in given and literals.is_secret(key) and not _changes(key, variation):
                    found.append(f"the key {show_value(key)}")
                label = isinstance(part, str) and part not in given and part not in variation.drifting
                if label and literals.is_literal(part) and not rules.wording.is_free(part, key, ()):
                    found.append(f"the value {show_value(part, 60)}")
    return tuple(dict.fromkeys(found))[:MAX_LISTED]


def _changes(key: str, variation: Variation) -> bool:
    return place_of(key, variation.codes) != key


def _parts(tool: str, seen: Observation, variation: Variation) -> Iterator[tuple[str, str, Any]]:
    """The place, key and value of each part of a result and of its files."""
    waiting = [(tool, "", seen.value)]
    waiting += ((f"{place_of(path, variation.codes)}:", "", content) for path, content in seen.files.items())
    while waiting:
        place, key, value = waiting.pop(0)
        value = decoded(value)
        yield place, key, value
        if isinstance(value, dict):
            waiting += ((f"{place}.{place_of(name, variation.codes)}", name, item) for name, item in value.items())
        elif isinstance(value, list):
            waiting += ((f"{place}[]", key, item) for item in value[:50])
