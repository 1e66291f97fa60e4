"""Try a server on a tool's scenarios, and find a call in which it differs from the original."""

from collections.abc import Iterator

from attrs import evolve, frozen

from mcpflow.differential.compare import CallComparison, compare
from mcpflow.differential.play import play
from mcpflow.differential.scenario import Scenario
from mcpflow.oracle.expectations import Expectations
from mcpflow.portable.values import fingerprint
from mcpflow.wire.server import Server
from mcpflow.wire.steps import Step

_SMALL_INPUT = 120


@frozen(kw_only=True)
class Check:
    failure: CallComparison | None = None
    after: Step | None = None
    """Where the failure is in another tool's call: the last call of this tool before it."""
    stray_output: str = ""
    stderr: str = ""


def check_server(
    server: Server, tool: str, expectations: Expectations, *, timeout: float | None = None, held_out: bool = True
) -> Check:
    """Raises ServerStartError. Without `held_out`, the steps `for_held_out_mutant` are left out."""
    check = Check()
    for scenario in expectations.scenarios:
        steps = tuple(step for step in scenario.steps if held_out or not step.for_held_out_mutant)
        with play(server, evolve(scenario, steps=steps), timeout=timeout) as run:
            failures = (one for one in compare(scenario, run, run.connection.initial) if one.differences)
            failure = _easiest(failures, scenario, tool)
        earlier = scenario.steps[: failure.index] if failure and failure.step.tool != tool else ()
        own = [step for step in earlier if step.tool == tool]
        after = next((step for step in own[::-1] if step.changes_state), own[-1] if own else None)
        check = Check(
            failure=failure, after=after, stray_output=run.connection.stray_output, stderr=run.connection.stderr
        )
        if failure:
            break
    return check


def _easiest(failures: Iterator[CallComparison], scenario: Scenario, tool: str) -> CallComparison | None:
    """While no call has changed anything, a later difference is no mere consequence, and may be easier to read."""
    found = next(failures, None)
    while found and _size(found) > _SMALL_INPUT and _leaves_no_trace(found, scenario):
        later = next(failures, None)
        if later is None or any(step.changes_state for step in scenario.steps[found.index : later.index]):
            break
        found = later if later.step.tool == tool and _size(later) < _size(found) else found
    return found


def _leaves_no_trace(failure: CallComparison, scenario: Scenario) -> bool:
    """A candidate that accepts what it should refuse may have stored it, whatever the original does."""
    expected, actual = failure.expected, failure.actual
    return not (
        actual.failure or actual.files or expected.failure or scenario.contract.error_forms.match(expected.value)
    )


def _size(failure: CallComparison) -> int:
    return len(fingerprint(failure.step.arguments))
