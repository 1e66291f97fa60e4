"""Find, for each tool, a call that reaches its work, with the calls that must come before it.

Tools are tried on the fixture as it is: those that read, then those that create, and those that delete last. A refusal
revises the arguments. A tool that still refuses is tried after the calls of the tools most like it.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from attrs import evolve, frozen

from mcpflow.cases.exercised import VERBS, Role, nonsense_for, reads_as_refusal, role_by_name, same_answer
from mcpflow.cases.versions.moves import Move, State, changers
from mcpflow.cases.versions.subject import Seen, Subject
from mcpflow.differential.refusals import USUAL_ERROR_FORMS
from mcpflow.inputs.drafts import VARIANT, Choices, Draft
from mcpflow.inputs.guesses import Knowledge, Parameter
from mcpflow.inputs.harvest import stems
from mcpflow.output import one_line
from mcpflow.portable.links import names_an_id
from mcpflow.portable.values import Trail, fingerprint
from mcpflow.servers.targets import Guidance
from mcpflow.wire.schemas import SchemaError, violation

ATTEMPTS = 24
_ROUNDS = 4
_LISTERS = 5
_MAX_LOST = 2
_MAX_OBSTACLES = 6
_MAX_BUILDERS = 12
_RANDOM = re.compile(r"[\w-]*\d[\w-]{5,}|\d+\.\d+")


def role_of(tool: Mapping[str, Any]) -> Role:
    """A tool that opens a file may be marked read-only, and still keep it in memory."""
    role = role_by_name(tool["name"])
    return Role.READS if (tool.get("annotations") or {}).get("readOnlyHint") and role is not Role.CREATES else role


@frozen
class Recipe:
    before: tuple[Move, ...]
    move: Move
    known: Knowledge
    choices: Choices
    exercised: bool

    @property
    def moves(self) -> tuple[Move, ...]:
        return (*self.before, self.move)


@frozen(eq=False)
class _Try:
    depth: int
    """How many obstacles are behind it."""
    promise: float
    trail: Trail
    """The place that it changes, after this `answer`."""
    answer: str
    choices: Choices


class Explorer:
    def __init__(self, subject: Subject, tools: Sequence[dict[str, Any]], values: Mapping[str, Any], seed: int) -> None:
        """`tools` are those that may be called. `values` are the user's, by `name` or `tool.name`."""
        self.state = State(subject)
        self.tools = {tool["name"]: tool for tool in sorted(tools, key=role_of)}
        self.roles = {name: role_of(tool) for name, tool in self.tools.items()}
        self.recipes: dict[str, Recipe] = {}
        self.refusals: dict[str, str] = {}
        """The last word of each tool that has turned a call away."""
        self._values = values
        self._seed = seed
        self._lost: Counter[str] = Counter()
        self._writers: set[str] = set()
        """The tools that were seen to change a file."""
        self._remembers = False
        """The server keeps in its memory what it writes to its files."""

    def explore(self) -> None:
        tried: dict[str, set[tuple[int, ...]]] = defaultdict(set)
        for name in self.tools:
            self._search(name, ())
        for _ in range(_ROUNDS):
            progress = False
            for name in (name for name in self.tools if not self.is_exercised(name)):
                for before in self._contexts(name):
                    if (key := tuple(map(id, changers(before)))) not in tried[name]:
                        tried[name].add(key)
                        if self._search(name, before):
                            progress = True
                            break
            if not progress:
                return

    def is_exercised(self, name: str) -> bool:
        """A call whose own answer shows nothing has worked, too, if another tool works only after it."""
        needed = (one for one in self.recipes.values() if one.exercised and len(changers(one.before)) == 1)
        own = self.recipes.get(name)
        return bool(own and (own.exercised or any(own.move in one.before for one in needed)))

    @property
    def _works_on_files(self) -> bool:
        creators = [one.move for name, one in self.recipes.items() if self.roles[name] is Role.CREATES]
        return 2 * sum(move.tool in self._writers for move in creators) > len(creators)

    def may_try(self, name: str) -> bool:
        return self._lost[name] < _MAX_LOST

    def built(self) -> tuple[Move, ...]:
        """The calls that give the server something of each kind."""
        return self._after(
            [one for name, one in self.recipes.items() if self.roles[name] is Role.CREATES and one.move.changes][
                :_MAX_BUILDERS
            ]
        )

    def enter(self, before: Sequence[Move]) -> tuple[tuple[Move, ...], Knowledge]:
        """Reach a state and look around in it. Gives the calls with those that looked."""
        moves = (*before, *self.reads(before)[:_LISTERS])
        self.state.reach(moves)
        plain = (
            one.move
            for name, one in self.recipes.items()
            if one.exercised and not one.before and self.roles[name] is Role.READS
        )
        proven = {name: value for move in plain for name, value in move.arguments.items()}
        return moves, evolve(self.state.knowledge(), proven=proven)

    def reads(self, before: Sequence[Move]) -> list[Move]:
        """The reads that are known to work after these calls, those with the fewest arguments first."""
        readers = (one for name, one in self.recipes.items() if self.roles[name] is Role.READS)
        usable = (one.move for one in readers if all(move in before for move in changers(one.before)))
        return [evolve(move) for move in sorted(usable, key=lambda move: len(move.arguments)) if not move.changes]

    def draft(self, name: str, known: Knowledge, choices: Choices) -> Draft:
        tool = self.tools[name]
        whole = Parameter(
            name="",
            schema=tool.get("inputSchema") or {},
            tool=name,
            tool_text=tool.get("description") or "",
            creates=self.roles[name] is Role.CREATES and not {"open", "load", "import"} & set(stems(name)),
        )
        return Draft(whole, known, Guidance(values=dict(self._values)).values_for(name), choices, self._seed)

    def misfit(self, name: str, arguments: dict[str, Any]) -> str:
        try:
            return violation(self.tools[name].get("inputSchema") or {}, arguments)
        except SchemaError:
            return ""

    def attempt(self, name: str, arguments: dict[str, Any], takes: Sequence[Any] = ()) -> tuple[Move, Seen, bool]:
        """Make a call, and say whether it was accepted."""
        move = Move(name, arguments, tuple(takes))
        seen = self.state.make(move)
        said_no = seen.call.is_error or USUAL_ERROR_FORMS.match(seen.call.data)
        accepted = "error" not in seen.outcome and not (said_no if seen.wrote else reads_as_refusal(seen.call))
        self._lost[name] += seen.call.result is None
        self._writers |= {name} if seen.wrote else set()
        known = self.recipes.get(name)
        unseen = self.roles[name] not in (Role.READS, Role.OTHER) and not self._works_on_files
        unseen |= bool(known and known.move.in_memory)
        move.in_memory = (seen.wrote and self._remembers) or (accepted and unseen and name not in self._writers)
        move.changes |= move.in_memory
        return move, seen, accepted

    def attempts(
        self, name: str, before: Sequence[Move], known: Knowledge, choices: Choices, limit: int
    ) -> Iterator[tuple[Draft, Move, Seen]]:
        """Each accepted call, while every answer revises the arguments. To ask for the next undoes it."""
        waiting: list[_Try] = [_Try(0, 0, (), "", choices)]
        tried, answers, calls, chosen_before = set[str](), set[str](), 0, set[Trail]()
        while waiting and calls < limit and len(tried) < 4 * limit and self.may_try(name):
            waiting.remove(best := max(waiting, key=lambda one: (one.depth, one.promise)))
            draft = self.draft(name, known, best.choices)
            if (key := fingerprint(draft.arguments)) in tried:
                continue
            tried.add(key)
            if not (said := self.misfit(name, draft.arguments)):
                self.state.reach(before)
                (move, seen, accepted), calls = self.attempt(name, draft.arguments, draft.taken), calls + 1
                if accepted:
                    yield draft, move, seen
                if move in self.state.made:
                    self.state.forget(move)
                said = seen.words
            # One obstacle is behind it if it gets a new answer, which is not about what it has just changed.
            gist = re.sub(r"""["'`].*?["'`][, ]*|\d+""", "", said)[:200]
            blamed = bool(best.trail) and draft.blame(best.trail, said) >= max(2, draft.blame(best.trail, best.answer))
            # A change that nothing asked for is likelier to have spoilt a value that was right.
            asked_for = not best.trail or best.promise > 0 or best.trail not in chosen_before
            further = gist not in answers and not blamed and asked_for
            chosen_before = chosen_before or {slot.trail for slot in draft.slots}
            answers.add(gist)
            limit += 2 * (further and best.depth < _MAX_OBSTACLES)
            if further or name not in self.refusals:
                self.refusals[name] = said
            for promise, trail, revised in draft.revisions(said):
                inside = trail[: len(best.trail) - 1] == best.trail[:-1] and (
                    trail == best.trail or len(trail) > len(best.trail) or best.trail[-1:] == (VARIANT,)
                )
                if further or inside:
                    waiting.append(_Try(best.depth + further, promise - (not further), trail, said, revised))

    def _search(self, name: str, before: Sequence[Move]) -> bool:
        moves, known = self.enter(before)
        looks = moves[len(before) :]
        # An optional id that other tools have needed, such as that of an open document.
        ids = {key for one in self.recipes.values() for key in one.move.arguments if names_an_id(key)}
        first = Choices().with_(*((key,) for key in sorted(ids) if before))
        for draft, move, seen in self.attempts(name, moves, known, first, ATTEMPTS // 2 if before else ATTEMPTS):
            shown = self.roles[name] is not Role.READS and not seen.wrote and self._shows(looks)
            move.changes, move.in_memory = move.changes or shown, move.in_memory or shown
            if seen.wrote and not self._remembers:
                move.in_memory = self._remembers = self._differs_the_second_time(moves, move)
            made = shown or (seen.wrote and self.roles[name] is Role.CREATES)
            exercised = made or not self._nonsense_does_as_well(moves, move, seen)
            if (exercised and (move.changes or not self.is_exercised(name))) or name not in self.recipes:
                givers = {one.giver for one in move.takes}
                self.recipes[name] = Recipe(
                    (*before, *(one for one in looks if one in givers)), move, known, draft.choices, exercised
                )
            self.refusals[name] = seen.words
            # A tool that should write, and has not, may need one of its options.
            if move.in_memory or (exercised and (move.changes or self.roles[name] in (Role.READS, Role.OTHER))):
                break
        return self.is_exercised(name)

    def _shows(self, looks: Sequence[Move]) -> bool:
        """Whether the reads now give something else."""
        for look in looks:
            now = self.state.make(again := evolve(look))
            self.state.forget(again)
            if _blurred(now) != _blurred(self.state.made[look]):
                return True
        return False

    def _differs_the_second_time(self, before: Sequence[Move], move: Move) -> bool:
        first = [_blurred(self.state.made[one]) for one in (*before, move)]
        self.state.reach((*before, move), afresh=True)
        return first != [_blurred(self.state.made[one]) for one in (*before, move)]

    def _nonsense_does_as_well(self, before: Sequence[Move], move: Move, seen: Seen) -> bool:
        """A server may save its file whatever it is asked."""
        if (arguments := self.nonsense(move)) is None:
            return False
        if seen.wrote:
            self.state.reach(before, afresh=True)
        other, answer, _ = self.attempt(move.tool, arguments)
        self.state.forget(other)
        return seen.outcome.get("files") == answer.outcome.get("files") and same_answer(seen.call, answer.call)

    def nonsense(self, move: Move) -> dict[str, Any] | None:
        """What the user has pinned stays: it may be all that keeps a tool inside a scratch folder."""
        pinned = {key.removeprefix(f"{move.tool}.") for key in self._values}
        found = nonsense_for(move.arguments, self.tools[move.tool].get("inputSchema") or {})
        found = found and found | {key: value for key, value in move.arguments.items() if key in pinned}
        return None if found == move.arguments else found

    def _contexts(self, name: str) -> Iterator[tuple[Move, ...]]:
        tool = self.tools[name]
        own = {word.removeprefix("un") for word in stems(name)}
        asked = set(
            stems(" ".join([*(tool.get("inputSchema") or {}).get("properties", ()), self.refusals.get(name, "")]))
        )

        def likeness(other: str) -> int:
            words = set(stems(other)) - set(VERBS[Role.CREATES].split())
            shared = 3 * len(words & own) + 2 * len(words & asked) + 2 * (other in self.refusals.get(name, ""))
            return 2 * shared - len(words - own - asked) + (self.roles[other] is Role.CREATES)

        others = [
            one
            for one, recipe in self.recipes.items()
            if recipe.move.changes and one != name and self.roles[one] is not Role.DELETES
        ]
        likeliest = [self.recipes[one] for one in sorted(others, key=likeness, reverse=True)[:3]]
        yield ()  # more is known by now
        yield from (one.moves for one in likeliest)
        yield self._after(likeliest)
        yield self.built()

    def _after(self, recipes: Sequence[Recipe]) -> tuple[Move, ...]:
        ordered = (one for one in self.recipes.values() if any(one is chosen for chosen in recipes))
        return tuple(dict.fromkeys(move for one in ordered for move in one.moves))

    def why_not(self, name: str) -> str:
        said = one_line(_RANDOM.sub("…", self.refusals.get(name, "")), 200)
        if name in self.recipes:
            return f"nonsense gets the same answer, and nothing changes: {said}"
        return f"it turned away every input: {said}" if said else "no input that fits its schema was found"


def _blurred(seen: Seen) -> str:
    return _RANDOM.sub("", fingerprint(seen.outcome))
