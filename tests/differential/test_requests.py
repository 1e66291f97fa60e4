"""Writes and prompts, held against the original's."""

import pytest

from mcpflow.differential.compare import compare
from mcpflow.differential.contract import Clause, Contract, Matcher
from mcpflow.differential.scenario import Observation, Scenario
from mcpflow.wire.requests import Sent
from mcpflow.wire.steps import Step


def problems(expected, actual, arguments=None, clauses=()):
    ours, theirs = (Observation(arguments=arguments or {}, requests=tuple(sent)) for sent in (expected, actual))
    scenario = Scenario(steps=(Step(tool="act"),), expected=(ours,), contract=Contract(clauses=clauses))
    return [one.problem for call in compare(scenario, [theirs]) for one in call.differences]


def write(method, route):
    return Sent(kind="write", method=method, url=f"http://localhost{route}", route=route, content={"headers": {}})


def prompt(text):
    return [Sent(kind="prompt", method="POST", url="", route="/", content={"text": text, "model": "m"}, answer="Done")]


def test_writes_keep_their_order_only_where_it_matters():
    note, edit, deletion = write("POST", "/a/notes"), write("PATCH", "/a"), write("DELETE", "/a")
    told = (Clause("writes", Matcher.IN_SEQUENCE, "docstring", "it says what comes first"),)
    assert problems([note, edit], [edit, note]) == []
    assert problems([note, edit], [edit, note], clauses=told) == [
        "wrote to /a, then /a/notes, expected /a/notes, then /a"
    ]
    assert problems([note, deletion], [deletion, note])


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("Into Dutch, please, from Greek: first line", ""),
        ("From Dutch into Greek.\nfirst line", "belong"),
        ("From Greek into Dutch.\nfirst line\nsecond line", 'also holds "second line"'),
    ],
)
def test_a_prompt_has_each_value_in_its_place_and_no_further_item(text, problem):
    arguments = {"source": "Greek", "target": "Dutch", "lines": ["first line", "second line"]}
    found = problems(prompt("From Greek into Dutch.\nfirst line"), prompt(text), arguments)
    assert [problem in one for one in found] == [True] * bool(problem)
