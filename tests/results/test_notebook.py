from support.markup import parse_html
from support.results import STAGES, large_report, marked_up_report, report, tool, workflow

from mcpflow.results.notebook import MAX_ROWS
from mcpflow.results.records import Usage


def test_records_are_flat_rows_with_the_same_keys():
    plugin = tool("b", "PPPPF", names=(*STAGES, "no_print"), usage=Usage(input_tokens=7, cost=None))
    rows = report(workflow(tool("a"), plugin, tool("c", "", error="no reply"))).to_records()
    assert rows[0].keys() == rows[1].keys() == rows[2].keys()
    assert {type(value) for row in rows for value in row.values()} <= {str, int, float, bool, type(None)}
    keys = ["tool", "status", "score", "stage_no_print", "reason", "input_tokens", "cost"]
    assert [[row[key] for key in keys] for row in rows] == [
        ["a", "passed", 1, None, "", 0, 0],
        ["b", "failed", 0, "failed", "no_print: no_print went wrong", 7, None],
        ["c", "error", None, None, "no reply", 0, 0],
    ]


def test_a_large_report_has_a_short_repr_and_a_short_table_that_starts_with_the_failures():
    result = large_report(workflows=10)
    assert repr(result) == "<Report: 1 run, 100 tool results, pass@1 80.0%>"
    page = parse_html(result._repr_html_())
    assert page.tags.count("tr") == MAX_ROWS + 3
    assert page.text.count("behavior went wrong") == 20
    assert "50 more rows" in page.text


def test_text_stays_text_in_a_notebook():
    result = marked_up_report()
    for html in (result._repr_html_(), result.tools[0]._repr_html_()):
        page = parse_html(html.encode().decode())
        assert "img" not in page.tags
        assert "<img src=x" in page.text
