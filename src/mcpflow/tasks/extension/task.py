"""Write the whole runner, given its first half. Any runner that reaches the workflow's outcome passes."""

from collections.abc import Sequence
from typing import Any

from attrs import evolve, frozen

from mcpflow.tasks.extension.cutting import Half, first_half
from mcpflow.tasks.extension.goal import calls_to_make, with_givers
from mcpflow.tasks.extension.outcome import Standard, Verdict
from mcpflow.tasks.showing import listing
from mcpflow.toolkit import (
    MAX_CALLS,
    PYPROJECT,
    RUNNER,
    Bindings,
    Call,
    Candidate,
    FailureKind,
    NotApplicableError,
    Problem,
    Project,
    Reference,
    ShownFile,
    StageResult,
    Status,
    compare,
    failure,
    last_error_line,
    observe,
    python_file,
    read_module,
    recorded_steps,
    show_call,
    shown_file,
)

MAX_RUNNER_CALLS = 5 * MAX_CALLS


@frozen(kw_only=True)
class _Facts:
    demanded: frozenset[int]
    to_do: frozenset[int]
    """Those of them that the half which is shown does not make."""
    inputs: dict[str, bytes]
    """The files that the missing half writes for the tools to read. A reply finds them in place."""
    shown: dict[str, Any]
    """For the template."""


class Outcome:
    name = "outcome"
    after = ("syntax",)
    original_must_pass = True

    def check(self, candidate: Candidate) -> StageResult:
        reference, facts = candidate.reference, candidate.problem.data
        run = candidate.server.changed(facts.inputs).rehearse(reference.replay.setup.conditions)
        outcome = run.outcome
        output: dict[str, Any] = {"stdout": outcome.stdout, "stderr": outcome.stderr}
        if outcome.exit_status is None:
            return evolve(failure(f"{RUNNER} was stopped: {outcome.stopped}", FailureKind.TIMEOUT), **output)
        if len(outcome.calls) > MAX_RUNNER_CALLS:
            return failure(f"it makes more than the limit of {MAX_RUNNER_CALLS} calls", FailureKind.WRONG_EFFECT)
        steps = recorded_steps(outcome.calls, run.root, "workflow")
        verdict = Standard.of(reference).judge(steps, facts.demanded)
        details: dict[str, Any] = {"calls": len(steps), "demanded": len(facts.demanded), "made": len(verdict.matched)}
        details["credit"] = round((len(facts.to_do & verdict.matched.keys()) / max(1, len(facts.to_do))) ** 2, 4)
        if outcome.exit_status != 0:
            cause = f" ({words})" if (words := last_error_line(outcome.stderr)) else ""
            result = failure(f"{RUNNER} exited with status {outcome.exit_status}{cause}", FailureKind.CRASH, **details)
        elif verdict.miss:
            result = failure(verdict.miss.message, verdict.miss.kind, feedback=verdict.miss.feedback, **details)
        elif call := _answered_otherwise(reference, outcome.calls, run.root, verdict):
            message = (
                f"{show_call(call.tool, call.arguments)} was not answered as one running, untouched server answers it"
            )
            result = failure(message, FailureKind.WRONG_STATE, **details)
        else:
            result = StageResult(Status.PASSED, details=details)
        return evolve(result, **output)


class WorkflowExtension:
    name = "workflow_extension"
    stages = ("syntax", Outcome())
    template = "workflow_extension"

    def problems(self, reference: Reference) -> list[Problem]:
        workflow, standard = reference.workflow, Standard.of(reference)
        working = [n for n, step in enumerate(workflow.steps) if not step.raised]
        half, demanded = self._half(reference, standard, working)
        needed = sorted({*range(half.calls), *with_givers(demanded, workflow.sources)})
        if standard.judge([workflow.steps[n] for n in needed], demanded).miss:  # a call writes where nothing can see it
            demanded = demanded | set(working)
        if standard.judge(workflow.steps, demanded).miss:
            raise NotApplicableError("its own calls do not reach the same outcome twice.")
        inputs = {path: data for path, data in reference.replay.setup.files.items() if path not in half.files}
        shown = {
            "requirements": shown_file(reference.project, PYPROJECT, ()),
            "tools": listing(reference),
            "runner": ShownFile(RUNNER, half.text),
            "calls": list(calls_to_make(reference, demanded, half.calls)),
            "inputs": sorted(inputs),
        }
        to_do = frozenset(n for n in demanded if n >= half.calls)
        return [Problem("runner", _Facts(demanded=demanded, to_do=to_do, inputs=inputs, shown=shown))]

    def _half(self, reference: Reference, standard: Standard, working: Sequence[int]) -> tuple[Half, frozenset[int]]:
        """With no write left to make, the outcome is the results that no later call takes a value from."""
        workflow = reference.workflow
        givers = {source.giver for source in workflow.sources if source.step in working}
        late_writes = [n for n in standard.writes if 4 * n >= len(workflow.steps)]
        most = max(late_writes or working, default=0)
        while most >= 0 and (half := first_half(reference, most)):
            results = {n for n in working if n >= half.calls and n not in givers}
            demanded = standard.writes | (set() if max(standard.writes, default=-1) >= half.calls else results)
            if standard.judge(workflow.steps[: half.calls], demanded).miss:
                return half, demanded
            most = half.calls - 1
        raise NotApplicableError(f"no place was found to cut {RUNNER} so that its first part leaves work undone.")

    def prompt(self, project: Project, problem: Problem) -> dict[str, Any]:
        about = {"workflow_name": project.workflow_name, "workflow_description": project.description}
        return {**about, **problem.data.shown}

    def solution(self, project: Project, problem: Problem) -> str:
        return read_module(project, RUNNER).code.text

    def extract(self, problem: Problem, reply: str) -> str:
        return python_file(reply, r"\bcall_tool\b|Client(Session)?\(")

    def apply(self, project: Project, answers: Sequence[tuple[Problem, str]]) -> dict[str, bytes]:
        return {RUNNER: answers[0][1].encode(errors="backslashreplace")}


def _answered_otherwise(reference: Reference, calls: Sequence[Call], root: str, verdict: Verdict) -> Call | None:
    """A demanded call that went to a server of the runner's own making, or to one that it had started anew."""
    schemas = {entry["name"]: entry.get("outputSchema") for entry in reference.tools}
    real = [observe(call, schemas.get(call.tool), Bindings(root).portable) for call in calls]
    places = sorted(verdict.matched.values())
    if all(
        (real[n].value, bool(real[n].failure)) == (verdict.seen[n].value, bool(verdict.seen[n].failure)) for n in places
    ):
        return None
    scenario = reference.workflow.learn(recorded_steps(calls, root, "workflow")).only(places)
    actual = (
        evolve(expected, value=real[n].value, typed=real[n].typed, failure=real[n].failure, refused=real[n].refused)
        for n, expected in zip(places, scenario.expected, strict=True)
    )
    return next((calls[places[one.index]] for one in compare(scenario, actual) if one.differences), None)
