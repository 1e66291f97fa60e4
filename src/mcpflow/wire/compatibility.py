"""Compare two input schemas: does the new one accept the names, types and omissions that the old one did?

Where the old schema leaves something open (the items of a bare `list`, the values of a `str`), the new one may
say more: whether that refuses an input which the original served is for the stages that call the tool.
"""

from collections.abc import Iterator
from typing import Any

from mcpflow.wire.schemas import MAX_DEPTH, target_of

Schema = dict[str, Any]

_JSON_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string", list: "array", dict: "object"}


def breaking_changes(old: Schema, new: object) -> list[str]:
    """One phrase for each thing that `old` accepts and `new` does not."""
    if not isinstance(new, dict):
        return ["the tool has no input schema"]
    return list(_Comparison(old, new).fields({"properties": {}, **old}, {"properties": {}, **new}, "", 0))


class _Comparison:
    def __init__(self, old_root: Schema, new_root: Schema) -> None:
        self._old_root = old_root
        self._new_root = new_root

    def fields(self, old: Schema, new: Schema, prefix: str, depth: int) -> Iterator[str]:
        if "properties" not in old or "properties" not in new:
            return
        for name, schema in old["properties"].items():
            if name in new["properties"]:
                yield from self._value(schema, new["properties"][name], prefix + name, depth + 1)
            else:
                yield f"the parameter `{prefix}{name}` is missing"
        for name in new.get("required", ()):
            if name not in old["properties"]:
                yield f"`{prefix}{name}` is required, but the original has no such parameter"
            elif name not in old.get("required", ()):
                yield f"`{prefix}{name}` is required, but is optional in the original"

    def _value(self, old: object, new: object, path: str, depth: int) -> Iterator[str]:
        if depth > MAX_DEPTH:
            return
        offered = forms_of(new, self._new_root)
        for form in forms_of(old, self._old_root):
            if "type" not in form or any("type" not in other for other in offered):
                continue
            kinds = {form["type"], "number"} if form["type"] == "integer" else {form["type"]}
            matching = [other for other in offered if other["type"] in kinds]
            if not matching:
                taken = " or ".join(dict.fromkeys(other["type"] for other in offered))
                yield f"`{path}` takes {taken}, but the original accepts {form['type']}"
                continue
            yield from min((list(self._inside(form, other, path, depth)) for other in matching), key=len)

    def _inside(self, old: Schema, new: Schema, path: str, depth: int) -> Iterator[str]:
        if "const" in old and "const" in new and old["const"] != new["const"]:
            yield f"`{path}` does not take {old['const']!r}, which the original accepts"
        yield from self._value(old.get("items"), new.get("items"), f"{path}[]", depth + 1)
        yield from self._value(old.get("additionalProperties"), new.get("additionalProperties"), f"{path}.*", depth + 1)
        yield from self.fields(old, new, f"{path}.", depth)


def forms_of(schema: object, root: Schema, depth: int = 0) -> list[Schema]:
    """The schema's alternatives, each with at most one type and one value. `{}` accepts anything."""
    if not isinstance(schema, dict) or depth > MAX_DEPTH:
        return [{}]
    if "$ref" in schema:
        return forms_of(target_of(schema["$ref"], root), root, depth + 1)
    if options := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"):
        return [form for option in options for form in forms_of(option, root, depth + 1)]
    if "enum" in schema or "const" in schema:
        values = schema["enum"] if "enum" in schema else [schema["const"]]
        return [{"type": _JSON_TYPES.get(type(value), "null"), "const": value} for value in values]
    if isinstance(schema.get("type"), list):
        return [{**schema, "type": kind} for kind in schema["type"]]
    return [schema]
