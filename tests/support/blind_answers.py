"""Answers that a policy could give without working from its input. They know more than any policy would."""

import ast
import copy
from collections import Counter

from mcpflow.portable.values import fingerprint


def blind_answers(reference, tool):
    """By name, each as the tool's function with another body."""
    function = copy.deepcopy(reference.original(tool).function)
    function.decorator_list, function.body = [], [ast.Pass()]
    heading = ast.unparse(function).removesuffix("pass")
    calls = [(step, seen) for step, seen in reference.expectations(tool).calls_of(tool) if not seen.failure]
    values = {fingerprint(seen.value): seen.value for _, seen in calls}
    common = [values[key] for key, _ in Counter(fingerprint(seen.value) for _, seen in calls).most_common(6)]
    shown = [(seen.arguments, seen.value) for step, seen in calls if step.origin == "workflow"]
    bodies = {
        "raising": "raise ValueError('no')",
        "the commonest result": f"return {common[0]!r}",
        "a likely result at random": f"return __import__('random').choice({common!r})",
        "a table of the examples": f"mine = locals()\n    for given, value in {shown!r}:\n"
        "        if all(mine[name] == one for name, one in given.items()):\n            return value\n"
        f"    return {common[0]!r}",
    }
    parameters = reference.written[tool].input_schema.get("properties", {})
    bodies |= {f"an echo of {name}": f"return {name}" for name in list(parameters)[:2]}
    if isinstance(common[0], dict) and (shared := common[0].keys() & parameters.keys()):
        bodies["a constant with echoes"] = f"return {common[0]!r} | dict({', '.join(f'{one}={one}' for one in shared)})"
    return {name: heading + body for name, body in bodies.items()}
