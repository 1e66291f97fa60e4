"""Run the project's tests with pytest, and emit how each one ended. Runs on the project's Python."""

import os
import sys
from collections.abc import Callable
from typing import Any


class Reporter:
    def __init__(self, emit: Callable[[Any], None]) -> None:
        self.emit = emit

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self.emit({"test": report.nodeid, "passed": False, "why": summary(report)})

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.failed or report.skipped:
            self.emit({"test": report.nodeid, "passed": False, "why": summary(report)})
        elif report.when == "call":
            self.emit({"test": report.nodeid, "passed": True, "why": ""})


def summary(report: Any) -> str:
    crash = getattr(report.longrepr, "reprcrash", None)
    if crash is not None:
        return str(crash.message)
    return "it was skipped" if report.skipped else str(report.longreprtext.strip().rpartition("\n")[2])


def main(payload: Any, emit: Callable[[Any], None]) -> None:
    import pytest

    # Tests import the tools as the runner does (mcp_server.tools.x) or as the server does (tools.x).
    sys.path[:0] = [os.getcwd(), os.path.abspath("mcp_server")]
    options = ["-q", "--tb=short", "--color=no", "-p", "no:cacheprovider", "-o", "addopts=", "--rootdir=."]
    pytest.main([*options, "--continue-on-collection-errors", "tests"], plugins=[Reporter(emit)])
    emit({"finished": True})
