"""Read MCP's newline-delimited JSON, from a side that may write anything."""

import json
import math
import re
import time
from collections.abc import Iterator
from typing import Any

from attrs import evolve

from mcpflow.execution.jobs import Transcript
from mcpflow.wire.call import Call

Message = dict[str, Any]

_MESSAGE_START = re.compile(rb'\{"jsonrpc": ?"2\.0"')
_SHOWN_BYTES = 80

QUESTIONS = {"elicitation/create": "elicitation", "sampling/createMessage": "sampling", "roots/list": "roots"}
"""What a tool can ask of its client, and the capability by which a client offers that."""

MAX_MESSAGE_BYTES = 8 * 2**20
"""Each result is read, checked and compared dozens of times, so a larger one would take minutes."""
TOO_LARGE = (
    f"a result is larger than the limit of {MAX_MESSAGE_BYTES // 2**20} MiB, counting its text and its structured copy"
)


class Lines:
    """Cuts a stream into lines."""

    def __init__(self, limit: float = math.inf) -> None:
        self._limit = limit
        self.rest = bytearray()
        self.too_long = False
        """A line has passed the limit. Nothing more is read."""

    def feed(self, data: bytes) -> list[bytes]:
        self.too_long |= len(self.rest) > self._limit
        if self.too_long:
            self.rest.clear()
            return []
        complete, newline, rest = data.rpartition(b"\n")
        if not newline:
            self.rest += data
            return []
        lines = (bytes(self.rest) + complete).split(b"\n")
        self.rest = bytearray(rest)
        return lines


def json_values(lines: list[bytes]) -> Iterator[Any]:
    for line in lines:
        try:
            yield json.loads(line.decode(errors="replace"))
        except (ValueError, RecursionError):
            continue


def as_message(line: bytes) -> Message | None:
    value = next(json_values([line]), None)
    return value if isinstance(value, dict) and value.get("jsonrpc") == "2.0" else None


def is_reply(message: Message) -> bool:
    return "method" not in message and isinstance(message.get("result", message.get("error")), dict)


class ServerOutput:
    """Tells a server's messages from whatever else it prints."""

    def __init__(self, stray: Transcript) -> None:
        self._lines = Lines(MAX_MESSAGE_BYTES)
        self._stray = stray
        self.corruption = ""
        """Set once a reply is too large, or text has run into one: every client would then wait for ever."""

    def feed(self, data: bytes) -> Iterator[Message]:
        for line in self._lines.feed(data):
            if message := as_message(line):
                yield message
            elif (start := _MESSAGE_START.search(line)) and is_reply(as_message(line[start.start() :]) or {}):
                text = line[: start.start()]
                self._stray.add(text)
                shown = text[:_SHOWN_BYTES].decode(errors="replace")
                self.corruption = f"the server printed {shown!r} to stdout, which corrupted its reply"
            elif line.strip():
                self._stray.add(line + b"\n")
        if self._lines.too_long:
            self.corruption = TOO_LARGE

    def end(self) -> None:
        self._stray.add(bytes(self._lines.rest))


def tool_result(reply: Message) -> dict[str, Any]:
    """The reply to a `tools/call`, in the form of `Call.result`."""
    if "result" not in reply:
        return {"content": [{"type": "text", "text": str(reply["error"].get("message", ""))}], "isError": True}
    result = {name: value for name, value in reply["result"].items() if name not in ("_meta", "resultType")}
    return {"isError": False, **result}


class CallLog:
    """Pairs the tool calls of a workflow with their replies, over all its connections."""

    def __init__(self) -> None:
        self.calls: list[Call] = []
        self._open: dict[tuple[int, str], tuple[int, float]] = {}
        self._asked: dict[tuple[int, str], tuple[int, str]] = {}

    def sent(self, connection: int, message: Message) -> None:
        parameters = message.get("params")
        if message.get("method") == "tools/call" and isinstance(parameters, dict):
            arguments = parameters.get("arguments")
            self._open[connection, str(message.get("id"))] = len(self.calls), time.monotonic()
            self.calls.append(
                Call(tool=str(parameters.get("name")), arguments=arguments if isinstance(arguments, dict) else {})
            )
        elif is_reply(message) and (asked := self._asked.pop((connection, str(message.get("id"))), None)):
            call = self.calls[asked[0]]
            self.calls[asked[0]] = evolve(call, questions=(*call.questions, (asked[1], message.get("result"))))

    def received(self, connection: int, message: Message) -> None:
        waiting = [index for (number, _), (index, _) in self._open.items() if number == connection]
        if message.get("method") in QUESTIONS and waiting:
            self._asked[connection, str(message.get("id"))] = waiting[-1], message["method"]
        if is_reply(message):
            self._settle((connection, str(message.get("id"))), result=tool_result(message))

    def lose(self, reason: str, connection: int | None = None) -> None:
        """Give up the open calls of one connection, or of all."""
        for key in [key for key in self._open if connection in (None, key[0])]:
            self._settle(key, lost=reason)

    def _settle(self, key: tuple[int, str], **outcome: Any) -> None:
        if key in self._open:
            index, sent_at = self._open.pop(key)
            self.calls[index] = evolve(self.calls[index], seconds=time.monotonic() - sent_at, **outcome)
