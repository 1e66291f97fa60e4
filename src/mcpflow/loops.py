"""Call async code from sync code, whether or not an event loop is already running."""

import asyncio
import contextlib
import threading
from collections.abc import Coroutine
from concurrent.futures import Future
from typing import Any, TypeVar

T = TypeVar("T")


def run_sync(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine on a loop in a thread of its own, and wait for it.

    Ctrl-C cancels the coroutine and waits for its clean-up before KeyboardInterrupt is raised again.
    """
    outcome: Future[T] = Future()
    running: Future[asyncio.Task[T]] = Future()

    async def main() -> T:
        task = asyncio.ensure_future(coroutine)
        running.set_result(task)
        return await task

    def work() -> None:
        try:
            outcome.set_result(asyncio.run(main()))
        except BaseException as problem:
            outcome.set_exception(problem)

    threading.Thread(target=work, name="mcpflow-loop", daemon=True).start()
    try:
        _wait(outcome)
    except KeyboardInterrupt:
        task = running.result()
        with contextlib.suppress(RuntimeError):  # the loop has just closed
            task.get_loop().call_soon_threadsafe(task.cancel)
        _wait(outcome)
        raise
    return outcome.result()


def _wait(outcome: Future[T]) -> None:
    # In short steps: a signal that lands on another thread does not end an untimed wait.
    while not outcome.done():
        with contextlib.suppress(TimeoutError):
            outcome.exception(timeout=0.1)
