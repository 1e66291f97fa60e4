"""What a provider receives and returns."""

from collections.abc import Awaitable
from typing import Any, Literal, Protocol

from attrs import Factory, field, frozen

from mcpflow.config import LLMConfig


@frozen
class ToolSpec:
    """A tool that the model may call."""

    name: str
    description: str
    input_schema: dict[str, Any]


@frozen
class ToolCall:
    """The model's wish to call a tool."""

    id: str
    name: str
    arguments: dict[str, Any] | None
    """None when the model's arguments were not a JSON object."""


@frozen
class Message:
    role: Literal["system", "user", "assistant", "tool"]
    text: str
    tool_calls: tuple[ToolCall, ...] = field(default=(), kw_only=True)
    """The calls of an `assistant` message."""
    tool_call_id: str = field(default="", kw_only=True)
    """The call that a `tool` message answers."""
    is_error: bool = field(default=False, kw_only=True)
    shared_prefix: int = field(default=0, kw_only=True)
    """How many leading characters other requests share, for providers that cache on demand."""
    native: Any = field(default=None, kw_only=True, repr=False, hash=False)
    """The `native` of the reply that an `assistant` message repeats."""


@frozen
class Request:
    settings: LLMConfig
    messages: tuple[Message, ...]
    tools: tuple[ToolSpec, ...] = ()
    seed: int | None = None
    """For a provider that samples in this process. It differs from sample to sample."""


@frozen
class Reply:
    text: str
    truncated: bool = field(default=False, kw_only=True)
    """The reply was cut off at the token limit."""
    input_tokens: int = field(default=0, kw_only=True)
    output_tokens: int = field(default=0, kw_only=True)
    cache_read_tokens: int = field(default=0, kw_only=True)
    """The part of `input_tokens` that the service read from its prompt cache, which is priced apart."""
    cache_write_tokens: int = field(default=0, kw_only=True)
    tool_calls: tuple[ToolCall, ...] = field(default=(), kw_only=True)
    settings_sent: dict[str, Any] = field(default=Factory(dict), kw_only=True)
    """The settings as they really went out, after any that the model refused were adapted."""
    reasoning: str = field(default="", kw_only=True)
    """The thinking, where the service sends it apart. It is recorded, and never searched for code."""
    reasoning_tokens: int = field(default=0, kw_only=True)
    """A part of `output_tokens`."""
    model: str = field(default="", kw_only=True)
    """The id of what answered, as the service gave it."""
    fingerprint: str = field(default="", kw_only=True)
    native: Any = field(default=None, kw_only=True, repr=False)
    """A turn with tool calls, in the service's own JSON. Reasoning models want it back whole, with the results."""
    unknown_ending: str = field(default="", kw_only=True)
    """The service's reason for ending, where that does not say whether the reply is whole."""


class Provider(Protocol):
    """Sends one request. It does not retry: it raises `ProviderError`, which says whether mcpflow should.

    An optional attribute `cacheable = False` keeps its replies out of the reply cache.
    """

    @property
    def name(self) -> str: ...

    def complete(self, request: Request) -> Reply | Awaitable[Reply]:
        """An `async def` runs on the run's event loop, and a plain `def` in a thread of its own."""
