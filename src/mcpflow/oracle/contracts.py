"""Complete the contract that reruns have taught, with what the dataset declares and what its solver was never told.

This is where the source and the docstring become clauses. The comparer sees neither.
"""

import re
from collections.abc import Iterator, Sequence

from attrs import evolve

from mcpflow.differential.contract import Clause, Fresh, Matcher
from mcpflow.differential.decode import LOGS, SCRATCH, canonical_xml
from mcpflow.differential.refusals import USUAL_ERROR_FORMS
from mcpflow.differential.scenario import Observation, Part, Scenario, file_parts, result_parts
from mcpflow.differential.totals import totals
from mcpflow.inputs.spec import Topic
from mcpflow.oracle.literals import Literals
from mcpflow.oracle.original import Original
from mcpflow.oracle.overrides import Overrides
from mcpflow.portable.values import decoded, is_number, leaves

_SIZE_NAME = re.compile(
    r"(?i)size|bytes|words|length|(^|_)len$|chars|characters|(char|character|word|line)_?count|^lines$"
)
_UUID = r"(?i)^[\da-f]{8}(-?[\da-f]{4}){3}-?[\da-f]{12}$"
_LOG_WORDS = r"(^|[\W_])(log|logs|journal|audit)([\W_]|$)"
_UNTOLD = "the prompt does not give it"


class ContractBuilder:
    """For one tool."""

    def __init__(self, original: Original, overrides: Overrides) -> None:
        self.literals = Literals(original)
        self.original = original
        self._overrides = overrides
        self._spec = original.spec

    def ignored_files(self) -> str:
        """A pattern for the files that are not compared. A log is compared where writing it is the tool's job."""
        its_job = re.search(_LOG_WORDS, self.original.tool.name) or self._spec.mentions(Topic.WRITES_A_LOG)
        uses_logging = re.search("FileHandler|basicConfig|loguru", self.original.code)
        logs = LOGS if not its_job else r"\.log(\.[\d-]+)?$" if uses_logging else SCRATCH
        kept = "".join(f"(?!{pattern})" for pattern in self._overrides.exact_files())
        return f"^{kept}.*(?:{SCRATCH}|{logs})"

    def completed(self, scenario: Scenario) -> Scenario:
        """`scenario.contract` holds what was learned from reruns."""
        learned, tool = scenario.contract, self.original.tool.name
        clauses = [*self._overrides.clauses(), *learned.clauses, *self._formats()]
        for index in range(len(scenario.steps)):
            clauses += (evolve(one, calls=frozenset([index])) for one in self._of_a_call(scenario, index))
        for seen in scenario.expected:
            clauses += self._wordings(list(file_parts(seen, learned.fresh)), seen)
        contract = evolve(
            learned,
            clauses=tuple(dict.fromkeys(clauses)),
            fresh={value: self._with_its_form(value, fresh) for value, fresh in learned.fresh.items()},
            wording=self.literals.wording,
            error_forms=USUAL_ERROR_FORMS,
            tolerance=self._overrides.tolerance,
        )
        free = {one.path for one in learned.clauses if one.matcher is Matcher.ANY_OF_TYPE}
        compared = {path for path in free if not contract.clause(Matcher.IGNORED, path)}
        results = (
            seen.value for step, seen in zip(scenario.steps, scenario.expected, strict=True) if step.tool == tool
        )
        return evolve(scenario, contract=evolve(contract, totals=tuple(totals(tool, results, compared))))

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

    def _of_a_call(self, scenario: Scenario, index: int) -> Iterator[Clause]:
        tool, seen = scenario.steps[index].tool, scenario.expected[index]
        own = tool == self.original.tool.name
        if seen.failure and not seen.refused:
            yield Clause(tool, Matcher.NOT_JUDGED, "observed", "the original gave no answer")
        elif scenario.setup.needs_runner and not own:
            yield Clause(tool, Matcher.NOT_JUDGED, "observed", "the runner hands the candidate's wording on to it")
        elif seen.failure:
            template = self.literals.shown_template(seen.failure) if own else None
            quoted = tuple(
                piece for part in (template.fragments if template else ()) if (piece := part.strip()) in self._spec.text
            )
            yield Clause(tool, Matcher.ANY_MESSAGE, "hidden literal", _UNTOLD, options=quoted)
            if not self._spec.mentions(Topic.RAISING):
                yield Clause(tool, Matcher.ANY_REFUSAL, "docstring", _UNTOLD)
        else:
            parts = list(result_parts(tool, seen.value, scenario.contract.fresh))
            if USUAL_ERROR_FORMS.match(seen.value):
                yield from self._error_result(tool, parts, seen, own)
            else:
                yield from self._wordings(parts, seen)
            yield from self._sizes(parts, seen)

    def _error_result(self, tool: str, parts: list[Part], seen: Observation, own: bool) -> Iterator[Clause]:
        value, inputs = decoded(seen.value), _inputs(seen)
        if own and not self._describes_error_result(value):
            members = value.items() if isinstance(value, dict) else ()
            figures = tuple(key for key, item in members if isinstance(item, int | float | list) and key != "error")
            yield Clause(tool, Matcher.ANY_REFUSAL, "docstring", _UNTOLD, options=figures)
        for path, _, text in parts:
            is_message = isinstance(text, str) and " " in text.strip() and text not in inputs
            if is_message and self.literals.shown_template(text) is None:
                yield Clause(path, Matcher.ANY_MESSAGE, "hidden literal", _UNTOLD, values=frozenset([text]))

    def _describes_error_result(self, value: object) -> bool:
        """Whether the prompt says in what form the tool reports an error. If not, any form will do."""
        if not isinstance(value, dict):
            return self._spec.mentions(Topic.ERROR_AS_TEXT)
        named = (self._spec.has_word(key) or f'"{key}"' in self.original.prompt_text for key in value)
        return self._spec.mentions(Topic.ERRORS) and all(named)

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
        for path, _, part in parts if not self._spec.mentions(Topic.ORDER) else ():
            remarks = worded.get(f"{path}[]") if isinstance(part, list) and len(part) > 1 else None
            if remarks and all(isinstance(item, str) and item in remarks for item in part):
                yield Clause(path, Matcher.ANY_ORDER, "docstring", "it gives no order for these remarks")

    def _sizes(self, parts: list[Part], seen: Observation) -> Iterator[Clause]:
        """A tool may report the size of a file or of a freely worded text, which a candidate need not match."""
        numbers = [(path, part) for path, key, part in parts if is_number(part) and _SIZE_NAME.search(key)]
        sizes = {size for whole in seen.file_sizes for size in (whole, round(whole / 1024, 1), round(whole / 1024, 2))}
        for _, text in leaves([seen.value, list(seen.files.values())]) if numbers else ():
            if isinstance(text, str) and self.literals.is_worded(text, _inputs(seen)):
                sizes |= {len(text), len(text) + 1, len(text.encode(errors="replace"))}
                sizes |= {len(text.split()), len(text.splitlines())}
        for path, number in numbers:
            if number in sizes:
                reason = "it is the size of something that is not compared byte for byte"
                yield Clause(path, Matcher.ANY_OF_TYPE, "hidden literal", reason, values=frozenset([str(number)]))

    def _with_its_form(self, value: str, fresh: Fresh) -> Fresh:
        """Of an id, a file name or a time, only the form that the prompt describes is demanded."""
        mentions, forms = self._spec.mentions, []
        if fresh.kind in ("timestamp", "date"):
            if mentions(Topic.TIME_LAYOUT) or (len(value) == 10 and mentions(Topic.DATE_ONLY)):
                forms.append("^" + re.sub(r"\d", r"\\d", re.escape(value)) + "$")
            elif mentions(Topic.TIME_IN_FIGURES):
                forms.append(r"^\d{4}-\d\d-\d\d")
            return evolve(fresh, forms=tuple(forms))
        if (prefix := re.match(r"[A-Za-z]{2,}[-_]", value)) and prefix[0] in self._spec.text:
            forms.append(f"^{prefix[0]}")
        if suffix := re.search(r"\.[a-z]+\d?$", value):
            forms.append(f"{re.escape(suffix[0])}$")
        if re.match(_UUID, value) and mentions(Topic.UUID):
            forms.append(_UUID)
        if re.fullmatch(r"[\da-f]{32}|[\da-f]{40}|[\da-f]{64}", value) and mentions(Topic.DIGEST):
            forms.append(f"^.{{{len(value)}}}$")
        return evolve(fresh, forms=tuple(forms), always_new=mentions(Topic.NEW_IDS))


def _inputs(seen: Observation) -> list[str]:
    return [str(leaf) for _, leaf in leaves(seen.arguments)]
