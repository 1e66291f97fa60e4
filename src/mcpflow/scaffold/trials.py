"""Find calls that work, by trying inputs on the server in the sandbox."""

import asyncio
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from attrs import evolve, frozen

from mcpflow.cases.checking import run_case
from mcpflow.cases.from_schema import cases_from_schema
from mcpflow.cases.records import Case, ListedTool
from mcpflow.execution.runtime import Runtime
from mcpflow.execution.session import Session
from mcpflow.execution.workspace import Workspace
from mcpflow.output import one_line
from mcpflow.plugins import Plugins
from mcpflow.scaffold.guesses import given_values, guesses
from mcpflow.wire.call import Call

CASES_PER_TOOL = 5
_TRIES_PER_TOOL = 20


@frozen
class Reference:
    """A value of an earlier result, such as an id, which may be another on the next run."""

    step: int
    key: str


@frozen
class TrialRun:
    tool: str
    arguments: dict[str, Any]
    references: dict[str, Reference]
    """The arguments that come from earlier results."""


@frozen
class Trials:
    steps: tuple[TrialRun, ...]
    """Calls that succeed in this order on a fresh server."""
    not_reached: dict[str, str]
    """For each other tool, why it is not among them."""


def find_calls(
    runtime: Runtime, tools: Sequence[ListedTool], values: Mapping[str, str], *, once: bool = False
) -> Trials:
    """One working call of each tool. A tool that refuses is tried again once the others have made some state.

    With `once`, no tool is called a second time.
    """
    steps: list[TrialRun] = []
    results: list[Any] = []
    reasons: dict[str, str] = {}
    waiting = list(tools)
    with Workspace(runtime) as workspace, workspace.session() as session:
        for _ in range(1 if once else 2):
            for tool in waiting.copy():
                trial, call = _first_success(
                    session, tool, given_values(tool, values), results, 1 if once else _TRIES_PER_TOOL
                )
                if trial and call:
                    steps.append(trial)
                    results.append(value_of(call))
                else:
                    reasons[tool.name] = (call.lost or one_line(call.text)) if call else "no input fits its schema"
                if trial or (call and call.lost):
                    waiting.remove(tool)
    kept = tuple(steps) if once else _repeatable(runtime, steps, reasons)
    reached = {step.tool for step in kept}
    return Trials(kept, {name: runtime.redactor.text(why) for name, why in reasons.items() if name not in reached})


def starter_cases(runtime: Runtime, tools: Sequence[ListedTool], trials: Trials) -> list[Case]:
    """Cases from each tool's schema and its working call, as far as the server passes them."""
    working = {step.tool: step.arguments for step in trials.steps if not step.references}
    cases: list[Case] = []
    for tool in tools:
        made, _ = cases_from_schema(tool, seed=runtime.config.seed, count=CASES_PER_TOOL)
        if made and tool.name in working and all(case.steps[0].input != working[tool.name] for case in made):
            step = evolve(made[0].steps[0], input=working[tool.name], status="success")
            made.insert(0, Case(id=f"{tool.name}_0", tool=tool.name, steps=(step,), description="The workflow's call"))
        # What the original does with a guessed input is known now, so no case needs to tolerate anything.
        strict = [evolve(case, steps=(evolve(case.steps[0], tolerate=None),), generated="schema") for case in made]
        with Workspace(runtime) as workspace, workspace.session() as session:
            cases += asyncio.run(_passing(session, strict))
    return cases


def value_of(call: Call) -> Any:
    """A result as the generated runner reads it."""
    try:
        return json.loads(call.text)
    except (ValueError, RecursionError):
        return call.text


async def _passing(session: Session, cases: Sequence[Case]) -> list[Case]:
    async def call(tool: str, arguments: dict[str, Any]) -> Call:
        return session.call(tool, arguments)

    passing = []
    plugins = Plugins()
    for case in cases:
        result = await run_case(case, call, plugins)
        if result.passed:
            passing.append(case)
        elif any(step.answer == "none" for step in result.steps):
            break  # each further hang would cost a whole timeout
    return passing


def _first_success(
    session: Session, tool: ListedTool, given: dict[str, Any], results: Sequence[Any], tries: int
) -> tuple[TrialRun | None, Call | None]:
    """The first call that succeeds, or else the answer to the first that was tried."""
    references = {name: one for name, one in _references(tool, results) if name not in given}
    known = {name: results[reference.step][reference.key] for name, reference in references.items()}
    first = None
    # An earlier result's id may be of another kind of thing, so the inputs without it are tried as well.
    inputs = guesses(tool, known | given)
    if known:
        inputs = inputs[: (tries + 1) // 2] + guesses(tool, given)
    for arguments in inputs[:tries]:
        call = session.call(tool.name, arguments)
        if _worked(call):
            used = {name: one for name, one in references.items() if arguments.get(name) == known[name]}
            return TrialRun(tool.name, arguments, used), call
        if call.lost:
            return None, call
        first = first or call
    return None, first


def _worked(call: Call) -> bool:
    """Many tools report a refusal in an ordinary result."""
    value = value_of(call)
    if isinstance(value, dict):
        says_no = value.get("ok") is False or value.get("success") is False or value.get("status") == "error"
        return not (call.is_error or says_no or value.get("error"))
    return not (call.is_error or re.match(r"\W*error\b", call.text, re.IGNORECASE))


def _references(tool: ListedTool, results: Sequence[Any]) -> Iterator[tuple[str, Reference]]:
    """For each required parameter that looks like an id, the first earlier result that has one."""
    for name in tool.input_schema.get("required", ()):
        if re.search(r"(?:^|_)(?:id|key|token|handle)$|[a-z]Id$", name):
            holders = [
                (number, key)
                for key in (name, "id")
                for number, result in enumerate(results)
                if isinstance(result, dict) and isinstance(result.get(key), str | int)
            ]
            if holders:
                yield name, Reference(*holders[0])


def _repeatable(runtime: Runtime, steps: Sequence[TrialRun], reasons: dict[str, str]) -> tuple[TrialRun, ...]:
    """The steps that also work without the failed tries that came between them."""
    kept: list[TrialRun] = []
    results: dict[int, tuple[int, Any]] = {}
    with Workspace(runtime) as workspace, workspace.session() as session:
        for number, step in enumerate(steps):
            reasons[step.tool] = "it worked once, but not on a fresh server"
            try:
                given = {name: results[one.step][1][one.key] for name, one in step.references.items()}
            except (LookupError, TypeError):
                continue
            if _worked(call := session.call(step.tool, step.arguments | given)):
                moved = {name: evolve(one, step=results[one.step][0]) for name, one in step.references.items()}
                results[number] = len(kept), value_of(call)
                kept.append(evolve(step, references=moved))
    return tuple(kept)
