"""What a tool's verdicts do not look at."""

import fnmatch
from collections.abc import Iterator, Sequence
from itertools import chain

from mcpflow.differential.contract import Matcher, general
from mcpflow.differential.scenario import Scenario, file_parts, leaves_by_path, result_parts
from mcpflow.differential.tokens import chunks
from mcpflow.portable.links import ROOT

MAX_LISTED = 20
_BY_TYPE = (Matcher.ANY_OF_TYPE, Matcher.ANY_SHAPE, Matcher.IGNORED)


def weak_evidence(tool: str, scenarios: Sequence[Scenario]) -> Iterator[str]:
    calls = [(one, index) for one in scenarios for index, step in enumerate(one.steps) if step.tool == tool]
    working = [
        (one, index) for one, index in calls if not one.expected[index].failure and index not in one.contract.refusals
    ]
    if not working:
        yield "the original refuses every input that was tried"
    elif not any(
        one.expected[index].files or one.expected[index].writes or one.contract.draws for one, index in working
    ):
        paths = [
            (one.contract, index, path)
            for one, index in working
            for path in leaves_by_path(tool, one.expected[index], one.contract.fresh) or [""]
        ]
        loose = [
            not path or any(contract.clause(matcher, path, index) for matcher in _BY_TYPE)
            for contract, index, path in paths
        ]
        if all(loose) and any(one.expected[index].value for one, index in working):
            yield "its result is compared only by its type"


def varying(tool: str, scenarios: Sequence[Scenario]) -> tuple[str, ...]:
    """The places, in its results and files, whose values change between runs of the original."""
    found: set[str] = set()
    for scenario in scenarios:
        contract, fresh = scenario.contract, scenario.contract.fresh
        own = {index for index, step in enumerate(scenario.steps) if step.tool == tool}
        for clause in contract.clauses:
            if (
                clause.basis == "observed"
                and clause.matcher not in (Matcher.NOT_JUDGED, Matcher.NOT_YET_MADE)
                and own & (clause.calls or own)
                and (clause.matcher is not Matcher.SIZE or clause.calls)  # a file's size does not vary by itself
            ):
                found.add(f"{clause.path} (order)" if clause.matcher is Matcher.ANY_ORDER else clause.path)
        for seen in (scenario.expected[index] for index in own):
            parts = chain(result_parts(tool, seen.value, fresh), file_parts(seen, fresh))
            texts = ((path, part) for path, _, part in parts if isinstance(part, str))
            found |= {path for path, text in texts if text in contract.varying_tokens or ROOT in text}
            found |= {f"{general(path, fresh)} (name)" for path in seen.files if general(path, fresh) != path}
    return tuple(sorted(found))[:MAX_LISTED]


def contract_lines(tool: str, scenarios: Sequence[Scenario]) -> tuple[str, ...]:
    """Each clause of a tool's contract, once. Whatever none of them names is compared exactly."""
    lines = []
    for scenario in scenarios:
        contract, fresh = scenario.contract, scenario.contract.fresh
        own = {index for index, step in enumerate(scenario.steps) if step.tool == tool}
        files = [f"{path}:" for index in own for path in scenario.expected[index].files]
        for clause in (clause for clause in contract.clauses if own & (clause.calls or own)):
            if clause.basis == "format" and clause.path.startswith("*.") and not fnmatch.filter(files, clause.path):
                continue
            options = (
                f" [{', '.join(clause.options)}]" if clause.options and clause.matcher is not Matcher.PROMPTED else ""
            )
            lines.append(f"{clause.path or 'anywhere'}: {clause.matcher}{options} ({clause.basis}: {clause.reason})")
        for seen in (scenario.expected[index] for index in own):
            parts = chain(result_parts(tool, seen.value, fresh), file_parts(seen, fresh))
            kinds = (
                (path, fresh[chunk].kind)
                for path, _, text in parts
                if isinstance(text, str) and fresh
                for chunk in (text, *chunks(text))
                if chunk in fresh
            )
            lines += (
                f"{path}: any {kind}, used consistently (observed: it is new in every run)" for path, kind in kinds
            )
        lines += (
            f"{one.path}: drawn like the original's (observed: over {len(one.calls)} calls)"
            for one in contract.draws
            if not one.follows
        )
        lines += (f"{one.place}: the {one.measure} of {one.column} (observed: in every run)" for one in contract.totals)
    return tuple(sorted(set(lines)))
