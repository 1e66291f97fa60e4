"""Back-off, concurrency, and stopping early."""

import asyncio
import re

import pytest
from support.asking import QUESTION, ask_many, failure, offering, using

from mcpflow import ProviderError, Reply
from mcpflow.config import LLMConfig
from mcpflow.generation.client import Answer
from mcpflow.generation.retrying import MAX_FAILURES_IN_A_ROW, Retrier

pytestmark = pytest.mark.portable


def settings(**changes):
    return LLMConfig(**{"provider": "mine", "model_name": "m", "retry_delay": 0} | changes)


class Service:
    """Answers `capacity` requests at once, and turns the others away."""

    def __init__(self, capacity):
        self.capacity = capacity
        self.active = self.turned_away = 0
        self.crowds = []

    async def complete(self, request):
        if self.active >= self.capacity:
            self.turned_away += 1
            raise ProviderError("slow down", retryable=True, rate_limited=True)
        self.active += 1
        self.crowds.append(self.active)
        for _ in range(50):
            await asyncio.sleep(0)
        self.active -= 1
        return Reply("OK")


def failing(*errors):
    """A provider that raises these errors in turn, where None stands for a reply, and the list of its requests."""
    requests = []

    async def complete(request):
        requests.append(request)
        if error := errors[(len(requests) - 1) % len(errors)]:
            raise error
        return Reply("OK")

    return offering(complete), requests


@pytest.mark.parametrize(("configured", "given", "expected"), [(3, None, 3), (8, 1, 1)])
def test_requests_run_concurrently_up_to_the_limit(configured, given, expected):
    service = Service(capacity=100)
    ask_many(settings(concurrency=configured), 20, plugins=offering(service.complete), concurrency=given, cache=False)
    assert max(service.crowds) == expected


def test_concurrency_backs_off_to_what_the_service_takes():
    service = Service(capacity=2)
    answers = ask_many(settings(concurrency=16), 60, plugins=offering(service.complete), cache=False)
    assert all(isinstance(answer, Answer) for answer in answers)
    assert 0 < service.turned_away < 30


def test_concurrency_recovers_once_the_limits_end():
    service = Service(capacity=0)

    async def complete(request):
        service.capacity = 100 if service.turned_away >= 3 else 0
        return await service.complete(request)

    ask_many(settings(concurrency=8), 100, plugins=offering(complete), cache=False)
    assert (service.crowds[:2], max(service.crowds)) == ([1, 1], 8)


def test_the_waits_double_from_retry_delay_with_jitter_up_to_a_cap(monkeypatch, caplog):
    waits = []

    async def note(self, seconds):
        waits.append(seconds)

    monkeypatch.setattr(Retrier, "_sleep", note)
    plugins, _ = failing(ProviderError("busy", retryable=True))
    failure(settings(retry_delay=5, retry_attempts=6), plugins=plugins)
    assert all(
        least <= wait <= min(least + 2.5, 60) for wait, least in zip(waits, [5, 10, 20, 40, 60, 60], strict=True)
    )
    assert len(re.findall(r"WARNING.*Trying again in", caplog.text)) == 5


def test_retry_after_holds_back_the_other_requests_too():
    times = []

    async def complete(request):
        times.append(asyncio.get_running_loop().time())
        if len(times) == 1:
            raise ProviderError("slow down", rate_limited=True, retry_after=0.2)
        return Reply("OK")

    ask_many(settings(concurrency=1, retry_attempts=0), 2, plugins=offering(complete))
    assert times[1] - times[0] >= 0.2


def test_a_fatal_error_ends_the_waits_of_other_requests():
    plugins, requests = failing(ProviderError("busy", retryable=True), ProviderError("bad key", fatal=True))

    async def work(client):
        asking = asyncio.gather(*(client.ask(QUESTION, sample=n) for n in range(2)), return_exceptions=True)
        return await asyncio.wait_for(asking, 50)

    assert [str(error) for error in using(settings(retry_delay=60), work, plugins)] == ["bad key"] * 2
    assert len(requests) == 2


def test_a_service_that_keeps_failing_stops_the_run():
    plugins, requests = failing(ProviderError("down", retryable=True))
    errors = ask_many(settings(concurrency=1, retry_attempts=1), 100, plugins=plugins)
    assert len(requests) == 2 * MAX_FAILURES_IN_A_ROW
    assert str(errors[-1]) == "5 requests in a row failed. Gave up after 2 tries. down"
    assert errors[-1].fatal


def test_scattered_failures_do_not_stop_the_run():
    plugins, requests = failing(ProviderError("down", retryable=True), None)
    ask_many(settings(concurrency=1, retry_attempts=0), 30, plugins=plugins)
    assert len(requests) == 30
