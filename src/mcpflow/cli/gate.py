"""The exit status of a finished evaluation."""

import sys
from typing import TYPE_CHECKING

from mcpflow.cli import STOPPED
from mcpflow.reports.terminal import one_line
from mcpflow.results.metrics import unjudged
from mcpflow.results.phrases import listed

if TYPE_CHECKING:
    from mcpflow.results.report import Report

UNDER_THRESHOLD = 1


def gate(report: "Report", threshold: float | None) -> int:
    """3 for errors or an early stop. With `--fail-under`, 3 for a missing reply and 1 for a low pass@1. Else 0."""
    if report.has_errors or report.stopped:
        return STOPPED
    if threshold is not None and (lacking := [name for run in report.runs for name in unjudged(run)]):
        advice = 'Add their replies ("" for an empty one), or choose the tools to judge with --tool.'
        message = f"--fail-under needs a reply for every tool, and there is none for {listed(lacking)}. {advice}"
        print(f"mcpflow: {one_line(message)}", file=sys.stderr)
        return STOPPED
    rate = report.pass_at_1
    if threshold is None or (rate is not None and rate >= threshold):
        return 0
    measured = "was not measured, as the stage that a pass rests on did not run" if rate is None else f"is {rate:.2%}"
    print(f"mcpflow: pass@1 {measured}; --fail-under asks for {threshold:.2%}.", file=sys.stderr)
    return UNDER_THRESHOLD
