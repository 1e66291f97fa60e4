"""The format of the OpenAI Responses API. It is used statelessly: the service is asked to store nothing."""

import json
from collections.abc import Iterator
from contextlib import AbstractAsyncContextManager
from typing import Any

from mcpflow.providers.chat import tool_call, tool_output
from mcpflow.providers.http_api import count, words
from mcpflow.providers.protocol import Message, Reply, Request, ToolCall
from mcpflow.providers.tuning import Fields


class Responses:
    def __init__(self) -> None:
        self.token_limits: tuple[str, ...] = ("max_output_tokens",)
        self.with_tools: Fields = {"include": ["reasoning.encrypted_content"]}

    def effort(self, level: str) -> Fields:
        return {"reasoning": {"effort": level}}

    def post(self, client: Any, request: Request, tuning: Fields) -> AbstractAsyncContextManager[Any]:
        # Strict is this API's default, and would make every optional parameter a required one.
        tools = [
            {"type": "function", "name": one.name, "description": one.description, "parameters": one.input_schema}
            | {"strict": False}
            for one in request.tools
        ]
        response: AbstractAsyncContextManager[Any] = client.responses.with_streaming_response.create(
            model=request.settings.model_name,
            input=[item for message in request.messages for item in _items(message)],
            store=False,
            **({"tools": tools} if tools else {}),
            extra_body=tuning,
        )
        return response

    def read(self, body: Any) -> tuple[Reply, object]:
        items, usage = body["output"], body.get("usage")
        if not isinstance(items, list):
            raise TypeError("no list of items")
        messages = [item for item in items if item["type"] == "message"]
        # Commentary is what a model says on its way to the answer.
        final = [one for one in messages if one.get("phase") != "commentary"]
        thoughts = [one for one in items if one["type"] == "reasoning" or (one in messages and one not in final)]
        calls = tuple(tool_call(item["call_id"], item) for item in items if item["type"] == "function_call")
        reply = Reply(
            "\n\n".join(_text(one["content"], "") for one in final),
            input_tokens=count(usage, "input_tokens"),
            output_tokens=count(usage, "output_tokens"),
            cache_read_tokens=count(usage, "input_tokens_details", "cached_tokens"),
            cache_write_tokens=count(usage, "input_tokens_details", "cache_write_tokens"),
            tool_calls=calls,
            reasoning="\n\n".join(_text(one.get("content") or one.get("summary") or [], "\n\n") for one in thoughts),
            reasoning_tokens=count(usage, "output_tokens_details", "reasoning_tokens"),
            fingerprint=words(body.get("system_fingerprint")),
            native=items if calls else None,
        )
        return reply, (body.get("incomplete_details") or {}).get("reason") or body.get("status")


def _text(parts: Any, between: str) -> str:
    return between.join(part.get("text") or part.get("refusal") or "" for part in parts)


def _items(message: Message) -> Iterator[Fields]:
    if message.role == "tool":
        yield {"type": "function_call_output", "call_id": message.tool_call_id, "output": tool_output(message)}
    elif message.native:
        served = {call.id for call in message.tool_calls}
        yield from (one for one in message.native if one["type"] != "function_call" or one["call_id"] in served)
    else:
        if message.text or not message.tool_calls:
            yield {"role": message.role, "content": message.text}
        yield from map(_call, message.tool_calls)


def _call(call: ToolCall) -> Fields:
    arguments = json.dumps(call.arguments or {})
    return {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": arguments}
