import pytest
from support.browser import chromium, opened
from support.results import large_report, marked_up_report, run, tool, workflow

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
        assert page.locator(".line.failed").all_text_contents() == ["-     return a - b"]
        assert page.locator(".line.passed").all_text_contents() == ["+     return a + b"]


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


def test_the_page_fits_a_phone(show):
    with show(TWO_MODELS, viewport={"width": 390, "height": 800}) as page:
        assert page.evaluate("document.documentElement.scrollWidth") <= 390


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
