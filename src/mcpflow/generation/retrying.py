"""When a failed request is sent again, and when failures mean that the whole run should stop."""

import asyncio
import contextlib
import copy
import logging
from collections.abc import Awaitable, Callable
from typing import TypeVar

import tenacity

from mcpflow.config import LLMConfig
from mcpflow.errors import MCPFlowError, ProviderError
from mcpflow.generation.throttle import Throttle
from mcpflow.providers.failures import Unreachable

logger = logging.getLogger("mcpflow")

T = TypeVar("T")

MAX_BACK_OFF = 60.0
MAX_RETRY_AFTER = 120.0
MAX_FAILURES_IN_A_ROW = 5
_NOTICEABLE_WAIT = 10.0


class Retrier:
    """Sends the requests of one model: a limited number at once, each until it succeeds or its retries are used up."""

    def __init__(self, settings: LLMConfig, concurrency: int) -> None:
        self._settings = settings
        # A request keeps its place while it waits to retry. Otherwise a dead service would first see the whole queue.
        self._places = asyncio.Semaphore(concurrency)
        self._throttle = Throttle(concurrency)
        self._replies = 0
        self._failures_in_a_row = 0
        self._fatal: MCPFlowError | None = None
        self._stopped = asyncio.Event()

    async def call(self, send: Callable[[], Awaitable[T]]) -> T:
        self.raise_if_stopped()
        async with self._places:
            replies_before = self._replies
            retrying = tenacity.AsyncRetrying(
                retry=tenacity.retry_if_exception(_worth_retrying),
                stop=tenacity.stop_after_attempt(self._settings.retry_attempts + 1),
                wait=self._wait,
                sleep=self._sleep,
                before_sleep=_log_retry,
                reraise=True,
            )
            try:
                return await retrying(self._try, send)
            except ProviderError as error:
                if not _worth_retrying(error):
                    raise
                raise self._give_up(error, none_answered=self._replies == replies_before) from None

    def stop(self, error: MCPFlowError) -> None:
        """Make every waiting and later request fail with this error. Those in flight are paid for, and finish."""
        self._fatal = self._fatal or error
        self._stopped.set()
        self._throttle.end_pause()

    def raise_if_stopped(self) -> None:
        if self._fatal:
            raise copy.copy(self._fatal)  # one exception raised many times would grow one endless traceback

    async def _try(self, send: Callable[[], Awaitable[T]]) -> T:
        self.raise_if_stopped()
        async with self._throttle.slot():
            self.raise_if_stopped()
            try:
                result = await send()
            except ProviderError as error:
                self._note_failure(error)
                raise
            self._replies += 1
            self._failures_in_a_row = 0
            self._throttle.note_reply()
            return result

    def _note_failure(self, error: ProviderError) -> None:
        asked = error.retry_after or 0.0
        if error.fatal:
            self.stop(error)
        elif asked > MAX_RETRY_AFTER:
            advice = f"The service asks for a wait of {asked:.0f} s. Run the same command after that to go on."
            self.stop(ProviderError(f"{advice} {error}", fatal=True))
            self.raise_if_stopped()
        elif error.rate_limited:
            self._throttle.back_off(0.0 if self._fatal else asked)

    def _give_up(self, error: ProviderError, *, none_answered: bool) -> ProviderError:
        self._failures_in_a_row += 1
        tries = self._settings.retry_attempts + 1
        message = f"Gave up after {tries} tries. {error}" if tries > 1 else str(error)
        fatal = isinstance(error, Unreachable) and none_answered
        if not fatal and self._failures_in_a_row >= MAX_FAILURES_IN_A_ROW:
            message, fatal = f"{MAX_FAILURES_IN_A_ROW} requests in a row failed. {message}", True
        final = ProviderError(
            message, retryable=not fatal, fatal=fatal, rate_limited=error.rate_limited, retry_after=error.retry_after
        )
        if fatal:
            self.stop(final)
        return final

    def _wait(self, state: tenacity.RetryCallState) -> float:
        delay = self._settings.retry_delay
        back_off = tenacity.wait_exponential_jitter(multiplier=delay, max=MAX_BACK_OFF, jitter=delay / 2)
        return max(back_off(state), _error_of(state).retry_after or 0.0)

    async def _sleep(self, seconds: float) -> None:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._stopped.wait(), seconds)


def _worth_retrying(error: BaseException) -> bool:
    return isinstance(error, ProviderError) and (error.retryable or error.rate_limited) and not error.fatal


def _error_of(state: tenacity.RetryCallState) -> ProviderError:
    error = state.outcome and state.outcome.exception()
    assert isinstance(error, ProviderError)
    return error


def _log_retry(state: tenacity.RetryCallState) -> None:
    level = logging.WARNING if state.upcoming_sleep >= _NOTICEABLE_WAIT else logging.INFO
    logger.log(level, "Trying again in %.1f s. %s", state.upcoming_sleep, _error_of(state))
