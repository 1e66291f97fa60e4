"""The `behavior` stage: the tool's results and effects agree with the original's."""

from typing import Any

from mcpflow.differential.compare import Finding
from mcpflow.differential.tokens import amount, tokens
from mcpflow.oracle.baseline import Baseline
from mcpflow.oracle.checking import Trial, check_candidate
from mcpflow.oracle.expectations import expectations_of, rules_of
from mcpflow.oracle.overrides import overrides_of
from mcpflow.portable.values import is_number
from mcpflow.results.records import StageResult, Status
from mcpflow.stages.individual import no_evidence, not_started, trace
from mcpflow.toolkit.candidate import Candidate
from mcpflow.wire.call import show_call, show_value
from mcpflow.wire.server import ServerStartError

_MAX_DETAIL_CHARS = 4000


class Behavior:
    name = "behavior"
    after = ("individual",)

    def prepare(self, baseline: Baseline) -> None:
        overrides_of(baseline)

    def check(self, candidate: Candidate) -> StageResult:
        baseline, tool = candidate._baseline, candidate.tool
        expectations = expectations_of(baseline, tool)
        calls = expectations.calls_of(tool.name)
        if all(expected.failure for _, expected in calls):
            return no_evidence(tool.name, expectations)
        try:
            trial = check_candidate(baseline, tool, candidate._changes)
        except ServerStartError as problem:
            return not_started(problem)
        if trial.finding is None:
            details = {"calls": len(calls), **trace(candidate, trial.calls)}
            return StageResult(Status.PASSED, expectations.limit, details=details, stdout=trial.stray_output)
        return _failure(candidate, trial, trial.finding)


def _failure(candidate: Candidate, trial: Trial, finding: Finding) -> StageResult:
    difference = finding.difference
    call = show_call(finding.step.tool, finding.actual.arguments)
    if trial.after:
        call = f"after {show_call(trial.after.tool, trial.after.arguments)}, {call}"
    underspecified = difference.underspecified or _lacks_a_secret_number(candidate, finding)
    message = " ".join(filter(None, [f"{call}:", difference.where, difference.problem]))
    details = {
        "input": finding.actual.arguments,
        "expected": _storable(difference.expected),
        "actual": _storable(difference.actual),
        "underspecified": underspecified,
        "tool": finding.step.tool,
        "where": difference.where,
    }
    return StageResult(
        Status.FAILED,
        f"{message} (underspecified: the prompt does not give this)" if underspecified else message,
        feedback=_feedback(call, finding),
        details=details | trace(candidate, trial.calls),
        stdout=trial.stray_output,
        stderr=trial.stderr,
    )


def _feedback(call: str, finding: Finding) -> str:
    """Only what the candidate itself did: even the name of a missing key is one of the original's outputs."""
    actual = finding.actual
    did = f"failed: {actual.failure}" if actual.failure else f"gave {show_value(actual.value, 400)}"
    wrong = "the files that it leaves are" if finding.in_files else "that is"
    return f"{call} {did}, and {wrong} not what the tool's description asks for."


def _lacks_a_secret_number(candidate: Candidate, finding: Finding) -> bool:
    """Whether a wrong value may be down to a constant that the prompt does not give. It never changes a verdict."""
    expected, actual = finding.difference.expected, finding.difference.actual
    if finding.actual.failure or not (type(expected) is type(actual) or (is_number(expected) and is_number(actual))):
        return False
    used = {abs(value) for token in tokens(candidate.code.replace("_", "")) if (value := amount(token))}
    return not used.issuperset(rules_of(candidate._baseline, candidate.tool).literals.secret_numbers)


def _storable(value: Any) -> Any:
    shown = show_value(value, _MAX_DETAIL_CHARS)
    return shown if len(shown) == _MAX_DETAIL_CHARS else value
