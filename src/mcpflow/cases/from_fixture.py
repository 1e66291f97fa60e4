"""Test cases whose inputs are seen to work on a fixture, each with the steps that must come before it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from mcpflow.cases.from_schema import plain_query
from mcpflow.cases.records import Case, CaseStep
from mcpflow.cases.versions.exploring import Explorer
from mcpflow.cases.versions.hosts import hosting
from mcpflow.cases.versions.recording import Plan, explored
from mcpflow.cases.versions.subject import Subject
from mcpflow.cases.versions.trials import variants_of
from mcpflow.config import Config
from mcpflow.portable.values import leaves, replaced
from mcpflow.servers.targets import Target
from mcpflow.wire.call import show_value

DEFAULT_COUNT = 12


def cases_from_fixture(
    target: Target, config: Config, plan: Plan, names: Sequence[str], count: int | None
) -> Mapping[str, list[Case]]:
    """By tool. One that turned every input away has none."""
    found: dict[str, list[Case]] = defaultdict(list)
    with hosting(target, config) as host, Subject(host) as subject:
        explorer = explored(subject, plan)
        for name in filter(explorer.is_exercised, names):
            recipe = explorer.recipes[name]
            base = explorer.draft(name, recipe.known, recipe.choices)
            for draft in (base, *variants_of(explorer, name, recipe.known, base, DEFAULT_COUNT)):
                before = tuple(dict.fromkeys([*recipe.before, *(one.giver for one in draft.taken)]))
                if draft.taken:  # a read may give as a value of its own an id that came inside a sentence
                    explorer.enter(before)
                else:
                    explorer.state.reach(before)
                move, _, accepted = explorer.attempt(name, draft.arguments, draft.taken)
                works = accepted and move.changes >= recipe.move.changes
                if works and (steps := _steps(explorer)) and explorer.may_try(name):
                    found[name].append(
                        _case(name, steps, _difference(base.arguments, draft.arguments), len(found[name]))
                    )
                explorer.state.forget(move)
                if len(found[name]) >= (count or DEFAULT_COUNT) or not explorer.may_try(name):
                    break
    return found


def _steps(explorer: Explorer) -> tuple[CaseStep, ...]:
    """Empty where an id stands only inside a sentence, which a reference cannot reach."""
    made = explorer.state.made
    last = list(made)[-1]
    fresh = {link["value"] for step in explorer.state.trial(last.tool, [last]).steps for link in step.gives}
    steps, references = list[CaseStep](), dict[Any, str]()
    for move, seen in made.items():
        arguments = seen.call.arguments
        for trail, leaf in leaves(arguments):
            if leaf in references:
                arguments = replaced(arguments, trail, references[leaf])
            elif any(str(one) in str(leaf) for one in fresh if isinstance(one, str)):
                return ()
        given = {
            leaf: trail
            for trail, leaf in leaves(seen.call.data)
            if leaf in fresh - references.keys() and None not in trail
        }
        if move.changes or given or move is last:
            steps.append(CaseStep(tool=move.tool, input=arguments))
        references |= {leaf: f"${{{'.'.join(map(str, [len(steps), *trail]))}}}" for leaf, trail in given.items()}
    return tuple(steps)


def _difference(base: dict[str, Any], arguments: dict[str, Any]) -> str:
    usual = dict(leaves(base))
    changed = [(trail, leaf) for trail, leaf in leaves(arguments) if usual.get(trail, ...) != leaf]
    return ", ".join(f"{'.'.join(map(str, trail))} is {show_value(leaf, 40)}" for trail, leaf in changed[:3])


def _case(tool: str, steps: tuple[CaseStep, ...], difference: str, number: int) -> Case:
    return Case(
        id=f"{tool}_fixture-{number + 1}",
        tool=tool,
        steps=steps,
        description=f"Input from the fixture: {difference or 'ordinary values'}",
        query=plain_query(tool, steps[-1].input),
        generated="schema",
    )
