"""Requests to a language model, in OpenAI's two APIs and Anthropic's: what is asked, and what is said in reply."""

import copy
import json
import re
from collections.abc import Iterator
from typing import Any

from mcpflow.differential.tokens import tokens
from mcpflow.portable.values import embedded, leaves, part_at, replaced
from mcpflow.recordings.improvising import varied
from mcpflow.recordings.messages import Exchange, Request, Response
from mcpflow.recordings.streams import as_events

_PROMPT_KEYS = ("system", "instructions", "messages", "input")
_LAYOUT_KEYS = ("role", "type", "id", "tool_call_id", "tool_use_id", "call_id", "status")
_JSON_INSIDE = re.compile(r"[{\[].*[}\]]", re.DOTALL)


def api_of(request: Request) -> str:
    return request.segments[-1] if request.segments else ""


def is_prompt(request: Request) -> bool:
    """A chat service has `/messages` too, but names no model."""
    body = request.content.get("json")
    is_api = request.method == "POST" and api_of(request) in ("completions", "responses", "messages")
    return (
        is_api
        and isinstance(body, dict)
        and ("messages" in body or "input" in body)
        and ("model" in body or api_of(request) == "completions")
    )


def prompt_of(request: Request) -> dict[str, Any]:
    """All that the model is told, as one text."""
    body = request.content["json"]
    return {"text": "\n".join(_texts([body.get(key) for key in _PROMPT_KEYS])), "model": body.get("model")}


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        items = value if isinstance(value, list) else [item for key, item in value.items() if key not in _LAYOUT_KEYS]
        yield from (text for item in items for text in _texts(item))
    elif value is not None:
        yield str(value)


def overlap(one: Request, other: Request) -> float:
    ours, theirs = (set(tokens(prompt_of(request)["text"])) for request in (one, other))
    return len(ours & theirs) / (len(ours | theirs) or 1)


def answer_like(like: Exchange, request: Request, salt: int | None, shift: int = 0) -> tuple[Response, str]:
    """A recorded reply, in the API and the form that this request asks for, and its text.

    A salt varies its words, and a shift is added to its figures.
    """
    whole, places = like.response.value, _text_places(like.response.value)
    for trail in places if salt is not None else ():
        whole = replaced(whole, trail, _varied_text(part_at(whole, trail), salt or 0))
    for trail in places if shift else ():
        moved = re.sub(r"(?<![\w.])-?\d{1,9}(?!\w)", lambda found: str(int(found[0]) + shift), part_at(whole, trail))
        whole = replaced(whole, trail, moved)
    text = "".join(part_at(whole, trail) for trail in places)
    if api_of(request) != api_of(like.request):
        whole = _reply(api_of(request), text, request.content["json"].get("model"))
    if request.content["json"].get("stream"):
        return Response(
            status=200,
            headers={"content-type": "text/event-stream"},
            body=as_events(api_of(request), copy.deepcopy(whole)),
        ), text
    return Response.of(200, whole), text


def _text_places(reply: Any) -> list[tuple[Any, ...]]:
    if not isinstance(reply, dict):
        return []
    places: list[tuple[Any, ...]] = [("choices", 0, "message", "content")]
    places += (("content", n, "text") for n in range(len(reply.get("content") or ())))
    places += (
        ("output", n, "content", m, "text")
        for n, item in enumerate(reply.get("output") or ())
        if item.get("type") == "message"
        for m in range(len(item.get("content") or ()))
    )
    return [trail for trail in places if isinstance(part_at(reply, trail), str)]


def _varied_text(text: str, salt: int) -> str:
    """A label or a figure alone stays as it is: another might be none that the tool knows."""
    if (found := _JSON_INSIDE.search(text)) and (value := embedded(found[0])) is not None:
        phrases = varied(value, salt)
        for trail, leaf in leaves(value):  # a score may have a range
            if not isinstance(leaf, str):
                phrases = replaced(phrases, trail, leaf)
        return text[: found.start()] + json.dumps(phrases, ensure_ascii=False) + text[found.end() :]
    longest = max(text.splitlines(), key=len, default="")
    return text.replace(longest, varied(longest, salt), 1) if len(longest.split()) > 3 else text


def _reply(api: str, text: str, model: Any) -> dict[str, Any]:
    head = {"id": "recorded", "model": model}
    usage = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}
    if api == "messages":
        return head | {
            "type": "message",
            "role": "assistant",
            "content": [{"type": "text", "text": text}],
            "stop_reason": "end_turn",
            "usage": usage,
        }
    if api == "responses":
        content = [{"type": "output_text", "text": text, "annotations": []}]
        output = [{"id": "recorded", "type": "message", "role": "assistant", "status": "completed", "content": content}]
        return head | {"object": "response", "created_at": 0, "status": "completed", "output": output, "usage": usage}
    choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
    return head | {
        "object": "chat.completion",
        "created": 0,
        "choices": [choice],
        "usage": {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2},
    }
