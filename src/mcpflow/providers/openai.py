"""The OpenAI chat completions API, and every server that imitates it."""

import json
from contextlib import AbstractAsyncContextManager
from types import ModuleType
from typing import Any

from mcpflow.config import LLMConfig
from mcpflow.errors import ProviderError
from mcpflow.providers.address import Address
from mcpflow.providers.http_api import NO_KEY, HTTPConnection, count, find_address
from mcpflow.providers.keys import find_key, missing_key
from mcpflow.providers.protocol import Message, Reply, Request, ToolCall, ToolSpec
from mcpflow.textfiles import loads

_SERVICE = Address.parse("https://api.openai.com/v1")


class ChatCompletions(HTTPConnection):
    """The wire format, which Azure shares."""

    sdk_name = "openai"
    token_limits: tuple[str, ...] = ("max_completion_tokens", "max_tokens")

    def make_client(self, sdk: ModuleType, **options: Any) -> Any:
        return sdk.AsyncOpenAI(api_key=self.key.value if self.key else NO_KEY, **options)

    def post(self, client: Any, request: Request, tuning: dict[str, Any]) -> AbstractAsyncContextManager[Any]:
        tools = {"tools": [_tool(tool) for tool in request.tools]} if request.tools else {}
        response: AbstractAsyncContextManager[Any] = client.chat.completions.with_streaming_response.create(
            model=self.settings.model_name, messages=[_message(one) for one in request.messages], **tools, **tuning
        )
        return response

    def read(self, body: Any) -> Reply:
        choice, usage = body["choices"][0], body.get("usage")
        message, finish = choice["message"], choice.get("finish_reason")
        refusal = _text(message.get("refusal"))
        if finish == "content_filter" and not refusal:
            raise ProviderError(f"{self.settings.label}: the service's content filter withheld the reply.")
        if finish in ("error", "abort"):
            raise ProviderError(f"{self.settings.label}: the service broke off its reply.", retryable=True)
        # Thinking (`reasoning`, `reasoning_content`) is left unread: it may hold a draft that the model dropped.
        return Reply(
            _text(message.get("content")) or refusal,
            truncated=finish in ("length", "model_length"),
            input_tokens=count(usage, "prompt_tokens"),
            output_tokens=count(usage, "completion_tokens"),
            cache_read_tokens=count(usage, "prompt_tokens_details", "cached_tokens"),
            cache_write_tokens=count(usage, "prompt_tokens_details", "cache_write_tokens"),
            tool_calls=tuple(_call(call, index) for index, call in enumerate(message.get("tool_calls") or ())),
        )


class OpenAIConnection(ChatCompletions):
    key_variable = "OPENAI_API_KEY"

    def __init__(self, settings: LLMConfig) -> None:
        address = (find_address(settings, "OPENAI_BASE_URL") or _SERVICE).without_suffix("/chat/completions")
        key = find_key(settings, address, self.key_variable)
        if address.host != _SERVICE.host:
            # Some compatible servers ignore the newer name without a word, whereas a refusal can be adapted to.
            self.token_limits = ("max_tokens", "max_completion_tokens")
            self.listing_path = "/models"
        elif key is None:
            raise missing_key(settings, address, self.key_variable)
        super().__init__(settings, address, key)


def _tool(tool: ToolSpec) -> dict[str, Any]:
    function = {"name": tool.name, "description": tool.description, "parameters": tool.input_schema}
    return {"type": "function", "function": function}


def _message(message: Message) -> dict[str, Any]:
    if message.role == "tool":
        text = f"Error: {message.text}" if message.is_error else message.text  # the API has no flag for it
        return {"role": "tool", "tool_call_id": message.tool_call_id, "content": text}
    if not message.tool_calls:
        return {"role": message.role, "content": message.text}
    calls = [
        {
            "id": call.id,
            "type": "function",
            "function": {"name": call.name, "arguments": json.dumps(call.arguments or {})},
        }
        for call in message.tool_calls
    ]
    return {"role": message.role, "content": message.text or None, "tool_calls": calls}


def _text(content: Any) -> str:
    if content is None or isinstance(content, str):
        return content or ""
    if not isinstance(content, list):
        raise TypeError("neither text nor a list of parts")
    return "".join(part["text"] for part in content if part["type"] == "text")


def _call(call: Any, index: int) -> ToolCall:
    function = call["function"]
    arguments = function.get("arguments") or {}
    if isinstance(arguments, str):
        try:
            arguments = loads(arguments)
        except ValueError:
            arguments = None
    return ToolCall(
        str(call.get("id") or f"call_{index}"),
        str(function["name"]),
        arguments if isinstance(arguments, dict) else None,
    )
