"""The rule types that ship with mcpflow. The first line of a rule's docstring is shown to a generating model."""

import json
import math
import re
from typing import Any

from mcpflow.cases.faults import error_types, is_a
from mcpflow.cases.protocol import Response, Rule
from mcpflow.cases.references import steps_named
from mcpflow.cases.values import ABSENT, at_path, leaves, parsed, same
from mcpflow.differential.values import compare_values
from mcpflow.hookspecs import hookimpl
from mcpflow.results.records import StageResult, Status
from mcpflow.wire.call import as_text
from mcpflow.wire.schemas import SchemaError, check_schema, violation

_MATCH_SECONDS = 5


def _verdict(holds: bool, otherwise: str, expected: Any, actual: Any) -> StageResult:
    if holds:
        return StageResult(Status.PASSED)
    return StageResult(Status.FAILED, otherwise, details={"expected": expected, "actual": actual})


def _need_text(value: Any, what: str) -> None:
    if not isinstance(value, str) or not value.strip():
        raise ValueError(f"give {what}, as text")


class Contains:
    """The response's text holds the value."""

    name = "contains"

    def validate(self, value: Any) -> None:
        if value is None or value == "":
            raise ValueError("give the text to look for; every response holds an empty one")

    def check(self, response: Response, value: Any) -> StageResult:
        spellings = {as_text(value)}
        if not isinstance(value, str):
            spellings.add(json.dumps(value, ensure_ascii=False, separators=(",", ":")))
        # JSON text may write a quote, a line break or an accent as an escape.
        written = parsed(response.text)
        places = [response.text, *(leaf for leaf in leaves(written) if isinstance(leaf, str))]
        if isinstance(written, dict | list):
            places.append(as_text(written))
        holds = any(spelling in place for spelling in spellings for place in places)
        return _verdict(holds, "the response does not contain the text", value, response.text)


class Equals:
    """The response equals the value, as JSON if both are JSON."""

    name = "equals"

    def check(self, response: Response, value: Any) -> StageResult:
        as_json = parsed(value) if isinstance(value, str) else ABSENT
        wanted = [value] if as_json is ABSENT else [as_json, value]
        readings: tuple[Any, ...] = (*response.readings, response.text, parsed(response.text))
        if response.is_part:  # where an id has turned from 5 into "5", that is the news
            wanted, readings = [value], response.readings
        holds = any(same(one, reading) for one in wanted for reading in readings)
        first = None if holds else next(iter(compare_values(wanted[0], response.value).differences), None)
        how = f"{first.where or 'the response'} {first.problem}" if first else "the response differs"
        return _verdict(holds, how, wanted[0], response.value)


class Matches:
    """The response's text has a match for the value, which is a regular expression."""

    name = "matches"

    def validate(self, value: Any) -> None:
        import regex

        _need_text(value, "a regular expression")
        try:
            regex.compile(value)
        except regex.error as problem:
            raise ValueError(f"not a regular expression ({problem})") from None

    def check(self, response: Response, value: str) -> StageResult:
        import regex

        written = parsed(response.text)
        texts = [response.text, *([as_text(written)] if isinstance(written, dict | list) else [])]
        try:
            holds = any(regex.search(value, text, timeout=_MATCH_SECONDS) for text in texts)
        except TimeoutError:
            return StageResult(Status.ERROR, f"the pattern took more than {_MATCH_SECONDS} s. Simplify it")
        return _verdict(holds, "the response does not match the pattern", value, response.text)


class Length:
    """The response has this many items, keys or characters: a number, or a range such as "1..5" or "1.."."""

    name = "length"

    def validate(self, value: Any) -> None:
        if not any(steps_named(value)):
            self._range(value)

    def check(self, response: Response, value: Any) -> StageResult:
        least, most = self._range(value)
        measured = response.value
        if not isinstance(measured, str | list | dict):
            if "structuredContent" in response.result or (not response.call.texts and response.call.blocks):
                return _verdict(False, "the response is not a list, an object or text", value, measured)
            measured = response.text  # text that happens to read as a number
        return _verdict(least <= len(measured) <= most, f"the length is {len(measured)}", value, len(measured))

    def _range(self, value: Any) -> tuple[int, float]:
        text = as_text(value)
        if isinstance(value, dict) and value.keys() <= {"min", "max"}:
            text = f"{value.get('min', '')}..{value.get('max', '')}"
        if (found := re.fullmatch(r"(\d*)(?:\.\.(\d*))?", text.replace(" ", ""))) and any(found.groups()):
            most = found[1] if found[2] is None else found[2]
            if int(found[1] or 0) <= (limit := int(most) if most else math.inf):
                return int(found[1] or 0), limit
        raise ValueError('give a whole number, or a range such as "1..5", "1.." or "..5"')


class Schema:
    """The response fits the value, which is a JSON Schema."""

    name = "schema"

    def validate(self, value: Any) -> None:
        try:
            check_schema(self._schema(value))
        except SchemaError as problem:
            raise ValueError(f"not a usable JSON Schema ({problem})") from None

    def check(self, response: Response, value: Any) -> StageResult:
        schema = self._schema(value)
        # Without a type, a schema about objects would hold for any text that came along with the object.
        readings = response.readings if isinstance(schema, dict) and "type" in schema else (response.value,)
        try:
            problems = [violation(schema, reading) for reading in readings]
        except SchemaError as problem:
            return StageResult(Status.ERROR, f"the schema cannot be used ({problem})")
        return _verdict(not all(problems), f"the response breaks the schema ({problems[0]})", schema, response.value)

    def _schema(self, value: Any) -> Any:
        schema = parsed(value) if isinstance(value, str) else value
        if schema is ABSENT:
            raise SchemaError("the text is not JSON")
        return schema


class ContainsKey:
    """The response is an object with this key; a dotted path reaches inside."""

    name = "contains_key"

    def validate(self, value: Any) -> None:
        _need_text(value, "a key, or a dotted path such as items.0.id")

    def check(self, response: Response, value: str) -> StageResult:
        holds = any(at_path(reading, value) is not ABSENT for reading in response.readings)
        return _verdict(holds, f"the response has no key {value!r}", f"an object with {value}", response.value)


class ErrorType:
    """The call failed with the exception of this name."""

    name = "error_type"

    def validate(self, value: Any) -> None:
        _need_text(value, "the name of an exception, such as ValueError")

    def check(self, response: Response, value: str) -> StageResult:
        if not response.is_error:
            return _verdict(False, "the call did not fail", value, response.value)
        shown = error_types(response)
        if not shown:
            return StageResult(
                Status.ERROR,
                f"the call failed, but neither the error nor the server's log shows whether it was a {value}. "
                "Use a `contains` rule on the error's text",
                details={"expected": value, "actual": response.text},
            )
        holds = any(is_a(name, value) for name in shown)
        return _verdict(holds, "the call failed with another exception", value, ", ".join(shown))


class Llm:
    """A judge model finds that the response meets the criterion which the value states."""

    name = "llm"

    def validate(self, value: Any) -> None:
        _need_text(value, "the criterion that the response must meet")

    async def check(self, response: Response, value: str) -> StageResult:
        return await response.judge(value)


@hookimpl
def mcpflow_rules() -> list[Rule]:
    return [Contains(), Equals(), Matches(), Length(), Schema(), ContainsKey(), ErrorType(), Llm()]
