"""The `individual` stage: with only this tool replaced, it is called, and it runs wherever the original ran."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

from attrs import asdict, evolve

from mcpflow.differential.play import Observation, Play, Setting
from mcpflow.oracle.baseline import Baseline
from mcpflow.oracle.dataset_cases import CASES, Batch, case_setting, cases_of, checked_cases, run_cases
from mcpflow.oracle.expectations import Expectations, expectations_of
from mcpflow.oracle.replay import replay_of
from mcpflow.output import one_line
from mcpflow.results.records import StageResult, Status
from mcpflow.toolkit.candidate import Candidate
from mcpflow.wire.call import Call, show_call, show_value
from mcpflow.wire.server import ServerStartError
from mcpflow.wire.steps import Step


class Individual:
    name = "individual"
    after = ("registration",)

    def prepare(self, baseline: Baseline) -> None:
        cases_of(baseline)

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
        calls = [call for run in examination.runs for call in run.calls]
        return evolve(
            verdict,
            details=verdict.details | trace(candidate, calls),
            stdout=stdout,
            stderr="".join(run.stderr for run in examination.runs),
        )


def not_started(problem: ServerStartError) -> StageResult:
    message = f"the server does not start with this code: {problem.reason}"
    return StageResult(Status.FAILED, message, feedback=message, stderr=problem.stderr)


def trace(candidate: Candidate, calls: Sequence[Call]) -> dict[str, Any]:
    return {"trace": [asdict(call) for call in calls]} if candidate._config.save_intermediate_results else {}


def no_evidence(tool: str, expectations: Expectations) -> StageResult:
    cause = f" A call of the original gave: {expectations.obstacle}" if expectations.obstacle else ""
    return StageResult(
        Status.ERROR,
        f"no verdict: the workflow makes no call of {tool} that works, and neither does a case or a generated input. "
        f"Add a case for it to {CASES}.{cause}",
    )


class _Examination:
    def __init__(self, candidate: Candidate) -> None:
        self._candidate = candidate
        self._baseline = candidate._baseline
        self._tool = candidate.tool.name
        self._worked = 0
        self.runs: list[Play] = []

    def verdict(self) -> StageResult:
        replay = replay_of(self._baseline)
        if failure := self._repeat(replay.setting, replay.steps, replay.observations):
            return failure
        in_workflow = self._worked
        checked = checked_cases(self._baseline, self._tool)
        for batch in checked.batches:
            if failure := self._cases(batch):
                return failure
        if not in_workflow:
            expectations = expectations_of(self._baseline, self._candidate.tool)
            for scenario in expectations.scenarios:
                if failure := self._repeat(expectations.setting, scenario.steps, scenario.expected):
                    return failure
        if not self._worked:
            return no_evidence(self._tool, expectations_of(self._baseline, self._candidate.tool))
        details: dict[str, Any] = {"calls": self._worked, "cases": sum(len(batch.judged) for batch in checked.batches)}
        if checked.rejected:
            details["cases_the_original_fails"] = [result.id for result in checked.rejected]
        message = "" if in_workflow else "the workflow makes no working call of it, so it was tried on other inputs"
        return StageResult(Status.PASSED, message, details=details)

    def _play(self, setting: Setting, steps: Sequence[Step]) -> AbstractContextManager[Play]:
        return self._candidate._standby.play(self._baseline, setting, steps, self._candidate._changes)

    def _repeat(self, setting: Setting, steps: Sequence[Step], originals: Sequence[Observation]) -> StageResult | None:
        """Make the calls up to this tool's last. Those of other tools only build the state."""
        own = [index for index, step in enumerate(steps) if step.tool == self._tool]
        if not own:
            return None
        with self._play(setting, steps) as run:
            self.runs.append(run)
            for index, original, seen in zip(range(own[-1] + 1), originals, run, strict=False):
                if index not in own or (original.failure and not original.refused):
                    continue
                if seen.failure and not (original.refused and seen.refused):
                    message = f"{show_call(self._tool, seen.arguments)} failed: {seen.failure}"
                    details = {"input": seen.arguments, "actual": seen.failure}
                    return StageResult(Status.FAILED, message, feedback=message, details=details)
                self._worked += not original.failure
        return None

    def _cases(self, batch: Batch) -> StageResult | None:
        with self._play(case_setting(self._baseline), ()) as run:
            self.runs.append(run)
            results = run_cases(self._baseline, run, batch.cases)
        for place, result in enumerate(results):
            cut_short = place == len(results) - 1 < len(batch.cases) - 1
            if result.passed or not (place in batch.judged or cut_short):
                continue
            last = result.steps[-1]
            call = show_call(last.tool, last.input)
            # The original has passed this very case, so whatever keeps a rule from holding is the candidate's doing.
            return StageResult(
                Status.FAILED,
                f"case {result.id}, {call}: {result.message}",
                feedback=f"{call} does not do what a test case expects; it gave {show_value(last.response)}",
                details={"case": result.id, "input": last.input, "expected": result.expected, "actual": result.actual},
            )
        self._worked += sum(call.tool == self._tool and not call.is_error for call in run.calls)
        return None
