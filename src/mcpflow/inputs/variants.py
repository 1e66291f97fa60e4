"""The other shapes that a value may take: each variant of a union, and the options inside an object.

`Sampler` gives the least that fits, from the first variant. Code behind `options.format` or behind the second kind of
`shape` would then never run.
"""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from attrs import evolve, frozen

from mcpflow.inputs.samples import Sample, Sampler
from mcpflow.wire.schemas import listed_under, variants

MAX_CHOICES = 8
_MAX_DEPTH = 4


@frozen
class Shape:
    sample: Sample
    note: str
    """Such as "options.format is "csv""."""
    essential: bool = True
    """It is a variant or fills options, and is not just one more value."""


class Shapes:
    def __init__(self, sampler: Sampler, root: dict[str, Any], known: Mapping[str, Any]) -> None:
        self._sampler = sampler
        self._root = root
        self._known = known

    def of(self, part: Any, name: str, place: str, above: tuple[Any, ...] = ()) -> Iterator[Shape]:
        """`above` has the schemas that this one is inside, since a model may hold itself."""
        if name in self._known or len(above) > _MAX_DEPTH or part in above:
            return
        found = variants(part, self._root)
        if len(found) > 1 and isinstance(part, dict) and part.get("default", ...) is None:
            found = [one for one in found if one.get("type") != "null"]  # the same as leaving it out
        for variant, label in zip(found, labels(found), strict=True):
            # A default belongs to one variant only.
            bare = {key: value for key, value in variant.items() if key not in ("default", "examples")}
            here = f"{place} as {label}" if len(found) > 1 else place
            if len(found) > 1:
                yield Shape(self._sampler.sample(bare, name), here)
            yield from self._inside(bare, name, here, (*above, part))

    def _inside(self, schema: dict[str, Any], name: str, place: str, above: tuple[Any, ...]) -> Iterator[Shape]:
        if schema.get("type") == "object":
            yield from self._in_object(schema, name, place, above)
        elif schema.get("type") == "array":
            yield from self._in_array(schema, name, place, above)
        elif len(above) > 1:  # a parameter's own values are tried elsewhere
            flags = [False, True] if schema.get("type") == "boolean" else []
            for value in listed_under(schema, "enum")[:MAX_CHOICES] or flags:
                yield Shape(Sample(value), f"{place} is {json.dumps(value, ensure_ascii=False)}", essential=False)

    def _in_object(self, schema: dict[str, Any], name: str, place: str, above: tuple[Any, ...]) -> Iterator[Shape]:
        least, properties = self._sampler.sample(schema, name), schema["properties"]
        if not isinstance(least.value, dict):
            return
        if options := [key for key in properties if key not in least.value]:
            given = {key: self._sampler.sample(properties[key], key, len(above)) for key in options}
            yield Shape(_with(least, given), f"{place} with every option")
        for key, part in (properties or dict.fromkeys(least.value, schema.get("additionalProperties"))).items():
            for shape in self.of(part, key, f"{place}.{key}", above):
                yield evolve(shape, sample=_with(least, {key: shape.sample}))

    def _in_array(self, schema: dict[str, Any], name: str, place: str, above: tuple[Any, ...]) -> Iterator[Shape]:
        usual = self._sampler.sample(schema, name)
        fixed = listed_under(schema, "prefixItems") or listed_under(schema, "items")
        for index, part in enumerate(fixed or [schema.get("items")]) if isinstance(usual.value, list) else ():
            for shape in self.of(part, name.removesuffix("s"), f"{place}.{index}", above):
                items = [*usual.value[:index], shape.sample.value, *usual.value[index + 1 :]]
                wanted = len(fixed) or max(1, int(schema.get("minItems", 0)))
                yield evolve(shape, sample=Sample(items[:wanted], max(usual.trust, shape.sample.trust)))


def labels(found: list[dict[str, Any]]) -> list[str]:
    """A name for each variant that comes from the variant itself, so that it survives a change to the others."""
    names = [_label(variant) for variant in found]
    return [f"{name} {names[:at].count(name) + 1}" if name in names[:at] else name for at, name in enumerate(names)]


def _label(variant: dict[str, Any]) -> str:
    for part in (variant, *variant["properties"].values()):
        for one in [part, *listed_under(part, "allOf")] if isinstance(part, dict) else ():
            tags = [one["const"]] if isinstance(one, dict) and "const" in one else None
            tags = tags or (listed_under(one, "enum") if isinstance(one, dict) else [])
            if len(tags) == 1:
                return str(tags[0])
    return " and ".join(map(str, variant["required"][:3])) or str(variant.get("format", variant.get("type", "any")))


def _with(holder: Sample, given: Mapping[str, Sample]) -> Sample:
    trust = max(sample.trust for sample in (holder, *given.values()))
    return Sample(holder.value | {key: sample.value for key, sample in given.items()}, trust)
