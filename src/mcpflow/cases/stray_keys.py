"""Keys of a case that look like ours, but are misspelt or in the wrong place.

A case may have fields of its own, so an unknown key is no mistake by itself. But `"contains": "5"` beside `input`
checks nothing, and the case would pass. Such a key makes its case an `error`, and a doubtful one gets a note.
"""

from collections.abc import Collection, Iterator, Mapping
from typing import Any, Literal, get_args

from attrs import frozen

from mcpflow.cases.records import Tolerance
from mcpflow.servers.stray_keys import look_alike

Level = Literal["case", "step", "expect", "rule"]

RULE_LISTS = ("validation_rules", "validationRules")
STEP_KEYS = ("id", "toolName", "resource", "server", "input", "expect")
KEYS: dict[Level, tuple[str, ...]] = {
    "case": (*STEP_KEYS, "description", "query", "steps", "generated", "skip", "xfail"),
    "step": STEP_KEYS,
    "expect": ("status", "tolerate", *RULE_LISTS),
    "rule": ("type", "value", "message", "path"),
}
_HOMES: dict[Level, str] = {"case": "on the case itself", "expect": "inside `expect`", "rule": "inside a rule"}
_SHAPES: dict[str, Any] = {
    **dict.fromkeys(("input", "expect"), dict),
    **dict.fromkeys(("steps", *RULE_LISTS), list),
    **dict.fromkeys(("toolName", "resource", "server", "path"), str),
    **dict.fromkeys(("skip", "xfail", "generated"), str | bool),
}
_CHOICES = {"status": ("success", "error", True, False), "tolerate": get_args(Tolerance)}
_LABELS = ("id", "description", "query", "message")
_OTHER_WORDS = {
    **dict.fromkeys(("arguments", "args", "parameters", "params"), "input"),
    **dict.fromkeys(("expectation", "expectedoutcome", "expectedresult", "expectedoutput"), "expect"),
    **dict.fromkeys(("rules", "assert", "asserts", "assertions", "checks", "validations"), "validation_rules"),
    **dict.fromkeys(("iserror", "expecterror", "expectedstatus", "shouldfail"), "status"),
    **dict.fromkeys(("skipped", "disabled", "ignore", "skipif"), "skip"),
    **dict.fromkeys(("expectedfailure", "knownfailure"), "xfail"),
    **dict.fromkeys(("uri", "resourceuri", "readresource"), "resource"),
    **dict.fromkeys(("jsonpath", "at", "field", "key"), "path"),
    "tolerance": "tolerate",
    "setup": "steps",
    "servername": "server",
    "tool": "toolName",
}
_EXPECTED_VALUES = ("result", "output", "value", "text", "content", "response", "error", "regex", "pattern")
_NEGATIONS = ("not", "negate", "negated", "invert")
_COMMON_FIELDS = ("length", "llm", "schema")


@frozen
class Stray:
    message: str
    matters: bool
    """The case would do or check something else than its author meant."""


def strays(entry: Mapping[str, Any], level: Level, at: str, rule_types: Collection[str]) -> Iterator[Stray]:
    for key, value in entry.items():
        if key not in KEYS[level] and (found := _stray(key, value, entry, level, rule_types)):
            yield Stray(f"{at}{key}: {found.message}", found.matters)


def _stray(key: str, value: Any, entry: Mapping[str, Any], level: Level, rule_types: Collection[str]) -> Stray | None:
    if level == "rule" and key in _NEGATIONS:
        return Stray(f'is not read. Write "type": "not_{entry["type"]}".', bool(value))
    if level == "rule" and key in ("min", "max", "expected", "pattern"):
        return Stray("is not read. It belongs in `value`.", True)
    if key.removeprefix("not_") in rule_types:
        matters = level in ("expect", "rule") or key not in _COMMON_FIELDS or isinstance(value, dict)
        return Stray(f'is not checked. Put {{"type": "{key}", ...}} in expect.validation_rules.', matters)
    if meant := look_alike(key, KEYS[level], _OTHER_WORDS):
        in_use = meant in entry and not isinstance(value, dict | list)
        return Stray(f"is not read. Did you mean {meant!r}?", _fits(meant, value) and not in_use)
    if level == "expect" and key in _EXPECTED_VALUES:
        return Stray("is not checked. Say it with `status`, or with a rule in validation_rules.", True)
    for home, where in _HOMES.items():
        meant = look_alike(key, KEYS[home], _OTHER_WORDS)
        if home == "rule":  # its keys are everyday words, and only `expect` is near enough to be mistaken for it
            meant = key if level == "expect" and key in ("type", "path") else None
        if meant and meant not in _LABELS:
            named = "" if meant == key else f", as {meant!r}"
            return Stray(f"is not read there. It belongs {where}{named}.", _fits(meant, value))
    return None


def _fits(key: str, value: Any) -> bool:
    """Whether the value is one that this key of ours takes, and that would have an effect."""
    if key in _CHOICES:
        return value in _CHOICES[key]
    return key not in _LABELS and bool(value) and isinstance(value, _SHAPES.get(key, object))
