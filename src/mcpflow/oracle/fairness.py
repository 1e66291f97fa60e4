"""Say whether a prompt settled what a candidate got wrong. This only marks a failure: it never changes a verdict.

For a value, the evidence is a counterfactual. The original runs with other values in place of those constants that
neither the prompt nor the candidate has. Wherever it then differs from itself, nobody else could have known better.
"""

import ast
import re
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from mcpflow.differential.compare import CallComparison, compare
from mcpflow.differential.contract import general
from mcpflow.differential.differences import Difference, Kind
from mcpflow.differential.rows import OUT_OF_ORDER
from mcpflow.differential.scenario import Scenario
from mcpflow.inputs.spec import Topic
from mcpflow.oracle.contracts import ContractBuilder
from mcpflow.oracle.hidden import EDGES, Hidden, hidden_in
from mcpflow.oracle.perturb import with_other_constants
from mcpflow.oracle.recording import Recorder
from mcpflow.oracle.told import Told, numbers_in, spellings
from mcpflow.portable.values import decoded, fingerprint, is_number
from mcpflow.wire.server import ServerStartError

OUTCOMES = (Kind.NO_ANSWER, Kind.REFUSED, Kind.NOT_REFUSED, Kind.OTHER_EXCEPTION)


class Fairness:
    """For one candidate. `taught` is what the examples in its prompt showed. With no `recorder`, nothing is run."""

    def __init__(
        self, builder: ContractBuilder, recorder: Recorder | None, told: Told, taught: Collection[Hidden], code: str
    ) -> None:
        self._builder = builder
        self._original = builder.original
        self._recorder = recorder
        self._told = told
        self._taught = taught
        self._code = code
        self._counterfactuals: list[tuple[Scenario, dict[int, list[Difference]]]] = []

    def unsettled(self, scenario: Scenario, call: CallComparison, difference: Difference) -> str:
        """What the prompt does not give, or "" if it settled this difference."""
        if call.actual.failure.startswith("no answer"):
            return ""
        if beyond := self._beyond_the_recording(call, difference):
            return beyond
        if self._original.is_fully_told:
            return ""
        if missing := sorted(name for name in self._told.unshown_state if name not in self._code):
            return f"the variable {missing[0]}"
        hidden = set(hidden_in(scenario, call.index, self._original, self._builder.literals, self._told)) - set(
            self._taught
        )
        own = call.step.tool == self._original.tool.name
        of_the_service = (one for one in sorted(hidden) if own and one.kind in ("route", "parameter", "field"))
        return (
            next(
                (
                    str(one)
                    for one in of_the_service
                    if not all(part in self._code for part in re.split(r"[/*]", one.name))
                ),
                "",
            )
            or self._named(scenario, difference, hidden, own)
            or (self._left_open(call, difference) if own else "")
            or self._from_a_constant(scenario, call, difference)
        )

    def is_unsettled_text(self, text: str) -> bool:
        """Whether the message of a failed test or case turns on a key, label or sentence of the hidden body."""
        if self._original.is_fully_told:
            return False
        words = re.findall(r"""["']([^"'\n]{2,60})["']""", text)
        secret = (one for one in words if self._told.is_secret_key(one) and self._told.is_secret_label(one))
        sentences = (
            "".join(one.fragments) for one in self._builder.literals.wording.read(text).templates if one.size > 1
        )
        pieces = (
            one
            for one in words
            if len(one) > 3
            and any(
                one in part
                for hidden in self._builder.literals.hidden
                if hidden.is_sentence
                for part in hidden.fragments
            )
        )
        return any(one not in self._code and one not in self._told.text for one in (*sentences, *pieces)) or any(
            one not in self._code for one in secret
        )

    def _beyond_the_recording(self, call: CallComparison, difference: Difference) -> str:
        """Another way to read the same thing may be right, and cannot be answered. An extra write is wrong anyway."""
        if difference.kind is Kind.REQUEST and len(difference.actual) > len(difference.expected):
            return ""
        usual = {(one.method, one.route) for one in call.expected.requests}
        for sent in (one for one in call.actual.requests if one.kind == "read"):
            if not sent.known and (sent.method, sent.route) not in usual:
                return f"which routes the recording has, and it has no {sent.method} {sent.route}"
            if untold := [
                name for name in sent.lacks if name.lower() not in self._told.text.lower() and name != "authorization"
            ]:
                return f"the parameter {untold[0]}"
        return ""

    def _named(self, scenario: Scenario, difference: Difference, hidden: set[Hidden], own: bool) -> str:
        """The difference is in a key, a label, a file or a refusal that is itself hidden."""
        expected, kind = difference.expected, difference.kind
        about = [one for one in hidden if own and (one.kind == "odd" or (one.kind == "refusal" and kind in OUTCOMES))]
        if kind is Kind.MISSING_KEY:
            about.append(Hidden("key", difference.key))
        elif kind in (Kind.EXTRA_KEY, Kind.VALUE) and isinstance(expected, dict):
            about += (Hidden("key", key) for key in expected)
        elif kind is Kind.VALUE and isinstance(expected, str):
            about += [Hidden("label", expected), Hidden("form of", difference.path)]
        elif kind is Kind.MISSING_FILE:
            about.append(Hidden("file", general(difference.file, scenario.contract.fresh)))
        elif kind is Kind.EXTRA_FILE:
            about += (one for one in hidden if one.kind == "file")
        elif kind is Kind.WORDING and self._only_leaves_out(difference):
            about.append(Hidden("text", difference.path))
        return next((str(one) for one in about if one in hidden), "")

    def _only_leaves_out(self, difference: Difference) -> bool:
        """A value that is left out of a text may not have been asked for. A wrong one is wrong."""
        given = numbers_in(difference.actual) - numbers_in(self._code)
        return bool(difference.actual.strip()) and given <= numbers_in(difference.expected)

    def _left_open(self, call: CallComparison, difference: Difference) -> str:
        """The description is silent on the matter."""
        spec, step, expected, actual = self._original.spec, call.step, difference.expected, difference.actual
        open_ended = step.origin == "generated" and spec.is_silent_on(Topic.ABSENCE)
        refuses = difference.kind is Kind.REFUSED and not call.actual.crashed
        at_an_edge = step.kind in EDGES or "FileNotFoundError" in call.actual.exception
        if open_ended and at_an_edge and (refuses or spec.is_thin):
            return "what to do with such an input"
        if spec.is_silent_on(Topic.ORDER) and not self._taught:
            reordered = call.expected.value != call.actual.value and _unordered(call.expected.value) == _unordered(
                call.actual.value
            )
            if (reordered and not difference.file) or difference.problem.startswith(OUT_OF_ORDER):
                return "the order"
        if is_number(expected) and is_number(actual) and spec.is_silent_on(Topic.ROUNDING) and not self._taught:
            rounds = "round" in ast.unparse(self._original.function)
            if (
                rounds
                and actual % 1
                and any(
                    round(actual, places) == expected or round(expected, places) == actual for places in range(1, 7)
                )
            ):
                return "the rounding"
        if difference.path.endswith((".pixels", ".width", ".height")) and re.search(
            r"matplotlib|plotly|ImageFont", self._original.code
        ):
            return "every pixel of a drawing"
        return ""

    def _from_a_constant(self, scenario: Scenario, call: CallComparison, difference: Difference) -> str:
        for other in self._counterfactual(scenario).get(call.index, ()):
            if other.kind in OUTCOMES or _explains(other, difference, call):
                names = dict.fromkeys(repr(node.value) for node in self._unknown_constants())
                return f"the constants {', '.join(list(names)[:5])}"
        return ""

    def _unknown_constants(self) -> list[ast.Constant]:
        used = numbers_in(self._code)

        def is_used(value: Any) -> bool:
            return value.strip("./") in self._code if isinstance(value, str) else not used.isdisjoint(spellings(value))

        return [node for node in self._told.secrets if not is_used(node.value)]

    def _counterfactual(self, scenario: Scenario) -> dict[int, list[Difference]]:
        for known, found in self._counterfactuals:
            if known is scenario:
                return found
        found, unknown = defaultdict(list), self._unknown_constants() if self._original.parsed else []
        factors = (4, 0.25) if any(is_number(node.value) for node in unknown) else (4,)
        for factor in factors if unknown and self._recorder else ():
            changes = with_other_constants(self._original, {id(node): _other(node.value, factor) for node in unknown})
            with suppress(ServerStartError):
                for call in compare(scenario, self._recorder.run(scenario, changes) if self._recorder else ()):
                    found[call.index] += call.differences
        self._counterfactuals.append((scenario, found))
        return found


def _other(value: Any, factor: float) -> Any:
    if isinstance(value, str):
        return re.sub(r"[^\W\d_](?=[\w -]*(\.\w+)?$)", r"zz\g<0>", value, count=1)
    return max(1, int(value * factor)) if isinstance(value, int) else value * factor


def _explains(other: Difference, difference: Difference, call: CallComparison) -> bool:
    """Whether the original, with other constants, differs from itself in the way that the candidate does."""
    path, others = difference.path, other.path
    if difference.kind in OUTCOMES:
        return not {"KeyError", "FileNotFoundError"}.isdisjoint(call.actual.exception)
    if difference.kind in (Kind.MISSING_KEY, Kind.MISSING_FILE) and others == path:
        return other.kind is difference.kind
    if difference.kind is Kind.EXTRA_KEY and other.kind is Kind.MISSING_KEY:
        return others.removesuffix(other.key) == path.removesuffix(difference.key)
    if difference.kind is Kind.EXTRA_FILE:
        return other.kind is Kind.MISSING_FILE
    reshaped = difference.kind is Kind.VALUE and isinstance(difference.expected, dict | list)
    return _lies_in(path, others) or (
        reshaped and _lies_in(others, path) and type(difference.expected) is not type(difference.actual)
    )


def _lies_in(path: str, outer: str) -> bool:
    return path == outer or path.startswith((f"{outer}.", f"{outer}["))


def _unordered(value: Any) -> Any:
    value = decoded(value)
    if isinstance(value, list):
        return sorted(fingerprint(_unordered(item)) for item in value)
    return {key: _unordered(item) for key, item in value.items()} if isinstance(value, dict) else value
