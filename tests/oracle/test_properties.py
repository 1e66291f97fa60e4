"""No verdict turns on the name of a key, and nothing that the original always gives may be changed."""

import copy
import json

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from support.originals import builder_for, compared, observed

from mcpflow.portable.values import leaves, replaced

pytestmark = pytest.mark.portable

SERVER = '''
JOBS = {"deploy": "failed", "nails": "in stock"}


def look(name, count):
    """Describe the job."""
    if not count:
        return {"no": f"There is nothing called {name} here.", "state": "error"}
    return {"a": f"Found {count} runs of {name} today.", "b": "Senior Engineer"}
'''
NAMES = [
    "preview",
    "snippet",
    "title",
    "message",
    "error",
    "ok",
    "success",
    "status",
    "words",
    "size",
    "id",
    "key",
    "body",
    "role",
    "n",
    "reason",
    "text",
]
STABLE = [
    4,
    31,
    2.5,
    True,
    False,
    None,
    "failed",
    "deploy",
    "Senior Engineer",
    "in stock",
    "2026-01-05",
    "a text from data",
]
WORDED = ["Found 4 runs of deploy today.", "There is nothing called deploy here."]
OTHERS = [400, 0, "", "Night Porter", "deploy ran 4 times", "deploy ran 5 times", "Never heard of it.", "error"]
RESULTS = st.recursive(
    st.sampled_from(STABLE + WORDED),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(NAMES), inner, min_size=1, max_size=4),
    max_leaves=6,
)
OBJECTS = st.dictionaries(st.sampled_from(NAMES), RESULTS, min_size=1, max_size=4)


@pytest.fixture(scope="module")
def builder(tmp_path_factory):
    return builder_for(tmp_path_factory.mktemp("look"), SERVER, "look")


def passes(builder, expected, actual):
    first, given = (
        [observed(arguments={"name": "deploy"}, value=value) for value in run] for run in (expected, actual)
    )
    return not any(call.differences for call in compared(builder, first, [copy.deepcopy(first)], given))


def renamed(value, names):
    if isinstance(value, dict):
        return {names[key]: renamed(item, names) for key, item in value.items()}
    return [renamed(item, names) for item in value] if isinstance(value, list) else value


@given(st.lists(OBJECTS, min_size=1, max_size=3), st.permutations(NAMES), st.data())
def test_renaming_keys_on_both_sides_changes_no_verdict(builder, expected, order, data):
    trails = [trail for trail, _ in leaves(expected)]
    assume(trails)
    actual = replaced(expected, data.draw(st.sampled_from(trails)), data.draw(st.sampled_from(OTHERS + STABLE)))
    names = dict(zip(NAMES, order, strict=True))
    assert passes(builder, expected, actual) == passes(builder, renamed(expected, names), renamed(actual, names))


@given(st.lists(OBJECTS, min_size=1, max_size=3), st.sampled_from(OTHERS + STABLE), st.data())
def test_changing_a_stable_leaf_that_is_no_wording_fails(builder, expected, new, data):
    places = [trail for trail, leaf in leaves(expected) if leaf not in WORDED and json.dumps(leaf) != json.dumps(new)]
    assume(places)
    assert not passes(builder, expected, replaced(expected, data.draw(st.sampled_from(places)), new))
