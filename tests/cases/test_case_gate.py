"""What fails a case whatever it expects: a changed schema, a programming error, a result that clients refuse."""

import json

import pytest
from support.case_servers import case, statuses
from support.scripted_servers import listing, scripted, tool

from mcpflow import cases
from mcpflow.wire.schemas import violation, without_foreign_patterns

TEXT, WHOLE = {"type": "string"}, {"type": "integer"}


def answering(*results, **about):
    """A server whose tool gives these results in turn."""
    entry = {"name": "t", "inputSchema": {"type": "object"}, **about}
    return scripted(
        f"import json; left = json.loads({json.dumps(results)!r}); serve([{entry!r}], lambda *_: left.pop(0))"
    )


def says(value, is_error=False):
    text = value if isinstance(value, str) else json.dumps(value)
    return {"content": [{"type": "text", "text": text}], "isError": is_error}


@pytest.mark.parametrize(
    ("changed", "why"),
    [
        (tool("find", "query", query=TEXT, limit=WHOLE), "'query' is a required property"),
        (tool("find", "q", q=TEXT, limit=TEXT), "is not of type 'string'"),
        (tool("find", "q", q=TEXT, most=WHOLE), "it has no parameter 'limit'"),
    ],
)
def test_a_valid_case_fails_once_it_no_longer_fits_even_where_the_server_accepts_it(changed, why):
    before = listing(tool("find", "q", q=TEXT, limit=WHOLE))
    valid = [one for one in cases.generate(before).cases if "every optional" in one.description]
    assert cases.run(before, valid).ok
    (result,) = cases.run(listing(changed), valid).cases
    assert (result.status, why in result.message) == ("failed", True)


def test_only_a_case_that_expects_success_must_fit():
    server = scripted("serve([tool('t', 'n', n={'type': 'integer'})], lambda _, given: text('no', 'n' not in given))")
    listed = [case("t", {"n": "x"}), case("t", status="error"), case("t", {"n": 1, "own": 2})]
    assert statuses(cases.run(server, listed)) == ["failed", "passed", "passed"]


MISTAKES = [
    "Error: name 'dbx' is not defined",
    "name 'dbx' is not defined",
    "❌ Failed to list tables: 'NoneType' object has no attribute 'cursor'",
    "Database error:\n  connect() missing 1 required positional argument: 'path'",
    "An error occurred - cannot access local variable 'rows' where it is not associated with a value",
    "Traceback (most recent call last):\n  File \"s.py\", line 1, in f\n    g()\nNameError: name 'g' is not defined",
    "Error: dbx is not defined",
    "ReferenceError: Client is not defined\n    at run (s.js:1:1)",
    "Error reading graph: Cannot read properties of undefined (reading 'map')",
    "Error: rows.mapp is not a function",
    "Error: Object of type set is not JSON serializable",
    "Error: Do not know how to serialize a BigInt",
    {"error": "No module named 'pandas'"},
    {"success": False, "message": "unsupported operand type(s) for +: 'int' and 'str'"},
    {"data": None, "error": {"code": 500, "message": "items is not iterable"}},
    [{"error": "name 'dbx' is not defined"}],
]
ANSWERS = [
    "Error: table 'users' not found",
    "Error: API_KEY is not defined",
    "Error: the named range Totals is not defined",
    "2026-01-02 10:00 ERROR job failed: name 'x' is not defined",
    "Results:\n1. NameError: name 'x' is not defined",
    "To fix name 'x' is not defined, assign it first.",
    {"id": 7, "title": "TypeError: x is not a function", "message": "Error: name 'x' is not defined"},
    {"issues": [{"error": "name 'x' is not defined"}]},
]


def test_a_programming_error_in_a_plain_result_fails_but_talk_of_one_does_not():
    given = [*MISTAKES, *ANSWERS]
    report = cases.run(answering(*map(says, given)), [case("t", {"table": "users"})] * len(given))
    assert [value for value, result in zip(given, report.cases, strict=True) if not result.passed] == MISTAKES
    assert report.cases[0].message == f"a programming error came back as a plain result: {MISTAKES[0]}"


def test_an_echo_of_the_input_or_what_a_rule_asks_for_is_no_programming_error():
    tried = [
        (case("t", {"text": "Error: name 'a' is not defined"}), "Error: name 'a' is not defined", "passed"),
        (case("t"), "Error: name 'a' is not defined", "passed"),  # stored by the case before
        (case("t", {"formula": "foo + 1"}), "Error: name 'foo' is not defined", "passed"),
        (case("t", {"formula": "foo + 1"}), "Error: name 'math' is not defined", "failed"),
        (case("t", {"code": "[] + 1"}), "TypeError: can only concatenate list", "passed"),
        (case("t", {"code": "NO"}), "TypeError: can only concatenate list", "failed"),
        (case("t", {}, "contains:NameError"), "NameError: name 'b' is not defined", "passed"),
        (case("t", {}, "contains:Could not load"), "Could not load: name 'b' is not defined", "failed"),
    ]
    report = cases.run(answering(*(says(text) for _, text, _ in tried)), [one for one, _, _ in tried])
    assert statuses(report) == [status for _, _, status in tried]


def test_broken_code_is_neither_an_expected_error_nor_a_tolerated_one():
    texts = ["name 'dbx' is not defined", "No module named 'x'", "Unable to serialize unknown type: <class 'Image'>"]
    listed = [case("t", status="error"), case("t", {}, "contains:No module named", status="error")]
    listed.append({"toolName": "t", "expect": {"tolerate": "any"}})
    assert statuses(cases.run(answering(*(says(text, True) for text in texts)), listed)) == [
        "failed",
        "passed",
        "failed",
    ]


def test_a_result_must_keep_the_formats_that_its_schema_declares():
    formats = {
        "date-time": ("2026-03-04T09:30:00.5+01:00", "2026-03-04T09:30:00"),
        "date": ("2024-02-29", "2026-02-29"),
        "time": ("09:30:00Z", "9.30"),
        "duration": ("P1DT2H", "1 day"),
        "uri": ("file:///a%20b", "/a b"),
        "email": ("ada@example.invalid", "ada"),
        "uuid": ("123e4567-e89b-42d3-a456-426614174000", "123"),
        "ipv4": ("192.0.2.1", "192.0.2"),
    }
    schema = {"type": "object", "properties": {name: {"format": name} for name in (*formats, "colour")}}
    values = [{name: text, "colour": "any"} for name, pair in formats.items() for text in pair]
    server = answering(*({"content": [], "structuredContent": one} for one in values), outputSchema=schema)
    report = cases.run(server, [case("t")] * len(values))
    assert statuses(report) == ["passed", "failed"] * len(formats)
    assert "date-time" in report.cases[1].message
    assert not any(violation(schema, one) for one in values)  # the verdicts on generated tools do not ask this


def test_a_result_that_some_clients_cannot_read_fails():
    server = scripted(r"""
        import bare, json
        def send(**message):
            os.write(1, json.dumps({"jsonrpc": "2.0", **message}).encode().replace(b"LATIN", b"caf\xe9") + b"\n")
        bare.send = send
        values = {"nan": float("nan"), "half": "\udc00", "bytes": "LATIN", "whole": "\U0001f642\ufffd"}
        serve(list(map(tool, values)), lambda name, _: {"content": [], "structuredContent": {"key": values[name]}})
    """)
    report = cases.run(server, [case(name) for name in ("nan", "half", "bytes", "whole")])
    assert statuses(report) == ["failed", "failed", "failed", "passed"]
    assert all(word in one.message for word, one in zip(("NaN", "surrogate", "UTF-8"), report.cases, strict=False))


@pytest.mark.parametrize(
    ("pattern", "fits", "misses"),
    [
        (r"^\p{Lu}\p{Ll}+$", "Émile", "émile"),
        (r"^[\p{L}\d_]+$", "東京_1", "a b"),
        (r"^\P{N}\p{Script=Greek}\z", "aβ", "1β"),
        (r"^(?<year>\d{4})-\k<year>$", "2026-2026", "2026-2027"),
        (r"^[[:upper:]]\u{1F642}[^]$", "A🙂\n", "a🙂x"),
    ],
)
def test_a_pattern_of_another_dialect_is_checked(pattern, fits, misses):
    assert not violation({"pattern": pattern}, fits)
    assert violation({"pattern": pattern}, misses).endswith(repr(pattern))
    keyed = {"patternProperties": {pattern: {}}, "additionalProperties": False}
    assert (bool(violation(keyed, {fits: 1})), bool(violation(keyed, {misses: 1}))) == (False, True)


def test_a_pattern_that_cannot_be_read_forbids_nothing():
    schema = {"patternProperties": {"(?~a)": {}}, "additionalProperties": False, "propertyNames": {"pattern": "(?~a)"}}
    assert not violation(without_foreign_patterns(schema), {"b": 1})
