"""The text of `mcpflow compare`."""

from collections.abc import Iterator, Sequence
from typing import Any

import attrs

from mcpflow.reports.terminal import aligned, one_line
from mcpflow.results import phrases, strict_json
from mcpflow.results.comparison import Comparison, Difference, PairedTool

MANY_COMPARISONS = "Each interval holds on its own: among many comparisons, one can exclude zero by chance."


def render_comparisons(comparisons: Sequence[Comparison]) -> str:
    lines = [line for comparison in comparisons for line in _comparison(comparison)]
    if len(comparisons) > 1:
        lines.append(MANY_COMPARISONS)
    return "\n".join(map(one_line, lines)).rstrip()


def comparisons_json(comparisons: Sequence[Comparison]) -> str:
    return strict_json.dumps({"schema_version": 1, "comparisons": list(map(_entry, comparisons))}, ascii_only=True)


def _entry(comparison: Comparison) -> dict[str, Any]:
    entry = attrs.asdict(comparison)
    for difference in filter(None, [entry["overall"], *entry["stages"].values()]):
        change = difference["change"]  # as in a summary, the bounds with no name are the wider ones
        change |= {key: change["other_workflows"][key] for key in ("low", "high")}
    return entry | {"ahead": comparison.ahead, "conclusion": comparison.conclusion}


def _comparison(comparison: Comparison) -> Iterator[str]:
    yield "=== Comparison ==="
    yield f"A: {comparison.baseline}"
    yield f"B: {comparison.other}"
    yield from (f"Warning: {warning}" for warning in comparison.warnings)
    yield ""
    rows = [_row(name, difference) for name, difference in comparison.stages.items()]
    if comparison.overall:
        rows.insert(0, _row("passed", comparison.overall))
    header = ["pass@1", "A", "B", "B - A", phrases.THESE_TOOLS, phrases.OTHER_WORKFLOWS, "pairs", "workflows"]
    yield from aligned([header, *rows])
    yield phrases.LEGEND
    yield ""
    yield comparison.conclusion
    if comparison.overall:
        yield ""
        yield f"Tools that changed: {len(comparison.changed)}"
        yield from (f"  {line}" for line in aligned([_changed(tool) for tool in comparison.changed]))
    yield ""


def _row(name: str, difference: Difference) -> list[str]:
    rates = [phrases.percent(difference.before), phrases.percent(difference.after)]
    return [name, *rates, *phrases.change(difference.change), str(difference.tools), str(difference.workflows)]


def _changed(tool: PairedTool) -> list[str]:
    return [
        "better" if tool.change > 0 else "worse",
        f"{tool.dataset}/{tool.workflow}",
        tool.tool,
        f"{tool.passed_before}/{tool.judged_before} -> {tool.passed_after}/{tool.judged_after} passed",
    ]
