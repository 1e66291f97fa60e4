"""Read an order and its edges from a reply."""

import json
import re
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from graphlib import CycleError
from itertools import islice
from typing import Any

from attrs import frozen

from mcpflow.tasks.ordering.graphs import Edge, ancestors
from mcpflow.toolkit import final_answer, one_line, show_value

FORM = '{"order": ["s2", "s1"], "edges": [["s2", "s1"]]}'

_MAX_STARTS = 2000
_ENDS = (("from", "to"), ("source", "target"), ("before", "after"))


class BadAnswerError(Exception):
    """Its text says what is wrong."""


@frozen
class Answer:
    order: list[int]
    edges: list[Edge]


def json_in(reply: str) -> str:
    """The last JSON object with an `order`, or else the last list of names. With neither, the reply as it is."""
    text, found, position = final_answer(reply), list[tuple[bool, str]](), 0
    for start in islice(re.finditer(r"[{\[]", text), _MAX_STARTS):
        with suppress(ValueError, RecursionError):
            if start.start() >= position:
                value, position = json.JSONDecoder().raw_decode(text, start.start())
                has_order = isinstance(value, dict) and "order" in value
                if has_order or (isinstance(value, list) and value and all(isinstance(one, str) for one in value)):
                    found.append((has_order, text[start.start() : position]))
    if '"order"' in text:  # the lists inside a broken object are no answer
        found = [one for one in found if one[0]]
    return found[-1][1] if found else text


def read_answer(text: str, steps: Mapping[str, int]) -> Answer:
    """`steps` gives the step that each id stands for."""
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        raise BadAnswerError(f"the reply holds no valid JSON of the form {FORM}") from None
    value = {"order": value} if isinstance(value, list) else value
    order, edges = (value.get("order"), value.get("edges") or []) if isinstance(value, dict) else (None, None)
    if not isinstance(order, list) or not isinstance(edges, list):
        raise BadAnswerError(f'"order" and "edges" must be lists, as in {FORM}')
    pairs = list(map(_pair, edges))
    for name in (*order, *(end for pair in pairs for end in pair)):
        if not isinstance(name, str) or name not in steps:
            raise BadAnswerError(f"there is no step {show_value(name)}: the ids are s1 to s{len(steps)}")
    if repeated := [name for name, count in Counter(order).items() if count > 1]:
        raise BadAnswerError(f"the order has {one_line(', '.join(repeated))} more than once")
    if missing := [name for name in steps if name not in order]:
        raise BadAnswerError(f"the order lacks {one_line(', '.join(missing))}")
    answer = Answer([steps[name] for name in order], list(dict.fromkeys((steps[a], steps[b]) for a, b in pairs)))
    try:
        ancestors(answer.edges)
    except CycleError as cycle:
        names = {step: name for name, step in steps.items()}
        raise BadAnswerError(
            f"the edges have a cycle: {one_line(' -> '.join(map(names.__getitem__, cycle.args[1])))}"
        ) from None
    return answer


def _pair(edge: Any) -> tuple[Any, Any]:
    if isinstance(edge, list) and len(edge) == 2:
        return edge[0], edge[1]
    for first, second in _ENDS if isinstance(edge, dict) else ():
        if first in edge and second in edge:
            return edge[first], edge[second]
    raise BadAnswerError(f"the edge {show_value(edge)} is no pair of ids, as in {FORM}")
