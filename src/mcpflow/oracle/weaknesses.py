"""What a tool's verdicts do not look at, and what they demand although the prompt does not give it."""

from itertools import chain

from mcpflow.differential.compare import CallComparison
from mcpflow.differential.contract import Matcher, general
from mcpflow.differential.differences import Kind
from mcpflow.differential.scenario import file_parts, result_parts
from mcpflow.differential.tokens import amount, tokens
from mcpflow.inputs.spec import Topic
from mcpflow.oracle.expectations import Expectations
from mcpflow.oracle.literals import Literals
from mcpflow.oracle.original import Original
from mcpflow.portable.links import ROOT
from mcpflow.portable.values import is_number
from mcpflow.wire.call import show_value

MAX_LISTED = 20


def varying(tool: str, expectations: Expectations) -> tuple[str, ...]:
    """The places, in its results and files, whose values change between runs of the original."""
    found: set[str] = set()
    for scenario in expectations.scenarios:
        contract, fresh = scenario.contract, scenario.contract.fresh
        own = {index for index, step in enumerate(scenario.steps) if step.tool == tool}
        for clause in contract.clauses:
            if clause.basis == "observed" and clause.matcher is not Matcher.NOT_JUDGED and own & (clause.calls or own):
                found.add(f"{clause.path} (order)" if clause.matcher is Matcher.ANY_ORDER else clause.path)
        for seen in (scenario.expected[index] for index in own):
            parts = chain(result_parts(tool, seen.value, fresh), file_parts(seen, fresh))
            texts = ((path, part) for path, _, part in parts if isinstance(part, str))
            found |= {path for path, text in texts if text in contract.varying_tokens or ROOT in text}
            found |= {f"{general(path, fresh)} (name)" for path in seen.files if general(path, fresh) != path}
    return tuple(sorted(found))[:MAX_LISTED]


def unspecified(original: Original, literals: Literals, expectations: Expectations) -> tuple[str, ...]:
    """The keys, labels, file names, numbers and refusals that only the hidden body knows."""
    tool = original.tool.name
    found = [f"the number {number}" for number in literals.secret_numbers]
    for scenario in expectations.scenarios:
        contract, fresh = scenario.contract, scenario.contract.fresh
        for step, seen in zip(scenario.steps, scenario.expected, strict=True):
            if step.tool != tool:
                continue
            if seen.failure or contract.error_forms.match(seen.value):
                if not original.spec.mentions(Topic.REFUSALS):
                    found.append("that it refuses some inputs")
                continue
            given = show_value(seen.arguments, 10**6)
            names = (path for path in seen.files if general(path, fresh) == path and literals.is_secret(path))
            found += (f"the file {path}" for path in list(names)[:1])
            for _, key, part in chain(result_parts(tool, seen.value, fresh), file_parts(seen, fresh)):
                if key and key not in given and literals.is_secret(key) and general(key, fresh) == key:
                    found.append(f"the key {show_value(key)}")
                label = isinstance(part, str) and part not in given and part not in contract.varying_tokens
                if label and literals.is_literal(part) and not literals.is_worded(part):
                    found.append(f"the value {show_value(part, 60)}")
    return tuple(dict.fromkeys(found))[:MAX_LISTED]


def is_underspecified(failure: CallComparison, code: str, original: Original, literals: Literals) -> bool:
    """Whether a call's first difference may be down to what the prompt does not give. It never changes a verdict."""
    difference = failure.differences[0]
    expected, actual = difference.expected, difference.actual
    match difference.kind:
        case Kind.VALUE if isinstance(expected, str) and literals.is_secret(expected):
            return True
        case Kind.MISSING_KEY | Kind.MISSING_FILE if literals.is_secret(difference.key or difference.file):
            return True
        case Kind.EXTRA_KEY if not all(map(literals.is_known, expected)):
            return True
        case Kind.NOT_REFUSED if failure.step.tool == original.tool.name and not original.spec.mentions(Topic.REFUSALS):
            return True
    if failure.actual.failure or not (type(expected) is type(actual) or (is_number(expected) and is_number(actual))):
        return False
    used = {abs(value) for token in tokens(code.replace("_", "")) if (value := amount(token))}
    return not used.issuperset(literals.secret_numbers)
