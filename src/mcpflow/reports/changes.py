"""What differs between two versions of a server, for the console, a pull request, CI services and a browser."""

from collections import Counter
from collections.abc import Mapping

from mcpflow.cases.versions.changes import FILES, Change, DiffReport, Level
from mcpflow.reports.junit_xml import JUnitCase, JUnitSuite, junit_xml
from mcpflow.reports.markdown_text import cell, code, table
from mcpflow.reports.page import render_page
from mcpflow.reports.terminal import one_line
from mcpflow.results import strict_json
from mcpflow.results.phrases import counted, listed
from mcpflow.results.records import Status


def render_files(report: DiffReport) -> dict[str, str]:
    page = render_page(
        "changes.html.j2", title="changes", assets=["cases.css"], report=report, summary=_summary(report)
    )
    texts = {"json": report.to_json(), "markdown": _markdown(report), "junit": _junit(report), "html": page}
    return {FILES[kind]: text for kind, text in texts.items()}


def render_console(report: DiffReport) -> str:
    lines = [f"{change.level:12}{change.tool}: {change.message}" for change in report.changes]
    lines += ["", *coverage_lines(report.tools, report.unexercised), *report.notes, _summary(report)]
    return "\n".join(map(one_line, lines)).strip()


def coverage_lines(tools: int, unexercised: Mapping[str, str]) -> list[str]:
    by_reason: dict[str, list[str]] = {}
    for name, reason in unexercised.items():
        by_reason.setdefault(reason, []).append(name)
    head = f"Exercised {tools - len(unexercised)} of {counted(tools, 'tool')}{'. Not these:' if unexercised else '.'}"
    return [head, *(f"  {listed(names)}: {reason}" for reason, names in by_reason.items())]


def _summary(report: DiffReport) -> str:
    counts = Counter(change.level for change in report.changes)
    found = ", ".join(f"{counts[level]} {level}" for level in Level if counts[level])
    calls = f"in {counted(report.calls, 'call')} that exercised {report.exercised} of {counted(report.tools, 'tool')}"
    return f"Changes: {found}, {calls}." if found else f"No change, {calls}."


def _markdown(report: DiffReport) -> str:
    lines = ["# Changes", "", _summary(report), ""]
    lines += table(
        ["Level", "Tool", "Change"], ([one.level, cell(one.tool), cell(one.message)] for one in report.changes)
    )
    lines += table(["Not exercised", "Why"], ([cell(name), cell(why)] for name, why in report.unexercised.items()))
    return "\n".join([*lines, *(f"- {code(note)}" for note in report.notes)]).strip() + "\n"


def _junit(report: DiffReport) -> str:
    def case(tool: str) -> JUnitCase:
        own = [change for change in report.changes if change.tool == tool]
        failing, why_not = [change for change in own if change.level.fails], report.unexercised.get(tool, "")
        return JUnitCase(
            name=tool,
            classname="diff",
            status=Status.FAILED if failing else Status.SKIPPED if why_not else Status.PASSED,
            message=failing[0].message if failing else why_not,
            details="\n\n".join(map(_in_full, failing)),
            stdout="\n".join(f"{change.level}: {change.message}" for change in own if change not in failing),
        )

    return junit_xml([JUnitSuite(name="diff", cases=tuple(map(case, report.names)))], "mcpflow diff")


def _in_full(change: Change) -> str:
    values = {"input": change.input, "old": change.old, "new": change.new}
    return "\n".join(
        [f"{change.level}: {change.message}", *(f"{key}: {strict_json.dumps(one)}" for key, one in values.items())]
    )
