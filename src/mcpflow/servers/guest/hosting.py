"""Run the workflow itself, and make further calls on its connection right after its last one.

For a workflow whose tools need something that only its runner provides, such as a service that it starts.
"""

from __future__ import annotations

import contextlib
import json
import os
from pathlib import Path
from typing import Any

from mcpflow.portable.links import Bindings


def run(namespace: dict[str, Any]) -> None:
    """Called from the file that stands in for `run_workflow.py`, with its globals."""
    from mcp import ClientSession

    folder = Path(__file__).parent
    orders = json.loads((folder / "orders.json").read_text(encoding="utf-8"))
    recorded = list(orders["workflow"])
    bindings = Bindings(os.getcwd())
    real_call: Any = ClientSession.call_tool
    left = len(recorded)

    async def call_tool(session: Any, name: str, arguments: Any = None, *more: Any, **options: Any) -> Any:
        nonlocal left
        if not orders["workflow"]:  # only the files that the runner has prepared are wanted
            os._exit(0)
        if step := next((step for step in recorded if step["tool"] == name), None):
            recorded.remove(step)
            bindings.align(step["arguments"], bindings.portable(arguments or {}))
        try:
            return await real_call(session, name, arguments, *more, **options)
        finally:
            left -= 1
            for extra in orders["extras"] if left == 0 else ():
                with contextlib.suppress(Exception):  # the call is judged by what was recorded of it
                    await real_call(session, extra["tool"], bindings.resolve(extra["arguments"]))

    ClientSession.call_tool = call_tool  # type: ignore[method-assign,assignment]
    exec(compile((folder / "runner.txt").read_bytes(), namespace["__file__"], "exec", dont_inherit=True), namespace)
