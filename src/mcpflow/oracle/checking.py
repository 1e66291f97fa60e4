"""Try changed code on a tool's scenarios, and find one call in which it differs from the original."""

from collections.abc import Mapping

from attrs import frozen

from mcpflow.datasets.records import Tool
from mcpflow.differential.compare import Finding, findings
from mcpflow.differential.play import play
from mcpflow.differential.refusals import is_error_result
from mcpflow.oracle.baseline import Baseline
from mcpflow.oracle.expectations import expectations_of, rules_of
from mcpflow.oracle.selection import ignored_files
from mcpflow.portable.values import fingerprint
from mcpflow.wire.call import Call
from mcpflow.wire.steps import Step

_SMALL_INPUT = 120


@frozen(kw_only=True)
class Trial:
    finding: Finding | None = None
    after: Step | None = None
    """Where the finding is in another tool's call: the last call of this tool before it."""
    calls: tuple[Call, ...] = ()
    stray_output: str = ""
    stderr: str = ""


def check_candidate(
    baseline: Baseline, tool: Tool, changes: Mapping[str, bytes], *, timeout: float | None = None, held_out: bool = True
) -> Trial:
    """Raises ServerStartError if the server does not start with the changes. `held_out` is as in `Step`."""
    expectations, rules = expectations_of(baseline, tool), rules_of(baseline, tool)
    calls: list[Call] = []
    trial = Trial()
    for scenario in expectations.scenarios:
        ignored = ignored_files(rules.original)
        steps = [step for step in scenario.steps if held_out or not step.for_held_out_mutant]
        with play(baseline, expectations.setting, steps, changes, ignored_files=ignored) as run:
            run.timeout = timeout
            found = findings(rules, expectations.setting, scenario, run)
            finding = next(found, None)
            # While no call has changed anything, a later difference is no mere consequence, and may be easier to read.
            while finding and _size(finding) > _SMALL_INPUT and _leaves_no_trace(finding):
                later = next(found, None)
                if later is None or any(step.changes_state for step in scenario.steps[finding.index : later.index]):
                    break
                finding = later if later.step.tool == tool.name and _size(later) < _size(finding) else finding
        calls += run.calls
        earlier = scenario.steps[: finding.index] if finding and finding.step.tool != tool.name else ()
        own = [step for step in earlier if step.tool == tool.name]
        after = next((step for step in own[::-1] if step.changes_state), own[-1] if own else None)
        trial = Trial(
            finding=finding, after=after, calls=tuple(calls), stray_output=run.stray_output, stderr=run.stderr
        )
        if finding:
            break
    return trial


def _leaves_no_trace(finding: Finding) -> bool:
    """A candidate that accepts what it should refuse may have stored it, whatever the original does."""
    expected, actual = finding.expected, finding.actual
    return not (actual.failure or actual.files or expected.failure or is_error_result(expected.value))


def _size(finding: Finding) -> int:
    return len(fingerprint(finding.step.arguments))
