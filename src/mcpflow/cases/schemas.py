"""Check values against JSON Schemas, without ever fetching a `$ref`."""

from __future__ import annotations

import functools
import json
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jsonschema.protocols import Validator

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
    if error is None:
        return ""
    where = ".".join(map(str, error.absolute_path))
    return f"at {where}: {error.message}" if where else str(error.message)


@functools.lru_cache(maxsize=512)
def _validator(text: str) -> Validator:
    import jsonschema
    from referencing import Registry
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    schema = json.loads(text)
    if not isinstance(schema, dict | bool):
        raise SchemaError("a JSON Schema must be an object")
    if isinstance(schema, dict) and not isinstance(schema.get("$schema", ""), str):
        raise SchemaError("$schema must be text")
    kind: Any = jsonschema.validators.validator_for(schema, default=jsonschema.Draft202012Validator)
    try:
        kind.check_schema(schema)
    except jsonschema.SchemaError as problem:
        where = ".".join(map(str, problem.absolute_path))
        raise SchemaError(f"at {where}: {problem.message}" if where else problem.message) from None
    registry: Registry[Any] = Registry()  # an empty registry has no way to retrieve anything
    resolver = registry.resolver_with_root(DRAFT202012.create_resource(schema))
    for reference in _references(schema):
        try:
            resolver.lookup(reference)
        except (Unresolvable, ValueError):
            raise SchemaError(
                f"the $ref {reference!r} is not inside the schema, and is never fetched; put its target under $defs"
            ) from None
    validator: Validator = kind(schema, registry=registry)
    return validator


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
