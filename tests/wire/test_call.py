import pytest

from mcpflow.cases import Response
from mcpflow.wire.call import Call, why_failed
from mcpflow.wire.schemas import flattened, target_of

pytestmark = pytest.mark.portable

RESOURCE = {"type": "resource", "resource": {"uri": "note://1", "text": "hi"}}


def texts(*items):
    return [{"type": "text", "text": item} for item in items]


@pytest.mark.parametrize(
    ("result", "data", "text"),
    [
        ({"content": texts("1", "2")}, [1, 2], "1\n2"),
        ({"content": texts("a", "b")}, ["a", "b"], "a\nb"),
        ({"content": texts("5"), "structuredContent": {"result": 5}}, 5, "5"),
        ({"content": texts('{"result": 5}'), "structuredContent": {"result": 5}}, {"result": 5}, '{"result": 5}'),
        ({"content": [RESOURCE]}, RESOURCE, "hi"),
        ({"content": []}, None, ""),
    ],
)
def test_stages_and_rules_read_a_result_alike(result, data, text):
    call = Call(tool="any", result=result)
    assert (call.data, call.text) == (Response(call).value, Response(call).text) == (data, text)


def test_an_output_schema_of_an_older_draft_is_understood():
    schema = {"type": "object", "properties": {"pair": {"type": "array", "items": [{"type": "integer"}]}}}
    assert why_failed(Call(tool="any", result={"structuredContent": {"pair": [1]}}), schema) == ""
    assert "does not fit" in why_failed(Call(tool="any", result={"structuredContent": {"pair": ["1"]}}), schema)


def test_a_reference_is_followed_inside_its_schema_and_nowhere_else():
    root = {"definitions": {"a/b": {"type": "integer"}}, "anyOf": [{"type": "null"}, {"$ref": "#/definitions/a~1b"}]}
    assert flattened(root, root)["type"] == "integer"
    assert [target_of(other, root) for other in ("#/definitions/c", "other.json", 3)] == [None] * 3
