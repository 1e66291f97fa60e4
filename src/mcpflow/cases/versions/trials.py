"""Turn each tool's working call into scenarios: with each option, each choice, other values and edges."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, zip_longest

from attrs import evolve

from mcpflow.cases.exercised import Role
from mcpflow.cases.versions.exploring import Explorer, Recipe
from mcpflow.cases.versions.moves import Move, Trial, changers
from mcpflow.inputs.drafts import Choices, Draft
from mcpflow.inputs.guesses import Knowledge
from mcpflow.portable.values import Trail, fingerprint, part_at

VARIANTS = 10
"""For each tool, beyond those for its options and their choices."""
_MAX_OPTIONS = 40
_REPAIRS = 5
_RESTARTS = 2
_READ_BACK = 6


def trials_for(explorer: Explorer, names: Sequence[str], variants: int = VARIANTS) -> Iterator[Trial]:
    for name in (name for name in explorer.tools if name in names):
        recipe = explorer.recipes.get(name)
        yield from _Trials(explorer, name, recipe).all(variants if recipe else 0)
    readers = {move.tool for move in explorer.reads([move for one in explorer.recipes.values() for move in one.moves])}
    # A fixture may hold too little to show how a tool reads.
    if built := explorer.built():
        (moves, known), own = explorer.enter(built), list[Move]()
        for name in (name for name in names if name in readers):
            for draft, move, _ in explorer.attempts(name, (*moves, *own), known, Choices(), 2 * _REPAIRS):
                own.append(move)
                for other in variants_of(explorer, name, known, draft, variants)[:variants]:
                    own.append(explorer.attempt(name, other.arguments, other.taken)[0])
                break
        if own:
            explorer.state.reach((*moves, *own))
            yield explorer.state.trial("", own)


def variants_of(explorer: Explorer, name: str, known: Knowledge, base: Draft, more: int) -> list[Draft]:
    """Each option at any depth, alone and with each of its choices; all together; and `more` with other values."""
    if not more:
        return []

    def draft(choices: Choices) -> Draft:
        return explorer.draft(name, known, choices)

    options: list[tuple[Draft, Trail]] = [(base, ())]
    forms = (draft(one) for one in base.other_choices())
    options += [(one, ()) for one in forms if one.left_out != base.left_out]
    seen: set[Trail] = set()
    for parent, _ in options:  # it grows as nested options come into view
        new = [trail for trail in parent.left_out if trail not in seen][: max(0, _MAX_OPTIONS - len(options))]
        seen.update(parent.left_out)
        options += ((draft(parent.choices.with_(trail)), trail) for trail in new)
    choices = _in_turns(one.other_choices(trail) for one, trail in options)
    switches = [one for one, trail in options if trail and type(part_at(one.arguments, trail)) is bool]
    # A switch such as `match_case` shows only with what is searched for.
    crossed = chain.from_iterable(one.other_values(only_sought=True) for one in (base, *switches))
    values = _in_turns([base.other_values(), _in_turns(one.other_values(trail) for one, trail in options if trail)])
    needed = [
        *(one for one, _ in options),
        draft(base.choices.with_(*base.left_out)),
        *map(draft, islice(crossed, more)),
        *map(draft, islice(choices, _MAX_OPTIONS)),
    ]
    return _distinct(explorer, name, [*needed, *map(draft, islice(values, more))], base)


def _in_turns(groups: Iterable[Iterable[Choices]]) -> Iterator[Choices]:
    return (one for row in zip_longest(*groups) for one in row if one)


def _distinct(explorer: Explorer, name: str, drafts: Iterable[Draft], base: Draft) -> list[Draft]:
    found = {fingerprint(base.arguments): base}
    for one in drafts:
        found.setdefault(fingerprint(one.arguments), one)
    return [one for one in found.values() if one is not base and not explorer.misfit(name, one.arguments)]


class _Trials:
    """A call that writes a file gets a scenario of its own. Where that would take a restart, they follow each other."""

    def __init__(self, explorer: Explorer, name: str, recipe: Recipe | None) -> None:
        self._explorer = explorer
        self._name = name
        self._before, self._known = (recipe.before, recipe.known) if recipe else explorer.enter(())
        self._own: list[Move] = []
        self._waiting: list[Draft] = []
        self._heard: set[Trail] = set()
        self._restarts = 0

    def all(self, limit: int) -> Iterator[Trial]:
        explorer, name, recipe = self._explorer, self._name, self._explorer.recipes.get(self._name)
        base = explorer.draft(name, self._known, recipe.choices if recipe else Choices())
        if not explorer.may_try(name) or explorer.misfit(name, base.arguments):
            return
        self._call(base)
        if self._own[0].changes:
            self._read_back()
            self._call(base)  # a second time, it meets what it has made
        self._waiting += variants_of(explorer, name, self._known, base, limit)
        for number, draft in enumerate(self._waiting, 1):
            yield from self._vary(draft, number)
        if recipe and explorer.may_try(name) and (nonsense := explorer.nonsense(recipe.move)):
            self._own.append(explorer.attempt(name, nonsense)[0])
        yield from self._close()

    def _vary(self, draft: Draft, number: int) -> Iterator[Trial]:
        explorer, name = self._explorer, self._name
        if any(move.changes and not move.in_memory for move in self._own) and not self._in_memory:
            yield from self._close()
        if changers(self._own) and explorer.roles[name] is Role.CREATES:  # or its name would be taken
            draft = explorer.draft(name, self._known, evolve(draft.choices, salt=number))
        if not explorer.may_try(name) or self._call(draft) or draft.choices.fixed:
            return
        if changers(self._own) and self._restarts < _RESTARTS and explorer.roles[name] is not Role.CREATES:
            self._restarts += 1
            yield from self._close()
        # An option may need another beside it, or a better value.
        for mended, move, _ in explorer.attempts(
            name, (*self._before, *self._own), self._known, draft.choices, _REPAIRS
        ):
            if all(move.arguments != one.arguments for one in self._own) and move.arguments != self._base:
                self._own.append(move)
            # A refusal may have listed the choices that the schema does not.
            for trail in mended.choices.heard.keys() - draft.choices.heard.keys() - self._heard:
                self._heard.add(trail)
                self._waiting += (explorer.draft(name, self._known, one) for one in mended.other_choices(trail))
            if move in self._own:
                return

    @property
    def _base(self) -> object:
        return self._explorer.recipes[self._name].move.arguments

    @property
    def _in_memory(self) -> bool:
        return any(move.in_memory for move in (*self._before, *self._own))

    def _call(self, draft: Draft) -> bool:
        self._before += tuple(dict.fromkeys(one.giver for one in draft.taken if one.giver not in self._before))
        self._explorer.state.reach((*self._before, *self._own))
        move, seen, accepted = self._explorer.attempt(self._name, draft.arguments, draft.taken)
        if seen.call.result is None:
            self._explorer.state.forget(move)
        if seen.call.result is not None or not self._own:
            self._own.append(move)
        return accepted

    def _read_back(self) -> None:
        """Only another call can show what is in a server's memory."""
        if any(move.in_memory for move in self._own):
            made = (
                (*self._before, *self._own, self._explorer.recipes[self._name].move)
                if self._name in self._explorer.recipes
                else ()
            )
            self._own += self._explorer.reads(made)[:_READ_BACK]

    def _close(self) -> Iterator[Trial]:
        if self._own:
            self._read_back()
            self._explorer.state.reach((*self._before, *self._own))
            if (trial := self._explorer.state.trial(self._name, self._own)).steps:
                yield trial
        self._own = []
