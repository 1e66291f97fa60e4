import asyncio
import json
import types

import pytest
from support.case_servers import case

import mcpflow
from mcpflow.cases.checking import run_case
from mcpflow.cases.format import parse_cases
from mcpflow.plugins import Plugins
from mcpflow.wire.call import Call

pytestmark = pytest.mark.portable

PLUGINS = Plugins()
TRACEBACK = """Traceback (most recent call last):
  File "s.py", line 1, in f
KeyError: 'a'

During handling of the above exception, another exception occurred:

Traceback (most recent call last):
  File "s.py", line 3, in f
    raise errors.OutOfStock("no tea")
errors.OutOfStock: no tea
INFO: done
"""
RICH = """[10:00] ERROR Error calling tool 'f'
        ╭──── Traceback (most recent call last) ────╮
        │ raise TypeError()                         │
        ╰───────────────────────────────────────────╯
        ZeroDivisionError: division by zero
"""
WRAPPED = """[10:00] ERROR Error calling tool 'f'    tool_manager.py:253
              Traceback (most recent call
              last):
                File
              "/srv/s.py", line 31, in f
                  return a / b
              NAME
              division by zero
"""


def says(*texts, **more):
    return {"content": [{"type": "text", "text": text} for text in texts], **more}


def wrapped(value):
    return says(value if isinstance(value, str) else json.dumps(value), structuredContent={"result": value})


def verdict(entry, result, stderr="", plugins=PLUGINS):
    async def call(tool, arguments):
        return Call(tool=tool, arguments=arguments, result=result, stderr=stderr)

    return asyncio.run(run_case(parse_cases(entry, "", plugins)[0], call, plugins))


def rule(kind, value):
    return {"type": kind, "value": value}


@pytest.mark.parametrize(
    ("written", "result", "holds"),
    [
        ("contains:ell", says("hello"), True),
        ("contains:Hell", says("hello"), False),
        ("contains:Zoë", says('{"name": "Zo\\u00eb"}'), True),
        (rule("contains", {"a": 1}), says('[{"a":1}]'), True),
        ("contains:deep", {"content": [{"type": "resource", "resource": {"text": "deep"}}]}, True),
        ("contains:tea", {"content": [], "structuredContent": {"item": "tea"}}, True),
        ("equals:5", wrapped(5), True),
        ("equals:5", wrapped(5.0), True),
        ("equals:5", wrapped(55), False),
        ("equals:hello", wrapped("hello"), True),
        ('equals:{"b": 2, "a": 1}', says('{"a":1,"b":2}'), True),
        (rule("equals", {"a": 1}), says('{"a":1,"b":2}'), False),
        (rule("equals", 0.3), wrapped(0.1 + 0.2), True),
        (rule("equals", 2**53 + 1), wrapped(2**53), False),
        (rule("equals", 2**53 + 1), wrapped(float(2**53)), False),
        (rule("equals", True), wrapped(1), False),
        (rule("equals", [1]), wrapped([True]), False),
        (rule("equals", []), says(structuredContent={"result": []}), True),
        (rule("equals", None), says(structuredContent={"result": None}), True),
        (rule("equals", None), says("0"), False),
        (rule("equals", [{"a": 1}, {"a": 2}]), says('{"a": 1}', '{"a": 2}'), True),
        ("equals:hello", says("hello", structuredContent={"content": "hello"}), True),
        ('schema:{"type": "integer"}', wrapped(5), True),
        (rule("schema", {"type": "integer"}), wrapped("5"), False),
        (rule("schema", {"type": "string"}), says('{"a":1}', structuredContent={"a": 1}), False),
        (rule("schema", {"required": ["b"]}), wrapped('{"a": 1}'), False),
        (rule("schema", {"type": "object", "required": ["b"]}), wrapped('{"a": 1}'), False),
        (rule("schema", {"$ref": "#/$defs/n", "$defs": {"n": {"minimum": 6}}}), wrapped(5), False),
        (rule("schema", {"type": "string"}), wrapped('{"a": 1}'), True),
        (rule("schema", {"required": ["b"]}), says("one", structuredContent={"a": 1}), False),
        ("contains_key:a.0.b", says('{"a": [{"b": null}]}'), True),
        ("contains_key:a.1", says('{"a": [0]}'), False),
        ("contains_key:a.txt.size", says('{"a.txt": {"size": 0}}'), True),
        ("contains_key:a", wrapped('{"a": 1}'), True),
        ("contains_key:a", says("a"), False),
        ("contains_key:result", wrapped(5), False),
        ("contains_key:result", says('{"result":5}', structuredContent={"result": 5}), True),
    ],
)
def test_rules(written, result, holds):
    assert verdict(case("t", {}, written), result).status == ("passed" if holds else "failed")


@pytest.mark.parametrize(
    ("wanted", "text", "stderr", "status"),
    [
        ("ValueError", "ValueError: bad", "", "passed"),
        ("ValueError", "TypeError: bad", "", "failed"),
        ("NotFound", '{"error": {"type": "NotFound"}}', "", "passed"),
        ("OutOfStock", "no tea", TRACEBACK, "passed"),
        ("KeyError", "no tea", TRACEBACK, "failed"),
        ("ValueError", "not a ValueError", RICH, "failed"),
        ("ArithmeticError", "", RICH, "passed"),
        ("ZeroDivisionError", "", WRAPPED.replace("NAME", "ZeroDivisionError: float"), "passed"),
        ("ZoneNotFoundError", "", WRAPPED.replace("NAME", "zoneinfo.ZoneNotFou"), "error"),
        ("RangeError", "bad", "RangeError: bad\n    at f (s.js:1:1)\n", "passed"),
        ("ValueError", "Error calling tool 't': bad", "", "error"),
        ("EchoError", "no item called EchoError", "", "error"),
    ],
)
def test_error_type_needs_evidence(wanted, text, stderr, status):
    entry = case("t", {"item": "EchoError"}, f"error_type:{wanted}", status="error")
    assert verdict(entry, says(text, isError=True), stderr).status == status


@pytest.mark.parametrize(
    ("result", "is_error"),
    [(says("ok", isError=True), True), (says("0 errors"), False), (says(structuredContent={"result": []}), False)],
)
def test_only_the_error_flag_decides_the_status(result, is_error):
    assert verdict(case("t", status="error"), result).passed == is_error
    assert verdict(case("t"), result).passed != is_error


def test_error_type_implies_an_error_and_never_holds_for_a_success():
    assert verdict(
        {"toolName": "t", "expect": {"validation_rules": ["error_type:KeyError"]}}, says("KeyError", isError=True)
    ).passed
    assert verdict(case("t", {}, "error_type:KeyError"), says("KeyError")).status == "failed"


def test_no_answer_is_not_the_error_that_a_case_expects():
    assert verdict(case("t", status="error"), None).status == "failed"


def test_a_failure_gives_the_users_message_with_expected_and_actual():
    result = verdict(case("t", {}, {"type": "equals", "value": 5, "message": "two and three"}), wrapped(6))
    assert (result.expected, result.actual) == (5, 6)
    assert result.message.startswith("two and three")


def test_an_llm_rule_without_a_model_is_an_error_and_hides_no_failure():
    assert verdict(case("t", {}, "llm:is polite"), says("hi")).status == "error"
    assert verdict(case("t", {}, "llm:is polite", "equals:bye"), says("hi")).status == "failed"


@pytest.mark.parametrize(
    ("tolerate", "text", "passes"),
    [
        ("refusal", "Insufficient funds", True),
        ("refusal", "余额不足", True),
        ("refusal", "boom", False),
        ("refusal", "Something went wrong.", False),
        ("handled", "boom", True),
        ("handled", "Cannot read properties of undefined (reading 'x')", False),
        ("any", "unsupported operand type(s) for +: 'int' and 'str'", True),
        ("any", "Error calling tool 't': name 'x' is not defined", False),
    ],
)
def test_a_guessed_input_may_be_refused_but_may_not_break_the_tool(tolerate, text, passes):
    entry = {"toolName": "t", "input": {"amount": 3}, "expect": {"tolerate": tolerate}}
    assert verdict(entry, says(text, isError=True)).passed == passes


def plugin_with(check):
    plugin = types.ModuleType("mine")
    plugin.mcpflow_rules = mcpflow.hookimpl(lambda: [types.SimpleNamespace(name="mine", check=check)])
    return Plugins([plugin])


def test_a_plugin_rule_sees_the_response_and_the_cases_own_fields():
    async def check(response, value):
        return len(response.text) <= response.fields[value]

    entry = case("t", {}, "mine:longest", longest=3)
    assert verdict(entry, says("abc"), plugins=plugin_with(check)).passed
    assert verdict(entry, says("abcd"), plugins=plugin_with(check)).status == "failed"


@pytest.mark.parametrize("check", [lambda response, value: 1 / 0, lambda response, value: "yes"])
def test_a_faulty_plugin_rule_is_an_error_that_names_the_plugin(check):
    result = verdict(case("t", {}, "mine"), says("x"), plugins=plugin_with(check))
    assert result.status == "error"
    assert "plugin 'mine'" in result.message


def test_a_later_step_uses_an_earlier_result():
    arguments = {"whole": "${first.n}", "inside": "no. ${1.n}", "literal": "$${first.n}"}
    entry = case("t", arguments, rule("equals", "${first}"), steps=[{"id": "first", "toolName": "t"}])
    result = verdict(entry, says('{"n": 7}'))
    assert result.passed
    assert result.steps[1].input == {"whole": 7, "inside": "no. 7", "literal": "${first.n}"}


def test_steps_end_at_a_result_that_lacks_the_value():
    result = verdict(case("t", {"n": "${1.id}"}, steps=[{"toolName": "open"}]), says('{"n": 7}'))
    assert (result.status, len(result.steps), result.actual) == ("failed", 1, {"n": 7})
    assert result.message == "step 2 (t): the earlier result has nothing at ${1.id}"


def at(path, kind, value):
    return rule(kind, value) | {"path": path}


ORDER = says('{"id": 5, "code": "5", "buyer": "Zo\\u00eb", "lines": [{"sku": "TEA"}, {"sku": "JAM"}], "note": null}')


@pytest.mark.parametrize(
    ("written", "result", "status"),
    [
        ("not_contains:error", says("fine"), "passed"),
        ("not_contains:fin", says("fine"), "failed"),
        ("not_equals:5", wrapped(5), "failed"),
        ("not_contains_key:secret", ORDER, "passed"),
        ("not_llm:is rude", says("fine"), "error"),
        (r"matches:^T-\d{3}$", wrapped("T-123"), "passed"),
        (r"matches:^T-\d{3}$", wrapped("T-1234"), "failed"),
        (r"matches:Zo\p{Ll}", ORDER, "passed"),
        ("not_matches:(?i)FINE", says("fine"), "failed"),
        ("length:2", wrapped([1, 2]), "passed"),
        ("length:0", says(structuredContent={"result": []}), "passed"),
        ("length:1..", says("[]"), "failed"),
        ("length:..3", says("four"), "failed"),
        ("length:5", says("12345"), "passed"),
        ("length:1", wrapped(5), "failed"),
        (at("lines", "length", {"min": 1, "max": 2}), ORDER, "passed"),
        (at("lines.0.sku", "equals", "TEA"), ORDER, "passed"),
        (at("$.lines[-1].sku", "matches", "^JAM$"), ORDER, "passed"),
        (at("lines.0", "contains", "JAM"), ORDER, "failed"),
        (at("id", "equals", 5), ORDER, "passed"),
        (at("code", "equals", 5), ORDER, "failed"),
        (at("id", "equals", "5"), ORDER, "failed"),
        (at("note", "equals", None), ORDER, "passed"),
        (at("absent", "equals", None), ORDER, "failed"),
        (at("absent", "not_equals", 1), ORDER, "failed"),
    ],
)
def test_negation_patterns_lengths_and_paths(written, result, status):
    assert verdict(case("t", {}, written), result).status == status
