"""The format of the OpenAI chat completions API, which Azure and many other servers share."""

import json
from contextlib import AbstractAsyncContextManager
from typing import Any

from mcpflow.providers.http_api import count, words
from mcpflow.providers.protocol import Message, Reply, Request, ToolCall, ToolSpec
from mcpflow.providers.tuning import Fields
from mcpflow.textfiles import loads

_NOT_FOR_REQUESTS = ("annotations", "audio", "function_call", "refusal", "index")


class ChatCompletions:
    def __init__(self, *, is_imitation: bool = False) -> None:
        # Some compatible servers ignore the newer name without a word, whereas a refusal can be adapted to.
        self.token_limits: tuple[str, ...] = ("max_completion_tokens", "max_tokens")[:: -1 if is_imitation else 1]
        self.with_tools: Fields = {}

    def effort(self, level: str) -> Fields:
        return {"reasoning_effort": level}

    def post(self, client: Any, request: Request, tuning: Fields) -> AbstractAsyncContextManager[Any]:
        tools = {"tools": [_tool(tool) for tool in request.tools]} if request.tools else {}
        messages = [_message(one) for one in request.messages]
        response: AbstractAsyncContextManager[Any] = client.chat.completions.with_streaming_response.create(
            model=request.settings.model_name, messages=messages, **tools, extra_body=tuning
        )
        return response

    def read(self, body: Any) -> tuple[Reply, object]:
        choice, usage = body["choices"][0], body.get("usage")
        message, finish = choice["message"], choice.get("finish_reason")
        content, refusal = message.get("content"), _text(message.get("refusal"))
        calls = message.get("tool_calls") or ()
        written, reasoned = _output_tokens(usage)
        reply = Reply(
            _text(content) or refusal,
            input_tokens=count(usage, "prompt_tokens"),
            output_tokens=written,
            cache_read_tokens=count(usage, "prompt_tokens_details", "cached_tokens"),
            cache_write_tokens=count(usage, "prompt_tokens_details", "cache_write_tokens"),
            tool_calls=tuple(
                tool_call(call.get("id") or f"call_{index}", call["function"]) for index, call in enumerate(calls)
            ),
            reasoning=words(message.get("reasoning_content")) or words(message.get("reasoning")) or _thinking(content),
            reasoning_tokens=reasoned,
            fingerprint=words(body.get("system_fingerprint")),
            native=message if calls else None,
        )
        return reply, "error" if choice.get("error") else "stop" if refusal and finish == "content_filter" else finish


def tool_call(call_id: object, function: Any) -> ToolCall:
    arguments = function.get("arguments") or {}
    if isinstance(arguments, str):
        try:
            arguments = loads(arguments)
        except ValueError:
            arguments = None
    return ToolCall(str(call_id), str(function["name"]), arguments if isinstance(arguments, dict) else None)


def tool_output(message: Message) -> str:
    return f"Error: {message.text}" if message.is_error else message.text  # the API has no flag for it


def _output_tokens(usage: Any) -> tuple[int, int]:
    """All that is billed as output, and the reasoning in it. xAI and Gemini count reasoning only in the total."""
    prompt, completion = count(usage, "prompt_tokens"), count(usage, "completion_tokens")
    reasoning = count(usage, "completion_tokens_details", "reasoning_tokens") or count(usage, "reasoning_tokens")
    apart = max(count(usage, "total_tokens") - prompt - completion, 0) if prompt else 0
    if not apart and reasoning > completion:
        apart = reasoning
    return completion + apart, reasoning or (apart if completion else 0)


def _tool(tool: ToolSpec) -> dict[str, Any]:
    function = {"name": tool.name, "description": tool.description, "parameters": tool.input_schema}
    return {"type": "function", "function": function}


def _message(message: Message) -> dict[str, Any]:
    if message.role == "tool":
        return {"role": "tool", "tool_call_id": message.tool_call_id, "content": tool_output(message)}
    if not message.tool_calls:
        return {"role": message.role, "content": message.text}
    native = _returnable(message.native or {})
    given = dict(enumerate(native.get("tool_calls", ())))
    calls = [
        {
            **_returnable(given.get(index, {})),
            "id": call.id,
            "type": "function",
            "function": {"name": call.name, "arguments": json.dumps(call.arguments or {})},
        }
        for index, call in enumerate(message.tool_calls)
    ]
    content = native["content"] if isinstance(native.get("content"), list) else message.text or None
    return {**native, "role": message.role, "content": content, "tool_calls": calls}


def _returnable(fields: Fields) -> Fields:
    """Each service has its own names for reasoning and its signature, so all that it added goes back."""
    return {name: value for name, value in fields.items() if value is not None and name not in _NOT_FOR_REQUESTS}


def _text(content: Any) -> str:
    if content is None or isinstance(content, str):
        return content or ""
    if not isinstance(content, list):
        raise TypeError("neither text nor a list of parts")
    return "".join(part["text"] for part in content if part["type"] == "text")


def _thinking(content: Any) -> str:
    parts = content if isinstance(content, list) else ()
    return "".join(_text(part.get("thinking")) for part in parts if part["type"] == "thinking")
