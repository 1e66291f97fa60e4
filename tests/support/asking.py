"""Ask a model through ModelClient, from a plain test."""

import asyncio
import functools
from types import SimpleNamespace

from mcpflow import ProviderError, hookimpl
from mcpflow.generation.client import ModelClient
from mcpflow.plugins import Plugins
from mcpflow.providers.protocol import Message

QUESTION = (Message("user", "Write add."),)

installed_plugins = functools.cache(Plugins)


def offering(complete, name="mine", **attributes):
    """Plugins, among them `acme`, whose provider `name` answers with `complete`."""
    provider = SimpleNamespace(name=name, complete=complete, **attributes)
    return Plugins([SimpleNamespace(__name__="acme", mcpflow_providers=hookimpl(lambda: [provider]))])


def using(settings, work, plugins=None, **options):
    """Run `work(client)` on a client that is opened for it."""

    async def main():
        async with ModelClient(settings, plugins or installed_plugins(), **options) as client:
            return await work(client)

    return asyncio.run(main())


def ask(settings, messages=QUESTION, *, tools=(), sample=0, attempt=0, scope="", **options):
    question = {"tools": tools, "sample": sample, "attempt": attempt, "scope": scope}
    return using(settings, lambda client: client.ask(messages, **question), **options)


def ask_many(settings, count, **options):
    """Ask for `count` samples at once. Each outcome is an Answer or the exception."""

    def work(client):
        return asyncio.gather(*(client.ask(QUESTION, sample=n) for n in range(count)), return_exceptions=True)

    return using(settings, work, **options)


def failure(settings, *arguments, **options):
    """The ProviderError that asking must raise."""
    try:
        answer = ask(settings, *arguments, **options)
    except ProviderError as error:
        return error
    raise AssertionError(f"expected a ProviderError, got {answer}")
