import copy
import itertools
import json
import sqlite3

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.originals import builder_for, compared, differences, observed

from mcpflow.differential.decode import read_content
from mcpflow.differential.totals import Total, contradiction, totals
from mcpflow.errors import DatasetError

pytestmark = pytest.mark.portable

SERVER = '''
def report(name, rows):
    """Describe the rows. The level is "high" or "low". Fails with {"error": code} for "no_rows"."""
    if not rows:
        return {"error": "no_rows"}
    lines = [f"Report for {name}"] + [f"- {row} is in stock" for row in rows]
    return {"text": "\\n".join(lines), "message": f"Found {len(rows)} rows worth {1234.5:,.2f}.", "state": "all clear"}
'''
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=20) | st.just("Found 2 rows worth 3."),
    lambda inner: (
        st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=6), inner, max_size=4) | inner.map(json.dumps)
    ),
    max_leaves=12,
)


@pytest.fixture(scope="module")
def builder(tmp_path_factory):
    return builder_for(tmp_path_factory.mktemp("report"), SERVER, "report")


@given(VALUES)
def test_a_value_agrees_with_itself(builder, value):
    assert differences(builder, [value], copy.deepcopy(value)) == []


@given(VALUES, VALUES, VALUES)
def test_no_values_crash_the_comparison_and_each_run_agrees_with_what_was_learned(builder, first, second, actual):
    differences(builder, [first, second], actual)
    assert differences(builder, [first, second], first) == []


@pytest.mark.parametrize(
    ("expected", "actual", "agree"),
    [
        (0.3, 0.1 + 0.2, True),
        (2**53, 2**53 + 1, False),
        (2**53 + 1, float(2**53), False),
        (1, True, False),
        (True, 1, False),
        (5, 5.0, True),
        (0.3, 0.3001, False),
        (1e308, 10**400, False),
        (None, 0, False),
        ("1", 1, False),
        ([1, 2], [2, 1], False),
        ({"a": 1}, {"a": 1, "b": None}, False),
        ('{"a": 1, "b": [2.0]}', '{"b":[2],"a":1}', True),
        ('{"a": 1}', json.dumps('{"a": 1}'), False),
        ("Found 2 rows worth 1,234.50.", "1234.5 in total, over 2 lines", True),
        ("Found 2 rows worth 1,234.50.", "1234.5 in total, over 12 lines", False),
        ("Found 2 rows worth 7.00.", "Found 7 rows worth 2.00.", False),
        ("Found 2 rows worth 7.00.", "", False),
        ("Report for Ada\n- nut is in stock", "ADA has: nut", True),
        ("Report for Ada\n- nut is in stock", "Bo has: nut", False),
        ("Report for Ada\n- nut is in stock", "Report for Ada\n- nut is in stock\n- bolt is in stock", False),
        ("high", "High", False),
        ("a text from the data", "the text from the data", False),
    ],
)
def test_values(builder, expected, actual, agree):
    assert (differences(builder, [{"v": expected}], {"v": actual}) == []) is agree


def test_a_difference_names_its_place_and_both_values(builder):
    [found] = differences(builder, [{"level": "high"}], {"level": "low"})
    assert (found.where, found.problem) == ("level", 'is "low", expected "high"')


@pytest.mark.parametrize(
    ("actual", "agree"),
    [
        ({"id": "x1", "copy": "x1", "roll": 9, "tags": ["b", "a"], "n": 1}, True),
        ({"id": "x1", "copy": "x2", "roll": 9, "tags": ["b", "a"], "n": 1}, False),
        ({"id": "", "copy": "", "roll": 9, "tags": ["b", "a"], "n": 1}, False),
        ({"id": "x1", "copy": "x1", "roll": "9", "tags": ["b", "a"], "n": 1}, False),
        ({"id": "x1", "copy": "x1", "roll": 9, "tags": ["b", "b"], "n": 1}, False),
        ({"id": "x1", "copy": "x1", "roll": 9, "tags": ["b", "a"], "n": 2}, False),
    ],
)
def test_what_varies_between_runs_is_compared_by_form(builder, actual, agree):
    first = {"id": "7f3a9c21", "copy": "7f3a9c21", "roll": 3, "tags": ["a", "b"], "n": 1}
    second = {"id": "d04be117", "copy": "d04be117", "roll": 5, "tags": ["b", "a"], "n": 1}
    assert (differences(builder, [first, second], actual) == []) is agree


@pytest.mark.parametrize(("second_id", "agree"), [("B2", True), ("B1", False)])
def test_two_records_cannot_share_one_id(builder, second_id, agree):
    def run(*ids):
        return [observed(arguments={"guest": n}, value={"booking_id": id}) for n, id in enumerate(ids)]

    calls = compared(builder, run("7f3a9c21", "5b0e44ad"), [run("d04be117", "c9a1f3e8")], run("B1", second_id))
    assert (calls[1].differences == ()) is agree


def test_a_refusal_must_be_a_refusal_and_a_documented_one_keeps_its_form(builder):
    raised, exited = observed(failure="no", refused=True), observed(failure="the server exited")
    assert differences(builder, [raised], observed(failure="other words", refused=True)) == []
    assert differences(builder, [raised], 0)[0].problem == "gave 0, expected an error"
    assert differences(builder, [raised], exited)
    assert differences(builder, [{"error": "no_rows"}], raised)
    assert differences(builder, [{"error": "no_rows"}], {"error": "empty"})


def test_files_are_compared_by_content(builder):
    def wrote(path, data):
        return observed(files={path: read_content(path, data)})

    table = wrote("out/a.csv", b"sku,n\r\nA,1.0\r\n")
    assert differences(builder, [table], wrote("out/a.csv", b'"sku","n"\nA,1')) == []
    assert differences(builder, [table], wrote("out/a.csv", b"sku,n\nA,2"))[0].where == "[1].column 2 in out/a.csv"
    assert differences(builder, [table], observed())[0].problem == "is missing"
    assert differences(builder, [observed()], table)[0].problem == "exists, expected no such file"
    assert differences(builder, [wrote("a.json", b'{"a":1,"b":2}')], wrote("a.json", b'{\n "b": 2, "a": 1}\n')) == []


@pytest.mark.parametrize(
    ("path", "expected", "actual", "agree"),
    [
        ("a.xml", b"<?xml version='1.0'?>\n<a x='1' y='2'><b/></a>", b'<a y="2" x="1">\n  <b></b>\n</a>', True),
        ("a.xml", b"<a><b>1</b><b>2</b></a>", b"<a><b>2</b><b>1</b></a>", False),
        ("a.xml", b"<a>x &amp; y</a>", b"<a>x & y</a>", False),
        ("a.xml", b"<a>x</a>", b"<!DOCTYPE a [<!ENTITY e 'x'>]><a>&e;</a>", False),
        ("a.html", b"<p><b>x</b> <b>y</b></p>", b"<p><b>x</b><b>y</b></p>", False),
        ("a.yaml", b"a: 1\nb:\n- x\nday: 2026-01-02", b"{day: 2026-01-02, b: ['x'], a: 1}", True),
        ("a.yaml", b"a: 1", b"a: '1'", False),
        ("a.yaml", b"a: [1]", b"a: &loop [*loop]", False),
    ],
)
def test_xml_and_yaml_may_be_laid_out_freely(builder, path, expected, actual, agree):
    wanted, given = (observed(files={path: read_content(path, data)}) for data in (expected, actual))
    assert (differences(builder, [wanted], given) == []) is agree


def test_reworded_rows_keep_their_order(builder, tmp_path):
    expected = "Report for Ada\n- nut is in stock\n- bolt is in stock"
    assert differences(builder, [expected], "Ada has\n1. nut\n2. bolt") == []
    assert differences(builder, [expected], "Ada has nut, bolt") == []
    assert differences(builder, [expected], "Ada has\n1. bolt\n2. nut")
    assert differences(builder, [expected], "Ada has bolt, nut") == []
    ordered = builder_for(tmp_path, SERVER.replace("the rows", "the rows, from low to high"), "report")
    assert differences(ordered, [expected], "Ada has bolt, nut")


@pytest.mark.parametrize("layout", ["{}", "https://app.example/reset?token={}&v=1"])
def test_a_random_token_may_have_hyphens_anywhere(builder, layout):
    spellings = [layout.format(token) for token in ("-Kcm2u2BSDIlHyUQ", "OnIuglJyaAMRNM7-", "f_g2f--Fj6CBxq8I")]
    for first, second, actual in itertools.permutations(spellings):
        assert differences(builder, [first, second], actual) == []
    assert differences(builder, spellings[:2], layout.format(""))


def test_random_base64_is_one_value(builder):
    runs = ["q3Zk8sLm0PaX7wYt2BnVdA==", "Hu7Tn1RcE9oLp4ZsW6yKxg=="]
    assert differences(builder, runs, "+a/3Zk8sLm0PaX7wYt2B/Q==") == []
    assert differences(builder, runs, "")


def test_a_total_of_random_numbers_is_demanded_and_a_chance_match_is_not():
    results = [{"dice": [n, n + 3], "total": 2 * n + 3, "lucky": n if n else 9} for n in range(8)]
    learned = totals("roll", results, {"roll.dice[]", "roll.total", "roll.lucky"})
    assert learned == [Total("roll.total", "sum", "roll.dice[]")]
    assert contradiction("roll", {"dice": [6, 6], "total": 12, "lucky": 1}, learned) is None
    assert contradiction("roll", {"dice": [6, 6], "total": 6, "lucky": 1}, learned) == (learned[0], 6, 12)
    assert totals("roll", results[1:3], {"roll.dice[]", "roll.lucky"}) == []


def test_a_database_is_read_as_rows_and_a_broken_one_as_bytes():
    database = sqlite3.connect(":memory:")
    database.executescript("CREATE TABLE t (a, b); INSERT INTO t VALUES (1, x'ff'); CREATE VIEW v AS SELECT 1")
    data = database.serialize()
    database.close()
    assert read_content("x.db", data) == {"t": [{"a": 1, "b": "ff"}]}
    assert list(read_content("x.db", data[:16] + b"\xff" * 200)) == ["sha256"]


@pytest.mark.parametrize(
    ("table", "expected", "actual", "agree"),
    [
        ('ignore = ["report.rows[].at"]', {"rows": [{"at": 1, "n": 1}]}, {"rows": [{"n": 1}]}, True),
        ('ignore = ["report.rows[].at"]', {"rows": [{"at": 1, "n": 1}]}, {"rows": [{"n": 2}]}, False),
        ('ignore = ["*.at"]', {"at": 1, "atom": 1}, {"at": 2, "atom": 2}, False),
        ('exact = ["report.message"]', {"message": "Found 2 rows worth 3."}, {"message": "2 for 3"}, False),
        ('unordered = ["report.rows"]', {"rows": [1, 2]}, {"rows": [2, 1]}, True),
        ("tolerance = 0.01", 100.0, 100.5, True),
        ("tolerance = 0.01", 1000, 1001, False),
        ('ignore = ["out/*"]', observed(files={"out/a.txt": "a"}), observed(), True),
        ('ignore = ["a.json:at"]', observed(files={"a.json": {"at": 1}}), observed(files={"a.json": {"at": 2}}), True),
    ],
)
def test_a_dataset_can_override_the_comparison(tmp_path, table, expected, actual, agree):
    builder = builder_for(tmp_path, SERVER, "report", overrides=table)
    assert (differences(builder, [expected], actual) == []) is agree


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("ignored = []", "Did you mean 'ignore'"),
        ('ignore = "report.at"', "must be a list"),
        ('ignore = ["reprot.at"]', "Did you mean 'report'"),
        ('tolerance = "0.1"', "must be a number"),
        ("tolerance = nan", "must be a number"),
        ('ignore = ["report"]\nexact = ["report"]', "both ignore and exact"),
    ],
)
def test_a_bad_override_is_refused_with_its_file(tmp_path, table, message):
    with pytest.raises(DatasetError, match=rf"pyproject\.toml.*{message}"):
        builder_for(tmp_path, SERVER, "report", overrides=table)
