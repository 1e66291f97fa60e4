"""Run one case through any way of calling tools, and give the verdict."""

import inspect
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import Any, Protocol

from attrs import evolve, frozen

from mcpflow.cases.faults import fault
from mcpflow.cases.protocol import LlmJudge, Response
from mcpflow.cases.records import Case, CaseResult, CaseStep, Expectation, RuleOutcome, StepResult
from mcpflow.cases.references import MissingValueError, fill
from mcpflow.cases.values import ABSENT, clip, parsed
from mcpflow.output import one_line
from mcpflow.plugins import Offer, Plugins
from mcpflow.redaction import Redactor
from mcpflow.results.records import StageResult, Status
from mcpflow.wire.call import Call, as_text

MAX_STORED_CHARS = 4000

Caller = Callable[[str, dict[str, Any]], Awaitable[Call]]


class Gate(Protocol):
    """Checks of every step, beside the case's own. Their findings are not yet masked."""

    async def before(self, case: Case, step: CaseStep) -> RuleOutcome | None:
        """Why the step is not to be run."""

    def after(self, step: CaseStep, response: Response) -> Iterable[RuleOutcome]: ...


async def run_case(
    case: Case, call: Caller, plugins: Plugins, *, judge: LlmJudge | None = None, redactor: Redactor | None = None
) -> CaseResult:
    """The verdict on a case. What `call` raises is passed on."""

    async def perform(step: CaseStep) -> Response:
        return Response(await call(step.tool, step.input))

    checker = Checker(plugins, judge, redactor or Redactor())
    if case.skip or any(step.is_read for step in case.steps):
        return checker.blank(case, Status.SKIPPED, case.skip or "only `mcpflow cases run` reads resources")
    return await checker.run(case, perform)


@frozen
class Checker:
    """Holds responses against expectations. Rules see the response as it came; what is kept of it is masked."""

    plugins: Plugins
    judge: LlmJudge | None
    redactor: Redactor
    gate: Gate | None = None

    async def run(self, case: Case, perform: Callable[[CaseStep], Awaitable[Response]]) -> CaseResult:
        result, _ = await self.run_steps(case, len(case.steps), perform)
        return result

    async def run_steps(
        self, case: Case, count: int, perform: Callable[[CaseStep], Awaitable[Response]]
    ) -> tuple[CaseResult, dict[str, Response]]:
        """Run the first `count` steps, up to one that does not pass. Also gives the responses by step name."""
        started = time.perf_counter()
        result = self.blank(case, Status.PASSED)
        earlier: dict[str, Response] = {}
        for number, written in enumerate(case.steps[:count], 1):
            prefix = f"step {written.id or number} ({written.tool}): " if len(case.steps) > 1 else ""
            try:
                step = filled(written, earlier) if len(case.steps) > 1 else written
            except MissingValueError as missing:
                result = result.decided_by(self.lacking(missing), prefix)
                break
            if objection := await self.objection(case, step):
                result = result.decided_by(objection, prefix if objection.status is not Status.SKIPPED else "")
                break
            response = await perform(step)
            checked = await self.check(case, step, response)
            result = evolve(result, steps=(*result.steps, checked))
            if decisive := worst(checked.findings):
                result = result.decided_by(decisive, prefix)
                break
            result = evolve(result, message=next((one.message for one in checked.findings if one.message), ""))
            earlier[str(number)] = earlier[step.id] = response
        return evolve(result, seconds=time.perf_counter() - started), earlier

    async def objection(self, case: Case, step: CaseStep) -> RuleOutcome | None:
        found = await self.gate.before(case, step) if self.gate else None
        return found and self._masked(found)

    async def check(self, case: Case, step: CaseStep, response: Response) -> StepResult:
        findings = [self._outcome(step, response)]
        if findings[0].status is Status.PASSED and self.gate:
            findings += map(self._masked, self.gate.after(step, response))
        if findings[0].status is Status.PASSED and not (response.is_error and step.status == "success"):
            seen = evolve(response, fields=case.extra, judge=self.judge)
            findings += [await self._apply(rule, seen) for rule in step.rules]
        return self.record(response, tuple(findings))

    def blank(self, case: Case, status: Status, message: str = "") -> CaseResult:
        """A result with no step in it."""
        mask = self.redactor
        shown = evolve(
            case, description=mask.text(case.description), query=mask.text(case.query), extra=mask.value(case.extra)
        )
        return CaseResult.of(shown, status, mask.text(message))

    def record(self, response: Response, findings: tuple[RuleOutcome, ...] = ()) -> StepResult:
        return StepResult(
            tool=response.tool,
            input=self.redactor.value(response.arguments),
            answer="none" if response.call.result is None else "error" if response.is_error else "success",
            response=clip(self.redactor.text(response.text), MAX_STORED_CHARS),
            findings=findings,
            stderr=self.redactor.text(response.stderr)[-MAX_STORED_CHARS:] if worst(findings) else "",
            seconds=response.seconds,
        )

    def finding(self, rule: str, status: Status, message: str, expected: Any = None, actual: Any = None) -> RuleOutcome:
        # Masked before it is cut: half a secret would no longer be recognised.
        return RuleOutcome(
            rule=rule,
            status=status,
            message=one_line(self.redactor.text(message), 500),
            expected=self._kept(expected),
            actual=self._kept(actual),
        )

    def lacking(self, missing: MissingValueError) -> RuleOutcome:
        message = f"the earlier result has nothing at {missing.reference}"
        return self.finding("reference", Status.FAILED, message, missing.reference, missing.result)

    def _masked(self, found: RuleOutcome) -> RuleOutcome:
        return self.finding(found.rule, found.status, found.message, found.expected, found.actual)

    def _kept(self, value: Any) -> Any:
        if value is None:
            return None
        masked = self.redactor.value(value)
        text = self.redactor.text(as_text(masked))  # a secret may also have come back as a number
        if isinstance(masked, str) or len(text) > MAX_STORED_CHARS or (plain := parsed(text)) is ABSENT:
            return clip(text, MAX_STORED_CHARS)
        return plain

    def _outcome(self, step: CaseStep, response: Response) -> RuleOutcome:
        if response.call.result is None:
            lost = response.call.lost or "no answer came"
            return self.finding("status", Status.FAILED, lost, step.status, "no answer")
        if response.is_error == (step.status == "error"):
            return RuleOutcome(rule="status", status=Status.PASSED)
        if not response.is_error:
            message = "expected an error, but the call succeeded"
            return self.finding("status", Status.FAILED, message, "error", f"success: {response.text}")
        reason = fault(response, step.tolerate) if step.tolerate else "expected success, but the call failed"
        if not reason:
            return self.finding("status", Status.PASSED, f"refused, as it may be: {response.text}")
        return self.finding("status", Status.FAILED, f"{reason}: {response.text}", "success", f"error: {response.text}")

    async def _apply(self, rule: Expectation, whole: Response) -> RuleOutcome:
        offers = self.plugins.offers("rules")
        negated = rule.type not in offers
        offer = offers[rule.type.removeprefix("not_") if negated else rule.type]
        response = whole.at(rule.path) if rule.path else whole
        if response is None:  # also where negated, or a renamed key would make the rule hold for ever
            verdict = StageResult(Status.FAILED, "the response has nothing there")
        else:
            verdict = await self._verdict(offer, rule.value, response)
            if negated and verdict.status is Status.PASSED:
                details = {"expected": {"not": rule.value}}
                verdict = StageResult(Status.FAILED, f"`{offer.item.name}` holds, and must not", details=details)
            elif negated and verdict.status is Status.FAILED:
                verdict = StageResult(Status.PASSED)
        if verdict.status is Status.PASSED:
            return self.finding(rule.type, Status.PASSED, verdict.message)
        message = f"{rule.type}{f' at {rule.path}' if rule.path else ''}: {verdict.message}"
        return self.finding(
            rule.type,
            verdict.status,
            f"{rule.message} ({message})" if rule.message else message,
            verdict.details.get("expected", rule.value),
            verdict.details.get("actual", (response or whole).value),
        )

    async def _verdict(self, offer: Offer, value: Any, response: Response) -> StageResult:
        try:
            verdict = offer.item.check(response, value)
            if inspect.isawaitable(verdict):
                verdict = await verdict
            if isinstance(verdict, bool):
                verdict = StageResult(Status.PASSED) if verdict else StageResult(Status.FAILED, "does not hold")
            if not isinstance(verdict, StageResult):
                raise TypeError(f"check() must return a bool or a StageResult, not {type(verdict).__name__}")
        except (Exception, SystemExit) as problem:
            why = f"the rule, from the plugin {offer.plugin!r}, raised {type(problem).__name__}: {problem}"
            return StageResult(Status.ERROR, why)
        return verdict


def filled(step: CaseStep, earlier: Mapping[str, Response]) -> CaseStep:
    """The step with its references to earlier results replaced."""
    rules = tuple(evolve(rule, value=fill(rule.value, earlier)) for rule in step.rules)
    given = fill(step.input, earlier)
    return evolve(step, input={"uri": as_text(given["uri"])} if step.is_read else given, rules=rules)


def worst(findings: tuple[RuleOutcome, ...]) -> RuleOutcome | None:
    """The finding that decides the verdict, or None when all passed."""
    for status in (Status.FAILED, Status.ERROR, Status.SKIPPED):
        for finding in findings:
            if finding.status is status:
                return finding
    return None
