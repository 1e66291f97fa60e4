import re

import pytest
from support.browser import chromium, opened
from support.projects import write_project
from support.results import large_report, marked_up_report, report, run, sampled, tool, workflow

from mcpflow import Evaluator
from mcpflow.reports.html import render_html
from mcpflow.results.records import StageResult
from mcpflow.results.report import Report

pytestmark = pytest.mark.browser

WRONG = StageResult("failed", "gave 3", details={"input": {"a": 1}, "expected": -1, "actual": 3}, stderr="a warning")
SUBTRACT = tool(
    "subtract",
    stages=tool().stages | {"behavior": WRONG},
    original="def subtract(a, b):\n    return a - b\n",
    prompt="Write subtract.\n\nBe brief.",
)
TWO_MODELS = Report(
    (
        run(workflow(tool("add"), SUBTRACT, tool("divide"), verdict="F"), model="a/x"),
        run(workflow(tool("add"), tool("subtract"), tool("divide", "PPES")), model="b/y"),
    )
)

PHONE = {"viewport": {"width": 360, "height": 740}}


def failing(name, sample=0, **messages):
    stages = {stage: StageResult("failed", message) for stage, message in messages.items()}
    return tool(name, stages=tool().stages | stages, sample=sample)


# Each model fails `subtract` in its own way, and b/y at two stages.
RIVALS = Report(
    (
        run(
            workflow(failing("add", behavior="x adds badly"), failing("subtract", individual="x crashed")),
            workflow(failing("send", behavior="x sent twice"), name="Mail"),
            model="a/x",
        ),
        run(
            workflow(tool("add"), failing("subtract", individual="y crashed", behavior="y gave 7")),
            workflow(tool("send"), name="Mail", verdict="F"),
            model="b/y",
        ),
    )
)


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def show(browser, tmp_path):
    def open_report(result, **options):
        (tmp_path / "report.html").write_text(render_html(result), encoding="utf-8")
        return opened(browser, tmp_path / "report.html", **options)

    return open_report


def listed(page):
    return page.locator("#grid tbody tr:visible th").all_inner_texts()


@pytest.mark.parametrize("failure", ["#grid .mark.failed", "#grid .reason div", ".node.failed"])
def test_one_click_leads_from_a_failure_to_all_of_its_evidence(show, failure):
    with show(TWO_MODELS) as page:
        page.locator(failure).first.click()
        sections = page.locator("dialog section:visible").all()
        shown = {one.locator("h4").inner_text(): one.locator("pre").text_content() for one in sections}
        expected = {"expected": "-1", "actual": "3", "stderr": "a warning"}
        assert shown.items() >= (expected | {"Prompt": SUBTRACT.prompt, "Reply": SUBTRACT.reply}).items()
        assert page.locator(".line.failed:not(.differs)").all_text_contents() == ["-     return a - b"]
        assert page.locator(".line.passed:not(.differs)").all_text_contents() == ["+     return a + b"]


def test_a_failed_workflow_leads_to_its_tools(show):
    with show(TWO_MODELS) as page:
        page.click(".flow .mark.failed")
        assert "workflow went wrong" in page.inner_text("dialog")
        page.click("dialog button:has-text('subtract')")
        assert "gave 3" in page.inner_text("dialog")


def test_search_and_filters(show):
    with show(TWO_MODELS) as page:
        assert listed(page) == ["subtract", "divide", "add"]
        page.fill("[name=search]", "GAVE 3")
        assert listed(page) == ["subtract"]
        page.fill("[name=search]", "")
        page.select_option("[name=verdict]", "error")
        assert listed(page) == ["divide"]
        page.select_option("[name=run]", label="a/x")
        assert (listed(page), page.inner_text("#count")) == ([], "0 of 3 tools")
        page.select_option("[name=verdict]", "")
        page.select_option("[name=stage]", "behavior")
        assert listed(page) == ["subtract"]


def test_the_keyboard_is_enough(show):
    with show(TWO_MODELS) as page:
        page.keyboard.press("/")
        page.keyboard.type("subtract")
        assert listed(page) == ["subtract"]
        for key in ["Tab"] * 4 + ["Enter"]:
            page.keyboard.press(key)
        assert "gave 3" in page.inner_text("dialog[open]")
        page.keyboard.press("Escape")
        assert page.evaluate("document.activeElement.className") == "mark failed"
        page.locator(".node.failed").press("Enter")
        assert page.is_visible("dialog")


def test_the_theme_follows_the_system_and_the_button(show):
    def brightness(page):
        return page.evaluate("Number(getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0])")

    with show(TWO_MODELS, color_scheme="dark") as page:
        assert brightness(page) < 50
        page.click("#theme")
        assert brightness(page) > 200


def expect(subject):
    from playwright.sync_api import expect

    expect.set_options(timeout=30_000)
    return expect(subject)


def choose(page, **choices):
    for name, value in choices.items():
        page.select_option(f"[name={name}]", value)


def choices(page):
    return [page.input_value(f"[name={name}]") for name in ("search", "verdict", "stage", "run")]


def test_a_reload_keeps_the_filters_and_the_open_failure_and_back_closes_it(show):
    with show(RIVALS) as page:
        page.fill("[name=search]", "gave 7")
        choose(page, run="b/y", stage="behavior")
        page.click("#grid .mark:enabled:visible")
        page.reload()
        expect(page.locator("dialog")).to_contain_text("y gave 7")
        page.go_back()
        expect(page.locator("dialog")).to_be_hidden()
        assert (choices(page), listed(page)) == (["gave 7", "", "behavior", "b/y"], ["subtract"])
        page.go_forward()
        expect(page.locator("dialog")).to_be_visible()


def test_the_list_and_the_filters_agree_after_leaving_and_coming_back(show):
    with show(RIVALS) as page:
        choose(page, run="b/y", verdict="failed")
        page.goto("about:blank")
        page.go_back()
        assert (choices(page), listed(page)) == (["", "failed", "", "b/y"], ["subtract"])
        page.evaluate("location.hash = 'run=a/x&stage=behavior'")
        expect(page.locator("#grid tbody th")).to_have_text(["add", "send"])
        page.go_back()
        expect(page.locator("#grid tbody th")).to_have_text(["subtract"])
        assert choices(page) == ["", "failed", "", "b/y"]


def test_a_link_opens_its_result_and_closing_that_stays_on_the_page(show):
    with show(RIVALS) as page:
        address = page.url
        page.goto("about:blank")
        page.goto(f"{address}#open=b/y/example/mail/0")
        page.click("dialog button:has-text('send')")
        expect(page.locator("#details-title")).to_contain_text("send")
        page.go_back()
        expect(page.locator("#details-title")).to_contain_text("Mail")
        page.go_forward()
        page.click("#close")
        expect(page).to_have_url(f"{address}#")
        assert (page.is_visible("dialog"), len(listed(page))) == (False, 3)


def test_an_address_that_names_what_the_report_lacks_shows_everything(show):
    with show(RIVALS) as page:
        page.goto(f"{page.url}#run=gone&stage=%E0%A4%A&verdict=x&open=constructor")
        page.reload()
        assert (choices(page), len(listed(page)), page.is_visible("dialog")) == ([""] * 4, 3, False)


@pytest.mark.parametrize("opener", ["#grid .reason div", "#grid .mark:enabled:visible", ".node:enabled"])
def test_the_reason_shown_and_opened_is_that_of_the_chosen_model_and_stage(show, opener):
    with show(RIVALS) as page:
        choose(page, run="b/y", stage="behavior")
        assert page.locator("#grid .reason").all_inner_texts() == ["behavior: y gave 7"]
        page.click(opener)
        assert page.inner_text("#details-where").startswith("b/y")
        assert page.locator("dialog .notice").first.text_content() == "behavior  y gave 7"


def test_the_reason_is_the_one_that_was_searched_for_and_names_its_model(show):
    with show(RIVALS) as page:
        page.fill("[name=search]", "gave 7")
        assert page.locator("#grid .reason").all_inner_texts() == ["b/y · behavior: y gave 7"]


def test_the_graphs_the_totals_and_the_order_follow_the_filters(show):
    def graphs():
        return [" ".join(one.split()[:4]) for one in page.locator(".flow .toolbar").all_inner_texts()]

    with show(RIVALS) as page:
        choose(page, run="b/y")
        assert listed(page) == ["subtract", "add", "send"]
        assert graphs() == ["Math example · b/y", "Mail example · b/y"]
        assert page.locator(".tile.failed:visible b").all_inner_texts() == ["1"]
        for part in ("#funnels h2", "#models tbody th", "#grid thead"):
            [shown] = page.locator(f"{part}:visible").all_inner_texts()
            assert ("b/y" in shown, "a/x" in shown) == (True, False)
        choose(page, stage="behavior")
        assert graphs() == ["Math example · b/y"]
        assert page.locator(".funnel tr:visible:not(.unmatched) th").all_inner_texts() == ["behavior"]
        choose(page, stage="workflow")
        assert (graphs(), listed(page)) == (["Mail example · b/y"], [])
        choose(page, run="a/x")
        assert (graphs(), page.is_visible("#no-workflows")) == ([], True)


def test_tab_visits_only_what_the_filters_leave(show):
    with show(RIVALS) as page:
        choose(page, run="a/x", stage="behavior")
        page.focus("[name=run]")
        visited = []
        for _ in range(4):
            page.keyboard.press("Tab")
            page.keyboard.press("Enter")
            visited.append(page.locator("dialog[open] .notice").first.text_content())
            page.keyboard.press("Escape")
        assert visited == ["behavior  x adds badly", "behavior  x sent twice"] * 2
        page.keyboard.press("Tab")
        assert page.evaluate("document.activeElement.tagName") == "SUMMARY"


SAFE = '''
from fastmcp import FastMCP

mcp = FastMCP("safe")
WRONG = []


@mcp.tool
def unlock(pin: int) -> bool:
    """True for the pin 7. Any other is added to WRONG, and raises ValueError."""
    if pin != 7:
        WRONG.append(pin)
        raise ValueError("That is not the pin.")
    return True


@mcp.tool
def wrong_tries() -> int:
    """The length of WRONG."""
    return len(WRONG)


mcp.run()
'''


def test_a_real_failure_of_several_steps_gives_its_calls_and_no_traceback_of_another(show, tmp_path):
    project = write_project(tmp_path / "safe", SAFE, [("unlock", {"pin": 7}), ("wrong_tries", {})])
    forgets = "def unlock(pin: int) -> bool:\n    if pin != 7:\n        raise ValueError('Wrong pin.')\n    return True"
    result = Evaluator(project).validate("unlock", forgets)
    with show(report(workflow(result))) as page:
        page.click("#grid .mark")
        assert [call.partition("(")[0] for call in page.locator(".calls li").all_inner_texts()] == [
            "unlock",
            "wrong_tries",
        ]
        assert page.locator(".differs").all_inner_texts() == ["1", "0"]
        assert "Traceback (most" not in page.inner_text("dialog")
        page.click("summary:has-text('Tracebacks of other calls')")
        assert "ValueError: Wrong pin." in page.inner_text("dialog")


def test_the_line_that_differs_is_marked_and_in_view(show):
    rows = [{"id": n, "note": "ok"} for n in range(100)]
    wrong = [*rows[:70], {"note": "ok", "id": -1}, *rows[71:]]
    stage = StageResult("failed", "differs", details={"expected": rows, "actual": wrong})
    with show(report(workflow(tool(stages={"behavior": stage})))) as page:
        page.click("#grid .mark")
        assert [line.strip() for line in page.locator(".differs").all_inner_texts()] == ['"id": 70,', '"id": -1,']
        expect(page.locator(".differs.failed")).to_be_in_viewport()


def long_names():
    name = "reconcile_the_quarterly_ledger_entries"
    flows = sampled("A Workflow With A Long Name", **{f"{name}_{n}": "PPPPPPPPPF" for n in range(8)})
    return Report(tuple(run(*flows, model=f"openai/a-model-with-a-long-name-2026-01-0{n}") for n in range(4)))


def test_on_a_phone_nothing_lies_off_to_the_side(show):
    with show(long_names(), **PHONE) as page:
        overflowing = (
            "all => all.filter(one => one.scrollWidth > one.clientWidth).map(one => one.outerHTML.slice(0, 80))"
        )
        assert page.locator("html, .scroll, .card").evaluate_all(overflowing) == []
        row = page.locator("#grid tbody tr").first
        row.evaluate("row => row.scrollIntoView()")
        for part in (row.locator("th"), row.locator(".mark.failed").last, row.locator(".reason div")):
            expect(part).to_be_in_viewport(ratio=0.99)
        row.locator(".mark.failed").last.click()
        assert page.locator("dialog").evaluate_all(overflowing) == []


def test_a_tools_name_stays_in_view_while_a_wide_table_scrolls(show):
    with show(long_names(), viewport={"width": 800, "height": 600}) as page:
        row = page.locator("#grid tbody tr").first
        row.locator(".reason").evaluate("cell => cell.scrollIntoView({inline: 'end', block: 'center'})")
        assert page.evaluate("document.querySelector('#grid').parentElement.scrollLeft") > 0
        expect(row.locator("th")).to_be_in_viewport(ratio=0.99)


def drag(page, start, end):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=4)
    page.mouse.up()


def test_selecting_text_neither_opens_nor_closes_the_dialog(show):
    with show(TWO_MODELS) as page:
        reason = page.locator("#grid .reason div").first
        reason.scroll_into_view_if_needed()
        box = reason.bounding_box()
        drag(page, (box["x"] + 2, box["y"] + 8), (box["x"] + 90, box["y"] + 8))
        assert not page.is_visible("dialog")
        page.click("#grid .mark.failed")
        box = page.locator("dialog .notice").first.bounding_box()
        inside, outside = (box["x"] + 120, box["y"] + 15), (5, box["y"] + 15)
        drag(page, inside, outside)
        assert "behavior" in page.evaluate("String(getSelection())")
        drag(page, outside, inside)
        assert page.is_visible("dialog")
        page.mouse.click(*outside)
        assert not page.is_visible("dialog")


def test_the_page_explains_its_terms_without_a_pointer(show):
    with show(TWO_MODELS, **PHONE) as page:
        shown = page.inner_text("main")
        assert "pass@1 is the chance that one reply" in shown
        assert re.search("On these tools.*sampling alone.*On other workflows like these.*choice of workflows", shown)
        assert page.locator("#stages dt").all_inner_texts() == [*tool().stages, "workflow"]
        assert "registration Does the server list the tool" in shown


def test_markup_in_results_stays_text(show):
    with show(marked_up_report()) as page:
        for mark in page.locator(".mark").all():
            mark.click()
            assert '<img src=x onerror="window.hit=1">' in page.inner_text("dialog")
            assert page.locator("img, a").count() == 0
            page.keyboard.press("Escape")
        assert page.evaluate("window.hit") is None


def test_five_thousand_results_are_paged_and_all_searchable(show):
    with show(large_report(workflows=500)) as page:
        assert (page.inner_text("#count"), len(listed(page))) == ("5000 of 5000 tools", 100)
        page.click("#more-tools")
        assert len(listed(page)) == 500
        page.fill("[name=search]", "tool_499_9")
        page.click("#grid .mark:visible")
        assert "Write tool_499_9." in page.inner_text("dialog")
