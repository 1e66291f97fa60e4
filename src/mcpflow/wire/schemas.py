"""Check values against JSON Schemas and read them, without ever fetching a `$ref`."""

from __future__ import annotations

import functools
import itertools
import json
import re
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from mcpflow.wire.dialects import in_python

if TYPE_CHECKING:
    from jsonschema.protocols import Validator

MAX_DEPTH = 8  # models can refer to themselves
MAX_VARIANTS = 64

# These keywords hold data, in which a key named $ref means nothing.
_DATA = ("const", "default", "enum", "examples")
_BY_NAME = ("properties", "$defs", "definitions")


class SchemaError(ValueError):
    """The schema itself cannot be used."""


def check_schema(schema: Any) -> None:
    _validator(json.dumps(schema))


def violation(schema: Any, value: Any, *, formats: bool = False) -> str:
    """Why the value does not fit the schema, or "" when it does. `format` counts only with `formats`."""
    from jsonschema.exceptions import best_match
    from referencing.exceptions import Unresolvable

    validator = _validator(json.dumps(schema), formats)
    try:
        error = best_match(validator.iter_errors(value))
    except RecursionError:
        raise SchemaError("its $ref leads back to itself without end") from None
    except (Unresolvable, re.error) as problem:
        raise SchemaError(str(problem)) from None
    return "" if error is None else _located(error)


def target_of(reference: Any, root: Any) -> Any:
    """The part of `root` that a `$ref` names, or None."""
    from referencing import Registry
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    registry: Registry[Any] = Registry()  # an empty registry has no way to retrieve anything
    try:
        return registry.resolver_with_root(DRAFT202012.create_resource(root)).lookup(reference).contents
    except (Unresolvable, ValueError, TypeError, AttributeError):
        return None


def flattened(schema: Any, root: Any, depth: int = 0) -> dict[str, Any]:
    """The schema with its `$ref` and `allOf` merged in, and the first choice of a union that is not null."""
    if not isinstance(schema, dict) or depth > MAX_DEPTH:
        return {}
    choices = [*listed_under(schema, "anyOf"), *listed_under(schema, "oneOf")]
    choices = [choice for choice in choices if choice != {"type": "null"}] or choices
    parts = [
        target_of(schema["$ref"], root) if "$ref" in schema else None,
        *listed_under(schema, "allOf"),
        *choices[:1],
    ]
    own = {key: value for key, value in schema.items() if key not in ("$ref", "allOf", "anyOf", "oneOf")}
    merged: dict[str, Any] = {}
    for part in (*(flattened(part, root, depth + 1) for part in parts), own):
        properties = {**merged.get("properties", {}), **part.get("properties", {})}
        required = [*merged.get("required", []), *listed_under(part, "required")]
        merged |= {**part, "properties": properties, "required": list(dict.fromkeys(required))}
    if isinstance(merged.get("type"), list):
        merged["type"] = next((kind for kind in merged["type"] if kind != "null"), "null")
    if "type" not in merged and merged["properties"]:
        merged["type"] = "object"
    return merged


def variants(schema: Any, root: Any, followed: tuple[Any, ...] = ()) -> list[dict[str, Any]]:
    """As `flattened`, but once for each choice of the schema's unions and for each of its types, null included."""
    if not isinstance(schema, dict) or len(followed) > MAX_DEPTH or schema.get("$ref", ...) in followed:
        return [{"properties": {}, "required": []}]
    groups = [[part] for part in listed_under(schema, "allOf")]
    groups += filter(None, (listed_under(schema, "anyOf"), listed_under(schema, "oneOf")))
    if "$ref" in schema:
        groups.insert(0, [target_of(schema["$ref"], root)])
        followed = (*followed, schema["$ref"])
    choices = [[one for part in group for one in variants(part, root, followed)] for group in groups]
    own = {key: value for key, value in schema.items() if key not in ("$ref", "allOf", "anyOf", "oneOf")}
    choices.append([own | {"type": kind} for kind in listed_under(own, "type")] or [own])
    return [_joined(parts) for parts in itertools.islice(itertools.product(*choices), MAX_VARIANTS)]


def _joined(parts: tuple[dict[str, Any], ...]) -> dict[str, Any]:
    joined: dict[str, Any] = {}
    properties: dict[str, Any] = {}
    for part in parts:
        joined |= part
        for name, inner in part.get("properties", {}).items():
            # A variant often only narrows a property that is declared beside the union, so it has the last word.
            properties[name] = {"allOf": [inner, properties[name]]} if name in properties else inner
    required = dict.fromkeys(name for part in parts for name in listed_under(part, "required"))
    return ({"type": "object"} if properties else {}) | joined | {"properties": properties, "required": list(required)}


def parameters_of(schema: dict[str, Any]) -> set[str]:
    """The names that any variant of an input schema declares."""
    return {name for variant in variants(schema, schema) for name in (*variant["properties"], *variant["required"])}


def listed_under(schema: dict[str, Any], key: str) -> list[Any]:
    value = schema.get(key)
    return value if isinstance(value, list) else []


def without_foreign_patterns(schema: Any) -> Any:
    """A server's schema without the patterns that Python has no way to write."""
    return _with_patterns(schema, lambda pattern: pattern if in_python(pattern) is not None else None)


def _with_patterns(schema: Any, change: Callable[[str], str | None], *, names: bool = False) -> Any:
    """The schema with each pattern changed, or left out where `change` gives None."""
    if isinstance(schema, list):
        return [_with_patterns(item, change) for item in schema]
    if not isinstance(schema, dict):
        return schema
    if names:
        return {name: _with_patterns(item, change) for name, item in schema.items()}
    made = {
        key: item if key in _DATA else _with_patterns(item, change, names=key in (*_BY_NAME, "patternProperties"))
        for key, item in schema.items()
    }
    if isinstance(made.get("pattern"), str):
        made["pattern"] = change(made["pattern"])
        if made["pattern"] is None:
            del made["pattern"]
    if isinstance(made.get("patternProperties"), dict):
        made["patternProperties"] = {change(key): item for key, item in made["patternProperties"].items()}
        if made["patternProperties"].pop(None, None) is not None:  # its keys would now count as additional ones
            made.pop("additionalProperties", None)
            made.pop("unevaluatedProperties", None)
    return made


@functools.lru_cache(maxsize=512)
def _validator(text: str, formats: bool = False) -> Validator:
    import jsonschema
    from referencing import Registry

    schema = _with_patterns(json.loads(text), lambda pattern: in_python(pattern) or pattern)
    if not isinstance(schema, dict | bool):
        raise SchemaError("a JSON Schema must be an object")
    if isinstance(schema, dict) and not isinstance(schema.get("$schema", ""), str):
        raise SchemaError("$schema must be text")
    # Many servers write an older draft without saying so.
    drafts = (jsonschema.Draft202012Validator, jsonschema.Draft7Validator, jsonschema.Draft4Validator)
    kinds = dict.fromkeys(jsonschema.validators.validator_for(schema, default=draft) for draft in drafts)
    problems = {kind: _flaw(kind, schema) for kind in kinds}
    kind: Any = next((kind for kind, problem in problems.items() if not problem), None)
    if kind is None:
        raise SchemaError(next(iter(problems.values())))
    for reference in _references(schema):
        if target_of(reference, schema) is None:
            raise SchemaError(
                f"the $ref {reference!r} is not inside the schema, and is never fetched; put its target under $defs"
            )
    validator: Validator = kind(schema, registry=Registry(), format_checker=_format_checker() if formats else None)
    return validator


def _format_checker() -> Any:
    from jsonschema import FormatChecker

    from mcpflow.wire.formats import FORMATS

    def checker_of(fits: Callable[[str], object]) -> Callable[[object], bool]:
        return lambda value: not isinstance(value, str) or bool(fits(value))

    checker = FormatChecker(formats=())  # its own checks depend on which packages happen to be installed
    for name, fits in FORMATS.items():
        checker.checks(name, raises=ValueError)(checker_of(fits))
    return checker


def _flaw(kind: Any, schema: Any) -> str:
    import jsonschema

    try:
        kind.check_schema(schema)
    except jsonschema.SchemaError as problem:
        return _located(problem)
    return ""


def _located(error: Any) -> str:
    where = ".".join(map(str, error.absolute_path))
    return f"at {where}: {error.message}" if where else str(error.message)


def _references(schema: Any, *, names: bool = False) -> Iterator[str]:
    if isinstance(schema, list):
        for item in schema:
            yield from _references(item)
    elif isinstance(schema, dict):
        for key, item in schema.items():
            if key == "$ref" and isinstance(item, str):
                yield item
            elif names or key not in _DATA:
                yield from _references(item, names=not names and key in _BY_NAME)
