import json
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from support.markup import parse_html
from support.results import STAGES, large_report, marked_up_report, report, run, sampled, tool, workflow

from mcpflow.reports.evidence import calls, diff, evidence, own_stderr, side_by_side
from mcpflow.reports.graph import NODE_HEIGHT, NODE_WIDTH, lay_out
from mcpflow.reports.html import render_html
from mcpflow.reports.junit import render_junit
from mcpflow.reports.markdown import MAX_PROBLEMS, render_markdown
from mcpflow.results.records import StageResult, WorkflowStep
from mcpflow.results.report import Report

RENDERERS = [render_html, render_markdown, render_junit]


def markdown_page(result):
    return parse_html(MarkdownIt("commonmark").enable("table").render(render_markdown(result).encode().decode()))


@pytest.mark.parametrize("render", RENDERERS)
def test_every_format_shows_plugin_stages_errors_and_caveats(render):
    tools = [tool("a", "PPPPF", names=(*STAGES, "no_print")), tool("b", "PPEF"), tool("c", "", error="HTTP 500")]
    fields = {"errors": ("bad dataset",), "stopped": "spent quota", "notes": ("recorded",), "skipped_stages": ("unit",)}
    text = render(report(workflow(*tools, verdict="F"), **fields))
    for name in ("no_print", "individual", "behavior", "workflow"):
        assert f"{name} went wrong" in text
    for expected in ("HTTP 500", "bad dataset", "spent quota", "recorded", "not measured: unit"):
        assert expected in text


@pytest.mark.parametrize("render", RENDERERS)
def test_every_format_copes_with_nothing_measured(render):
    for result in (Report(), report(), report(workflow(verdict=None)), report(workflow(tool("a", "", error="x")))):
        assert "mcpflow" in render(result)


@pytest.mark.portable
def test_text_stays_text_in_html():
    page = parse_html(render_html(marked_up_report()).encode().decode())
    assert "img" not in page.tags
    assert page.tags.count("script") == 2
    assert not any(name.startswith("on") for _, attributes in page.elements for name in attributes)
    assert '<img src=x onerror="window.hit=1">' in page.text


def test_text_stays_text_in_markdown():
    page = markdown_page(marked_up_report())
    assert set(page.tags) <= {
        "h1",
        "h2",
        "p",
        "ul",
        "li",
        "code",
        "strong",
        "table",
        "thead",
        "tbody",
        "tr",
        "th",
        "td",
    }
    assert "| [link](x) `a` *b* $c$" in page.text


@given(st.text("a`|\\*<> \n", min_size=1, max_size=6))
def test_no_reason_breaks_out_of_its_markdown_cell(text):
    def shape(message):
        return markdown_page(report(workflow(tool(stages={"syntax": StageResult("failed", f"{message}END")}))))

    assert shape(text).tags == shape("plain").tags
    assert "END" in shape(text).text


def test_markdown_says_how_many_problems_it_leaves_out():
    text = render_markdown(large_report(workflows=51))
    assert text.count("behavior went wrong") == MAX_PROBLEMS
    assert "2 more are in the HTML report" in text


@pytest.mark.portable
def test_text_stays_text_in_xml():
    root = ElementTree.fromstring(render_junit(marked_up_report()).encode())
    assert root.find(".//img") is None
    assert "]]> &amp; \\x1b[2J\\x00\\ud800\\uffff" in root.find(".//failure").get("message")


def test_junit_has_a_distinct_case_for_each_result_and_totals_that_add_up():
    runs = [run(*sampled(add="PF", sub="EP"), model=model, errors=("broken",)) for model in ("a/x", "b/y")]
    root = ElementTree.fromstring(render_junit(Report(tuple(runs))))
    names = {(case.get("classname"), case.get("name")) for case in root.iter("testcase")}
    assert ("a/x.example.math", "add [sample 1]") in names
    assert (len(names), len(root.findall(".//failure")), len(root.findall(".//error"))) == (14, 2, 4)
    assert [root.get(key) for key in ("tests", "failures", "errors")] == ["14", "2", "4"]


def test_junit_does_not_pass_a_tool_that_never_ran():
    result = report(workflow(tool("a", "P"), verdict=None, left_out={"b": "over the limit"}))
    root = ElementTree.fromstring(render_junit(result))
    assert (root.get("tests"), root.get("skipped")) == ("2", "2")


def test_the_page_loads_nothing_and_stores_shared_prompt_text_once():
    html = render_html(large_report(workflows=2, models=2))
    links = [found[key] for _, found in parse_html(html).elements for key in ("src", "href") if key in found]
    assert links == ["data:,"]
    assert html.count("Some of the project's text.") == 2 * 350


def test_a_step_is_marked_if_its_tool_failed_or_was_blamed_for_the_workflow():
    blame = {"workflow": StageResult("failed", "c raised", details={"tools": ["c"]})}
    page = parse_html(render_html(report(workflow(tool("a"), tool("b", "PPPF"), tool("c"), stages=blame))))
    steps = [attributes["class"] for tag, attributes in page.elements if "data-results" in attributes]
    assert steps == ["node passed", "node failed", "node failed"]


IDS = st.sampled_from("abcdef")


@given(st.lists(st.builds(WorkflowStep, id=IDS, next_steps=st.lists(IDS, max_size=3).map(tuple)), max_size=8))
def test_any_steps_are_drawn_inside_the_picture_without_overlap(steps):
    graph = lay_out(steps)
    assert [node.step for node in graph.nodes if not node.missing] == steps
    assert len({(node.x, node.y) for node in graph.nodes}) == len(graph.nodes)
    assert all(node.x + NODE_WIDTH <= graph.width and node.y + NODE_HEIGHT <= graph.height for node in graph.nodes)
    assert len(graph.edges) == sum(len(set(step.next_steps)) for step in steps)


def test_a_long_cycle_runs_left_to_right_with_one_edge_back():
    graph = lay_out([WorkflowStep(id=str(n), next_steps=(str((n + 1) % 2000),)) for n in range(2000)])
    assert [node.x for node in graph.nodes] == sorted({node.x for node in graph.nodes})
    assert sum(edge.loops for edge in graph.edges) == 1


def test_evidence_tells_a_string_from_a_number_and_keeps_a_null():
    result = StageResult("failed", details={"actual": "1", "expected": 1, "input": None, "calls": 2})
    assert evidence(result) == {"input": "null", "expected": "1", "actual": '"1"', "details": '{\n  "calls": 2\n}'}


@pytest.mark.parametrize(
    ("expected", "actual", "marked"),
    [
        ({"a": 1, "b": 2}, {"b": 3, "a": 1}, [['"b": 2'], ['"b": 3']]),
        ([1, 2], [1, 2, 3], [[], ["3"]]),
        ("one\ntwo\nC:\\new\n", "one\n2\nC:\\new\n", [["two\\n"], ["2\\n"]]),
        (list(range(3000)), [*range(2500), -1, *range(2501, 3000)], [["2500,"], ["-1,"]]),
        ("1", 1, [['"1"'], ["1"]]),
    ],
)
def test_only_the_lines_that_differ_are_marked(expected, actual, marked):
    sides = side_by_side(expected, actual)
    assert [[text.split("\n")[n].strip() for n in numbers] for text, numbers in sides] == marked
    assert [json.loads(text.replace("\n", "")) for text, _ in sides] == [expected, actual]


def logged(tool, error):
    return (
        f"ERROR: Error calling tool '{tool}'\nTraceback (most recent call last):\n  File \"a.py\"\n    f()\n{error}\n"
    )


@pytest.mark.parametrize(
    ("message", "kind", "kept"),
    [("take(): raised \"'n'\"", "crash", [1]), ("take() is 1", "wrong value", []), ("take(): an error", "crash", [1])],
)
def test_only_the_failing_calls_traceback_is_its_own(message, kind, kept):
    logs = [logged("put", "ValueError: It is full."), logged("take", "KeyError: 'n'")]
    result = StageResult("failed", message, details={"kind": kind}, stderr="printed\n" + "".join(logs))
    own, others = own_stderr(result)
    assert own == "printed\n" + "".join(logs[n] for n in kept)
    assert others == "".join(log for n, log in enumerate(logs) if n not in kept)


@pytest.mark.parametrize("steps", [3, "many", ["a"], [{"tool": "a"}]])
def test_a_plugins_steps_of_another_form_are_no_calls(steps):
    assert calls(StageResult("failed", details={"steps": steps})) == []


def test_the_diff_keeps_every_line():
    assert diff("def f():\n    return 1\n", "def f():\n    return 2") == "  def f():\n-     return 1\n+     return 2"
