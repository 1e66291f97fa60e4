"""Put a workflow's shuffled calls in an order that gives their results. Any such order passes."""

import json
import random
from typing import Any

from attrs import frozen

from mcpflow.tasks.ordering.answers import FORM, Answer, BadAnswerError, json_in, read_answer
from mcpflow.tasks.ordering.graphs import Edge, ancestors, direct, share_implied
from mcpflow.tasks.ordering.playing import Fault, Player
from mcpflow.tasks.showing import Steadier, as_json, listing
from mcpflow.toolkit import (
    Candidate,
    FailureKind,
    NotApplicableError,
    Problem,
    Project,
    Reference,
    StageResult,
    Status,
    failure,
    general,
    shortened,
    show_call,
    show_value,
)

MAX_VALUE_CHARS = 4000
"""Of one step's arguments, of its result, and of a file."""
_SHUFFLES = 12


@frozen(kw_only=True)
class _Facts:
    steps: dict[str, int]
    """The step that each id stands for, in the shuffled order."""
    edges: list[Edge]
    shown: dict[str, Any]
    """For the template."""
    cut: frozenset[int | None]
    """The steps that are not shown whole. None stands for the files."""

    def id_of(self, step: int) -> str:
        return next(name for name, one in self.steps.items() if one == step)


class Format:
    name = "format"

    def check(self, candidate: Candidate) -> StageResult:
        if candidate.truncated:
            return failure(
                "the reply was truncated at the token limit; raise llm_config.max_tokens",
                FailureKind.TRUNCATED,
                feedback="Your reply was cut off at the token limit. Send only the JSON.",
            )
        try:
            read_answer(candidate.code, candidate.problem.data.steps)
        except BadAnswerError as problem:
            return failure(str(problem), FailureKind.SYNTAX if candidate.code.strip() else FailureKind.NO_CODE)
        return StageResult(Status.PASSED)


class Order:
    name = "order"
    after = ("format",)
    original_must_pass = True

    def check(self, candidate: Candidate) -> StageResult:
        facts: _Facts = candidate.problem.data
        answer = read_answer(candidate.code, facts.steps)
        details = {"measures": _measures(answer, facts)}
        if fault := Player.of(candidate.reference).fault(answer.order):
            return _explained(fault, facts, {**details, "credit": _credit(answer.order, facts)})
        return StageResult(Status.PASSED, details=details)


class WorkflowOrdering:
    name = "workflow_ordering"
    stages = (Format(), Order())
    template = "workflow_ordering"

    def problems(self, reference: Reference) -> list[Problem]:
        player = Player.of(reference)
        if player.fault(range(player.count)):
            raise NotApplicableError("its calls do not give the same results twice, even in their own order.")
        order = _wrong_order(player, random.Random(f"{reference.seed} {reference.project.workflow_id}"))
        steps = {f"s{number}": step for number, step in enumerate(order, 1)}
        shown, cut = _shown(reference, player, steps)
        return [Problem("order", _Facts(steps=steps, edges=player.edges(), shown=shown, cut=cut))]

    def prompt(self, project: Project, problem: Problem) -> dict[str, Any]:
        about = {"workflow_name": project.workflow_name, "workflow_description": project.description}
        return {**about, **problem.data.shown, "form": FORM}

    def solution(self, project: Project, problem: Problem) -> str:
        facts: _Facts = problem.data
        edges = [list(map(facts.id_of, edge)) for edge in facts.edges]
        return json.dumps({"order": list(map(facts.id_of, range(len(facts.steps)))), "edges": edges})

    def extract(self, problem: Problem, reply: str) -> str:
        return json_in(reply)


def _wrong_order(player: Player, chance: random.Random) -> list[int]:
    """One that is wrong backwards too, if there is such, so that neither way of copying it passes."""
    shuffles = [chance.sample(range(player.count), player.count) for _ in range(_SHUFFLES)]
    wrong = []
    for order in (*shuffles, list(range(player.count))[::-1]):
        if (fault := player.fault(order)) and fault.too_late_for is None:
            if player.fault(order[::-1]):
                return order
            wrong.append(order)
    if not wrong:
        raise NotApplicableError(
            "its calls gave the same results in every order that was tried, so any answer would pass."
        )
    return wrong[0]


def _shown(reference: Reference, player: Player, steps: dict[str, int]) -> tuple[dict[str, Any], frozenset[int | None]]:
    scenario, steady, cut = player.scenario, Steadier(player.scenario.contract), set[int | None]()

    def text(step: int | None, value: Any) -> str:
        whole = as_json(reference.masked(value))
        cut.update([step] * (len(whole) > MAX_VALUE_CHARS))
        return shortened(whole, MAX_VALUE_CHARS)

    def entry(name: str, step: int) -> dict[str, Any]:
        tool, seen = scenario.steps[step].tool, scenario.expected[step]
        return {
            "id": name,
            "tool": tool,
            "arguments": text(step, steady.value(seen.arguments)),
            "taken": list(dict.fromkeys(name for one in player.sources if one.step == step for name in one.parameters)),
            "failed": bool(seen.failure),
            "result": text(step, steady.text(seen.failure) if seen.failure else steady.value(seen.value, tool, step)),
        }

    entries = [entry(*step) for step in steps.items()]
    paths = {path: f"{general(path, scenario.contract.fresh)}:" for path in scenario.expected[player.count].files}
    files = [
        (steady.text(path), text(None, steady.value(scenario.expected[player.count].files[path], place)))
        for path, place in paths.items()
    ]
    tools = listing(reference, {step.tool for step in scenario.steps})
    return {"tools": tools, "steps": entries, "files": sorted(files)}, frozenset(cut)


def _measures(answer: Answer, facts: _Facts) -> dict[str, float]:
    """An edge counts as there if it follows from the other side's."""
    return {
        "edge_precision": share_implied(direct(answer.edges), facts.edges),
        "edge_recall": share_implied(facts.edges, answer.edges),
    }


def _credit(order: list[int], facts: _Facts) -> float:
    """The share of needed pairs that are in order, beyond what chance or a copy of the prompt's order gets."""
    pairs = [(earlier, later) for later, before in ancestors(facts.edges).items() for earlier in before]
    own, given = (sum(one.index(a) < one.index(b) for a, b in pairs) for one in (order, list(facts.steps.values())))
    free = max(given, len(pairs) - given)
    return round(max(0, own - free) ** 2 / max(1, len(pairs) - free) ** 2, 4)


def _explained(fault: Fault, facts: _Facts, details: dict[str, Any]) -> StageResult:
    kind, name = FailureKind.WRONG_ORDER, "" if fault.step is None else facts.id_of(fault.step)
    details = {**details, "step": name}
    if fault.lacks:
        return failure(
            f"{name} takes {', '.join(fault.lacks.parameters)} from a result, and no step before it gives that",
            kind,
            **details,
        )
    if fault.call is None:
        other = facts.id_of(fault.too_late_for or 0)
        message = f"{name} must come before {other}: one writes to a resource that the other uses"
        return failure(message, kind, unsettled="the order of two calls on one recorded resource", **details)
    difference, actual = fault.call.differences[0], fault.call.actual
    where = f"{name}, {show_call(fault.call.step.tool, actual.arguments)}" if name else "at the end"
    return failure(
        " ".join(filter(None, [f"in this order, {where}:", difference.where, difference.problem])),
        kind,
        unsettled="all of this value" if fault.step in facts.cut else "",
        where=difference.where,
        expected=show_value(difference.expected, MAX_VALUE_CHARS),
        actual=show_value(difference.actual, MAX_VALUE_CHARS),
        **details,
    )
