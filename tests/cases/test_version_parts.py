"""The parts of a diff that need no server: listings, the clock, and what varies."""

import datetime

import pytest
import time_machine

from mcpflow.cases.versions.clock import Present
from mcpflow.cases.versions.edits import edits, without_sizes
from mcpflow.cases.versions.listings import listing_changes
from mcpflow.cases.versions.moves import Trial
from mcpflow.cases.versions.settling import settle
from mcpflow.wire.steps import Step

TEXT, WHOLE = {"type": "string"}, {"type": "integer"}


def levels(key, old, new):
    tools = ([{"name": "t", key: {"type": "object", **one}}] for one in (old, new))
    return [change.level for change in listing_changes(*tools)]


def field(schema, required=False):
    return {"properties": {"a": schema}, "required": ["a"] * required}


@pytest.mark.parametrize(
    ("wide", "narrow"),
    [
        (field(TEXT), field(TEXT, required=True)),
        (field({"type": "number"}), field(WHOLE)),
        (field({"anyOf": [TEXT, {"type": "null"}]}), field(TEXT)),
        (field({"enum": ["x", "y"]}), field({"enum": ["x"]})),
        (field(TEXT), field({"enum": ["x"]})),
        (field(WHOLE | {"maximum": 9}), field(WHOLE | {"maximum": 5})),
        (field(WHOLE), field(WHOLE | {"minimum": 0})),
        (field(TEXT), field(TEXT | {"pattern": "^x"})),
        (field({"type": "array", "items": {"type": ["string", "null"]}}), field({"type": "array", "items": TEXT})),
        (
            field({"$ref": "#/$defs/A"}) | {"$defs": {"A": {"type": "object", **field(TEXT)}}},
            field({"$ref": "#/$defs/A"}) | {"$defs": {"A": {"type": "object", **field(TEXT, required=True)}}},
        ),
    ],
)
def test_an_input_may_widen_and_an_output_may_narrow(wide, narrow):
    assert "breaking" in levels("inputSchema", wide, narrow)
    assert set(levels("inputSchema", narrow, wide)) == {"additive"}
    assert "breaking" in levels("outputSchema", narrow, wide)
    assert set(levels("outputSchema", wide, narrow)) == {"additive"}


@pytest.mark.parametrize(
    ("key", "old", "new", "level"),
    [
        ("inputSchema", {}, field(TEXT), "additive"),
        ("inputSchema", {}, field(TEXT, required=True), "breaking"),
        ("inputSchema", field(TEXT), {}, "breaking"),
        ("inputSchema", field(WHOLE | {"default": 1}), field(WHOLE | {"default": 2}), "behavior"),
        ("inputSchema", field(TEXT), field(TEXT | {"description": "A name."}), "description"),
        ("outputSchema", {}, field(TEXT, required=True), "additive"),
        ("outputSchema", field(TEXT), {}, "breaking"),
    ],
)
def test_the_level_of_a_change(key, old, new, level):
    assert levels(key, old, new) == [level]


def told_at(when):
    with time_machine.travel(when, tick=False):
        now = datetime.datetime.now(datetime.UTC)
        forms = ("%d/%m/%Y", "%a %b %d %Y %H:%M:%S", "backup_%Y%m%d_%H%M%S.txt", "%B %d, %Y", "%A", "%Y-%m-%d %H:%M")
        value = [now.isoformat(), now.timestamp()]
        return Present(lambda _: False).masked([*value, *map(now.strftime, forms), "2020-05-01T10:00:00"])


def test_the_present_reads_the_same_on_any_day_and_other_times_stay():
    first = told_at(datetime.datetime(2027, 3, 4, 9, 30, 17, tzinfo=datetime.UTC))
    assert first == told_at(datetime.datetime(2028, 11, 25, 22, 1, 2, 500, tzinfo=datetime.UTC))
    assert first[-1] == "2020-05-01T10:00:00"


@pytest.mark.parametrize("minutes", [1, 15, 60, 24 * 60])
def test_a_time_from_before_the_server_started_is_data(minutes):
    made = datetime.datetime(2027, 3, 4, 9, 30, 17, tzinfo=datetime.UTC)
    value = [made.isoformat(), f"Date: {made:%a %b %d %H:%M:%S %Y}", made.timestamp()]
    with time_machine.travel(made + datetime.timedelta(minutes=minutes)):
        assert Present(lambda _: False).masked(value) == value


def test_only_what_varies_is_free():
    def outcome(code, seconds, rows=2, again=None):
        text = f"Saved {rows} rows as {code} in {seconds} s"
        return [{"result": {"text": text, "load": seconds * 3}}, {"result": again or code}]

    trial = Trial(tool="save", steps=(Step(tool="save"), Step(tool="last")), in_memory=False)
    settled = settle(trial, [outcome("7f3a91c2", 0.12), outcome("d04b55e1", 0.31)])
    assert settled == settle(trial, [outcome("11aa22bb", 0.5), outcome("33cc44dd", 0.7)])

    def differs(run):
        return [bool(call.differences) for call in settled.compare(run)]

    assert differs(outcome("90c1ffe7", 0.9)) == [False, False]
    assert differs(outcome("90c1ffe7", 0.9, rows=3)) == [True, False]
    assert differs(outcome("90c1ffe7", 0.9, again="5e5e5e5e")) == [False, True]


def test_an_edit_holds_only_what_changed():
    before = {"a.xml": "<list><item>one</item><item>two</item></list>", "b.txt": "same"}
    after = before | {"a.xml": "<list><item>one</item><item>new</item><item>two</item></list>"}
    assert edits(before, after, lambda lines: lines) == {"a.xml": ["@ 3", "+ <item>new</item>"]}


def test_the_size_of_a_rewritten_archive_is_free_and_that_of_a_text_is_not():
    said = {"bytes": 6117, "text": "5.97 KB of 16117", "notes": 300}
    assert without_sizes(said, [b"PK\3\4".ljust(6117), b"x" * 300, None]) == {
        "bytes": "<its size>",
        "text": "<its size> KB of 16117",
        "notes": 300,
    }
