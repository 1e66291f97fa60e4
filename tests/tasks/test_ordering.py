"""An order is played, and any that gives the workflow's results passes."""

import json

import pytest
from support.cloakroom import ids_in
from support.projects import write_project

from mcpflow import Evaluator, NotApplicableError
from mcpflow.tasks.ordering.answers import json_in

STEPS = {
    "ada": 'leave {"owner": "Ada"}',
    "count": "count",
    "fee": 'fee {"hours": 1}',
    "tip": 'fee {"hours": 1, "tip"',
    "recall": "recall",
    "bo": 'leave {"owner": "Bo"}',
    "collect": "collect",
    "note": "note",
}
RECORDED = "ada count fee tip recall bo collect note"


@pytest.fixture(scope="module")
def evaluator(cloakroom):
    with Evaluator(cloakroom, tasks="workflow_ordering") as evaluator:
        yield evaluator


@pytest.fixture(scope="module")
def prompt(evaluator):
    return evaluator.dry_run().prompts[0].text


@pytest.fixture(scope="module")
def judge(evaluator, prompt):
    ids = dict(zip(STEPS, ids_in(prompt, *STEPS.values()), strict=True))

    def judge(order, edges=""):
        answer = {
            "order": [ids.get(name, name) for name in order.split()],
            "edges": [[ids.get(end, end) for end in edge.split(">")] for edge in edges.split()],
        }
        return evaluator.validate("order", f"Here it is:\n```json\n{json.dumps(answer)}\n```")

    return judge


@pytest.mark.parametrize(
    "order",
    [
        RECORDED,
        "note tip recall ada count collect bo fee",  # the 1 that `tip` sends is the runner's own
        "bo count ada collect fee tip recall note",
    ],
)
def test_valid_orders_pass(judge, order):
    assert judge(order).passed


@pytest.mark.parametrize(
    ("order", "why"),
    [
        ("collect ada count fee tip recall bo note", "takes ticket from a result"),
        ("ada fee count tip recall bo collect note", "takes hours from a result"),
        ("ada bo count fee tip recall collect note", "count(): the result is 2, expected 1"),
    ],
)
def test_wrong_orders_fail(judge, order, why):
    result = judge(order)
    assert (result.kind, result.underspecified) == ("wrong order", False)
    assert why in result.stages["order"].message


def test_the_order_as_given_fails_and_the_original_passes(evaluator):
    given = evaluator.validate("order", json.dumps([f"s{number}" for number in range(1, 9)]))
    assert given.kind == "wrong order"
    original = evaluator.validate("order", given.original)
    assert original.passed
    assert original.stages["order"].details["measures"] == {"edge_precision": 1, "edge_recall": 1}


def test_edges_are_measured_and_do_not_decide(judge):
    def measures(edges):
        result = judge(RECORDED, edges)
        assert result.passed
        return tuple(result.stages["order"].details["measures"].values())

    assert measures("ada>count count>fee count>bo count>collect") == (1, 1)
    assert measures("ada>count ada>fee note>tip") == pytest.approx((2 / 3, 1 / 4))
    assert measures("") == (0, 0)


@pytest.mark.parametrize(
    ("order", "edges", "why"),
    [
        (RECORDED, "ada>count count>fee fee>ada", "the edges have a cycle"),
        (RECORDED, "ada>ada", "the edges have a cycle"),
        (RECORDED.removesuffix(" note"), "", "the order lacks s"),
        (f"{RECORDED} note", "", "more than once"),
        (f"{RECORDED} s9", "", 'there is no step "s9"'),
        (RECORDED, "ada>x", 'there is no step "x"'),
        (RECORDED, "ada>fee>note", "is no pair of ids"),
    ],
)
def test_a_malformed_order_fails(judge, order, edges, why):
    result = judge(order, edges)
    assert result.status == "failed"
    assert why in result.stages["format"].message


@pytest.mark.parametrize("reply", ["", "No idea.", '{"order": 3}', '{"order": [["s1"]]}', "[" * 50_000, "\0\ud800"])
def test_no_reply_is_an_error(evaluator, reply):
    assert evaluator.validate("order", reply).status == "failed"


def test_the_final_answer_is_taken():
    reply = (
        '<think>{"order": ["s1"]}</think>Not {"order": ["s2"]}, but {"order": ["s3"], "edges": []}, as ["s3"] shows.'
    )
    assert json_in(reply) == '{"order": ["s3"], "edges": []}'


def test_the_prompt_is_the_same_in_another_run_and_has_no_links(cloakroom, prompt, warm):
    assert Evaluator(cloakroom, tasks="workflow_ordering").dry_run().prompts[0].text == prompt
    assert 'collect {"ticket": "<id ' in prompt
    assert prompt.count("takes from the results") == 2


SERVER = """
from pathlib import Path
from fastmcp import FastMCP
mcp = FastMCP("s")

@mcp.tool
def save(name: str, text: str) -> bool:
    return bool(Path(name + ".txt").write_text(text))

mcp.run(show_banner=False)
"""


def test_a_workflow_whose_order_does_not_matter_is_not_offered(tmp_path, warm):
    root = write_project(tmp_path / "p", SERVER, [("save", {"name": name, "text": "x"}) for name in "ab"])
    with pytest.raises(NotApplicableError, match="the same results in every order"):
        Evaluator(root, tasks="workflow_ordering").dry_run()


def test_an_order_that_only_the_files_show_to_be_wrong_fails(tmp_path, warm):
    root = write_project(tmp_path / "p", SERVER, [("save", {"name": "a", "text": text}) for text in ("old", "new")])
    with Evaluator(root, tasks="workflow_ordering") as evaluator:
        assert 'a.txt: "new"' in evaluator.dry_run().prompts[0].text
        assert "at the end" in evaluator.validate("order", '["s1", "s2"]').stages["order"].message
        assert evaluator.validate("order", '["s2", "s1"]').passed


@pytest.mark.parametrize("task", ["workflow_ordering", "workflow_extension"])
def test_no_answer_is_played_with_the_network_open(tmp_path, task, warm):
    root = write_project(tmp_path / "p", SERVER, [("save", {"name": "a", "text": "x"})])
    with pytest.raises(NotApplicableError, match="could make real writes"):
        Evaluator(root, tasks=task, sandbox={"network": True}).dry_run()
