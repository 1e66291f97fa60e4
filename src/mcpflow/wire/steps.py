"""The calls that a tool is tried with."""

from collections.abc import Sequence
from typing import Any, Literal

from attrs import Factory, frozen

from mcpflow.portable.links import Bindings, find_links
from mcpflow.wire.call import Call

Origin = Literal["workflow", "case", "generated", "follow-up"]


@frozen(kw_only=True)
class Step:
    tool: str
    arguments: dict[str, Any] = Factory(dict)
    """As recorded, with the project's folder written `<project>`."""
    gives: tuple[Any, ...] = ()
    """The links of `portable.links`: the values in its result that later steps send."""
    origin: Origin = "workflow"
    raised: bool = False
    """Whether it ended in an error when it was recorded or chosen."""
    kind: str = ""
    """For a generated input: how it was made."""
    unspecified: bool = False
    """Right implementations may differ on it, unless the original has a branch for it."""
    changes_state: bool = True
    """False where the original is known to leave its files and its memory as they were."""
    for_held_out_mutant: bool = False
    """Mutants are split in halves: one guides the choice of inputs, and the audit scores those inputs on the other.

    This step was added for a mutant of the second half, so the audit leaves it out. Candidates still get it.
    """
    crashes_original: bool = False
    """The original crashes on it by accident. It is left out of what a candidate is sent."""


def recorded_steps(calls: Sequence[Call], root: str, origin: Origin) -> tuple[Step, ...]:
    """Steps that repeat the calls of a run in the folder `root`."""
    portable = Bindings(root).portable
    pairs = [(portable(call.arguments), None if call.is_error else portable(call.data)) for call in calls]
    return tuple(
        Step(tool=call.tool, arguments=arguments, gives=tuple(links), origin=origin, raised=call.is_error)
        for call, (arguments, _), links in zip(calls, pairs, find_links(pairs), strict=True)
    )
