"""No saved reply is bought twice, and no reply stands in for another."""

import asyncio
import shutil
import subprocess
import sys
import threading
from pathlib import Path
from unittest.mock import AsyncMock

import pytest
from attrs import evolve
from support.asking import QUESTION, ask, ask_many, failure, offering, using
from support.model_server import HANG_UP, ModelServer, Says, spent_quota

from mcpflow import Reply
from mcpflow.config import LLMConfig
from mcpflow.errors import StorageError
from mcpflow.generation.client import Answer
from mcpflow.providers.protocol import Message, ToolCall, ToolSpec
from mcpflow.results.records import Usage

MINE = LLMConfig(provider="mine", model_name="m", base_url="http://127.0.0.1/v1", temperature=0.0)
FIXTURE = Path(__file__).parent / "fixtures" / "reply_cache"


class Counter:
    """A provider whose replies are 1, 2, 3 and so on."""

    def __init__(self, **attributes):
        self.bought = 0
        self.plugins = offering(self.complete, **attributes)

    async def complete(self, request):
        self.bought += 1
        return Reply(str(self.bought))

    def ask(self, settings=MINE, **options):
        return ask(settings, plugins=self.plugins, **options).reply.text


@pytest.fixture
def server():
    with ModelServer() as server:
        server.respond = lambda _: f"reply {len(server.requests)}"
        yield server


def test_a_saved_reply_comes_back_whole_with_its_first_cost(server):
    server.respond = Says("é\u2028", calls=[("add", {"a": 1.5})], truncated=True)
    first, second = (ask(server.settings(model_name="gpt-4o", max_tokens=50)) for _ in range(2))
    assert len(server.requests) == 1
    assert first.usage.cost > 0
    assert second == Answer(first.reply, evolve(first.usage, cached_replies=1))


def test_samples_keep_their_replies_and_another_temperature_misses(server):
    def texts(temperature, **options):
        return [a.reply.text for a in ask_many(server.settings(temperature=temperature, concurrency=1), 3, **options)]

    assert texts(0.2) == texts(0.2, seed=1) == ["reply 1", "reply 2", "reply 3"]
    assert texts(0.3) == ["reply 4", "reply 5", "reply 6"]


@pytest.mark.parametrize(
    "change",
    [
        {"settings": evolve(MINE, model_name="other")},
        {"settings": evolve(MINE, base_url="http://127.0.0.1:81/v1")},
        {"settings": evolve(MINE, base_url="http://127.0.0.1/v1?deployment=b")},
        {"settings": evolve(MINE, temperature=None)},
        {"settings": evolve(MINE, max_tokens=5)},
        {"settings": evolve(MINE, api_version="2")},
        {"messages": [Message("user", "Write sub.")]},
        {"messages": [Message("system", "Write add.")]},
        {"tools": [ToolSpec("add", "", {})]},
        {"sample": 1},
        {"attempt": 1},
        {"scope": "case 2"},
        {"seed": 1},
    ],
)
def test_whatever_decides_a_reply_is_in_the_key(change):
    counter = Counter()
    assert [counter.ask(), counter.ask(**change), counter.ask(), counter.ask(**change)] == ["1", "2", "1", "2"]


def test_what_does_not_decide_a_reply_is_not_in_the_key():
    counter = Counter()
    url = "http://me:password@127.0.0.1/v1/?key=rotated"
    other = evolve(MINE, api_key="sk-new", base_url=url, temperature=0, timeout=5, retry_attempts=0, input_price=1)
    assert counter.ask() == counter.ask(other)


def test_cache_as_stands_for_the_messages():
    counter = Counter()

    async def work(client):
        assert not await client.is_cached(QUESTION)
        for folder in ("/tmp/a", "/tmp/b"):
            await client.ask([Message("user", f"It failed in {folder}.")], cache_as=QUESTION)
        return await client.is_cached(QUESTION)

    assert using(MINE, work, counter.plugins)
    assert counter.bought == 1


def test_without_the_cache_a_reply_is_asked_for_again_and_still_saved():
    counter = Counter()
    assert [counter.ask(), counter.ask(cache=False), counter.ask()] == ["1", "2", "2"]


def test_a_provider_may_opt_out(reply_cache):
    counter = Counter(cacheable=False)
    assert [counter.ask(), counter.ask()] == ["1", "2"]
    assert not list(reply_cache.iterdir())


def test_the_same_question_asked_twice_at_once_is_bought_once(server):
    answers = using(server.settings(), lambda client: asyncio.gather(client.ask(QUESTION), client.ask(QUESTION)))
    assert [answer.reply.text for answer in answers] == ["reply 1", "reply 1"]


@pytest.mark.portable
@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[: len(data) // 2],
        lambda data: b"",
        lambda data: b"\xff\0" * 50,
        lambda data: b"[]",
        lambda data: data.replace(b'"text": "1"', b'"text": null'),
        lambda data: data.replace(b'"seconds"', b'"second"'),
        lambda data: data.replace(b'"key": "', b'"key": "0'),
    ],
)
def test_a_damaged_record_is_bought_again_and_replaced(reply_cache, damage):
    counter = Counter()
    counter.ask()
    [record] = reply_cache.rglob("*.json")
    record.write_bytes(damage(record.read_bytes()))
    assert [counter.ask(), counter.ask()] == ["2", "2"]


def test_a_spent_quota_keeps_what_was_bought_and_the_next_run_goes_on(server):
    server.script("first", "second", spent_quota)
    settings = server.settings(concurrency=1)
    assert [isinstance(outcome, Answer) for outcome in ask_many(settings, 4)] == [True, True, False, False]
    assert [answer.reply.text for answer in ask_many(settings, 4)] == ["first", "second", "reply 4", "reply 5"]


def test_saved_replies_are_served_after_a_fatal_error(server):
    ask(server.settings(), sample=1)
    server.respond = spent_quota

    async def work(client):
        [error] = await asyncio.gather(client.ask(QUESTION), return_exceptions=True)
        return error.fatal, (await client.ask(QUESTION, sample=1)).reply.text

    assert using(server.settings(), work) == (True, "reply 1")


def test_a_folder_that_cannot_be_written_is_refused_before_anything_is_bought(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("MCPFLOW_REPLY_CACHE_DIR", str(tmp_path / "file"))
    counter = Counter()
    with pytest.raises(StorageError, match="MCPFLOW_REPLY_CACHE_DIR"):
        counter.ask()
    assert counter.bought == 0


def test_nothing_more_is_bought_once_a_reply_cannot_be_saved(reply_cache):
    bought = []

    async def complete(request):
        bought.append(request)
        shutil.rmtree(reply_cache)
        reply_cache.touch()
        return Reply("OK")

    outcomes = ask_many(evolve(MINE, concurrency=1), 5, plugins=offering(complete))
    assert all(isinstance(outcome, StorageError) for outcome in outcomes)
    assert len(bought) == 1


def test_a_failure_is_not_saved(server):
    server.script(spent_quota)
    failure(server.settings())
    assert ask(server.settings()).reply.text == "reply 2"


def start_buying(url, count):
    """Another process asks for `count` samples, one after another."""
    code = (
        "from support.asking import ask_many; from mcpflow.config import LLMConfig\n"
        f"outcomes = ask_many(LLMConfig(model_name='test-model', base_url={url!r}, concurrency=1), {count})\n"
        "assert all(outcome.reply.text for outcome in outcomes)"
    )
    return subprocess.Popen([sys.executable, "-c", code], cwd=Path(__file__).parents[1])


def test_a_run_that_is_killed_twice_buys_no_saved_reply_again(server):
    for _ in range(2):
        stuck = threading.Event()
        server.script(
            server.respond, server.respond, lambda _, stuck=stuck: stuck.set() or (server.closing.wait() and HANG_UP)
        )
        with start_buying(server.url, 6) as process:
            reached = stuck.wait(300)
            process.kill()
        assert reached
    answers = ask_many(server.settings(concurrency=1), 6)
    assert [answer.reply.text for answer in answers] == [f"reply {n}" for n in (1, 2, 4, 5, 7, 8)]


@pytest.mark.extended
def test_two_processes_share_the_cache(server, reply_cache):
    together = threading.Barrier(2)
    server.script(*[lambda _: str(together.wait(300))] * 2)
    processes = [start_buying(server.url, 40) for _ in range(2)]
    assert [process.wait() for process in processes] == [0, 0]
    assert sum(answer.usage.cached_replies for answer in ask_many(server.settings(), 40)) == 40
    assert len([path for path in reply_cache.rglob("*") if path.is_file()]) == 40


@pytest.mark.portable
def test_a_reply_saved_in_format_1_is_still_found(reply_cache, monkeypatch):
    monkeypatch.setattr("mcpflow.providers.http_api.served_model", AsyncMock(return_value=None))  # not our port
    shutil.copytree(FIXTURE, reply_cache, dirs_exist_ok=True)
    settings = LLMConfig(model_name="gpt-4o", base_url="http://127.0.0.1:9/v1", temperature=0.2, max_tokens=2000)

    async def work(client):
        return await client.ask(QUESTION, sample=2, attempt=1)

    reply = Reply(
        "def add(a, b):\n    return a + b\n",
        input_tokens=100,
        output_tokens=20,
        tool_calls=(ToolCall("call_1", "add", {"a": 1}),),
        settings_sent={"model": "gpt-4o", "max_tokens": 2000, "temperature": 0.2},
    )
    usage = Usage(requests=1, cached_replies=1, input_tokens=100, output_tokens=20, seconds=1.5, cost=0.00045)
    assert using(settings, work) == Answer(reply, usage)
