"""What differs between two lists of tools."""

from collections.abc import Iterator, Sequence
from typing import Any

from mcpflow.cases.versions.changes import Change, Level
from mcpflow.portable.values import is_number
from mcpflow.wire.call import show_value
from mcpflow.wire.compatibility import forms_of
from mcpflow.wire.schemas import MAX_DEPTH, listed_under, target_of

Schema = dict[str, Any]
Finding = tuple[Level, str, Any, Any]

_FLOORS = ("minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties")
_CEILINGS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties")
_DEMANDS = ("pattern", "format", "multipleOf", "uniqueItems")


def listing_changes(old: Sequence[Schema], new: Sequence[Schema]) -> Iterator[Change]:
    before, after = ({tool["name"]: tool for tool in listing} for listing in (old, new))
    for name in sorted({*before, *after}):
        if name not in after:
            found: list[Finding] = [(Level.BREAKING, "the tool is gone", before[name], None)]
        elif name not in before:
            found = [(Level.ADDITIVE, "the tool is new", None, after[name])]
        else:
            found = list(_tool(before[name], after[name]))
        for level, message, was, now in {one[1]: one for one in found}.values():
            yield Change(level=level, tool=name, message=message, old=was, new=now)


def _tool(old: Schema, new: Schema) -> Iterator[Finding]:
    schemas = old.get("inputSchema") or {}, new.get("inputSchema") or {}
    yield from _Schemas(*schemas, is_input=True).value(*schemas, "", 0)
    was, now = old.get("outputSchema"), new.get("outputSchema")
    if was and now:
        yield from _Schemas(was, now, is_input=False).value(was, now, "", 0)
    elif was or now:
        yield (
            (Level.BREAKING, "its output schema is gone", was, None)
            if was
            else (Level.ADDITIVE, "it has an output schema now", None, now)
        )
    for key in ("title", "description", "annotations"):
        if (old.get(key) or None) != (new.get(key) or None):
            yield Level.DESCRIPTION, f"its {key} changed", old.get(key), new.get(key)


class _Schemas:
    """An input may come to allow more, and an output less. The other way round breaks a client."""

    def __init__(self, old: Schema, new: Schema, *, is_input: bool) -> None:
        self._roots = old, new
        self._is_input = is_input
        self._narrower, self._wider = (Level.BREAKING, Level.ADDITIVE) if is_input else (Level.ADDITIVE, Level.BREAKING)

    def value(self, old: Any, new: Any, path: str, depth: int) -> Iterator[Finding]:
        if depth > MAX_DEPTH or (old == new and "$ref" not in str(old)):
            return
        name, verb = self._name(path), "takes" if self._is_input else "gives"
        old, new = (_resolved(one, root) for one, root in zip((old, new), self._roots, strict=True))
        before, after = (forms_of(one, root) for one, root in zip((old, new), self._roots, strict=True))
        if self._is_input and "default" in old and "default" in new and old["default"] != new["default"]:
            message = f"the default of {name} is {show_value(new['default'])}, and was {show_value(old['default'])}"
            yield Level.BEHAVIOR, message, old["default"], new["default"]
        if path and old.get("description") != new.get("description"):
            yield (
                Level.DESCRIPTION,
                f"the description of {name} changed",
                old.get("description"),
                new.get("description"),
            )
        for form in before:
            if takers := [other for other in after if _takes(other, form)]:
                options = (list(self._inside(form, other, path, depth)) for other in takers)
                yield from min(options, key=lambda found: (sum(one[0].fails for one in found), len(found)))
            else:
                yield self._narrower, f"{name} no longer {verb} {_kind(form)}", old, new
        for form in (form for form in after if not any(_takes(other, form) for other in before)):
            yield self._wider, f"{name} now {verb} {_kind(form)}", old, new
        if len(after) > len(before) and all("properties" in form for form in after):
            yield self._wider, f"{name} now {verb} a further form", old, new

    def _inside(self, old: Schema, new: Schema, path: str, depth: int) -> Iterator[Finding]:
        for key in (*_FLOORS, *_CEILINGS, *_DEMANDS):
            was, now = old.get(key), new.get(key)
            if (was or None) != (now or None) or (
                key in ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum") and was != now
            ):
                bounds = is_number(was) and is_number(now) and key not in _DEMANDS
                tighter = ((now > was) == (key in _FLOORS)) if bounds else now is not None and now is not False  # type: ignore[operator]
                replaced = not bounds and was is not None and now is not None
                level = Level.BREAKING if replaced else self._narrower if tighter else self._wider
                yield (
                    level,
                    f"the {key} of {self._name(path)} is {show_value(now)}, and was {show_value(was)}",
                    was,
                    now,
                )
        for key, below in (("items", f"{path}[]"), ("additionalProperties", f"{path}.*")):
            if isinstance(old.get(key), dict) or isinstance(new.get(key), dict):
                yield from self.value(old.get(key), new.get(key), below, depth + 1)
        for n, pair in enumerate(zip(listed_under(old, "prefixItems"), listed_under(new, "prefixItems"), strict=False)):
            yield from self.value(*pair, f"{path}[{n}]", depth + 1)
        if self._is_input and new.get("additionalProperties") is False and old.get("additionalProperties") is True:
            yield Level.BREAKING, f"{self._name(path)} no longer takes further keys", old, new
        yield from self._fields(old, new, path, depth)

    def _fields(self, old: Schema, new: Schema, path: str, depth: int) -> Iterator[Finding]:
        before, after = (dict(one.get("properties") or {}) for one in (old, new))
        needed, now_needed = listed_under(old, "required"), listed_under(new, "required")
        for key in dict.fromkeys([*before, *after, *needed, *now_needed]):
            name, pair = self._name(inner := f"{path}.{key}".lstrip(".")), (before.get(key), after.get(key))
            if key in before and key not in after:
                is_open = self._is_input and "properties" not in new and bool(path)
                yield Level.ADDITIVE if is_open else Level.BREAKING, f"{name} is gone", *pair
            elif key in now_needed and key not in needed:
                yield self._narrower, f"{name} is {'now' if key in before else 'new, and'} required", *pair
            elif key in needed and key not in now_needed:
                yield self._wider, f"{name} is no longer required", *pair
            elif key not in before and key in after:
                yield Level.ADDITIVE, f"{name} is new", *pair
            if key in before and key in after:
                yield from self.value(*pair, inner, depth + 1)

    def _name(self, path: str) -> str:
        whole = "the input" if self._is_input else "the output"
        return f"`{path}`{'' if self._is_input else ' of the output'}" if path else whole


def _resolved(schema: Any, root: Schema) -> Schema:
    if not isinstance(schema, dict):
        return {}
    target = target_of(schema["$ref"], root) if "$ref" in schema else None
    return (
        {**target, **{key: item for key, item in schema.items() if key != "$ref"}}
        if isinstance(target, dict)
        else schema
    )


def _takes(form: Schema, other: Schema) -> bool:
    """Whether one form allows the type and the value of another."""
    kinds = (other.get("type"), "number" if other.get("type") == "integer" else other.get("type"))
    fits = "type" not in form or form["type"] in kinds
    return fits and ("const" not in form or ("const" in other and form["const"] == other["const"]))


def _kind(form: Schema) -> str:
    return show_value(form["const"]) if "const" in form else f"any {form.get('type', 'value')}"
