"""Say which calls the rest of a workflow must make. `workflow.json` only illustrates, and seldom settles them."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from mcpflow.tasks.showing import Steadier, as_json
from mcpflow.toolkit import Reference, Source, holds, parts


def with_givers(steps: Collection[int], sources: Sequence[Source]) -> set[int]:
    """And all whose results they need."""
    found = set(steps)
    for source in sorted(sources, key=lambda source: -source.step):
        found |= {source.giver} if source.step in found else set()
    return found


def calls_to_make(reference: Reference, demanded: Collection[int], shown: int) -> Iterator[dict[str, Any]]:
    """Those after the first `shown`, and the earlier ones that they refer to. A value is given by where it is from."""
    workflow = reference.workflow
    needed = {n for n in with_givers([n for n in demanded if n >= shown], workflow.sources) if n >= shown}
    listed = sorted(needed | {source.giver for source in workflow.sources if source.step in needed})
    numbers, steady = {step: number for number, step in enumerate(listed, 1)}, Steadier(workflow.scenario.contract)
    for step in listed:
        seen, arguments = workflow.scenario.expected[step], []
        for name, value in seen.arguments.items():
            sources = (one for one in workflow.sources if one.step == step and name in one.parameters)
            results = {
                numbers[one.giver]: workflow.scenario.expected[one.giver].value
                for one in sources
                if one.giver in numbers
            }
            text = _written(reference.masked(value), reference.masked(results), steady)
            if name in workflow.varying[step] and "<" not in text:
                text = "<a value of your own>"
            arguments.append(f"{name}={text}")
        call = f"{workflow.steps[step].tool}({', '.join(arguments)})"
        yield {"number": numbers[step], "call": call, "made": step < shown, "fails": bool(seen.failure)}


def _written(value: Any, results: dict[int, Any], steady: Steadier) -> str:
    for number, result in results.items() if value not in (None, True, False, "", [], {}) or type(value) is int else ():
        for trail, part in parts(result):
            if part == value and isinstance(part, bool) == isinstance(value, bool):
                path = "".join(f"[{as_json(key)}]" for key in steady.value([key for key in trail if key is not None]))
                return f"<result {number}{path}>"
    if isinstance(value, dict):
        return (
            "{" + ", ".join(f"{as_json(key)}: {_written(item, results, steady)}" for key, item in value.items()) + "}"
        )
    if isinstance(value, list):
        return "[" + ", ".join(_written(item, results, steady) for item in value) + "]"
    if isinstance(value, str) and steady.text(value) != value:
        givers = [number for number, result in results.items() if holds(result, value)] or list(results)
        return as_json(steady.text(value)) + "".join(f" <with the id that result {one} gives>" for one in givers[:1])
    return as_json(value)
