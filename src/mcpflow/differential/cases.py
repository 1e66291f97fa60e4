"""Where the original has one sentence for each case, a reworded text must tell the same case.

For "That is cheap." and "That is expensive.", a candidate may not say the same for both, nor each for the other.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import pairwise, permutations, product

from attrs import evolve

from mcpflow.differential.tokens import TOKEN, UNSPACED, stem
from mcpflow.differential.wording import MAX_TEXT, Case, Template, Wording, is_label

_MAX_CASES = 24
_NEGATIONS = frozenset(
    ["no", "not", "t", "never", "cannot", "without", "nicht", "kein", "keine", "pas", "sin", "não", "non"]
)
_FILLERS = frozenset(
    ["the", "and", "for", "with", "that", "this", "are", "was", "has", "have", "been", "your", "you", "its", "from"]
)


def signed_words(text: str) -> set[str]:
    """A text's stems, with `not ` before a negated one. In a script without spaces, pairs of characters."""
    found = {pair for run in re.findall(f"[{UNSPACED}]+", text) for pair in map("".join, pairwise(run))}
    for clause in re.split(r"[,;:.!?\n]", text.casefold()):
        words = re.findall(rf"[^\W\d_{UNSPACED}]+", clause)
        for place, word in enumerate(words):
            if len(word) > 2 and word not in _NEGATIONS | _FILLERS:
                bare = word.removeprefix("un") if len(word) > 5 and not word.startswith(("uni", "under")) else word
                negated = (bare != word) == _NEGATIONS.isdisjoint(words[max(place - 2, 0) : place])
                found.add("not " * negated + stem(bare))
    return found


def find_cases(
    wording: Wording,
    texts: Iterable[str],
    told: Sequence[Collection[str]],
    alternatives: Iterable[tuple[Template, Template]] = (),
) -> dict[str, Case]:
    """`texts` are the original's at one place. `told` has the words of each sentence of its docstring."""
    groups: dict[frozenset[Template], list[str]] = defaultdict(list)
    for text in texts:
        groups[wording.read(text).templates].append(text)
    # A case that no input reached must still not be told in place of one that was.
    for (said, unsaid), kind in product(alternatives, list(groups)):
        if said in kind and unsaid not in kind:
            groups.setdefault(kind - {said} | {unsaid}, [])
    cases = {
        kind: Case(name="|".join(sorted("{}".join(one.fragments) for one in kind)))
        for kind in list(groups)[:_MAX_CASES]
    }
    for one, other in permutations(cases, 2):
        own, rival = _words(one) - _words(other), _words(other) - _words(one)
        if not own or not rival:
            continue
        case, shared = cases[one], _words(one - other) & _words(other - one)
        parallel = len(own) + len(rival) <= 2 * len(shared) + 2 and (
            bool(shared) or all(map(is_label, one ^ other)) or len(own) == 1
        )
        documented = [(own & set(words), rival & set(words)) for words in told]
        contrasts = [pair for pair in documented if all(pair)] or [(own, rival)] * parallel
        # With other values in it, as in "No rows" and "3 rows", one wording can serve for both.
        as_many_values = sum(len(t.fragments) - 1 for t in one) == sum(len(t.fragments) - 1 for t in other)
        opposites = {word for word in rival if _negated(word) in own and as_many_values}
        cases[one] = evolve(
            case,
            rivals=case.rivals | ({cases[other].name} if as_many_values else set()),
            own_words=case.own_words.union(map(_negated, opposites), *(words for words, _ in contrasts)),
            rival_words=case.rival_words.union(opposites, *(words for _, words in contrasts)),
            demands_own_word=case.demands_own_word or (parallel and any(map(all, documented))),
        )
    return {text: case for kind, case in cases.items() for text in groups[kind] if case.rivals or case.rival_words}


class CaseTracker:
    """For one run: which case each of the candidate's wordings has stood for."""

    def __init__(self, wording: Wording) -> None:
        self._wording = wording
        self._meanings: dict[tuple[str, str], tuple[str, str]] = {}

    def problem(self, path: str, expected: str, actual: str) -> str:
        if (case := self._wording.cases.get(expected)) is None:
            return ""
        facts, actual = set(self._wording.read(expected).facts), actual[:MAX_TEXT]
        bare = TOKEN.sub(lambda match: "" if match["number"] or match[0].casefold() in facts else match[0], actual)
        words = signed_words(bare)
        if words.isdisjoint(case.own_words) and words.isdisjoint(map(_negated, case.rival_words)):
            if not words.isdisjoint(case.rival_words):
                return "tells of another outcome"
            if case.demands_own_word and signed_words(actual).isdisjoint(case.own_words):
                return "lacks the word by which the description names this outcome"
        earlier, text = self._meanings.setdefault((path, bare), (case.name, expected))
        return f"has the same words as for {text[:80]!r}" if earlier in case.rivals else ""


def _words(templates: Iterable[Template]) -> set[str]:
    return signed_words("\n".join(" ".join(template.fragments) for template in templates))


def _negated(word: str) -> str:
    return word.removeprefix("not ") if word.startswith("not ") else f"not {word}"
