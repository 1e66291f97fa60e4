"""`mcpflow.compare`."""

import os

from mcpflow.errors import ConfigError
from mcpflow.results.comparison import Comparison, compare_runs
from mcpflow.results.phrases import listed, run_labels
from mcpflow.results.records import Run
from mcpflow.results.report import Report, load

Results = Report | Run | str | os.PathLike[str]


def compare(a: Results, b: Results) -> Comparison:
    """How `b` does against `a`, tool by tool. Each is a run, or a report or a results folder that holds one.

    Raises an MCPFlowError if they have no judged tool in common.
    """
    first, second = _one_run(a), _one_run(b)
    baseline, other = run_labels([first, second])
    return compare_runs(first, second, (baseline, other))


def _one_run(results: Results) -> Run:
    if isinstance(results, Run):
        return results
    if not isinstance(results, Report | str | os.PathLike):
        raise ConfigError(f"compare takes a Report, one of its runs or a results folder, not {type(results).__name__}.")
    runs = (results if isinstance(results, Report) else load(results)).runs
    if len(runs) != 1:
        raise ConfigError(
            f"compare takes one run on each side, and {results} holds {listed(run_labels(runs)) or 'none'}. "
            "Choose one, as in compare(report.runs[0], report.runs[1])."
        )
    return runs[0]
