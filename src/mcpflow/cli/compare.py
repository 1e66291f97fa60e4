"""`mcpflow compare`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from mcpflow.errors import ConfigError
from mcpflow.reports.comparison import comparisons_json, render_comparisons
from mcpflow.results.comparison import compare_runs, firsts
from mcpflow.results.phrases import run_labels
from mcpflow.results.records import Run
from mcpflow.results.report import load


def compare(*folders: Path, json: Annotated[bool, Parameter(negative="")] = False) -> int:
    """Compare saved runs, tool by tool. Each run is compared with the first of its task.

    Args:
        folders: Results folders. One is enough if it holds several models or prompts.
        json: Print JSON instead of text.
    """
    labels: list[str] = []
    runs: list[Run] = []
    for folder in folders:
        found = load(folder).runs
        labels += [f"{label} in {folder}" if len(folders) > 1 else label for label in run_labels(found)]
        runs += found
    labels = [f"{label} #{n}" if labels.count(label) > 1 else label for n, label in enumerate(labels, 1)]
    if len(runs) < 2:
        raise ConfigError(
            f"A comparison takes two runs or more, not {len(runs)}. "
            "Give two results folders, or one that holds several models or prompts."
        )
    pairs = firsts(runs) or {1: 0}  # the second is refused, with the reason
    comparisons = [compare_runs(runs[first], runs[n], (labels[first], labels[n])) for n, first in pairs.items()]
    print(comparisons_json(comparisons) if json else render_comparisons(comparisons))
    return 0
