"""The evidence behind a verdict, as text."""

import difflib

from mcpflow.results import strict_json
from mcpflow.results.records import StageResult

# difflib can take quadratic time, and a diff longer than this tells a reader nothing.
_MAX_DIFF_LINES = 1000

_COMPARED = ("input", "expected", "actual")


def evidence(result: StageResult) -> dict[str, str]:
    """The input, the expected and the actual value, as far as the stage gave them, then its other details."""
    # Always as JSON, so that the string "1" does not look like the number.
    found = {key: strict_json.dumps(result.details[key]) for key in _COMPARED if key in result.details}
    if rest := {key: value for key, value in result.details.items() if key not in _COMPARED}:
        found["details"] = strict_json.dumps(rest)
    return found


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
