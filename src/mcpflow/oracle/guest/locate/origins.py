"""Say, from inside a server, where each of its tools is written or why it cannot be regenerated."""

from __future__ import annotations

import contextlib
import functools
import importlib
import json
from pathlib import Path
from typing import Any

from mcpflow.oracle.guest.locate.registered import Unsupported, registered_callables
from mcpflow.oracle.guest.locate.unwrap import Hop, Sources, unwrapped
from mcpflow.oracle.guest.locate.wrappers import implementation

_FOLDER = Path(__file__).resolve().parents[3]
_SERVER_CLASSES = (("fastmcp", "FastMCP"), ("mcp.server.fastmcp", "FastMCP"), ("mcp.server.mcpserver", "MCPServer"))
_MAX_WRAPPERS = 3


def answer_when_serving() -> None:
    """Have whichever server the project runs write `answer.json` before it serves."""
    for module, name in _SERVER_CLASSES:
        with contextlib.suppress(ImportError, AttributeError):
            kind = getattr(importlib.import_module(module), name)
            kind.run_stdio_async = _answering_first(kind.run_stdio_async)


def _answering_first(serve: Any) -> Any:
    @functools.wraps(serve)
    async def answer_and_serve(server: Any, *arguments: Any, **options: Any) -> Any:
        question = json.loads((_FOLDER / "question.json").read_text(encoding="utf-8"))
        callables = await registered_callables(server, question["tools"])
        answer = _origins(callables, Sources(str(_FOLDER.parent), question["files"]))
        (_FOLDER / "answer.json").write_text(json.dumps(answer), encoding="utf-8")
        return await serve(server, *arguments, **options)

    return answer_and_serve


def _origins(callables: dict[str, Any], sources: Sources) -> dict[str, dict[str, Any]]:
    reasons: dict[str, str] = {}
    entries: dict[str, Hop] = {}
    for name, target in callables.items():
        try:
            entries[name] = _entry(target, sources)
        except Unsupported as reason:
            reasons[name] = str(reason)

    steps = entries
    for _ in range(_MAX_WRAPPERS):
        steps = _past_wrappers(steps, entries, sources)

    answer: dict[str, dict[str, Any]] = {name: {"reason": reason} for name, reason in reasons.items()}
    for name, step in steps.items():
        sharing = [other for other in steps if steps[other].key == step.key]
        if not all(callables[other] == callables[name] for other in sharing):
            # Each would try a part of the function, and all of them at once could not be swapped in.
            answer[name] = {"reason": f"one function, `{step.name}`, serves the tools {', '.join(sharing)}"}
        elif name != sharing[0]:
            answer[name] = {"reason": f"it is another name for the tool {sharing[0]}, which is scored"}
        else:
            assert step.node
            wrapper = "" if step is entries[name] else entries[name].path
            answer[name] = {"path": step.path, "function": step.name, "line": step.node.lineno, "wrapper": wrapper}
    return answer


def _entry(target: Any, sources: Sources) -> Hop:
    """The function of the project that the server calls."""
    if isinstance(target, Unsupported):
        raise target
    step = unwrapped(target, sources)
    if step is None:
        raise Unsupported("it is not a function that is written in Python")
    if step.name == "<lambda>":
        raise Unsupported("it is a lambda, which has no definition to write again")
    if step.function.__code__.co_filename.startswith("<") or (step.path and step.node is None):
        raise Unsupported("its function is made while the server runs, and is written in no file")
    if step.node is None:
        raise Unsupported(f"its function is library code, from {step.function.__module__}, and not in the project")
    return step


def _past_wrappers(steps: dict[str, Hop], entries: dict[str, Hop], sources: Sources) -> dict[str, Hop]:
    """Move each tool on to the function that it wraps, unless another tool has or wants that function."""
    wanted = {name: implementation(step, name, sources) for name, step in steps.items()}
    held = {step.key for step in (*steps.values(), *entries.values())}
    moved = dict(steps)
    for name, inner in wanted.items():
        if inner and inner.key not in held:
            rivals = [other for other, step in wanted.items() if step and step.key == inner.key]
            if all(steps[other].function is steps[name].function for other in rivals):
                moved[name] = inner
    return moved
