"""The `unit` stage: the project's own tests that pass with the original still pass."""

from fnmatch import fnmatch
from pathlib import Path, PurePosixPath

from attrs import evolve, frozen

from mcpflow.toolkit import (
    Candidate,
    DatasetError,
    FailureKind,
    Outcome,
    ProjectServer,
    Reference,
    StageResult,
    Status,
    failure,
    last_error_line,
    one_line,
)

_SCRIPT = Path(__file__).parent / "guest" / "run_tests.py"


@frozen
class _TestRun:
    outcome: Outcome
    passed: tuple[str, ...]
    failures: dict[str, str]
    """By test, or by file where it could not be imported."""
    finished: bool

    def why_not(self, test: str) -> str:
        ending = self.outcome.stopped or f"the test process exited with status {self.outcome.exit_status}"
        fallback = "it did not run" if self.finished else ending
        return one_line(self.failures.get(test) or self.failures.get(test.partition("::")[0]) or fallback)


class Unit:
    name = "unit"
    after = ("registration",)
    original_must_pass = True

    def applies(self, reference: Reference) -> bool:
        names = [PurePosixPath(path).name for path in reference.files if path.startswith("tests/")]
        return any(fnmatch(name, "test*.py") or fnmatch(name, "*_test.py") for name in names)

    def check(self, candidate: Candidate) -> StageResult | None:
        expected, seconds = candidate.reference.once("unit tests", lambda: _passing_with_original(candidate))
        if not expected:
            return None
        if candidate.hung:
            return StageResult(Status.SKIPPED, "an earlier call got no answer in time")
        run = _run_tests(candidate.server, candidate.server.time_limit(seconds))
        broken = [test for test in expected if test not in run.passed]
        if not broken:
            return StageResult(Status.PASSED, details={"tests": len(expected)})
        count = f"{len(broken)} of {len(expected)} tests no longer pass"
        hidden = all(candidate.examiner.fairness.is_unsettled_text(run.why_not(test)) for test in broken)
        result = failure(
            f"{count}; {broken[0]}: {run.why_not(broken[0])}",
            FailureKind.UNIT_TEST,
            # A parametrised test's id can hold the expected value.
            feedback=f"{count}, among them {broken[0].partition('[')[0]}.",
            unsettled="what these tests expect" if hidden else "",
            stderr=run.outcome.stderr,
            tests=len(expected),
            failed=broken,
        )
        return evolve(result, stdout=run.outcome.stdout)


def _passing_with_original(candidate: Candidate) -> tuple[list[str], float]:
    """And the seconds that all the tests take."""
    # Twice, so that a test whose name or result changes from run to run is not held against a candidate.
    first, second = _run_tests(candidate.reference.server), _run_tests(candidate.reference.server)
    if not first.finished and not first.passed:
        cause = first.outcome.stopped or last_error_line(first.outcome.stderr)
        raise DatasetError(
            f"The tests of {candidate.workflow} cannot be run with the original tools ({cause}). "
            "Make `pytest tests` work, or leave `unit` out of the stages."
        )
    return [test for test in first.passed if test in second.passed], first.outcome.seconds


def _run_tests(server: ProjectServer, timeout: float | None = None) -> _TestRun:
    outcome = server.run_script(_SCRIPT, timeout=timeout)
    records = [record for record in outcome.records if isinstance(record, dict)]
    tests = [record for record in records if isinstance(record.get("test"), str)]
    failures = {record["test"]: str(record.get("why")) for record in tests if record.get("passed") is not True}
    passed = tuple(dict.fromkeys(record["test"] for record in tests if record["test"] not in failures))
    return _TestRun(outcome, passed, failures, {"finished": True} in records)
