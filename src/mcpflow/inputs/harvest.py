"""Values that a server is known to hold: from a fixture's files, and from what earlier calls sent and returned."""

import html
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import islice
from typing import Any

from attrs import frozen

from mcpflow.differential.tokens import is_code
from mcpflow.inputs.samples import words
from mcpflow.portable.links import names_an_id
from mcpflow.portable.values import Trail, is_number, leaves, parts

_MAX_VALUES = 300
_MAX_TEXT = 200_000
_LABELLED = re.compile(
    r"(?i)\b([a-z][\w-]{1,20})(?:[\"']?\s*[:=#]\s*|\s+(?=[\"'`\d]|\w*\d))[\"'`]?([\w][\w.@/-]{0,80})"
)
_QUOTED = re.compile(r"""(?<!\w)["'`]([^"'`\n]{1,60})["'`](?!\w)""")
_NAMED_ELEMENT = re.compile(r"""<(?:\w+:)?(\w+)\b[^<>]*?\s(?:\w+:)?name="([^"]{1,60})\"""")
_SIDE_PARTS = re.compile(r"(?i)theme|styles|font|settings|numbering|_rels|content_types|docprops|layout|master")


@lru_cache(maxsize=4096)
def stems(name: str) -> list[str]:
    return [re.sub(r"(?<=..)ies$", "y", word).removesuffix("s") if len(word) > 2 else word for word in words(name)]


@frozen
class Found:
    value: Any
    key: tuple[str, ...]
    """The words of its own name."""
    around: tuple[str, ...] = ()
    """Those of the keys above it, and of the tool."""
    giver: Any = None
    """The call that returned it."""
    trail: Trail = ()
    inside_a_text: bool = False

    @property
    def may_be_fresh(self) -> bool:
        """Whether the server may give another in its place the next time."""
        return bool(self.giver) and (names_an_id("_".join(self.key)) or is_code(str(self.value)))

    def fit(self, name: str, context: Iterable[str]) -> int:
        """How likely it is to suit a parameter. `context` has the words of its tool, and of the objects around it."""
        wanted, own = stems(name), {*self.key, *self.around}
        shared = len(set(wanted) & own)
        generic = {"id", "name", "key", "value", "type", "number", "index"}
        if not shared or (len(wanted) > 1 and not (set(wanted) - generic) & own and self.key != tuple(wanted[-1:])):
            return 0
        if self.key and self.key[-1] not in wanted and self.key[-1] not in ("name", "id", "title"):
            return 0
        is_an_id = names_an_id(name) == names_an_id("_".join(self.key))
        return (
            3 * shared
            + 3 * bool((set(wanted) - generic) & own)
            + 2 * (self.key == tuple(wanted))
            + 2 * is_an_id
            + len((set(context) & own) - set(wanted))
        )


def from_value(value: Any, tool: str, giver: Any = None) -> Iterator[Found]:
    """From a call's arguments, or with a `giver` from its result."""
    about = stems(tool)[1:] or stems(tool)
    for trail, leaf in islice(leaves(value), _MAX_VALUES):
        names = [key for key in trail if isinstance(key, str)]
        key, around = tuple(stems("_".join(names[-1:]))), (*stems("_".join(names[:-1])), *about)
        is_short = is_number(leaf) or (isinstance(leaf, str) and 0 < len(leaf) <= 200 and "\n" not in leaf)
        if is_short and (key or not re.search(r"\s", str(leaf))):
            yield Found(leaf, key, around, giver, trail)
        if giver and isinstance(leaf, str) and re.search(r"\s", leaf):
            pairs = [*_LABELLED.findall(leaf[:5000]), *_labelled_quotations(leaf[:5000])]
            pairs += (("", line.split()[-1]) for line in leaf.splitlines()[:20] if 0 < len(line.split()) < 3)
            for label, text in dict.fromkeys(pairs):
                yield Found(text.rstrip("."), tuple(stems(label)), around, giver, trail, inside_a_text=True)
    for trail, part in islice(parts(value), _MAX_VALUES) if giver else ():
        is_a_table = isinstance(part, dict) and all(isinstance(item, dict | list) for item in part.values())
        for name in islice(part, 5) if is_a_table and trail else ():
            yield Found(name, ("name",), (*stems(str(trail[-1])), *about))


def _labelled_quotations(text: str) -> Iterator[tuple[str, str]]:
    for found in _QUOTED.finditer(text):
        before = re.findall(r"[A-Za-z_]+", text[max(0, found.start() - 30) : found.start()])
        if text[found.end() : found.end() + 1] != ":":
            yield "".join(before[-1:]), found[1]


def from_files(contents: Mapping[str, Any]) -> tuple[list[Found], list[str]]:
    """The named values and the phrases of files, as `differential.decode` reads them."""
    found, phrases = list[Found](), list[str]()
    for path, content in contents.items():
        stem = path.rpartition("/")[2].partition(".")[0]
        if re.search(r"\.(db|sqlite3?)$", path) and isinstance(content, dict):
            found += (Found(table, ("table",)) for table in content)
            found += (Found(name, ("column",), (table,)) for table, rows in content.items() for name in (*rows, {})[0])
        elif path.endswith((".csv", ".tsv")) and isinstance(content, list) and content:
            found += (Found(name, ("column",), ("field", "header")) for name in content[0].values())
            content = [dict(zip(content[0].values(), row.values(), strict=False)) for row in content[1:]]
        for trail, leaf in islice(leaves(content), _MAX_VALUES):
            if isinstance(leaf, str) and leaf.lstrip().startswith("<"):
                if not _SIDE_PARTS.search("".join(map(str, trail))):
                    named = _NAMED_ELEMENT.findall(leaf[:_MAX_TEXT])[:20]
                    found += (Found(html.unescape(name), ("name",), tuple(stems(tag))) for tag, name in named)
                    phrases += map(html.unescape, re.findall(r">([^<>]+)<", leaf[:_MAX_TEXT]))
            elif isinstance(leaf, str) and trail[-1:] not in (("sha256",), ("pixels",), ("format",)):
                phrases += leaf[:_MAX_TEXT].splitlines()
        found += from_value(content, f"file_{stem}") if isinstance(content, dict | list) else ()
    worded = (line.strip(" \t#*->") for line in phrases if re.search(r"[^\W\d_]{3}", line))
    return found, list(dict.fromkeys(line for line in worded if len(line) <= 200))[:_MAX_VALUES]
