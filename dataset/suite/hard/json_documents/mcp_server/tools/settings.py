"""Settings: from flat keys to a document, the references inside it, and the difference between two listings."""

import json
import re
from typing import Any

NAME = r"[A-Za-z0-9_]+"
MAX_LINES = 60


async def nest_keys(flat: dict[str, Any]) -> dict:
    r"""Build a document from keys such as "servers[0].host", and return {"document": it}.

    A key is a name, followed by any number of steps: "." and a name, into an object; or "[n]", into an array, where
    n is "0" or ASCII digits that do not start with 0. A name is one or more characters. In it, a backslash makes
    the next character, whatever it is, an ordinary one and is itself dropped; ".", "[", "]" and "\" can only be
    written so. A name of digits is still an object's key. Values are placed as they are, and never looked into.

    The order of the keys makes no difference. Raise ValueError if a key is malformed; if two keys lead to the same
    place, or one leads through the place of another, whatever their values; if one place would be both an object
    and an array; or if an array's indexes are not all those from 0 to its highest.
    """
    name = r"(?:[^.\[\]\\]|\\.)+"
    step = rf"\.({name})|\[(0|[1-9][0-9]*)\]"
    entries = []
    for key, value in flat.items():
        if not re.fullmatch(f"(?:{step})+", "." + key, re.DOTALL):
            raise ValueError("A key is malformed.")
        found = re.findall(step, "." + key, re.DOTALL)
        entries.append(([int(index) if index else re.sub(r"(?s)\\(.)", r"\1", text) for text, index in found], value))

    def build(entries):
        children = {}
        for steps, value in entries:
            if not steps:
                if len(entries) > 1:
                    raise ValueError("Two keys claim one place.")
                return value
            children.setdefault(steps[0], []).append((steps[1:], value))
        if all(isinstance(child, str) for child in children):
            return {child: build(below) for child, below in children.items()}
        if set(children) != set(range(len(children))):
            raise ValueError("An array has a gap, or is also an object.")
        return [build(children[index]) for index in sorted(children)]

    return {"document": build(entries)}


async def expand_references(document: dict[str, Any]) -> dict:
    """Expand the references in every string value, at any depth, and return {"document": the result}. Keys stay.

    Read a string from the left. "$$" gives "$". "${" must begin a reference, "${path}" or "${path:-default}". Any
    other "$" is itself. A path is NAMEs joined by dots. A default is any characters but "}", or none; it is plain
    text, in which nothing is expanded. What an expansion gives is never read again.

    A path is followed from the top of the document as it was given, through objects only: never into an array, nor
    through a string, even one that refers to an object. What it finds is expanded in turn, in full, and is the
    reference's value. If it finds nothing, or the value is null or "", and there is a default, the value is the
    default instead. A string that is exactly one reference becomes the value, whatever its type. Within a longer
    string, a value that is no string is written as json.dumps writes it.

    Raise ValueError for a "${" that begins no reference; for a path that finds nothing and has no default; for an
    object or array within a longer string; and if expanding a value needs that value itself, default or not.
    """
    token = re.compile(rf"\$\$|\$\{{(?:(?P<path>{NAME}(?:\.{NAME})*)(?::-(?P<default>[^}}]*))?\}})?")

    def value_of(match, active):
        path, default = match["path"], match["default"]
        if match.group() == "$$":
            return "$"
        if path is None or path in active:
            raise ValueError("A reference is malformed, or needs itself.")
        value = document
        for key in path.split("."):
            if not isinstance(value, dict) or key not in value:
                if default is None:
                    raise ValueError("A reference finds nothing.")
                return default
            value = value[key]
        value = expand(value, active | {path})
        return default if default is not None and value in (None, "") else value

    def text_of(value):
        if isinstance(value, dict | list):
            raise ValueError("An object or array cannot be part of a string.")
        return value if isinstance(value, str) else json.dumps(value)

    def expand(value, active):
        if isinstance(value, dict):
            return {key: expand(item, active) for key, item in value.items()}
        if isinstance(value, list):
            return [expand(item, active) for item in value]
        if not isinstance(value, str):
            return value
        if whole := token.fullmatch(value):
            return value_of(whole, active)
        return token.sub(lambda match: text_of(value_of(match, active)), value)

    return {"document": expand(document, frozenset())}


async def diff_hunks(old: list[str], new: list[str], context: int = 1) -> list[dict]:
    """Compare two lists of lines, and return the hunks, {"header", "lines"}, in order. Equal lists give [].

    Walk both lists from the start. If the next lines are equal, keep that line. Otherwise delete the old line, if
    the fewest possible deletions and insertions in all can still be reached that way, and else insert the new line.
    Each step is written as its line with " " (kept), "-" or "+" before it.

    A hunk holds changes, and up to `context` kept lines before its first and after its last. Two changes are in the
    same hunk, with all that lies between them, if at most 2 * context kept lines do. The header is
    "@@ -<old range> +<new range> @@". A range is "<first>,<count>" for the hunk's lines in that list, numbered
    from 1; just "<first>" if count is 1; and, if count is 0, "<the number of that list's lines before the hunk>,0".
    Raise ValueError if context is negative, or if a list has more than MAX_LINES lines.
    """
    if context < 0 or max(len(old), len(new)) > MAX_LINES:
        raise ValueError("The context is negative, or a list is too long.")
    common = {}
    for i in reversed(range(len(old))):
        for j in reversed(range(len(new))):
            if old[i] == new[j]:
                common[i, j] = common.get((i + 1, j + 1), 0) + 1
            else:
                common[i, j] = max(common.get((i + 1, j), 0), common.get((i, j + 1), 0))
    steps, groups = [], []
    i = j = 0
    while i < len(old) or j < len(new):
        if old[i : i + 1] == new[j : j + 1]:
            steps.append(" " + old[i])
            i, j = i + 1, j + 1
            continue
        if groups and len(steps) - groups[-1][1] <= 2 * context:
            groups[-1][1] = len(steps) + 1
        else:
            groups.append([len(steps), len(steps) + 1])
        if i < len(old) and common.get((i + 1, j), 0) == common.get((i, j), 0):
            steps.append("-" + old[i])
            i += 1
        else:
            steps.append("+" + new[j])
            j += 1

    def line_range(start, end, other):
        before, count = (sum(not step.startswith(other) for step in part) for part in (steps[:start], steps[start:end]))
        return f"{before},0" if count == 0 else f"{before + 1}" if count == 1 else f"{before + 1},{count}"

    hunks = []
    for first, last in groups:
        start, end = max(first - context, 0), last + context
        header = f"@@ -{line_range(start, end, '+')} +{line_range(start, end, '-')} @@"
        hunks.append({"header": header, "lines": steps[start:end]})
    return hunks
