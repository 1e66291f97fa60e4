"""The Anthropic messages API, and servers that imitate it."""

import itertools
from collections.abc import Iterable
from contextlib import AbstractAsyncContextManager
from types import ModuleType
from typing import Any

from mcpflow.config import LLMConfig
from mcpflow.errors import ConfigError
from mcpflow.providers.address import Address
from mcpflow.providers.connection import refuse_other_apis
from mcpflow.providers.http_api import NO_KEY, HTTPConnection, count, find_address, words
from mcpflow.providers.keys import find_key, missing_key
from mcpflow.providers.protocol import Message, Reply, Request, ToolCall
from mcpflow.providers.tuning import Fields

_SERVICE = Address.parse("https://api.anthropic.com")

Block = dict[str, Any]


class AnthropicConnection(HTTPConnection):
    sdk_name = "anthropic"
    key_variable = "ANTHROPIC_API_KEY"

    def __init__(self, settings: LLMConfig) -> None:
        refuse_other_apis(settings)
        if settings.reasoning_effort in ("none", "minimal"):
            raise ConfigError(
                f"{settings.label}: Anthropic has no reasoning_effort {settings.reasoning_effort!r}. Choose from low, "
                "medium, high, xhigh and max. For no thinking, set extra_body: {thinking: {type: disabled}}."
            )
        address = find_address(settings, "ANTHROPIC_BASE_URL") or _SERVICE
        key = find_key(settings, address, self.key_variable, "ANTHROPIC_AUTH_TOKEN")
        if key is None and address.host == _SERVICE.host:
            raise missing_key(settings, address, self.key_variable)
        self.listing_path = "" if address.host == _SERVICE.host else "/v1/models"
        # The SDK adds /v1/messages itself, and a gateway's address is usually written with /v1.
        super().__init__(settings, address.without_suffix("/v1/messages").without_suffix("/v1"), key, Messages())

    def make_client(self, sdk: ModuleType, **options: Any) -> Any:
        return sdk.AsyncAnthropic(api_key=self.key.value if self.key else NO_KEY, **options)


class Messages:
    def __init__(self) -> None:
        self.token_limits: tuple[str, ...] = ("max_tokens",)
        self.with_tools: Fields = {}

    def effort(self, level: str) -> Fields:
        return {"output_config": {"effort": level}}

    def post(self, client: Any, request: Request, tuning: Fields) -> AbstractAsyncContextManager[Any]:
        optional: dict[str, Any] = {}
        if system := [message for message in request.messages if message.role == "system"]:
            optional["system"] = _content(system)
        if request.tools:
            optional["tools"] = [
                {"name": tool.name, "description": tool.description, "input_schema": tool.input_schema}
                for tool in request.tools
            ]
        # The SDK has no argument for a temperature, though older models and other servers take it.
        optional["extra_body"] = tuning
        response: AbstractAsyncContextManager[Any] = client.messages.with_streaming_response.create(
            model=request.settings.model_name, max_tokens=tuning["max_tokens"], messages=_turns(request), **optional
        )
        return response

    def read(self, body: Any) -> tuple[Reply, object]:
        blocks, usage, stop = body["content"], body.get("usage"), body.get("stop_reason")
        if not isinstance(blocks, list):
            raise TypeError("no list of blocks")
        text = "".join(block["text"] for block in blocks if block["type"] == "text")
        details = body.get("stop_details") or {}
        if stop == "refusal" and not text and not details.get("category"):  # the model's own, not a classifier's
            text, stop = str(details.get("explanation") or ""), "end_turn"
        calls = tuple(_call(block) for block in blocks if block["type"] == "tool_use")
        read, written = count(usage, "cache_read_input_tokens"), count(usage, "cache_creation_input_tokens")
        reply = Reply(
            text,
            input_tokens=count(usage, "input_tokens") + read + written,
            output_tokens=count(usage, "output_tokens"),
            cache_read_tokens=read,
            cache_write_tokens=written,
            tool_calls=calls,
            reasoning="\n\n".join(words(block.get("thinking")) for block in blocks if block["type"] == "thinking"),
            reasoning_tokens=count(usage, "output_tokens_details", "thinking_tokens"),
            native=blocks if calls else None,
        )
        return reply, stop


def _turns(request: Request) -> list[dict[str, Any]]:
    """The API knows two roles, and wants the results of one turn's tool calls together in the next."""
    spoken = (message for message in request.messages if message.role != "system")
    turns = itertools.groupby(spoken, key=lambda message: "assistant" if message.role == "assistant" else "user")
    return [{"role": role, "content": _content(messages)} for role, messages in turns]


def _content(messages: Iterable[Message]) -> str | list[Block]:
    blocks = [block for message in messages for block in _blocks(message)]
    if not blocks:
        return "(empty)"  # the API refuses blank text, which a retry after an empty reply would send
    return blocks[0]["text"] if len(blocks) == 1 and blocks[0].keys() == {"type", "text"} else blocks


def _blocks(message: Message) -> list[Block]:
    if message.role == "tool":
        result = {"tool_use_id": message.tool_call_id, "content": message.text, "is_error": message.is_error}
        return [{"type": "tool_result", **result}]
    if message.native:
        served = {call.id for call in message.tool_calls}
        kept = (one for one in message.native if one["type"] != "tool_use" or str(one["id"]) in served)
        return [one for one in kept if one["type"] != "text" or one["text"].strip()]
    shared, own = message.text[: message.shared_prefix], message.text[message.shared_prefix :]
    blocks: list[Block] = []
    if shared.strip():
        blocks.append({"type": "text", "text": shared, "cache_control": {"type": "ephemeral"}})
    if own.strip():
        blocks.append({"type": "text", "text": own})
    return blocks + [
        {"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments or {}}
        for call in message.tool_calls
    ]


def _call(block: Block) -> ToolCall:
    arguments = block.get("input")
    return ToolCall(str(block["id"]), str(block["name"]), arguments if isinstance(arguments, dict) else None)
