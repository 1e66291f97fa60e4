"""The `individual` stage: with only this tool replaced, it is called, and it runs wherever the original ran."""

from collections.abc import Sequence
from typing import Any

from attrs import evolve

from mcpflow.stages.explaining import explained, no_evidence, not_started, show_run, stderr_of
from mcpflow.toolkit import (
    Batch,
    Call,
    Candidate,
    CaseResult,
    Connection,
    FailureKind,
    Finding,
    Reference,
    Scenario,
    ServerStartError,
    StageResult,
    Status,
    Step,
    failure,
    kind_of_crash,
    one_line,
    play,
    show_call,
    show_value,
)


class Individual:
    name = "individual"
    after = ("registration",)
    original_must_pass = True

    def prepare(self, reference: Reference) -> None:
        reference.cases()

    def check(self, candidate: Candidate) -> StageResult:
        examination = _Examination(candidate)
        try:
            verdict = examination.verdict()
        except ServerStartError as problem:
            return not_started(problem)
        stdout = "".join(run.stray_output for run in examination.runs)
        if stdout.strip():
            note = f"it wrote {show_value(one_line(stdout, 80))} to stdout, which carries the protocol"
            verdict = evolve(verdict, message="; ".join(filter(None, [verdict.message, note])))
            verdict = evolve(verdict, feedback=f"{verdict.feedback}; {note}") if verdict.feedback else verdict
        if verdict.status is Status.FAILED:
            return evolve(verdict, stdout=stdout)
        return evolve(verdict, stdout=stdout, stderr="".join(run.stderr for run in examination.runs))


class _Examination:
    def __init__(self, candidate: Candidate) -> None:
        self._candidate = candidate
        self._reference = candidate.reference
        self._tool = candidate.tool.name
        self._worked = 0
        self.runs: list[Connection] = []

    def verdict(self) -> StageResult:
        replay, spared = self._reference.replay, self._candidate.spared
        if failed := self._repeat(replay.only([n for n, step in enumerate(replay.steps) if step.tool not in spared])):
            return failed
        in_workflow = self._worked
        checked = self._reference.checked_cases(self._tool)
        for batch in checked.batches:
            if failed := self._cases(batch):
                return failed
        if not in_workflow:
            for scenario in self._reference.expectations(self._tool).scenarios:
                if failed := self._repeat(scenario):
                    return failed
        if not self._worked:
            return no_evidence(self._tool, self._reference.expectations(self._tool))
        details: dict[str, Any] = {"calls": self._worked, "cases": sum(len(batch.judged) for batch in checked.batches)}
        if checked.rejected:
            details["cases_the_original_fails"] = [result.id for result in checked.rejected]
        message = "" if in_workflow else "the workflow makes no working call of it, so it was tried on other inputs"
        return StageResult(Status.PASSED, message, details=details)

    def _repeat(self, scenario: Scenario) -> StageResult | None:
        """Make the calls up to this tool's last. Those of other tools only build the state."""
        own = [index for index, step in enumerate(scenario.steps) if step.tool == self._tool]
        if not own:
            return None
        with play(self._candidate.server, scenario, effects=False) as run:
            self.runs.append(run.connection)
            for index, original, seen in zip(range(own[-1] + 1), scenario.expected, run, strict=False):
                if index not in own or (original.failure and not original.refused):
                    continue
                if seen.failure and not (original.refused and seen.refused):
                    break
                self._worked += not original.failure
            else:
                return None
        last, steps = run.calls[-1], scenario.steps[: index + 1]
        if not last.lost and (finding := self._explain(evolve(scenario, steps=steps))) and finding.call.actual.failure:
            return explained(finding, self._tool, actual=finding.call.actual.failure)
        # What is left is a lost call, or an exception where the original refuses in its result.
        open_form = (
            not last.lost
            and self._reference.offline
            and not finding
            and not self._reference.original(self._tool).is_fully_told
        )
        return failure(
            f"{show_call(self._tool, seen.arguments)} failed: {seen.failure}",
            kind_of_crash(seen.failure, seen.exception),
            unsettled="the form of this refusal" if open_form else "",
            stderr=last.stderr,
            input=seen.arguments,
            actual=seen.failure,
        )

    def _explain(self, scenario: Scenario) -> Finding | None:
        if self._candidate.brief:
            return None
        return self._candidate.examiner.explain(self._candidate.server, scenario)

    def _cases(self, batch: Batch) -> StageResult | None:
        with self._candidate.server.open() as run:
            self.runs.append(run)
            results = self._reference.run_cases(run, batch.cases)
        for place, result in enumerate(results):
            cut_short = place == len(results) - 1 < len(batch.cases) - 1
            if result.passed or not (place in batch.judged or cut_short):
                continue
            # The original has passed this very case, so whatever keeps a rule from holding is the candidate's doing.
            count = sum(len(earlier.steps) for earlier in results[: place + 1])
            return self._failed_case(result, batch.steps[:count], run.calls[:count])
        self._worked += sum(call.tool == self._tool and not call.is_error for call in run.calls)
        return None

    def _failed_case(self, result: CaseResult, steps: Sequence[Step], calls: Sequence[Call]) -> StageResult:
        last, own = result.steps[-1], calls[-len(result.steps) :]
        run = show_run([(step.tool, step.input) for step in result.steps])
        feedback = f"{run} does not do what a test case expects; it gave {show_value(last.response)}"
        details = {"case": result.id, "input": last.input, "expected": result.expected, "actual": result.actual}
        alike = [step.tool for step in steps] == [call.tool for call in calls] and not own[-1].lost
        if alike and (
            finding := self._explain(
                evolve(
                    self._reference.replay,
                    steps=tuple(steps),
                    setup=evolve(self._reference.replay.setup, needs_runner=False),
                )
            )
        ):
            return evolve(explained(finding, self._tool, f"case {result.id}, ", **details), feedback=feedback)
        # The case demands more than the comparison does, such as the very words of a message.
        wanted = result.expected if isinstance(result.expected, str) else show_value(result.expected, 2000)
        hidden = alike and self._candidate.examiner.fairness.is_unsettled_text(f"{wanted} {wanted!r}")
        kind = FailureKind.MISSING_REFUSAL if result.expected == "error" else FailureKind.WRONG_VALUE
        return failure(
            f"case {result.id}, {run}: {result.message}",
            kind_of_crash(own[-1].lost)
            if own[-1].lost or (own[-1].is_error and result.expected == "success")
            else kind,
            feedback=feedback,
            unsettled="the words that the case expects" if hidden else "",
            stderr=stderr_of(own),
            **details,
        )
