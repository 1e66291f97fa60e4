"""The evidence behind a verdict, as text."""

import difflib
import re

from mcpflow.results import strict_json
from mcpflow.results.kinds import FailureKind
from mcpflow.results.records import StageResult

# difflib can take quadratic time, and a diff longer than this tells a reader nothing.
_MAX_DIFF_LINES = 1000

_COMPARED = ("input", "expected", "actual")
_LINE_FEED = re.compile(r'(\\n)(?!",?$)|\\.', re.MULTILINE)
_TOOL_TRACEBACK = re.compile(
    r"^ERROR: .*\btool\b.*\nTraceback \(most recent call last\):\n(?:(?: .*|\w+ is a kind of .*)\n)*(.*)\n?",
    re.MULTILINE,
)
_RECOGNISABLE_CHARS = 60


def evidence(result: StageResult) -> dict[str, str]:
    """The input, the expected and the actual value, as far as the stage gave them, then its other details."""
    # Always as JSON, so that the string "1" does not look like the number.
    found = {key: strict_json.dumps(result.details[key]) for key in _COMPARED if key in result.details}
    if rest := {key: value for key, value in result.details.items() if key not in _COMPARED}:
        found["details"] = strict_json.dumps(rest)
    return found


def calls(result: StageResult) -> list[str]:
    """The calls that show a failure, in order and in full. A plugin's `steps` of another form give none."""
    steps = result.details.get("steps")
    if not isinstance(steps, list) or not all(
        isinstance(step, dict) and {"tool", "input"} <= step.keys() for step in steps
    ):
        return []
    return [f"{step['tool']}({_arguments(step['input'])})" for step in steps]


def _arguments(given: object) -> str:
    if not isinstance(given, dict):  # too long to store, and so cut short
        return str(given)
    return ", ".join(f"{name}={strict_json.dumps(value, indent=None)}" for name, value in given.items())


def side_by_side(expected: object, actual: object) -> list[tuple[str, list[int]]]:
    """Each value as JSON, broken at its texts' line feeds, with the numbers of the lines that the other lacks."""
    texts = [
        _LINE_FEED.sub(lambda escape: escape[0] + "\n" * bool(escape[1]), strict_json.dumps(value))
        for value in (expected, _ordered_like(actual, expected))
    ]
    old, new = ([line.removesuffix(",") for line in text.split("\n")] for text in texts)
    # Setting aside what both start and end with finds a single difference in a value of any length.
    start = _common_length(old, new)
    end = _common_length(old[start:][::-1], new[start:][::-1])
    old, new = (lines[start : len(lines) - end][:_MAX_DIFF_LINES] for lines in (old, new))
    changes = [change for change in difflib.SequenceMatcher(None, old, new).get_opcodes() if change[0] != "equal"]
    return [
        (texts[0], [start + line for _, first, last, _, _ in changes for line in range(first, last)]),
        (texts[1], [start + line for _, _, _, first, last in changes for line in range(first, last)]),
    ]


def _common_length(old: list[str], new: list[str]) -> int:
    return next((n for n, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), min(len(old), len(new)))


def _ordered_like(value: object, model: object) -> object:
    """The order of keys is no difference."""
    if isinstance(value, dict) and isinstance(model, dict):
        return {key: _ordered_like(value[key], model.get(key)) for key in model | value if key in value}
    if isinstance(value, list) and isinstance(model, list):
        return [*map(_ordered_like, value, model), *value[len(model) :]]
    return value


def own_stderr(result: StageResult) -> tuple[str, str]:
    """The stage's stderr without the tracebacks of calls other than the failing one, and those tracebacks.

    A server logs every refusal with a traceback, the right ones too. That of the failing call is known by its message.
    """
    if len(calls(result)) == 1:
        return result.stderr, ""
    told = " ".join(f"{result.message} {result.details.get('actual', '')}".split())
    logged = list(_TOOL_TRACEBACK.finditer(result.stderr))
    own = [one for one in logged if " ".join(one[1].split(": ", 1)[-1].split())[:_RECOGNISABLE_CHARS] in told]
    if not own and result.details.get("kind") in (FailureKind.CRASH, FailureKind.IMPORT):
        own = logged  # the server has hidden the message from its client
    others = {one.start(): one[0] for one in logged if one not in own[-1:]}
    return _TOOL_TRACEBACK.sub(lambda one: "" if one.start() in others else one[0], result.stderr), "".join(
        others.values()
    )


def diff(original: str, code: str) -> str:
    """Every line of both, marked as in a unified diff. Empty unless there are both."""
    if not original or not code:
        return ""
    old, new = (text.strip("\n").split("\n") for text in (original, code))
    lines = []
    matcher = difflib.SequenceMatcher(None, old[:_MAX_DIFF_LINES], new[:_MAX_DIFF_LINES])
    for tag, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        lines += [f"{' ' if tag == 'equal' else '-'} {line}" for line in old[old_start:old_end]]
        if tag != "equal":
            lines += [f"+ {line}" for line in new[new_start:new_end]]
    if max(len(old), len(new)) > _MAX_DIFF_LINES:
        lines.append(f"(only the first {_MAX_DIFF_LINES} lines are compared)")
    return "\n".join(lines)
