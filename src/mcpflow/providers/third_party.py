"""Call a plugin's provider, and hold it to the protocol."""

import asyncio
import inspect
import json

import attrs

from mcpflow.config import LLMConfig
from mcpflow.errors import ProviderError
from mcpflow.plugins import Offer
from mcpflow.providers.address import Address
from mcpflow.providers.connection import Connection
from mcpflow.providers.failures import timed_out
from mcpflow.providers.keys import find_key
from mcpflow.providers.protocol import Reply, Request, ToolCall
from mcpflow.providers.threads import in_thread


class PluginConnection(Connection):
    uses_seed = True

    def __init__(self, offer: Offer, settings: LLMConfig) -> None:
        super().__init__(settings)
        self._provider = offer.item
        self.cacheable = bool(getattr(offer.item, "cacheable", True))
        self._who = f"The provider {settings.provider!r} of the plugin {offer.plugin!r}"
        self.key = find_key(settings, None)
        if self.key:
            self.secrets = (self.key.value,)
        if settings.base_url:
            address = Address.parse(settings.base_url)
            self.endpoint = address.public
            self.secrets += address.secrets

    async def complete(self, request: Request) -> Reply:
        try:
            async with asyncio.timeout(request.settings.timeout):
                reply = await self._call(request)
        except TimeoutError:
            raise timed_out(request.settings) from None
        if isinstance(reply, Reply) and not _fault(reply):
            return reply
        raise ProviderError(f"{self._who} returned {_fault(reply)}. Fix the plugin.", fatal=True)

    async def _call(self, request: Request) -> object:
        complete = self._provider.complete
        try:
            if inspect.iscoroutinefunction(complete):
                return await complete(request)
            reply = await in_thread(lambda: complete(request))
            return await reply if inspect.isawaitable(reply) else reply
        except ProviderError:
            raise
        except (Exception, SystemExit) as problem:
            raise ProviderError(f"{self._who} raised {type(problem).__name__}: {problem}") from None


def _fault(reply: object) -> str | None:
    if not isinstance(reply, Reply):
        return f"a {type(reply).__name__}, not an mcpflow.Reply"
    if not isinstance(reply.text, str):
        return f"a Reply whose text is a {type(reply.text).__name__}, not a str"
    if not all(isinstance(text, str) for text in (reply.reasoning, reply.model, reply.fingerprint)):
        return "a Reply whose reasoning, model or fingerprint is not a str"
    counts = (reply.input_tokens, reply.output_tokens, reply.cache_read_tokens, reply.cache_write_tokens)
    if not all(isinstance(count, int) and count >= 0 for count in (*counts, reply.reasoning_tokens)):
        return "a Reply whose token counts are not whole numbers"
    if not isinstance(reply.tool_calls, tuple | list) or not all(isinstance(c, ToolCall) for c in reply.tool_calls):
        return "a Reply whose tool_calls are not mcpflow.ToolCall records"
    try:
        json.dumps([{**reply.settings_sent}, attrs.asdict(reply)], allow_nan=False)
    except (TypeError, ValueError) as problem:
        return f"a Reply that JSON cannot hold ({problem})"
    return None
