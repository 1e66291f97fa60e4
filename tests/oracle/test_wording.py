"""Wording is free, and meaning is not."""

import pytest
from support.originals import builder_for, compared, observed

pytestmark = pytest.mark.portable

SERVER = '''
STOCK = ["saws", "glue", "nails", "tape"]


def tell(rows, free, units, takings):
    """Say whether the room is free or taken. A price is cheap or expensive."""
    yield f"Found {len(rows)} rows worth {takings:.2f}."
    yield f"We have these for you: {', '.join(rows)}."
    yield f"| {rows} | {units} pieces sold | {takings} |"
    yield f"Item {rows} follows.\\n  It has {units} left."
    yield "The room is free tonight." if free else "The room is taken tonight."
    yield "Delivery is available here." if free else "Delivery is not available here."
    yield f"Die Summe beträgt {takings} Euro."
    yield f"{rows}さんの予約を{units}件受け付けました。"
'''
TABLE = "| saws | 4 pieces sold | 640 |\n| glue | 30 pieces sold | 270 |"
BLOCKS = "Item saws follows.\n  It has 4 left.\nItem glue follows.\n  It has 30 left."
ROOM = ["The room is free tonight.", "The room is taken tonight."]
DELIVERY = ["Delivery is available here.", "Delivery is not available here."]


@pytest.fixture(scope="module")
def builder(tmp_path_factory):
    return builder_for(tmp_path_factory.mktemp("tell"), SERVER, "tell")


@pytest.mark.parametrize(
    ("expected", "right", "wrong"),
    [
        ("Found 2 rows worth 7.00.", "Worth: 7, in 2 rows", "7 rows, total 2"),
        (
            "We have these for you: saws, glue, nails, tape.",
            "saws / glue / nails / tape",
            "In stock: saws, nails, glue, tape",
        ),
        (TABLE, "saws: 4 for 640\nglue: 30 for 270", "saws: 30 for 640\nglue: 4 for 270"),
        (
            TABLE,
            "| What | Takings | Units |\n| saws | 640 | 4 |\n| glue | 270 | 30 |",
            "| What | Units | Takings |\n| saws | 640 | 4 |\n| glue | 270 | 30 |",
        ),
        (TABLE, "saws: 4, 640\nglue: 30, 270\ntotal: 34, 910", "saws: 4, 640\nglue: 30, 270\ntape: 1, 5"),
        (BLOCKS, "saws\n4\n\nglue\n30", "glue\n30\n\nsaws\n4"),
        (ROOM, ["It is free.", "Sorry, it is taken."], ["It is taken.", "It is free."]),
        (ROOM, ["Free!", "It is not free."], ["Come in.", "Stay out."]),
        (DELIVERY, ["We deliver.", "We cannot come."], ["Ask us.", "Ask us."]),
        (DELIVERY, ["Yes, available.", "It is unavailable."], ["It is unavailable.", "It is available."]),
        ("Die Summe beträgt 1.234,50 Euro.", "Zu zahlen: 1234.5 €", "Zu zahlen: 1.234,05 €"),
        ("田中さんの予約を3件受け付けました。", "予約完了：田中様、3件", "予約完了：山田様、3件"),
    ],
)
def test_a_reworded_text_must_say_the_same(builder, expected, right, wrong):
    def passes(actual):
        first, given = (
            [observed(value=text) for text in ([run] if isinstance(run, str) else run)] for run in (expected, actual)
        )
        return not any(call.differences for call in compared(builder, first, [], given))

    assert (passes(right), passes(wrong)) == (True, False)
