"""The results of test cases, for the console, for CI services and for a browser."""

from collections import defaultdict

from mcpflow.cases.explaining import explain
from mcpflow.cases.records import CaseResult
from mcpflow.cases.report import CaseReport
from mcpflow.reports.changes import coverage_lines
from mcpflow.reports.junit_xml import JUnitCase, JUnitSuite, junit_xml
from mcpflow.reports.terminal import aligned, one_line
from mcpflow.results.markup import MARKS
from mcpflow.results.metrics import Tally
from mcpflow.results.phrases import counted, percent, seconds
from mcpflow.results.records import Status
from mcpflow.servers.logs import inert

_ORDER = (Status.FAILED, Status.ERROR, Status.PASSED, Status.SKIPPED)


def render_console(report: CaseReport) -> str:
    lines = ["=== Test Case Results ===", *(f"Server: {one.name} ({one.address})" for one in report.servers), ""]
    rows = [["Tool", "Passed", "Failed", "Errors", "Skipped", "Time"]]
    for tool, cases in _by_tool(report).items():
        tally = Tally.of(case.status for case in cases)
        counts = (tally.passed, tally.failed, tally.errors, tally.skipped)
        rows.append([tool, *map(str, counts), seconds(sum(case.seconds for case in cases))])
    lines += aligned(rows)
    for case in report.cases:
        if case.status in (Status.FAILED, Status.ERROR):
            about = f": {case.description}" if case.description else ""
            lines += ["", f"{MARKS[case.status]} {case.id} [{case.status}]{about}"]
            lines += [f"    {line}" for line in explain(case, width=300, stderr_lines=8)]
    if remarks := _remarks(report):
        lines += ["", *remarks]
    tally = report.tally
    expected = f" ({report.xfailed} of them xfailed)" if report.xfailed else ""
    lines += [
        "",
        f"{counted(tally.total, 'case')}: {tally.passed} passed, {tally.failed} failed, "
        f"{counted(tally.errors, 'error')}, {tally.skipped} skipped{expected}, in {seconds(report.seconds)}",
        f"Pass rate: {percent(tally.rate, 2)}",
    ]
    return "\n".join(inert(one_line(line)) for line in lines)


def render_junit(report: CaseReport) -> str:
    suites = [JUnitSuite(name=tool, cases=tuple(map(_junit_case, cases))) for tool, cases in _by_tool(report).items()]
    if problem := _no_verdict(report):  # or a CI service would show a green run
        case = JUnitCase(name="run", classname="mcpflow", status=Status.ERROR, message=problem, details=problem)
        suites.append(JUnitSuite(name="mcpflow", cases=(case,)))
    return junit_xml(suites, "mcpflow cases")


def render_html(report: CaseReport) -> str:
    from mcpflow.reports.page import render_page

    tools = [
        (tool, Tally.of(case.status for case in cases), sum(case.seconds for case in cases))
        for tool, cases in _by_tool(report).items()
    ]
    return render_page(
        "cases.html.j2",
        title="test cases",
        assets=["cases.css", "cases.js"],
        report=report,
        tools=tools,
        cases=sorted(report.cases, key=lambda case: _ORDER.index(case.status)),
        remarks=_remarks(report),
    )


def _by_tool(report: CaseReport) -> dict[str, list[CaseResult]]:
    grouped = defaultdict(list)
    for case in report.cases:
        grouped[case.tool].append(case)
    return grouped


def _junit_case(case: CaseResult) -> JUnitCase:
    return JUnitCase(
        name=case.id,
        classname=case.tool,
        status=case.status,
        message=case.message,
        details="\n".join(explain(case, stderr_lines=0)),
        seconds=case.seconds,
        stderr=case.stderr,
    )


def _no_verdict(report: CaseReport) -> str:
    if report.stopped:
        return f"Stopped early: {report.stopped}."
    return "No case ran, so nothing was tested." if report.ran_nothing else ""


def _remarks(report: CaseReport) -> list[str]:
    skipped = defaultdict(list)
    for case in report.cases:
        if case.status is Status.SKIPPED and not case.xfailed:
            skipped[case.message].append(case)
    remarks = [f"Skipped {counted(len(cases), 'case')}: {why.rstrip('.')}." for why, cases in skipped.items()]
    remarks += [f"{case.id}: {case.message}" for case in report.cases if case.xfailed]
    if talks := [case.e2e for case in report.cases if case.e2e]:
        remarks.append(
            f"End to end, of {counted(len(talks), 'case')}: the right tool in {sum(one.right_tool for one in talks)}, "
            f"the right arguments in {sum(one.right_arguments for one in talks)}, "
            f"an answer that the judge accepted in {sum(one.judge is Status.PASSED for one in talks)}."
        )
    if report.usage.requests:
        usage = report.usage
        cost = "" if usage.cost is None else f", ${usage.cost:.4f}"
        remarks.append(
            f"Model: {report.model}, {counted(usage.requests, 'request')} ({usage.cached_replies} cached){cost}."
        )
    remarks += coverage_lines(report.tools, report.unexercised) if report.tools else []
    return [*remarks, *report.notes, *filter(None, [_no_verdict(report)])]
