import json
import subprocess
import sys

import pytest
from support.case_servers import case

from mcpflow.cases.format import dump_cases, parse_cases, read_cases
from mcpflow.errors import ConfigError
from mcpflow.plugins import Plugins

pytestmark = pytest.mark.portable

PLUGINS = Plugins()
FULL = {
    "id": "one",
    "toolName": "word_stats",
    "description": "Counts words",
    "query": "How many?",
    "input": {"text": "a b"},
    "expect": {
        "status": "success",
        "validation_rules": ["contains_key:word_count", {"type": "schema", "value": {}, "message": "m", "weight": 2}],
        "note": "kept",
    },
    "owner": "ada",
}


def parse(data):
    return parse_cases(data, "cases.json", PLUGINS)


@pytest.mark.parametrize("data", [[FULL], {"test_cases": [FULL]}, FULL])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_every_shape_of_file_reads_the_same(tmp_path, data, encoding):
    (tmp_path / "cases.json").write_text(json.dumps(data), encoding=encoding)
    (read,) = read_cases(tmp_path / "cases.json", PLUGINS)
    assert (read.id, read.tool, read.query, read.steps[0].input) == ("one", "word_stats", "How many?", {"text": "a b"})
    assert [(rule.type, rule.value) for rule in read.steps[0].rules] == [("contains_key", "word_count"), ("schema", {})]


def test_unknown_fields_survive_reading_and_writing():
    (written,) = json.loads(dump_cases(parse(FULL)))
    assert written["owner"] == "ada"
    assert written["expect"]["note"] == "kept"
    assert written["expect"]["validation_rules"][1] == FULL["expect"]["validation_rules"][1]
    assert parse(written) == parse(FULL)


def test_both_spellings_of_the_rule_list_count():
    (read,) = parse(
        {"toolName": "t", "expect": {"validationRules": ["contains:a:b"], "validation_rules": ["equals:1"]}}
    )
    assert [(rule.type, rule.value) for rule in read.steps[0].rules] == [("equals", "1"), ("contains", "a:b")]


def test_steps_come_before_the_cases_own_call_and_survive_writing():
    stepped = parse(case("close", {"id": "${first.id}"}, steps=[{"id": "first", "toolName": "open"}]))
    assert [step.tool for step in stepped[0].steps] == ["open", "close"]
    assert parse(json.loads(dump_cases(stepped))) == stepped


def test_a_tool_name_beside_steps_may_be_a_label_alone():
    (read,) = parse({"toolName": "open", "steps": [{"toolName": "open"}, {"toolName": "close"}]})
    assert (read.tool, [step.tool for step in read.steps]) == ("open", ["open", "close"])


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"input": {}}, "toolName: missing"),
        ({"tool_name": "t"}, "tool_name: unknown field. Did you mean 'toolName'?"),
        ({"toolName": "t", "arguments": {}}, "arguments: unknown field. Did you mean 'input'?"),
        ({"toolName": "t", "expected": {}}, "Did you mean 'expect'?"),
        ({"toolName": "t", "validation_rules": []}, "belongs inside `expect`"),
        ({"toolName": "t", "expect": {"validation_rule": ["contains:x"]}}, "expect.validation_rule: unknown field"),
        ({"toolName": "t", "expect": {"equals": 5}}, "expect.equals: would not be checked"),
        ({"toolName": "t", "input": [1]}, "input: must be an object"),
        (case("t", {"x": float("nan")}), "what JSON cannot carry"),
        (case("t", status="fine"), "expect.status: cannot be 'fine'"),
        (
            case("t", {}, "contain:x"),
            r"expect.validation_rules[0]: unknown rule type 'contain'. Did you mean 'contains'",
        ),
        (case("t", {}, "contains:"), "every response holds an empty one"),
        (case("t", {}, {"type": "equals"}), "give the value"),
        (case("t", {}, "matches:("), "not a regular expression"),
        (case("t", {}, "not_length:5..2"), "give a whole number, or a range"),
        (case("t", {}, "notcontains:x"), "Did you mean 'not_contains'"),
        ({"resource": "a://b", "skip": ["why"]}, "skip: must be true, or the reason"),
        ({"steps": [{"resource": "a://b", "input": {"a": 1}}]}, "a resource takes none"),
        (case("t", {}, 7), 'must be "type:value"'),
        (case("t", {}, "schema:{nope"), "not a usable JSON Schema"),
        (case("t", {}, {"type": "schema", "value": {"type": "objekt"}}), "not a usable JSON Schema (at type"),
        (case("t", {}, {"type": "schema", "value": {"$ref": "#/$defs/gone"}}), "is not inside the schema"),
        (case("t", {"x": "${frist.id}"}, steps=[{"id": "first", "toolName": "t"}]), "Did you mean 'first'?"),
        ({"steps": [{"toolName": "t"}, {"input": {}}]}, "steps[1].toolName: missing"),
    ],
)
def test_a_mistake_is_reported_with_file_case_and_field(entry, message):
    with pytest.raises(ConfigError) as refusal:
        parse([case("fine"), {"id": "bad", **entry}])
    assert str(refusal.value).startswith("cases.json: case 'bad': ")
    assert message in str(refusal.value)


def test_all_mistakes_are_reported_at_once():
    with pytest.raises(ConfigError, match=r"case 'a': id: a duplicate of case number 1.*\n.*case number 3: must be"):
        parse([case("t", id="a"), case("t", id="a"), "text"])


def test_a_remote_ref_is_refused():
    with pytest.raises(ConfigError, match="never fetched"):
        parse(
            case(
                "t",
                {},
                {"type": "schema", "value": {"properties": {"default": {"$ref": "https://example.invalid/s.json"}}}},
            )
        )


def test_reading_and_checking_cases_loads_nothing_heavy():
    program = (
        "import sys, mcpflow.cases.checking, mcpflow.cases.format as f, mcpflow.plugins as p\n"
        "f.parse_cases({'toolName': 't', 'expect': {'validation_rules': ['equals:1']}}, '', p.Plugins())\n"
        "print(sorted({'fastmcp', 'mcp', 'jsonschema', 'openai', 'anthropic'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "[]\n"
