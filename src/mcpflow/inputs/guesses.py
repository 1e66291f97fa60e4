"""The values to try for one parameter, the likeliest first. A guess only chooses an input: a poor one costs a call."""

import posixpath
import re
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from attrs import Factory, frozen

from mcpflow.inputs.harvest import Found, stems
from mcpflow.inputs.samples import Sampler, bounds, is_duration, words
from mcpflow.portable.links import names_an_id
from mcpflow.portable.values import leads_outside

_PATH = {"path", "file", "filename", "filepath", "dir", "directory", "folder", "repo", "root", "cwd", "destination"}
_ENDS = {"source", "src", "from", "to", "target", "dest", "dst", "input", "output"}
_FOLDER = {"dir", "directory", "folder", "repo", "root", "cwd"}
_NEW = {"new", "output", "out", "destination", "dest", "dst", "export", "save", "copy"}
_SOUGHT = {"find", "search", "query", "match", "old", "target", "anchor", "keyword", "term", "needle", "pattern"}
_SOUGHT |= {"start", "end", "before", "after", "header", "regex"}
_LATER = {"end", "last", "to", "stop", "max", "until", "right", "bottom"}
_PLACE = {"index", "idx", "pos", "position", "offset", "start", "row", "col", "column", "level", "page", "line", "id"}
_QUOTED = re.compile(r"""(?<!\w)(["'`])([^"'`\n]{1,60})\1(?!\w)""")
_LISTED = re.compile(
    r"(?i)(?:e\.g\.|one of|options?|such as"
    r"|\b(?:supported|valid|available|allowed)(?:[\w ]{0,30}:)?|\()[,:\s]*([^()\n]+)"
)
_PROSE = (
    "Harbour lights",
    "Quarterly notes, second draft",
    "Rain is due on Friday",
    "Seven green bottles",
    "Ask the archive",
    "Northern route",
    "Plain but sturdy",
)
_NAMES = ("Amber", "Birch", "Cedar", "Delta", "Ember", "Fjord", "Grove")
_USUAL = {
    "color": ("3366CC", "#3366CC", "red", "CC6633"),
    "colour": ("3366CC", "#3366CC", "red"),
    "cell": ("B2", "A1", "D6"),
    "range": ("A1:B3", "B2:C4", "A1"),
    "formula": ("=SUM(B2:B3)", "=B2*2"),
    "font": ("Arial", "Georgia"),
    "align": ("center", "right"),
    "alignment": ("center", "right"),
    "horizontal": ("center", "right"),
    "vertical": ("center", "bottom"),
    "position": ("after", "before"),
    "language": ("en", "python", "de"),
    "timezone": ("Asia/Tokyo", "Africa/Nairobi"),
    "expression": ("2 + 3 * 4", "x**2 + 1"),
    "glob": ("*", "**/*"),
    "revision": ("HEAD", "HEAD~1"),
    "column": ("B", "A"),
    "base64": ("SGFyYm91ciBsaWdodHM=",),
    "password": ("Quiet-harbour-7",),
}
_TABLE = [["Item", "Count"], ["Nails", "40"], ["Rope", "7"]]


@frozen(kw_only=True)
class Knowledge:
    """What is known of a server in one state."""

    found: Sequence[Found] = ()
    phrases: Sequence[str] = ()
    files: Sequence[str] = ()
    folders: Sequence[str] = ()
    proven: Mapping[str, Any] = Factory(dict)
    """By the name of a parameter, a value that another tool has accepted for it."""
    root: str = ""
    """Stands for the fixture's folder. Without one, no path that exists is guessed."""


@frozen(kw_only=True)
class Parameter:
    name: str
    schema: dict[str, Any]
    tool: str
    about: str = ""
    """What its own description and the tool's say of it."""
    tool_text: str = ""
    outer: tuple[str, ...] = ()
    """The names of the objects around it."""
    creates: bool = False
    """Its tool seems to make something new."""
    salt: int = 0
    """Tells apart the items of a list, and one call from the next."""
    heard: Sequence[str] = Factory(list)
    """Values that a refusal has suggested."""

    @property
    def words(self) -> set[str]:
        return set(stems(self.name))

    def pick(self, choices: Sequence[Any]) -> Any:
        return choices[(zlib.crc32(f"{self.tool} {self.name}".encode()) + self.salt) % len(choices)]


def is_sought(name: str) -> bool:
    return not _SOUGHT.isdisjoint(stems(name))


def suggested(text: str) -> list[str]:
    """The values that a description or a refusal offers."""
    listed = (item for found in _LISTED.findall(text) for item in re.split(r",|\bor\b|\||/", found.split(". ")[0]))
    bare = (item.strip(" .[]'\"`") for item in listed)
    found = [*(one[2] for one in _QUOTED.finditer(text)), *(one for one in bare if re.fullmatch(r"[\w#:-]+", one))]
    return [
        one
        for one in dict.fromkeys(found)
        if not leads_outside(one) and "\\" not in one and one not in ("etc", "optional", "e")
    ][:12]


def guesses(parameter: Parameter, known: Knowledge, sampler: Sampler) -> Iterator[Any]:
    """Values, or a `Found` that holds one."""
    schema, kind = parameter.schema, parameter.schema.get("type")
    if "const" in schema or "enum" in schema:
        yield from [schema["const"]] if "const" in schema else schema["enum"]
    elif kind == "boolean":
        yield from (not schema.get("default"), bool(schema.get("default")))
    elif kind in ("integer", "number"):
        yield from _numbers(parameter, known)
        yield sampler.sample(schema, parameter.name).value
    elif kind == "string":
        yield from _texts(parameter, known, sampler)
    elif kind == "object":
        yield from ({"name": parameter.pick(_NAMES), "value": 3}, {})
    elif kind == "array":
        yield from _lists(parameter)
    else:
        yield from (*list(_texts(parameter, known, sampler))[:3], 2, 0, *_lists(parameter))


def last_resorts(parameter: Parameter, known: Knowledge) -> list[Any]:
    """For a text that has been refused in every likely form."""
    names = [one for one in known.found if one.key[-1:] in ((), ("name",), ("id",))][-3:]
    return [*known.phrases[:1], *known.files[:1], *names, "A1", "1", "HEAD"] * (
        parameter.schema.get("type") == "string"
    )


def _known(parameter: Parameter, known: Knowledge) -> list[Found]:
    """The latest of those that fit equally, since that is what the calls before have just made."""
    context = stems("_".join([parameter.tool, *parameter.outer]))
    fits = [(fit, n, one) for n, one in enumerate(known.found) if (fit := one.fit(parameter.name, context))]
    distinct: dict[Any, Found] = {}
    for _, _, one in sorted(fits, key=lambda entry: entry[:2], reverse=True):
        distinct.setdefault(one.value, one)
    best = list(distinct.values())[:6]
    turn = parameter.salt % len(best) if best and parameter.outer else 0
    return best[turn:] + best[:turn]


def _numbers(parameter: Parameter, known: Knowledge) -> Iterator[Any]:
    names, (least, most) = parameter.words, bounds(parameter.schema)
    if names_an_id(parameter.name):
        yield from (one for one in _known(parameter, known) if str(one.value).isdigit())
    if is_duration(parameter.name):
        usual: Sequence[float] = (1,)
    elif names & _LATER:
        usual = (2, 1, 4, 0)
    elif set(words(parameter.name)) & _PLACE:
        usual = (1, 0, 2)
    else:
        usual = (14, 9) if "size" in names else (2 + parameter.pick(range(3)), 1, 6)
        usual = (*usual, 0.5) if parameter.schema["type"] == "number" else usual
    fitting = [one for one in usual if (least is None or one >= least) and (most is None or one <= most)]
    yield from sorted(fitting, key=lambda one: one == parameter.schema.get("default"))


def _lists(parameter: Parameter) -> list[Any]:
    """For a list whose schema does not say of what."""
    texts, numbers = [parameter.pick(_PROSE), parameter.pick(_NAMES)], [3, 5]
    if parameter.words & {"data", "row", "table", "matrix", "value"}:
        return [_TABLE, texts, numbers, [dict(zip(*_TABLE[:2], strict=True))]]
    return [numbers, texts] if parameter.words & {"width", "height", "size", "number"} else [texts, numbers, _TABLE]


def _texts(parameter: Parameter, known: Knowledge, sampler: Sampler) -> Iterator[Any]:
    names, schema = parameter.words, parameter.schema
    turn = parameter.salt % len(parameter.heard) if parameter.heard else 0
    yield from (*parameter.heard[turn:], *parameter.heard[:turn])
    yield from (one for one in schema.get("examples") or () if isinstance(one, str))
    if names & {"sql", "query", "statement"} and re.search(r"SQL|SELECT|INSERT|CREATE TABLE", parameter.tool_text):
        yield from _statements(parameter, known)
    of_files = re.search(r"(?i)\bpath (to|of)\b", parameter.about) or (
        names <= _ENDS and "file" in stems(parameter.tool)
    )
    if (names & _PATH or of_files) and stems(parameter.name)[-1] not in (
        "type",
        "format",
        "id",
        "extension",
        "content",
        "pattern",
    ):
        yield from _paths(parameter, known)
        return
    usual = [one for word in reversed(stems(parameter.name)) for one in _USUAL.get(word, ())]
    usual = sorted(usual, key=lambda one: (one == "D6") != bool(names & _LATER)) if "cell" in names else usual
    hinted = [one for one in suggested(parameter.about) if one != schema.get("default")]
    plain = sampler.sample({key: item for key, item in schema.items() if key != "default"}, parameter.name).value
    is_formed = "format" in schema or "pattern" in schema or (plain != "example" and " " not in plain)
    is_a_name = bool(names & {"name", "id", "key", "tag", "label", "author", "user"})
    new = parameter.pick(_NAMES if is_a_name else _PROSE) + (
        f"{parameter.salt}" if is_a_name and parameter.salt else ""
    )
    existing = [one for one in _known(parameter, known) if isinstance(one.value, str) or names_an_id(parameter.name)]
    sought = _sought(parameter, known) if names & _SOUGHT and not usual else []
    about_what_it_makes = not (names - {"name", "id", "key", "text", "content", "title"}) or names & set(
        stems(parameter.tool)
    )
    is_new = names & _NEW or (parameter.creates and about_what_it_makes)
    yield from [plain] * is_formed
    if is_new and not usual and not sought and (is_a_name or not hinted):
        yield new
    described = [one for word in stems(parameter.about)[:6] for one in _USUAL.get(word, ())[:1]]
    proven = [one for one in [known.proven.get(parameter.name)] if isinstance(one, str) and existing and not sought]
    yield from (*proven, *usual, *sought[:4], *existing[:3], *hinted, *described, *sought[4:], new)
    yield from (one for one in (schema.get("default"), new.upper(), *existing[3:]) if one)


def _sought(parameter: Parameter, known: Knowledge) -> list[str]:
    """A whole phrase, a word that occurs more than once, that in another case, and a part of it."""
    phrases = list(known.phrases)
    counts = Counter(word for phrase in phrases for word in re.findall(r"[^\W\d_]{4,}", phrase))
    common = [word for word, _ in counts.most_common(1)]
    places = phrases[2:4] or phrases[-1:] if parameter.words & _LATER else phrases[:2]
    words_first = parameter.words & {"find", "search", "query", "keyword", "term", "pattern", "regex"}
    near = [one for word in common for one in (word.swapcase(), word[:-1])]
    found = [*common, *near, *places] if words_first else [*places[:1], *common, *near, *places[1:]]
    globs = ["*", "**/*"] if "pattern" in parameter.words and "glob" in parameter.tool_text.lower() else []
    return [*globs, *found, *phrases[-1:]]


def _paths(parameter: Parameter, known: Knowledge) -> Iterator[Any]:
    names, said = parameter.words, f"{parameter.name} {parameter.about} {parameter.tool}".lower()
    visible = [path for path in known.files if not re.search(r"(^|/)\.", path)]
    files = sorted(visible, key=lambda path: posixpath.splitext(path)[1][1:].lower() not in stems(said))
    named = re.findall(r"(?<![\w.])\.([a-z]{2,4})\b|\b(pdf|png|csv|json|html)\b", said.replace("_", " "))
    endings = [*(f".{one or other}" for one, other in named), *(posixpath.splitext(path)[1] for path in files), ".txt"]
    stem = f"{parameter.pick(_NAMES).lower()}{parameter.salt or ''}"
    is_a_folder = bool(names & _FOLDER or set(stems(parameter.tool)) & {"directory", "folder"})
    folders = [".", *known.folders[:1]] if known.root else []
    made = [stem] if is_a_folder else [stem + ending for ending in dict.fromkeys(endings)][:2]
    existing = [*folders, *files[:1]] if is_a_folder else [*files[:3], *folders[:1]]
    makes_it = parameter.creates and set(stems(parameter.tool)) & {
        "file",
        "directory",
        "folder",
        "document",
        "workbook",
    }
    ordered = [*made, *existing] if names & (_NEW | {"target"}) or makes_it else [*existing, *made]
    if not known.root:
        yield from (one for one in _known(parameter, known) if isinstance(one.value, str))
    absolute = [posixpath.normpath(f"{known.root}/{path}") for path in ordered if known.root]
    pairs = zip(absolute, ordered, strict=False)
    in_full = "absolute" in parameter.tool_text or any(str(one).startswith(known.root) for one in known.proven.values())
    yield from absolute if in_full else (path for pair in pairs for path in pair[::-1])
    yield from ordered


def _statements(parameter: Parameter, known: Knowledge) -> list[str]:
    table = next((str(one.value) for one in known.found if one.key == ("table",)), "items")
    column = next((str(one.value) for one in reversed(known.found) if one.around == (table,)), "name")
    name = f"{parameter.pick(_NAMES).lower()}{parameter.salt or ''}" if table != "items" else table
    statements = [
        f'SELECT * FROM "{table}"',
        f'SELECT COUNT(*) AS n FROM "{table}" WHERE "{column}" <> \'Amber\'',
        f"CREATE TABLE {name} (id INTEGER PRIMARY KEY, name TEXT)",
        f'UPDATE "{table}" SET "{column}" = \'Amber\' WHERE rowid = 1',
        f'INSERT INTO "{table}" ("{column}") VALUES (\'Birch\')',
        f'DELETE FROM "{table}" WHERE rowid = 1',
    ]
    return sorted(statements, key=lambda one: one.split()[0] not in parameter.tool_text)
