import json
from xml.etree import ElementTree

import pytest
from attrs import evolve
from support.results import files_in, marked_up_report, report, run, sampled, tool, workflow

from mcpflow.cli import main
from mcpflow.results.report import Report, load


@pytest.fixture
def results(tmp_path):
    return report(*sampled(add="PF", sub="PP")).save(tmp_path / "results")


def mcpflow(*arguments):
    return main([str(argument) for argument in arguments])


@pytest.mark.parametrize(
    ("flags", "name", "start"),
    [
        ([], "report.html", "<!doctype html>"),
        (["--format", "markdown"], "report.md", "# mcpflow results"),
        (["--format", "junit"], "junit.xml", "<?xml"),
        (["--format", "csv"], "report.csv", '\ufeff"model","prompt"'),
    ],
)
def test_a_report_is_written_into_the_folder_and_archived_with_its_run(results, capsys, flags, name, start):
    assert mcpflow("report", results, *flags) == 0
    assert str(results / name) in capsys.readouterr().out
    assert (results / name).read_text("utf-8").startswith(start)
    report(workflow(tool())).save(results)
    assert [path.parents[1].name for path in results.glob(f"*/*/{name}")] == ["archive"]


def test_a_saved_report_has_its_page_and_saving_it_again_changes_nothing(results, capsys):
    before = files_in(results)
    assert mcpflow("report", results, "--output", "-") == 0
    assert capsys.readouterr().out.encode() == before["report.html"]
    assert files_in(load(results).save(results)) == before


def test_csv_on_standard_output_has_no_byte_order_mark(results, capsys):
    assert mcpflow("report", results, "--format", "csv", "--output", "-") == 0
    assert capsys.readouterr().out.startswith('"model"')


def test_runs_with_nothing_in_common_end_a_comparison_with_status_2(results, tmp_path, capsys):
    assert mcpflow("compare", results, report(workflow(tool("other"))).save(tmp_path / "other")) == 2
    assert "nothing in common" in capsys.readouterr().err


def test_the_output_can_be_a_file_that_names_the_format_a_folder_or_stdout(results, tmp_path, capsys):
    assert mcpflow("report", results, "--format", "markdown", "--output", "-") == 0
    assert capsys.readouterr().out.startswith("# mcpflow results")
    assert mcpflow("report", results, "--output", tmp_path / "ci/out.xml") == 0
    assert ElementTree.parse(tmp_path / "ci/out.xml").getroot().get("failures") == "1"
    assert mcpflow("report", results, "--output", tmp_path / "ci") == 0
    assert (tmp_path / "ci/report.html").is_file()


@pytest.mark.parametrize(("least", "status"), [("0", 0), ("0.75", 0), ("0.76", 1), ("75", 2), ("nan", 2)])
def test_fail_under(results, least, status):
    assert mcpflow("report", results, "--fail-under", least) == status


def test_errors_and_unmeasured_rates_do_not_pass_the_gate(tmp_path):
    with_errors = report(*sampled(add="PE")).save(tmp_path / "a")
    assert mcpflow("report", with_errors) == 0
    assert mcpflow("report", with_errors, "--fail-under", "0.5") == 3
    syntax_only = report(workflow(tool("a", "P"), verdict=None)).save(tmp_path / "b")
    assert mcpflow("report", syntax_only, "--fail-under", "0") == 1


def test_bad_input_is_explained_and_changes_nothing(results, tmp_path, capsys):
    before = files_in(tmp_path)
    for arguments, message in [
        (["report", tmp_path / "nowhere"], "is not a folder"),
        (["report", results, "--output", results / "overall_summary.json"], "End the name in"),
        (["compare", results], "two runs or more"),
        (["compare", results, tmp_path], "holds no overall_summary.json"),
    ]:
        assert mcpflow(*arguments) == 2
        assert message in capsys.readouterr().err
    assert files_in(tmp_path) == before


def test_compare_prints_the_difference_and_the_tools_that_changed(results, tmp_path, capsys):
    other = report(*sampled(add="FF", sub="PP")).save(tmp_path / "other")
    assert mcpflow("compare", results, other) == 0
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert f"B: openai/test in {other}" in lines
    assert any(line.startswith("passed 75.0% 50.0% -25.0 points") for line in lines)
    assert any(line.startswith("The data cannot tell these runs apart") for line in lines)
    assert lines[-2:] == ["Tools that changed: 1", "worse example/math add 1/2 -> 0/2 passed"]


def test_compare_takes_the_runs_of_one_folder(tmp_path, capsys):
    Report(tuple(run(*sampled(add=verdict), model=f"m/{verdict}") for verdict in "FPE")).save(tmp_path)
    assert mcpflow("compare", tmp_path, "--json") == 0
    better, unjudged = json.loads(capsys.readouterr().out)["comparisons"]
    assert (better["baseline"], better["other"], better["overall"]["change"]["value"]) == ("m/F", "m/P", 1)
    assert better["overall"]["change"].keys() == {"value", "low", "high", "these_tools", "other_workflows"}
    assert unjudged["overall"] is None


def test_compare_keeps_text_from_acting_on_the_terminal(results, tmp_path, capsys):
    odd = marked_up_report().runs[0]
    both = Report((evolve(odd, datasets=odd.datasets + load(results).datasets),))
    assert mcpflow("compare", results, both.save(tmp_path / "odd")) == 0
    printed = capsys.readouterr().out
    assert "Warning: The datasets differ" in printed
    assert "\x1b" not in printed
