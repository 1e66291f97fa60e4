"""What a call did to a file, as lines removed and added.

With whole files, one wrong write would show again in every later one, and a snapshot would hold each many times.
"""

import difflib
import hashlib
import re
from collections.abc import Callable, Iterable
from typing import Any

from mcpflow.wire.call import as_json

MAX_LINES = 40
MAX_TEXT = 3000
MAX_ITEMS = 200
_MAX_ALIGNED = 3000


def edits(before: Any, after: Any, mask: Callable[[Any], Any]) -> Any:
    """Both are as `read_content` gives them. Empty where nothing has changed."""
    if before == after or after is None:
        return None if before == after else "deleted"
    if isinstance(after, dict) and isinstance(before or {}, dict) and after:
        before = before or {}
        members = {name: edits(before.get(name), after.get(name), mask) for name in {**before, **after}}
        return {name: edit for name, edit in members.items() if edit}
    start, *unlike = _without_common_ends(_lines(before), _lines(after))
    old, new = (str(mask("\0".join(lines))).split("\0") * bool(lines) for lines in unlike)
    return _shortened(_changed_lines(old, new, start), MAX_LINES) or ("created" if before is None else None)


def capped(value: Any) -> Any:
    """With a digest in place of the end of whatever is long."""
    if isinstance(value, dict):
        return {key: capped(item) for key, item in value.items()}
    if isinstance(value, list):
        return _shortened([capped(item) for item in value], MAX_ITEMS)
    is_long = isinstance(value, str) and len(value) > MAX_TEXT
    return f"{value[:MAX_TEXT].rpartition(' ')[0]} … and more, with the digest {_digest(value)}" if is_long else value


def _lines(value: Any) -> list[str]:
    if isinstance(value, str):
        return re.split(r"(?<=>)\s*(?=<[^/])", value) if value.startswith("<") else value.splitlines()
    return [] if value is None else [as_json(item) for item in (value if isinstance(value, list) else [value])]


def _without_common_ends(old: list[str], new: list[str]) -> tuple[int, list[str], list[str]]:
    """Also gives how many lines they begin with alike."""
    pairs = enumerate(zip(old, new, strict=False))
    start = next((n for n, (one, other) in pairs if one != other), min(len(old), len(new)))
    old, new = old[start:], new[start:]
    while old and new and old[-1] == new[-1]:
        old.pop()
        new.pop()
    return start, old, new


def _changed_lines(old: list[str], new: list[str], skipped: int) -> list[str]:
    start, old, new = _without_common_ends(old, new)
    hunks: Any = [("replace", 0, len(old), 0, len(new))] if old or new else []
    if old and new and max(len(old), len(new)) <= _MAX_ALIGNED:
        hunks = (one for one in difflib.SequenceMatcher(None, old, new).get_opcodes() if one[0] != "equal")
    return [
        line
        for _, left, right, first, last in hunks
        for line in (
            f"@ {skipped + start + left + 1}",
            *(f"- {one}" for one in old[left:right]),
            *(f"+ {one}" for one in new[first:last]),
        )
    ]


def _shortened(items: list[Any], limit: int) -> list[Any]:
    rest = items[limit:]
    return [*items[:limit], f"… and {len(rest)} more, with the digest {_digest(as_json(rest))}"] if rest else items


def _digest(text: str) -> str:
    return "x0" + hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]


def without_sizes(value: Any, changed: Iterable[bytes | None]) -> Any:
    """An archive holds the time of its writing, and so is now and then a byte larger. Its content is compared."""
    sizes = {len(data) for data in changed if data and data.startswith((b"PK\3\4", b"\x1f\x8b")) and len(data) > 200}
    scaled = {size / unit for size in sizes for unit in (1000, 1024)}
    spelled = {*map(str, sizes), *(f"{size:,}" for size in sizes), *(str(round(one, 2)) for one in scaled)}
    spelled |= {f"{one:.2f}" for one in scaled}
    pattern = re.compile(rf"(?<![\w.,])(?:{'|'.join(map(re.escape, spelled))})(?![\d]|[.,]\d)")

    def plain(part: Any) -> Any:
        if isinstance(part, dict):
            return {key: plain(item) for key, item in part.items()}
        if isinstance(part, list):
            return [plain(item) for item in part]
        return pattern.sub("<its size>", str(part)) if pattern.search(str(part)) else part

    return plain(value) if sizes else value
