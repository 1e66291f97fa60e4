"""Answers to requests that were never recorded keep to what the recorded ones show."""

import json

import pytest

from mcpflow.recordings.messages import Exchange, Recording, Request, Response, ToolCall
from mcpflow.recordings.replaying import Replay
from mcpflow.recordings.routes import Routes

BOLT = {"sku": "B-1", "stock": 120, "tags": ["metal"], "shelf": "top"}
GLUE = {"sku": "G-2", "stock": 5, "tags": ["wet"], "shelf": "low"}


def request(method, path, body=None):
    content = {"headers": {"content-type": "application/json"}, "body": json.dumps(body).encode()} if body else {}
    return Request(method=method, url=f"http://localhost:1{path}", **content)


@pytest.fixture
def ask():
    recorded = [
        (0, request("GET", "/items"), {"count": 2, "items": [BOLT, GLUE]}),
        (1, request("GET", "/items?tag=metal"), {"count": 1, "items": [BOLT]}),
        (2, request("GET", "/items/B-1"), BOLT),
        (2, request("POST", "/items/B-1/moves", {"by": -30}), {"by": -30, "balance": 90}),
        (3, request("PATCH", "/items/B-1", {"shelf": "mid"}), BOLT | {"shelf": "mid"}),
    ]
    calls = [("list", {}), ("list", {"tag": "metal"}), ("move", {"sku": "B-1", "by": -30}), ("edit", {"sku": "B-1"})]
    recording = Recording(
        clock=0,
        variables={},
        calls=tuple(ToolCall(*call) for call in calls),
        exchanges=tuple(Exchange(call=n, request=one, response=Response.of(200, value)) for n, one, value in recorded),
    )
    replay = Replay(Routes(recording), varies_answers=True)
    replay.begin("move", {"sku": "G-2", "by": 7})
    return lambda *parts: replay.answer(request(*parts)).value


def test_a_parameter_that_was_seen_to_filter_filters(ask):
    assert ask("GET", "/items?tag=wet") == {"count": 1, "items": [GLUE]}
    assert ask("GET", "/items?tag=dry") == {"count": 0, "items": []}


def test_a_sum_holds_in_the_answer_and_in_a_later_read(ask):
    assert ask("GET", "/items/G-2") == GLUE
    assert ask("POST", "/items/G-2/moves", {"by": 7}) == {"by": 7, "balance": 12}
    assert ask("GET", "/items/G-2") == GLUE | {"stock": 12}


@pytest.mark.parametrize("edit", [{"shelf": None}, {"tags": ["wet", "new"]}])
def test_an_edit_shows_in_its_answer_and_in_a_later_read(ask, edit):
    assert ask("PATCH", "/items/G-2", edit) == ask("GET", "/items/G-2") == GLUE | edit
