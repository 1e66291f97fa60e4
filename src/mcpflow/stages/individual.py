"""The `individual` stage: with only this tool replaced, it is called, and it runs wherever the original ran."""

from typing import Any

from attrs import evolve

from mcpflow.toolkit import (
    Batch,
    Candidate,
    Connection,
    Expectations,
    Reference,
    Scenario,
    ServerStartError,
    StageResult,
    Status,
    one_line,
    play,
    show_call,
    show_value,
)


class Individual:
    name = "individual"
    after = ("registration",)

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
        return evolve(verdict, stdout=stdout, stderr="".join(run.stderr for run in examination.runs))


def not_started(problem: ServerStartError) -> StageResult:
    message = f"the server does not start with this code: {problem.reason}"
    return StageResult(Status.FAILED, message, feedback=message, stderr=problem.stderr)


def no_evidence(tool: str, expectations: Expectations) -> StageResult:
    cause = f" A call of the original gave: {expectations.obstacle}" if expectations.obstacle else ""
    return StageResult(
        Status.ERROR,
        f"no verdict: the workflow makes no call of {tool} that works, and neither does a case or a generated input. "
        f"Add a case for it to testcases.json.{cause}",
    )


class _Examination:
    def __init__(self, candidate: Candidate) -> None:
        self._candidate = candidate
        self._reference = candidate.reference
        self._tool = candidate.tool.name
        self._worked = 0
        self.runs: list[Connection] = []

    def verdict(self) -> StageResult:
        if failure := self._repeat(self._reference.replay):
            return failure
        in_workflow = self._worked
        checked = self._reference.checked_cases(self._tool)
        for batch in checked.batches:
            if failure := self._cases(batch):
                return failure
        if not in_workflow:
            for scenario in self._reference.expectations(self._tool).scenarios:
                if failure := self._repeat(scenario):
                    return failure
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
                    message = f"{show_call(self._tool, seen.arguments)} failed: {seen.failure}"
                    details = {"input": seen.arguments, "actual": seen.failure}
                    return StageResult(Status.FAILED, message, feedback=message, details=details)
                self._worked += not original.failure
        return None

    def _cases(self, batch: Batch) -> StageResult | None:
        with self._candidate.server.open() as run:
            self.runs.append(run)
            results = self._reference.run_cases(run, batch.cases)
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
