"""Try a candidate on a tool's scenarios, and explain how it differs from the original."""

from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

from attrs import Factory, define, evolve, frozen

from mcpflow.differential.compare import CallComparison, compare
from mcpflow.differential.credit import credit
from mcpflow.differential.differences import Difference, Forgiven, Kind
from mcpflow.differential.play import Play, play
from mcpflow.differential.scenario import Scenario
from mcpflow.differential.shrinking import shortest_run
from mcpflow.oracle.expectations import Expectations
from mcpflow.oracle.fairness import OUTCOMES, Fairness
from mcpflow.oracle.rerecording import Rerecorder
from mcpflow.portable.values import fingerprint
from mcpflow.results.kinds import FailureKind, kind_of_crash
from mcpflow.servers.sandboxed import ProjectServer
from mcpflow.wire.call import Call
from mcpflow.wire.server import ServerStartError

MAX_LISTED = 20
"""Differences, and forgiven ones, in one verdict."""
_SMALL_INPUT = 120
_RETRIES = 2


@frozen(kw_only=True)
class Finding:
    """One difference, in its call."""

    scenario: Scenario
    call: CallComparison
    difference: Difference
    unsettled: str
    """What the prompt would have had to give for the solver to avoid it, or ""."""
    made: tuple[Call, ...]
    """The candidate's calls, up to this one."""
    portable: Callable[[Any], Any]
    """Writes the folder of that run as `<project>`."""
    earlier: tuple[int, ...] = ()
    """The steps before it that it takes to show the difference."""
    after_others: bool = False
    """The server had served other calls before this scenario's."""

    def kind(self, tool: str) -> FailureKind:
        actual, kind = self.call.actual, self.difference.kind
        if self.call.step.tool != tool and not self.difference.file:
            return FailureKind.WRONG_STATE
        if kind is Kind.NO_ANSWER or (kind is Kind.REFUSED and actual.failure):
            return kind_of_crash(actual.failure, actual.exception)
        if self.difference.file or kind in (Kind.QUESTION, Kind.PROGRESS, Kind.REQUEST, Kind.PROMPT):
            return FailureKind.WRONG_EFFECT
        if kind is Kind.NOT_REFUSED or (kind is Kind.OTHER_EXCEPTION and not actual.on_purpose):
            return FailureKind.MISSING_REFUSAL
        return FailureKind.WRONG_REFUSAL if kind in OUTCOMES else FailureKind.WRONG_VALUE


@define(kw_only=True)
class Check:
    findings: list[Finding] = Factory(list)
    forgiven: list[tuple[CallComparison, Forgiven]] = Factory(list)
    """One for each place and reason."""
    calls: int = 0
    """Of the tool itself."""
    stray_output: str = ""
    failure: Finding | None = None
    """The finding to show, with the shortest run of calls. It is unsettled only if all are."""
    of_others: list[Finding] = Factory(list)
    """Where the solver wrote every tool: the differences in the others' calls, which may be their own doing."""
    runs: list[tuple[Scenario, list[CallComparison]]] = Factory(list)
    credit: float = 1.0
    """How much of it is right."""


@frozen(kw_only=True)
class Examiner:
    """For one candidate."""

    tool: str
    expectations: Expectations
    fairness: Fairness
    rerecorder: Rerecorder | None
    """None where the original must not be run again, as with the network open."""
    proposals: Callable[[], Scenario | None]
    """Inputs that the candidate's own code suggests."""
    alone: bool = True
    """The other tools are the originals, so any difference is this one's doing."""
    brief: bool = False
    shown: Callable[[], Container[str]] = tuple
    """The fingerprints of the inputs that the default prompt shows."""

    def check(self, server: ProjectServer) -> Check:
        """Raises ServerStartError."""
        check = Check()
        for scenario in chain(self.expectations.scenarios, self._proposed(server)):
            self._play(server, scenario, check, _RETRIES)
            if any(not finding.unsettled for finding in check.findings):
                break
        if found := [finding for finding in check.findings if not finding.unsettled] or check.findings:
            check.failure = self.shortened(server, self._easiest(found))
        if check.findings or check.of_others:
            check.credit = credit(self.tool, check.runs, self.shown())
        return check

    def explain(self, server: ProjectServer, scenario: Scenario) -> Finding | None:
        """How the candidate differs in the last of some steps, if it does and the original may be run."""
        if self.rerecorder is None or (recorded := self.rerecorder.record(scenario)).steps[-1:] != scenario.steps[-1:]:
            return None
        last = [one for one in self._findings(server, recorded) if one.call.index == len(recorded.steps) - 1]
        return self.shortened(server, min(last, key=lambda one: bool(one.unsettled))) if last else None

    def _proposed(self, server: ProjectServer) -> Iterator[Scenario]:
        """A difference counts only once reruns have shown that the original does not vary there."""
        if self.rerecorder and (scenario := self.proposals()):
            quick = self.rerecorder.record(scenario)
            if quick.steps and any(call.differences for call in _compared(server, quick)[1]):
                yield self.rerecorder.record(scenario, thorough=True)

    def _play(self, server: ProjectServer, scenario: Scenario, check: Check, retries: int) -> None:
        counted, findings = check.calls, self._findings(server, scenario, check)
        if not self.alone and findings and (without := self._past_a_lost_call(findings[-1])):
            check.of_others.append(findings[-1])
            check.calls = counted
            check.runs.pop()
            self._play(server, without, check, retries)
            return
        if not self.alone:
            check.of_others += (one for one in findings if not self._is_its_own(one))
        # Once a call has rightly gone another way, the two states differ, and nothing that follows is evidence.
        astray = [one.call.index for one in findings if one.unsettled and _leads_astray(one)]
        check.findings += (
            one for one in filter(self._is_its_own, findings) if not astray or one.call.index <= astray[0]
        )
        if astray and retries and self.rerecorder and all(one.unsettled for one in check.findings):
            rest = tuple(step for index, step in enumerate(scenario.steps) if index not in astray)
            if any(step.tool == self.tool for step in scenario.steps[astray[0] + 1 :]) and rest:
                self._play(server, self.rerecorder.record(evolve(scenario, steps=rest)), check, retries - 1)

    def _findings(self, server: ProjectServer, scenario: Scenario, check: Check | None = None) -> list[Finding]:
        run, calls = _compared(server, scenario)
        check = check or Check()
        check.runs.append((scenario, calls))
        check.stray_output += run.connection.stray_output
        findings: list[Finding] = []
        places, settled = {(one.where, one.reason) for _, one in check.forgiven}, 0
        for call in calls:
            check.calls += call.step.tool == self.tool
            new = {(one.where, one.reason): one for one in call.forgiven if (one.where, one.reason) not in places}
            check.forgiven += [(call, one) for one in new.values()][: MAX_LISTED - len(check.forgiven)]
            places |= new.keys()
            for difference in call.differences if settled < MAX_LISTED else ():
                finding = Finding(
                    scenario=scenario,
                    call=call,
                    difference=difference,
                    unsettled=self.fairness.unsettled(scenario, call, difference),
                    made=tuple(run.calls[: call.index + 1]),
                    portable=run.portable,
                    after_others=getattr(run.connection, "is_used", False),
                )
                findings.append(finding)
                settled += not finding.unsettled and self._is_its_own(finding)
        return findings

    def _past_a_lost_call(self, finding: Finding) -> Scenario | None:
        """The scenario without another tool that hung or ended the server. Just as much is expected of the rest."""
        scenario, other = finding.scenario, finding.call.step.tool
        if other == self.tool or not finding.made[-1].lost or scenario.setup.needs_runner or scenario.contract.draws:
            return None
        rest = scenario.only([n for n, step in enumerate(scenario.steps) if step.tool != other])
        return evolve(rest, note=", ".join(filter(None, [scenario.note, f"without {other}, which gave no answer"])))

    def _is_its_own(self, finding: Finding) -> bool:
        """After a lost call the tool's own cannot be judged, and so it cannot pass."""
        return self.alone or finding.call.step.tool == self.tool or bool(finding.made[-1].lost)

    def _easiest(self, findings: Sequence[Finding]) -> Finding:
        """While no call has changed anything, a later difference is no mere consequence, and may be easier to read."""
        best = findings[0]
        for later in (one for one in findings if one.scenario is best.scenario and one.call.step.tool == self.tool):
            between = best.scenario.steps[findings[0].call.index : later.call.index]
            if _size(best) <= _SMALL_INPUT or any(step.changes_state for step in between) or _leads_astray(best):
                break
            best = min(best, later, key=_size)
        return best

    def shortened(self, server: ProjectServer, finding: Finding) -> Finding:
        scenario, index, rerecorder = finding.scenario, finding.call.index, self.rerecorder
        relevant = tuple(n for n, step in enumerate(scenario.steps[:index]) if step.changes_state or step.gives)
        if (
            self.brief
            or not (index or finding.after_others)
            or finding.made[-1].lost
            or finding.difference.kind is Kind.DRAWS
            or not rerecorder
            or scenario.setup.needs_runner
        ):
            return evolve(finding, earlier=relevant)
        best = evolve(finding, earlier=tuple(range(index)))
        server.use_fresh_ones()

        def reproduces(kept: Sequence[int]) -> bool:
            nonlocal best
            short = scenario.only([*kept, index])
            with suppress(ServerStartError):
                with play(server, short) as run:
                    seen = list(run)
                if (relevant or finding.call.expected.requests) and list(compare(short, seen, run.connection.initial))[
                    -1
                ].differences:
                    short = rerecorder.rerun(short)
                last = list(compare(short, seen, run.connection.initial))[-1]
                for difference in last.differences:
                    if _sort_of(difference) == _sort_of(finding.difference):
                        best = evolve(
                            finding,
                            scenario=short,
                            call=last,
                            difference=difference,
                            made=tuple(run.calls),
                            portable=run.portable,
                            earlier=tuple(range(len(kept))),
                            after_others=False,
                        )
                        return True
            return False

        shortest_run(scenario.steps, index, self.tool, reproduces)
        if best.after_others and not reproduces(range(index)):
            return evolve(best, scenario=evolve(scenario, note="after the workflow's calls and the cases"))
        return best


def _compared(server: ProjectServer, scenario: Scenario) -> tuple[Play, list[CallComparison]]:
    """Up to the first call that is lost. Where no file should change, one look at the end shows if more are needed."""
    for each_call in (False, True)[any(seen.files for seen in scenario.expected) :]:
        calls = []
        with play(server, scenario, effects=each_call) as run:
            for call in compare(scenario, run.make(scenario.steps, ahead=True), run.connection.initial):
                calls.append(call)
                if run.calls[-1].lost:
                    break
            if each_call or not any(one.kind == "file" for one in run.connection.effects(scenario.ignored_files)):
                break
    return run, calls


def _leads_astray(finding: Finding) -> bool:
    step, kind = finding.call.step, finding.difference.kind
    return kind is Kind.NOT_REFUSED or (step.changes_state and (kind in OUTCOMES or step.unspecified))


def _size(finding: Finding) -> int:
    return len(fingerprint(finding.call.step.arguments))


def _sort_of(difference: Difference) -> tuple[Kind, str, str]:
    """A reworded text can be wrong in several ways."""
    return (
        difference.kind,
        difference.path,
        difference.problem.partition(" ")[0] if difference.kind is Kind.WORDING else "",
    )
