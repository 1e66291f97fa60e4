"""One plausible value for a part of a JSON Schema."""

import enum
import math
import random
import re
from collections.abc import Mapping
from typing import Any

from attrs import frozen

from mcpflow.inputs.patterns import matching
from mcpflow.wire.call import as_text
from mcpflow.wire.dialects import in_python
from mcpflow.wire.schemas import flattened, listed_under

MAX_DEPTH = 6
MAX_SIZE = 1000
"""No string or list is made longer than this to reach a bound."""

# Hosts and addresses are the reserved ones, so that a tool which acts on them reaches nobody.
_FORMATS = {
    "date-time": "2024-03-15T10:30:00Z",
    "date": "2024-03-15",
    "time": "10:30:00",
    "duration": "PT1S",
    "email": "ada@example.invalid",
    "hostname": "example.invalid",
    "ipv4": "192.0.2.1",
    "ipv6": "2001:db8::1",
    "uri": "https://example.invalid/page",
    "uuid": "123e4567-e89b-42d3-a456-426614174000",
}
_BY_LAST_WORD = {
    **_FORMATS,
    "url": _FORMATS["uri"],
    "host": _FORMATS["hostname"],
    "ip": _FORMATS["ipv4"],
    "timestamp": _FORMATS["date-time"],
    "datetime": _FORMATS["date-time"],
    "time": "10:30",
    "timezone": "UTC",
    "tz": "UTC",
    "currency": "USD",
    "json": "{}",
}
_PROSE = {"text", "message", "content", "sentence", "string", "body", "title", "comment", "note", "phrase", "s"}
_SENTENCES = ("The quick brown fox jumps", "Rain is due on Friday", "Seven green bottles stand here")
_NAMES_A_THING = {"id", "ids", "index", "idx", "key", "pid", "port", "code", "page", "line", "year", "version"}
_REACHES_OUT = {"path", "paths", "file", "files", "filename", "dir", "directory", "folder", "repo", "root", "cwd"}
_REACHES_OUT |= {"url", "uri", "host", "ip", "address", "email", "command", "cmd", "script", "sql", "destination"}
_DURATION = {"seconds", "secs", "minutes", "hours", "ms", "timeout", "delay", "duration", "wait", "sleep", "interval"}
_QUOTED_EXAMPLE = re.compile(
    r"(?:e\.g\.|for example|such as|example:|like)[,:]?\s*['\"`]([\w][\w :+/-]{0,60})['\"`]", re.I
)


class Trust(enum.IntEnum):
    """How far a value can be expected to suit the tool."""

    ORDINARY = 0
    """The schema or the user gave it, or any value of its type should do."""
    GUESSED = 1
    """It has the right type, but may name something that does not exist."""
    UNTYPED = 2
    """The schema does not even say what type it needs."""


@frozen
class Sample:
    value: Any
    trust: Trust = Trust.ORDINARY


def words(name: str) -> list[str]:
    return re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower())


def reaches_out(name: str) -> bool:
    """Whether a parameter names a file, a host or a command. An empty path, for one, is the current folder."""
    return not _REACHES_OUT.isdisjoint(words(name))


def is_duration(name: str) -> bool:
    return not _DURATION.isdisjoint(words(name))


class Sampler:
    """Makes values for the parts of one schema."""

    def __init__(self, root: dict[str, Any], seed: int, known: Mapping[str, Any]) -> None:
        self._root = root
        self._known = known
        self._random = random.Random(seed)
        self._number = self._random.randint(0, 2) + 1

    def plain(self, schema: Any) -> dict[str, Any]:
        return flattened(schema, self._root)

    def sample(self, part: Any, name: str = "", depth: int = 0) -> Sample:
        schema = self.plain(part)
        if name in self._known:
            value = self._known[name]
            is_misread = schema.get("type") == "string" and isinstance(value, int | float)  # as in --value zip=10115
            return Sample(as_text(value) if is_misread else value)
        given = [
            *listed_under(schema, "examples"),
            schema.get("default"),
            schema.get("const"),
            *listed_under(schema, "enum"),
        ]
        for value in given:
            if value is not None:
                return Sample(value)
        match schema.get("type"):
            case "string":
                return self._string(schema, name)
            case "integer" | "number":
                names_a_thing = not _NAMES_A_THING.isdisjoint(words(name)) or words(name)[1:][-1:] == ["number"]
                return Sample(self._numeric(schema, name), Trust.GUESSED if names_a_thing else Trust.ORDINARY)
            case "boolean":
                return Sample(False)  # flags such as `force` and `recursive` do less when off
            case "null":
                return Sample(None)
            case "array":
                return self._array(schema, name, depth)
            case "object":
                return self._object(schema, depth)
        return Sample("example", Trust.UNTYPED)

    def _string(self, schema: dict[str, Any], name: str) -> Sample:
        last = "".join(words(name)[-1:])
        hinted = None if reaches_out(name) else _QUOTED_EXAMPLE.search(str(schema.get("description", "")))
        prose = self._random.choice(_SENTENCES) if last in _PROSE else None
        ideas = [
            _FORMATS.get(schema.get("format", "")),
            hinted and hinted[1],
            _BY_LAST_WORD.get(last),
            prose,
            "example",
        ]
        least, most = min(int(schema.get("minLength", 0)), MAX_SIZE), int(schema.get("maxLength", MAX_SIZE))
        texts = [idea.ljust(least, "x")[:most] for idea in ideas if idea]
        if pattern := in_python(schema.get("pattern") or ""):
            made = (matching(pattern, repeats) for repeats in (3, 1, least))
            texts += [text for text in made if text is not None and least <= len(text) <= most]
            texts = [text for text in texts if re.search(pattern, text)] or texts
        return Sample(texts[0], Trust.ORDINARY if texts[0] == prose and len(words(name)) == 1 else Trust.GUESSED)

    def _numeric(self, schema: dict[str, Any], name: str) -> float:
        self._number += 1  # rising, so that a start comes before its end
        least, most = bounds(schema)
        value: float = 1 if is_duration(name) else self._number
        if least is not None and most is not None and not least <= value <= most:
            value = least if is_duration(name) else (least + most) / 2
        value = max(value, least) if least is not None else value
        value = min(value, most) if most is not None else value
        if step := schema.get("multipleOf"):
            value = math.ceil(value / step) * step
            value -= step if most is not None and value > most else 0
        return int(value) if schema["type"] == "integer" else value

    def _array(self, schema: dict[str, Any], name: str, depth: int) -> Sample:
        items = schema.get("items")
        fixed = listed_under(schema, "prefixItems") or listed_under(schema, "items")
        wanted = len(fixed) or (2 if depth < 3 else 0)
        count = int(min(max(wanted, schema.get("minItems", 0)), schema.get("maxItems", MAX_SIZE), MAX_SIZE))
        if depth >= MAX_DEPTH:
            count = 0
        parts = (fixed + [items] * count)[:count]
        samples = [self.sample(part, name.removesuffix("s"), depth + 1) for part in parts]
        values = [sample.value for sample in samples]
        if schema.get("uniqueItems") and not fixed:
            choices = listed_under(self.plain(items), "enum")[:count]
            values = choices or [f"{v}{n or ''}" if isinstance(v, str) else v for n, v in enumerate(values)]
            values = [value for index, value in enumerate(values) if value not in values[:index]]
        return Sample(values, max((sample.trust for sample in samples), default=Trust.ORDINARY))

    def _object(self, schema: dict[str, Any], depth: int) -> Sample:
        properties, values = schema["properties"], schema.get("additionalProperties")
        if depth >= MAX_DEPTH or not (properties or schema["required"] or (isinstance(values, dict) and values)):
            return Sample({}, Trust.UNTYPED)
        names = schema["required"] if properties or schema["required"] else ["example"]
        samples = {name: self.sample(properties.get(name, values), name, depth + 1) for name in names}
        floor = Trust.ORDINARY if properties else Trust.GUESSED
        trust = max([floor, *(sample.trust for sample in samples.values())])
        return Sample({name: sample.value for name, sample in samples.items()}, trust)


def bounds(schema: dict[str, Any]) -> tuple[float | None, float | None]:
    """The least and the greatest number that fit, or close to them where a bound is exclusive."""
    whole = schema.get("type") == "integer"
    least, most = schema.get("minimum"), schema.get("maximum")
    above, below = schema.get("exclusiveMinimum"), schema.get("exclusiveMaximum")
    above, below = (least if above is True else above), (most if below is True else below)  # the old spelling
    if isinstance(above, int | float) and above is not False:
        least = math.floor(above) + 1 if whole else above + 0.001
    if isinstance(below, int | float) and below is not False:
        most = math.ceil(below) - 1 if whole else below - 0.001
    if whole:
        return (None if least is None else math.ceil(least)), (None if most is None else math.floor(most))
    return least, most
