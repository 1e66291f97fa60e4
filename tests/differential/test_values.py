"""The comparer needs no project: two values and a contract are enough."""

import pytest

from mcpflow.differential.contract import Clause, Contract, Matcher
from mcpflow.toolkit import compare_values

pytestmark = pytest.mark.portable


def test_two_values_are_compared_under_a_contract():
    contract = Contract(clauses=(Clause(".roll", Matcher.ANY_OF_TYPE, "observed", "it is random"),))
    found = compare_values({"roll": 3, "n": 1, "a": 0}, {"roll": 5, "n": 2}, contract)
    assert [(one.where, one.kind) for one in found.differences] == [("n", "value"), ("a", "missing key")]
    assert [(one.where, one.basis) for one in found.forgiven] == [("roll", "observed")]


@pytest.mark.parametrize("key", ["preview", "message", "title", "words", "error", "id"])
def test_without_a_clause_no_name_frees_a_value(key):
    assert compare_values({key: "Dear Ada, you owe us 50 euros."}, {key: "Ada, you owe 50 euros."}).differences
    assert compare_values({key: 4}, {key: 400}).differences


def test_a_pairing_that_was_only_tried_forgives_nothing():
    free = Clause("[].at", Matcher.ANY_OF_TYPE, "observed", "")
    contract = Contract(clauses=(free, Clause("", Matcher.ANY_ORDER, "observed", "")))
    found = compare_values([{"at": 1, "n": 1}, {"at": 2, "n": 2}], [{"at": 2, "n": 2}, {"at": 9, "n": 1}], contract)
    assert (found.differences, [one.where for one in found.forgiven]) == ((), ["[0].at", ""])
