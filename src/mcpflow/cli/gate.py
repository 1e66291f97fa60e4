"""The exit status of a finished evaluation."""

import sys
from typing import TYPE_CHECKING

from mcpflow.cli import STOPPED

if TYPE_CHECKING:
    from mcpflow.results.report import Report

UNDER_THRESHOLD = 1


def gate(report: "Report", threshold: float | None) -> int:
    """3 for errors or an early stop, 1 for a pass@1 under `--fail-under`, else 0."""
    if report.has_errors or report.stopped:
        return STOPPED
    rate = report.pass_at_1
    if threshold is None or (rate is not None and rate >= threshold):
        return 0
    measured = "was not measured, as the individual stage did not run" if rate is None else f"is {rate:.2%}"
    print(f"mcpflow: pass@1 {measured}; --fail-under asks for {threshold:.2%}.", file=sys.stderr)
    return UNDER_THRESHOLD
