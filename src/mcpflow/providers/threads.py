"""Keep blocking work off the event loop."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")

_LOADING = threading.Lock()


async def in_thread(work: Callable[[], T]) -> T:
    """Run `work` in a daemon thread. Unlike `asyncio.to_thread`, a call that hangs does not hold up Ctrl-C."""
    outcome: Future[T] = Future()

    def run() -> None:
        if outcome.set_running_or_notify_cancel():
            try:
                outcome.set_result(work())
            except StopIteration as problem:  # an asyncio future refuses this one, and would never finish
                outcome.set_exception(RuntimeError(repr(problem)))
            except BaseException as problem:
                outcome.set_exception(problem)

    threading.Thread(target=run, name="mcpflow-provider", daemon=True).start()
    return await asyncio.wrap_future(outcome)


async def load_in_thread(load: Callable[[], T]) -> T:
    """Run slow imports, one lot at a time: threads that share circular imports can see half-made modules."""

    def alone() -> T:
        with _LOADING:
            return load()

    return await in_thread(alone)
