"""Ask one model: from the cache where possible, else within the budget and the service's limits."""

import asyncio
import contextlib
import hashlib
import logging
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self
from weakref import WeakValueDictionary

from attrs import evolve, frozen

from mcpflow.config import LLMConfig
from mcpflow.config.extra_body import secrets_in
from mcpflow.errors import ConfigError, ProviderError, StorageError
from mcpflow.generation.cache import Purchase, ReplyCache, reply_key
from mcpflow.generation.cost import Budget, estimate_tokens, price, prompt_was_cut
from mcpflow.generation.masking import masked_error, masked_reply
from mcpflow.generation.retrying import Retrier
from mcpflow.locations import cache_dir
from mcpflow.plugins import Plugins
from mcpflow.providers.connection import BuiltInProvider, Connection
from mcpflow.providers.protocol import Message, Reply, Request, ToolSpec
from mcpflow.providers.third_party import PluginConnection
from mcpflow.providers.threads import load_in_thread
from mcpflow.redaction import Redactor
from mcpflow.results.records import Usage
from mcpflow.textfiles import did_you_mean

logger = logging.getLogger("mcpflow")

MORE_ROOM = (32_768, 16_384, 8_192)
"""The limit of a second request, enough for a model that thinks first. The others are for a service that refuses it."""


@frozen
class Answer:
    reply: Reply
    usage: Usage
    unfair: str = ""
    """Why the model is not to blame for this reply: it did not get the whole question, or the chance to finish."""


class ModelClient:
    """An async context manager, used on one event loop. Bad settings raise ConfigError here, before any request.

    Args:
        cache: False asks again where a reply is saved, and still saves the new one. None does neither.
    """

    def __init__(
        self,
        settings: LLMConfig,
        plugins: Plugins,
        *,
        cache: bool | None = True,
        budget: Budget | None = None,
        seed: int = 0,
        concurrency: int | None = None,
        debug: bool = False,
    ) -> None:
        self._connection = _connect(settings, plugins)
        self.settings = settings
        self.redactor = Redactor([*self._connection.secrets, *secrets_in(settings.extra_body)])
        self.key_source = self._connection.key.source if self._connection.key else ""
        self.endpoint = self.redactor.text(self._connection.endpoint)
        """Where requests go, fit to be shown. Empty for a model in this process."""
        self.settings_sent: dict[str, Any] = {}
        """The settings of the latest reply, as they really went out."""
        # The address may have come from the environment, and it decides whose prices apply.
        self._priced = evolve(settings, base_url=self._connection.endpoint or None)
        self._cache = ReplyCache(cache_dir("replies")) if cache is not None and self._connection.cacheable else None
        self._reads_cache = bool(cache and self._cache)
        self._served: str | None = None
        self._budget = budget or Budget(None)
        self._seed = seed
        self._debug = debug
        wanted = concurrency or settings.concurrency
        self._retrier = Retrier(settings, min(wanted, self._connection.max_concurrency or wanted))
        self._asking: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._opening = asyncio.Lock()
        self._identifying = asyncio.Lock()
        self._is_open = False
        self._dearest = 0.0
        if self._budget.max_cost is not None and price(self._priced, 1, 1) is None:
            raise ConfigError(
                f"--max-cost cannot be kept, because the price of {settings.label} is unknown. Set "
                "llm_config.input_price and llm_config.output_price (US dollars for a million tokens), or drop the cap."
            )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        if self._is_open:
            self._is_open = False
            await self._connection.close()

    async def ask(
        self,
        messages: Sequence[Message],
        *,
        tools: Sequence[ToolSpec] = (),
        sample: int = 0,
        attempt: int = 0,
        scope: str = "",
        cache_as: Sequence[Message] | None = None,
        spent: Callable[[Usage], None] | None = None,
    ) -> Answer:
        """One reply. If it is cut off by a limit that the user did not set, it is asked for once more.

        Args:
            scope: Tells apart questions that read the same.
            cache_as: Stands for `messages` in the cache key, where those hold text that differs from run to run.
            spent: Told what each request took as soon as it is paid for, since a second one may never end.

        Raises:
            ProviderError: No reply came. After a fatal one, every question that the cache cannot answer raises it.
            StorageError: Replies cannot be saved. No further one is bought.
        """
        request = Request(self.settings, tuple(messages), tuple(tools), _seed_of(self._seed, sample, attempt))
        key = await self._keys(messages if cache_as is None else cache_as, tools, sample, attempt, scope)
        answer = await self._ask_once(request, key(self.settings))
        if spent:
            spent(answer.usage)
        if answer.reply.truncated and not self.settings.limits_tokens:
            second = await self._with_more_room(request, key, answer)
            if spent:
                spent(second.usage)
            answer = evolve(second, usage=answer.usage + second.usage)
        if ending := answer.reply.unknown_ending:
            doubt = f"the service ended the reply with {ending!r}, so it may have broken it off."
            return evolve(answer, unfair=f"{self.settings.label}: {doubt}")
        if self._connection.may_cut_prompts and (cut := prompt_was_cut(messages, answer.reply)):
            return evolve(answer, unfair=f"{self.settings.label}: {cut}")
        return answer

    async def is_cached(self, messages: Sequence[Message], *, sample: int = 0) -> bool:
        return bool(self._saved((await self._keys(messages, (), sample, 0, ""))(self.settings)))

    async def check_samples_differ(self) -> None:
        if await self._connection.is_greedy():
            raise ConfigError(
                f"{self.settings.label} decodes greedily, so all samples would be one and the same reply. "
                "Set llm_config.temperature above 0, or ask for one sample."
            )

    async def _with_more_room(self, request: Request, key: Callable[[LLMConfig], str], first: Answer) -> Answer:
        usual, refusal = self.settings, None
        roomy = [
            evolve(usual, max_tokens=limit, timeout=usual.timeout * limit / usual.max_tokens) for limit in MORE_ROOM
        ]
        for settings in sorted(roomy, key=lambda settings: not self._saved(key(settings))):
            try:
                return await self._ask_once(evolve(request, settings=settings), key(settings))
            except ProviderError as error:
                if error.fatal or error.retryable:
                    raise
                refusal = error
        return evolve(
            first,
            usage=Usage(),
            unfair=f"The reply was cut off at the default of {usual.max_tokens:,} tokens, and more were refused. "
            f"Set llm_config.max_tokens to the most that the model takes. {refusal}",
        )

    async def _ask_once(self, request: Request, key: str) -> Answer:
        # The same question, asked twice at once, is bought once.
        async with self._asking.setdefault(key, asyncio.Lock()) if self._reads_cache else contextlib.nullcontext():
            saved = self._saved(key)
            if saved is None:
                await self._open()
                return self._answer(await self._retrier.call(lambda: self._buy(request, key)), cached=False)
        self._log("Saved reply", saved.reply.text)
        if self.settings.input_price is not None or self.settings.output_price is not None:
            await self._load_prices()
            saved = evolve(saved, cost=self._cost(saved.reply))
        return self._answer(saved, cached=True)

    def _saved(self, key: str) -> Purchase | None:
        return self._cache.load(key) if self._cache and self._reads_cache else None

    async def _keys(
        self, messages: Sequence[Message], tools: Sequence[ToolSpec], sample: int, attempt: int, scope: str
    ) -> Callable[[LLMConfig], str]:
        """The cache key of this question, as a function of the settings that it is asked with."""
        connection = self._connection
        async with self._identifying:
            if self._cache and self._served is None:
                name = f"{connection.endpoint} {self.settings.model}"
                self._served = self._cache.served_model(name, await connection.served_model())
        seed = self._seed if connection.uses_seed else None
        endpoint = connection.endpoint + connection.revision + (self._served or "")
        return lambda settings: reply_key(
            settings, endpoint, messages, tools, sample=sample, attempt=attempt, scope=scope, seed=seed
        )

    async def _open(self) -> None:
        """Put off until a reply must be bought, so that a run from the cache loads no SDK."""
        async with self._opening:
            self._retrier.raise_if_stopped()
            if self._is_open:
                return
            try:
                if self._cache:
                    self._cache.check_writable()
                await self._load_prices()
                with self._masking_errors():
                    await self._connection.open()
            except ProviderError as error:
                self._retrier.stop(ProviderError(str(error), fatal=True))
            except StorageError as error:
                self._retrier.stop(error)
            self._retrier.raise_if_stopped()
            self._is_open = True

    async def _load_prices(self) -> None:
        await load_in_thread(lambda: price(self._priced, 1, 1))

    async def _buy(self, request: Request, key: str) -> Purchase:
        prompt_tokens = estimate_tokens(request.messages, request.tools)
        most = price(self._priced, prompt_tokens, request.settings.max_tokens) or 0.0
        async with self._budget.hold(max(most, self._dearest)):
            self._retrier.raise_if_stopped()
            self._log("Request", "\n".join(f"[{message.role}]\n{message.text}" for message in request.messages))
            started = time.monotonic()
            with self._masking_errors():
                reply = masked_reply(await self._connection.complete(request), self.redactor)
            purchase = Purchase(reply, time.monotonic() - started, self._cost(reply))
            charge = purchase.cost
            if charge is None:  # a server that counts no tokens must not escape the cap
                charge = price(self._priced, prompt_tokens, estimate_tokens([Message("assistant", reply.text)])) or 0.0
            self._budget.charge(charge)
            self._dearest = max(self._dearest, charge)
        self._save(key, purchase)
        self._log("Reply", "\n".join([reply.text, *map(repr, reply.tool_calls)]))
        return purchase

    def _save(self, key: str, purchase: Purchase) -> None:
        # Not in a thread: with no await between the reply and its file, a cancelled run loses nothing.
        try:
            if self._cache and not purchase.reply.unknown_ending:
                self._cache.save(key, purchase)
        except StorageError as error:
            self._retrier.stop(error)
            raise

    def _cost(self, reply: Reply) -> float | None:
        if not reply.input_tokens and not reply.output_tokens:  # uncounted, so unknown unless the model is free
            return 0.0 if price(self._priced, 1, 1) == 0 else None
        return price(
            self._priced,
            reply.input_tokens,
            reply.output_tokens,
            cache_read=reply.cache_read_tokens,
            cache_write=reply.cache_write_tokens,
        )

    def _answer(self, purchase: Purchase, *, cached: bool) -> Answer:
        reply = purchase.reply
        self.settings_sent = reply.settings_sent or self.settings_sent
        usage = Usage(
            requests=1,
            cached_replies=int(cached),
            input_tokens=reply.input_tokens,
            output_tokens=reply.output_tokens,
            reasoning_tokens=reply.reasoning_tokens,
            seconds=purchase.seconds,
            cost=purchase.cost,
        )
        return Answer(reply, usage)

    @contextlib.contextmanager
    def _masking_errors(self) -> Iterator[None]:
        try:
            yield
        except ProviderError as error:
            raise masked_error(error, self.redactor) from None
        except Exception as problem:  # an SDK's own exception may quote the request, key and all
            message = f"{self.settings.label}: {type(problem).__name__}: {problem}"
            raise masked_error(ProviderError(message), self.redactor) from None

    def _log(self, what: str, text: str) -> None:
        if self._debug:
            logger.debug("%s, %s:\n%s", what, self.settings.label, self.redactor.text(text))


def _connect(settings: LLMConfig, plugins: Plugins) -> Connection:
    offers = plugins.offers("providers")
    if settings.provider not in offers:
        raise ConfigError(
            f"There is no provider {settings.provider!r}. {did_you_mean(settings.provider, offers)} "
            "For any OpenAI-compatible server, use --model openai/NAME with --base-url."
        )
    if not settings.model_name:
        raise ConfigError("No model is named. Give --model PROVIDER/NAME, or set llm_config.model_name.")
    offer = offers[settings.provider]
    if isinstance(offer.item, BuiltInProvider):
        return offer.item.connect(settings)
    return PluginConnection(offer, settings)


def _seed_of(seed: int, sample: int, attempt: int) -> int:
    return int.from_bytes(hashlib.sha256(f"{seed} {sample} {attempt}".encode()).digest()[:4]) >> 1
