"""How a command stands up to its surroundings: signals, and a reader that goes away."""

import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO, cast

SECONDS_TO_SAVE = 30.0


@contextmanager
def signals_as_one_interrupt() -> Iterator[None]:
    """A cancelled job or a closed terminal then ends as Ctrl-C does: processes ended, and finished results saved.

    Signals come in bursts, as when `timeout` signals a command and then its group. Those that follow the first are
    dropped while it saves.
    """
    first: list[float] = []

    def interrupt(*_: object) -> None:
        first.append(time.monotonic())
        if len(first) == 1 or first[-1] - first[0] > SECONDS_TO_SAVE:
            raise KeyboardInterrupt

    with ExitStack() as stack:
        for name in ("SIGINT", "SIGTERM", "SIGHUP") if threading.current_thread() is threading.main_thread() else ():
            number = getattr(signal, name, None)
            if number and signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup
                stack.callback(signal.signal, number, signal.signal(number, interrupt))
        yield


@contextmanager
def output_that_may_close() -> Iterator[None]:
    """After `| head` has left, the command still does its work, and its exit status still gives the verdict."""
    streams = [cast(TextIO, stream and _UntilClosed(stream)) for stream in (sys.stdout, sys.stderr)]
    with redirect_stdout(streams[0]), redirect_stderr(streams[1]):
        try:
            yield
        finally:
            for stream in filter(None, streams):
                stream.flush()


class _UntilClosed:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        with self._closing_quietly():
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        with self._closing_quietly():
            self._stream.flush()

    @contextmanager
    def _closing_quietly(self) -> Iterator[None]:
        try:
            yield
        except BrokenPipeError:
            # Python flushes once more as it exits, and would report the same error then.
            with open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), self._stream.fileno())
