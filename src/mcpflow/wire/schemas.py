"""Check values against JSON Schemas and read them, without ever fetching a `$ref`."""

from __future__ import annotations

import functools
import json
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jsonschema.protocols import Validator

MAX_DEPTH = 8  # models can refer to themselves

# These keywords hold data, in which a key named $ref means nothing.
_DATA = ("const", "default", "enum", "examples")


class SchemaError(ValueError):
    """The schema itself cannot be used."""


def check_schema(schema: Any) -> None:
    _validator(json.dumps(schema))


def violation(schema: Any, value: Any) -> str:
    """Why the value does not fit the schema, or "" when it does."""
    from jsonschema.exceptions import best_match
    from referencing.exceptions import Unresolvable

    validator = _validator(json.dumps(schema))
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


def listed_under(schema: dict[str, Any], key: str) -> list[Any]:
    value = schema.get(key)
    return value if isinstance(value, list) else []


def without_foreign_patterns(schema: Any) -> Any:
    """A server's schema without the patterns, such as `\\p{L}`, that its language has and Python lacks."""
    if isinstance(schema, list):
        return [without_foreign_patterns(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    return {
        key: without_foreign_patterns(item)
        for key, item in schema.items()
        if key != "pattern" or not isinstance(item, str) or _compiles(item)
    }


def _compiles(pattern: str) -> bool:
    try:
        re.compile(pattern)
    except (re.error, OverflowError):
        return False
    return True


@functools.lru_cache(maxsize=512)
def _validator(text: str) -> Validator:
    import jsonschema
    from referencing import Registry

    schema = json.loads(text)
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
    validator: Validator = kind(schema, registry=Registry())
    return validator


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
                yield from _references(item, names=not names and key in ("properties", "$defs", "definitions"))
