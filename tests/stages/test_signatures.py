from typing import Any, Literal

import pytest
from pydantic import BaseModel, create_model

from mcpflow.wire.compatibility import breaking_changes


class Point(BaseModel):
    x: int
    y: int = 0


class StrictPoint(BaseModel):
    x: int
    y: int


class Tree(BaseModel):
    children: list["Tree"]


def schema(**parameters):
    fields = {name: kind if isinstance(kind, tuple) else (kind, ...) for name, kind in parameters.items()}
    return create_model("Arguments", **fields).model_json_schema()


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (int, float),
        (int, Any),
        (int, int | None),
        (int, (int, 5)),
        (list, list[int]),
        (Literal["a"], Literal["a", "b"]),
        (Literal["a", "b"], str),
        (Point, dict),
        (StrictPoint, Point),
        (Tree, Tree),
    ],
    ids=str,
)
def test_a_parameter_may_stay_or_widen(old, new):
    assert breaking_changes(schema(p=old), schema(p=new, extra=(int, 0))) == []


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (float, int, "`p` takes integer, but the original accepts number"),
        (int, str, "`p` takes string"),
        (str | None, str, "the original accepts null"),
        ((int, 5), int, "`p` is required, but is optional"),
        (list[int], list[str], "`p[]` takes string"),
        (dict[str, float], dict[str, int], "`p.*` takes integer"),
        (Literal["a", "b"], Literal["a"], "does not take 'b'"),
        (Point, StrictPoint, "`p.y` is required"),
    ],
    ids=str,
)
def test_a_narrower_parameter_is_named(old, new, message):
    (problem,) = breaking_changes(schema(p=old), schema(p=new))
    assert message in problem


def test_a_renamed_parameter_is_named_both_ways():
    assert breaking_changes(schema(a=int), schema(b=int)) == [
        "the parameter `a` is missing",
        "`b` is required, but the original has no such parameter",
    ]
