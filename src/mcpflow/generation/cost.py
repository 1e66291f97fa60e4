"""What requests cost, in US dollars, and the cap on a run's spending."""

import asyncio
import contextlib
import json
from collections.abc import AsyncIterator, Sequence

from mcpflow.config import LLMConfig
from mcpflow.errors import ProviderError
from mcpflow.providers.protocol import Message, Reply, ToolSpec

CHARACTERS_PER_TOKEN = 3.5
"""For estimates. Code and JSON take more tokens than prose."""

_PER_MILLION = 1_000_000
_SHORTEST_CONTEXT = 512


def estimate_tokens(messages: Sequence[Message], tools: Sequence[ToolSpec] = ()) -> int:
    characters = sum(len(message.text) for message in messages)
    characters += sum(len(tool.description) + len(json.dumps(tool.input_schema)) for tool in tools)
    return round(characters / CHARACTERS_PER_TOKEN)


def prompt_was_cut(messages: Sequence[Message], reply: Reply) -> str:
    """Ollama shortens a prompt to fit its context, and says nothing. Only its count of tokens shows it."""
    # Without indentation, which takes next to no tokens.
    expected = estimate_tokens([Message("user", " ".join(message.text.split())) for message in messages])
    if expected < _SHORTEST_CONTEXT or not 0 < reply.input_tokens < expected / 2:
        return ""
    return (
        f"the server counted {reply.input_tokens:,} tokens in a prompt of about {expected:,}, so it has cut the prompt "
        "short. Give the model a larger context (for Ollama, OLLAMA_CONTEXT_LENGTH), and ask again with --no-cache."
    )


def price(
    settings: LLMConfig, input_tokens: int, output_tokens: int, *, cache_read: int = 0, cache_write: int = 0
) -> float | None:
    """The cost of one request, or None where the price is unknown. The first use of the price list loads it."""
    given_input, given_output = settings.input_price, settings.output_price
    if given_input is None and given_output is None:
        return _listed(settings, input_tokens, output_tokens, cache_read, cache_write)
    if given_input is None:
        read = _listed(settings, input_tokens, 0, cache_read, cache_write)
    else:
        read = given_input * input_tokens / _PER_MILLION
    written = (
        _listed(settings, 0, output_tokens) if given_output is None else given_output * output_tokens / _PER_MILLION
    )
    return None if read is None or written is None else read + written


def _listed(
    settings: LLMConfig, input_tokens: int, output_tokens: int, cache_read: int = 0, cache_write: int = 0
) -> float | None:
    if settings.provider == "hf":
        return 0.0
    import genai_prices

    if cache_read + cache_write > input_tokens:
        cache_read = cache_write = 0
    usage = genai_prices.Usage(
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        cache_read_tokens=cache_read,
        cache_write_tokens=cache_write,
    )
    prices = genai_prices.data_snapshot.get_snapshot()
    try:
        seller = prices.find_provider(None, None, settings.base_url).id
    except LookupError:  # an address that the list does not know is taken for a gateway to the provider itself
        seller = settings.provider
    try:
        listed = genai_prices.calc_price(usage, settings.model_name or "", provider_id=seller)
    except (LookupError, ValueError):
        return None
    return float(listed.total_price)


class Budget:
    """A cap that a run's clients share, on one event loop.

    A request in flight holds the most that it can cost. Another starts only while what is spent and held is under
    the cap, so the total passes the cap by one request at most.
    """

    def __init__(self, max_cost: float | None) -> None:
        self.max_cost = max_cost
        self.spent = 0.0
        self._held: list[float] = []
        self._released = asyncio.Event()

    @contextlib.asynccontextmanager
    async def hold(self, most: float) -> AsyncIterator[None]:
        """Wait until a request that costs up to `most` may start. Call `charge` before leaving the block."""
        while self.max_cost is not None and most > 0 and self.spent + sum(self._held) >= self.max_cost:
            if self.spent >= self.max_cost:
                raise ProviderError(
                    f"The cost cap of ${self.max_cost:g} is reached (${self.spent:.4f} spent). "
                    "Run again, or raise --max-cost, to go on: saved replies are free.",
                    fatal=True,
                )
            self._released.clear()
            await self._released.wait()
        self._held.append(most)
        try:
            yield
        finally:
            self._held.remove(most)
            self._released.set()

    def charge(self, cost: float) -> None:
        self.spent += cost
