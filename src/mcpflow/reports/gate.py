"""Whether results are good enough for `--fail-under`."""

from mcpflow.results.phrases import percent
from mcpflow.results.report import Report


def gate(report: Report, least: float) -> tuple[int, str]:
    """The exit status, and the reason if it is not 0."""
    if report.stopped:
        return 3, "The run stopped early, so its rates are incomplete."
    if report.has_errors:
        return 3, "The results hold errors, so their rates are incomplete."
    rate = report.pass_at_1
    if rate is None:
        return 1, "--fail-under needs pass@1, which was not measured. It takes the individual stage."
    if rate < least - 1e-12:  # a mean of fractions can fall one rounding error short of its true value
        return 1, f"pass@1 is {percent(rate, 2)}, under the {percent(least, 2)} of --fail-under."
    return 0, ""
