"""One call of the original, and the goals of the search that it reaches."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from mcpflow.oracle.guest.search.tracer import Goal
from mcpflow.portable.values import embedded, fingerprint, is_number, leaves, name_of

_MAX_LEAVES = 200
EACH_COUNTS = ("breach", "control", "file", "filled", "inexact", "parallel", "pattern", "span", "symbol")
"""Kinds of input whose effect no branch need show."""


@dataclass(frozen=True)
class Trial:
    """The state was put back after the call."""

    text: str | None
    lines: set[int]
    branches: set[Goal]
    details: set[Goal]
    pairs: list[tuple[Goal, Any, Any]]
    fair: bool
    """Whether a right candidate must do the same: the original ran, or refused on purpose."""
    changes_memory: bool
    changes_files: bool
    slept: float
    sent: Any
    """Its writes to outside services, and its prompts."""

    @property
    def outcome(self) -> str:
        return fingerprint([self.text, self.sent])

    @property
    def changes_state(self) -> bool:
        return self.changes_memory or self.changes_files

    def goals(self, step: dict[str, Any], parameters: set[str]) -> tuple[set[Goal], set[Goal]]:
        """All that the step reaches, and the part of it that is a reason to keep the step."""
        kind, arguments = step.get("kind"), step["arguments"]
        cleaned = {goal for goal in self.details if goal[0] == "clean" and goal[3]}
        numbers = set(self._numbers()) if kind in ("digits", "signed") else set()
        # What these do may show on one branch only.
        traits = cleaned | {("default", name) for name in parameters - arguments.keys()}
        if kind == "escaped":
            texts = ((trail, leaf) for trail, leaf in leaves(arguments) if isinstance(leaf, str))
            traits |= {("escaped", name_of(trail)) for trail, text in texts if re.search("[&,']", text)}
        if kind == "length":
            traits |= {("length", len(digits)) for digits in re.findall(r"\d+", fingerprint(arguments))}
        reached = self.branches | self.details | numbers | traits
        reached |= {(trait, branch) for trait in traits for branch in (*self.branches, self.text is None)}
        if kind in EACH_COUNTS:
            reached.add((kind, fingerprint(arguments)))
        if not step.get("unspecified"):
            return reached, reached
        # A cleaning step settles a doubt about case and spaces, and a negative result one about a sign.
        settled = cleaned if kind == "restyled" else {goal for goal in numbers if goal[2]}
        return reached, self.branches | settled

    def _numbers(self) -> Iterator[Goal]:
        """The signs and sizes of the numbers in the result. A pattern decides where no branch shows it."""
        for trail, leaf in islice(leaves(embedded(f"[{self.text}]")), _MAX_LEAVES):
            if is_number(leaf):
                yield "number", name_of(trail), leaf < 0, sum(abs(leaf) >= size for size in (1, 10, 100))


NOT_TRIED = Trial(None, set(), set(), set(), [], False, False, False, 0.0, None)
"""What a call comes to once the budget is spent: nothing that any round would keep."""
