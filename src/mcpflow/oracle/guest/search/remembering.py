"""Tell which of a workflow's calls change the server's memory, which cannot be seen from outside."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from mcpflow.oracle.guest.search.in_process import InProcessServer


def main(payload: dict[str, Any], emit: Callable[[Any], None]) -> None:
    server = InProcessServer(payload["clock"], payload["ignored_files"])
    changing = []
    for index, step in enumerate(payload["workflow"]):
        server.find_state()  # anew, since a call may have imported more
        before = server.save()
        if (server.call(step, index) is None) != step["raised"]:
            return
        after = server.save()
        changing += [index] * server.restore(before)
        server.restore(after)
    emit(changing)
