"""Complete the contract that reruns have taught, with what the dataset declares and what its solver was never told.

This is where the source and the docstring become clauses. The comparer sees neither.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from attrs import evolve

from mcpflow.differential.cases import find_cases, signed_words
from mcpflow.differential.contract import Clause, Fresh, Matcher, progress_of
from mcpflow.differential.decode import canonical_xml
from mcpflow.differential.refusals import USUAL_ERROR_FORMS, ErrorForms, unwrapped
from mcpflow.differential.scenario import Observation, Part, Scenario, file_parts, result_parts
from mcpflow.differential.tokens import has_several_words
from mcpflow.differential.totals import totals
from mcpflow.differential.wording import Wording
from mcpflow.inputs.spec import Topic
from mcpflow.oracle.literals import Literals
from mcpflow.oracle.original import Original
from mcpflow.oracle.outcomes import Outcomes, Refusal
from mcpflow.oracle.overrides import Overrides
from mcpflow.oracle.requests import request_clauses
from mcpflow.portable.values import decoded, leaves
from mcpflow.wire.steps import Step

_UUID = r"(?i)^[\da-f]{8}(-?[\da-f]{4}){3}-?[\da-f]{12}$"
_MAX_NAMES = 2000
_UNTOLD = "the prompt does not give it"


class ContractBuilder:
    """For one tool."""

    def __init__(
        self,
        original: Original,
        overrides: Overrides,
        peers: Callable[[str], "ContractBuilder | None"] = lambda _: None,
    ) -> None:
        """`peers` gives the builder of each other tool that the solver writes too."""
        self._peers = peers
        self.literals = Literals(original)
        self.original = original
        self._overrides = overrides
        self._spec = original.spec
        self._outcomes = Outcomes(original)

    def all_completed(self, scenarios: Sequence[Scenario]) -> list[Scenario]:
        done: list[Scenario] = []
        for place, scenario in enumerate(scenarios):
            done.append(self.completed(scenario, [*done, *scenarios[place + 1 :]]))
        return done

    def completed(self, scenario: Scenario, others: Sequence[Scenario] = ()) -> Scenario:
        """`scenario.contract` holds what was learned from reruns. `others` show what else the original does."""
        learned, tool = scenario.contract, self.original.tool.name
        calls = [pair for one in (*others, scenario) for pair in zip(one.steps, one.expected, strict=True)]
        usual = self._outcomes.usual_results(calls)
        found = (self._outcomes.refusal(seen, usual.get(step.tool)) for step, seen in calls[-len(scenario.steps) :])
        refusals = {index: refusal for index, refusal in enumerate(found) if refusal}
        clauses = [*self._overrides.clauses(), *learned.clauses, *self._formats()]
        if self._spec.mentions(Topic.PROGRESS) and any(seen.progress for step, seen in calls if step.tool == tool):
            figures = ("figures",) if self._spec.complete else ()
            clauses.append(Clause(progress_of(tool), Matcher.PROGRESS, "docstring", "it speaks of it", options=figures))
        for index, step in enumerate(scenario.steps):
            builder = self._peers(step.tool) or self
            of_this_call = ContractBuilder._of_a_call(builder, scenario, index, refusals.get(index))
            of_its_requests = request_clauses(builder.original, scenario.expected[index])
            clauses += (evolve(one, calls=frozenset([index])) for one in (*of_this_call, *of_its_requests))
        refused = frozenset(index for index, seen in enumerate(scenario.expected) if seen.failure or index in refusals)
        if not self.original.shows_functions:  # the solver may also set it up as the server starts
            refused |= {index for index, step in enumerate(scenario.steps) if not step.changes_state}
        databases = {path for _, seen in calls for path in seen.files if re.search(r"\.(db|sqlite3?)$", path)}
        for path in sorted(databases - set(self.original.project.files)):
            clauses.append(
                Clause(f"{path}:", Matcher.NOT_YET_MADE, "observed", "it is made at first use", calls=refused)
            )
        for seen in scenario.expected:
            clauses += self._wordings(list(file_parts(seen, learned.fresh)), seen)
        contract = evolve(
            learned,
            clauses=tuple(dict.fromkeys(clauses)),
            fresh={value: self._with_its_form(value, fresh) for value, fresh in learned.fresh.items()},
            wording=self._wording([*(one for other in others for one in other.contract.clauses), *clauses], calls),
            refusals=frozenset(refusals),
            error_forms=_error_forms(refusals.values(), usual.get(tool)),
            tolerance=self._overrides.tolerance,
        )
        free = {one.path for one in learned.clauses if one.matcher is Matcher.ANY_OF_TYPE}
        compared = {path for path in free if not contract.clause(Matcher.IGNORED, path)}
        results = (
            seen.value for step, seen in zip(scenario.steps, scenario.expected, strict=True) if step.tool == tool
        )
        return evolve(scenario, contract=evolve(contract, totals=tuple(totals(tool, results, compared))))

    def _wording(self, clauses: Sequence[Clause], calls: Sequence[tuple[Step, Observation]]) -> Wording:
        texts: dict[str, dict[str, None]] = defaultdict(dict)
        for clause in (clause for clause in clauses if clause.matcher is Matcher.WORDED):
            texts[clause.path] |= dict.fromkeys(sorted(clause.values or ()))
        if not texts:
            return self.literals.wording
        told = [signed_words(sentence) for sentence in self._spec.sentences()]
        cases = {
            text: case
            for found in texts.values()
            for text, case in find_cases(self.literals.wording, found, told, self.literals.alternatives).items()
        }
        values = leaves([[step.arguments for step, _ in calls], self.original.tables])
        names = {leaf.strip().casefold() for _, leaf in values if isinstance(leaf, str) and 2 < len(leaf.strip()) < 40}
        lines = {line.strip() for found in texts.values() for text in found for line in text.splitlines()}
        quotations = frozenset(
            line
            for line in lines & {line.strip() for line in self.original.data.splitlines()}
            if len(re.findall(r"[^\W\d] [^\W\d]", line)) > 1 and not self.literals.wording.read(line).templates
        )
        return evolve(
            self.literals.wording, cases=cases, names=tuple(sorted(names)[:_MAX_NAMES]), quotations=quotations
        )

    def _formats(self) -> Iterator[Clause]:
        """Spellings of one value, of which the docstring asks for none in particular."""
        mentions = self._spec.mentions
        paths: dict[Matcher, Sequence[str]] = {
            Matcher.IN_PROJECT: [] if mentions(Topic.PATH_FORM) else [""],
            Matcher.NUMERAL: [] if mentions(Topic.DECIMALS) else ["*.csv:", "*.tsv:"],
            Matcher.JSON_AS_TEXT: [] if self.original.reads_structured_results else [""],
        }
        if not mentions(Topic.XML_LAYOUT):
            paths[Matcher.XML] = [""] if mentions(Topic.XML) else ["*.xml:", "*.svg:", "*.rss:", "*.atom:"]
        for matcher, found in paths.items():
            yield from (Clause(path, matcher, "format", "the prompt asks for none", pattern=True) for path in found)

    def _of_a_call(self, scenario: Scenario, index: int, refusal: Refusal | None) -> Iterator[Clause]:
        tool, seen = scenario.steps[index].tool, scenario.expected[index]
        own = tool == self.original.tool.name
        if seen.failure and not seen.refused:
            yield Clause(tool, Matcher.NOT_JUDGED, "observed", "the original gave no answer")
        elif scenario.setup.needs_runner and not own:
            yield Clause(tool, Matcher.NOT_JUDGED, "observed", "the runner hands the candidate's wording on to it")
        elif seen.failure:
            template = self.literals.shown_template(seen.failure) if own else None
            given = template and (template.has_holes or self._spec.sets_off(template.fragments[0].strip()))
            pieces = map(str.strip, template.fragments if template and given else ())
            quoted = tuple(piece for piece in pieces if piece in self._spec.text)
            yield Clause(tool, Matcher.ANY_MESSAGE, "hidden literal", _UNTOLD, options=quoted)
            named = [name for name in seen.exception if name in self._spec.class_names() and own][:1]
            if own and not seen.crashed and not named and not self._spec.is_silent_on(Topic.REFUSALS):
                yield Clause(tool, Matcher.RAISES, "docstring", "it speaks of refusing")
            if named:
                yield Clause(tool, Matcher.RAISES, "docstring", "it names the exception", options=tuple(named))
            elif not self._spec.mentions(Topic.RAISING):
                yield Clause(tool, Matcher.ANY_REFUSAL, "docstring", _UNTOLD)
        else:
            parts = list(result_parts(tool, seen.value, scenario.contract.fresh))
            yield from self._error_result(parts, seen, refusal, own) if refusal else self._wordings(parts, seen)

    def _error_result(self, parts: list[Part], seen: Observation, refusal: Refusal, own: bool) -> Iterator[Clause]:
        value = decoded(seen.value)
        if own and not self._describes_error_result(unwrapped(value), refusal):
            members = value.items() if isinstance(value, dict) else ()
            marks = {*refusal.messages, *dict(refusal.flags)}  # a mark that is a single word is a part of the form
            figures = tuple(
                key for key, item in members if key not in marks or not isinstance(item, str) or has_several_words(item)
            )
            yield Clause(parts[0][0], Matcher.ANY_REFUSAL, "docstring", _UNTOLD, options=figures)
        for path, _, text in parts:
            is_free = (
                self._outcomes.is_message(text, seen) and has_several_words(text) and not self._spec.has_word(text)
            )
            if is_free and self.literals.shown_template(text) is None:
                quoted = tuple(
                    opening for opening in re.findall(r"^[^:：]{2,20}[:：]", text) if self._spec.quotes(opening[:-1])
                )
                yield Clause(
                    path,
                    Matcher.ANY_MESSAGE,
                    "hidden literal",
                    _UNTOLD,
                    values=frozenset([text]),
                    options=tuple(one[:-1] for one in quoted),
                )

    def _describes_error_result(self, value: object, refusal: Refusal) -> bool:
        """Whether the prompt says in what form the tool reports an error. If not, any form will do."""
        if not isinstance(value, dict):
            return self._spec.mentions(Topic.ERROR_AS_TEXT) or self._spec.quotes(re.split("[:：]", str(value))[0])
        named = (self._spec.has_word(key) or f'"{key}"' in self.original.prompt_text for key in value)
        marks = (*refusal.messages, *dict(refusal.flags))
        return any(map(self._spec.quotes, marks)) or (self._spec.mentions(Topic.ERRORS) and all(named))

    def _wordings(self, parts: list[Part], seen: Observation) -> Iterator[Clause]:
        inputs = _inputs(seen)
        worded: dict[str, set[str]] = {}
        for path, _, part in parts:
            if isinstance(part, str):
                spellings = filter(None, [part, canonical_xml(part)])
                worded.setdefault(path, set()).update(t for t in spellings if self.literals.is_worded(t, inputs))
        for path, texts in worded.items():
            if texts:
                yield Clause(path, Matcher.WORDED, "hidden literal", _UNTOLD, values=frozenset(texts))
        for path, _, part in parts if self._spec.is_silent_on(Topic.ORDER) else ():
            remarks = worded.get(f"{path}[]") if isinstance(part, list) and len(part) > 1 else None
            if not remarks or not all(isinstance(item, str) and item in remarks for item in part):
                continue
            if len({self.literals.wording.read(item).templates for item in part}) == len(part):  # or else they are rows
                yield Clause(path, Matcher.ANY_ORDER, "docstring", "it gives no order for these remarks")

    def _with_its_form(self, value: str, fresh: Fresh) -> Fresh:
        """Of an id, a file name or a time, only the form that the prompt describes is demanded."""
        mentions, forms = self._spec.mentions, []
        if fresh.kind in ("timestamp", "date"):
            if mentions(Topic.TIME_LAYOUT) or (len(value) == 10 and mentions(Topic.DATE_ONLY)):
                forms.append("^" + re.sub(r"\d", r"\\d", re.escape(value)) + "$")
            elif mentions(Topic.TIME_IN_FIGURES):
                forms.append(r"^\d{4}-\d\d-\d\d")
            forms += (f"{re.escape(zone)}$" for zone in re.findall(r"[+-](?!00:00)\d\d:\d\d$", value))
            return evolve(fresh, forms=tuple(forms))
        if fresh.kind == "date-based name":  # the same on both sides, since they run on one day
            if mentions(Topic.TIME_IN_FIGURES, Topic.YEAR):
                return evolve(fresh, forms=(f"^{re.escape(value)}$",))
            forms += re.findall(r"\b20\d\d\b", value) if " " in value else ()
            counters = [
                number
                for number in re.findall(r"(?<!\d)0*(\d{1,5})(?!\d)", re.sub(r"20\d\d(\W?\d\d){0,2}(?!\d)", "", value))
                if " " not in value
            ]
            forms += (rf"(?<!\d)0*{number}(?!\d)" for number in counters)
        if (prefix := re.match(r"[A-Za-z]{2,}[-_]", value)) and prefix[0] in self._spec.text:
            forms.append(f"^{prefix[0]}")
        if suffix := re.search(r"\.[a-z]+\d?$", value):
            forms.append(f"{re.escape(suffix[0])}$")
        if re.match(_UUID, value) and mentions(Topic.UUID):
            forms.append(_UUID)
        if re.fullmatch(r"[\da-f]{32}|[\da-f]{40}|[\da-f]{64}", value) and mentions(Topic.DIGEST):
            forms.append(f"^.{{{len(value)}}}$")
        core = re.sub(r"\.[a-z]+\d?$", "", value[prefix.end() :] if prefix else value)
        if fresh.kind == "id" and len(core) in self._spec.lengths():
            alphabet = r"\d" if core.isdigit() and mentions(Topic.DIGITS) and not mentions(Topic.HEXADECIMAL) else r"\S"
            forms.append(rf"(?<![^\W_]){alphabet}{{{len(core)}}}(\.[a-z]+\d?)?$")
        return evolve(fresh, forms=tuple(forms), always_new=mentions(Topic.NEW_IDS))


def _error_forms(refusals: Iterable[Refusal], usual: Any) -> ErrorForms:
    """A candidate may refuse in the original's form, or in a usual one that is not that of its ordinary results."""
    refusals, ordinary = list(refusals), usual if isinstance(usual, dict) else {}
    keys = {*USUAL_ERROR_FORMS.keys, *(key for one in refusals if not one.flags for key in one.messages)}
    pairs = {*USUAL_ERROR_FORMS.pairs, *((key, re.escape(word)) for one in refusals for key, word in one.flags)}
    return evolve(
        USUAL_ERROR_FORMS, keys=tuple(sorted(key for key in keys if not ordinary.get(key))), pairs=tuple(sorted(pairs))
    )


def _inputs(seen: Observation) -> list[str]:
    return [str(leaf) for _, leaf in leaves(seen.arguments)]
