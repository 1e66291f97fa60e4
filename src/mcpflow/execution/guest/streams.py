"""A small event loop over pipes. The keeper forks, so it can use neither threads nor asyncio."""

from __future__ import annotations

import os
import select
from collections.abc import Callable

_CHUNK = 1 << 16


class Loop:
    def __init__(self) -> None:
        self._poll = select.poll()
        self._handlers: dict[int, Callable[[], None]] = {}

    def watch(self, descriptor: int, handler: Callable[[], None], events: int = select.POLLIN) -> None:
        self._poll.register(descriptor, events)
        self._handlers[descriptor] = handler

    def forget(self, descriptor: int) -> None:
        if self._handlers.pop(descriptor, None):
            self._poll.unregister(descriptor)

    def close(self, descriptor: int) -> None:
        self.forget(descriptor)
        os.close(descriptor)

    def read(self, descriptor: int, receive: Callable[[bytes], None]) -> Callable[[], None]:
        """Pass on what arrives, and at the end b"". Takes the descriptor over. The result reads out of turn."""

        def handle() -> None:
            try:
                data = os.read(descriptor, _CHUNK)
            except BlockingIOError:
                return
            except OSError:
                data = b""
            if not data:
                self.close(descriptor)
            receive(data)

        os.set_blocking(descriptor, False)
        self.watch(descriptor, handle)
        return lambda: self._handle(descriptor, handle)

    def _handle(self, descriptor: int, handler: Callable[[], None]) -> None:
        # An earlier handler may have closed the descriptor, and its number may be in use again.
        if self._handlers.get(descriptor) is handler:
            handler()

    def turn(self, timeout: float) -> bool:
        """Handle whatever is ready within `timeout` seconds. False if nothing was."""
        ready = [(number, self._handlers[number]) for number, _ in self._poll.poll(max(timeout, 0) * 1000)]
        for descriptor, handler in ready:
            self._handle(descriptor, handler)
        return bool(ready)


class Outlet:
    """Writes without ever blocking. What nobody is left to read is dropped."""

    def __init__(self, loop: Loop, descriptor: int) -> None:
        os.set_blocking(descriptor, False)
        self._loop = loop
        self._descriptor: int | None = descriptor
        self._ending = False
        self.waiting = bytearray()

    def write(self, data: bytes) -> None:
        self.waiting += data
        self._flush()

    def end(self) -> None:
        """Close once everything is written."""
        self._ending = True
        self._flush()

    def _flush(self) -> None:
        if self._descriptor is None:
            self.waiting.clear()
            return
        try:
            while self.waiting:
                del self.waiting[: os.write(self._descriptor, self.waiting)]
        except BlockingIOError:
            self._loop.watch(self._descriptor, self._flush, select.POLLOUT)
            return
        except OSError:
            self.waiting.clear()
        self._loop.forget(self._descriptor)
        if self._ending:
            os.close(self._descriptor)
            self._descriptor = None
