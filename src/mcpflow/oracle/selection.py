"""Decide which calls a tool's candidates are tried with."""

import ast
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from attrs import asdict, evolve, frozen

from mcpflow.cases.records import Case
from mcpflow.differential.scenario import Scenario
from mcpflow.execution.guest_code import guest_files
from mcpflow.execution.workspace import Workspace
from mcpflow.inputs.pool import InputPool
from mcpflow.inputs.spec import Topic
from mcpflow.oracle.baseline import Baseline
from mcpflow.oracle.bystanders import without_bystanders
from mcpflow.oracle.clues import clues_of
from mcpflow.oracle.dataset_cases import CheckedCases
from mcpflow.oracle.original import Original, nodes_of
from mcpflow.oracle.replay import noon_today
from mcpflow.portable.values import fingerprint
from mcpflow.wire.steps import Step

logger = logging.getLogger("mcpflow")

UNGUIDED_INPUTS = 50
_SEARCH = Path(__file__).parent / "guest/search/start.py"
_SEARCH_SECONDS = 240.0
_LEAST_GROWTH, _MOST_GROWTH = 8, 21
"""How many calls of other tools may add to the state, so that it grows past a small limit."""


@frozen(kw_only=True)
class SelectedScenarios:
    scenarios: tuple[tuple[Step, ...], ...]
    guided: bool = False
    """The original was watched from inside, so none of the generated inputs makes it crash by accident."""
    stateful: bool = True
    """False where no input was seen to make the tool change anything."""
    needed: frozenset[str] = frozenset()
    """The tools that the dataset's cases for this one call."""
    likeliest: tuple[Step, ...] = ()
    """One generated call, to show what the original does where no scenario has a call that works."""
    unreached: tuple[str, ...] = ()
    """In words, the main parts of the original that no input reaches."""
    limit: str = ""
    """Why the inputs are fewer or blinder than usual."""


def select_scenarios(
    baseline: Baseline, original: Original, replay: Scenario, cases: Sequence[Case], checked: CheckedCases
) -> SelectedScenarios:
    tool, sandbox, needs_runner = original.tool, baseline.config.sandbox, replay.setup.needs_runner
    batches = [] if needs_runner else [batch.steps for batch in checked.batches]
    if sandbox.network and not sandbox.explore_with_network:
        limit = "the network is open, so only the workflow's calls and the dataset's cases are used"
        repeatable = [batch for batch in batches if baseline.may_repeat(step.tool for step in batch)]
        return SelectedScenarios(scenarios=(replay.steps, *repeatable), limit=limit)
    inputs = InputPool(
        tool.name, clues_of(original), replay, _case_inputs(tool.name, cases, checked), baseline.config.seed
    )
    pool = inputs.for_tool(tool.input_schema)
    schemas = {name: other.input_schema for name, other in baseline.tools.items()}
    if needs_runner:
        limit = "its calls work only inside the workflow's own run, so inputs are chosen without watching it"
    elif sandbox.network:
        limit = "the network is open, so inputs are chosen without trying hundreds on the original"
    elif found := _search(baseline, original, replay, pool, inputs.for_other_tools(schemas), batches):
        scenarios = without_bystanders(original, baseline.tools, found.scenarios)
        needed = frozenset(step.tool for batch in batches for step in batch)
        return evolve(found, scenarios=scenarios, needed=needed, likeliest=tuple(pool[:1]))
    else:
        limit = "it cannot be called outside a real session, so inputs are chosen without watching it"
    plain = [evolve(step, gives=()) for step in pool if not step.unspecified]
    from_cases = [step for step in plain if step.origin == "case"]
    others = [step for step in plain if step.origin != "case"]
    head = UNGUIDED_INPUTS * 3 // 5
    spread = others[:head] + others[head :: max(1, len(others[head:]) // (UNGUIDED_INPUTS - head))]
    scenarios = ((*replay.steps, *from_cases, *spread), *batches)
    return SelectedScenarios(scenarios=scenarios, limit=limit, likeliest=tuple(pool[:1]))


def _case_inputs(tool: str, cases: Sequence[Case], checked: CheckedCases) -> list[Step]:
    """The inputs that cases give this tool, also those of cases that need something which only the workflow has."""
    made = [step for batch in checked.batches for step in batch.steps if step.tool == tool]
    written = [
        Step(tool=tool, arguments=step.input, origin="case", raised=step.status == "error")
        for case in cases
        for step in case.steps
        if step.tool == tool and "${" not in fingerprint(step.input)
    ]
    return [evolve(step, kind="case", gives=()) for step in (*written, *made)]


def _search(
    baseline: Baseline,
    original: Original,
    replay: Scenario,
    pool: list[Step],
    others: list[Step],
    batches: Sequence[Sequence[Step]],
) -> SelectedScenarios | None:
    """The scenarios that `guest/search` finds; None if the project does not run in that way."""
    source, spec = original.tool.source, original.spec
    payload: dict[str, Any] = {
        "tool": original.tool.name,
        "path": source.path,
        "function": source.function,
        "first_line": source.first_line,
        "documented": {
            "failures": spec.mentions(Topic.FAILURES),
            "rounding_ties": spec.mentions(Topic.ROUNDING_TIES),
            "class_names": spec.class_names(),
            "letter_case": spec.settles(Topic.CASE),
            "order": spec.settles(Topic.ORDER),
            "growth": max(
                [
                    _LEAST_GROWTH,
                    *(
                        number + 2
                        for number in clues_of(original).constants
                        if type(number) is int and number < _MOST_GROWTH
                    ),
                ]
            ),
        },
        "seed": baseline.config.seed,
        "cases": [[asdict(step) for step in batch] for batch in batches],
        "inputs": [asdict(step) for step in pool],
        "others": [asdict(step) for step in others],
    }
    if (found := in_process(baseline, replay, "scenarios", payload)) is None:
        return None
    scenarios = tuple(
        tuple(Step(**{**step, "gives": tuple(step.get("gives", ()))}) for step in steps) for steps in found["scenarios"]
    )
    return SelectedScenarios(
        scenarios=_joined(scenarios),
        guided=True,
        stateful=found["stateful"],
        unreached=tuple(_unreached(original, set(found["lines"]))),
    )


def in_process(baseline: Baseline, replay: Scenario, module: str, payload: dict[str, Any]) -> Any:
    """What a module of `guest/search` finds, with the original loaded into its process. None if that does not work."""
    conditions, files = replay.setup.conditions, {**replay.setup.files, **guest_files("oracle/guest/search")}
    payload = payload | {
        "module": module,
        "clock": conditions.clock or noon_today(),
        "ignored_files": replay.ignored_files,
        "workflow": [asdict(step) for step in replay.steps],
    }

    def show_progress(record: Any) -> None:
        if "calls" in record:
            workflow, tool = baseline.project.workflow_id, payload["tool"]
            logger.info("%s: inputs for %s: %d calls made, %d kept", workflow, tool, record["calls"], record["kept"])
            baseline.plugins.notify("mcpflow_inputs_tried", tool=tool, calls=record["calls"], kept=record["kept"])

    with Workspace(baseline.runtime, files, evolve(conditions, paced=False)) as workspace:
        outcome = workspace.run_script(_SEARCH, payload, timeout=_SEARCH_SECONDS, watch=show_progress)
    found = [record for record in outcome.records if "calls" not in record]
    if not found:
        reason = baseline.runtime.redactor.text(outcome.stopped or outcome.stderr[-2000:])
        logger.debug("%s: the search gave nothing. %s", payload.get("tool", "the workflow"), reason)
    return found[0] if found else None


def _joined(scenarios: Sequence[tuple[Step, ...]]) -> tuple[tuple[Step, ...], ...]:
    """A server that nothing has changed is as good as a fresh one, which costs as much as thirty calls."""
    joined: list[tuple[Step, ...]] = []
    for steps in scenarios:
        if joined and not any(step.changes_state for step in joined[-1]) and not any(step.gives for step in steps):
            joined[-1] += steps
        else:
            joined.append(steps)
    return tuple(joined)


def _unreached(original: Original, lines: set[int]) -> Iterator[str]:
    """A main branch holds a third of the function's statements, or its last one, and does not just raise."""
    statements = [node for node in nodes_of(original.function) if isinstance(node, ast.stmt)]
    last = original.function.body[-1]
    while isinstance(last, ast.Try | ast.With | ast.AsyncWith):
        last = last.body[-1]
    blocks = [block for node in statements if isinstance(node, ast.If) for block in (node.body, node.orelse) if block]
    large = (
        block[0]
        for block in blocks
        if 3 * sum(isinstance(node, ast.stmt) for one in block for node in ast.walk(one)) >= max(len(statements), 6)
    )
    if missed := sorted({node.lineno for node in (last, *large) if not isinstance(node, ast.Raise)} - lines):
        yield f"no input reaches line {missed[0]} of {original.tool.source.path}, in a main branch"
