"""Write JUnit XML, the test report that CI services read."""

import re
from collections.abc import Iterable, Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from attrs import Factory, frozen

from mcpflow.reports.terminal import printable
from mcpflow.results.metrics import Tally
from mcpflow.results.records import Status

_TAGS = {Status.FAILED: "failure", Status.ERROR: "error", Status.SKIPPED: "skipped"}
_NOT_XML = re.compile("[\ufffe\uffff]")


@frozen(kw_only=True)
class JUnitCase:
    name: str
    classname: str
    status: Status
    message: str = ""
    details: str = ""
    """The text of the failure or the error."""
    seconds: float = 0.0
    stdout: str = ""
    stderr: str = ""


@frozen(kw_only=True)
class JUnitSuite:
    name: str
    cases: tuple[JUnitCase, ...]
    properties: dict[str, str] = Factory(dict)


def junit_xml(suites: Iterable[JUnitSuite], name: str = "mcpflow") -> str:
    """A well-formed document, whatever characters the texts hold."""
    suites = list(suites)
    root = Element("testsuites", _totals(name, [case for suite in suites for case in suite.cases]))
    for suite in suites:
        element = SubElement(root, "testsuite", _totals(suite.name, suite.cases))
        if suite.properties:
            properties = SubElement(element, "properties")
            for key, value in suite.properties.items():
                SubElement(properties, "property", name=_text(key), value=_text(value))
        element.extend([_case(case) for case in suite.cases])
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _totals(name: str, cases: Sequence[JUnitCase]) -> dict[str, str]:
    tally = Tally.of(case.status for case in cases)
    return {
        "name": _text(name),
        "tests": str(tally.total),
        "failures": str(tally.failed),
        "errors": str(tally.errors),
        "skipped": str(tally.skipped),
        "time": f"{sum(case.seconds for case in cases):.3f}",
    }


def _case(case: JUnitCase) -> Element:
    element = Element("testcase", classname=_text(case.classname), name=_text(case.name), time=f"{case.seconds:.3f}")
    if tag := _TAGS.get(case.status):
        SubElement(element, tag, message=_text(case.message)).text = _text(case.details)
    for tag, output in (("system-out", case.stdout), ("system-err", case.stderr)):
        if output:
            SubElement(element, tag).text = _text(output)
    return element


def _text(text: str) -> str:
    return _NOT_XML.sub(lambda match: ascii(match[0])[1:-1], printable(text))
