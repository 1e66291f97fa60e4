"""A limit on concurrent requests that backs off under rate limits."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator


class Throttle:
    """A rate limit halves the limit, and a full round of replies raises it by one, up to `most`."""

    def __init__(self, most: int) -> None:
        self.limit = self._most = most
        self._active = 0
        self._replies = 0
        self._paused_until = 0.0
        self._changed = asyncio.Event()

    @contextlib.asynccontextmanager
    async def slot(self) -> AsyncIterator[None]:
        while (pause := self._paused_until - time.monotonic()) > 0 or self._active >= self.limit:
            self._changed.clear()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(pause if pause > 0 else None):
                    await self._changed.wait()
        self._active += 1
        try:
            yield
        finally:
            self._active -= 1
            self._changed.set()

    def note_reply(self) -> None:
        self._replies += 1
        if self._replies >= self.limit:
            self.limit, self._replies = min(self.limit + 1, self._most), 0

    def back_off(self, pause: float) -> None:
        """The pause holds for every request: the service's `Retry-After` speaks of the account."""
        self.limit, self._replies = max(self.limit // 2, 1), 0
        self._paused_until = max(self._paused_until, time.monotonic() + pause)

    def end_pause(self) -> None:
        self._paused_until = 0.0
        self._changed.set()
