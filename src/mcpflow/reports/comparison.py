"""The text of `mcpflow compare`."""

from collections.abc import Iterator, Sequence

import attrs

from mcpflow.reports.terminal import aligned, one_line
from mcpflow.results import phrases, strict_json
from mcpflow.results.comparison import Comparison, Difference, PairedTool


def render_comparisons(comparisons: Sequence[Comparison]) -> str:
    lines = [line for comparison in comparisons for line in _comparison(comparison)]
    if len(comparisons) > 1:
        lines.append("Each interval holds on its own: among many comparisons, one can exclude zero by chance.")
    return "\n".join(map(one_line, lines)).rstrip()


def comparisons_json(comparisons: Sequence[Comparison]) -> str:
    entries = [attrs.asdict(comparison) | {"conclusion": comparison.conclusion} for comparison in comparisons]
    return strict_json.dumps({"schema_version": 1, "comparisons": entries}, ascii_only=True)


def _comparison(comparison: Comparison) -> Iterator[str]:
    yield "=== Comparison ==="
    yield f"A: {comparison.baseline}"
    yield f"B: {comparison.other}"
    yield from (f"Warning: {warning}" for warning in comparison.warnings)
    yield ""
    rows = [_row(name, difference) for name, difference in comparison.stages.items()]
    if comparison.overall:
        rows.insert(0, _row("passed", comparison.overall))
    if rows:
        yield from aligned([["pass@1", "A", "B", "difference (B - A)", "95% interval", "pairs", "workflows"], *rows])
        yield ""
    yield comparison.conclusion
    if comparison.overall:
        yield ""
        yield f"Tools that changed: {len(comparison.changed)}"
        yield from (f"  {line}" for line in aligned([_changed(tool) for tool in comparison.changed]))
    yield ""


def _row(name: str, difference: Difference) -> list[str]:
    change = difference.change
    return [
        name,
        phrases.percent(difference.before),
        phrases.percent(difference.after),
        f"{change.value * 100:+.1f} points",
        f"{change.low * 100:+.1f} to {change.high * 100:+.1f}",
        str(difference.tools),
        str(difference.workflows),
    ]


def _changed(tool: PairedTool) -> list[str]:
    return [
        "better" if tool.change > 0 else "worse",
        f"{tool.dataset}/{tool.workflow}",
        tool.tool,
        f"{tool.passed_before}/{tool.judged_before} -> {tool.passed_after}/{tool.judged_after} passed",
    ]
