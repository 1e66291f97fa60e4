"""Give a contract to a scenario that is made up while a candidate is judged. That must be quick."""

from functools import lru_cache

from attrs import asdict, evolve, field, frozen

from mcpflow.differential.contract import Contract, Matcher
from mcpflow.differential.learn import Rerun, learn
from mcpflow.differential.scenario import Scenario
from mcpflow.oracle.baseline import Baseline
from mcpflow.oracle.contracts import ContractBuilder
from mcpflow.oracle.expectations import Expectations
from mcpflow.oracle.recording import Recorder
from mcpflow.portable.values import fingerprint

_KEPT = 32
"""Candidates of one tool often suggest the same inputs, and fail on the same ones."""


@frozen
class _Request:
    key: str
    thorough: bool
    scenario: Scenario = field(eq=False)


class Rerecorder:
    def __init__(self, baseline: Baseline, builder: ContractBuilder, expectations: Expectations) -> None:
        self.recorder = Recorder(baseline, builder.original, builder.literals)
        self._builder = builder
        self._known = expectations.scenarios
        observed = (one for scenario in self._known for one in scenario.contract.clauses if one.basis == "observed")
        inherited = (
            evolve(one, calls=None, values=None)
            for one in observed
            if one.matcher not in (Matcher.NOT_JUDGED, Matcher.NOT_YET_MADE)
        )
        self._inherited = tuple(dict.fromkeys(inherited))
        self._has_fresh_values = any(one.contract.fresh or one.contract.varying_tokens for one in self._known)
        self._rerun = lru_cache(4 * _KEPT)(self._run_again)
        self._recorded = lru_cache(_KEPT)(self._record)

    def record(self, scenario: Scenario, *, thorough: bool = False) -> Scenario:
        """Unless `thorough`, what varies is taken to be what varied in the tool's own scenarios."""
        return self._recorded(_Request(_key(scenario), thorough, scenario))

    def rerun(self, part: Scenario) -> Scenario:
        """For `Scenario.only`: what the original really does in just these steps."""
        return self._rerun(_Request(_key(part), False, part))

    def _run_again(self, request: _Request) -> Scenario:
        part = request.scenario
        seen, tools = self.recorder.run(part), [step.tool for step in part.steps]
        # Its ids are new again. The earlier run shows which values those are.
        learned = learn(
            tools,
            seen,
            [Rerun("rerun", part.expected)],
            part.setup.conditions.clock,
            self._builder.original.project_text,
        )
        fresh = {**(learned.fresh if self._has_fresh_values else {}), **part.contract.fresh}
        contract = Contract(clauses=self._inherited, fresh=fresh, varying_tokens=part.contract.varying_tokens)
        return self._builder.completed(evolve(part, expected=seen, contract=contract), self._known)

    def _record(self, request: _Request) -> Scenario:
        scenario = self.recorder.once(evolve(request.scenario, ignored_files=self._known[0].ignored_files))
        if not scenario.steps:
            return scenario
        if request.thorough or self._has_fresh_values:
            dated = any(one.contract.dated and one.contract.wording.templates for one in self._known)
            scenario = self.recorder.with_reruns(scenario, None if request.thorough else 1 + dated)
        contract = evolve(scenario.contract, clauses=(*scenario.contract.clauses, *self._inherited))
        return self._builder.completed(evolve(scenario, contract=contract), self._known)


def _key(scenario: Scenario) -> str:
    return fingerprint([scenario.note, scenario.setup.needs_runner, [asdict(step) for step in scenario.steps]])
