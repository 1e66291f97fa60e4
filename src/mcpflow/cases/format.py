"""Read and write `testcases.json`, the format that MCP-TestKit uses."""

import difflib
import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, get_args

from attrs import evolve

from mcpflow.cases.records import Case, CaseStep, Expectation, Tolerance
from mcpflow.cases.references import steps_named
from mcpflow.errors import ConfigError
from mcpflow.plugins import Plugins
from mcpflow.textfiles import did_you_mean, read_json

MAX_PROBLEMS_SHOWN = 20

_RULE_LISTS = ("validation_rules", "validationRules")
_EXPECT_KEYS = ("status", "tolerate", *_RULE_LISTS)
_STEP_KEYS = ("id", "toolName", "server", "input", "expect")
_CASE_KEYS = (*_STEP_KEYS, "description", "query", "steps", "generated")
_HARMLESS = ("id", "description", "query", "generated", "server", "tolerate")
# Unknown fields are kept, but these would leave a case checking less than its author meant.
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
    extra = _unknown(entry, _CASE_KEYS, "")
    listed = _typed(entry, "steps", list, "", "a list of steps") or []
    tool = _text(entry, "toolName", "")
    steps = {f"steps[{index}].": _step(item, f"steps[{index}].", plugins) for index, item in enumerate(listed)}
    only_a_label = not tool or any(step.tool == tool for step in steps.values())
    if not steps or "input" in entry or "expect" in entry or not only_a_label:
        steps[""] = _step({key: entry[key] for key in _STEP_KEYS[1:] if key in entry}, "", plugins)
    server = _text(entry, "server", "")
    ordered = tuple(step if step.server else evolve(step, server=server) for step in steps.values())
    case = Case(
        id=_name(entry, "") or default_id,
        tool=tool or ordered[-1].tool,
        steps=ordered,
        description=_text(entry, "description", ""),
        query=_text(entry, "query", ""),
        generated="yes" if entry.get("generated") is True else _text(entry, "generated", ""),
        extra=extra,
    )
    if len(steps) > 1:
        _check_references(steps, case.query)
    return case


def _step(entry: Any, at: str, plugins: Plugins) -> CaseStep:
    if not isinstance(entry, dict):
        raise FieldError(at.rstrip("."), "must be an object with a toolName.")
    extra = _unknown(entry, _STEP_KEYS, at)
    if not (tool := _text(entry, "toolName", at)):
        raise FieldError(f"{at}toolName", "missing. Name the tool to call.")
    expect = _typed(entry, "expect", dict, at, 'an object such as {"status": "success"}') or {}
    inside = f"{at}expect."
    status = _choice(expect, "status", ("success", "error"), inside)
    tolerate = _choice(expect, "tolerate", get_args(Tolerance), inside)
    rules = tuple(
        _rule(item, f"{inside}{key}[{index}]", plugins)
        for key in _RULE_LISTS
        for index, item in enumerate(_typed(expect, key, list, inside, "a list of rules") or [])
    )
    for key in expect.keys() & plugins.offers("rules").keys():
        raise FieldError(inside + key, f'would not be checked. Put {{"type": "{key}", ...}} in validation_rules.')
    expects_failure = any(rule.type == "error_type" for rule in rules)
    return CaseStep(
        tool=tool,
        input=_typed(entry, "input", dict, at, "an object of arguments") or {},
        status=status or ("error" if expects_failure else "success"),
        tolerate=tolerate,
        rules=rules,
        id=_name(entry, at),
        server=_text(entry, "server", at),
        extra=extra,
        expect_extra=_unknown(expect, _EXPECT_KEYS, inside),
    )


def _rule(entry: Any, at: str, plugins: Plugins) -> Expectation:
    if isinstance(entry, str):
        kind, colon, text = entry.partition(":")
        rule, has_value = Expectation(kind.strip(), text.strip() if colon else None), bool(colon)
    elif isinstance(entry, dict) and isinstance(entry.get("type"), str):
        extra = {key: value for key, value in entry.items() if key not in ("type", "value", "message")}
        rule = Expectation(entry["type"].strip(), entry.get("value"), _text(entry, "message", f"{at}."), extra)
        has_value = "value" in entry
    else:
        raise FieldError(at, 'must be "type:value", or an object with a type and a value.')
    offers = plugins.offers("rules")
    if rule.type not in offers:
        raise FieldError(at, f"unknown rule type {rule.type!r}. {did_you_mean(rule.type, offers)}")
    if rule.type == "equals" and not has_value:
        raise FieldError(at, "equals: give the value that the response must equal.")
    if validate := getattr(offers[rule.type].item, "validate", None):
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
    if any(key in entry for key in _RULE_LISTS):
        absent = [key for key in absent if key not in _RULE_LISTS]
    spellings = {key.lower(): key for key in absent}
    for key in extra:
        if "expect" in known and (key in _RULE_LISTS or (key == "status" and extra[key] in ("success", "error"))):
            raise FieldError(at + key, "belongs inside `expect`. Move it there.")
        close = difflib.get_close_matches(key.strip().lower(), spellings, n=1, cutoff=0.82)
        meant = spellings[close[0]] if close else _MISTAKEN.get(key)
        if meant in absent and (meant != "steps" or isinstance(extra[key], list)):
            raise FieldError(at + key, f"unknown field. Did you mean {meant!r}?")
    return extra


def _typed(entry: dict[str, Any], key: str, kind: type, at: str, wanted: str) -> Any:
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
    if len(case.steps) == 1 and not last.id and not last.extra:
        data |= _step_to_json(last)
    else:
        data["steps"] = [_step_to_json(step) for step in case.steps]
    return data | _present(generated=case.generated) | case.extra


def _step_to_json(step: CaseStep) -> dict[str, Any]:
    rules = [
        {"type": rule.type, "value": rule.value, **_present(message=rule.message), **rule.extra} for rule in step.rules
    ]
    expect = {"status": step.status, **_present(tolerate=step.tolerate), "validation_rules": rules, **step.expect_extra}
    names = {**_present(id=step.id), "toolName": step.tool, **_present(server=step.server)}
    return {**names, "input": step.input, "expect": expect, **step.extra}


def _present(**fields: str | None) -> dict[str, str]:
    return {key: value for key, value in fields.items() if value}
