"""Measure how far the verdicts on one tool can be trusted, with no model."""

import ast
import copy
from collections.abc import Callable, Iterator

from attrs import evolve, frozen

from mcpflow.datasets.records import CASES, Tool
from mcpflow.differential.compare import compare
from mcpflow.differential.play import play
from mcpflow.differential.scenario import Scenario
from mcpflow.oracle.baseline import Baseline
from mcpflow.oracle.guest.search.instrumenting import TRACER, Branches
from mcpflow.oracle.guest.search.mutants import Function, split_mutants
from mcpflow.oracle.hidden import hidden_in
from mcpflow.oracle.original import Original
from mcpflow.oracle.reference import Reference
from mcpflow.oracle.told import Told
from mcpflow.oracle.weaknesses import MAX_LISTED, contract_lines, varying
from mcpflow.output import one_line
from mcpflow.portable.values import is_number
from mcpflow.results.records import Status, ToolResult
from mcpflow.source.splicing import SpliceError, original_source, splice
from mcpflow.wire.server import Connection, Server, ServerStartError

MAX_MUTANTS = 20
_MUTANT_SECONDS = 10.0
_BRANCH_MARK = "_mcpflow_branch "
_RECORDER = f"""
class {TRACER}:
    @staticmethod
    def branch(number, test):
        taken = bool(test)
        open(f"{_BRANCH_MARK}{{number}} {{taken}}", "a").close()
        return taken
"""

Verdict = Callable[[str], ToolResult]
"""Takes code for the tool through every per-tool stage."""


@frozen(kw_only=True)
class MissedBranch:
    line: int
    condition: str


@frozen(kw_only=True)
class Survivor:
    """A mutant that is not caught by the inputs which were chosen without it."""

    line: int
    original: str
    mutant: str
    caught_later: bool = False
    """A real run catches it all the same, with an input that was chosen for it."""


@frozen(kw_only=True)
class ToolAudit:
    name: str
    path: str = ""
    original_passes: bool = False
    problem: str = ""
    """Why the original does not pass as its own candidate. Nothing more is measured then."""
    workflow_calls: int = 0
    cases: int = 0
    inputs: int = 0
    """The calls of it that a candidate is judged on."""
    limit: str = ""
    """Why those are fewer or blinder than usual."""
    branches: int = 0
    missed_branches: tuple[MissedBranch, ...] = ()
    mutants: int = 0
    survivors: tuple[Survivor, ...] = ()
    varies: tuple[str, ...] = ()
    unspecified: tuple[str, ...] = ()
    contract: tuple[str, ...] = ()
    """What is not compared exactly, and why."""
    weak_evidence: tuple[str, ...] = ()
    advice: tuple[str, ...] = ()

    @property
    def branch_coverage(self) -> float | None:
        return share(self.branches - len(self.missed_branches), self.branches)

    @property
    def mutants_caught(self) -> float | None:
        return share(self.mutants - len(self.survivors), self.mutants)


@frozen(kw_only=True)
class WorkflowAudit:
    dataset: str
    workflow_id: str
    tools: tuple[ToolAudit, ...]
    unsupported: dict[str, str]


@frozen(kw_only=True)
class Audit:
    workflows: tuple[WorkflowAudit, ...] = ()
    errors: tuple[str, ...] = ()
    """One message for each project that could not be audited."""

    @property
    def tools(self) -> tuple[ToolAudit, ...]:
        return tuple(tool for workflow in self.workflows for tool in workflow.tools)

    @property
    def branch_coverage(self) -> float | None:
        total = sum(tool.branches for tool in self.tools)
        return share(total - sum(len(tool.missed_branches) for tool in self.tools), total)

    @property
    def mutants_caught(self) -> float | None:
        total = sum(tool.mutants for tool in self.tools)
        return share(total - sum(len(tool.survivors) for tool in self.tools), total)


def share(part: int, whole: int) -> float | None:
    return part / whole if whole else None


def audit_tool(
    baseline: Baseline, reference: Reference, tool: Tool, verdict: Verdict, *, quick: bool = False
) -> ToolAudit:
    """With `quick`, neither branches nor mutants are measured."""
    checked = reference.checked_cases(tool.name)
    result = verdict(original_source(baseline.project, tool))
    found = ToolAudit(
        name=tool.name,
        path=tool.source.path,
        original_passes=result.passed,
        workflow_calls=sum(call.tool == tool.name for call in baseline.outcome.calls),
        cases=sum(len(batch.judged) for batch in checked.batches),
    )
    rejected = tuple(
        f"Fix or remove the case {case.id!r}: the original fails it ({case.message}), so it is not used."
        if case.status is Status.FAILED
        else f"The case {case.id!r} is not used to judge a reply: {case.message}."
        for case in checked.rejected
    )
    if not result.passed:
        stages = result.stages.items()
        problem = "; ".join(
            f"{name}: {one.message}" for name, one in stages if one.status in (Status.FAILED, Status.ERROR)
        )
        return evolve(found, problem=problem, advice=(*rejected, _why_it_fails(result)))
    original, expectations = reference.original(tool.name), reference.expectations(tool.name)
    found = evolve(
        found,
        inputs=len(expectations.calls_of(tool.name)),
        limit=expectations.limit,
        varies=varying(tool.name, expectations.scenarios),
        unspecified=_unspecified(reference, tool.name),
        contract=contract_lines(tool.name, expectations.scenarios),
        weak_evidence=expectations.weak_evidence,
    )
    if quick:
        return found
    sandbox = baseline.config.sandbox
    if not original.parsed:
        found = evolve(found, limit="its source needs a newer Python than mcpflow runs on, so it was not mutated")
    elif not baseline.may_repeat(step.tool for one in expectations.scenarios for step in one.steps):
        found = evolve(found, limit="the network is open and its workflow may write, so its branches were not measured")
    else:
        branches, missed = _coverage(reference, original)
        # Each mutant would repeat the workflow's calls to outside services.
        mutants = (
            []
            if sandbox.network and not sandbox.explore_with_network
            else list(_mutants(original, baseline.config.seed))
        )
        survivors = _survivors(baseline, reference, tool, mutants, verdict)
        found = evolve(
            found, branches=branches, missed_branches=missed, mutants=len(mutants), survivors=tuple(survivors)
        )
    return evolve(found, advice=(*rejected, *_advice(found)))


def _unspecified(reference: Reference, tool: str) -> tuple[str, ...]:
    """What is demanded although only the hidden body knows it. Also where the dataset is declared complete."""
    builder = reference.builder(tool)
    told = Told(builder.original)
    found = [f"the number {node.value!r}" for node in told.secrets if is_number(node.value)]
    for scenario in reference.expectations(tool).scenarios:
        for index in (index for index, step in enumerate(scenario.steps) if step.tool == tool):
            found += map(str, hidden_in(scenario, index, builder.original, builder.literals, told))
    return tuple(dict.fromkeys(found))[:MAX_LISTED]


def _why_it_fails(result: ToolResult) -> str:
    if result.status is Status.ERROR:
        return f"No candidate for it can get a verdict. Call it in the workflow, or add a case to {CASES}."
    return "A right candidate would fail too. If a value changes from run to run, list it under [tool.mcpflow] ignore."


def _bare_function(original: Original) -> Function:
    function = copy.deepcopy(original.function)
    function.decorator_list = []
    return function


def _coverage(reference: Reference, original: Original) -> tuple[int, tuple[MissedBranch, ...]]:
    """Measured on the very calls that a candidate gets. Entering the function counts as one branch."""
    function, branches = _bare_function(original), Branches()
    branches.rewrite(function)
    code = f"{_RECORDER}\n\n{ast.unparse(function)}"
    server = reference.server.changed(splice(original.project, [(original.tool, code)]))
    taken: set[str] = set()
    for batch in reference.checked_cases(original.tool.name).batches:
        with server.open() as connection:
            reference.run_cases(connection, batch.cases)
            taken |= _branches_taken(connection)
    for scenario in reference.expectations(original.tool.name).scenarios:
        with play(server, scenario, effects=False) as run:
            list(run)
            taken |= _branches_taken(run.connection)
    missed = [where for (number, way), where in branches.branches.items() if f"{number} {way}" not in taken]
    return len(branches.branches) + 1, tuple(
        MissedBranch(line=line, condition=one_line(text, 120)) for line, text in missed
    )


def _branches_taken(connection: Connection) -> set[str]:
    return {effect.key.partition(_BRANCH_MARK)[2] for effect in connection.effects(skip=f"^(?!.*{_BRANCH_MARK})")}


def _mutants(original: Original, seed: int) -> Iterator[tuple[Survivor, str]]:
    """The half that the choice of inputs never saw, less any that reads the same as one that it did see."""
    function = _bare_function(original)
    guiding, held_out = split_mutants(function, seed)
    seen = {ast.unparse(function)}
    for mutant in guiding:
        with mutant.applied():
            seen.add(ast.unparse(function))
    count = 0
    for mutant in held_out:
        context = mutant.parent if isinstance(mutant.old, ast.Constant) and _is_short(mutant.parent) else None
        before = ast.unparse(context or mutant.old)
        with mutant.applied():
            code, after = ast.unparse(function), ast.unparse(context or mutant.new)
        if code not in seen and count < MAX_MUTANTS:
            seen.add(code)
            count += 1
            line = getattr(mutant.old, "lineno", mutant.line)
            yield Survivor(line=line, original=one_line(before, 100), mutant=one_line(after, 100)), code


def _is_short(node: ast.AST) -> bool:
    return len(ast.unparse(node)) < 80


def _survivors(
    baseline: Baseline, reference: Reference, tool: Tool, mutants: list[tuple[Survivor, str]], verdict: Verdict
) -> Iterator[Survivor]:
    timeout = min(_MUTANT_SECONDS, baseline.runtime.config.e2e_config.execution_timeout)
    for survivor, code in sorted(mutants, key=lambda mutant: mutant[0].line):
        try:
            # `behavior` alone catches most, and stops at the first difference.
            server = reference.server.changed(splice(baseline.project, [(tool, code)]))
            if any(_differs(server, one, timeout) for one in reference.expectations(tool.name).scenarios):
                continue
        except (ServerStartError, SpliceError):
            continue
        failed = [name for name, stage in verdict(code).stages.items() if stage.status is Status.FAILED]
        if failed in ([], ["behavior"]):
            yield evolve(survivor, caught_later=bool(failed))


def _differs(server: Server, scenario: Scenario, timeout: float) -> bool:
    steps = tuple(step for step in scenario.steps if not step.for_held_out_mutant)
    with play(server, evolve(scenario, steps=steps), timeout=timeout) as run:
        return any(call.differences for call in compare(scenario, run, run.connection.initial))


def _advice(tool: ToolAudit) -> Iterator[str]:
    if not tool.workflow_calls:
        yield "Call it in run_workflow.py: as it is, the workflow stage says nothing about it."
    for branch in tool.missed_branches:
        yield f"Add a case to {CASES} in which {branch.condition} (line {branch.line})."
    missed = {branch.line for branch in tool.missed_branches}
    open_lines = {one.line: one for one in tool.survivors if one.line not in missed and not one.caught_later}
    for survivor in open_lines.values():
        yield (
            f"Add a case to {CASES} whose outcome changes if `{survivor.original}` (line {survivor.line}) "
            f"becomes `{survivor.mutant}`, unless the two mean the same."
        )
    if tool.unspecified:
        yield "State in its docstring what is listed as unspecified: a candidate must match it, and cannot know it."
