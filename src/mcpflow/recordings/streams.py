"""A model's reply as server-sent events, and back. A recording holds it whole, so that any client can be served."""

import json
from collections.abc import Iterator
from typing import Any

from mcpflow.portable.values import embedded

Event = dict[str, Any]


def as_events(api: str, reply: Event) -> bytes:
    events = {"messages": _message_events, "responses": _response_events}.get(api, _chat_events)(reply)
    lines = [(f"event: {one['type']}\n" if "type" in one else "") + f"data: {json.dumps(one)}\n\n" for one in events]
    return "".join([*lines, "data: [DONE]\n\n" * (api == "completions")]).encode()


def from_events(api: str, body: bytes) -> Event:
    """Raises LookupError if the stream is not whole."""
    data = (line[5:] for line in body.decode(errors="replace").split("\n") if line.startswith("data:"))
    events = [event for event in map(embedded, data) if isinstance(event, dict)]
    if api == "responses":
        return dict(events[-1]["response"])
    return _whole_message(events) if api == "messages" else _whole_chat(events)


def _halves(text: str) -> list[str]:
    """A client that keeps only the last piece is then seen to."""
    return [text[: len(text) // 2], text[len(text) // 2 :]]


def _chat_events(reply: Event) -> Iterator[Event]:
    head = {key: value for key, value in reply.items() if key != "usage"} | {"object": "chat.completion.chunk"}
    for index, choice in enumerate(reply["choices"]):
        message = choice["message"]
        deltas: list[Event] = [
            {"role": "assistant"},
            *({"content": half} for half in _halves(message.get("content") or "")),
        ]
        deltas += ({"tool_calls": [{"index": n, **call}]} for n, call in enumerate(message.get("tool_calls") or ()))
        yield from (head | {"choices": [{"index": index, "delta": delta, "finish_reason": None}]} for delta in deltas)
        last = {"index": index, "delta": {}, "finish_reason": choice.get("finish_reason")}
        yield head | {"choices": [last], "usage": reply.get("usage")}


def _whole_chat(events: list[Event]) -> Event:
    choices: dict[int, Event] = {}
    for piece in (piece for event in events for piece in event.get("choices") or ()):
        index, delta = piece.get("index", 0), piece.get("delta") or {}
        choice = choices.setdefault(index, {"index": index, "message": {"role": "assistant", "content": ""}})
        choice["finish_reason"] = piece.get("finish_reason") or choice.get("finish_reason")
        choice["message"]["content"] += delta.get("content") or ""
        for part in delta.get("tool_calls") or ():
            calls = choice["message"].setdefault("tool_calls", [])
            if part.get("index", 0) >= len(calls):
                calls.append({"id": part.get("id"), "type": "function", "function": {"name": "", "arguments": ""}})
            for key in ("name", "arguments"):
                calls[part.get("index", 0)]["function"][key] += (part.get("function") or {}).get(key) or ""
    return events[-1] | {"object": "chat.completion", "choices": list(choices.values())}


def _message_events(reply: Event) -> Iterator[Event]:
    yield {"type": "message_start", "message": reply | {"content": [], "stop_reason": None}}
    for index, block in enumerate(reply["content"]):
        start, deltas = block, list[Event]()
        if block["type"] == "text":
            start, deltas = (
                block | {"text": ""},
                [{"type": "text_delta", "text": half} for half in _halves(block["text"])],
            )
        elif "input" in block:
            start, deltas = (
                block | {"input": {}},
                [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}],
            )
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": reply.get("stop_reason")},
        "usage": reply.get("usage") or {"output_tokens": 1},
    }
    yield {"type": "message_stop"}


def _whole_message(events: list[Event]) -> Event:
    message: Event = events[0]["message"]
    for event in events:
        delta = event.get("delta") or {}
        if event["type"] == "content_block_start":
            message["content"].append(event["content_block"])
        elif event["type"] == "content_block_delta":
            block = message["content"][event["index"]]
            block |= {
                key: block.get(key, "") + text for key, text in delta.items() if key != "type" and isinstance(text, str)
            }
        elif event["type"] == "message_delta":
            message |= delta | {"usage": (message.get("usage") or {}) | (event.get("usage") or {})}
    for block in message["content"]:
        if "partial_json" in block:
            block["input"] = embedded(block.pop("partial_json")) or {}
    return message


def _response_events(reply: Event) -> Iterator[Event]:
    events: list[Event] = [{"type": "response.created", "response": reply | {"status": "in_progress", "output": []}}]
    for index, item in enumerate(reply["output"]):
        parts = item.get("content") or () if item.get("type") == "message" else ()
        events.append(
            {
                "type": "response.output_item.added",
                "output_index": index,
                "item": item | ({"content": []} if parts else {}),
            }
        )
        for place, part in enumerate(parts):
            at = {"item_id": item.get("id"), "output_index": index, "content_index": place}
            events.append({"type": "response.content_part.added", **at, "part": part | {"text": ""}})
            events += (
                {"type": "response.output_text.delta", **at, "delta": half, "logprobs": []}
                for half in _halves(part.get("text", ""))
            )
            events.append({"type": "response.output_text.done", **at, "text": part.get("text", ""), "logprobs": []})
        events.append({"type": "response.output_item.done", "output_index": index, "item": item})
    events.append({"type": "response.completed", "response": reply})
    return (event | {"sequence_number": number} for number, event in enumerate(events))
