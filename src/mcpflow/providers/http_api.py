"""What the OpenAI and Anthropic adapters share: one request through an SDK, and its failures."""

import asyncio
import importlib
import logging
import os
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import AbstractAsyncContextManager, ExitStack, contextmanager
from types import ModuleType
from typing import Any, Protocol

from attrs import evolve

from mcpflow.config import LLMConfig
from mcpflow.errors import ProviderError
from mcpflow.providers.address import Address
from mcpflow.providers.connection import Connection
from mcpflow.providers.endings import ended
from mcpflow.providers.failures import Failure, Unreachable, timed_out
from mcpflow.providers.keys import Key, how_to_give_a_key
from mcpflow.providers.listing import served_model
from mcpflow.providers.protocol import Reply, Request
from mcpflow.providers.threads import load_in_thread
from mcpflow.providers.tool_names import ToolNames
from mcpflow.providers.tuning import Fields, Tuning
from mcpflow.redaction import Redactor
from mcpflow.textfiles import loads

MAX_RESPONSE_BYTES = 16 * 2**20
CONNECT_SECONDS = 10.0
NO_KEY = "no-key"
"""Sent to a server that needs no key, because the SDKs insist on one."""

_URL_LOGGERS = ("httpx2", "anthropic._base_client")


class _ErrorReply(Exception):
    def __init__(self, failure: Failure) -> None:
        self.failure = failure


def find_address(settings: LLMConfig, variable: str) -> Address | None:
    """The configured base URL, or else that of the SDK's usual variable."""
    if settings.base_url:
        return Address.parse(settings.base_url)
    return Address.parse(url, variable) if (url := os.environ.get(variable)) else None


def count(usage: Any, *path: str) -> int:
    """A token count from a `usage` object. Compatible servers leave out any part of it."""
    for name in path:
        usage = usage.get(name) if isinstance(usage, dict) else None
    return int(usage) if type(usage) in (int, float) and 0 <= usage < 2**53 else 0


def words(value: Any) -> str:
    """A field that is only recorded, so that a strange one spoils no reply."""
    return value if isinstance(value, str) else ""


class Format(Protocol):
    """How one API writes a request and a reply."""

    token_limits: tuple[str, ...]
    """The names that the cap on a reply's length goes by, in the order in which they are tried."""
    with_tools: Fields

    def effort(self, level: str) -> Fields: ...

    def post(self, client: Any, request: Request, tuning: Fields) -> AbstractAsyncContextManager[Any]:
        """Start the request, leaving the response unread."""

    def read(self, body: Any) -> tuple[Reply, object]:
        """The reply and its finish reason. A body of another shape raises LookupError, TypeError or AttributeError."""


class HTTPConnection(Connection):
    sdk_name: str
    key_variable: str

    listing_path = ""
    """Where a server of the user's own lists its models, below the base URL. Empty for a provider's service."""

    def __init__(self, settings: LLMConfig, address: Address, key: Key | None, api: Format) -> None:
        super().__init__(settings)
        self.address = address
        self.key = key
        self.endpoint = address.public
        self.secrets = (*address.secrets, *([key.value] if key else []))
        self._api = api
        self._tuning = Tuning(settings, api.token_limits, api.effort, api.with_tools)
        self._client: Any = None
        self._while_open = ExitStack()
        self.may_cut_prompts = bool(self.listing_path)

    @abstractmethod
    def make_client(self, sdk: ModuleType, **options: Any) -> Any: ...

    async def served_model(self) -> str | None:
        if not self.listing_path:
            return ""
        headers = {"Authorization": f"Bearer {self.key.value}", "x-api-key": self.key.value} if self.key else {}
        with self._masking_logs():
            url = self.address.base_url + self.listing_path
            return await served_model(url, self.address.query, headers, self.settings.model_name or "")

    async def open(self) -> None:
        self._client = await load_in_thread(self._load)
        self._while_open.enter_context(self._masking_logs())

    async def close(self) -> None:
        self._while_open.close()
        if self._client is not None:
            await self._client.close()
            self._client = None

    async def complete(self, request: Request) -> Reply:
        names = ToolNames(request)
        while True:
            tuning = self._tuning.fields(request)
            try:
                reply = await self._exchange(names.outgoing(request), tuning)
            except _ErrorReply as error:
                if not self._tuning.adapt(error.failure, request, tuning):
                    raise error.failure.as_error(self.settings, self.endpoint, self._key_advice()) from None
            else:
                return evolve(names.incoming(reply), settings_sent={"model": self.settings.model_name, **tuning})

    def _load(self) -> Any:
        self._sdk = importlib.import_module(self.sdk_name)
        return self.make_client(
            self._sdk,
            base_url=self.address.base_url,
            default_query=self.address.query,
            max_retries=0,
            # A redirect would take the key along to an address that the user never named.
            http_client=self._sdk.DefaultAsyncHttpxClient(follow_redirects=False),
            timeout=self._sdk.Timeout(None, connect=min(self.settings.timeout, CONNECT_SECONDS)),
        )

    async def _exchange(self, request: Request, tuning: dict[str, Any]) -> Reply:
        text, headers = await self._download(request, tuning)
        try:
            body = loads(text)
            if body.get("error"):
                raise _ErrorReply(Failure.read(200, body, headers))
            reply, reason = self._api.read(body)
            return ended(evolve(reply, model=words(body.get("model"))), reason, self.settings.label)
        except (ValueError, LookupError, TypeError, AttributeError):
            raise ProviderError(
                f"{self.settings.label}: {self.endpoint} answered, but not with a model's reply. "
                f"Check the base URL and the provider. It said: {text[:100_000] or 'nothing'}",
                retryable=True,
            ) from None

    async def _download(self, request: Request, tuning: dict[str, Any]) -> tuple[str, Any]:
        import httpx2

        data = bytearray()
        try:
            # The SDK's timeout restarts with every byte, so a trickling reply would outlast it.
            async with (
                asyncio.timeout(request.settings.timeout),
                self._api.post(self._client, request, tuning) as response,
            ):
                async for chunk in response.iter_bytes():
                    data += chunk
                    if len(data) > MAX_RESPONSE_BYTES:
                        raise ProviderError(
                            f"{self.settings.label}: the response is larger than the limit of "
                            f"{MAX_RESPONSE_BYTES // 2**20} MiB. Check that {self.endpoint} honours max_tokens."
                        )
                return data.decode("utf-8-sig", "replace"), response.headers
        except self._sdk.APIStatusError as error:
            raise _ErrorReply(Failure.read(error.status_code, error.body, error.response.headers)) from None
        except TimeoutError:
            raise timed_out(request.settings) from None
        except self._sdk.APIConnectionError as error:
            raise self._connection_error(error.__cause__ or error) from None
        except httpx2.HTTPError as error:
            raise self._connection_error(error) from None

    def _connection_error(self, cause: BaseException) -> ProviderError:
        import httpx2

        reason = str(cause) or type(cause).__name__
        if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
            return Unreachable(
                f"{self.settings.label}: cannot connect to {self.endpoint} ({reason}). "
                "Check the base URL, that the server is running, and any proxy settings.",
                retryable=True,
            )
        if isinstance(cause, httpx2.TimeoutException):
            return timed_out(self.settings)
        return ProviderError(
            f"{self.settings.label}: the connection to {self.endpoint} broke ({reason}).", retryable=True
        )

    def _key_advice(self) -> str:
        if self.key is None:
            return f"None was sent. {how_to_give_a_key(self.settings, self.address, self.key_variable)}"
        return f"Check the key in {self.key.source}, and that it may use this model."

    @contextmanager
    def _masking_logs(self) -> Iterator[None]:
        """The HTTP libraries log each URL, and a base URL may hold a key."""

        def mask(record: logging.LogRecord) -> bool:
            message = record.getMessage()
            if (masked := Redactor(self.secrets).text(message)) != message:
                record.msg, record.args = masked, ()
            return True

        with ExitStack() as stack:
            for chatty in map(logging.getLogger, _URL_LOGGERS):
                chatty.addFilter(mask)
                stack.callback(chatty.removeFilter, mask)
            yield
