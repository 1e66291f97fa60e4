"""MCP allows tool names that the model APIs refuse, such as `files.read`. Those travel under another name."""

import hashlib
import re

from attrs import evolve

from mcpflow.providers.protocol import Reply, Request, ToolCall

_MAX_LENGTH = 64
_REFUSED_CHARACTER = re.compile(r"[^A-Za-z0-9_-]")


class ToolNames:
    def __init__(self, request: Request) -> None:
        self._real = {_accepted(tool.name): tool.name for tool in request.tools}

    def outgoing(self, request: Request) -> Request:
        return evolve(
            request,
            tools=tuple(evolve(tool, name=_accepted(tool.name)) for tool in request.tools),
            messages=tuple(
                evolve(
                    message, tool_calls=tuple(evolve(call, name=_accepted(call.name)) for call in message.tool_calls)
                )
                for message in request.messages
            ),
        )

    def incoming(self, reply: Reply) -> Reply:
        return evolve(reply, tool_calls=tuple(map(self._restore, reply.tool_calls)))

    def _restore(self, call: ToolCall) -> ToolCall:
        return evolve(call, name=self._real.get(call.name, call.name))


def _accepted(name: str) -> str:
    if 0 < len(name) <= _MAX_LENGTH and not _REFUSED_CHARACTER.search(name):
        return name
    suffix = "_" + hashlib.sha256(name.encode("utf-8", "replace")).hexdigest()[:6]  # keeps `a.b` apart from `a_b`
    return _REFUSED_CHARACTER.sub("_", name)[: _MAX_LENGTH - len(suffix)] + suffix
