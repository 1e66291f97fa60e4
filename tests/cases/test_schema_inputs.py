import re

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mcpflow.cases.from_schema import cases_from_schema
from mcpflow.cases.records import ListedTool
from mcpflow.inputs.from_schema import inputs_for
from mcpflow.inputs.patterns import matching


def taking(required=None, **properties):
    return {"type": "object", "properties": properties, "required": list(properties if required is None else required)}


def arguments(schema, *kinds, **options):
    return [made.arguments for made in inputs_for(schema, **options) if made.kind in kinds]


@pytest.mark.portable
@pytest.mark.parametrize("default", [10, None])
def test_an_optional_integer_is_left_out_or_an_integer_never_null(default):
    schema = taking(["q"], q={"type": "string"}, limit={"type": "integer", "default": default})
    limits = [one.get("limit", "absent") for one in arguments(schema, "valid", "boundary", "invalid")]
    assert {type(limit) for limit in limits} == {str, int}
    assert {limit for limit in limits if isinstance(limit, str)} == {"absent"}


def test_bounds_are_tried_from_both_sides():
    schema = taking(n={"type": "integer", "exclusiveMinimum": 10, "maximum": 20})
    assert arguments(schema, "boundary") == [{"n": 11}, {"n": 20}]
    assert [one for one in arguments(schema, "invalid") if type(one.get("n")) is int] == [{"n": 10}, {"n": 21}]


def test_no_invalid_input_is_one_that_a_lenient_server_coerces():
    schema = taking(n={"type": "integer"}, on={"type": "boolean"}) | {"additionalProperties": False}
    for one in arguments(schema, "invalid"):
        assert len(one) == 1 or any(isinstance(value, dict) for value in one.values())


def test_a_value_that_the_user_gave_is_never_varied_into_another_valid_one():
    schema = taking(["name"], name={"type": "string"}, place={"type": "string"})
    assert {one["place"] for one in arguments(schema, "valid", "boundary", known={"place": "scratch"})} == {"scratch"}


def test_nothing_made_up_points_at_the_current_folder_or_a_real_host():
    described = {"type": "string", "description": "A place, e.g. 'etc/hosts'"}
    schema = taking(repoPath=described, url={"type": "string"})
    assert arguments(schema, "valid", "boundary") == [{"repoPath": "example", "url": "https://example.invalid/page"}]


def test_an_example_in_a_description_is_used():
    schema = taking(zone={"type": "string", "description": "An IANA name (e.g., 'Europe/Oslo')"})
    assert arguments(schema, "valid") == [{"zone": "Europe/Oslo"}]


def test_an_older_draft_is_read_as_one():
    pair = {
        "type": "array",
        "items": [{"type": "boolean"}, {"type": "integer", "minimum": 7, "exclusiveMinimum": True}],
    }
    assert arguments(taking(pair=pair), "valid") == [{"pair": [False, 8]}, {"pair": [True, 8]}]


def test_a_recursive_schema_ends():
    node = taking(name={"type": "string"}, children={"type": "array", "items": {"$ref": "#/$defs/node"}})
    (valid,) = arguments(taking(tree={"$ref": "#/$defs/node"}) | {"$defs": {"node": node}}, "valid")
    assert valid["tree"]["children"]


@pytest.mark.portable
@pytest.mark.parametrize(
    "pattern", [r"^[A-Z]{3}-\d{2,4}$", r"^(red|green)\.[^a-z\s]+$", r"^#[0-9a-f]{6}$", r"^\w+@\S+$"]
)
def test_a_pattern_gets_a_match(pattern):
    assert re.search(pattern, matching(pattern))


def test_an_unusable_schema_gives_a_note_and_no_cases():
    tool = ListedTool(name="t", input_schema=taking(x={"$ref": "https://example.invalid/x.json"}))
    cases, (note,) = cases_from_schema(tool)
    assert cases == []
    assert "never fetched" in note


def test_a_small_count_still_covers_each_kind():
    cases, _ = cases_from_schema(ListedTool(name="t", input_schema=taking(n={"type": "integer"})), count=3)
    assert [case.description.split()[0] for case in cases] == ["Valid", "Boundary", "Invalid"]


def bounded(kind, least, most):
    spans = st.tuples(st.integers(0, 40), st.integers(0, 40))
    return spans.map(lambda span: {"type": kind, least: span[0], most: sum(span)})


leaf = st.one_of(
    bounded("integer", "minimum", "maximum"),
    bounded("number", "minimum", "maximum"),
    bounded("string", "minLength", "maxLength"),
    st.sampled_from([{"type": "boolean"}, {}, True, {"enum": ["a", 1]}, {"type": ["null", "number"], "multipleOf": 5}]),
)
part = st.recursive(
    leaf,
    lambda inner: st.one_of(
        inner.map(lambda items: {"type": "array", "items": items, "minItems": 1}),
        inner.map(lambda choice: {"anyOf": [{"type": "null"}, choice]}),
        inner.map(lambda value: taking(inner=value)),
    ),
    max_leaves=3,
)


@given(st.dictionaries(st.sampled_from(["a", "text", "user_id", "path"]), part, max_size=3), st.integers(0, 9))
def test_inputs_are_what_they_claim_to_be(properties, seed):
    schema = taking(**properties)
    made = inputs_for(schema, seed=seed)
    assert made[0].kind == "valid"
    assert made == inputs_for(schema, seed=seed)
    for one in made:
        assert jsonschema.Draft202012Validator(schema).is_valid(one.arguments) == (one.kind != "invalid")


def valid(schema):
    made, _ = cases_from_schema(ListedTool(name="t", input_schema=schema))
    return [case.steps[0].input for case in made if case.steps[0].status == "success"]


def shape(kind):
    return taking(kind={"const": kind}, **{f"{kind}_size": {"type": "number"}})


KINDS = [f"k{number}" for number in range(14)]


@pytest.mark.parametrize("union", ["oneOf", "anyOf"])
def test_every_variant_of_a_union_gets_a_case_wherever_the_union_is(union):
    choice = {union: [{"$ref": f"#/$defs/{kind}"} for kind in KINDS]}
    defined = {"$defs": {kind: shape(kind) for kind in KINDS}}
    at_root = valid(taking(kind={"type": "string"}) | choice | defined)
    listed = valid(taking([], job=taking([], shapes={"type": "array", "items": choice})) | defined)
    assert {one["kind"] for one in at_root} == set(KINDS)
    assert {item["kind"] for one in listed for item in one.get("job", {}).get("shapes", ())} == set(KINDS)


def test_each_type_of_a_parameter_is_tried():
    assert {type(one["x"]) for one in valid(taking(x={"type": ["integer", "string", "null"], "default": 5}))} == {
        int,
        str,
        type(None),
    }


def test_nested_options_are_filled_but_a_given_value_stays():
    options = taking([], sort=taking([], order={"enum": ["up", "down"]}), folder={"type": ["string", "integer"]})
    made = [one.get("options", {}) for one in arguments(taking([], options=options), "valid", known={"folder": "mine"})]
    assert {one.get("sort", {}).get("order") for one in made} == {None, "up", "down"}
    assert {one.get("folder") for one in made} == {None, "mine"}


def test_a_pattern_with_a_unicode_class_gets_a_match():
    assert arguments(taking(name={"type": "string", "pattern": r"^\p{Lu}\p{Ll}+$"}), "valid") == [{"name": "Aaaa"}]
