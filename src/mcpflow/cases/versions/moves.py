"""Bring a server into a state by repeating calls that have worked, and know what that state holds."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from attrs import define, evolve, frozen

from mcpflow.cases.versions.subject import Seen, Subject
from mcpflow.inputs.guesses import Knowledge
from mcpflow.inputs.harvest import Found, from_files, from_value
from mcpflow.portable.links import ROOT, Bindings, Link
from mcpflow.portable.values import leaves
from mcpflow.servers.targets import FIXTURE
from mcpflow.wire.call import as_text
from mcpflow.wire.steps import Step, recorded_steps


@define(eq=False)
class Move:
    """A call that can be made again, though the ids that it sends are new each time."""

    tool: str
    arguments: dict[str, Any]
    takes: tuple[Found, ...] = ()
    changes: bool = False
    in_memory: bool = False
    """What it changes is not undone by putting the files back."""


@frozen(kw_only=True)
class Trial:
    """A scenario, before it is recorded."""

    tool: str
    """The one that it is about. Calls of others prepare, or read back."""
    steps: tuple[Step, ...]
    in_memory: bool


def changers(moves: Iterable[Move]) -> list[Move]:
    return [move for move in moves if move.changes]


class State:
    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self.made: dict[Move, Seen] = {}
        """Since the last reset, in order."""
        self._spoiled = False
        self._heard: set[str] = set()
        """The values that were returned before the last reset. One that comes again is no id to be looked up."""
        self._at_first = from_files(subject.contents())

    def make(self, move: Move) -> Seen:
        bindings = Bindings(ROOT)
        for one in (one for one in move.takes if one.giver in self.made):
            given = self.made[one.giver].call
            if str(one.value) not in as_text(given.data):
                link = Link(value=one.value, trail=list(one.trail), position=one.inside_a_text - 1)
                bindings.learn([link], given.arguments, given.data)
        seen = self.made[move] = self._subject.call(move.tool, bindings.resolve(move.arguments))
        move.changes |= seen.wrote
        self._spoiled |= seen.call.result is None
        return seen

    def forget(self, move: Move) -> None:
        """Leave a call out of what follows. If it may have changed anything, that takes a reset."""
        self._spoiled |= move.changes
        if move.in_memory:
            self._subject.spend()
        del self.made[move]

    def reach(self, moves: Sequence[Move], *, afresh: bool = False) -> None:
        done = changers(self.made)
        if afresh or self._spoiled or done != changers(moves)[: len(done)]:
            if any(move.in_memory for move in self.made):
                self._subject.spend()
            self._subject.reset()
            texts = (str(leaf) for seen in self.made.values() for _, leaf in leaves(seen.call.data))
            self._heard |= {one for text in texts for one in (text, *re.findall(r"\w[\w./:@+-]*\w", text))}
            self.made, self._spoiled = {}, False
        self.made = {move: seen for move, seen in self.made.items() if move in moves}
        for move in moves:
            if move not in self.made:
                self.make(move)

    def knowledge(self) -> Knowledge:
        wrote = any(seen.wrote for seen in self.made.values())
        found, phrases = from_files(self._subject.contents()) if wrote else (self._at_first[0][:], self._at_first[1][:])
        for move, seen in self.made.items():
            if move.changes:
                found += from_value(seen.call.arguments, move.tool)
                phrases += (leaf for _, leaf in leaves(seen.call.arguments) if isinstance(leaf, str) and " " in leaf)
            found += from_value(seen.call.data, move.tool, move)
        files, folders = self._subject.paths
        root = FIXTURE if self._subject.host.files else ""
        return Knowledge(found=found, phrases=list(dict.fromkeys(phrases)), files=files, folders=folders, root=root)

    def trial(self, tool: str, own: Sequence[Move]) -> Trial:
        """The calls so far, less the reads that are not `own` and give no id."""
        made = {move: seen for move, seen in self.made.items() if seen.call.result is not None}
        steps = []
        for move, step in zip(
            made, recorded_steps([one.call for one in made.values()], ROOT, "generated"), strict=True
        ):
            gives = tuple(link for link in step.gives if str(link["value"]) not in self._heard)
            if move.changes or gives or move in own:
                steps.append(evolve(step, gives=gives, changes_state=move.changes))
        return Trial(tool=tool, steps=tuple(steps), in_memory=any(move.in_memory for move in made))
