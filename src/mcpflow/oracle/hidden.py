"""What a call of the original shows that its prompt does not give.

The same list serves twice. The default prompt gets examples that cover it, and a failure on something in it that the
solver was not shown is marked underspecified.
"""

import re
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from mcpflow.differential.cases import signed_words
from mcpflow.differential.contract import Matcher, general
from mcpflow.differential.scenario import Observation, Scenario, file_parts, result_parts
from mcpflow.inputs.spec import Topic
from mcpflow.oracle.literals import Literals
from mcpflow.oracle.original import Original
from mcpflow.oracle.requests import hidden_in_requests
from mcpflow.oracle.told import Told
from mcpflow.portable.values import leaves
from mcpflow.wire.call import show_value

EDGES = ("unknown", "empty", "zero", "negative", "invented")
"""The kinds of input at the edge of what a tool is for."""
_OUR_KEYS = re.compile(r"/.*:\[\]\.(request|query|headers|json|form)")
"""Those under which a write is laid out."""


class Hidden(NamedTuple):
    kind: str
    name: str

    def __str__(self) -> str:
        forms = {
            "refusal": "the refusal {}",
            "odd": "what it does with an input of the kind {}",
            "text": "which values {} holds",
        }
        return forms.get(self.kind, f"the {self.kind} {{}}").format(show_value(self.name, 60))


def hidden_in(scenario: Scenario, index: int, original: Original, literals: Literals, told: Told) -> Iterator[Hidden]:
    step, seen, contract = scenario.steps[index], scenario.expected[index], scenario.contract
    if step.kind == "breach":
        return
    if step.unspecified:
        yield Hidden("odd", step.kind)
    yield from (Hidden(*one) for one in hidden_in_requests(seen, told))
    if seen.failure or index in contract.refusals:
        message = seen.failure or " ".join(leaf for _, leaf in leaves(seen.value) if isinstance(leaf, str))
        if not _is_documented(message, seen, original, literals):
            sentences = sorted(
                "…".join(one.fragments) for one in literals.wording.read(message).templates if one.size > 1
            )
            yield Hidden("refusal", max(sentences, key=len, default="".join(seen.exception[:1])))
        if contract.clause(Matcher.ANY_REFUSAL, step.tool, index):
            return
    yield from (
        Hidden("file", general(path, contract.fresh))
        for path in seen.files
        if told.is_secret_name(general(path, contract.fresh))
    )
    given = {leaf for _, leaf in leaves(seen.arguments)}
    for path, key, part in chain(result_parts(step.tool, seen.value, contract.fresh), file_parts(seen, contract.fresh)):
        if _OUR_KEYS.fullmatch(path):
            continue
        if key and key not in given and told.is_secret_key(key):
            yield Hidden("key", key)
        if not isinstance(part, str) or part in given or contract.clause(Matcher.ANY_MESSAGE, path, index, part):
            continue
        if contract.clause(Matcher.WORDED, path, index, part):
            described = original.spec.has_word(key) if key else not original.spec.is_thin
            if not described and (contract.wording.read(part).facts or part in contract.wording.cases):
                yield Hidden("text", path)
        elif told.is_secret_label(part):
            yield Hidden("label", part)
        elif (
            part not in original.data
            and " " not in part
            and part not in contract.fresh
            and _made_from_a_pattern(part, literals, told)
        ):
            yield Hidden("form of", path)


def _made_from_a_pattern(text: str, literals: Literals, told: Told) -> bool:
    return any(one.has_holes for one in literals.wording.read(text).templates) and told.is_secret_name(text)


def _is_documented(message: str, seen: Observation, original: Original, literals: Literals) -> bool:
    """A description that speaks of one refusal need not speak of all, so it must share a word with this one's."""
    spec = original.spec
    if spec.is_silent_on(Topic.REFUSALS):
        return False
    own = signed_words(" ".join(part for one in literals.wording.read(message).templates for part in one.fragments))
    shared = {word.removeprefix("not ") for word in own} & {
        word.removeprefix("not ") for word in signed_words(spec.text)
    }
    return not spec.is_english or not own or bool(shared) or any(name in spec.class_names() for name in seen.exception)
