import csv
import io

import pytest
from attrs import evolve
from markdown_it import MarkdownIt
from support.markup import parse_html
from support.results import marked_up_report, report, run, sampled, tool, workflow

from mcpflow.reports.html import render_html
from mcpflow.reports.markdown import render_markdown
from mcpflow.reports.spreadsheet import render_csv
from mcpflow.results.records import Provenance
from mcpflow.results.report import Report


def csv_rows(result):
    return list(csv.DictReader(io.StringIO(render_csv(result).encode().decode("utf-8-sig"), newline="")))


def test_csv_has_the_records_and_their_numbers_stay_numbers():
    result = report(workflow(tool("add", code='say("é, ü")\nnext'), tool("sub", "PPPF"), tool("mul", "", error="x")))
    rows = csv_rows(result)
    assert [list(row) for row in rows] == [list(record) for record in result.to_records()]
    assert [(row["tool"], row["sample"], row["score"]) for row in rows] == [
        ("add", "0", "1.0"),
        ("sub", "0", "0.0"),
        ("mul", "0", ""),
    ]
    assert rows[0]["code"] == 'say("é, ü")\nnext'
    assert csv_rows(Report()) == []


FORMULAS = ["=1+1", "+A1", "-A1", "@mcp.tool\ndef f(): ...", "\t=1", " \n=1", "＝1", "#N/A", "'quoted"]
VALUES = ["007", "3.10", "1e5", "1/2", "2026-01-05", "10:30 pm", "50%", "TRUE", "sept2", "1 March", "(5)"]


@pytest.mark.parametrize("text", FORMULAS + VALUES)
def test_what_a_spreadsheet_would_not_take_for_text_is_guarded_in_every_column(text):
    [row] = csv_rows(report(workflow(tool(text, code=text, error=text)), model=text, dataset=text))
    assert {row[key] for key in ("model", "dataset", "tool", "code", "reason")} == {f"'{text}"}


@pytest.mark.parametrize("text", ["add", "gpt-4o", "7b-instruct", "may", "decode2", "a = 1", "true_north"])
def test_other_text_is_left_as_it_is(text):
    assert csv_rows(report(workflow(tool(text))))[0]["tool"] == text


def test_no_cell_is_too_long_for_excel_or_holds_a_control_character():
    [row] = csv_rows(report(workflow(tool(code="😀" * 40_000))))
    assert len(row["code"].encode("utf-16-le")) / 2 < 32_767
    assert not {"\x1b", "\0"} & set(render_csv(marked_up_report()).encode().decode())


def experiment(model, levels, **fields):
    runs = [run(*sampled(**tools), dataset=name, model=model, **fields) for name, tools in levels.items()]
    return evolve(runs[0], datasets=tuple(one.datasets[0] for one in runs))


def section(result, title):
    text = render_markdown(result).partition(f"## {title}\n\n")[2].partition("\n## ")[0]
    return [line.replace("`", "") for line in text.splitlines() if line and "---" not in line]


PAPER = Report(
    (
        experiment("a/x", {"easy": {"f": "PPPPP"}, "hard": {"g": "PPPPF"}, "medium": {"h": "PPPPP"}}),
        experiment("b/y", {"easy": {"f": "PFFFF"}, "hard": {"g": "FFFFF"}}, provenance=Provenance(seed=1)),
    )
)


def test_markdown_gives_the_models_by_level_from_easy_to_hard():
    assert section(PAPER, "pass@1 by level") == [
        "| Model | easy | medium | hard | all |",
        "| a/x | 100.0% | 100.0% | 80.0% | 93.3% |",
        "| b/y | 20.0% | n/a | 0.0% | 10.0% |",
    ]


def test_many_datasets_get_a_row_each():
    rows = section(Report((experiment("a/x", {f"d{n}": {"f": "P"} for n in range(7)}),)), "pass@1 by dataset")
    assert (rows[:2], len(rows)) == (["| Dataset | a/x |", "| d0 | 100.0% |"], 9)


def test_markdown_gives_the_paired_differences_in_figures_and_in_words():
    header, row, conclusion, *warnings = section(PAPER, "Paired differences")
    assert "| On these tools | On other workflows like these |" in header
    assert row.startswith("| b/y | a/x | -80.0 points | -100.0 to -")
    assert "(SE 14.1)" in row
    assert conclusion.startswith("- a/x is ahead of b/y on these tools, by 80.0 points.")
    assert "  - Warning: The setting seed differs: 0 for a/x, 1 for b/y." in warnings


def test_markdown_counts_the_kinds_of_failure_for_each_model():
    result = Report((run(workflow(tool("a", "FSSS"), tool("b", "PPPF"))), run(*sampled(a="FF"), model="b/y")))
    assert section(result, "Kinds of failure")[1:4] == [
        "| syntax | 1 | 0 |",
        "| wrong value | 1 | 2 |",
        "| **all** | 2 | 2 |",
    ]


def test_names_stay_text_in_a_comparison():
    [odd] = marked_up_report().runs
    text = render_markdown(Report((odd, evolve(odd, model=f"{odd.model}!")))).encode().decode()
    assert "Paired differences" in text
    assert not {"a", "em", "img"} & set(parse_html(MarkdownIt("commonmark").enable("table").render(text)).tags)


def test_a_report_of_runs_with_nothing_in_common_just_has_no_comparison():
    result = Report((run(workflow(tool("a"))), run(workflow(tool("b")), model="b/y")))
    for text in (render_markdown(result), render_html(result), result._repr_html_()):
        assert ("b/y" in text, "apart" in text) == (True, False)
