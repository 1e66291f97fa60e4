"""Recognise a programming error by what Python or JavaScript says of it, in an error or in a plain result.

Many tools catch every exception and return `f"Error: {e}"`, which MCP counts as a success. But a result may also
quote such words: from its input, from a log, or from code that it was given to run. So they count only where they are
the answer itself, and where the caller did not supply them.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from mcpflow.cases.protocol import Response
from mcpflow.cases.values import leaves, parsed
from mcpflow.inputs.samples import words

BROKEN_CODE = re.compile(
    r"name '(?P<python>\w+)' is not defined|ReferenceError: (?P<named>[\w$]+) is not defined"
    r"|(?:^|(?<=: ))(?P<script>[a-z_$][\w$]*) is not defined$"
    r"|No module named '?(?P<module>[\w.]+)|cannot import name|Cannot find (?:module|package) '(?P<package>[^']*)"
    r"|cannot access (?:local|free) variable|(?:local|free) variable '\w+' referenced before assignment"
    r"|Cannot access '[\w$]+' before initialization|Assignment to constant variable"
    r"|nil pointer dereference|NullPointerException"
    # A result that can never be sent.
    r"|Object of type \w+ is not JSON serializable|Unable to serialize unknown type|keys must be str, int, float"
    r"|Converting circular structure to JSON|Do not know how to serialize a BigInt|Circular reference detected \(id"
    r"|Output validation error|structured_content must be|Could not serialize structured content"
    r"|outputSchema defined but no structured output|Out of range float values are not JSON compliant",
    re.MULTILINE,
)
"""Of code that no input could have made right."""

MISHANDLED = re.compile(
    r"(?:'[\w.]+' object|(?:module|type object) '[\w.]+') has no attribute '|unsupported operand type"
    r"|'[\w.]+' object (?:is not (?:subscriptable|callable|iterable)|does not support item|cannot be interpreted as"
    r"|can't be awaited)|object of type '\w+' has no len|argument of type '\w+' is not (?:a container or )?iterable"
    r"|can only concatenate|'[<>]=?' not supported between instances of|(?:string|list|tuple) indices must be integers"
    r"|cannot unpack non-iterable|unhashable type: '|object \w+ can't be used in 'await'|maximum recursion depth"
    r"|[\w.<>]+\(\) (?:missing \d+ required|got an unexpected keyword|got multiple values"
    r"|takes [\w ]+ positional argument)"
    r"|Maximum call stack|Cannot (?:read|set) propert(?:y '|ies of )|Cannot destructure property"
    r"|Cannot convert undefined or null to object"
    r"|(?:^|(?<=: ))[\w$.?()\[\]]+ is not (?:a function|a constructor|iterable)\b",
    re.MULTILINE,
)
"""Of a value of the wrong kind, which is a fault only if the input had the kind that the schema asks."""

_TROUBLE = (
    "erro|exception|fail|could ?n[o']t|unable|cannot|went wrong|problem|oops|fehler|erreur|ошибк|错误|失败|エラー|오류"
)
# It starts with a word: a line that starts with a date or a number is from a log or a list.
_ANNOUNCES = re.compile(rf"\W*(?:[^\d\W].{{0,200}}?)?(?:{_TROUBLE}).{{0,200}}(?:[:\uff1a]|\s-)\W*", re.IGNORECASE)
_STACK = re.compile(r"(?:[^\n]{0,200}[:\n]\s*)?Traceback \(most recent call last\):\n(?:[ \t].*\n)+(.+)\s*")
_SAYS_ERROR = {"error", "errors", "err", "exception", "traceback", "stack"}
_SAYS_ANYTHING = {"message", "msg", "detail", "details", "reason", "result", "status"}
_PROGRAMS = {"code", "script", "source", "program", "snippet", "expression", "expr", "command", "cmd", "function", "js"}
_MOST_READ = 20_000


def said_of(pattern: re.Pattern[str], message: str, response: Response) -> str:
    """The interpreter's words in a message, unless the call's own input explains them."""
    found = pattern.search(message[:_MOST_READ])
    return "" if found is None or _is_the_callers(found, response.arguments) else found[0]


def reported_in(response: Response, patterns: Iterable[re.Pattern[str]]) -> Iterator[tuple[str, str]]:
    """The interpreter's words, with their line, wherever a plain result is a report of them."""
    for text, is_marked in _messages(response):
        stack = _STACK.fullmatch(text)
        line, *rest = [stack[1]] if stack else [one.strip() for one in text.strip().splitlines() if one.strip()] or [""]
        if rest and _ANNOUNCES.fullmatch(line):
            line += f" {rest[0]}"
        for pattern in patterns:
            if said := said_of(pattern, line, response):
                lead = line[: line.index(said)]
                if stack or is_marked or not re.search(r"\w", lead) or _ANNOUNCES.fullmatch(lead):
                    yield said, line


def _messages(response: Response) -> Iterator[tuple[str, bool]]:
    """The texts that speak for the tool, each with whether its key says that it is an error. Rows of data do not."""
    for value in (response.value, parsed(response.text), *response.call.texts[:1]):
        if isinstance(value, str) and not isinstance(parsed(value), dict | list):
            yield value.strip()[:_MOST_READ], False
        elif isinstance(value, list) and len(value) == 1 and isinstance(value[0], dict) and len(value[0]) == 1:
            yield from _in_object(value[0])  # from a tool that has to return a list
        elif isinstance(value, dict):
            yield from _in_object(value)


def _in_object(holder: dict[str, Any]) -> Iterator[tuple[str, bool]]:
    failed = holder.get("success") is False or holder.get("ok") is False or holder.get("status") in ("error", "failed")
    for key, value in holder.items():
        named = set(words(key))
        if named & _SAYS_ERROR and named <= _SAYS_ERROR | _SAYS_ANYTHING:
            yield from ((leaf.strip()[:_MOST_READ], True) for leaf in leaves(value) if isinstance(leaf, str))
        elif isinstance(value, str) and (failed or len(holder) == 1 or key == "result"):
            yield value.strip()[:_MOST_READ], failed


def _is_the_callers(found: re.Match[str], arguments: dict[str, Any]) -> bool:
    given = [leaf for leaf in leaves(arguments) if isinstance(leaf, str)]
    if any(found[0] in text for text in given):
        return True
    # `foo is not a function` and `name 'foo' is not defined` are a calculator's right answers to "foo(2)".
    subject = re.match(r"([\w$.]+) is not ", found[0])
    if name := next(filter(None, found.groupdict().values()), subject and subject[1]):
        return any(re.search(rf"(?<![\w$]){re.escape(name)}(?![\w$])", text) for text in given)
    return any(
        not _PROGRAMS.isdisjoint(words(key)) and isinstance(value, str) and re.search(r"[(\[=+*]|\bimport ", value)
        for key, value in arguments.items()
    )
