"""Read and write `testcases.json`, the format that MCP-TestKit uses."""

import difflib
import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, get_args

from attrs import evolve

from mcpflow.cases.records import Case, CaseStep, Expectation, Tolerance
from mcpflow.cases.references import steps_named
from mcpflow.cases.stray_keys import KEYS, RULE_LISTS, STEP_KEYS, Level, Stray, strays
from mcpflow.errors import ConfigError
from mcpflow.plugins import Plugins
from mcpflow.textfiles import did_you_mean, read_json
from mcpflow.wire.resources import READ

MAX_PROBLEMS_SHOWN = 20

NO_REASON = "no reason given"

_HARMLESS = ("id", "description", "query", "generated", "server", "tolerate", "skip", "xfail", "resource")
# Unknown fields are kept, but a file with one of these is refused. `stray_keys` finds the less certain ones.
_MISTAKEN = {
    "tool": "toolName",
    "arguments": "input",
    "args": "input",
    "parameters": "input",
    "params": "input",
    "expectation": "expect",
    "expectedOutcome": "expect",
    "rules": "validation_rules",
}


class FieldError(ValueError):
    """One field of one case is wrong."""

    def __init__(self, field: str, problem: str) -> None:
        super().__init__(f"{field}: {problem}" if field else problem)


def read_cases(path: Path, plugins: Plugins) -> tuple[Case, ...]:
    """The cases of a file. Every problem is reported at once, each with its case and field."""
    return parse_cases(read_json(path), str(path), plugins)


def parse_cases(data: Any, where: str, plugins: Plugins) -> tuple[Case, ...]:
    entries = data.get("test_cases", [data]) if isinstance(data, dict) else data
    if not isinstance(entries, list):
        raise ConfigError(f'{where}: must hold a list of cases, {{"test_cases": [...]}}, or one case.')
    if isinstance(data, dict) and not data.keys() & {"test_cases", "toolName", "steps", "resource"}:
        for key in data.keys() & {"cases", "tests", "testCases", "testcases"}:
            raise ConfigError(f"{where}: {key}: unknown field. Did you mean 'test_cases'?")
    cases: list[Case] = []
    problems: list[tuple[str, Exception]] = []
    positions: dict[str, int] = {}
    for position, entry in enumerate(entries, 1):
        try:
            case = parse_case(entry, f"case_{position}", plugins)
            if positions.setdefault(case.id, position) != position:
                raise FieldError("id", f"a duplicate of case number {positions[case.id]}. Give each its own id.")
            cases.append(case)
        except FieldError as problem:
            name = entry.get("id") if isinstance(entry, dict) else None
            label = repr(name) if isinstance(name, str | int) and name != "" else f"number {position}"
            problems.append((f"{where}: case {label}: ", problem))
    refuse_if_any(problems)
    return tuple(cases)


def refuse_if_any(problems: Sequence[tuple[str, Exception]]) -> None:
    """Each problem comes with the words that say where it is."""
    if problems:
        shown = [f"{place}{problem}" for place, problem in problems[:MAX_PROBLEMS_SHOWN]]
        more = len(problems) - len(shown)
        raise ConfigError("\n".join(shown) + (f"\n... and {more} more." if more else ""))


def parse_case(entry: Any, default_id: str, plugins: Plugins) -> Case:
    """One case, or FieldError."""
    if not isinstance(entry, dict):
        raise FieldError("", 'must be an object such as {"toolName": "add", "input": {"a": 1, "b": 2}}.')
    try:
        json.dumps(entry, allow_nan=False, ensure_ascii=False).encode()
    except (TypeError, ValueError):
        raise FieldError("", "holds what JSON cannot carry, such as NaN or half a surrogate pair. Remove it.") from None
    extra = _unknown(entry, KEYS["case"], "")
    listed = _typed(entry, "steps", list, "", "a list of steps") or []
    tool = _text(entry, "toolName", "")
    steps = {f"steps[{index}].": _step(item, f"steps[{index}].", plugins) for index, item in enumerate(listed)}
    only_a_label = not tool or any(step.tool == tool for step in steps.values())
    # Beside a call, `resource` is a field of the user's own.
    reads = "resource" in entry and "input" not in entry and only_a_label
    if not steps or reads or "input" in entry or "expect" in entry or not only_a_label:
        own = [key for key in STEP_KEYS[1:] if key in entry and key != ("toolName" if reads else "resource")]
        steps[""] = _step({key: entry[key] for key in own}, "", plugins)
    found = list(_strays(entry, "case", "", plugins))
    if "resource" in entry and not reads:
        extra["resource"] = entry["resource"]
    server = _text(entry, "server", "")
    ordered = tuple(step if step.server else evolve(step, server=server) for step in steps.values())
    case = Case(
        id=_name(entry, "") or default_id,
        tool=tool or next((step.tool for step in reversed(ordered) if not step.is_read), READ),
        steps=ordered,
        description=_text(entry, "description", ""),
        query=_text(entry, "query", ""),
        generated="yes" if entry.get("generated") is True else _text(entry, "generated", ""),
        extra=extra,
        skip=_mark(entry, "skip"),
        xfail=_mark(entry, "xfail"),
        flaws=tuple(one.message for one in found if one.matters),
        notes=tuple(one.message for one in found if not one.matters),
    )
    if len(steps) > 1:
        _check_references(steps, case.query)
    return case


def reason_of(mark: Any) -> str:
    """Of a `skip` or an `xfail`, or "" where it is off."""
    if isinstance(mark, str) and mark.strip().lower() not in ("true", "false"):
        return mark.strip()
    return NO_REASON if str(mark).strip().lower() in ("true", "1") else ""


def _mark(entry: dict[str, Any], key: str) -> str:
    _typed(entry, key, str | int, "", "true, or the reason as text")
    return reason_of(entry.get(key))


def _strays(entry: dict[str, Any], level: Level, at: str, plugins: Plugins) -> Iterator[Stray]:
    """Of a case or a step that has been read, and of all that is in it."""
    types, expect = plugins.offers("rules"), entry.get("expect") or {}
    yield from strays(entry, level, at, types)
    if "://" in str(entry.get("resource")) and entry.get("toolName") and ("input" in entry or not entry.get("steps")):
        yield Stray(f"{at}resource: is not read beside a call. Give it a step of its own.", True)
    yield from strays(expect, "expect", f"{at}expect.", types)
    for key in RULE_LISTS:
        for index, rule in enumerate(expect.get(key) or ()):
            yield from strays(rule, "rule", f"{at}expect.{key}[{index}].", types) if isinstance(rule, dict) else ()
    for index, step in enumerate(entry.get("steps") or () if level == "case" else ()):
        yield from _strays(step, "step", f"steps[{index}].", plugins)


def _step(entry: Any, at: str, plugins: Plugins) -> CaseStep:
    if not isinstance(entry, dict):
        raise FieldError(at.rstrip("."), "must be an object with a toolName.")
    extra = _unknown(entry, STEP_KEYS, at)
    tool = _text(entry, "toolName", at)
    uri = "" if tool else _text(entry, "resource", at).strip()
    if not tool and not uri:
        raise FieldError(f"{at}toolName", "missing. Name the tool to call, or give the URI of a `resource` to read.")
    if uri and entry.get("input"):
        raise FieldError(f"{at}input", "a resource takes none. Write the values into its URI.")
    if tool and "resource" in entry:
        extra["resource"] = entry["resource"]
    expect = _typed(entry, "expect", dict, at, 'an object such as {"status": "success"}') or {}
    inside = f"{at}expect."
    status = _choice(expect, "status", ("success", "error"), inside)
    tolerate = _choice(expect, "tolerate", get_args(Tolerance), inside)
    rules = tuple(
        _rule(item, f"{inside}{key}[{index}]", plugins)
        for key in RULE_LISTS
        for index, item in enumerate(_typed(expect, key, list, inside, "a list of rules") or [])
    )
    for key in expect.keys() & plugins.offers("rules").keys():
        raise FieldError(inside + key, f'would not be checked. Put {{"type": "{key}", ...}} in validation_rules.')
    expects_failure = any(rule.type == "error_type" for rule in rules)
    return CaseStep(
        tool=tool or READ,
        is_read=not tool,
        input={"uri": uri} if uri else _typed(entry, "input", dict, at, "an object of arguments") or {},
        status=status or ("error" if expects_failure else "success"),
        tolerate=tolerate,
        rules=rules,
        id=_name(entry, at),
        server=_text(entry, "server", at),
        extra=extra,
        expect_extra=_unknown(expect, KEYS["expect"], inside),
    )


def _rule(entry: Any, at: str, plugins: Plugins) -> Expectation:
    if isinstance(entry, str):
        kind, colon, text = entry.partition(":")
        rule, has_value = Expectation(kind.strip(), text.strip() if colon else None), bool(colon)
    elif isinstance(entry, dict) and isinstance(entry.get("type"), str):
        extra = {key: value for key, value in entry.items() if key not in KEYS["rule"]}
        path = str(entry["path"]) if type(entry.get("path")) is int else _text(entry, "path", f"{at}.")
        rule = Expectation(entry["type"].strip(), entry.get("value"), _text(entry, "message", f"{at}."), extra, path)
        has_value = "value" in entry
    else:
        raise FieldError(at, 'must be "type:value", or an object with a type and a value.')
    offers = plugins.offers("rules")
    kind = rule.type if rule.type in offers else rule.type.removeprefix("not_")
    if kind not in offers:
        hint = did_you_mean(rule.type, [*offers, *(f"not_{name}" for name in offers if "not" in rule.type.lower())])
        raise FieldError(at, f"unknown rule type {rule.type!r}. {hint}")
    if kind == "equals" and not has_value:
        raise FieldError(at, f"{rule.type}: give the value to compare the response with.")
    if validate := getattr(offers[kind].item, "validate", None):
        try:
            validate(rule.value)
        except Exception as problem:  # a plugin may raise anything
            raise FieldError(at, f"{rule.type}: {str(problem).rstrip('.')}.") from None
    return rule


def _check_references(steps: dict[str, CaseStep], query: str) -> None:
    known: list[str] = []
    for number, (at, step) in enumerate(steps.items(), 1):
        users = {f"{at}input": step.input, f"{at}expect": [rule.value for rule in step.rules]}
        for field, value in (users | {"query": query} if number == len(steps) else users).items():
            for name in steps_named(value):
                if name not in known:
                    hint = f"{did_you_mean(name, known)} For the text itself, write $${{{name}}}."
                    raise FieldError(field, f"no earlier step is named {name!r}. {hint}")
        if step.id in known:
            raise FieldError(f"{at}id", f"{step.id!r} names an earlier step too. Give each its own id.")
        known += filter(None, [step.id, str(number)])


def _unknown(entry: dict[str, Any], known: tuple[str, ...], at: str) -> dict[str, Any]:
    extra = {key: value for key, value in entry.items() if key not in known}
    absent = [key for key in known if key not in entry and key not in _HARMLESS]
    if any(key in entry for key in RULE_LISTS):
        absent = [key for key in absent if key not in RULE_LISTS]
    spellings = {key.lower(): key for key in absent}
    for key in extra:
        if "expect" in known and (key in RULE_LISTS or (key == "status" and extra[key] in ("success", "error"))):
            raise FieldError(at + key, "belongs inside `expect`. Move it there.")
        close = difflib.get_close_matches(key.strip().lower(), spellings, n=1, cutoff=0.82)
        meant = spellings[close[0]] if close else _MISTAKEN.get(key)
        if meant in absent and (meant != "steps" or isinstance(extra[key], list)):
            raise FieldError(at + key, f"unknown field. Did you mean {meant!r}?")
    return extra


def _typed(entry: dict[str, Any], key: str, kind: Any, at: str, wanted: str) -> Any:
    value = entry.get(key)
    if value is not None and not isinstance(value, kind):
        raise FieldError(at + key, f"must be {wanted}.")
    return value


def _text(entry: dict[str, Any], key: str, at: str) -> str:
    return _typed(entry, key, str, at, "text") or ""


def _name(entry: dict[str, Any], at: str) -> str:
    return str(entry["id"]) if type(entry.get("id")) is int else _text(entry, "id", at)


def _choice(entry: dict[str, Any], key: str, choices: tuple[str, ...], at: str) -> Any:
    value = entry.get(key)
    chosen = value.strip().lower() if isinstance(value, str) else value
    if chosen is not None and chosen not in choices:
        raise FieldError(at + key, f"cannot be {value!r}. The choices are: {', '.join(choices)}.")
    return chosen


def dump_cases(cases: Iterable[Case]) -> str:
    return json.dumps([case_to_json(case) for case in cases], indent=2, ensure_ascii=False) + "\n"


def case_to_json(case: Case) -> dict[str, Any]:
    data: dict[str, Any] = {"id": case.id, "toolName": case.tool, "description": case.description, "query": case.query}
    last = case.steps[-1]
    if len(case.steps) == 1 and not last.id and not last.extra and not last.is_read:
        data |= _step_to_json(last)
    else:
        data["steps"] = [_step_to_json(step) for step in case.steps]
    if case.tool == READ and last.is_read:
        del data["toolName"]
    marks = {key: why == NO_REASON or why for key, why in _present(skip=case.skip, xfail=case.xfail).items()}
    return data | _present(generated=case.generated) | marks | case.extra


def _step_to_json(step: CaseStep) -> dict[str, Any]:
    rules = [
        {"type": rule.type, "value": rule.value, **_present(path=rule.path, message=rule.message), **rule.extra}
        for rule in step.rules
    ]
    expect = {"status": step.status, **_present(tolerate=step.tolerate), "validation_rules": rules, **step.expect_extra}
    names = {**_present(id=step.id), "toolName": step.tool, **_present(server=step.server), "input": step.input}
    if step.is_read:
        names = {**_present(id=step.id), "resource": step.input["uri"], **_present(server=step.server)}
    return {**names, "expect": expect, **step.extra}


def _present(**fields: str | None) -> dict[str, str]:
    return {key: value for key, value in fields.items() if value}
